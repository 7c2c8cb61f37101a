"""Properties of the graph types, and dispatch to their builders for new documents."""

import pandas as pd
import scipy.sparse as sp

from taxograph.config.model_spec import check_graph_type
from taxograph.corpus.schema import find_nonempty_list_columns
from taxograph.graphs.graph import Graph
lazy from taxograph.graphs.builders.cooccurrence import compute_cooccurrence_query_edges
lazy from taxograph.graphs.builders.similarity import compute_similarity_query_edges
lazy from taxograph.graphs.builders.word_document import compute_word_query_edges

# The list column from which each co-occurrence graph is built.
GRAPH_COLUMNS = {"co_author": "authors", "co_category": "categories"}
# The graph types that have word nodes.
WORD_GRAPH_TYPES = ("word_doc", "word_doc_sim")


def find_missing_column(graph_type: str, corpus: pd.DataFrame) -> str | None:
    """Return the column that `graph_type` requires if it is absent or empty in `corpus`, else None."""
    column = GRAPH_COLUMNS.get(graph_type)
    if column is None or column in find_nonempty_list_columns(corpus):
        return None
    return column


def add_query_nodes(graph: Graph, corpus: pd.DataFrame) -> Graph:
    """Return `graph` with one node appended per row of `corpus`.

    New nodes have incoming edges only, all from existing nodes.
    """
    return graph.append_sink_nodes(_compute_query_edges(graph, corpus))


def _compute_query_edges(graph: Graph, corpus: pd.DataFrame) -> sp.csr_array:
    check_graph_type(graph.graph_type)
    if graph.graph_type in GRAPH_COLUMNS:
        return compute_cooccurrence_query_edges(graph, corpus)
    if graph.graph_type == "word_doc":
        return compute_word_query_edges(graph, corpus)
    if graph.graph_type == "knn":
        return compute_similarity_query_edges(graph, corpus)
    return compute_similarity_query_edges(graph, corpus) + compute_word_query_edges(graph, corpus)
