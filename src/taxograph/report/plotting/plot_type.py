"""The identifiers of the plot functions. This module does not import matplotlib."""

from enum import StrEnum, auto


class PlotType(StrEnum):
    """A plot function that `render_svg` can call."""

    BARS = auto()
    CONFUSION_MATRIX = auto()
    GRAPH_LAYOUT = auto()
    GROUPED_BARS = auto()
    NOISE_CURVES = auto()
    NOUNS_AND_VERBS = auto()
    RECALL_CURVES = auto()
    TAXONOMY_TREE = auto()
    TIMELINE = auto()
    TSNE = auto()
