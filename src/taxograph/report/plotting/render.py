"""Rendering a plot as SVG."""

import io
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure

from taxograph.report.plotting.charts import (
    plot_bars,
    plot_confusion_matrix,
    plot_grouped_bars,
    plot_noise_curves,
    plot_timeline,
)
from taxograph.report.plotting.plot_type import PlotType
from taxograph.report.plotting.recall_curves import plot_recall_curves
from taxograph.report.plotting.scatter import plot_graph_layout, plot_tsne
from taxograph.report.plotting.style import RC_PARAMS
from taxograph.report.plotting.taxonomy_tree import plot_taxonomy_tree
from taxograph.report.plotting.word_frequencies import plot_nouns_and_verbs

PLOT_FUNCTIONS: dict[PlotType, Callable[..., Figure]] = {
    PlotType.BARS: plot_bars,
    PlotType.CONFUSION_MATRIX: plot_confusion_matrix,
    PlotType.GRAPH_LAYOUT: plot_graph_layout,
    PlotType.GROUPED_BARS: plot_grouped_bars,
    PlotType.NOISE_CURVES: plot_noise_curves,
    PlotType.NOUNS_AND_VERBS: plot_nouns_and_verbs,
    PlotType.RECALL_CURVES: plot_recall_curves,
    PlotType.TAXONOMY_TREE: plot_taxonomy_tree,
    PlotType.TIMELINE: plot_timeline,
    PlotType.TSNE: plot_tsne,
}


def render_svg(plot_type: PlotType, data: dict[str, Any], creator: str) -> str:
    """Render one plot deterministically, and return its SVG source.

    Parameters
    ----------
    plot_type : PlotType
    data : dict
        The keyword arguments of the plot function.
    creator : str
        The value of the SVG's Creator metadata.
    """
    buffer = io.StringIO()
    with matplotlib.style.context(["default", RC_PARAMS]), warnings.catch_warnings():
        # Matplotlib's font only measures the text. The viewer's fonts supply the glyphs.
        warnings.filterwarnings("ignore", message="Glyph .* missing from")
        figure = PLOT_FUNCTIONS[plot_type](**data)
        figure.savefig(buffer, format="svg", bbox_inches="tight", metadata={"Date": None, "Creator": creator})
    return buffer.getvalue()
