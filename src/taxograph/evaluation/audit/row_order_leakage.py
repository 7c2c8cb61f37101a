"""A permutation test for edge lists that depend on the file's row numbers, as after an indexing error.

A valid graph also correlates with row numbers if the file is sorted by label or by date. The test
therefore uses a property of index arithmetic: a bound on the sum or the difference of an edge's row
numbers that almost no edge exceeds. Its null distribution comes from random orders of the same
documents in which each class, or each combination of classes, is contiguous.
"""

import numpy as np
import pandas as pd
import scipy.sparse as sp

from taxograph.corpus.label_sets import encode_label_sets
from taxograph.corpus.labels import LabeledCorpus
from taxograph.graphs.graph import Graph

PERMUTATION_COUNT = 2000
MAX_SAMPLED_EDGES = 1000  # sufficient to estimate the bound
OUTLIER_FRACTION = 0.01  # the fraction of edges that may exceed the bound
MAX_P_VALUE = 0.001
MIN_EXCEEDING_FRACTION = 0.2  # the fraction of edges that must exceed the bound after permutation

# The description of an upper bound on each row of `_compute_edge_statistics`.
BOUND_TEMPLATES = ("sum to {:,} or less", "sum to {:,} or more", "differ by {:,} or less")


def detect_row_order_leakage(graph: Graph, labeled_corpus: LabeledCorpus, row_numbers: np.ndarray) -> str | None:
    """Test whether the edges between labeled documents depend on `row_numbers`.

    Parameters
    ----------
    graph : Graph
        A graph without groups.
    labeled_corpus : LabeledCorpus
    row_numbers : ndarray of int, shape (document_count,)
        The row of each document in the input file.

    Returns
    -------
    str or None
        A description of the dependence, or None if the test is not significant.
    """
    labeled_nodes = np.flatnonzero(labeled_corpus.labels.is_labeled)
    labeled_adjacency = graph.group_adjacency[labeled_nodes][:, labeled_nodes]
    endpoints = labeled_nodes[np.array(sp.triu(labeled_adjacency).coords)]
    if not endpoints.size:
        return None
    # Permute only the range of rows that has edges, because documents may have been added after the list was built.
    labeled_rows = row_numbers[labeled_nodes]
    endpoint_rows = row_numbers[endpoints]
    is_in_range = (labeled_rows >= endpoint_rows.min()) & (labeled_rows <= endpoint_rows.max())
    permuted_nodes = labeled_nodes[is_in_range]

    rng = np.random.default_rng(0)
    edge_count = endpoints.shape[1]
    sampled_edges = rng.choice(edge_count, min(edge_count, MAX_SAMPLED_EDGES), replace=False)
    endpoints = endpoints[:, sampled_edges]
    class_indices = encode_label_sets(labeled_corpus.labels)
    permuted_rows = _sample_row_permutations(endpoints, permuted_nodes, class_indices, row_numbers, rng)
    null_statistics = _compute_edge_statistics(permuted_rows)

    bounds = _compute_upper_bounds(_compute_edge_statistics(row_numbers[endpoints]))
    p_values = (_compute_upper_bounds(null_statistics) <= bounds[:, None]).mean(axis=1)
    exceeding_fractions = (null_statistics > bounds[:, None, None]).mean(axis=(1, 2))
    # Valid edges such as citations connect documents with close dates, so date order exempts the difference.
    templates = BOUND_TEMPLATES[:-1] if _is_sorted_by_date(labeled_corpus.corpus, row_numbers) else BOUND_TEMPLATES
    for index, template in enumerate(templates):
        if p_values[index] <= MAX_P_VALUE and exceeding_fractions[index] >= MIN_EXCEEDING_FRACTION:
            return (
                f"on at least {1 - OUTLIER_FRACTION:.0%} of them the two row numbers "
                f"{template.format(abs(bounds[index]))}, against {1 - exceeding_fractions[index]:.0%} "
                "when the classes and their rows are shuffled"
            )
    return None


def _is_sorted_by_date(corpus: pd.DataFrame, row_numbers: np.ndarray) -> bool:
    if "date" not in corpus:
        return False
    dates = corpus["date"].iloc[row_numbers.argsort()].replace("", None).dropna()
    return dates.nunique() > 1 and (dates.is_monotonic_increasing or dates.is_monotonic_decreasing)


def _sample_row_permutations(
    endpoints: np.ndarray,
    nodes: np.ndarray,
    class_indices: np.ndarray,
    row_numbers: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Shuffle the classes of `nodes` and the rows within each class, `PERMUTATION_COUNT` times.

    `endpoints` has shape (2, edge_count). The result holds its permuted row numbers, in shape
    (2, PERMUTATION_COUNT, edge_count).
    """
    _, node_classes, class_sizes = np.unique(class_indices[nodes], return_inverse=True, return_counts=True)
    linked_nodes, endpoint_indices = np.unique(endpoints, return_inverse=True)
    linked_classes = node_classes[np.searchsorted(nodes, linked_nodes)]
    class_orders = rng.random((PERMUTATION_COUNT, len(class_sizes))).argsort(axis=1)
    ordered_sizes = class_sizes[class_orders]
    ordered_offsets = ordered_sizes.cumsum(axis=1) - ordered_sizes
    class_offsets = np.take_along_axis(ordered_offsets, class_orders.argsort(axis=1), axis=1)

    ranks = np.empty((PERMUTATION_COUNT, len(linked_nodes)), int)
    for class_index in np.unique(linked_classes):
        # Draw distinct ranks for the linked nodes only, so that the cost is independent of the corpus size.
        members = np.flatnonzero(linked_classes == class_index)
        unlinked_count = class_sizes[class_index] - len(members)
        gaps = np.sort(rng.integers(unlinked_count + 1, size=(PERMUTATION_COUNT, len(members))), axis=1)
        ranks_within_class = rng.permuted(gaps + np.arange(len(members)), axis=1)
        ranks[:, members] = class_offsets[:, [class_index]] + ranks_within_class
    sorted_rows = np.sort(row_numbers[nodes])
    linked_rows = sorted_rows[ranks]
    endpoint_rows = linked_rows[:, endpoint_indices.reshape(endpoints.shape)]
    return endpoint_rows.swapaxes(0, 1)


def _compute_edge_statistics(endpoint_rows: np.ndarray) -> np.ndarray:
    """Stack the sum, the negated sum and the absolute difference of each edge's row numbers: (2, ...) to (3, ...)."""
    source_rows, target_rows = endpoint_rows.astype(np.int32)
    row_sums = source_rows + target_rows
    return np.array([row_sums, -row_sums, abs(source_rows - target_rows)])


def _compute_upper_bounds(edge_statistics: np.ndarray) -> np.ndarray:
    return np.quantile(edge_statistics, 1 - OUTLIER_FRACTION, axis=-1, method="higher")
