"""The SQLite cache of one API endpoint: the fetched papers and a synchronization cursor per query."""

import json
import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from taxograph.corpus.arxiv.feed import Paper
from taxograph.utils.sqlite_files import check_last_page

MIN_TIMESTAMP = 504_921_600.0  # 1986-01-01, before the earliest submission date on arXiv
ID_LOOKUP_QUERY = ""  # the `query` under which papers requested by id are cached

# Existing caches depend on these table and column names.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS papers (query TEXT, id TEXT, submitted REAL, record TEXT, PRIMARY KEY (query, id));
CREATE TABLE IF NOT EXISTS bookmarks (query TEXT PRIMARY KEY, settled REAL, reached REAL, began REAL);
"""


@dataclass(frozen=True)
class SyncCursor:
    """The synchronization state of one query, as Unix timestamps.

    Attributes
    ----------
    complete_until : float
        Every paper submitted before this time is cached, and arXiv will announce no more of them.
    fetched_until : float
        The submission time from which an interrupted fetch resumes.
    started_at : float
        The time at which that fetch started; 0 if the last fetch completed.
    """

    complete_until: float = MIN_TIMESTAMP
    fetched_until: float = MIN_TIMESTAMP
    started_at: float = 0


class PaperCache:
    """A connection to the cache database at `path`, which is created if it does not exist."""

    def __init__(self, path: Path) -> None:
        self.connection = sqlite3.connect(path)
        try:
            check_last_page(self.connection, path)
            self.connection.executescript(_SCHEMA)
        except sqlite3.DatabaseError:
            self.connection.close()
            raise

    def close(self) -> None:
        """Close the connection."""
        self.connection.close()

    def get_cursor(self, query: str) -> SyncCursor:
        """Return the stored cursor of `query`, or the initial cursor if there is none."""
        statement = "SELECT settled, reached, began FROM bookmarks WHERE query = ?"
        row = self.connection.execute(statement, [query]).fetchone()
        return SyncCursor() if row is None else SyncCursor(*row)

    def add_papers(self, query: str, papers: Iterable[Paper], cursor: SyncCursor | None = None) -> None:
        """Store `papers` and `cursor` under `query`, in one transaction.

        A cached paper is never updated: a revised abstract would change its text hash, and so its partition.
        """
        rows = [(query, paper.id, paper.submitted_at, json.dumps(paper.to_state())) for paper in papers]
        with self.connection:
            self.connection.executemany("INSERT OR IGNORE INTO papers VALUES (?, ?, ?, ?)", rows)
            if cursor is not None:
                cursor_row = (query, cursor.complete_until, cursor.fetched_until, cursor.started_at)
                self.connection.execute("REPLACE INTO bookmarks VALUES (?, ?, ?, ?)", cursor_row)

    def count_papers(self, query: str, submitted_before: float) -> int:
        """Return the number of cached papers of `query` older than the Unix timestamp `submitted_before`."""
        statement = "SELECT count(*) FROM papers WHERE query = ? AND submitted < ?"
        return self.connection.execute(statement, [query, submitted_before]).fetchone()[0]

    def get_papers(self, query: str) -> dict[str, Paper]:
        """Return the cached papers of `query`, by arXiv id."""
        rows = self.connection.execute("SELECT id, record FROM papers WHERE query = ?", [query])
        return {arxiv_id: Paper.from_state(json.loads(record)) for arxiv_id, record in rows}
