"""The three-way merge of the label store, the labels sheet and the review workbook. Nothing here writes a file."""

import logging
import re
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd

from taxograph.corpus.label_sheet import (
    REASON_CHECK_LABEL,
    SheetRow,
    parse_sheet_rows,
    read_label_table,
    repair_label_encoding,
)
from taxograph.corpus.label_store.answer import (
    SUGGESTION_SOURCE,
    TIME_FORMAT,
    Answer,
    Selection,
    make_answer_id,
    parse_answer_labels,
)
from taxograph.corpus.label_store.matching import DocumentIndex, DocumentKey, normalize_id
from taxograph.corpus.label_store.revisions import RevisionIndex
from taxograph.corpus.label_store.store import LabelStore
from taxograph.corpus.taxonomy import normalize_label
from taxograph.utils.arxiv_ids import parse_arxiv_id
from taxograph.utils.exceptions import InputError

logger = logging.getLogger(__name__)

# Of a document's selections, the last in this order applies: no later answer returns it to a test partition.
SELECTION_PRECEDENCE: tuple[Selection, ...] = ("manual", "random", "correction", "model")
# The kernel's clock for modification times lags by up to one tick.
MODIFICATION_TIME_TOLERANCE_SECONDS = 0.02
# An arXiv id that a spreadsheet application converted to a number, dropping leading and trailing zeros.
_NUMERIC_ARXIV_ID_PATTERN = re.compile(r"[0-9]{1,2}(0[1-9]|1[0-2])[.,][0-9]{1,5}")


@dataclass
class LabelRecord:
    """The label of one document.

    Attributes
    ----------
    key : (str, str)
        The document's id and content hash: the current ones if `is_in_corpus`.
    is_in_corpus : bool
    answer : Answer or None
        The latest answer of the kind "label" or "retract".
    selection : Selection
        The selection with the highest precedence among the document's answers.
    location : str
        The file and row in which to correct `answer`.
    row_numbers : list of int
        The document's labeled or previously written rows in the labels sheet. The last one takes precedence.
    """

    key: DocumentKey
    is_in_corpus: bool
    answer: Answer | None = None
    selection: Selection = "manual"
    location: str = ""
    row_numbers: list[int] = field(default_factory=list)

    def add_selection(self, selection: Selection) -> None:
        """Raise `self.selection` to `selection`, if that has a higher precedence."""
        self.selection = max(self.selection, selection, key=SELECTION_PRECEDENCE.index)


