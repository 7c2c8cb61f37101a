"""Metrics for two classes of which one is rare, where accuracy cannot tell a model from the majority baseline."""

import numpy as np

from taxograph.corpus.label_matrix import LabelMatrix
from taxograph.corpus.screening_labels import EXCLUDE, INCLUDE
from taxograph.evaluation.runner import SplitPredictions

MAX_RARE_FRACTION = 0.2
# By metric name, the fraction of the documents that is read, in descending order of the class's probability.
RECALL_CUTOFFS = {"recall_at_10": 0.1, "recall_at_20": 0.2}


def find_rare_class(labels: LabelMatrix) -> str | None:
    """Return `include` for screening labels, else the smaller of exactly two classes if it is rare, else None."""
    class_sizes = labels.count_per_class()
    if len(class_sizes) != 2 or (labels.indicator.sum(axis=1) != labels.is_labeled).any():
        return None
    if set(labels.class_names) == {INCLUDE, EXCLUDE}:
        return INCLUDE
    is_rare = class_sizes.min() <= MAX_RARE_FRACTION * class_sizes.sum()
    return labels.class_names[class_sizes.argmin()] if is_rare else None


def compute_precision_terms(true_labels: LabelMatrix, predictions: SplitPredictions, class_name: str) -> np.ndarray:
    """Return one value per test document, whose mean is the average precision of `class_name`.

    The value of a member of the class is proportional to the precision at its score, and that of any other
    document is 0. `estimate_mean` and `estimate_difference` accept such values.
    """
    is_member = true_labels.to_strings() == class_name
    scores = _compute_class_scores(predictions, class_name)
    retrieved_counts = len(scores) - np.searchsorted(np.sort(scores), scores)
    found_counts = is_member.sum() - np.searchsorted(np.sort(scores[is_member]), scores)
    return is_member * found_counts / retrieved_counts * len(scores) / max(is_member.sum(), 1)


def compute_rare_class_metrics(
    true_labels: LabelMatrix, predictions: SplitPredictions, class_name: str
) -> dict[str, float]:
    """Return the metrics of `class_name` in percent. An undefined value is 0.

    `average_precision` and the keys of `RECALL_CUTOFFS` evaluate the ranking by probability. `recall` and `precision`
    evaluate the predicted labels, and are 0 for a good ranking in which no probability exceeds 0.5.
    """
    is_member = true_labels.to_strings() == class_name
    is_predicted = predictions.predicted.to_strings() == class_name
    found_count = (is_member & is_predicted).sum()
    metrics = {
        "average_precision": compute_precision_terms(true_labels, predictions, class_name).mean(),
        "recall": found_count / max(is_member.sum(), 1),
        "precision": found_count / max(is_predicted.sum(), 1),
    }
    scores = _compute_class_scores(predictions, class_name)
    metrics |= {name: _compute_recall_at(is_member, scores, fraction) for name, fraction in RECALL_CUTOFFS.items()}
    return {name: 100 * float(value) for name, value in metrics.items()}


def _compute_class_scores(predictions: SplitPredictions, class_name: str) -> np.ndarray:
    """Return scores that increase with the probability of `class_name`, which is one of two classes."""
    is_predicted = predictions.predicted.to_strings() == class_name
    return np.nan_to_num(np.where(is_predicted, predictions.confidence, -predictions.confidence))


def _compute_recall_at(is_member: np.ndarray, scores: np.ndarray, fraction: float) -> float:
    """Return the recall in the top `fraction` of `scores`. Interpolation averages over the orders of tied scores."""
    _, group_indices, group_sizes = np.unique(-scores, return_inverse=True, return_counts=True)
    read_counts = np.append(0, group_sizes.cumsum())
    found_counts = np.append(0, np.bincount(group_indices, weights=is_member).cumsum())
    return float(np.interp(fraction * len(scores), read_counts, found_counts) / max(is_member.sum(), 1))
