"""Clustering of the documents with a high novelty. The inputs are arrays, so it is independent of the model."""

import math

import numpy as np
import scipy.sparse as sp
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.linalg import eigh
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize

from taxograph.features.neighbors import Vectors, compute_inner_products

# The candidates are this fraction of the documents, by novelty, and every document above OUTLIER_NOVELTY.
CANDIDATE_FRACTION = 0.3
OUTLIER_NOVELTY = 2.0
# The eigendecomposition is cubic in the number of candidates.
MAX_CANDIDATE_COUNT = 2000
NEIGHBOR_COUNT = 10
TERM_SIMILARITY_WEIGHT = 2.0
MIN_CLUSTER_SIZE = 5
MIN_MEAN_NOVELTY = 0.5
# A cluster's labeled neighbors, as a fraction of the number expected if labels were spread evenly.
MAX_LABEL_DENSITY = 0.8
# It is added to both numbers, so that a small cluster without labeled neighbors ranks below a large one.
PRIOR_NEIGHBOR_COUNT = 5.0


def find_novel_clusters(
    vectors: Vectors,
    novelty: np.ndarray,
    labeled_vectors: Vectors | None = None,
    *,
    fits_no_class: np.ndarray | None = None,
    term_vectors: sp.csr_array | None = None,
) -> list[np.ndarray]:
    """Find groups of similar documents with a high novelty and few labeled neighbors.

    The most novel documents are partitioned by spectral clustering of their nearest-neighbor graph.

    Parameters
    ----------
    vectors : ndarray or csr_array of shape (document_count, feature_count)
        The documents without a class, in rows of unit length.
    novelty : ndarray of shape (document_count,)
        In standard deviations of the labeled documents, as in the `novelty` column of predictions.
    labeled_vectors : ndarray or csr_array of shape (labeled_count, feature_count), optional
        The documents with a class. Without them, clusters are ranked by novelty alone, which is less accurate.
    fits_no_class : ndarray of bool, shape (document_count,), optional
        True where the user answered "fits no class". That overrides the novelty and the labeled neighbors.
    term_vectors : csr_array of shape (document_count, term_count), optional
        TF-IDF rows of unit length, whose similarity is added to that of `vectors`.

    Returns
    -------
    list of ndarray
        Disjoint row indices. The best cluster is first, and each starts with its most central rows.
    """
    is_rejected = np.zeros(len(novelty), bool) if fits_no_class is None else fits_no_class
    novelty = np.where(is_rejected, np.maximum(novelty, OUTLIER_NOVELTY), novelty)
    candidate_indices = _select_candidates(novelty, is_rejected)
    if len(candidate_indices) < MIN_CLUSTER_SIZE:
        return []
    all_vectors = _stack_vectors(vectors, vectors[:0] if labeled_vectors is None else labeled_vectors)
    candidate_vectors = all_vectors[candidate_indices]
    similarities = compute_inner_products(candidate_vectors, candidate_vectors)
    if term_vectors is not None:
        candidate_terms = term_vectors[candidate_indices]
        similarities = similarities + TERM_SIMILARITY_WEIGHT * compute_inner_products(candidate_terms, candidate_terms)
    labeled_counts, expected_count = _count_labeled_neighbors(all_vectors, candidate_indices, len(novelty))
    labeled_counts[is_rejected[candidate_indices]] = 0

    ranked_clusters = []
    for positions in _partition_graph(similarities):
        expected_total = expected_count * len(positions)
        density = (labeled_counts[positions].sum() + PRIOR_NEIGHBOR_COUNT) / (expected_total + PRIOR_NEIGHBOR_COUNT)
        is_covered = labeled_counts[positions].sum() > MAX_LABEL_DENSITY * expected_total
        row_indices = candidate_indices[positions]
        mean_novelty = novelty[row_indices].mean()
        if len(positions) >= MIN_CLUSTER_SIZE and mean_novelty >= MIN_MEAN_NOVELTY and not is_covered:
            centralities = similarities[np.ix_(positions, positions)].sum(axis=1)
            ranked_clusters.append(((density, -mean_novelty), row_indices[np.argsort(-centralities, kind="stable")]))
    return [row_indices for _, row_indices in sorted(ranked_clusters, key=lambda item: item[0])]


def _select_candidates(novelty: np.ndarray, is_rejected: np.ndarray) -> np.ndarray:
    count = max(math.ceil(CANDIDATE_FRACTION * len(novelty)), int((novelty >= OUTLIER_NOVELTY).sum()))
    return np.lexsort((-novelty, ~is_rejected))[: min(count, MAX_CANDIDATE_COUNT)]


def _stack_vectors(vectors: Vectors, labeled_vectors: Vectors) -> Vectors:
    """Concatenate the rows. Embeddings are centered, which removes the direction that a whole collection shares."""
    if not isinstance(vectors, np.ndarray):
        return sp.csr_array(sp.vstack([vectors, labeled_vectors]))
    stacked_vectors = np.concatenate([vectors, labeled_vectors])
    return np.asarray(normalize(stacked_vectors - stacked_vectors.mean(axis=0)))


def _count_labeled_neighbors(
    all_vectors: Vectors, query_indices: np.ndarray, unlabeled_count: int
) -> tuple[np.ndarray, float]:
    """Return each query's number of neighbors from the row `unlabeled_count` on, and the number expected by chance."""
    row_count = all_vectors.shape[0]
    neighbor_count = min(NEIGHBOR_COUNT, row_count - 1)
    search = NearestNeighbors(n_neighbors=neighbor_count + 1, metric="cosine").fit(all_vectors)
    neighbor_indices = search.kneighbors(all_vectors[query_indices], return_distance=False)
    expected_count = neighbor_count * (row_count - unlabeled_count) / (row_count - 1)
    return (neighbor_indices >= unlabeled_count).sum(axis=1), expected_count


def _partition_graph(similarities: np.ndarray) -> list[np.ndarray]:
    """Partition n rows into about sqrt(n) groups, by Ward linkage in the spectral embedding of their neighbor graph."""
    row_count = len(similarities)
    cluster_count = min(math.isqrt(row_count), row_count // (2 * MIN_CLUSTER_SIZE - 2))
    if cluster_count < 2:
        return [np.arange(row_count)]
    neighbor_count = min(NEIGHBOR_COUNT, row_count // cluster_count - 1)
    neighbor_indices = np.argsort(-similarities, axis=1, kind="stable")[:, : neighbor_count + 1]
    adjacency = np.zeros(similarities.shape)
    np.put_along_axis(adjacency, neighbor_indices, 1, axis=1)
    adjacency = adjacency + adjacency.T
    scales = np.asarray(adjacency.sum(axis=1) ** -0.5)
    top_indices = (row_count - cluster_count, row_count - 1)
    _, eigenvectors = eigh(scales[:, None] * adjacency * scales, subset_by_index=top_indices)
    cluster_ids = fcluster(linkage(normalize(eigenvectors), "ward"), cluster_count, "maxclust")
    return [np.flatnonzero(cluster_ids == cluster_id) for cluster_id in np.unique(cluster_ids)]
