"""The colors, dimensions and matplotlib settings of all plots."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

FIGURE_WIDTH = 5.2  # inches: half of the page on a desktop screen, and legible on a mobile screen
ROW_HEIGHT = 0.19  # inches
TEXT_COLOR = "#1f2a33"
MUTED_COLOR = "#5d6b76"
AXIS_COLOR = "#d9dfe3"
ACCENT_COLOR = "#2f6f8f"
PALETTE = ("#2f6f8f", "#e08a1e", "#3f9d5b", "#cc4449", "#8a63b8", "#4cbccf", "#e47fb8", "#8a5a3c", "#a9ad2b", "#26313a")
MARKERS = "os^DvP"
RC_PARAMS: dict[Any, Any] = {
    "svg.fonttype": "none",  # emit text elements instead of paths, so that the viewer's fonts render any script
    "svg.hashsalt": "taxograph",
    "text.parse_math": False,
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Helvetica Neue", "Arial"],
    "text.color": TEXT_COLOR,
    "axes.edgecolor": AXIS_COLOR,
    "axes.labelcolor": MUTED_COLOR,
    "axes.titlesize": 9,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": "#edf0f2",
    "xtick.color": AXIS_COLOR,
    "ytick.color": AXIS_COLOR,
    "xtick.labelcolor": TEXT_COLOR,
    "ytick.labelcolor": TEXT_COLOR,
    "legend.frameon": False,
}


def create_figure(height: float, width: float = FIGURE_WIDTH, left_margin: float = 0) -> tuple[Figure, Axes]:
    """Create a figure with one Axes. `height`, `width` and `left_margin` are in inches.

    Labels may extend beyond the figure, because `render_svg` expands the bounding box to contain them.
    """
    figure = Figure(figsize=(width, height))
    return figure, figure.add_axes((left_margin / width, 0, 1 - left_margin / width, 1))


def get_color(index: int) -> str:
    """Return the color of series `index`, cycling through `PALETTE`."""
    return PALETTE[index % len(PALETTE)]