class Reconciliation:
    """The labels that result from merging the user's edits and a colleague's rows into the stored answers.

    Every answer that is derived from a row has a deterministic id. Merging a row twice, as after Git has restored
    an older sheet, therefore never overrides a later answer.

    Parameters
    ----------
    corpus : DataFrame
    sheet_path : Path
    store : LabelStore
    allow_unknown_ids : bool
        Skip every edited row whose id matches no document. If False, only rows with an arXiv id are skipped,
        because an earlier `arxiv.until` removes papers from the corpus.

    Attributes
    ----------
    table : DataFrame
        The labels sheet.
    records : dict of (str, str) to LabelRecord
        By `LabelRecord.key`.
    stored_answers, new_answers : list of Answer
        The content of the store, and the answers that it lacks.

    Raises
    ------
    InputError
        If an added or edited row matches no document or several, or two such rows conflict.
    """

    def __init__(self, corpus: pd.DataFrame, sheet_path: Path, store: LabelStore, allow_unknown_ids: bool) -> None:
        self._sheet_path = sheet_path
        self._workbook_path = store.workbook_path
        self._allow_unknown_ids = allow_unknown_ids
        self._skipped_ids: list[str] = []
        # The sheets are read before the store, which then contains every answer that a concurrent writer put in them.
        self.table = read_label_table(sheet_path)
        self._rows = repair_label_encoding(parse_sheet_rows(self.table, sheet_path), corpus["label"])
        workbook_rows = []
        if store.workbook_path.is_file():
            workbook_rows = parse_sheet_rows(read_label_table(store.workbook_path), store.workbook_path)
        self.stored_answers = store.read_answers()
        self.new_answers: list[Answer] = []
        self.records: dict[DocumentKey, LabelRecord] = {}
        self._answers_by_id = {answer.answer_id: answer for answer in self.stored_answers}
        if not (self._rows or workbook_rows or self.stored_answers):
            return

        self._index = DocumentIndex(corpus)
        self._written_rows = [row for row in self._rows if row.stored_answer_id]
        self._written_answer_ids = {row.stored_answer_id for row in self._written_rows}
        self._revisions = sorted({row.store_revision for row in self._rows if row.store_revision})
        self._match_documents(workbook_rows)
        for answer in self.stored_answers:
            self._apply_answer(answer, f"{store.log_path}, document {answer.document_id}")
        self._merge_unchanged_rows()
        if "answer_id" in self.table:
            self._merge_deletions(RevisionIndex.read(store.directory).get_answer_count(self._revisions))
        self._merge_edited_rows()
        # The stopping rule of screening needs the order of presentation, also if the user has sorted the rows.
        for row in sorted(workbook_rows, key=lambda row: row.asked_at):
            self._merge_workbook_row(row)

    def get_labeled_records(self) -> list[tuple[LabelRecord, Answer]]:
        """Return each record whose answer is a label, with that answer."""
        records = self.records.values()
        return [(record, record.answer) for record in records if record.answer and record.answer.kind == "label"]

    def log_unmatched_rows(self) -> None:
        """Log a warning about the labels that apply to no document of the corpus."""
        if self._skipped_ids:
            count, example = len(self._skipped_ids), self._skipped_ids[0]
            logger.warning(f"{self._sheet_path}: {count} ids are not among the documents, such as {example!r}.")
        if orphans := [record for record, _ in self.get_labeled_records() if not record.is_in_corpus]:
            logger.warning(
                f"{len(orphans):,} labels are stored but not used, because no document has their content, such as that "
                f"of {orphans[0].key[0]!r} ({orphans[0].location}). To apply one by its id, clear its content_hash."
            )

    def _match_documents(self, workbook_rows: list[SheetRow]) -> None:
        # A row has the id and content that its document had at the last run, which may be newer than the answer's.
        self._newer_keys: dict[DocumentKey, DocumentKey] = {}
        for row in self._written_rows:
            if answer := self._answers_by_id.get(row.stored_answer_id):
                self._newer_keys[answer.document_id, answer.content_hash] = (row.id, row.content_hash)
        stored_keys = [(answer.document_id, answer.content_hash) for answer in self.stored_answers]
        keys = [self._newer_keys.get(key, key) for key in stored_keys]
        keys += [(row.id, row.content_hash) for row in (*self._rows, *workbook_rows) if row.content_hash]
        self._document_ids = self._index.match_keys(keys)

    def _get_record(self, document_id: str, content_hash: str) -> LabelRecord:
        key = (document_id, content_hash)
        if key not in self._document_ids and self._index.content_hashes.get(document_id) != content_hash:
            key = self._newer_keys.get(key, key)
        if current_id := self._document_ids.get(key):
            key = (current_id, self._index.content_hashes[current_id])
        if key not in self.records:
            self.records[key] = LabelRecord(key, is_in_corpus=self._index.content_hashes.get(key[0]) == key[1])
        return self.records[key]

    def _apply_answer(self, answer: Answer, location: str) -> None:
        record = self._get_record(answer.document_id, answer.content_hash)
        record.add_selection(get_lasting_selection(answer, bool(record.answer and record.answer.is_suggestion)))
        if answer.kind in ("label", "retract"):
            record.answer = answer
            record.location = location

    def _add_answer(self, answer: Answer, location: str) -> None:
        if answer.answer_id not in self._answers_by_id:
            self._answers_by_id[answer.answer_id] = answer
            self.new_answers.append(answer)
            self._apply_answer(answer, location)

    def _merge_unchanged_rows(self) -> None:
        """Import the answers of another store, as after `git clone` or `git pull`. The later answer applies."""
        for row in self._written_rows:
            record = self._get_record(row.id, row.content_hash)
            if row.answered_in != SUGGESTION_SOURCE or not row.is_unchanged:
                record.add_selection(row.get_selection())
            record.row_numbers.append(row.row_number)
            location = f"{self._sheet_path}, row {row.row_number}"
            if row.is_unchanged and (record.answer is None or row.answered_at >= record.answer.time):
                answer = _make_row_answer(row, record, row.stored_answer_id, row.answered_in, row.answered_at)
                self._add_answer(answer, location)
            if record.answer and record.answer.answer_id == row.stored_answer_id:
                record.location = location

    def _merge_deletions(self, answer_count: int) -> None:
        """Retract the labels that the sheet had when the store had `answer_count` answers, and no longer has."""
        base_ids = {answer.answer_id for answer in self.stored_answers[:answer_count]}
        sheet_digest = make_answer_id("sheet", *self._revisions, *sorted(self._written_answer_ids))
        # Without a revision, `answer_count` is that of the last run, and does not describe a sheet that Git restored.
        if not self._revisions and any(answer.note == sheet_digest for answer in self.stored_answers):
            return
        for record, answer in self.get_labeled_records():
            if answer.answer_id in base_ids and not record.row_numbers:
                retraction = Answer(*record.key, "retract", (), record.selection, "sheet", note=sheet_digest)
                self._add_answer(retraction, str(self._sheet_path))

    def _merge_edited_rows(self) -> None:
        """Merge the rows that were added or edited. A "check label" row overrides the document's other rows."""
        edited_rows = [row for row in self._rows if not row.is_unchanged and (row.label or row.stored_answer_id)]
        matches = [(row, record) for row in edited_rows if (record := self._find_record(row, self._sheet_path))]
        matches.sort(key=lambda match: (match[0].reason == REASON_CHECK_LABEL, match[0].asked_at))
        _check_label_conflicts(matches, self._sheet_path)
        for row, record in matches:
            origin = [row.stored_answer_id] if row.stored_answer_id else [*self._revisions, row.reason, row.asked_at]
            answer_id = make_answer_id(*origin, normalize_id(row.id), row.label)
            record.row_numbers.append(row.row_number)
            self._add_row_answer(row, record, answer_id, self._sheet_path)

    def _merge_workbook_row(self, row: SheetRow) -> None:
        """Merge `row` if its label or note differs from the last answer that was read from it."""
        previous, answer_id = find_workbook_answer(row, self._answers_by_id)
        if previous is None and not row.label:
            return
        if previous and (previous.label_cell, previous.note) == (row.label, row.note):
            return
        record = self._find_record(row, self._workbook_path)
        # Clearing a label or editing a note must not override a later answer from elsewhere.
        is_new_label = row.label and (previous is None or previous.label_cell != row.label)
        if record and (is_new_label or record.answer == previous):
            self._add_row_answer(row, record, answer_id, self._workbook_path)

    def _add_row_answer(self, row: SheetRow, record: LabelRecord, answer_id: str, path: Path) -> None:
        previous, previous_location = record.answer, record.location
        source = "review" if path == self._workbook_path else "sheet"
        saved_time = datetime.fromtimestamp(path.stat().st_mtime + MODIFICATION_TIME_TOLERANCE_SECONDS, UTC)
        answer = _make_row_answer(row, record, answer_id, source, saved_time.strftime(TIME_FORMAT))
        is_superseded = (
            previous is not None
            and previous.time > answer.time
            and previous.answer_id not in self._written_answer_ids
            and previous.source not in ("sheet", "review")
        )
        if previous and not is_superseded:
            answer = replace(answer, time=max(answer.time, previous.time))
        self._add_answer(answer, f"{path}, row {row.row_number}")
        # Another interface answered after the file was saved. That answer is appended again to be the latest.
        if previous and is_superseded:
            self._add_answer(replace(previous, answer_id=make_answer_id("repeat", answer_id)), previous_location)

    def _find_record(self, row: SheetRow, path: Path) -> LabelRecord | None:
        """Return the record of an edited row's document, or None if the row is skipped."""
        # The hash in a copy of a written row belongs to the original's document, unless a spreadsheet damaged the id.
        is_copy = bool(row.answer_id) and not row.stored_answer_id and self._index.has_id(row.id)
        if row.content_hash and not is_copy:
            is_matched = (row.id, row.content_hash) in self._document_ids
            if is_matched or row.stored_answer_id or path == self._workbook_path:
                return self._get_record(row.id, row.content_hash)
            matches = []
        else:
            matches = self._index.find_by_id_and_title(row.id, row.title)
        if len(matches) == 1:
            return self._get_record(matches[0], self._index.content_hashes[matches[0]])

        location = f"{path}, row {row.row_number}"
        if matches:
            raise InputError(
                f"{location}: {row.id!r} could be {matches[0]!r} or {matches[1]!r}. "
                "Enter the exact id, formatted as text."
            )
        if self._index.has_id(row.id):
            column = "content_hash" if row.content_hash else "title"
            raise InputError(
                f"{location}: {row.id!r} is now the id of another document, and none has the row's {column}. "
                f"Remove the row if its document was deleted, or clear its {column} to label that id."
            )
        if not (self._allow_unknown_ids or parse_arxiv_id(row.id) or _NUMERIC_ARXIV_ID_PATTERN.fullmatch(row.id)):
            raise InputError(
                f"{location}: no document has the id {row.id!r}, so its label would be lost. "
                "Correct the id, or remove the row if the document was deleted."
            )
        self._skipped_ids.append(row.id)
        return None


