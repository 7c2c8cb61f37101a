"""Blockwise inner products and exact nearest-neighbor search."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

type Vectors = np.ndarray | sp.csr_array

MAX_BLOCK_ELEMENTS = 20_000_000
MAX_TRIANGULAR_BLOCK_ROWS = 700
# Columns above this density are multiplied faster by BLAS than by a sparse product.
MAX_SPARSE_COLUMN_DENSITY = 0.04
TOP_K_GROUP_SIZE = 32


def iter_product_blocks(queries: Vectors, base: Vectors, *, lower: bool = False) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield `queries @ base.T` in dense row blocks, to bound memory use.

    Parameters
    ----------
    queries : Vectors of shape (query_count, width)
    base : Vectors of shape (base_count, width)
        Dense if `queries` is dense, and sparse otherwise.
    lower : bool, default False
        Compute only the columns up to each block's last row, which halves the work for a symmetric product.

    Yields
    ------
    rows : slice
        Rows of `queries` in the block.
    block : ndarray of shape (block_row_count, base_count), or (block_row_count, rows.stop) with `lower`
    """
    if isinstance(base, np.ndarray):
        for rows in _iter_row_slices(queries.shape[0], max(base.shape), lower):
            columns = slice(rows.stop if lower else None)
            yield rows, queries[rows] @ base[columns].T
        return
    assert not isinstance(queries, np.ndarray)
    is_dense = np.bincount(base.indices, minlength=base.shape[1]) > MAX_SPARSE_COLUMN_DENSITY * base.shape[0]
    dense_columns = np.flatnonzero(is_dense)
    sparse_columns = np.flatnonzero(~is_dense)
    dense_base = base[:, dense_columns].toarray()
    sparse_base_transposed = base[:, sparse_columns].T.tocsr()
    for rows in _iter_row_slices(queries.shape[0], max(dense_base.shape), lower):
        query_block = queries[rows]
        columns = slice(rows.stop if lower else None)
        sparse_factor = sparse_base_transposed[:, columns] if lower else sparse_base_transposed
        block = query_block[:, dense_columns].toarray() @ dense_base[columns].T
        block += (query_block[:, sparse_columns] @ sparse_factor).toarray()
        yield rows, block


def compute_inner_products(queries: Vectors, base: Vectors) -> np.ndarray:
    """Return `queries @ base.T` as a dense float32 array of shape (query_count, base_count)."""
    products = np.empty((queries.shape[0], base.shape[0]), np.float32)
    for rows, block in iter_product_blocks(queries, base):
        products[rows] = block
    return products


def find_nearest_neighbors(
    queries: Vectors,
    base: Vectors,
    count: int,
    *,
    excluded_indices: np.ndarray | None = None,
    jaccard: bool = False,
) -> sp.csr_array:
    """Find the rows of `base` with the largest positive similarity to each query.

    Parameters
    ----------
    queries : Vectors of shape (query_count, width)
    base : Vectors of shape (base_count, width)
    count : int
        Maximum number of neighbors per query.
    excluded_indices : ndarray of shape (query_count,), optional
        For each query, a row of `base` to exclude, or -1.
    jaccard : bool, default False
        Use the Jaccard similarity of the sets of nonzero columns instead of the inner product.

    Returns
    -------
    csr_array of shape (query_count, base_count)
        Similarities to the neighbors.
    """
    count = min(count, base.shape[0])
    indices = np.zeros((queries.shape[0], count), np.int32)
    similarities = np.zeros((queries.shape[0], count), np.float32)
    if count == 0:
        return build_neighbor_matrix(indices, similarities, base.shape[0])
    if jaccard:
        queries = sp.csr_array(queries).sign()
        base = sp.csr_array(base).sign()
        query_sizes = queries.sum(axis=1)
        base_sizes = base.sum(axis=1)
    for rows, scores in iter_product_blocks(queries, base):
        if jaccard:
            scores = compute_jaccard_similarity(scores, query_sizes[rows, None], base_sizes)
        if excluded_indices is not None:
            excluded_columns = excluded_indices[rows]
            affected_rows = np.flatnonzero(excluded_columns >= 0)
            scores[affected_rows, excluded_columns[affected_rows]] = 0
        indices[rows] = select_top_k(scores, count)
        similarities[rows] = np.take_along_axis(scores, indices[rows], axis=1)
    return build_neighbor_matrix(indices, similarities, base.shape[0])


def compute_jaccard_similarity(
    intersection_sizes: np.ndarray, left_sizes: np.ndarray, right_sizes: np.ndarray
) -> np.ndarray:
    """Return intersection over union from broadcastable set sizes. Two empty sets have similarity 0."""
    return intersection_sizes / np.maximum(left_sizes + right_sizes - intersection_sizes, 1)


def select_top_k(scores: np.ndarray, k: int) -> np.ndarray:
    """Return the unordered column indices, of shape (row_count, k), of the `k` largest `scores` in each row."""
    row_count, column_count = scores.shape
    group_count = column_count // TOP_K_GROUP_SIZE
    if group_count < 8 * k:
        return np.argpartition(-scores, k - 1, axis=1)[:, :k]
    # The top k lie in the k column groups with the largest maxima, and a maximum is much faster than a partition.
    grouped_count = group_count * TOP_K_GROUP_SIZE
    group_maxima = scores[:, :grouped_count].reshape(row_count, TOP_K_GROUP_SIZE, group_count).max(axis=1)
    top_groups = select_top_k(group_maxima, k)
    group_columns = top_groups[:, :, None] + group_count * np.arange(TOP_K_GROUP_SIZE)
    ungrouped_columns = np.tile(np.arange(grouped_count, column_count), (row_count, 1))
    candidates = np.hstack([group_columns.reshape(row_count, -1), ungrouped_columns])
    rows = np.arange(row_count)[:, None]
    candidate_scores = scores[rows, candidates]
    top_candidates = np.argpartition(-candidate_scores, k - 1, axis=1)[:, :k]
    return candidates[rows, top_candidates]


def build_neighbor_matrix(indices: np.ndarray, similarities: np.ndarray, base_count: int) -> sp.csr_array:
    """Scatter the positive similarities into a sparse matrix.

    Parameters
    ----------
    indices, similarities : ndarray of shape (query_count, k)
        Column index and value of each entry.
    base_count : int
        Number of columns.

    Returns
    -------
    csr_array of shape (query_count, base_count)
    """
    query_count, k = similarities.shape
    data = similarities.clip(min=0).ravel()
    indptr = np.arange(query_count + 1, dtype=np.int32) * k
    matrix = sp.csr_array((data, indices.astype(np.int32).ravel(), indptr), shape=(query_count, base_count))
    matrix.eliminate_zeros()
    matrix.sort_indices()
    return matrix


def _iter_row_slices(row_count: int, row_width: int, lower: bool) -> Iterator[slice]:
    block_size = max(MAX_BLOCK_ELEMENTS // max(row_width, 1), 1)
    if lower:
        block_size = min(block_size, MAX_TRIANGULAR_BLOCK_ROWS)
    for start in range(0, row_count, block_size):
        yield slice(start, min(start + block_size, row_count))
