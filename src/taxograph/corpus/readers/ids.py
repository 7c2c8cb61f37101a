"""Assignment of document ids that are independent of row order."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from taxograph.corpus.schema import compute_content_hashes, find_nonempty_list_columns

logger = logging.getLogger(__name__)

# An id derived from a content hash, with an optional duplicate number.
CONTENT_ID_PATTERN = re.compile(r"[0-9a-f]{16}(~\d+)?")
# Temporary columns with the title and text that a generated id hashes, where they differ from the cleaned ones.
ID_HASH_COLUMNS = {"title": "id_hash_title", "text": "id_hash_text"}
_TIE_BREAKING_COLUMNS = ("split", "date", "label")


def fill_missing_ids(
    corpus: pd.DataFrame, get_ambiguous_hashes: Callable[[], np.ndarray] | None = None
) -> pd.DataFrame:
    """Replace each empty id with a hash of the document. Exact duplicates receive the same id.

    The hash covers only the title and text, so that adding a keyword does not change the id. It also covers
    the list columns if they alone distinguish two documents, such as two that are both titled "Editorial".

    Parameters
    ----------
    corpus : DataFrame
        The result of `normalize_table`, which is modified in place.
    get_ambiguous_hashes : callable, optional
        If `corpus` is one chunk of a file, returns `find_ambiguous_hashes` of all its chunks.

    Returns
    -------
    DataFrame
        `corpus` without the ID_HASH_COLUMNS.
    """
    is_missing = corpus["id"] == ""
    if not is_missing.any():
        return corpus.drop(columns=list(ID_HASH_COLUMNS.values()), errors="ignore")
    hashes = _hash_documents_without_id(corpus)
    if get_ambiguous_hashes is not None and find_nonempty_list_columns(corpus):
        ambiguous_hashes = get_ambiguous_hashes()
    else:
        ambiguous_hashes = _select_ambiguous_hashes(hashes)
    is_ambiguous = hashes["text_hash"].isin(ambiguous_hashes)
    id_hashes = np.where(is_ambiguous, hashes["content_hash"], hashes["text_hash"])
    corpus.loc[is_missing, "id"] = [f"{id_hash:016x}" for id_hash in id_hashes]
    return corpus.drop(columns=list(ID_HASH_COLUMNS.values()), errors="ignore")


def find_ambiguous_hashes(chunks: Iterable[pd.DataFrame]) -> np.ndarray:
    """Return the title-and-text hashes of the documents in `chunks` that lack an id and differ only in list columns."""
    return _select_ambiguous_hashes(pd.concat(map(_hash_documents_without_id, chunks)))


def _hash_documents_without_id(corpus: pd.DataFrame) -> pd.DataFrame:
    documents = corpus[corpus["id"] == ""]
    hashed_columns = {name: documents.get(alias, documents[name]) for name, alias in ID_HASH_COLUMNS.items()}
    text_hashes = compute_content_hashes(pd.DataFrame(hashed_columns))
    return pd.DataFrame({"text_hash": text_hashes, "content_hash": compute_content_hashes(documents)})


def _select_ambiguous_hashes(hashes: pd.DataFrame) -> np.ndarray:
    text_hashes = hashes.drop_duplicates()["text_hash"]
    return text_hashes[text_hashes.duplicated()].to_numpy()


class UniqueIdAssigner:
    """Assigns ids that are unique across all chunks of one file.

    Parameters
    ----------
    source : str
        The name of the file, for messages.
    repair_counts : Counter of str
        Receives the number of replaced ids.
    """

    def __init__(self, source: str, repair_counts: Counter[str]) -> None:
        self._repair_counts = repair_counts
        self._source = source
        self._assigned: dict[str, int] = {}  # id -> content hash
        self._duplicate_counts: Counter[str] = Counter()

    @property
    def document_count(self) -> int:
        """The number of documents that have been assigned an id."""
        return len(self._assigned)

    def assign_ids(
        self,
        corpus: pd.DataFrame,
        get_ambiguous_hashes: Callable[[], np.ndarray] | None,
        *,
        has_user_ids: bool,
    ) -> pd.DataFrame:
        """Fill the missing ids of a chunk, and append "~2", "~3", ... to the ids of exact duplicates.

        Parameters
        ----------
        corpus : DataFrame
            The next chunk of the file.
        get_ambiguous_hashes : callable or None
            See `fill_missing_ids`.
        has_user_ids : bool
            Whether an id that different documents share gets a hash as its suffix. Otherwise it is an exporter's
            key, such as the DOI of a book's chapters, and a generated id replaces it.

        Returns
        -------
        DataFrame
            `corpus` with unique ids.
        """
        content_hashes = compute_content_hashes(corpus).tolist()
        is_conflicting = self._find_conflicting_rows(corpus, content_hashes)
        self._repair_counts["ids shared by different records replaced"] += int(is_conflicting.sum())
        prefixes = corpus.loc[is_conflicting, "id"] + "~"
        corpus.loc[is_conflicting, "id"] = ""
        corpus = fill_missing_ids(corpus, get_ambiguous_hashes)
        if has_user_ids:
            corpus.loc[is_conflicting, "id"] = prefixes + corpus.loc[is_conflicting, "id"]
        ids = corpus["id"].tolist()
        reserved_ids = set(ids)
        duplicate_ids = []
        for row_index in _compute_assignment_order(corpus, ids):
            document_id = ids[row_index]
            if document_id in self._assigned:
                ids[row_index] = self._allocate_duplicate_id(document_id, reserved_ids)
                duplicate_ids.append(ids[row_index])
            self._assigned[ids[row_index]] = content_hashes[row_index]
        if duplicate_ids:
            logger.warning(
                f"{self._source}: exact duplicates are retained, with ids such as {duplicate_ids[0]!r} "
                f"({len(duplicate_ids):,} in total)."
            )
        return corpus.assign(id=pd.Series(ids, dtype=str))

    def _find_conflicting_rows(self, corpus: pd.DataFrame, content_hashes: list[int]) -> pd.Series:
        """Return the mask of every row whose id different documents share, which is independent of row order."""
        hashes_by_id: dict[str, int] = {}
        conflicting_ids = set()
        for document_id, content_hash in zip(corpus["id"].tolist(), content_hashes, strict=True):
            assigned_hash = self._assigned.get(document_id, content_hash)
            if document_id and hashes_by_id.setdefault(document_id, assigned_hash) != content_hash:
                conflicting_ids.add(document_id)
        return corpus["id"].isin(conflicting_ids)

    def _allocate_duplicate_id(self, base_id: str, reserved_ids: set[str]) -> str:
        while True:
            self._duplicate_counts[base_id] += 1
            candidate_id = f"{base_id}~{self._duplicate_counts[base_id] + 1}"
            if candidate_id not in self._assigned and candidate_id not in reserved_ids:
                return candidate_id


def _compute_assignment_order(corpus: pd.DataFrame, ids: list[str]) -> list[int]:
    """Order rows with equal ids by _TIE_BREAKING_COLUMNS, empty values last, so that row order has no effect."""
    columns = [corpus[name].tolist() for name in _TIE_BREAKING_COLUMNS if name in corpus]
    is_duplicate = pd.Index(ids).duplicated(keep=False).tolist()

    def get_sort_key(row_index: int) -> list[tuple[bool, str]]:
        if not is_duplicate[row_index]:
            return []
        return [(not column[row_index], column[row_index]) for column in columns]

    return sorted(range(len(ids)), key=get_sort_key)
