"""Finding the values that contribute the most edges to a graph."""

from typing import Any

import numpy as np

from taxograph.graphs.builders.cooccurrence import get_group_values
from taxograph.graphs.graph import Graph

MAX_VALUE_COUNT = 5


def find_dense_values(graph: Graph, document_ids: list[str]) -> list[dict[str, Any]]:
    """Find the authors, categories or words with the most edges; in other graphs, the highest-degree documents.

    Parameters
    ----------
    graph : Graph
    document_ids : list of str, length document_count

    Returns
    -------
    list of dict
        Up to `MAX_VALUE_COUNT` entries with the keys `value`, `documents` (its document frequency) and
        `edge_share` (the percentage of the edges that this value alone generates). Several values can
        generate the same edge, so the percentages may sum to more than 100.
    """
    if graph.groups is not None:
        group_values = get_group_values(graph)
        values = group_values.terms
        document_counts = np.bincount(graph.groups) @ group_values.matrix
        edge_counts = document_counts * (document_counts - 1)
    else:
        values = graph.words or document_ids
        value_adjacency = graph.group_adjacency[-len(values) :, : graph.document_count]
        document_counts = np.diff(value_adjacency.indptr)
        edge_counts = 2 * document_counts
    total_edge_count = graph.edge_count
    return [
        {
            "value": values[index],
            "documents": int(document_counts[index]),
            "edge_share": round(100 * float(edge_counts[index] / total_edge_count), 2),
        }
        for index in np.argsort(-edge_counts, kind="stable")[:MAX_VALUE_COUNT]
        if edge_counts[index]
    ]
