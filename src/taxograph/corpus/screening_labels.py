"""The labels of `data.task=screening`."""

import pandas as pd

from taxograph.corpus.readers.cell_parsing import parse_screening_label
from taxograph.utils.exceptions import InputError

INCLUDE = "include"
EXCLUDE = "exclude"
UNSURE = "unsure"  # an answer, but not a class
DECISIONS = (INCLUDE, EXCLUDE, UNSURE)
_UNSURE_SPELLINGS = (UNSURE, "maybe", "?")


def parse_decision(cell: str, location: str) -> str:
    """Return one of `DECISIONS`, or "" for an undecided record. Raises InputError, naming `location`, otherwise."""
    # The readers end a list of tags with ";". Tags that are no decision are ignored.
    if cell.endswith(";"):
        tags = {tag.strip().casefold() for tag in cell.split(";")}.intersection(DECISIONS)
        cell = "; ".join(sorted(tags))
    decision = UNSURE if cell.strip().casefold() in _UNSURE_SPELLINGS else parse_screening_label(cell.strip())
    if decision and decision not in DECISIONS:
        raise InputError(f"{cell!r} ({location}) is not a screening decision. Enter include, exclude or unsure.")
    return decision


def parse_screening_labels(cells: pd.Series, locations: pd.Series) -> pd.Series:
    """Convert label `cells` to "include", "exclude" or "". A record marked `unsure` is unlabeled."""
    first_cells = cells.drop_duplicates()
    decisions = {cell: parse_decision(cell, locations[index]) for index, cell in first_cells.items()}
    return cells.map(decisions).replace(UNSURE, "")


def sort_by_relevance(predictions: pd.DataFrame) -> pd.DataFrame:
    """Sort a table with the columns `label` and `confidence` by descending probability of `include`."""
    confidence = pd.to_numeric(predictions["confidence"], errors="coerce")
    relevance = confidence.where(predictions["label"] == INCLUDE, 1 - confidence).where(predictions["label"] != "")
    return predictions.iloc[(-relevance.to_numpy()).argsort(kind="stable")]
