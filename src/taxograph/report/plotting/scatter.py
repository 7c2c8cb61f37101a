"""Scatter plots of documents, colored by class: graph layouts and t-SNE projections."""

import itertools
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits
lazy import networkx
lazy from sklearn.manifold import TSNE

from taxograph.report.plotting.style import FIGURE_WIDTH, MARKERS, MUTED_COLOR, PALETTE, create_figure
from taxograph.report.plotting.text_layout import estimate_text_width, format_label

FIGURE_HEIGHT = 4.2  # inches
ISOLATED_NODES_PER_ROW = 40
CLASS_STYLES = [{"marker": marker, "color": color} for marker, color in itertools.product(MARKERS, PALETTE)]
OTHER_CLASSES_STYLE = {"marker": "o", "color": "#aab3ba"}
UNLABELED_STYLE = {"marker": "o", "color": "white", "markeredgecolor": "#8b969e", "zorder": 1}


def plot_graph_layout(
    edges: np.ndarray, max_edge_count: int, class_indices: np.ndarray, class_names: list[str]
) -> Figure:
    """Plot a graph with a ForceAtlas2 layout.

    Parameters
    ----------
    edges : ndarray of int, shape (edge_count, 2)
    max_edge_count : int
        The size of the random sample of edges to draw. The layout uses all edges.
    class_indices : ndarray of int, shape (node_count,)
        Indices into `class_names`; negative for an unlabeled document.
    class_names : list of str
        By descending class size.
    """
    figure, axes = create_figure(FIGURE_HEIGHT)
    points = _compute_layout(edges, _get_alphabetical_ranks(class_indices, class_names))
    edge_order = np.random.default_rng(0).permutation(len(edges))
    drawn_edges = edges[edge_order[:max_edge_count]]
    # One polyline with NaN separators yields a much smaller SVG than one line per edge.
    separators = np.full((len(drawn_edges), 1, 2), np.nan)
    polyline = np.concatenate([points[drawn_edges], separators], axis=1).reshape(-1, 2)
    line_weight = float(np.clip(9 / np.sqrt(len(drawn_edges) + 1), 0.18, 0.7))
    axes.plot(*polyline.T, color=MUTED_COLOR, linewidth=line_weight, alpha=line_weight, zorder=0)
    _draw_points(axes, points, class_indices, class_names)
    return figure


def plot_tsne(vectors: np.ndarray, class_indices: np.ndarray, class_names: list[str]) -> Figure:
    """Plot a two-dimensional t-SNE projection.

    Parameters
    ----------
    vectors : ndarray of shape (point_count, dimension)
    class_indices : ndarray of int, shape (point_count,)
        Indices into `class_names`; negative for an unlabeled document.
    class_names : list of str
        By descending class size.
    """
    figure, axes = create_figure(FIGURE_HEIGHT)
    # Constructing TSNE triggers the lazy import. threadpool_limits affects only libraries that are already loaded.
    tsne = TSNE(perplexity=min(30, (len(vectors) - 1) / 3), init="random", max_iter=500, random_state=0)
    with threadpool_limits(1):  # the summation order, and so the result, depends on the thread count
        points = tsne.fit_transform(vectors)
    _draw_points(axes, points, class_indices, class_names)
    return figure


def _get_alphabetical_ranks(class_indices: np.ndarray, class_names: list[str]) -> list[int]:
    """Return the alphabetical rank of each document's class, or -1 for an unlabeled document."""
    sorted_indices = sorted(range(len(class_names)), key=class_names.__getitem__)
    rank_by_index = {class_index: rank for rank, class_index in enumerate(sorted_indices)}
    return [rank_by_index.get(class_index, -1) for class_index in class_indices.tolist()]


def _compute_layout(edges: np.ndarray, sort_keys: list[int]) -> np.ndarray:
    """Return coordinates of shape (node_count, 2).

    Connected nodes fill the unit square. Isolated nodes form rows below it, ordered by `sort_keys`.
    """
    points = np.zeros((len(sort_keys), 2))
    graph = networkx.Graph(edges.tolist())
    if len(graph):
        with threadpool_limits(1):
            layout = networkx.forceatlas2_layout(graph, max_iter=150, strong_gravity=True, gravity=0.3, seed=0)
        coordinates = np.array(list(layout.values()))
        extents = np.maximum(np.ptp(coordinates, axis=0), 1e-9)
        points[list(layout)] = (coordinates - coordinates.min(axis=0)) / extents
    isolated_nodes = sorted(set(range(len(sort_keys))) - set(graph), key=lambda node: (sort_keys[node], node))
    rows, columns = np.divmod(np.arange(len(isolated_nodes)), ISOLATED_NODES_PER_ROW)
    points[isolated_nodes] = np.column_stack([columns / (ISOLATED_NODES_PER_ROW - 1), -0.08 - 0.035 * rows])
    return points


def _draw_points(axes: Axes, points: np.ndarray, class_indices: np.ndarray, class_names: list[str]) -> None:
    """Draw `points` with a legend. A class's style depends only on its index, so it is equal in all figures."""
    series: list[tuple[str, np.ndarray, dict[str, Any]]] = []
    for class_index, class_name in enumerate(class_names[: len(CLASS_STYLES)]):
        series.append((format_label(class_name, 30), class_indices == class_index, CLASS_STYLES[class_index]))
    series.append(("(smaller classes)", class_indices >= len(CLASS_STYLES), OTHER_CLASSES_STYLE))
    series.append(("(unlabelled)", class_indices < 0, UNLABELED_STYLE))

    marker_size = 5.5 if len(points) < 500 else 3.8
    base_style: dict[str, Any] = {"markersize": marker_size, "markeredgewidth": 0.4, "markeredgecolor": "white"}
    legend_labels = []
    legend_handles = []
    for label, mask, style in series:
        if mask.any():
            legend_handles += axes.plot(*points[mask].T, linestyle="", **(base_style | style))
            legend_labels.append(label)
    axes.margins(0.03)
    axes.set_axis_off()
    legend_column_width = 0.9 * estimate_text_width(legend_labels) + 0.35
    axes.legend(
        legend_handles,
        legend_labels,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        ncols=max(2, int(FIGURE_WIDTH // legend_column_width)),
        fontsize=8,
        handletextpad=0.1,
        columnspacing=0.6,
        labelspacing=0.35,
        markerscale=6.5 / marker_size,
    )
