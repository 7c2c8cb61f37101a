"""A persistent SQLite cache of embeddings, with one row per text."""

import hashlib
import logging
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager

import numpy as np

from taxograph.utils.filesystem import get_cache_root
from taxograph.utils.sqlite_files import check_last_page, delete_corrupt_database, is_corruption_error

logger = logging.getLogger(__name__)

LOCK_TIMEOUT_SECONDS = 600


class EmbeddingCache:
    """The cached embeddings of one encoder. Several processes can use it concurrently.

    No method raises a storage error. A corrupt file is deleted, and any other failure disables this instance.

    Parameters
    ----------
    cache_key : str
        Identifies the model, its revision and its settings. Each key has a separate database file.
    """

    def __init__(self, cache_key: str) -> None:
        digest = hashlib.sha256(cache_key.encode()).hexdigest()[:32]
        self._path = get_cache_root() / "embeddings" / f"{digest}.sqlite"
        self._is_enabled = True

    def get_vectors(self, texts: Iterable[str]) -> dict[str, np.ndarray]:
        """Return the vectors, of shape (dimension,), of the `texts` that are cached."""
        query = "SELECT vector FROM vectors WHERE text_hash = ?"
        with self._handle_storage_errors(), self._open_connection() as connection:
            rows = ((text, connection.execute(query, (_hash_text(text),)).fetchone()) for text in texts)
            return {text: np.frombuffer(row[0], np.float32) for text, row in rows if row}
        return {}

    def put_vectors(self, vectors: Mapping[str, np.ndarray]) -> None:
        """Insert `vectors`, keyed by text, in one transaction. Existing rows are not overwritten."""
        if not self._is_enabled:
            return
        rows = [(_hash_text(text), vector.astype(np.float32).tobytes()) for text, vector in vectors.items()]
        with self._handle_storage_errors(), self._open_connection() as connection, connection:
            connection.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)

    @contextmanager
    def _open_connection(self) -> Iterator[sqlite3.Connection]:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(self._path, timeout=LOCK_TIMEOUT_SECONDS)) as connection:
            check_last_page(connection, self._path)
            connection.execute("CREATE TABLE IF NOT EXISTS vectors (text_hash BLOB PRIMARY KEY, vector BLOB)")
            yield connection

    @contextmanager
    def _handle_storage_errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, OSError) as error:
            if is_corruption_error(error):
                delete_corrupt_database(self._path, error)
            else:
                self._is_enabled = False
                logger.warning("The cache %s cannot be used (%s), so new embeddings are not cached.", self._path, error)


def _hash_text(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=16).digest()
