"""Adding the questions of a review to a sheet."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pandas as pd

from taxograph.corpus.formats.cells import normalize_column_name
from taxograph.corpus.label_sheet import (
    DOCUMENT_COLUMNS,
    has_user_cells,
    is_review_row,
    parse_sheet_rows,
    read_label_table,
)
from taxograph.corpus.label_store import LabelStore
from taxograph.corpus.label_store.answer import TIME_FORMAT
from taxograph.corpus.label_store.reconciliation import find_workbook_answer
from taxograph.corpus.sheet_editing import check_sheet_editable, find_annotated_rows, is_workbook, save_edited_sheet
from taxograph.corpus.table_io import read_sheet
from taxograph.utils.exceptions import InputError
from taxograph.utils.locking import lock_output_file

# Normalized names of columns that identify a corpus or a predictions table, whose labels are not the user's answers.
FORBIDDEN_COLUMNS = ("text", "abstract", "abstractnote", "similarid")


def check_review_sheet(path: str | Path) -> None:
    """Raise `InputError` unless the file at `path` is a labels sheet that can be edited without losing cells."""
    check_sheet_editable(Path(path))
    column_names = read_sheet(path).columns
    for name in column_names:
        if normalize_column_name(name) in FORBIDDEN_COLUMNS and "content_hash" not in column_names:
            raise InputError(f"{path} is not a labels sheet: it has the column {name!r}. Specify another file.")
    if not {"id", "label"} <= set(map(str.lower, column_names)):
        raise InputError(
            f"{path} exists and is not a labels sheet: it lacks the columns id and label. Specify another file."
        )


def update_review_sheet(
    questions: pd.DataFrame,
    path: str | Path,
    *,
    classes: Sequence[str] = (),
    include_documents: bool = True,
    store: LabelStore | None = None,
    is_ranked: bool = False,
) -> pd.DataFrame:
    """Add `questions` to the sheet at `path`, or create the sheet.

    Rows from earlier reviews are removed if they have no user input. All other rows are retained.

    Parameters
    ----------
    questions : DataFrame
        The result of `review`.
    path : str or Path
    classes : sequence of str, optional
        The items of a workbook's drop-down list.
    include_documents : bool, default=True
        Whether to write each document's title and link and, in a workbook, its abstract.
    store : LabelStore, optional
        The store whose `workbook_path` is `path`. Rows with no input but an answer that it contains are removed.
    is_ranked : bool, default=False
        Whether to write the column `asked_at`, which records the order of `questions`, even without a `store`.

    Returns
    -------
    DataFrame
        The rows of `questions` that were added: a document with a retained question is not asked about again.
    """
    path = Path(path)
    new_rows = questions.astype(str).set_axis(range(-len(questions), 0))
    if not include_documents:
        new_rows = new_rows.drop(columns=DOCUMENT_COLUMNS)
    elif not is_workbook(path):
        new_rows = new_rows.drop(columns="abstract")
    if store is not None:
        new_rows = new_rows.assign(note="")
    if store is not None or is_ranked:
        new_rows = new_rows.assign(asked_at=_make_increasing_times(len(new_rows)))

    with lock_output_file(path):
        original = pd.DataFrame(columns=["id", "label"], dtype=str)
        retained_rows = original
        if path.exists():
            check_review_sheet(path)
            original = read_label_table(path)
            retained_rows = original[_find_retained_rows(original, path, store)]
        is_new = ~new_rows["id"].isin(retained_rows["id"][is_review_row(retained_rows)])
        table = pd.concat([new_rows[is_new], retained_rows]).fillna("")
        # Keeping the existing columns first leaves the header of a tracked sheet stable.
        columns = list(dict.fromkeys([*original.columns, *table.columns]))
        save_edited_sheet(path, original, table[columns], classes)
    return questions[is_new.to_numpy()]


def _make_increasing_times(count: int) -> list[str]:
    """Return `count` distinct timestamps, from which the order of a batch is restored if the user sorts its rows."""
    start_time = datetime.now(UTC)
    return [(start_time + timedelta(microseconds=index)).strftime(TIME_FORMAT) for index in range(count)]


def _find_retained_rows(table: pd.DataFrame, path: Path, store: LabelStore | None) -> pd.Series:
    has_answer = table["label"] != ""
    if "answer_id" in table:
        has_answer |= table["answer_id"] != ""
    if store is not None:
        answers_by_id = {answer.answer_id: answer for answer in store.read_answers()}
        for row in parse_sheet_rows(table, path):
            stored_answer, _ = find_workbook_answer(row, answers_by_id)
            has_answer[row.row_number] = row.label != (stored_answer.label_cell if stored_answer else "")
    is_annotated = table.index.isin(find_annotated_rows(path))
    return has_answer | has_user_cells(table) | is_annotated | ~is_review_row(table)
