"""Recording the decisions that were entered in a sheet of records to read."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from taxograph.active_learning.review_sheet import check_review_sheet
from taxograph.active_learning.screening_state import ScreeningState
from taxograph.config.schema import Config
from taxograph.corpus.label_sheet import REASON_LABEL_NEXT, SheetRow, parse_sheet_rows, read_label_table
from taxograph.corpus.label_store import Answer, LabelStore, open_label_store
from taxograph.corpus.label_store.answer import make_answer_id
from taxograph.corpus.label_store.synchronization import synchronize_labels
from taxograph.corpus.screening_labels import parse_decision


def record_sheet_decisions(source: pd.DataFrame, config: Config, sheet_path: Path) -> LabelStore | None:
    """Append the decisions in `sheet_path` to the label store of `data.labels`, and update the labels sheet.

    Parameters
    ----------
    source : DataFrame
        The corpus table.
    config : Config
    sheet_path : Path
        The sheet of records to read. It may be missing, or be `data.labels` itself.

    Returns
    -------
    LabelStore or None
        The `store` argument of `update_review_sheet`.

    Raises
    ------
    InputError
        If a decision is invalid. Nothing is recorded in that case.
    """
    assert config.data.labels
    labels_path = Path(config.data.labels)
    rows = []
    if sheet_path.exists():
        check_review_sheet(sheet_path)
        rows = parse_sheet_rows(read_label_table(sheet_path), sheet_path)
        rows.sort(key=lambda row: row.asked_at)
    for row in rows:
        parse_decision(row.label, f"{sheet_path}, row {row.row_number}")
    ScreeningState.load(source, config)
    synchronize_labels(source, labels_path)
    if sheet_path.resolve() == labels_path.resolve():
        _mark_skipped_records(open_label_store(labels_path), source, rows)
        return None
    store = open_label_store(labels_path)
    store.workbook_path = sheet_path
    _mark_presented_records(store, source, rows)
    synchronize_labels(source, labels_path, store=store)
    _mark_skipped_records(store, source, rows)
    return store


def _mark_skipped_records(store: LabelStore, source: pd.DataFrame, rows: list[SheetRow]) -> None:
    """Append a skip for each presented record without an answer that precedes an answered one in `rows`."""
    presented_rows = [row for row in rows if row.reason == REASON_LABEL_NEXT and row.asked_at]
    if all(row.label for row in presented_rows):
        return
    current_answers = store.get_current_answers(source)
    answered_ids = {record_id for record_id, answer in current_answers.items() if answer.kind == "label"}
    last_time = max((row.asked_at for row in presented_rows if row.id in answered_ids), default="")
    store.append(
        Answer(row.id, row.content_hash, "skip", selection="model", source="review")
        for row in presented_rows
        if row.asked_at < last_time and row.id not in answered_ids
    )


def _mark_presented_records(store: LabelStore, source: pd.DataFrame, rows: list[SheetRow]) -> None:
    """Set selection="model" on the answers about presented records that were entered in the labels sheet."""
    open_ids = [row.id for row in rows if row.reason == REASON_LABEL_NEXT and not row.label]
    current_answers = store.get_current_answers(source) if open_ids else {}
    answers = [current_answers[record_id] for record_id in open_ids if record_id in current_answers]
    store.append(
        replace(answer, selection="model", answer_id=make_answer_id("presented", answer.answer_id))
        for answer in answers
        if answer.kind == "label" and answer.selection == "manual"
    )
