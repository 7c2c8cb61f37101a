"""Detection and removal of corrupt SQLite cache files."""

import logging
import sqlite3
from pathlib import Path

logger = logging.getLogger(__name__)

FILE_SUFFIXES = ("", "-journal", "-wal", "-shm")


class CorruptDatabaseError(sqlite3.DatabaseError):
    """Corruption that SQLite does not raise an error for."""


def is_corruption_error(error: Exception) -> bool:
    """Return whether `error` reports a corrupt database, as opposed to a full disk, a lock or a missing permission."""
    primary_code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return isinstance(error, CorruptDatabaseError) or primary_code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def check_last_page(connection: sqlite3.Connection, path: Path) -> None:
    """Raise CorruptDatabaseError if the file `path` ends within a page, which SQLite would silently pad with zeros."""
    with connection:
        # The read transaction rolls back an interrupted write, and excludes concurrent writers.
        connection.execute("BEGIN")
        connection.execute("SELECT count(*) FROM sqlite_master").fetchone()
        [page_size] = connection.execute("PRAGMA page_size").fetchone()
        if path.stat().st_size % page_size:
            raise CorruptDatabaseError("the file is truncated")


def delete_corrupt_database(path: Path, error: Exception) -> None:
    """Delete the database `path` and its journals, and log `error` as the reason."""
    logger.warning("The cache %s is corrupt (%s), and is being rebuilt.", path, error)
    for suffix in FILE_SUFFIXES:
        Path(f"{path}{suffix}").unlink(missing_ok=True)
