"""Recording the user's sheet edits in the label store, and writing the store's labels to the labels sheet."""

import logging
import os
from pathlib import Path
from typing import Any

import pandas as pd

from taxograph.corpus.label_sheet import (
    DOCUMENT_COLUMNS,
    PROVENANCE_COLUMNS,
    SELECTION_BY_REASON,
    format_answer_reference,
    has_user_cells,
)
from taxograph.corpus.label_store.answer import Answer, make_answer_id
from taxograph.corpus.label_store.location import open_label_store
from taxograph.corpus.label_store.reconciliation import LabelRecord, Reconciliation
from taxograph.corpus.label_store.revisions import RevisionIndex
from taxograph.corpus.label_store.store import LabelStore
from taxograph.corpus.sheet_editing import check_sheet_editable, find_annotated_rows, save_edited_sheet
from taxograph.utils.exceptions import InputError
from taxograph.utils.locking import lock_output_file

logger = logging.getLogger(__name__)


def synchronize_labels(
    corpus: pd.DataFrame, sheet_path: str | Path, *, allow_unknown_ids: bool = False, store: LabelStore | None = None
) -> None:
    """Append the edits of the labels sheet and the review workbook to the store, then update the sheet.

    No file is created while there is no answer, and none is modified if nothing has changed. A sheet that is
    read-only, or cannot be rewritten without loss, is not modified; its rows and the store still apply.

    Parameters
    ----------
    corpus : DataFrame
        The corpus table.
    sheet_path : str or Path
        The value of `data.labels`.
    allow_unknown_ids : bool
        See `Reconciliation`.
    store : LabelStore, optional
        The result of `open_label_store(sheet_path)`, required if the caller holds its lock.
    """
    path = Path(sheet_path)
    store = store or open_label_store(path)
    if not store.log_path.exists() and not Reconciliation(corpus, path, store, allow_unknown_ids).new_answers:
        return
    is_editable = _is_editable(path)
    with store.lock(), lock_output_file(path):
        original_content = path.read_bytes()
        reconciliation = Reconciliation(corpus, path, store, allow_unknown_ids)
        if not is_editable:
            # Such a sheet stays the only record of its rows, so that an edit or a deletion in it takes effect.
            store.append(answer for answer in reconciliation.new_answers if answer.source == "review")
            return
        store.append(reconciliation.new_answers)
        _update_sheet(reconciliation, path, store, original_content)


def _is_editable(path: Path) -> bool:
    try:
        check_sheet_editable(path)
    except InputError as error:
        logger.warning(f"{error} Until then, new answers apply but are not written to it.")
        return False
    return os.access(path, os.W_OK) and os.access(path.resolve().parent, os.W_OK)


def _update_sheet(reconciliation: Reconciliation, path: Path, store: LabelStore, original_content: bytes) -> None:
    original = reconciliation.table
    answers = [*reconciliation.stored_answers, *reconciliation.new_answers]
    table = _build_table(reconciliation, find_annotated_rows(path))
    if table.empty:
        return
    revisions = table["store_revision"][table["store_revision"] != ""].unique().tolist()
    if len(revisions) != 1 or table.to_dict("split") != original.to_dict("split"):
        revisions = [make_answer_id(*(answer.answer_id for answer in answers))]
        positions = {answer.answer_id: position for position, answer in enumerate(answers)}
        row_positions = table["answer_id"].map(lambda cell: positions.get(cell.partition("-")[0], -1))
        oldest_row = row_positions.where(row_positions >= 0, len(answers)).idxmin()
        table["store_revision"] = ""
        table.loc[[oldest_row, row_positions.idxmax()], "store_revision"] = revisions[0]
        # An editor takes no lock. If it has saved the sheet meanwhile, the next run merges that version.
        if path.read_bytes() != original_content:
            return
        save_edited_sheet(path, original, table)
        _log_restored_rows(reconciliation, path, store)
    RevisionIndex.read(store.directory).record_revision(store.directory, revisions[0], len(answers))


def _build_table(reconciliation: Reconciliation, annotated_row_numbers: set[int]) -> pd.DataFrame:
    """Return the sheet with one labeled row per answered document. Every cell that the user entered is preserved."""
    original = reconciliation.table
    rows = dict(zip(original.index.tolist(), original.to_dict("records"), strict=True))
    retained_numbers = annotated_row_numbers | set(original.index[has_user_cells(original)])
    for record in reconciliation.records.values():
        if record.answer is None:
            continue
        row_number = record.row_numbers[-1] if record.row_numbers else -len(rows) - 1
        for number in set(record.row_numbers) - {row_number}:
            rows[number] |= dict.fromkeys(["label", *PROVENANCE_COLUMNS], "")
            _clear_question(rows[number])
            if number not in retained_numbers:
                rows[number] = {}
        row = rows.setdefault(row_number, {})
        row |= _format_cells(record, record.answer)
        _clear_question(row)
    columns = list(dict.fromkeys([*original.columns, *PROVENANCE_COLUMNS]))
    rows = {number: row for number, row in rows.items() if row}
    return pd.DataFrame(list(rows.values()), index=list(rows), columns=columns, dtype=object).fillna("")


def _format_cells(record: LabelRecord, answer: Answer) -> dict[str, str]:
    document_id, content_hash = record.key
    return {
        "id": document_id,
        "label": answer.label_cell,
        "selection": "model" if answer.is_suggestion else record.selection,
        "answered_in": answer.source,
        "answered_at": answer.time,
        "content_hash": content_hash,
        "answer_id": format_answer_reference(answer.answer_id, document_id, answer.label_cell),
    }


def _clear_question(row: dict[Any, Any]) -> None:
    """Remove the title and text that `review` copied to `row`. The content hash identifies the document instead."""
    if row.get("reason") in SELECTION_BY_REASON:
        row.update({name: "" for name in DOCUMENT_COLUMNS if name in row})


def _log_restored_rows(reconciliation: Reconciliation, path: Path, store: LabelStore) -> None:
    new_ids = {answer.answer_id for answer in reconciliation.new_answers}
    restored_count = sum(
        answer.answer_id not in new_ids and record.location.startswith(str(store.log_path))
        for record, answer in reconciliation.get_labeled_records()
    )
    if restored_count:
        logger.info(f"Wrote {restored_count:,} labels from the label store to {path}, which lacked them.")
