"""The specification of a figure, and the cache of rendered figures."""

import functools
import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from taxograph.report.plotting.plot_type import PlotType
from taxograph.utils.filesystem import get_cache_directory, write_text
lazy from taxograph.report.plotting.render import render_svg

PLOTTING_DIRECTORY = Path(__file__).parents[1] / "plotting"
PLOTTING_LIBRARIES = ("matplotlib", "networkx", "scikit-learn", "hanta")


@dataclass(frozen=True)
class FigureSpec:
    """The inputs that determine one figure.

    Attributes
    ----------
    name : str
        The stem of the figure's file name.
    title, caption : str
    plot_type : PlotType
    data : dict
        The keyword arguments of the plot function: JSON values and numeric arrays.
    """

    name: str
    title: str
    caption: str
    plot_type: PlotType
    data: dict[str, Any]

    def to_svg(self) -> str:
        """Return the figure's SVG source. It is cached by `data`, the plotting code and the library versions."""
        key_json = json.dumps([_get_plotting_version(), self.name, self.plot_type, self.data], default=_hash_array)
        cache_path = get_cache_directory("figures") / f"{hashlib.sha256(key_json.encode()).hexdigest()}.svg"
        with suppress(OSError, ElementTree.ParseError):
            cached_bytes = cache_path.read_bytes()
            ElementTree.fromstring(cached_bytes)  # rejects a truncated or corrupt file
            return cached_bytes.decode()
        svg = render_svg(self.plot_type, self.data, format_creator(self.name))
        with suppress(OSError):
            write_text(cache_path, svg)
        return svg


def format_creator(name: str) -> str:
    """Return the SVG metadata that distinguishes the generated figure `name` from a user's file or a renamed copy."""
    return f"Taxograph figure ({name})"


def _hash_array(array: np.ndarray) -> list[Any]:
    return [array.dtype.str, array.shape, hashlib.sha256(array.tobytes()).hexdigest()]


@functools.cache
def _get_plotting_version() -> list[str]:
    source_paths = sorted(PLOTTING_DIRECTORY.glob("*.py"))
    source_hash = hashlib.sha256(b"".join(path.read_bytes() for path in source_paths)).hexdigest()
    return [source_hash, *map(version, PLOTTING_LIBRARIES)]
