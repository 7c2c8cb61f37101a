"""Stacking: a calibrated linear combination of the ridge scores, literal matches and label propagation scores."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse as sp
from scipy.special import softmax

from taxograph.feature_store import FeatureStore
from taxograph.features.views import Views
from taxograph.models.fusion.ensemble_weights import fit_class_weights
from taxograph.models.fusion.kernel_ridge import allocate_scores
from taxograph.models.fusion.label_propagation import Propagation, import_propagation, make_propagation
from taxograph.models.fusion.literal_matches import MatchFeatures
from taxograph.models.fusion.stacking_features import LabelStatistics, StackingFeatures, get_weight_prior
from taxograph.models.fusion.training_set import KernelTrainingSet
from taxograph.models.fusion.view_selection import get_graph_view_name

# The weights are fitted on a sample of the training documents with at most this many (document, class) pairs.
MAX_SAMPLE_ENTRIES = 5_000_000
MIN_PROBABILITY = 1e-30


@dataclass(frozen=True)
class GraphMember:
    """One graph of a `StackingModel`: label propagation over the view `view_name`, multiplied by `weight`."""

    view_name: str
    weight: float
    propagation: Propagation

    def to_state(self) -> dict[str, Any]:
        """Return the stored representation."""
        return {"view_name": self.view_name, "weight": self.weight, "propagation": self.propagation.to_state()}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Restore an instance from the result of `to_state`."""
        return cls(state["view_name"], state["weight"], import_propagation(state["propagation"]))


