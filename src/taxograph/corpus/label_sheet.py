"""The columns and rows of a labels sheet or a review sheet."""

import zlib
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd
lazy import ftfy

from taxograph.corpus.label_store.answer import SELECTIONS, Selection
from taxograph.corpus.label_store.matching import normalize_id
from taxograph.corpus.table_io import read_sheet
from taxograph.utils.exceptions import InputError

# The values that `review` writes in the `reason` column.
REASON_LABEL_NEXT = "label next"
REASON_CHECK_LABEL = "check label"
# Sheets of earlier releases have no `selection` column.
SELECTION_BY_REASON: dict[str, Selection] = {REASON_LABEL_NEXT: "model", REASON_CHECK_LABEL: "correction"}

QUESTION_COLUMNS = ["reason", "current", "suggested", "confidence", "alternative"]
DOCUMENT_COLUMNS = ["title", "abstract", "link"]
REVIEW_COLUMNS = ["id", "label", *QUESTION_COLUMNS, *DOCUMENT_COLUMNS, "selection", "content_hash"]
PROVENANCE_COLUMNS = ["selection", "answered_in", "answered_at", "content_hash", "answer_id", "store_revision"]
GENERATED_COLUMNS = frozenset([*REVIEW_COLUMNS, *PROVENANCE_COLUMNS, "asked_at"])


@dataclass(frozen=True)
class SheetRow:
    """The stripped cells of one row, named as its columns. The cell of a missing column is empty."""

    row_number: int
    id: str
    label: str
    reason: str
    title: str
    note: str
    selection: str
    content_hash: str
    asked_at: str
    answered_in: str
    answered_at: str
    answer_id: str
    store_revision: str

    def get_selection(self) -> Selection:
        """Return how the row's document was selected."""
        default = SELECTION_BY_REASON.get(self.reason, "manual")
        return next((selection for selection in SELECTIONS if selection == self.selection), default)

    @property
    def stored_answer_id(self) -> str:
        """The id of the answer that the row was written from, or "" if the user entered the row, id or hash."""
        answer_id, *checksums = self.answer_id.split("-")
        return answer_id if self.content_hash and checksums[:1] == [_compute_checksum(normalize_id(self.id))] else ""

    @property
    def is_unchanged(self) -> bool:
        """Whether the row still has the id and the label that it was written with."""
        return self.answer_id == format_answer_reference(self.stored_answer_id, self.id, self.label)


def format_answer_reference(answer_id: str, document_id: str, label: str) -> str:
    """Return the `answer_id` cell, whose checksums reveal an edit of the row's id or label without the store."""
    return f"{answer_id}-{_compute_checksum(normalize_id(document_id))}-{_compute_checksum(label.strip())}"


def read_label_table(path: Path) -> pd.DataFrame:
    """Read a sheet as strings, indexed by row number, with the names of `GENERATED_COLUMNS` in lower case.

    Raises
    ------
    InputError
        If the file does not exist, or lacks the column `id` or `label`.
    """
    if not path.is_file():
        raise InputError(f"The labels sheet {path} does not exist. Create it with the columns id and label.")
    table = read_sheet(path).rename(columns=lambda name: name.lower() if name.lower() in GENERATED_COLUMNS else name)
    if not {"id", "label"} <= set(table.columns):
        raise InputError(f"{path} needs the columns id and label; it has {', '.join(table.columns)}.")
    return table.loc[:, ~table.columns.duplicated()]


def parse_sheet_rows(table: pd.DataFrame, path: Path) -> list[SheetRow]:
    """Convert the result of `read_label_table(path)`. Raises InputError for a label without an id."""
    _, *column_names = SheetRow.__annotations__
    columns = [map(str.strip, table[name].tolist()) if name in table else [""] * len(table) for name in column_names]
    rows = [SheetRow(*cells) for cells in zip(table.index.tolist(), *columns, strict=True)]
    for row in rows:
        if row.id.startswith("<<<<<<< "):
            raise InputError(f"{path}, row {row.row_number} starts a merge conflict. Keep the rows of both sides.")
        if row.label and not row.id:
            raise InputError(f"{path}, row {row.row_number}: a label has no id. Enter the id.")
    return rows


def repair_label_encoding(rows: list[SheetRow], corpus_labels: pd.Series) -> list[SheetRow]:
    """Restore edited labels that a spreadsheet application decoded as Windows-1252, such as "VÃ¶gel" for "Vögel".

    A label that occurs in `corpus_labels`, the corpus table's `label` column, is a class name and is not changed.
    """
    cells = {row.label for row in rows if not row.label.isascii() and not row.is_unchanged}
    repairs = {
        cell: repaired
        for cell in cells
        if (repaired := ftfy.fix_encoding(cell)) != cell and not corpus_labels.str.contains(cell, regex=False).any()
    }
    return [replace(row, label=repairs[row.label]) if row.label in repairs else row for row in rows]


def is_review_row(table: pd.DataFrame) -> pd.Series:
    """Return for each row of `table` whether `review` wrote it."""
    if "reason" not in table:
        return pd.Series(False, table.index)
    return table["reason"].isin(list(SELECTION_BY_REASON))


def has_user_cells(table: pd.DataFrame) -> pd.Series:
    """Return for each row of `table` whether it has a value, other than its label, that the user entered."""
    is_filled = table.ne("")
    has_user_column = is_filled[table.columns.difference(list(GENERATED_COLUMNS))].any(axis=1)
    has_review_column = is_filled[table.columns.intersection([*QUESTION_COLUMNS, *DOCUMENT_COLUMNS])].any(axis=1)
    return has_user_column | (has_review_column & ~is_review_row(table))


def _compute_checksum(text: str) -> str:
    return f"{zlib.crc32(text.encode()):08x}"
