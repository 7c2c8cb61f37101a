"""Novelty: a document's dissimilarity to the labeled classes, relative to held-out labeled documents.

The functions take plain arrays, so they serve any classifier.
"""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import stdtrit

from taxograph.features.neighbors import Vectors, iter_product_blocks, select_top_k

# The number of labeled documents whose mean similarity is the first signal.
NEIGHBOR_COUNT = 3
# The number of neighbors whose fit scores are averaged.
SMOOTHING_NEIGHBOR_COUNT = 10
# The neighborhood for the label density is expected to contain this many labeled documents, up to a maximum size.
EXPECTED_LABELED_NEIGHBORS = 5
MAX_NEIGHBORHOOD_SIZE = 60
# The maximum number of labeled documents in a `Neighborhoods` instance, and of unlabeled ones.
MAX_SAMPLE_SIZE = 5000
MIN_NEIGHBOR_SIMILARITY = 1e-3
# The weights of the standardized similarity and familiarity. Every other signal has the weight 1.
DOMAIN_SIGNAL_WEIGHTS = (0.5, 0.0)
# The expected fractions of the documents of known classes that exceed the threshold, and each limit: 4% in total.
THRESHOLD_FALSE_ALARM_RATE = 0.02
LIMIT_FALSE_ALARM_RATE = 0.01
# These bounds apply if a signal is nearly constant.
MIN_STD = 0.02
MIN_UPPER_LIMIT = 1.0


