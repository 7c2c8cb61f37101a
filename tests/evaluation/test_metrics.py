import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from taxograph.corpus.label_matrix import LabelMatrix, LabelSource
from taxograph.corpus.splits import Split
from taxograph.evaluation.metrics import compute_calibration_error, compute_confusion_matrix, compute_metrics
from taxograph.evaluation.significance import estimate_mean

# An empty predicted label is an abstention.
LABEL_PAIRS = st.lists(st.tuples(st.sampled_from("abcd"), st.sampled_from(["", *"bcde"])), min_size=1, max_size=30)


@given(LABEL_PAIRS)
def test_metrics_match_their_definitions_and_abstention_is_not_a_class(label_pairs):
    true_names, predicted_names = np.array(label_pairs).T
    class_names = sorted({*true_names, *predicted_names} - {""})
    supports = np.array([np.sum(true_names == name) for name in class_names])
    predicted_counts = np.array([np.sum(predicted_names == name) for name in class_names])
    true_positives = np.array([label_pairs.count((name, name)) for name in class_names])
    f1_scores = 2 * true_positives / (supports + predicted_counts)
    expected = {
        "accuracy": 100 * np.mean(true_names == predicted_names),
        "weighted_f1": 100 * np.average(f1_scores, weights=supports),
        "macro_f1": 100 * f1_scores.mean(),
        "micro_f1": 200 * true_positives.sum() / (supports + predicted_counts).sum(),
    }
    true_labels = LabelMatrix.from_strings(true_names, class_names=["unused", *"dcba"])
    assert compute_metrics(true_labels, LabelMatrix.from_strings(predicted_names)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("predicted_names", "expected_names", "expected_counts"),
    [
        (["b", "b"], ["b"], [[2]]),
        (["a", "b"], ["a", "b"], [[0, 0], [1, 1]]),
        (["", "b"], ["(none)", "b"], [[0, 0], [1, 1]]),
    ],
)
def test_confusion_matrix_lists_only_occurring_classes(predicted_names, expected_names, expected_counts):
    true_labels = LabelMatrix.from_strings(["b", "b"], class_names=["a", "b", "c"])
    class_names, counts = compute_confusion_matrix(true_labels, LabelMatrix.from_strings(predicted_names))
    assert class_names.tolist() == expected_names
    assert counts.tolist() == expected_counts


def test_calibration_error_is_the_weighted_mean_gap_per_bin():
    is_correct = np.array([1, 1, 1, 0, 0, 0])
    confidence = np.array([0.9, 0.9, 0.9, 0.9, 0.3, 0.3])
    assert compute_calibration_error(is_correct, confidence) == pytest.approx(4 / 6 * 0.15 + 2 / 6 * 0.3)


@pytest.mark.parametrize("model_selected_count", [0, 100])
def test_p_value_uses_the_nadeau_bengio_correction(model_selected_count):
    folds = np.append(np.arange(50) % 5, np.full(model_selected_count, -1))
    sources = np.where(folds < 0, LabelSource.REVIEW, LabelSource.CORPUS)
    labels = LabelMatrix.from_strings(["a"] * len(folds), sources=sources)
    splits = [Split(seed, folds != seed, np.zeros(len(folds), bool), folds == seed, labels) for seed in range(4)]
    split_means = np.array([0.1, 0.3, 0.2, 0.0])
    t_statistic = split_means.mean() / math.sqrt((1 / 4 + 10 / 40) * split_means.var(ddof=1))
    estimate = estimate_mean([np.full(10, mean) for mean in split_means], splits)
    assert estimate.p_value == pytest.approx(2 * stats.t.sf(t_statistic, 3))


def test_p_value_on_one_fixed_split_equals_the_paired_t_test():
    differences = np.array([1, 0, 0, 1, -1, 1, 0, 1.0])
    split = Split(0, np.ones(8, bool), np.zeros(8, bool), np.ones(8, bool), None)
    assert estimate_mean([differences], [split]).p_value == pytest.approx(stats.ttest_1samp(differences, 0).pvalue)