@dataclass(frozen=True)
class StackingModel:
    """The second-level model, which converts ridge scores, literal matches and propagated labels to logits.

    Attributes
    ----------
    features : StackingFeatures
    feature_weights : dict of str to ndarray of shape (class_count,)
        The weights of `features`, by name.
    graphs : dict of str to GraphMember
        The graphs with a positive weight, by name.
    label_distributions : ndarray of shape (document_count, class_count)
        Each fitted document's labels, or its predicted probabilities if it is unlabeled.
    """

    features: StackingFeatures
    feature_weights: dict[str, np.ndarray]
    graphs: dict[str, GraphMember]
    label_distributions: np.ndarray

    def compute_logits(self, ridge_scores: np.ndarray, views: Views, matches: MatchFeatures) -> np.ndarray:
        """Return logits for new documents, in the shape of `ridge_scores`: (query_count, class_count).

        New documents have incoming edges only, all from fitted documents.
        """
        logits = np.zeros(ridge_scores.shape)
        for name, values in self.features.iter_features(ridge_scores, matches, views.get("words")):
            logits += self.feature_weights[name] * values
        for graph in self.graphs.values():
            edges = graph.propagation.build_edges(views[graph.view_name])
            logits += graph.weight * graph.propagation.propagate_labels(edges, self.label_distributions)
        return logits

    def to_state(self) -> dict[str, Any]:
        """Return the stored representation."""
        return {
            "features": self.features.to_state(),
            "feature_weights": self.feature_weights,
            "graphs": {name: graph.to_state() for name, graph in self.graphs.items()},
            "label_distributions": self.label_distributions,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Restore an instance from the result of `to_state`."""
        return cls(
            features=StackingFeatures.from_state(state["features"]),
            feature_weights=state["feature_weights"],
            graphs={name: GraphMember.from_state(entry) for name, entry in state["graphs"].items()},
            label_distributions=state["label_distributions"],
        )


class StackingResult(NamedTuple):
    """A fitted `StackingModel` and its logits for the corpus, each of shape (document_count, class_count).

    In `out_of_fold_logits`, each training document is scored without the labels of its fold.
    """

    model: StackingModel
    transductive_logits: np.ndarray
    out_of_fold_logits: np.ndarray


def get_corpus_edges(feature_store: FeatureStore, graph_name: str) -> sp.csr_array:
    """Return the edges of the graph `graph_name` within the corpus. They are computed once per `feature_store`."""
    propagation = _make_graph_propagation(feature_store, graph_name)
    return feature_store.get_or_compute(("edges", graph_name), propagation.build_edges)


@dataclass(frozen=True)
class StackingTrainer:
    """Fits a `StackingModel` on out-of-fold features.

    A fold's labels are also excluded from the predictions of its neighbors and from the label statistics, so that no
    label leaks into the features of its document.

    Attributes
    ----------
    feature_store : FeatureStore
    training_set : KernelTrainingSet
        The labeled documents.
    graph_names : list of str
        The candidate graphs.
    matches : MatchFeatures
        The literal matches in the corpus.
    inverse_temperature : float
        The factor that converts ridge scores to logits.
    """

    feature_store: FeatureStore
    training_set: KernelTrainingSet
    graph_names: list[str]
    matches: MatchFeatures
    inverse_temperature: float

    def fit(self, ridge_scores: np.ndarray, document_folds: np.ndarray) -> StackingResult:
        """Fit the weights.

        Parameters
        ----------
        ridge_scores : ndarray of shape (1 + fold_count, document_count, class_count)
            At index 0 from the fit on all labels, and at index f + 1 from the fit without fold f.
        document_folds : ndarray of shape (document_count,)
            The fold index of each training document, and a negative value for all others.
        """
        _, document_count, class_count = ridge_scores.shape
        train_indices = self.training_set.corpus_indices
        targets = self.training_set.get_target_matrix(class_count)[: len(train_indices)]
        class_log_prior = np.log((targets.sum(axis=0, dtype=np.float64) + 1) / (len(train_indices) + class_count))
        features = StackingFeatures(class_log_prior, self._fit_statistics(targets, train_indices))
        distributions = self._compute_label_distributions(ridge_scores[0], targets, train_indices)
        names = [name for name, _ in self._iter_features(features, ridge_scores[0], distributions, np.arange(1))]

        out_of_fold_features = allocate_scores((len(names), len(train_indices), class_count))
        for fold, fold_scores in enumerate(ridge_scores[1:]):
            is_in_fold = document_folds[train_indices] == fold
            fold_labels = (targets[~is_in_fold], train_indices[~is_in_fold])
            fold_features = StackingFeatures(class_log_prior, self._fit_statistics(*fold_labels))
            fold_distributions = self._compute_label_distributions(fold_scores, *fold_labels)
            fold_values = self._iter_features(fold_features, fold_scores, fold_distributions, train_indices[is_in_fold])
            for feature_index, (_, values) in enumerate(fold_values):
                out_of_fold_features[feature_index, is_in_fold] = values
        weights = self._fit_weights(names, out_of_fold_features, targets)

        transductive_logits = np.zeros((document_count, class_count))
        for name, values in self._iter_features(features, ridge_scores[0], distributions, np.arange(document_count)):
            transductive_logits += weights[name] * values
        out_of_fold_logits = transductive_logits.copy()
        weighted_features = (weights[name] * values for name, values in zip(names, out_of_fold_features, strict=True))
        out_of_fold_logits[train_indices] = sum(weighted_features)

        graph_weights = {name: float(weights.pop(name)[0]) for name in self.graph_names}
        graphs = {
            name: GraphMember(get_graph_view_name(name), weight, _make_graph_propagation(self.feature_store, name))
            for name, weight in graph_weights.items()
            if weight > 0
        }
        model = StackingModel(features, weights, graphs, distributions)
        return StackingResult(model, transductive_logits, out_of_fold_logits)

    def _fit_weights(self, names: list[str], features: np.ndarray, targets: sp.csr_array) -> dict[str, np.ndarray]:
        """Return the weights of each feature, of shape (class_count,).

        A single-label document with a branch label is omitted. A multi-label one is divided among the classes of its
        branch by their scores. Otherwise the score that these classes share would select all of them.
        """
        is_multi_label = self.training_set.is_multi_label
        branch_targets = targets - targets.floor()
        max_branch_label_count = int(is_multi_label)
        is_usable = branch_targets.sum(axis=1).round() <= max_branch_label_count
        # The canonical order is a hash order, so a prefix is a random sample.
        sample_indices = np.flatnonzero(is_usable)[: MAX_SAMPLE_ENTRIES // targets.shape[1]]
        sample_features = features.take(sample_indices, axis=1)
        sample_targets = targets[sample_indices].floor().toarray()
        is_candidate = branch_targets[sample_indices].toarray() > 0
        has_branch_label = is_candidate.any(axis=1)
        candidate_scores = np.where(is_candidate, sample_features[names.index("score")], -np.inf)[has_branch_label]
        sample_targets[has_branch_label] += softmax(self.inverse_temperature * candidate_scores, axis=1)
        priors = [get_weight_prior(name, self.inverse_temperature, is_multi_label) for name in names]
        shared_weights, class_offsets = fit_class_weights(sample_features, sample_targets, priors, is_multi_label)
        return dict(zip(names, shared_weights[:, None] + class_offsets, strict=True))

    def _fit_statistics(self, targets: sp.csr_array, labeled_indices: np.ndarray) -> LabelStatistics:
        term_vectors = self._get_term_vectors(labeled_indices)
        return LabelStatistics.fit(targets.floor(), term_vectors, self.training_set.is_multi_label)

    def _get_term_vectors(self, indices: np.ndarray) -> sp.csr_array | None:
        """Return rows of the `words` view, if `fusion.parts` includes it."""
        views = self.training_set.corpus_views
        return views["words"][indices] if "words" in views else None

    def _compute_label_distributions(
        self, scores: np.ndarray, targets: sp.csr_array, labeled_indices: np.ndarray
    ) -> np.ndarray:
        if self.training_set.is_multi_label:
            distributions = scores.clip(0, 1)
            distributions[labeled_indices] = targets.toarray()
            return distributions
        distributions = softmax(self.inverse_temperature * scores, axis=1)
        # Restricting a prediction to the label gives a one-hot row for a class, and a distribution for a branch.
        restricted = (distributions[labeled_indices] + MIN_PROBABILITY) * targets.sign().toarray()
        distributions[labeled_indices] = restricted / restricted.sum(axis=1, keepdims=True)
        return distributions

    def _iter_features(
        self, features: StackingFeatures, scores: np.ndarray, distributions: np.ndarray, indices: np.ndarray
    ) -> Iterator[tuple[str, np.ndarray]]:
        """Yield the name and values of each of `features`, and then of each graph, for the documents `indices`."""
        matches = {name: values[indices] for name, values in self.matches.items()}
        yield from features.iter_features(scores[indices], matches, self._get_term_vectors(indices))
        for name in self.graph_names:
            propagation = _make_graph_propagation(self.feature_store, name)
            edges = get_corpus_edges(self.feature_store, name)
            yield name, propagation.propagate_labels(edges[indices], distributions, indices)


def _make_graph_propagation(feature_store: FeatureStore, graph_name: str) -> Propagation:
    view_name = get_graph_view_name(graph_name)
    return make_propagation(view_name, feature_store.get_view(view_name).vectors)
