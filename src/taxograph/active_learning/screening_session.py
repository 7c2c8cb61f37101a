"""A screening review in progress: the ranking, the answers and the stopping rule."""

from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from taxograph.active_learning.screening_export import export_decisions
from taxograph.active_learning.screening_learner import ScreeningLearner
from taxograph.active_learning.screening_state import ScreeningState
from taxograph.active_learning.stopping_rule import StoppingStatus
from taxograph.config.schema import Params, parse_config
from taxograph.corpus.label_sheet import REASON_LABEL_NEXT
from taxograph.corpus.label_store import make_answer, open_label_store
from taxograph.corpus.label_store.answer import compute_content_hash
from taxograph.corpus.schema import get_document_links
from taxograph.corpus.screening_labels import INCLUDE, UNSURE, parse_decision
from taxograph.corpus.sources import Data, load_corpus
from taxograph.feature_store import FeatureStore
from taxograph.inference.example_index import get_display_titles
from taxograph.utils.exceptions import InputError


class ScreeningSession:
    """A review that is refitted after each answer. `screen` creates one.

    Attributes
    ----------
    state : ScreeningState
    """

    def __init__(self, state: ScreeningState) -> None:
        self.state = state
        self._row_by_id = {document_id: row for row, document_id in enumerate(state.corpus["id"].tolist())}
        self._batch_by_row: dict[int, list[int]] = {}

    @cached_property
    def learner(self) -> ScreeningLearner:
        """The ranking model, which is fitted at the first access."""
        return ScreeningLearner(FeatureStore(self.state.corpus, self.state.config), self.state.get_labels())

    def select_next(self, count: int = 20) -> pd.DataFrame:
        """Return the `count` unread records that are most likely relevant, best first, as rows of a review sheet.

        Raises
        ------
        InputError
            If there is neither an include nor `screening.criteria`.
        """
        decisions = self.state.decisions
        if INCLUDE not in decisions and not self.state.config.screening.criteria.strip():
            raise InputError(
                "Screening needs a starting point. Label one relevant record `include`, "
                "or describe the relevant records with --criteria (screening.criteria)."
            )
        rows = self.learner.select_next(count, np.flatnonzero(decisions == UNSURE))
        batch = rows.tolist()
        self._batch_by_row.update(dict.fromkeys(batch, batch))
        records = self.state.corpus.iloc[rows]
        columns = {
            "id": records["id"].to_numpy(dtype=object),
            "label": "",
            "note": "",
            "title": get_display_titles(records),
            "abstract": records["text"].to_numpy(dtype=object),
            "link": get_document_links(records),
            "reason": REASON_LABEL_NEXT,
            "content_hash": list(map(compute_content_hash, records["title"], records["text"], strict=True)),
        }
        return pd.DataFrame(columns)

    def record_decision(self, record_id: str, decision: str, note: str = "") -> None:
        """Record or correct a decision, and refit. With `data.labels`, it is first appended to the label store.

        Parameters
        ----------
        record_id : str
            A record that `select_next` has not returned is a prior: it is no evidence for stopping.
            The undecided records that precede it in its batch are recorded as skipped, which preserves their order.
        decision : {"include", "exclude", "unsure"}
        note : str, optional
        """
        row = self._row_by_id.get(str(record_id))
        if row is None:
            raise InputError(f"No record has the id {record_id!r}.")
        label = parse_decision(str(decision), f"record {record_id}")
        if not label:
            raise InputError(f"decision={decision!r} is empty. Pass include, exclude or unsure.")
        is_presented = row in self._batch_by_row
        row_answers = [
            (skipped_row, make_answer(self.state.corpus, skipped_row, kind="skip", selection="model"))
            for skipped_row in self._list_newly_skipped_rows(row)
        ]
        answer = make_answer(self.state.corpus, row, label, selection="model" if is_presented else "manual", note=note)
        row_answers.append((row, answer))
        if sheet_path := self.state.config.data.labels:
            open_label_store(sheet_path).append(row_answer for _, row_answer in row_answers)
        learner = self.learner
        for answered_row, row_answer in row_answers:
            self.state.add_answer(answered_row, row_answer)
        if label == UNSURE:
            learner.remove_label(row)
        else:
            learner.set_label(row, label)

    def evaluate_stopping_rule(self) -> StoppingStatus:
        """Return whether `screening.recall` is reached with `screening.confidence`, or the distance to it."""
        return self.state.evaluate_stopping_rule()

    def export_decisions(self, path: str | Path) -> None:
        """Write every record with its decision and note, as RIS or as a table that ASReview reads."""
        export_decisions(self.state, Path(path))

    def _list_newly_skipped_rows(self, row: int) -> list[int]:
        """Return the rows without an answer that precede `row` in the last batch that presented it."""
        batch = self._batch_by_row.get(row, [row])
        undecided_rows = [other for other in batch[: batch.index(row)] if not self.state.decisions[other]]
        return [other for other in undecided_rows if other not in self.state.skipped_rows]


def screen(data: Data, params: Params = None, *, criteria: str | None = None) -> ScreeningSession:
    """Start or resume the screening of records for a systematic review.

    Parameters
    ----------
    data : str, Path, DataFrame or list of str
        The records. A `label` column, or ASReview's decisions, supply the priors.
    params : mapping or Config, optional
        Settings, such as `data.labels` and the `screening` section.
    criteria : str, optional
        A description of the relevant records, which overrides `screening.criteria`.
    """
    config = parse_config(params)
    if criteria is not None:
        config = config.with_overrides({"screening.criteria": criteria})
    return ScreeningSession(ScreeningState.load(load_corpus(data, config), config))
