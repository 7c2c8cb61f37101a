"""The score above which predictions reach a target precision, with a guarantee from held-out predictions.

The functions take plain arrays, so they serve any classifier.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import bdtr

CONFIDENCE_LEVEL = 0.95
# The ratio between the sizes of consecutive candidate sets.
CANDIDATE_GROWTH = 1.05
# The first candidate is chosen for this many times the errors that the scores predict, as they may be overconfident.
ERROR_INFLATION = 1.5
# An estimate of the missing predictions extrapolates from at least this many top predictions.
MIN_EXTRAPOLATED_SIZE = 10


@dataclass(frozen=True)
class Acceptance:
    """The result of `find_acceptance_threshold`.

    Attributes
    ----------
    threshold : float
        A prediction with at least this score is accepted. Infinite if none is.
    missing_count : int or None
        An estimate of the additional held-out predictions that a finite threshold requires. 0 if `threshold` is
        finite, and None if even the highest-scoring predictions are less precise than the target.
    """

    threshold: float
    missing_count: int | None


def find_acceptance_threshold(
    scores: np.ndarray, is_correct: np.ndarray, target_precision: float, confidence_level: float = CONFIDENCE_LEVEL
) -> Acceptance:
    """Find the lowest threshold whose precision is at least `target_precision`, at `confidence_level`.

    This is fixed-sequence testing (Learn then Test, Angelopoulos et al. 2021). Thresholds are tested in descending
    order with an exact binomial test, which is equivalent to a Clopper-Pearson bound, until the first failure. The
    sequence starts where the scores, read as probabilities, predict the most powerful test.

    Parameters
    ----------
    scores : ndarray of shape (prediction_count,)
        The estimated probability that each held-out prediction is correct. The documents must be a random sample.
        A prediction that must never be accepted has the score 0.
    is_correct : ndarray of bool, shape (prediction_count,)
    target_precision, confidence_level : float
        Both between 0 and 1, exclusive.
    """
    order = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > 0)]
    sorted_scores = scores[order]
    error_counts = np.cumsum(~is_correct[order])
    error_rate = 1 - target_precision
    min_size = count_required_predictions(target_precision, confidence_level)
    sizes = _list_candidate_sizes(sorted_scores, min_size)
    if len(sizes):
        expected_error_counts = ERROR_INFLATION * np.cumsum(1 - sorted_scores)[sizes - 1]
        start = int(np.argmax((error_rate * sizes - expected_error_counts) / np.sqrt(sizes)))
        sizes = sizes[start:]
        is_significant = bdtr(error_counts[sizes - 1], sizes, error_rate) <= 1 - confidence_level
        passed_count = int(np.logical_and.accumulate(is_significant).sum())
        if passed_count:
            return Acceptance(float(sorted_scores[sizes[passed_count - 1] - 1]), 0)
    return Acceptance(math.inf, _estimate_missing_count(error_counts, len(scores), target_precision, confidence_level))


def count_required_predictions(target_precision: float, confidence_level: float = CONFIDENCE_LEVEL) -> int:
    """Return the smallest number of predictions that establishes `target_precision` if all are correct."""
    return math.ceil(math.log(1 - confidence_level) / math.log(target_precision))


def _list_candidate_sizes(sorted_scores: np.ndarray, min_size: int) -> np.ndarray:
    """Return geometrically growing numbers of top predictions, each extended to include all tied scores."""
    if len(sorted_scores) < min_size:
        return np.empty(0, int)
    step_count = math.ceil(math.log(len(sorted_scores) / min_size, CANDIDATE_GROWTH)) + 1
    sizes = np.geomspace(min_size, len(sorted_scores), step_count).round().astype(int)
    return np.unique(np.searchsorted(-sorted_scores, -sorted_scores[sizes - 1], side="right"))


def _estimate_missing_count(
    error_counts: np.ndarray, prediction_count: int, target_precision: float, confidence_level: float
) -> int | None:
    """Find the factor by which the sample must grow for some threshold to pass, if its error rate stays the same."""
    min_size = count_required_predictions(target_precision, confidence_level)
    sizes = np.arange(1, len(error_counts) + 1)
    for factor in np.geomspace(1.1, 100, 100):
        p_values = bdtr(np.floor(factor * error_counts), (factor * sizes).astype(int), 1 - target_precision)
        if (p_values[MIN_EXTRAPOLATED_SIZE - 1 :] <= 1 - confidence_level).any():
            return math.ceil((factor - 1) * prediction_count)
    return min_size - prediction_count if prediction_count < min_size else None
