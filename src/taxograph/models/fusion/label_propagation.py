"""One step of label propagation, over nearest neighbors or over shared metadata values.

`label_distributions` has shape (document_count, class_count): a one-hot row for a labeled document, and predicted
probabilities for an unlabeled one.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from taxograph.corpus.schema import LIST_COLUMNS
from taxograph.features.approximate_neighbors import build_knn_graph
from taxograph.features.neighbors import Vectors, find_nearest_neighbors


@dataclass(frozen=True)
class NeighborPropagation:
    """A weighted average of the label distributions of each query's nearest documents.

    Attributes
    ----------
    document_vectors : Vectors of shape (document_count, feature_count)
        The view of the fitted corpus.
    neighbor_count : int
        The number of neighbors per query.
    similarity_exponent : int
        An edge's weight is its cosine raised to this power.
    degree_offset : float
        Added to each weighted degree before normalization, so that distant neighbors have little effect.
    """

    document_vectors: Vectors
    neighbor_count: int = 10
    similarity_exponent: int = 2
    degree_offset: float = 0.1

    def build_edges(self, queries: Vectors | None = None) -> sp.csr_array:
        """Return edges of shape (query_count, document_count). By default the queries are the documents."""
        if queries is None:
            similarities = build_knn_graph(self.document_vectors, self.neighbor_count)
        else:
            similarities = find_nearest_neighbors(queries, self.document_vectors, self.neighbor_count)
        weights = similarities.power(self.similarity_exponent)
        return sp.diags_array(1 / (weights.sum(axis=1) + self.degree_offset)) @ weights

    def propagate_labels(
        self, edges: sp.csr_array, label_distributions: np.ndarray, query_indices: np.ndarray | None = None
    ) -> np.ndarray:
        """Return scores of shape (query_count, class_count). `edges` has no self-loop, so `query_indices` is unused."""
        return edges @ label_distributions

    def to_state(self) -> dict[str, Any]:
        """Return the stored representation."""
        return {
            "type": "neighbors",
            "document_vectors": self.document_vectors,
            "neighbor_count": self.neighbor_count,
            "similarity_exponent": self.similarity_exponent,
            "degree_offset": self.degree_offset,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Restore an instance from the result of `to_state`."""
        return cls(
            state["document_vectors"], state["neighbor_count"], state["similarity_exponent"], state["degree_offset"]
        )


@dataclass(frozen=True)
class MetadataPropagation:
    """The sum of log(P(class | value) / P(class)) over each query's values in a list column, such as its authors.

    Propagation through the bipartite document-value graph is linear in the number of values, whereas the
    document-document edges of a frequent value would be quadratic. A value that nearly all documents have
    follows the class prior, and contributes nearly 0.

    Attributes
    ----------
    document_vectors : Vectors of shape (document_count, value_count)
        Nonzero where a document of the fitted corpus has a value.
    smoothing : float
        The pseudocount that shrinks P(class | value) toward the class prior.
    prior_smoothing : float
        The pseudocount per class in the class prior.
    min_support : float
        A value counts toward the normalization if the label mass of its other documents exceeds this.
    """

    document_vectors: Vectors
    smoothing: float = 1.0
    prior_smoothing: float = 1.0
    min_support: float = 0.5

    def build_edges(self, queries: Vectors | None = None) -> sp.csr_array:
        """Return edges of shape (query_count, value_count). By default the queries are the documents."""
        return sp.csr_array(self.document_vectors if queries is None else queries).sign()

    def propagate_labels(
        self, edges: sp.csr_array, label_distributions: np.ndarray, query_indices: np.ndarray | None = None
    ) -> np.ndarray:
        """Return scores of shape (query_count, class_count).

        Parameters
        ----------
        edges : csr_array of shape (query_count, value_count)
            Rows of the result of `build_edges`.
        label_distributions : ndarray of shape (document_count, class_count)
            The label or prediction of each fitted document.
        query_indices : ndarray of shape (query_count,), optional
            The queries' rows in `label_distributions`, if they are fitted documents. Each query's contribution is
            then subtracted from its scores.
        """
        document_count, class_count = label_distributions.shape
        query_count = edges.shape[0]
        smoothed_counts = label_distributions.sum(axis=0) + self.prior_smoothing
        class_prior = smoothed_counts / (document_count + self.prior_smoothing * class_count)

        value_class_counts = self.build_edges().T @ label_distributions
        edge_class_counts = value_class_counts[edges.indices]
        if query_indices is not None:
            edge_documents = np.repeat(query_indices, np.diff(edges.indptr))
            edge_class_counts = np.maximum(edge_class_counts - label_distributions[edge_documents], 0)
        supports = edge_class_counts.sum(axis=1, keepdims=True)
        log_ratios = np.log((edge_class_counts / class_prior + self.smoothing) / (supports + self.smoothing))

        incidence = sp.csr_array((edges.data, np.arange(edges.nnz), edges.indptr), shape=(query_count, edges.nnz))
        supported_value_counts = incidence @ (supports > self.min_support)
        # Co-occurring values, such as coauthors, are correlated, so the sum is divided by the root of their number.
        return incidence @ log_ratios / np.sqrt(np.maximum(supported_value_counts, 1))

    def to_state(self) -> dict[str, Any]:
        """Return the stored representation."""
        return {
            "type": "metadata",
            "document_vectors": self.document_vectors,
            "smoothing": self.smoothing,
            "prior_smoothing": self.prior_smoothing,
            "min_support": self.min_support,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Restore an instance from the result of `to_state`."""
        return cls(state["document_vectors"], state["smoothing"], state["prior_smoothing"], state["min_support"])


type Propagation = NeighborPropagation | MetadataPropagation


def make_propagation(view_name: str, document_vectors: Vectors) -> Propagation:
    """Return the propagation method for the view `view_name`, with its default constants."""
    if view_name in LIST_COLUMNS:
        return MetadataPropagation(document_vectors)
    return NeighborPropagation(document_vectors)


def import_propagation(state: dict[str, Any]) -> Propagation:
    """Restore either propagation method from the result of its `to_state`."""
    if state["type"] == "metadata":
        return MetadataPropagation.from_state(state)
    return NeighborPropagation.from_state(state)
