"""The decisions of a review in progress, and the order in which they were made."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from taxograph.active_learning.stopping_rule import ReadingHistory, StoppingStatus, evaluate_stopping_rule
from taxograph.config.schema import Config
from taxograph.corpus.label_matrix import LabelMatrix
from taxograph.corpus.label_store import Answer, open_label_store
from taxograph.corpus.label_store.matching import DocumentIndex
from taxograph.corpus.label_store.reconciliation import Reconciliation
from taxograph.corpus.labels import apply_labels
from taxograph.corpus.screening_labels import EXCLUDE, INCLUDE, UNSURE, parse_decision
from taxograph.utils.exceptions import InputError

# The stopping rule applies to records in ranked or random order. A manual selection may be biased.
SAMPLED_SELECTIONS = ("model", "random")


@dataclass
class ScreeningState:
    """The decisions about one corpus.

    Attributes
    ----------
    corpus : DataFrame
        The corpus table in canonical order.
    config : Config
    decisions : ndarray of object, shape (record_count,)
        "include", "exclude", "unsure", or "" for an unread record.
    notes : dict of int to str
        By row.
    sampled_rows : list of int
        The rows that the ranking presented, in the order of their first answer. Other decisions are priors.
    skipped_rows : set of int
        The `sampled_rows` whose latest answer is a skip.
    manual_offsets : dict of int to int
        By row, the length of `sampled_rows` at its first answer with another selection.
    """

    corpus: pd.DataFrame
    config: Config
    decisions: np.ndarray
    notes: dict[int, str] = field(default_factory=dict)
    sampled_rows: list[int] = field(default_factory=list)
    skipped_rows: set[int] = field(default_factory=set)
    manual_offsets: dict[int, int] = field(default_factory=dict)

    @classmethod
    def load(cls, source: pd.DataFrame, config: Config) -> Self:
        """Combine the labels of the corpus table `source` with the answers of `data.labels`. No file is written."""
        config = config.with_overrides({"data.task": "screening"})
        labeled_corpus = apply_labels(source, config)
        state = cls(labeled_corpus.corpus, config, labeled_corpus.labels.to_strings())
        if config.data.labels:
            for row, answer in _iter_row_answers(state.corpus, Path(config.data.labels)):
                state.add_answer(row, answer)
            # The resolved labels take precedence: after a retraction, the source's label applies again.
            is_labeled = labeled_corpus.labels.is_labeled
            state.decisions[is_labeled] = labeled_corpus.labels.to_strings()[is_labeled]
        return state

    def add_answer(self, row: int, answer: Answer) -> None:
        """Apply `answer`, which is about the record `row`. Pass every stored answer, in order."""
        is_sampled = answer.selection in SAMPLED_SELECTIONS
        if is_sampled:
            self.sampled_rows.append(row)
        if answer.kind == "skip":
            if is_sampled:
                self.skipped_rows.add(row)
            return
        self.skipped_rows.discard(row)
        if not is_sampled:
            self.manual_offsets.setdefault(row, len(self.sampled_rows))
        if answer.kind == "unsure":
            self.decisions[row] = self.decisions[row] or UNSURE
        else:
            self.decisions[row] = _parse_stored_decision(answer)
        if answer.kind != "retract" and answer.note:
            self.notes[row] = answer.note

    def get_labels(self) -> LabelMatrix:
        """Return the includes and excludes. An unsure record is unlabeled."""
        return LabelMatrix.from_strings(np.where(self.decisions == UNSURE, "", self.decisions), [EXCLUDE, INCLUDE])

    def get_reading_order(self) -> np.ndarray:
        """Return the distinct `sampled_rows` that have a decision."""
        rows = pd.unique(np.array(self.sampled_rows, dtype=int))
        return rows[self.decisions[rows] != ""]

    def evaluate_stopping_rule(self) -> StoppingStatus:
        """Apply the stopping rule. An unsure record interrupts a run of excludes, and does not count as found."""
        counts = self.count_records()
        hits = self.decisions[self.get_reading_order()] != EXCLUDE
        skipped_count = sum(not self.decisions[row] for row in self.skipped_rows)
        unread_count = counts["not_screened"] - skipped_count
        history = ReadingHistory(hits, counts["included"], unread_count, skipped_count, self._locate_manual_decisions())
        return evaluate_stopping_rule(history, self.config.screening.recall, self.config.screening.confidence)

    def count_records(self) -> dict[str, int]:
        """Return the counts for the title and abstract stage of a PRISMA flow diagram."""
        unread_count = int((self.decisions == "").sum())
        return {
            "records": len(self.decisions),
            "screened": len(self.decisions) - unread_count,
            "included": int((self.decisions == INCLUDE).sum()),
            "unsure": int((self.decisions == UNSURE).sum()),
            "excluded": int((self.decisions == EXCLUDE).sum()),
            "not_screened": unread_count,
        }

    def _locate_manual_decisions(self) -> tuple[int, ...]:
        """Return `ReadingHistory.manual_positions`."""
        rows, first_offsets = np.unique(np.array(self.sampled_rows, dtype=int), return_index=True)
        reading_offsets = np.sort(first_offsets[self.decisions[rows] != ""])
        manual_rows = self.manual_offsets.keys() - set(rows.tolist())
        offsets = sorted(self.manual_offsets[row] for row in manual_rows if self.decisions[row])
        return tuple(np.searchsorted(reading_offsets, offsets).tolist())


def format_record_counts(counts: dict[str, int]) -> str:
    """Format the result of `ScreeningState.count_records` as a sentence."""
    return (
        "{screened:,} of {records:,} records screened: {included:,} included, {unsure:,} unsure, {excluded:,} excluded."
    ).format(**counts)


def _parse_stored_decision(answer: Answer) -> str:
    """Return the decision of `answer`. An invalid one has been corrected by a later answer, so it is ignored."""
    try:
        return parse_decision(answer.label_cell, answer.document_id)
    except InputError:
        return ""


def _iter_row_answers(corpus: pd.DataFrame, sheet_path: Path) -> Iterator[tuple[int, Answer]]:
    """Yield the stored and the new sheet answers about documents of `corpus`, in order, with their rows."""
    reconciliation = Reconciliation(corpus, sheet_path, open_label_store(sheet_path), allow_unknown_ids=False)
    answers = [*reconciliation.stored_answers, *reconciliation.new_answers]
    keys = [(answer.document_id, answer.content_hash) for answer in answers]
    document_ids = DocumentIndex(corpus).match_keys(keys) if keys else {}
    row_by_id = {document_id: row for row, document_id in enumerate(corpus["id"].tolist())}
    # A sheet from Git may be sorted in any order, so answers are sorted by time, which is equal within a batch.
    for key, answer in sorted(zip(keys, answers, strict=True), key=lambda pair: pair[1].time):
        if key in document_ids:
            yield row_by_id[document_ids[key]], answer
