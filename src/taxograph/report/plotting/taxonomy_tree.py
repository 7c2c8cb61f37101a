"""A left-to-right tree diagram of the taxonomy, with one row per leaf."""

from collections import defaultdict

import numpy as np
from matplotlib.figure import Figure

from taxograph.report.plotting.style import MUTED_COLOR, create_figure, get_color
from taxograph.report.plotting.text_layout import estimate_text_width, format_label

type NodePath = tuple[str, ...]
type NodeCounts = tuple[NodePath, int, int]  # the path from the top level, the labeled count and the predicted count

LEAF_HEIGHT = 0.25  # inches
LEVEL_GAP = 0.3  # inches
MAX_INNER_LABEL_COLUMNS = 24


def plot_taxonomy_tree(leaves: list[NodeCounts], parents: list[NodeCounts]) -> Figure:
    """Plot the tree whose `leaves` are in display order. `parents` are the inner nodes that have documents."""
    node_rows = _compute_inner_node_rows([path for path, *_ in leaves])
    inner_labels = {path: format_label(path[-1], MAX_INNER_LABEL_COLUMNS) for path in node_rows if path}
    for path, labeled_count, predicted_count in parents:
        if path in inner_labels:
            inner_labels[path] += f" ({_format_counts(labeled_count, predicted_count)})"
    level_ends = _compute_level_ends(inner_labels)
    top_level_names = dict.fromkeys(path[0] for path, *_ in leaves if len(path) > 1)
    colors = {name: get_color(index) for index, name in enumerate(top_level_names)}
    width = level_ends[-1] + LEVEL_GAP
    figure, axes = create_figure(LEAF_HEIGHT * len(leaves), width)

    def draw_edge(path: NodePath, row: float, end_x: float) -> None:
        """Draw a smoothstep curve from the parent of `path` to `row`, and extend it horizontally to `end_x`."""
        steps = np.linspace(0, 1, 16)
        parent_row = node_rows[path[:-1]]
        x = level_ends[len(path) - 1] + LEVEL_GAP * steps
        y = parent_row + (row - parent_row) * (3 - 2 * steps) * steps**2
        axes.plot([*x, end_x], [*y, row], color=colors.get(path[0], MUTED_COLOR), linewidth=1, clip_on=False)

    for path, center_row in node_rows.items():
        if not path:
            continue  # the root has no label and no parent
        draw_edge(path, center_row, level_ends[len(path)])
        label_x = level_ends[len(path) - 1] + LEVEL_GAP
        axes.text(label_x, center_row - 0.1, inner_labels[path], va="bottom", color=colors[path[0]], weight="bold")
    for row, (path, labeled_count, predicted_count) in enumerate(leaves):
        end_x = level_ends[len(path) - 1] + LEVEL_GAP
        draw_edge(path, row, end_x)
        counts = _format_counts(labeled_count, predicted_count)
        axes.text(end_x + 0.05, row, f"{format_label(path[-1])} ({counts})", va="center")
    axes.set(xlim=(0, width), ylim=(len(leaves) - 0.5, -0.5))
    axes.set_axis_off()
    return figure


def _format_counts(labeled_count: int, predicted_count: int) -> str:
    return f"{labeled_count:,} + {predicted_count:,} predicted" if predicted_count else f"{labeled_count:,}"


def _compute_inner_node_rows(leaf_paths: list[NodePath]) -> dict[NodePath, float]:
    """Return the row of each inner node, including the root: the midpoint of its first and last leaf."""
    leaf_rows: dict[NodePath, list[int]] = defaultdict(list)
    for row, path in enumerate(leaf_paths):
        for depth in range(len(path)):
            leaf_rows[path[:depth]].append(row)
    return {path: (rows[0] + rows[-1]) / 2 for path, rows in leaf_rows.items()}


def _compute_level_ends(inner_labels: dict[NodePath, str]) -> np.ndarray:
    """Return the x coordinate at which each depth ends. A depth is as wide as its longest label."""
    level_widths = [0.0]
    for depth in range(1, max(map(len, inner_labels), default=0) + 1):
        labels = [label for path, label in inner_labels.items() if len(path) == depth]
        level_widths.append(1.1 * estimate_text_width(labels) + LEVEL_GAP)
    return np.cumsum(level_widths)
