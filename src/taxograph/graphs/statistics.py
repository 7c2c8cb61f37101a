"""Size and edge homophily of a graph."""

import numpy as np
import scipy.sparse as sp

from taxograph.corpus.label_matrix import LabelMatrix
from taxograph.corpus.label_sets import build_ancestor_matrix, encode_label_sets
from taxograph.corpus.taxonomy import Taxonomy
from taxograph.graphs.graph import Graph

# Multi-label data can have thousands of distinct label sets, so their pairs are counted in blocks.
LABEL_SETS_PER_BLOCK = 256


def compute_graph_statistics(graph: Graph, labels: LabelMatrix, taxonomy: Taxonomy | None = None) -> dict[str, float]:
    """Summarize a graph.

    Parameters
    ----------
    graph : Graph
    labels : LabelMatrix
        Labels of the document nodes.
    taxonomy : Taxonomy, optional
        The tree above the classes.

    Returns
    -------
    dict of str to float
        The counts `documents`, `edges` and `isolated`, and `graph.statistics`. If any labeled documents are
        connected, also `same_class` (edge homophily) and `chance` (its expectation for random edges), in percent.
        Two documents have the same class if a label of one equals a label of the other, or is its ancestor.
    """
    document_degrees = graph.compute_degrees()[: graph.document_count]
    counts = {
        "documents": graph.document_count,
        "edges": graph.edge_count,
        "isolated": int((document_degrees < 1e-9).sum()),
    }
    return {**counts, **graph.statistics, **_compute_homophily(graph, labels, taxonomy or Taxonomy())}


def compute_same_class_probability(class_sizes: np.ndarray) -> float:
    """Return the probability that two documents sampled without replacement from `class_sizes` have the same class."""
    document_count = class_sizes.sum()
    return float((class_sizes * (class_sizes - 1)).sum() / (document_count * (document_count - 1)))


def _compute_homophily(graph: Graph, labels: LabelMatrix, taxonomy: Taxonomy) -> dict[str, float]:
    set_indices = encode_label_sets(labels)
    has_class = set_indices >= 0
    document_count = int(has_class.sum())
    if document_count < 2:
        return {}
    _, first_rows, set_sizes = np.unique(set_indices[has_class], return_index=True, return_counts=True)
    set_classes = labels.select_rows(has_class).indicator[first_rows]
    ancestors = build_ancestor_matrix(labels.class_names, taxonomy)
    related_classes = set_classes + set_classes @ (ancestors + ancestors.T)
    membership = LabelMatrix.from_class_indices(set_indices, map(str, range(len(set_sizes)))).indicator

    edge_weight = 0.0
    same_class_weight = 0.0
    same_class_pair_count = -document_count  # excludes the pairs of a document with itself
    for start in range(0, len(set_sizes), LABEL_SETS_PER_BLOCK):
        block = slice(start, start + LABEL_SETS_PER_BLOCK)
        is_same_class = (related_classes @ set_classes[block].T).toarray()
        pair_weights = _count_set_pairs(graph, membership.astype(np.float64), block)
        edge_weight += pair_weights.sum()
        same_class_weight += pair_weights[is_same_class].sum()
        same_class_pair_count += set_sizes @ is_same_class @ set_sizes[block]
    if edge_weight < 1e-6:
        return {}
    return {
        "same_class": round(100 * float(same_class_weight / edge_weight), 2),
        "chance": round(100 * float(same_class_pair_count / (document_count * (document_count - 1))), 2),
    }


def _count_set_pairs(graph: Graph, membership: sp.csr_array, block: slice) -> np.ndarray:
    """Count the edges from each label set to each in `block`. `membership` has shape (document_count, set_count)."""
    if graph.graph_type == "word_doc":
        return _sum_two_hop_weights(graph, membership, block)
    node_membership = membership.copy()
    node_membership.resize((graph.node_count, membership.shape[1]))
    return (node_membership.T @ graph.to_unweighted().propagate(node_membership[:, block])).toarray()


def _sum_two_hop_weights(graph: Graph, membership: sp.csr_array, block: slice) -> np.ndarray:
    """Sum the weights of the document-word-document paths, for a graph without document-document edges."""
    document_rows = graph.group_adjacency[: graph.document_count].astype(np.float64)
    word_set_weights = document_rows.T @ membership
    closed_path_weights = sp.diags_array(membership.T @ document_rows.power(2).sum(axis=1), format="csr")
    return (word_set_weights.T @ word_set_weights[:, block] - closed_path_weights[:, block]).toarray()
