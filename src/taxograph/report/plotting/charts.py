"""Bar charts, line charts and the confusion matrix."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from taxograph.report.plotting.style import (
    ACCENT_COLOR,
    FIGURE_WIDTH,
    MARKERS,
    MUTED_COLOR,
    ROW_HEIGHT,
    TEXT_COLOR,
    create_figure,
    get_color,
)
from taxograph.report.plotting.text_layout import estimate_text_width, format_label

type NamedCounts = list[tuple[str, int]]

MAX_DATE_TICK_COUNT = 6
POINTS_PER_INCH = 72
CONFUSION_COLORMAP = LinearSegmentedColormap.from_list("confusion", ["#e9f1f5", "#6fa5bf", "#174a63"])


def plot_bars(counts: NamedCounts) -> Figure:
    """Plot one horizontal bar for each (name, count) in `counts`."""
    label_width = estimate_text_width([format_label(name) for name, _ in counts])
    figure, axes = create_figure(ROW_HEIGHT * len(counts), left_margin=label_width)
    draw_bars(axes, counts, len(counts))
    return figure


def draw_bars(axes: Axes, counts: NamedCounts, row_count: int, color: str = ACCENT_COLOR) -> None:
    """Draw `counts` in the first of `row_count` rows of `axes`. Each bar is annotated, so the axis is hidden."""
    values = [count for _, count in counts]
    max_value = max([1, *values])
    axes.barh(range(len(counts)), values, height=0.68, color=color)
    for row, (name, count) in enumerate(counts):
        axes.text(-0.03 * max_value, row, format_label(name), ha="right", va="center")
        axes.text(count + 0.02 * max_value, row, f"{count:,}", va="center", color=MUTED_COLOR, size=8)
    axes.set(xlim=(0, 1.14 * max_value), ylim=(row_count - 0.5, -0.5))
    axes.set_axis_off()


def plot_timeline(counts: NamedCounts) -> Figure:
    """Plot one vertical bar for each (period, document count) in `counts`."""
    figure, axes = create_figure(2.4, left_margin=0.5)
    periods, values = zip(*counts, strict=True)
    axes.bar(range(len(values)), values, color=ACCENT_COLOR)
    tick_stride = math.ceil(len(periods) / MAX_DATE_TICK_COUNT)
    axes.set_xticks(range(0, len(periods), tick_stride), periods[::tick_stride])
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.set_ylabel("documents")
    axes.grid(axis="y")
    return figure


def plot_noise_curves(curves: dict[str, np.ndarray], metric_title: str) -> Figure:
    """Plot a metric against the noise ratio.

    Parameters
    ----------
    curves : dict
        By model name, an array of shape (ratio_count, 3): the ratio, the mean and the standard deviation.
    metric_title : str
    """
    figure, axes = create_figure(3, left_margin=0.5)
    for index, (model_name, curve) in enumerate(curves.items()):
        ratios, means, stds = curve.T
        color = get_color(index)
        marker = MARKERS[index % len(MARKERS)]
        axes.plot(ratios, means, color=color, marker=marker, markersize=4, label=format_label(model_name))
        axes.fill_between(ratios, means - stds, means + stds, color=color, alpha=0.12, linewidth=0)
    axes.set(xlabel="training labels replaced by another class", ylabel=f"{metric_title} (%)", ylim=(0, 100))
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.grid(axis="y")
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.17), ncols=2)
    return figure


def plot_grouped_bars(scores: list[tuple[str, str, float, float]], metric_title: str) -> Figure:
    """Plot one group of bars per model. `scores` holds (model name, series name, mean, standard deviation)."""
    model_names = list(dict.fromkeys(score[0] for score in scores))
    series_names = list(dict.fromkeys(score[1] for score in scores))
    tick_labels = list(map(format_label, model_names))
    group_spacing = len(series_names) + 0.7
    height = ROW_HEIGHT * group_spacing * len(model_names)
    figure, axes = create_figure(height, left_margin=estimate_text_width(tick_labels))
    for series_index, series_name in enumerate(series_names):
        bars = [
            (group_spacing * model_names.index(model_name) + series_index, mean, std)
            for model_name, score_series, mean, std in scores
            if score_series == series_name
        ]
        positions, means, stds = np.array(bars).T
        color = get_color(series_index)
        label = format_label(series_name)
        axes.barh(positions, means, 0.9, xerr=stds, color=color, label=label, error_kw={"linewidth": 0.8})
    axes.set_yticks(group_spacing * np.arange(len(model_names)) + (len(series_names) - 1) / 2, tick_labels)
    axes.set(xlabel=f"{metric_title} (%)", xlim=(0, 100))
    axes.invert_yaxis()
    axes.grid(axis="x")
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2)
    return figure


def plot_confusion_matrix(class_names: list[str], counts: np.ndarray) -> Figure:
    """Plot `counts`, of shape (class_count, class_count), with each cell colored by its fraction of the row total."""
    class_count = len(class_names)
    tick_labels = [format_label(name, 26) for name in class_names]
    available_width = FIGURE_WIDTH - estimate_text_width(tick_labels)
    size = max(ROW_HEIGHT * class_count, min(0.5 * class_count, available_width))
    figure, axes = create_figure(size, size)
    rows, columns = counts.nonzero()
    row_totals = counts.sum(axis=1)
    fractions = counts[rows, columns] / row_totals[rows]
    axes.bar(columns, 0.94, 0.94, rows - 0.47, color=CONFUSION_COLORMAP(fractions))
    cell_points = POINTS_PER_INCH * size / class_count
    for row, column, fraction in zip(rows, columns, fractions, strict=True):
        text = str(counts[row, column])
        font_size = min(8, 1.4 * cell_points / len(text))
        color = "white" if fraction > 0.55 else TEXT_COLOR
        axes.text(int(column), int(row), text, ha="center", va="center", size=font_size, color=color, in_layout=False)
    axes.set_xticks(range(class_count), tick_labels, rotation=55, ha="right", va="center", rotation_mode="anchor")
    axes.set_yticks(range(class_count), tick_labels)
    axes.set(xlim=(-0.5, class_count - 0.5), ylim=(class_count - 0.5, -0.5), xlabel="predicted", ylabel="true")
    axes.grid()
    return figure
