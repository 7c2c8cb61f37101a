"""Merging of documents into a corpus, with one row per work."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

import pandas as pd

from taxograph.corpus import limits
from taxograph.corpus.deduplication.fields import get_former_ids, merge_fields
from taxograph.corpus.deduplication.fingerprint import Document, Fingerprint, compute_fingerprint
from taxograph.corpus.deduplication.index import MAX_BUCKET_SIZE, DuplicateIndex, find_duplicate_rows
from taxograph.corpus.deduplication.matching import Match, has_equal_content, is_revision
from taxograph.corpus.readers.ids import CONTENT_ID_PATTERN
from taxograph.corpus.schema import CORPUS_COLUMNS, LIST_VALUED_COLUMNS
from taxograph.corpus.taxonomy import normalize_label
from taxograph.utils.exceptions import InputError

type Target = tuple[int, Match]  # the row index of a document's duplicate, and the evidence

_ID_MATCH = Match(0, "id")


class MergedRecord(NamedTuple):
    """A record that was merged into another, and the `reason`: "id", an identifier scheme or the agreeing fields."""

    retained_id: str
    merged_id: str
    reason: str
    retained_title: str
    merged_title: str


class LabelConflict(NamedTuple):
    """Two different labels of one document."""

    document_id: str
    retained_label: str
    discarded_label: str


@dataclass
class MergeResult:
    """Statistics and conflicts of one `merge_corpora` call.

    Attributes
    ----------
    added_count : int
        Number of incoming documents that were appended.
    added_label_count : int
        Number of unlabeled documents that received a label.
    merged_records : list of MergedRecord
        One item per incoming document that was not appended.
    text_conflict_ids : list of str
        Ids of the documents whose incoming record had the same id and a different title or text, which was discarded.
    label_conflicts : list of LabelConflict
    renamed_ids : dict of str to str
        Maps each incoming id that already denoted a different work to the id that replaced it.
    """

    added_count: int = 0
    added_label_count: int = 0
    merged_records: list[MergedRecord] = field(default_factory=list)
    text_conflict_ids: list[str] = field(default_factory=list)
    label_conflicts: list[LabelConflict] = field(default_factory=list)
    renamed_ids: dict[str, str] = field(default_factory=dict)


def merge_corpora(
    corpus: pd.DataFrame,
    incoming: pd.DataFrame,
    source: str,
    *,
    protected_row_count: int = 0,
    deduplicate: bool = False,
) -> tuple[pd.DataFrame, MergeResult]:
    """Merge documents into a corpus, matching them by id, by identifier, and by title with the other fields.

    Parameters
    ----------
    corpus : DataFrame
        The existing corpus table. No row is removed, and no id changes.
    incoming : DataFrame
        The corpus table to merge into `corpus`.
    source : str
        The origin of `incoming`, for error messages.
    protected_row_count : int, default 0
        In this many leading rows of `corpus`, only empty fields are filled. Other rows take the more complete value.
    deduplicate : bool, default False
        Whether to merge the duplicates within `incoming` too.

    Returns
    -------
    merged : DataFrame
        The rows of `corpus`, followed by the unmatched rows of `incoming`.
    result : MergeResult

    Raises
    ------
    InputError
        If an id that a table states denotes different documents in `corpus` and `incoming`.
    """
    merger = _CorpusMerger(corpus, source, protected_row_count, reserved_ids=set(incoming["id"].tolist()))
    documents = incoming.to_dict("records")
    targets = merger.find_targets(documents)
    duplicate_rows = find_duplicate_rows(incoming) if deduplicate else {}
    # A group's representative has the evidence of any other member.
    groups = {group[0]: group for group in duplicate_rows.values()} | duplicate_rows
    row_index_by_group: dict[int, int] = {}
    for index, (document, target) in enumerate(zip(documents, targets, strict=True)):
        group_index, group_match = groups.get(index, (index, _ID_MATCH))
        if target is None and group_index in row_index_by_group:
            merger.merge_document(document, row_index_by_group[group_index], group_match)
        elif target is None:
            row_index_by_group[group_index] = merger.append_document(document)
        else:
            merger.merge_document(document, *target)
            row_index_by_group.setdefault(group_index, target[0])
    limits.check_document_count(len(merger.documents), f"With {source}, the corpus")
    return _build_corpus_table(merger.documents, {*corpus.columns, *incoming.columns}), merger.result


def _build_corpus_table(documents: list[Document], column_names: set[str]) -> pd.DataFrame:
    """Return `documents` as a corpus table with `column_names`, and with `identifiers` if a document has any."""
    if any(document.get("identifiers") for document in documents):
        column_names = column_names | {"identifiers"}
    columns = {}
    for name in filter(column_names.__contains__, CORPUS_COLUMNS):
        if name in LIST_VALUED_COLUMNS:
            columns[name] = pd.Series([document.get(name, []) for document in documents], dtype=object)
        else:
            columns[name] = pd.Series([document.get(name, "") for document in documents], dtype=str)
    return pd.DataFrame(columns)


class _CorpusMerger:
    """The rows of a corpus while the documents of one source are added. Only the initial rows are indexed."""

    def __init__(self, corpus: pd.DataFrame, source: str, protected_row_count: int, reserved_ids: set[str]) -> None:
        self.documents: list[Document] = corpus.to_dict("records")
        self.result = MergeResult()
        self._source = source
        self._protected_row_count = protected_row_count
        self._row_index_by_id = {document["id"]: index for index, document in enumerate(self.documents)}
        self._reserved_ids = reserved_ids | self._row_index_by_id.keys()
        self._row_indices_by_former_id: dict[str, list[int]] = defaultdict(list)
        self._fingerprints = list(map(compute_fingerprint, self.documents))
        self._duplicate_index = DuplicateIndex()
        self._matched_copies: set[tuple[int, str, str]] = set()
        for row_index, document in enumerate(self.documents):
            self._duplicate_index.add_record(self._fingerprints[row_index], row_index)
            for former_id in get_former_ids(document.get("identifiers", [])):
                self._row_indices_by_former_id[former_id].append(row_index)

    def find_targets(self, documents: list[Document]) -> list[Target | None]:
        """Return the initial row that describes the same work as each item of `documents`, or None."""
        targets = list(map(self._find_target, documents))
        # If the source has the complete record of a row, a record with only the start of its title is another work.
        complete_rows = {row_index for row_index, match in filter(None, targets) if not match.is_partial}
        return [
            None if target and target[1].is_partial and target[0] in complete_rows else target for target in targets
        ]

    def append_document(self, document: Document) -> int:
        """Append `document`, and return its row index."""
        if document["id"] in self._row_index_by_id:
            self._replace_id(document)
        self.documents.append(document)
        self.result.added_count += 1
        return len(self.documents) - 1

    def _find_target(self, document: Document) -> Target | None:
        if not self._fingerprints:
            return None
        fingerprint = compute_fingerprint(document)
        row_index = self._row_index_by_id.get(document["id"])
        if row_index is not None and is_revision(self._fingerprints[row_index], fingerprint):
            return row_index, _ID_MATCH
        for row_index in self._row_indices_by_former_id.get(document["id"], [])[:MAX_BUCKET_SIZE]:
            if has_equal_content(self._fingerprints[row_index], fingerprint):
                return row_index, _ID_MATCH
        found_group = self._duplicate_index.find_group(fingerprint)
        if found_group is None or self._is_repeated_text(found_group[0], fingerprint):
            return None
        self._duplicate_index.add_record(fingerprint, found_group[0])
        return found_group

    def _is_repeated_text(self, row_index: int, fingerprint: Fingerprint) -> bool:
        """Return whether an equal text already matched the row. A data set may repeat a text, unlike a reference."""
        if fingerprint.author_names or fingerprint.identifiers:
            return False
        key = (row_index, fingerprint.title_key, fingerprint.text)
        is_repeated = key in self._matched_copies
        self._matched_copies.add(key)
        return is_repeated

    def _replace_id(self, document: Document) -> None:
        """Give `document` an unused id, unless the user chose its id and may refer to it in a labels sheet."""
        original_id = document["id"]
        is_reference = document.get("identifiers") or document.get("source_record")
        if not is_reference and not CONTENT_ID_PATTERN.fullmatch(original_id):
            raise InputError(
                f"{self._source}: the id {original_id!r} already belongs to a different document. Change one of the "
                "ids, or derive this file's ids from the content with `--column id=`."
            )
        candidate_ids = (f"{original_id}~{number}" for number in count(2))
        document["id"] = next(candidate for candidate in candidate_ids if candidate not in self._reserved_ids)
        self._reserved_ids.add(document["id"])
        self.result.renamed_ids[original_id] = document["id"]

    def merge_document(self, incoming: Document, row_index: int, match: Match) -> None:
        """Merge `incoming` into the row `row_index`, and record the merge and its conflicts in `result`."""
        existing = self.documents[row_index]
        merged = merge_fields(existing, incoming, only_blanks=row_index < self._protected_row_count)
        result = self.result
        result.merged_records.append(
            MergedRecord(existing["id"], incoming["id"], match.reason, existing["title"], incoming["title"])
        )
        if existing["id"] == incoming["id"] and any(
            _is_discarded(incoming, merged, name) for name in ("title", "text")
        ):
            result.text_conflict_ids.append(existing["id"])
        if incoming["label"] and not existing["label"]:
            result.added_label_count += 1
        elif _is_discarded(incoming, merged, "label"):
            result.label_conflicts.append(LabelConflict(existing["id"], merged["label"], incoming["label"]))
        self.documents[row_index] = merged


def _is_discarded(incoming: Document, merged: Document, name: str) -> bool:
    return bool(incoming[name]) and normalize_label(incoming[name]) != normalize_label(merged[name])
