"""Classification metrics, for any number of labels per document.

An abstention counts as an error, and not as a class. `NO_CLASS_CELL` counts in the accuracy, but is no class of an F1
average: there it only means that every predicted class is a false positive.
"""

from dataclasses import replace
from itertools import compress

import numpy as np
from scipy.sparse import csr_array, hstack

from taxograph.corpus.label_matrix import NO_CLASS_CELL, LabelMatrix
from taxograph.corpus.label_sets import add_ancestors, build_ancestor_matrix, find_parent_classes
from taxograph.corpus.taxonomy import Taxonomy

ABSTENTION_NAME = "(none)"
CALIBRATION_BIN_COUNT = 15
METRIC_TITLES = {
    "accuracy": "accuracy",
    "weighted_f1": "weighted F1",
    "macro_f1": "macro F1",
    "micro_f1": "micro F1",
    "hierarchical_micro_f1": "tree micro F1",
    "hierarchical_macro_f1": "tree macro F1",
}


def compute_metrics(true_labels: LabelMatrix, predicted: LabelMatrix) -> dict[str, float]:
    """Compute the accuracy, and the F1 averages over the classes that occur in either argument.

    Parameters
    ----------
    true_labels, predicted : LabelMatrix
        Of equal length. Classes are matched by name.

    Returns
    -------
    dict
        `accuracy` (the fraction of rows with exactly the true classes), `weighted_f1`, `macro_f1` and `micro_f1`,
        in percent.
    """
    accuracy = predicted.match_rows(true_labels).mean()
    matched_counts, true_counts, predicted_counts = _count_entries(true_labels, predicted, axis=0)
    entry_counts = true_counts + predicted_counts
    class_f1 = 2 * matched_counts / entry_counts
    metrics = {
        "accuracy": accuracy,
        "weighted_f1": (class_f1 * true_counts).sum() / max(true_counts.sum(), 1),
        "macro_f1": class_f1.sum() / max(len(class_f1), 1),
        "micro_f1": 2 * matched_counts.sum() / max(entry_counts.sum(), 1),
    }
    return {name: 100 * float(value) for name, value in metrics.items()}


def compute_leaf_averages(true_labels: LabelMatrix, predicted: LabelMatrix, taxonomy: Taxonomy) -> dict[str, float]:
    """Compute `weighted_f1` and `macro_f1` without the parents, whose precision `truncate_predictions` makes 100%."""
    class_names = sorted({*true_labels.class_names, *predicted.class_names})
    is_parent = find_parent_classes(true_labels.reindex_classes(class_names), taxonomy)
    leaf_names = list(compress(class_names, ~is_parent))
    metrics = compute_metrics(true_labels.reindex_classes(leaf_names), predicted.reindex_classes(leaf_names))
    return {name: metrics[name] for name in ("weighted_f1", "macro_f1")}


def compute_hierarchical_metrics(
    true_labels: LabelMatrix, predicted: LabelMatrix, taxonomy: Taxonomy
) -> dict[str, float]:
    """Compute `hierarchical_micro_f1` and `hierarchical_macro_f1`: F1 over each label and its ancestors, in percent."""
    metrics = compute_metrics(*(add_ancestors(_drop_no_class(labels), taxonomy) for labels in (true_labels, predicted)))
    return {f"hierarchical_{name}": metrics[name] for name in ("micro_f1", "macro_f1")}


def compute_micro_f1_contributions(true_labels: LabelMatrix, predicted: LabelMatrix) -> np.ndarray:
    """Linearize micro-F1, which is a ratio of two sums over the documents (the delta method).

    Returns
    -------
    ndarray of shape (document_count,)
        Values whose mean is the micro-F1, from 0 to 1, and whose variance gives its standard error.
    """
    matched_counts, true_counts, predicted_counts = _count_entries(true_labels, predicted, axis=1)
    entry_counts = true_counts + predicted_counts
    total_count = max(entry_counts.sum(), 1)
    micro_f1 = 2 * matched_counts.sum() / total_count
    return micro_f1 + (2 * matched_counts - micro_f1 * entry_counts) * len(entry_counts) / total_count


def add_no_class_column(labels: LabelMatrix) -> LabelMatrix:
    """Give each labeled row without an entry the class `NO_CLASS_CELL`, which distinguishes it from an abstention."""
    is_no_class = labels.is_labeled & (labels.indicator.sum(axis=1) == 0)
    if not is_no_class.any():
        return labels
    no_class_indices = np.where(is_no_class, 0, -1)
    return labels.replace_rows(is_no_class, LabelMatrix.from_class_indices(no_class_indices, [NO_CLASS_CELL]))


def truncate_predictions(true_labels: LabelMatrix, predicted: LabelMatrix, taxonomy: Taxonomy) -> LabelMatrix:
    """Replace each predicted class that is below a true label with that label, whose correct leaf is unknown."""
    class_names = sorted({*true_labels.class_names, *predicted.class_names})
    ancestors = build_ancestor_matrix(class_names, taxonomy)
    if not ancestors.nnz:
        return predicted
    true_entries = true_labels.reindex_classes(class_names).indicator
    predicted = predicted.reindex_classes(class_names)
    below_true_entries = true_entries @ ancestors.T
    matched_parents = true_entries * (predicted.indicator @ ancestors)
    return replace(predicted, indicator=csr_array((predicted.indicator > below_true_entries) + matched_parents))


