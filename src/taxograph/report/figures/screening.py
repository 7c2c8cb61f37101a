"""The figure of a screening review."""

from collections.abc import Iterator

from taxograph.report.contents import Contents
from taxograph.report.figures.figure_spec import FigureSpec
from taxograph.report.plotting.plot_type import PlotType


def iter_screening_figures(contents: Contents) -> Iterator[FigureSpec]:
    """Yield the recall curve of the simulations, or of the review in progress, if there is one."""
    if not contents.screening or not contents.screening["curves"]:
        return
    is_simulation = "simulation" in contents.screening["metrics"]
    if is_simulation:
        title = "Recall curve"
        caption = (
            "One curve per simulation, with a random include and exclude as priors. A marker is the stopping point."
        )
    else:
        title = "Cumulative includes"
        caption = "The count of includes among the ranked records, in reading order. Priors are omitted."
    data = {"curves": contents.screening["curves"], "is_complete": is_simulation}
    yield FigureSpec("recall", title, caption, PlotType.RECALL_CURVES, data)
