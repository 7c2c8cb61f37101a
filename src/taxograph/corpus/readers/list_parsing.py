"""Parsing and serialization of list cells (authors, categories, keywords). Each cell is parsed independently."""

import ast
import contextlib
import json
import re
from collections.abc import Mapping
from typing import Any

from taxograph.corpus.formats.cells import SEQUENCE_TYPES, format_cell, normalize_text
from taxograph.corpus.readers.author_names import (
    AUTHOR_PLACEHOLDERS,
    is_initials_last_list,
    normalize_author_name,
    split_authors,
)
from taxograph.corpus.readers.text_cleaning import MISSING_VALUE_STRINGS, is_placeholder, remove_markup
from taxograph.corpus.schema import PREDICTED_TAG_PREFIX

_ARXIV_CATEGORY_PATTERN = re.compile(r"[a-z-]+\.[A-Za-z-]{2,}|[a-z]+-(ph|th|ex|lat|qc)")
_ADJACENT_STRINGS_PATTERN = re.compile(r"(?<=[^,\s]['\"])\s+(?=['\"])")
_UNPARENTHESIZED_COMMA_PATTERN = re.compile(r",(?![^()]{0,200}\))")
_LITERAL_ERRORS = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError)
_ITEM_NAME_KEYS = ("name", "literal", "tag", "term", "display_name", "author")
_CSL_NAME_KEYS = ("given", "dropping-particle", "non-dropping-particle", "family", "suffix")


def parse_list_cell(cell: Any, column: str) -> list[str]:
    """Convert a cell to a list of strings.

    Parameters
    ----------
    cell : object
        A sequence, a set, a mapping that describes one item, or text with delimited items.
    column : {"authors", "categories", "keywords", "identifiers"}
        The corpus column, which selects the delimiters and the normalization.

    Returns
    -------
    list of str
        The distinct non-empty items, in order of first occurrence.
    """
    if isinstance(cell, SEQUENCE_TYPES):
        items = cell
    elif isinstance(cell, set | frozenset):
        items = sorted(cell, key=str)
    elif isinstance(cell, Mapping):
        items = [cell]
    else:
        text = format_cell(cell).strip()
        # An entity ends with a semicolon, so it is decoded before the text is split.
        items = _split_items(text if column == "identifiers" else remove_markup(text), column)
    values = [normalize_text(item if type(item) is str else _format_item(item)) for item in items]
    if column != "identifiers":
        values = list(map(remove_markup, values))
    if column == "authors":
        names = map(normalize_author_name, values)
        values = [name for name in names if name not in AUTHOR_PLACEHOLDERS and not is_placeholder(name)]
    else:
        values = [value for value in values if not is_predicted_tag(value)]
    distinct_values = list(dict.fromkeys(filter(None, values)))
    # Among other keywords, "NA" is an abbreviation.
    return [] if MISSING_VALUE_STRINGS.issuperset(distinct_values) else distinct_values


def is_predicted_tag(tag: str) -> bool:
    """Return whether `tag` is a prediction from `taxograph export`, which is neither a keyword nor a label."""
    return tag[: len(PREDICTED_TAG_PREFIX)].lower() == PREDICTED_TAG_PREFIX


def format_list_cell(values: list[str], column: str) -> str:
    """Serialize `values` as text that `parse_list_cell` inverts for the corpus column `column`."""
    joined = "; ".join(values)
    # A trailing semicolon prevents a single value from being split at another delimiter.
    for text in (joined, f"{joined};"):
        if parse_list_cell(text, column) == list(values):
            return text
    return json.dumps(list(values), ensure_ascii=False)


def _format_item(item: Any) -> str:
    if isinstance(item, Mapping):  # CSL JSON and similar schemas
        name = next(filter(None, map(item.get, _ITEM_NAME_KEYS)), None)
        return _format_item(name) if name else " ".join(format_cell(item.get(key)) for key in _CSL_NAME_KEYS)
    if isinstance(item, SEQUENCE_TYPES):
        return ", ".join(map(format_cell, item))
    return format_cell(item)


def _split_items(text: str, column: str) -> list[Any]:
    if text in MISSING_VALUE_STRINGS:
        return []
    if text.startswith("[") and text.endswith("]"):
        items = parse_list_literal(text)
        if items is not None:
            return items
    for delimiter in ";|":
        if delimiter in text:
            items = text.split(delimiter)
            # PubMed appends a group to the personal authors: "King AB, Roe AC; The Swift Study Group."
            if column == "authors" and "," in items[0] and is_initials_last_list(items[0]):
                return [*items[0].split(","), *items[1:-1], items[-1].removesuffix(".")]
            return items
    if column == "authors":
        return split_authors(normalize_text(text).removesuffix(" and"))  # Rayyan can end a list with "and"
    if column == "categories" and all(map(_ARXIV_CATEGORY_PATTERN.fullmatch, text.split())):
        return text.split()
    return _UNPARENTHESIZED_COMMA_PATTERN.split(text) if "," in text else text.splitlines()


def parse_list_literal(text: str) -> list[Any] | None:
    """Parse a JSON array or the repr of a Python list or NumPy array. Return None if `text` is none of these."""
    with contextlib.suppress(*_LITERAL_ERRORS):
        return list(json.loads(text))
    with contextlib.suppress(*_LITERAL_ERRORS):
        # NumPy omits the commas, and Python would concatenate the adjacent string literals.
        return list(ast.literal_eval(_ADJACENT_STRINGS_PATTERN.sub(",", text)))
    return None
