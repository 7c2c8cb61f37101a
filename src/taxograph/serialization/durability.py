"""Flushing and locking of directories."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

if sys.platform != "win32":
    import fcntl


def flush_file(path: Path) -> None:
    """Write the contents of the file at `path` to the storage device."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def flush_directory(directory: Path) -> None:
    """Write the entries of `directory` to the storage device, if the platform and filesystem support it."""
    if sys.platform != "win32":
        with _open_directory(directory) as descriptor, suppress(OSError):
            os.fsync(descriptor)


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Hold an exclusive advisory lock on `directory`, if the platform and filesystem support it.

    The operating system releases the lock when the process ends, so it is never stale.
    """
    if sys.platform == "win32":
        yield
    else:
        with _open_directory(directory) as descriptor:
            with suppress(OSError):
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield


@contextmanager
def _open_directory(directory: Path) -> Iterator[int]:
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