def get_lasting_selection(answer: Answer, follows_suggestion: bool) -> Selection:
    """Return the selection that `answer` adds to its document.

    A suggestion and its retraction add the lowest, because otherwise no later random draw of the document would
    count. A label that replaces a suggestion adds "model", because the model's confidence selected it.
    """
    if answer.is_suggestion or (follows_suggestion and answer.kind == "retract"):
        return "manual"
    return "model" if follows_suggestion and answer.kind == "label" else answer.selection


def find_workbook_answer(row: SheetRow, answers_by_id: dict[str, Answer]) -> tuple[Answer | None, str]:
    """Return the last answer that was read from a row of the review workbook, and the id for the next one."""
    previous = None
    answer_id = make_answer_id("review", normalize_id(row.id), row.content_hash, row.asked_at)
    while answer_id in answers_by_id:
        previous = answers_by_id[answer_id]
        answer_id = make_answer_id("next", answer_id)
    return previous, answer_id


def _make_row_answer(row: SheetRow, record: LabelRecord, answer_id: str, source: str, time: str) -> Answer:
    labels = parse_answer_labels(row.label)
    return Answer(
        *record.key, "label" if row.label else "retract", labels, row.get_selection(), source, row.note, time, answer_id
    )


def _check_label_conflicts(matches: list[tuple[SheetRow, LabelRecord]], path: Path) -> None:
    """Raise InputError if two rows of equal precedence give one document different labels."""
    corrected_keys = {record.key for row, record in matches if row.reason == REASON_CHECK_LABEL}
    first_rows: dict[DocumentKey, SheetRow] = {}
    for row, record in matches:
        if not row.label or (record.key in corrected_keys and row.reason != REASON_CHECK_LABEL):
            continue
        first = first_rows.setdefault(record.key, row)
        if normalize_label(first.label) != normalize_label(row.label):
            raise InputError(
                f"{path}, rows {first.row_number} and {row.row_number}: {record.key[0]!r} is labeled both "
                f"{first.label!r} and {row.label!r}. Remove one row."
            )
