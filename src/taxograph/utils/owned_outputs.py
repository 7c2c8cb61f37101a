"""Output files that are replaced only if Taxograph wrote them and they are unmodified.

The checksum of `DIR/NAME` is recorded in `DIR/.taxograph-checksums/NAME.sha256`. Unlike a record in the cache, it is
moved, copied and versioned together with the output.
"""

import filecmp
import itertools
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum, auto
from pathlib import Path

from taxograph.utils.exceptions import InputError
from taxograph.utils.filesystem import compute_file_checksum, write_atomically, write_text

logger = logging.getLogger(__name__)

RECORD_DIRECTORY_NAME = ".taxograph-checksums"


class OutputStatus(Enum):
    """The relation between a file and its checksum record."""

    ABSENT = auto()  # or empty
    UNMODIFIED = auto()
    MODIFIED = auto()
    UNRECORDED = auto()

    @property
    def is_replaceable(self) -> bool:
        """Whether replacing the file loses none of the user's work."""
        return self in (OutputStatus.ABSENT, OutputStatus.UNMODIFIED)


def get_output_status(path: str | Path) -> OutputStatus:
    """Compare the file at `path` with its checksum record."""
    path = Path(path)
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        return OutputStatus.ABSENT
    checksums = _read_record(path)
    if not checksums or not path.is_file():
        return OutputStatus.UNRECORDED
    return OutputStatus.UNMODIFIED if compute_file_checksum(path) in checksums else OutputStatus.MODIFIED


def check_output_replaceable(path: str | Path) -> None:
    """Raise InputError if `path` exists and is not an unmodified output. Call this before a long computation."""
    status = get_output_status(path)
    if status is OutputStatus.MODIFIED:
        raise InputError(f"{path} was modified after Taxograph wrote it. Move or delete it, or specify another output.")
    if status is OutputStatus.UNRECORDED:
        raise InputError(
            f"{path} exists, and Taxograph has no record of writing it. Move or delete it, or specify another output."
        )


@contextmanager
def write_owned_output(path: str | Path, is_redundant: Callable[[Path, Path], bool] | None = None) -> Iterator[Path]:
    """Yield a temporary path whose file atomically replaces `path` if the block succeeds, and record its checksum.

    Parameters
    ----------
    path : str or Path
    is_redundant : callable, optional
        Receives the paths of an existing file without a record and of the new file, and returns whether the new
        file contains everything in the existing one. A byte-identical file is always redundant.

    Raises
    ------
    InputError
        After the block, if the existing file is neither an unmodified output nor redundant.
    """
    path = Path(path)
    with write_atomically(path) as temporary_path:
        # If `path` is a symbolic link, its suffix may differ from the target's. The suffix selects the format.
        new_path = temporary_path.with_name(path.name)
        yield new_path
        is_unrecorded_file = get_output_status(path) is OutputStatus.UNRECORDED and path.is_file()
        is_identical = path.is_file() and filecmp.cmp(path, new_path, shallow=False)
        if not (is_identical or (is_unrecorded_file and is_redundant and is_redundant(path, new_path))):
            check_output_replaceable(path)
        checksum = compute_file_checksum(new_path)
        # Both versions are recorded during the rename, so that an interrupt leaves a replaceable file.
        _write_record(path, [*_read_record(path), checksum])
        new_path.replace(temporary_path)
    _write_record(path, [checksum])


def record_output(path: Path) -> None:
    """Record the existing file at `path` as an unmodified output."""
    _write_record(path, [compute_file_checksum(path)])


def delete_owned_output(path: Path) -> None:
    """Delete `path` and its record if it is an unmodified output, and otherwise do nothing."""
    if get_output_status(path) is OutputStatus.UNMODIFIED:
        _get_record_path(path).unlink()
        path.unlink()


def move_to_backup(path: Path, backup_directory: Path) -> None:
    """Move `path` to the first unused `STEM.kept-N.SUFFIX` in `backup_directory`, and log a warning that names it."""
    candidates = (backup_directory / f"{path.stem}.kept-{number}{path.suffix}" for number in itertools.count(1))
    backup_path = next(candidate for candidate in candidates if not candidate.exists(follow_symlinks=False))
    path.move(backup_path)
    logger.warning("%s may contain your work, so it was moved to %s.", path, backup_path)


def _get_record_path(path: Path) -> Path:
    target = path.resolve()
    return target.parent / RECORD_DIRECTORY_NAME / f"{target.name}.sha256"


def _read_record(path: Path) -> list[str]:
    record_path = _get_record_path(path)
    return record_path.read_text(encoding="ascii", errors="ignore").split() if record_path.is_file() else []


def _write_record(path: Path, checksums: list[str]) -> None:
    write_text(_get_record_path(path), "".join(f"{checksum}\n" for checksum in checksums))
