"""Mutual exclusion of processes that read, modify and replace one file."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, lock_descriptor


@contextmanager
def lock_output_file(path: Path) -> Iterator[None]:
    """Wait for exclusive access to `path`, which need not exist. The lock is released if the process dies."""
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        try:
            # An atomic write replaces the file's inode, so its directory is locked. That needs no lock file.
            descriptor = os.open(target.parent, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            lock_descriptor(descriptor)
        except OSError:  # Windows and NFS cannot lock a directory
            stack.enter_context(FileLock(target.with_name(f".{target.name}.lock")))
        yield
