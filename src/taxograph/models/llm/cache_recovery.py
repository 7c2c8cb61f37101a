"""Opening the response cache, and recovery of the readable rows of a corrupt one."""

import logging
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import diskcache
from filelock import FileLock

from taxograph.utils.sqlite_files import FILE_SUFFIXES, check_last_page, is_corruption_error

logger = logging.getLogger(__name__)

LOCK_TIMEOUT_SECONDS = 60
COLUMNS = ("key", "raw", "store_time", "access_time", "size", "mode", "filename", "value")
# Row ids are consecutive, so recovery probes this many beyond a corrupt page before it assumes the end of the table.
MAX_CONSECUTIVE_FAILURES = 20_000


def open_response_cache(directory: Path) -> diskcache.Cache:
    """Open the cache in `directory`. Move a corrupt database to a subdirectory, and copy its readable rows."""
    database_path = directory / diskcache.core.DBNAME
    with FileLock(directory / "recovery.lock"):
        corrupt_path = _move_corrupt_database(database_path) if _is_corrupt(database_path) else None
        cache = diskcache.Cache(directory, eviction_policy="none", disk=diskcache.JSONDisk)
        if corrupt_path:
            statement = f"INSERT OR IGNORE INTO Cache ({', '.join(COLUMNS)}) VALUES ({', '.join('?' * len(COLUMNS))})"
            with closing(sqlite3.connect(database_path, timeout=LOCK_TIMEOUT_SECONDS)) as connection, connection:
                row_count = connection.executemany(statement, _iter_readable_rows(corrupt_path)).rowcount
            logger.warning(
                "Recovered %d responses from a corrupt cache, which was moved to %s.", row_count, corrupt_path
            )
    return cache


def _is_corrupt(database_path: Path) -> bool:
    try:
        with closing(sqlite3.connect(database_path, timeout=LOCK_TIMEOUT_SECONDS)) as connection:
            check_last_page(connection, database_path)
            return connection.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",)
    except sqlite3.DatabaseError as error:
        if is_corruption_error(error):
            return True
        raise


def _move_corrupt_database(database_path: Path) -> Path:
    directory = Path(tempfile.mkdtemp(prefix="corrupt-", dir=database_path.parent))
    for suffix in FILE_SUFFIXES:
        if (path := Path(f"{database_path}{suffix}")).exists():
            path.move_into(directory)
    return directory / database_path.name


def _iter_readable_rows(database_path: Path) -> Iterator[list[Any]]:
    query = f"SELECT rowid, {', '.join(COLUMNS)} FROM Cache WHERE rowid = ?"
    with closing(sqlite3.connect(database_path)) as connection:
        # Without this, SQLite rejects a file that has fewer pages than its header declares.
        connection.execute("PRAGMA writable_schema = ON")
        row_id = 0
        last_readable_id = 0
        while row_id - last_readable_id < MAX_CONSECUTIVE_FAILURES:
            row_id += 1
            try:
                row = connection.execute(query, (row_id,)).fetchone()
            except sqlite3.DatabaseError:
                continue
            if row:
                last_readable_id, *values = row
                yield values
