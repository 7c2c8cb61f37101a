"""Confidence intervals and significance tests for means over overlapping splits."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

from taxograph.corpus.label_matrix import LabelSource
from taxograph.corpus.splits import Split

SIGNIFICANCE_LEVEL = 0.05


@dataclass(frozen=True)
class Estimate:
    """A mean with its uncertainty.

    Attributes
    ----------
    mean : float
        In percent.
    low, high : float
        The bounds of the 95% confidence interval, in percent.
    p_value : float
        Two-sided, for the null hypothesis that the mean is zero.
    """

    mean: float
    low: float
    high: float
    p_value: float


def estimate_mean(values: list[np.ndarray], splits: list[Split]) -> Estimate:
    """Estimate the mean of a per-document value, with a Student's t interval.

    Splits of one corpus overlap, so the variance between them underestimates the standard error.
    The correction of Nadeau and Bengio (2003) adds test_count / train_count to the factor
    1 / split_count. If all splits have the same test partition, the variance is instead the sum of
    the sampling variance of its documents and the variance between seeds.

    Parameters
    ----------
    values : list of ndarray of shape (test_count,)
        For each split, one value per test document, such as 1 for a correct prediction and 0 otherwise.
    splits : list of Split

    Returns
    -------
    Estimate
    """
    split_means = np.array([split_values.mean() for split_values in values], dtype=float)
    split_count = len(split_means)
    between_split_variance = split_means.var(ddof=1) if split_count > 1 else 0.0
    if all(np.array_equal(split.test, splits[0].test) for split in splits):
        document_means = np.mean(values, axis=0)
        degrees_of_freedom = max(len(document_means) - 1, 1)
        variance = document_means.var() / degrees_of_freedom + between_split_variance / split_count
    else:
        degrees_of_freedom = split_count - 1
        test_train_ratio = np.mean([split.test.sum() / _count_sampled_train_rows(split) for split in splits])
        variance = between_split_variance * (1 / split_count + test_train_ratio)
    mean = split_means.mean()
    standard_error = np.sqrt(variance)
    margin = stdtrit(degrees_of_freedom, 1 - SIGNIFICANCE_LEVEL / 2) * standard_error
    p_value = 2 * stdtr(degrees_of_freedom, -abs(mean) / standard_error) if standard_error > 0 else float(mean == 0)
    return Estimate(100 * float(mean), 100 * float(mean - margin), 100 * float(mean + margin), float(p_value))


def _count_sampled_train_rows(split: Split) -> int:
    """Count the train rows that another split may test. Rows that a model selected do not enlarge the sample."""
    return max(1, int((split.train & (split.labels.sources != LabelSource.REVIEW)).sum()))


def estimate_difference(values: list[np.ndarray], baseline_values: list[np.ndarray], splits: list[Split]) -> Estimate:
    """Estimate the paired difference `values` minus `baseline_values`. Both have the shapes of `estimate_mean`."""
    differences = [left - right for left, right in zip(values, baseline_values, strict=True)]
    return estimate_mean(differences, splits)
