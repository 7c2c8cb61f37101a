"""Export of screening decisions in the conventions of ASReview."""

from pathlib import Path

import pandas as pd

from taxograph.active_learning.screening_state import ScreeningState
from taxograph.corpus.readers.list_parsing import format_list_cell
from taxograph.corpus.screening_labels import EXCLUDE, INCLUDE, UNSURE
from taxograph.corpus.table_io import TABLE_WRITERS, write_sheet
from taxograph.corpus.writers.references import Reference, list_references
from taxograph.corpus.writers.ris import format_ris
from taxograph.utils.exceptions import InputError
from taxograph.utils.owned_outputs import write_owned_output

EXPORT_SUFFIXES = (".ris", *TABLE_WRITERS)
# ASReview has no "unsure", so such a record is unlabeled there.
ASREVIEW_LABELS = {INCLUDE: 1, EXCLUDE: 0}
ASREVIEW_NOTES = {INCLUDE: "ASReview_relevant", EXCLUDE: "ASReview_irrelevant"}
ASREVIEW_UNLABELED_NOTE = "ASReview_not_seen"


def export_decisions(state: ScreeningState, path: Path) -> None:
    """Write every record of `state` to the RIS file or table `path`: includes, unsure, unread, then excludes."""
    if path.suffix.lower() not in EXPORT_SUFFIXES:
        raise InputError(f"{path} is not in an export format. End its name in {', '.join(EXPORT_SUFFIXES)}.")
    group_order = [INCLUDE, UNSURE, "", EXCLUDE]
    rows = sorted(range(len(state.corpus)), key=lambda row: group_order.index(state.decisions[row]))
    references = list_references(state.corpus.iloc[rows])
    decisions = state.decisions[rows].tolist()
    notes = [state.notes.get(row, "") for row in rows]
    with write_owned_output(path) as temporary_path:
        if path.suffix.lower() == ".ris":
            ris_notes = list(map(_list_ris_notes, decisions, notes, strict=True))
            text = format_ris(references, [[] for _ in rows], ris_notes)
            temporary_path.write_text(text, encoding="utf-8", newline="")
        else:
            write_sheet(_build_table(references, decisions, notes), temporary_path)


def _list_ris_notes(decision: str, note: str) -> list[str]:
    notes = [ASREVIEW_NOTES.get(decision, ASREVIEW_UNLABELED_NOTE), UNSURE if decision == UNSURE else "", note]
    return list(filter(None, notes))


def _build_table(references: list[Reference], decisions: list[str], notes: list[str]) -> pd.DataFrame:
    columns = {
        "id": [reference["id"] for reference in references],
        "title": [reference["title"] for reference in references],
        "abstract": [reference["text"] for reference in references],
        "authors": [format_list_cell(reference["authors"], "authors") for reference in references],
        "keywords": [format_list_cell(reference["keywords"], "keywords") for reference in references],
        "year": [reference["date"][:4] for reference in references],
        "venue": [reference["venue"] for reference in references],
        "doi": [reference["doi"] for reference in references],
        "url": [reference["link"] for reference in references],
        "asreview_label": [str(ASREVIEW_LABELS.get(decision, "")) for decision in decisions],
        "decision": decisions,
        "asreview_note": notes,
    }
    return pd.DataFrame(columns)
