"""Recall against the number of records read."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from taxograph.report.plotting.style import ACCENT_COLOR, MUTED_COLOR, create_figure, get_color


def plot_recall_curves(curves: list[dict[str, Any]], is_complete: bool) -> Figure:
    """Plot the includes found against the records read.

    Parameters
    ----------
    curves : list of dict
        Each has `include_positions`, `read_count` and `stop_index`, which may be None.
    is_complete : bool
        Whether each curve contains every include, so that the vertical axis can show recall instead of a count.
    """
    figure, axes = create_figure(3, left_margin=0.5)
    for index, curve in enumerate(curves):
        read_counts = np.array([0, *(position + 1 for position in curve["include_positions"]), curve["read_count"]])
        include_count = len(curve["include_positions"])
        heights = np.append(np.arange(include_count + 1), include_count) / (include_count if is_complete else 1)
        is_first = index == 0
        label = "ranked order" if is_first else None
        axes.step(read_counts, heights, where="post", color=ACCENT_COLOR, linewidth=1.2, alpha=0.8, label=label)
        if (stop_index := curve["stop_index"]) is not None:
            stop_height = heights[np.searchsorted(read_counts, stop_index, side="right") - 1]
            label = "stopping rule" if is_first else None
            axes.plot(stop_index, stop_height, "o", color=get_color(1), markersize=5, zorder=3, label=label)
    axes.set(xlabel="records read", ylabel="recall" if is_complete else "includes found")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    axes.grid(axis="y")
    if is_complete:
        axes.plot([0, curves[0]["read_count"]], [0, 1], color=MUTED_COLOR, linewidth=0.8, ls="--", label="random order")
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.legend(loc="lower right")
    else:
        axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlim=(0, None), ylim=(0, None))
    return figure
