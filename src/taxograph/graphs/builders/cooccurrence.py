"""Co-author and co-category graphs: two documents are adjacent if a list column has a value common to both."""

import numpy as np
import pandas as pd
import scipy.sparse as sp

from taxograph.config.sections import GraphConfig
from taxograph.corpus.schema import get_list_column
from taxograph.features.tfidf import TermCountMatrix, count_terms
from taxograph.graphs.graph import Graph, check_edge_count, format_frequent_values_hint
from taxograph.graphs.registry import GRAPH_COLUMNS
from taxograph.utils.exceptions import InputError, find_closest_match

MAX_REPORTED_VALUES = 5


def build_cooccurrence_graph(corpus: pd.DataFrame, graph_type: str, graph_config: GraphConfig) -> Graph:
    """Build an unweighted graph in which documents with equal value sets form one group.

    Parameters
    ----------
    corpus : DataFrame
        Corpus table in canonical order.
    graph_type : {"co_author", "co_category"}
        Selects the list column.
    graph_config : GraphConfig
        `remove` lists the categories that `co_category` ignores.
    """
    value_lists = get_list_column(corpus, GRAPH_COLUMNS[graph_type])
    removed_values = graph_config.remove if graph_type == "co_category" else []
    _check_removed_values(removed_values, value_lists)
    group_by_values: dict[tuple[str, ...], int] = {}
    value_sets = _to_value_sets(value_lists, set(removed_values))
    groups = np.array([group_by_values.setdefault(values, len(group_by_values)) for values in value_sets], np.int32)
    group_values = count_terms(group_by_values)

    document_frequencies = np.bincount(groups) @ group_values.matrix
    frequent_columns = np.argsort(-document_frequencies, kind="stable")[:MAX_REPORTED_VALUES]
    frequent_values = [group_values.terms[column] for column in frequent_columns]
    group_pair_count = np.square(group_values.compute_document_frequencies(), dtype=float).sum()
    max_entry_count = min(group_pair_count, len(group_by_values) ** 2)
    check_edge_count(max_entry_count, f"The {graph_type} graph", format_frequent_values_hint(frequent_values))

    return Graph(
        graph_type,
        len(corpus),
        _find_overlaps(group_values.matrix, group_values.matrix),
        groups,
        builder_state={"group_values": group_values.to_state(), "frequent_values": frequent_values},
    )


def compute_cooccurrence_query_edges(graph: Graph, corpus: pd.DataFrame) -> sp.csr_array:
    """Return the edges from the groups of `graph` to the rows of `corpus`, of shape (len(corpus), group_count)."""
    group_values = get_group_values(graph)
    value_lists = get_list_column(corpus, GRAPH_COLUMNS[graph.graph_type])
    query_values = count_terms(_to_value_sets(value_lists, set()))
    return _find_overlaps(query_values.reindex_terms(group_values.terms), group_values.matrix)


def get_group_values(graph: Graph) -> TermCountMatrix:
    """Return the indicator matrix, of shape (group_count, value_count), of the values of each group of `graph`."""
    return TermCountMatrix.from_state(graph.builder_state["group_values"])


def _check_removed_values(removed_values: list[str], value_lists: list[list[str]]) -> None:
    known_values = {value for values in value_lists for value in values}
    for value in removed_values:
        if value not in known_values:
            raise InputError(
                f"graph.remove contains {value!r}, which is not a category of any document. "
                f"Did you mean {find_closest_match(value, sorted(known_values))!r}?"
            )


def _to_value_sets(value_lists: list[list[str]], removed_values: set[str]) -> list[tuple[str, ...]]:
    return [tuple(sorted(set(values) - removed_values)) for values in value_lists]


def _find_overlaps(left: sp.csr_array, right: sp.csr_array) -> sp.csr_array:
    """Return a matrix that is 1 at (i, j) if `left[i]` and `right[j]` have a common nonzero column."""
    return (left @ right.T).tocsr().sign()
