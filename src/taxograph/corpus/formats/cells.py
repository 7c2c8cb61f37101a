"""Conversion of cells and column names to text, and escaping against spreadsheet formula injection."""

import re
import unicodedata
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

SEQUENCE_TYPES = (list, tuple, np.ndarray)

# A signed number or a single sign is not executable and is a common label, so it does not match.
# Leading apostrophes match, so that escaping is reversible for text that already starts with one.
_FORMULA_PATTERN = re.compile(r"'*(?![+-](\d+(\.\d+)?)?\Z)([\t\r]|\s*[-=+@－＝＋＠])")


def escape_formula(text: str) -> str:
    """Prefix `text` with an apostrophe if a spreadsheet would evaluate it as a formula."""
    return f"'{text}" if _FORMULA_PATTERN.match(text) else text


def unescape_formula(text: str) -> str:
    """Invert `escape_formula`."""
    return text[1:] if text.startswith("'") and _FORMULA_PATTERN.match(text) else text


def decode_cell(text: str) -> str:
    """Apply `unescape_formula`, and unwrap ``="0123"``, with which exporters make a spreadsheet keep a cell as text."""
    if text.startswith('="') and text.endswith('"') and text.count('"') == 2:
        return text[2:-1]
    return unescape_formula(text)


def format_cell(cell: Any) -> str:
    """Convert `cell` to text: "" for a missing value, "7" for 7.0, and "a; b" for a sequence."""
    if isinstance(cell, str):
        return str(cell)
    if isinstance(cell, bytes):
        return cell.decode()
    if isinstance(cell, SEQUENCE_TYPES):
        return "; ".join(map(format_cell, cell))
    if not isinstance(cell, Mapping) and pd.isna(cell):
        return ""
    if isinstance(cell, float | np.floating) and float(cell).is_integer():
        return str(int(cell))
    return str(cell)


def normalize_column_name(name: Any) -> str:
    """Return a comparison key for `name` that ignores case, whitespace and punctuation."""
    return re.sub(r"[\W_]+", "", str(name).casefold()) or str(name).strip()


def normalize_text(text: str) -> str:
    """Collapse the whitespace in `text` to single spaces, and apply Unicode NFC normalization."""
    return unicodedata.normalize("NFC", " ".join(text.split()))
