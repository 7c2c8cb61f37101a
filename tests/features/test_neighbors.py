"""Exact and approximate nearest-neighbor search."""

import numpy as np
import pytest
import scipy.sparse as sp

from taxograph.features import neighbors
from taxograph.features.approximate_neighbors import build_approximate_knn_graph
from taxograph.features.encoder import normalize_rows


@pytest.mark.parametrize("array_type", [np.asarray, sp.csr_array])
def test_exact_search_matches_a_full_sort(array_type, monkeypatch):
    monkeypatch.setattr(neighbors, "MAX_BLOCK_ELEMENTS", 500)
    rng = np.random.default_rng(0)
    column_densities = np.linspace(0.01, 0.5, 40)
    values = (rng.random((60, 40)) * (rng.random((60, 40)) < column_densities)).astype(np.float32)
    vectors = array_type(values)
    actual = neighbors.find_nearest_neighbors(vectors, vectors, 3, excluded_indices=np.arange(60))

    products = values @ values.T
    np.fill_diagonal(products, 0)
    third_largest = np.sort(products)[:, [-3]]
    assert actual.toarray() == pytest.approx(np.where(products >= third_largest, products, 0), abs=1e-5)


@pytest.mark.parametrize("column_count", [40, 800, 1031])
def test_select_top_k_matches_a_full_sort(column_count):
    scores = np.random.default_rng(column_count).random((50, column_count))
    expected = np.argsort(-scores)[:, :3]
    assert np.array_equal(np.sort(neighbors.select_top_k(scores, 3)), np.sort(expected))


def compute_dense_jaccard(vectors):
    indicator = np.float32(vectors != 0)
    union_sizes = vectors.shape[1] - (1 - indicator) @ (1 - indicator).T
    return indicator @ indicator.T / np.maximum(union_sizes, 1)


@pytest.mark.parametrize("case", ["dense", "sparse", "jaccard"])
def test_approximate_search_is_deterministic_with_high_recall_and_exact_similarities(case):
    row_count = 1500
    neighbor_count = 5
    zero_row = 7
    jaccard = case == "jaccard"
    rng = np.random.default_rng(0)
    if case == "dense":
        values = rng.normal(size=(row_count, 24))
    else:
        values = (1 + rng.random((row_count, 400))) * (rng.random((row_count, 400)) < 0.04)
    values[zero_row] = 0
    values = normalize_rows(values.astype(np.float32))
    expected = compute_dense_jaccard(values) if jaccard else values @ values.T
    np.fill_diagonal(expected, 0)

    vectors = values if case == "dense" else sp.csr_array(values)
    actual = build_approximate_knn_graph(vectors, neighbor_count, jaccard=jaccard)

    rows, columns = actual.nonzero()
    assert actual.data == pytest.approx(expected[rows, columns], abs=1e-5)
    is_true_neighbor = actual.data >= np.sort(expected)[rows, -neighbor_count] - 1e-5
    assert is_true_neighbor.sum() > 0.95 * neighbor_count * (row_count - 1)
    assert zero_row not in rows
    assert zero_row not in columns
    assert (build_approximate_knn_graph(vectors, neighbor_count, jaccard=jaccard) != actual).nnz == 0
