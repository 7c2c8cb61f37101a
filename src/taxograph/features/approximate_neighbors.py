"""The k-nearest-neighbor graph of a set of vectors.

For a large set, an approximate index retrieves candidates, which are reranked by their exact similarities.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import scipy.sparse as sp
lazy import faiss
lazy from sparse_dot_topn import sp_matmul_topn

from taxograph.features.encoder import normalize_rows
from taxograph.features.neighbors import (
    Vectors,
    build_neighbor_matrix,
    compute_jaccard_similarity,
    find_nearest_neighbors,
    select_top_k,
)
from taxograph.features.tfidf import keep_top_k_per_row
from taxograph.utils.progress import track_progress

MAX_EXACT_SEARCH_SIZE = 30_000
CANDIDATES_PER_NEIGHBOR = 3
# The index ranks by cosine similarity, so a Jaccard search needs more candidates.
JACCARD_CANDIDATES_PER_NEIGHBOR = 9
CHUNK_SIZE = 2000

MIN_PRINCIPAL_COMPONENTS = 128
HNSW_DEGREE = 16
HNSW_BEAM_WIDTH = 48

# The inverted index keeps the largest weights of each term, and a query keeps its largest term weights.
MAX_DOCUMENTS_PER_TERM = 300
MAX_TERMS_PER_QUERY = 64


def build_knn_graph(vectors: Vectors, count: int, *, jaccard: bool = False) -> sp.csr_array:
    """Find the most similar other rows of each row: exactly up to `MAX_EXACT_SEARCH_SIZE` rows, else approximately.

    Parameters
    ----------
    vectors : Vectors of shape (row_count, width)
        L2-normalized rows.
    count : int
        Maximum number of neighbors per row.
    jaccard : bool, default False
        Use the Jaccard similarity of the sets of nonzero columns instead of the inner product.

    Returns
    -------
    csr_array of shape (row_count, row_count)
        Exact positive similarities to the neighbors. The matrix is not symmetric.
    """
    row_count = vectors.shape[0]
    if row_count <= MAX_EXACT_SEARCH_SIZE:
        return find_nearest_neighbors(vectors, vectors, count, excluded_indices=np.arange(row_count), jaccard=jaccard)
    return build_approximate_knn_graph(vectors, count, jaccard=jaccard)


def build_approximate_knn_graph(vectors: Vectors, count: int, *, jaccard: bool = False) -> sp.csr_array:
    """Like `build_knn_graph`, but use an approximate index for any number of rows."""
    row_count = vectors.shape[0]
    candidates_per_neighbor = JACCARD_CANDIDATES_PER_NEIGHBOR if jaccard else CANDIDATES_PER_NEIGHBOR
    # One additional candidate compensates for the query row itself.
    candidate_count = candidates_per_neighbor * count + 1
    index = _HnswIndex(vectors) if isinstance(vectors, np.ndarray) else _InvertedIndex(vectors)
    if jaccard:
        vectors = sp.csr_array(vectors).sign()
        set_sizes = vectors.sum(axis=1)
    indices = np.zeros((row_count, count), np.int32)
    similarities = np.zeros((row_count, count), np.float32)
    chunks = np.array_split(np.arange(row_count), math.ceil(row_count / CHUNK_SIZE))
    for rows in track_progress(chunks, description="neighbors"):
        candidates = index.find_candidates(rows, candidate_count)
        scores = _compute_candidate_products(vectors, rows, candidates)
        if jaccard:
            scores = compute_jaccard_similarity(scores, set_sizes[rows, None], set_sizes[candidates])
        scores[candidates == rows[:, None]] = 0
        top_candidates = select_top_k(scores, count)
        indices[rows] = np.take_along_axis(candidates, top_candidates, axis=1)
        similarities[rows] = np.take_along_axis(scores, top_candidates, axis=1)
    return build_neighbor_matrix(indices, similarities, row_count)


class _HnswIndex:
    """A Faiss HNSW index over the leading principal components of dense vectors, quantized to 8 bits."""

    def __init__(self, vectors: np.ndarray) -> None:
        sample = vectors[:MAX_EXACT_SEARCH_SIZE]
        component_count = max(vectors.shape[1] // 3, MIN_PRINCIPAL_COMPONENTS)
        components = np.linalg.eigh(sample.T @ sample).eigenvectors[:, -component_count:]
        self._vectors = normalize_rows(vectors @ components)
        quantizer_type: Any = faiss.ScalarQuantizer.QT_8bit  # Faiss's type stub declares another type for this argument
        self._index = faiss.IndexHNSWSQ(components.shape[1], quantizer_type, HNSW_DEGREE, faiss.METRIC_INNER_PRODUCT)
        self._index.hnsw.efConstruction = HNSW_BEAM_WIDTH
        self._index.hnsw.efSearch = HNSW_BEAM_WIDTH
        # With one thread, the insertion order and therefore the index are deterministic.
        with _limit_faiss_threads(1):
            self._index.train(self._vectors)
            self._index.add(self._vectors)

    def find_candidates(self, rows: np.ndarray, count: int) -> np.ndarray:
        """Return row indices of shape (len(rows), count). Short results are padded with the query's index."""
        _, candidates = self._index.search(self._vectors[rows], count)
        return np.where(candidates >= 0, candidates, rows[:, None])


class _InvertedIndex:
    """Pruned posting lists of sparse vectors, searched with sparse_dot_topn."""

    def __init__(self, vectors: sp.csr_array) -> None:
        self._vectors = vectors
        self._postings = sp.csr_matrix(keep_top_k_per_row(vectors.T.tocsr(), MAX_DOCUMENTS_PER_TERM))

    def find_candidates(self, rows: np.ndarray, count: int) -> np.ndarray:
        """Return row indices of shape (len(rows), count). Short results are padded with the query's index."""
        queries = sp.csr_matrix(keep_top_k_per_row(self._vectors[rows], MAX_TERMS_PER_QUERY))
        matches = sp_matmul_topn(queries, self._postings, count)
        match_counts = np.diff(matches.indptr)
        is_match = np.arange(count) < match_counts[:, None]
        candidates = np.tile(rows[:, None], count)
        candidates[is_match] = matches.indices
        return candidates


@contextmanager
def _limit_faiss_threads(thread_count: int) -> Iterator[None]:
    previous_count = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(thread_count)
    try:
        yield
    finally:
        faiss.omp_set_num_threads(previous_count)


def _compute_candidate_products(vectors: Vectors, rows: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """Return the inner product of each of `rows` with each of its `candidates`, in the shape of `candidates`."""
    queries = vectors[rows]
    return np.stack([(queries * vectors[column]).sum(axis=1) for column in candidates.T], axis=1)
