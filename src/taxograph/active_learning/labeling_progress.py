"""Estimates of how good a labeling session's model is, and of whether more labels would help."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

from taxograph.active_learning.labeling_predictions import select_classes
from taxograph.active_learning.labeling_session import LabelingSession

CONFIDENCE_LEVEL = 0.95
MIN_SAMPLE_SIZE = 5
CURVE_POINT_COUNT = 8


@dataclass(frozen=True)
class AccuracyEstimate:
    """The fraction of `sample_size` documents whose classes are predicted exactly from `label_count` labels.

    `low` and `high` bound its Clopper-Pearson interval at `CONFIDENCE_LEVEL`.
    """

    label_count: int
    sample_size: int
    accuracy: float
    low: float
    high: float


def estimate_accuracy(session: LabelingSession, sample_rows: np.ndarray) -> AccuracyEstimate | None:
    """Return the leave-one-out accuracy on the labeled `sample_rows`, or None if they are too few."""
    if len(sample_rows) < MIN_SAMPLE_SIZE:
        return None
    probabilities = session.learner.compute_probabilities(sample_rows)
    return _score_probabilities(session, sample_rows, probabilities, int(session.learner.is_labeled.sum()))


def compute_learning_curve(session: LabelingSession, sample_rows: np.ndarray) -> list[AccuracyEstimate]:
    """Score `sample_rows` with growing prefixes of the labels: those of the source, then the answers in their order."""
    example_rows = session.learner.list_example_rows()
    rows = np.intersect1d(sample_rows, example_rows)
    if len(rows) < MIN_SAMPLE_SIZE:
        return []
    ranks = {row: rank for rank, row in enumerate(session.answer_order)}
    ordered_rows = np.array(sorted(example_rows.tolist(), key=lambda row: ranks.get(row, -1)))
    sizes = np.linspace(0, len(ordered_rows), CURVE_POINT_COUNT + 1).round().astype(int)
    estimates = []
    for size in np.unique(sizes[sizes > 0]).tolist():
        probabilities = session.learner.compute_subset_probabilities(rows, ordered_rows[:size])
        estimates.append(_score_probabilities(session, rows, probabilities, size))
    return estimates


def _score_probabilities(
    session: LabelingSession, rows: np.ndarray, probabilities: np.ndarray, label_count: int
) -> AccuracyEstimate:
    is_selected = select_classes(session, probabilities)
    correct_count = int((is_selected == session.learner.indicator[rows]).all(axis=1).sum())
    error_count = len(rows) - correct_count
    tail = (1 - CONFIDENCE_LEVEL) / 2
    low = float(betaincinv(correct_count, error_count + 1, tail)) if correct_count else 0.0
    high = float(betaincinv(correct_count + 1, error_count, 1 - tail)) if error_count else 1.0
    return AccuracyEstimate(label_count, len(rows), correct_count / len(rows), low, high)