@dataclass(frozen=True)
class Neighborhoods:
    """A sample of the training documents, labeled or not, which describes the region around a query document.

    A class that the taxonomy lacks appears as a region in which no document is labeled and no class scores highly.

    Attributes
    ----------
    vectors : Vectors of shape (sample_size, feature_count)
        Rows of unit length.
    content_hashes : ndarray of shape (sample_size,)
        Distinct values.
    label_signs : ndarray of shape (sample_size,)
        1 for a document with a class, 0 for an unlabeled one, and -1 for one that fits no class.
    fit_scores : ndarray of shape (sample_size,)
        Each document's highest class score. A document with a class is known to fit, and has the mean over all such
        documents. The scores may be log probabilities, so they are not centered per class: that would give a confident
        prediction of a frequent class a lower fit score than an uncertain prediction of a rare class.
    """

    vectors: Vectors
    content_hashes: np.ndarray
    label_signs: np.ndarray
    fit_scores: np.ndarray

    @classmethod
    def fit(
        cls, vectors: Vectors, content_hashes: np.ndarray, label_signs: np.ndarray, class_scores: np.ndarray
    ) -> Self:
        """Sample the documents by hash. The `class_scores` of a labeled document must not depend on its label."""
        _, distinct_indices = np.unique(content_hashes, return_index=True)
        is_labeled = label_signs[distinct_indices] != 0
        labeled_indices = distinct_indices[is_labeled][:MAX_SAMPLE_SIZE]
        rows = np.concatenate([labeled_indices, distinct_indices[~is_labeled][:MAX_SAMPLE_SIZE]])
        fit_scores = class_scores[rows].max(axis=1)
        if (has_class := label_signs[rows] > 0).any():
            fit_scores[has_class] = fit_scores[has_class].mean()
        return cls(vectors[rows], content_hashes[rows], label_signs[rows], fit_scores)

    def compute_signals(self, vectors: Vectors, content_hashes: np.ndarray, class_scores: np.ndarray) -> np.ndarray:
        """Return each query's fit score, the mean fit score of its neighbors, and the density of labels around it.

        The result has shape (query_count, 3). A sampled document with the query's content is not its neighbor.
        """
        sample_size = len(self.label_signs)
        documents_per_label = sample_size / max(int(np.count_nonzero(self.label_signs)), 1)
        density_count = int(EXPECTED_LABELED_NEIGHBORS * documents_per_label)
        density_count = min(max(density_count, SMOOTHING_NEIGHBOR_COUNT), MAX_NEIGHBORHOOD_SIZE, sample_size)
        signals = np.empty((len(content_hashes), 3))
        signals[:, 0] = class_scores.max(axis=1)
        if (self.label_signs > 0).all():
            # Every neighborhood is the same, so the search is unnecessary.
            signals[:, 1:] = self.fit_scores[0], 1
            return signals
        for rows, similarities in iter_product_blocks(vectors, self.vectors):
            similarities[content_hashes[rows, None] == self.content_hashes] = -1
            neighbors = select_top_k(similarities, density_count)
            neighbor_similarities = np.take_along_axis(similarities, neighbors, axis=1)
            weights = np.maximum(neighbor_similarities, MIN_NEIGHBOR_SIMILARITY) ** 2
            ranks = np.argsort(np.argsort(-neighbor_similarities, axis=1, kind="stable"), axis=1)
            smoothing_weights = weights * (ranks < SMOOTHING_NEIGHBOR_COUNT)
            signals[rows, 1] = np.average(self.fit_scores[neighbors], axis=1, weights=smoothing_weights)
            signals[rows, 2] = np.average(self.label_signs[neighbors], axis=1, weights=weights)
        return signals

    def to_state(self) -> dict[str, Any]:
        """Return the state that `from_state` accepts."""
        return {
            "vectors": self.vectors,
            "content_hashes": self.content_hashes,
            "label_signs": self.label_signs,
            "fit_scores": self.fit_scores,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Restore an instance from the result of `to_state`."""
        return cls(state["vectors"], state["content_hashes"], state["label_signs"], state["fit_scores"])


@dataclass(frozen=True)
class NoveltyScale:
    """Converts signals to novelty, in standard deviations above the mean of the labeled documents.

    A signal is higher for a document that fits better. The first two are the domain signals: the mean similarity of
    the `NEIGHBOR_COUNT` nearest labeled documents, and the familiarity (see `ExampleIndex.compute_familiarity`). Any
    others may follow, such as those of `Neighborhoods.compute_signals`.

    Attributes
    ----------
    means, stds : ndarray of shape (signal_count,)
        The statistics that convert the signals to deviations, `(means - signals) / stds`.
    weights : ndarray of shape (signal_count,)
        The novelty is the weighted sum of the deviations.
    threshold : float
        A document with a higher novelty is an outlier.
    limits : ndarray of shape (2,)
        If the deviation of a domain signal exceeds its limit, the novelty exceeds `threshold` by at least as much.
        An out-of-domain text is thus an outlier even if some class scores highly.
    """

    means: np.ndarray
    stds: np.ndarray
    weights: np.ndarray
    threshold: float
    limits: np.ndarray

    @classmethod
    def fit(cls, signals: np.ndarray) -> Self:
        """Fit on the `signals` of documents of known classes, each computed without the document's label."""
        row_count, signal_count = signals.shape
        domain_count = len(DOMAIN_SIGNAL_WEIGHTS)
        weights = np.ones(signal_count)
        weights[:domain_count] = DOMAIN_SIGNAL_WEIGHTS
        if row_count < 2:
            return cls(np.zeros(signal_count), np.ones(signal_count), weights, math.inf, np.full(domain_count, np.inf))
        means = signals.mean(axis=0)
        stds = np.maximum(signals.std(axis=0), MIN_STD)
        deviations = (means - signals) / stds
        weights /= max((deviations @ weights).std(), weights[0])
        threshold = _find_upper_limit(deviations @ weights, THRESHOLD_FALSE_ALARM_RATE)
        limits = [_find_upper_limit(column, LIMIT_FALSE_ALARM_RATE) for column in deviations.T[:domain_count]]
        return cls(means, stds, weights, threshold, np.array(limits))

    def compute_novelty(self, signals: np.ndarray) -> np.ndarray:
        """Return the novelty of each row of `signals`, which has shape (document_count, signal_count)."""
        deviations = (self.means - signals) / self.stds
        novelty: np.ndarray = deviations @ self.weights
        excess = (deviations[:, : len(self.limits)] - self.limits).max(axis=1)
        exceeds_limit = excess > 0
        novelty[exceeds_limit] = np.maximum(novelty[exceeds_limit], self.threshold + excess[exceeds_limit])
        return novelty

    def to_state(self) -> dict[str, Any]:
        """Return the state that `from_state` accepts."""
        return {
            "means": self.means,
            "stds": self.stds,
            "weights": self.weights,
            # An array, because JSON has no infinity.
            "threshold": np.array([self.threshold]),
            "limits": self.limits,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Restore a scale from the result of `to_state`."""
        return cls(state["means"], state["stds"], state["weights"], float(state["threshold"][0]), state["limits"])


def _find_upper_limit(values: np.ndarray, false_alarm_rate: float) -> float:
    """Return the conformal quantile of standardized `values` or, if they are too few, a normal prediction limit."""
    rank = math.ceil((len(values) + 1) * (1 - false_alarm_rate))
    if rank <= len(values):
        return max(float(np.sort(values)[rank - 1]), MIN_UPPER_LIMIT)
    normal_limit = stdtrit(len(values) - 1, 1 - false_alarm_rate) * math.sqrt(1 + 1 / len(values))
    return float(max(normal_limit, values.max()))