def compute_class_metrics(true_labels: LabelMatrix, predicted: LabelMatrix) -> dict[str, dict[str, float | None]]:
    """Compute the metrics of each class that occurs in either argument.

    Parameters
    ----------
    true_labels, predicted : LabelMatrix
        Of equal length. Classes are matched by name.

    Returns
    -------
    dict
        By class name: `precision`, `recall` and `f1` in percent (None where the denominator is zero),
        and `support`, the number of documents with that true label.
    """
    class_names, true_entries, predicted_entries = _align_entries(true_labels, predicted)
    counts = [entries.sum(axis=0) for entries in (true_entries * predicted_entries, true_entries, predicted_entries)]
    return {
        class_name: {
            "precision": _to_percent(matched_count, predicted_count),
            "recall": _to_percent(matched_count, true_count),
            "f1": _to_percent(2 * matched_count, true_count + predicted_count),
            "support": int(true_count),
        }
        for class_name, matched_count, true_count, predicted_count in zip(class_names, *counts, strict=True)
    }


def compute_confusion_matrix(true_labels: LabelMatrix, predicted: LabelMatrix) -> tuple[np.ndarray, np.ndarray]:
    """Count the documents of each pair of a true and a predicted class.

    A correctly predicted class counts on the diagonal. Each missed class of a document is paired with each of its
    false positives. If it has only one kind of error, `ABSTENTION_NAME` is the other member of the pair.

    Parameters
    ----------
    true_labels, predicted : LabelMatrix
        Of equal length. Classes are matched by name.

    Returns
    -------
    class_names : ndarray of object, shape (class_count,)
        The sorted names of the classes that occur, preceded by `ABSTENTION_NAME` if it is in a pair.
    counts : ndarray of int, shape (class_count, class_count)
        Rows are true classes, and columns are predicted classes.
    """
    class_names, true_entries, predicted_entries = _align_entries(true_labels, predicted)
    names = np.array([ABSTENTION_NAME, *class_names], dtype=object)
    missed_entries = _add_empty_row_column(true_entries > predicted_entries)
    false_entries = _add_empty_row_column(predicted_entries > true_entries)
    counts = (missed_entries.T @ false_entries).toarray()
    np.fill_diagonal(counts, [0, *(true_entries * predicted_entries).sum(axis=0)])
    has_abstentions = counts[:, 0].any() or counts[0].any()
    if has_abstentions:
        return names, counts
    return names[1:], counts[1:, 1:]


def compute_calibration_error(is_correct: np.ndarray, confidence: np.ndarray) -> float:
    """Compute the expected calibration error over `CALIBRATION_BIN_COUNT` bins of equal width.

    Parameters
    ----------
    is_correct : ndarray of shape (document_count,)
        1 for a correct prediction, and 0 otherwise.
    confidence : ndarray of shape (document_count,)
        The probability of the predicted class.

    Returns
    -------
    float
        Between 0 and 1.
    """
    bin_indices = np.minimum((confidence * CALIBRATION_BIN_COUNT).astype(int), CALIBRATION_BIN_COUNT - 1)
    residual_sums = np.bincount(bin_indices, weights=is_correct - confidence)
    return float(np.abs(residual_sums).sum() / len(is_correct))


def _align_entries(true_labels: LabelMatrix, predicted: LabelMatrix) -> tuple[list[str], csr_array, csr_array]:
    """Return the sorted names of the classes that occur, and the indicator of each argument with those columns."""
    occurring_names: set[str] = set()
    for labels in (true_labels, predicted):
        occurring_names.update(labels.class_names[index] for index in np.flatnonzero(labels.count_per_class()))
    names = sorted(occurring_names)
    return names, true_labels.reindex_classes(names).indicator, predicted.reindex_classes(names).indicator


def _count_entries(true_labels: LabelMatrix, predicted: LabelMatrix, axis: int) -> list[np.ndarray]:
    """Count the matched, the true and the predicted entries of each class (`axis=0`) or document (`axis=1`)."""
    _, true_entries, predicted_entries = _align_entries(_drop_no_class(true_labels), _drop_no_class(predicted))
    return [entries.sum(axis=axis) for entries in (true_entries * predicted_entries, true_entries, predicted_entries)]


def _drop_no_class(labels: LabelMatrix) -> LabelMatrix:
    return labels.reindex_classes(name for name in labels.class_names if name != NO_CLASS_CELL)


def _add_empty_row_column(entries: csr_array) -> csr_array:
    """Return `entries` as integers, after a column that is 1 in the rows without an entry."""
    is_empty = entries.sum(axis=1) == 0
    return csr_array(hstack([csr_array(is_empty[:, None]), entries]), dtype=np.int64)


def _to_percent(numerator: int, denominator: int) -> float | None:
    return 100 * float(numerator / denominator) if denominator else None
