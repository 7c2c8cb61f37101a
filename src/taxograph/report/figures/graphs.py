"""Figures with one point per document, colored by class: graph layouts and t-SNE projections."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp

from taxograph.corpus.label_matrix import NO_CLASS_CELL, LabelMatrix
from taxograph.evaluation.metrics import add_no_class_column
from taxograph.feature_store import FeatureStore
from taxograph.graphs.graph import Graph
from taxograph.report.contents import Contents
from taxograph.report.figures.corpus import count_class_sizes, sort_by_count
from taxograph.report.figures.figure_spec import FigureSpec
from taxograph.report.plotting.plot_type import PlotType

MAX_NODE_COUNT = 400
MAX_EDGE_COUNT = 3000
MAX_NEIGHBORHOOD_SIZE = 20
MAX_POINT_COUNT = 1500
MIN_POINT_COUNT = 5


def iter_graph_figures(contents: Contents) -> Iterator[FigureSpec]:
    """Yield a layout of each of `contents.graphs`, and a t-SNE projection of each of `contents.hidden`."""
    # A class's column index determines its color, so the largest classes come first.
    labels = add_no_class_column(contents.collection.labels)
    class_sizes = count_class_sizes(contents.collection)
    if NO_CLASS_CELL in labels.class_names:
        class_sizes[NO_CLASS_CELL] = labels.count_per_class()[labels.class_names.index(NO_CLASS_CELL)]
    labels = labels.reindex_classes(sort_by_count(class_sizes))
    for name, title, graph in _iter_titled_graphs(contents):
        if figure := _build_layout_figure(name, title, graph, labels):
            yield figure
    for graph_type, vectors in sorted(contents.hidden.items()):
        if figure := _build_projection_figure(graph_type, vectors, labels):
            yield figure


def sample_nodes(graph: Graph, max_node_count: int) -> np.ndarray:
    """Sample document nodes by breadth-first searches of at most `MAX_NEIGHBORHOOD_SIZE` nodes each.

    A uniform sample of a sparse graph would retain almost no edges.

    Parameters
    ----------
    graph : Graph
    max_node_count : int

    Returns
    -------
    ndarray of int, shape (min(document_count, max_node_count),)
        Node indices in ascending order.
    """
    all_nodes = np.arange(graph.document_count)
    if graph.document_count <= max_node_count:
        return all_nodes
    is_sampled = np.zeros(graph.document_count, dtype=bool)
    while (remaining_count := max_node_count - int(is_sampled.sum())) > 0:
        frontier = np.flatnonzero(~is_sampled)[:1]
        capacity = min(MAX_NEIGHBORHOOD_SIZE, remaining_count)
        while len(frontier):
            is_sampled[frontier] = True
            capacity -= len(frontier)
            _, target_nodes = _extract_submatrix(graph, frontier, all_nodes).nonzero()
            neighbors = np.unique(target_nodes)
            unsampled_neighbors = neighbors[~is_sampled[neighbors]]
            frontier = unsampled_neighbors[:capacity]
    return np.flatnonzero(is_sampled)


def _iter_titled_graphs(contents: Contents) -> Iterator[tuple[str, str, Graph]]:
    """Yield (figure name, title, graph), starting with the co-category graph before and after `graph.remove`."""
    for graph_type in sorted(contents.graphs, key=lambda graph_type: (graph_type != "co_category", graph_type)):
        name = f"graph_{graph_type}"
        title = f"The {graph_type} graph"
        if graph_type == "co_category" and contents.removed:
            yield name, title, FeatureStore(contents.collection.corpus).get_graph(graph_type)
            name += "_removed"
            title += f" without {', '.join(contents.removed)}"
        yield name, title, contents.graphs[graph_type]


def _build_layout_figure(name: str, title: str, graph: Graph, labels: LabelMatrix) -> FigureSpec | None:
    nodes = sample_nodes(graph, MAX_NODE_COUNT)
    edges = np.column_stack(sp.triu(_extract_submatrix(graph, nodes, nodes), k=1).nonzero())
    if graph.words and not len(edges):
        return None  # all edges are incident to word nodes, which are too numerous to plot
    caption = f"{len(nodes):,} documents, {len(edges):,} linked pairs."
    if len(nodes) < graph.document_count:
        caption += f" A sample of the {graph.document_count:,}, drawn in small neighbourhoods."
    if len(edges) > MAX_EDGE_COUNT:
        caption += f" Only {MAX_EDGE_COUNT:,} of the edges that determine the layout are drawn."
    if len(edges) and len(np.unique(edges)) < len(nodes):
        caption += " Isolated documents are in the rows at the bottom."
    data = {"edges": edges, "max_edge_count": MAX_EDGE_COUNT} | _get_class_arguments(labels, nodes)
    return FigureSpec(name, title, caption + _describe_colors(labels), PlotType.GRAPH_LAYOUT, data)


def _build_projection_figure(graph_type: str, vectors: np.ndarray, labels: LabelMatrix) -> FigureSpec | None:
    row_indices = np.argsort(~labels.is_labeled, kind="stable")[:MAX_POINT_COUNT]
    if len(row_indices) < MIN_POINT_COUNT or not np.isfinite(vectors).all():
        return None
    caption = "t-SNE. The GCN was trained on many of these labels, so separated clusters do not imply accuracy."
    if len(row_indices) < len(labels):
        caption += f" A sample of {len(row_indices):,} of the {len(labels):,} documents, labelled ones first."
    caption += _describe_colors(labels)
    data = {"vectors": vectors[row_indices]} | _get_class_arguments(labels, row_indices)
    return FigureSpec(f"hidden_{graph_type}", f"The GCN's hidden layer on {graph_type}", caption, PlotType.TSNE, data)


def _get_class_arguments(labels: LabelMatrix, row_indices: np.ndarray) -> dict[str, Any]:
    """Assign each row its last class, which is the smallest, or -1 if it is unlabeled."""
    class_numbers = np.arange(1, len(labels.class_names) + 1)
    class_indices = (labels.indicator[row_indices].toarray() * class_numbers).max(axis=1, initial=0) - 1
    return {"class_indices": class_indices, "class_names": list(labels.class_names)}


def _describe_colors(labels: LabelMatrix) -> str:
    return " A document with several classes has the colour of the smallest." if labels.is_multi_label else ""


def _extract_submatrix(graph: Graph, row_nodes: np.ndarray, column_nodes: np.ndarray) -> sp.csr_array:
    """Return a block of the adjacency matrix without materializing the matrix. The block may contain self-loops."""
    if graph.groups is not None:
        row_nodes = graph.groups[row_nodes]
        column_nodes = graph.groups[column_nodes]
    selected_rows = graph.group_adjacency[row_nodes]
    return selected_rows[:, column_nodes].sorted_indices()
