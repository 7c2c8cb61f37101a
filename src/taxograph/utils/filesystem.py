"""The cache directory, atomic file writes, and the detection of changed files."""

import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs


def get_cache_root() -> Path:
    """Return the directory that contains every cache. It need not exist."""
    return Path(os.environ.get("TAXOGRAPH_CACHE") or platformdirs.user_cache_dir("taxograph"))


def get_cache_directory(name: str) -> Path:
    """Create and return the cache subdirectory `name`. It is outside any project, so DVC never reverts it."""
    directory = get_cache_root() / name
    directory.mkdir(parents=True, exist_ok=True)
    return directory


@contextmanager
def write_atomically(path: str | Path) -> Iterator[Path]:
    """Yield a temporary path with the same file name, which replaces `path` if the block succeeds."""
    target = Path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".writing-") as temporary_directory:
        temporary_path = Path(temporary_directory) / target.name
        yield temporary_path
        with temporary_path.open("rb+") as file:
            os.fsync(file.fileno())
        temporary_path.replace(target)


def write_text(path: str | Path, text: str) -> None:
    """Write `text` to `path` atomically, as UTF-8 and without newline translation."""
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8", newline="")


def compute_file_checksum(path: Path) -> str:
    """Return the hexadecimal SHA-256 of the file at `path`."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


type FileSignature = tuple[int, int, int] | None


def get_file_signature(path: Path) -> FileSignature:
    """Return values that change whenever `path` is written or replaced, or None if it does not exist."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns
