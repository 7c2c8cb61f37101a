"""Parsing of the cells that hold a single value: text, ids, labels and splits."""

import contextlib
import json
import unicodedata
from typing import Any

from taxograph.corpus.formats.cells import SEQUENCE_TYPES, format_cell, normalize_column_name
from taxograph.corpus.readers.label_tags import split_label_tags
from taxograph.corpus.readers.list_parsing import is_predicted_tag, parse_list_cell, parse_list_literal
from taxograph.corpus.readers.text_cleaning import MISSING_VALUE_STRINGS
from taxograph.corpus.schema import PARTITION_ALIASES, PREDICTED_TAG_PREFIX
from taxograph.utils.exceptions import InputError

_SCREENING_LABELS = {
    **dict.fromkeys(["1", "1.0", "true", "yes", "include", "included", "relevant"], "include"),
    **dict.fromkeys(["0", "0.0", "false", "no", "exclude", "excluded", "irrelevant"], "exclude"),
    **dict.fromkeys(["-1", "-1.0"], ""),
}
_MAX_DISPLAYED_CHARACTERS = 40


def parse_text(cell: Any) -> str:
    """Return `cell` as text without surrounding whitespace."""
    text = cell if type(cell) is str else format_cell(cell)
    return text.strip()


def parse_nullable_text(cell: Any) -> str:
    """Return `parse_text(cell)`, or "" for a missing value such as "NA"."""
    text = parse_text(cell)
    return "" if text in MISSING_VALUE_STRINGS else text


def parse_inverted_index(cell: Any) -> str:
    """Return the text of an OpenAlex abstract, which maps each word to its positions, or "" if `cell` is not one."""
    with contextlib.suppress(ValueError, TypeError, AttributeError, RecursionError):
        index = json.loads(cell) if isinstance(cell, str) else cell
        words = {position: word for word, positions in index.items() for position in positions}
        return " ".join(words[position] for position in sorted(words))
    return ""


def parse_label(cell: Any) -> str:
    """Return the label cell for a text, a list or a list literal, without predicted tags."""
    label = unicodedata.normalize("NFC", parse_text(cell))
    items = cell if isinstance(cell, SEQUENCE_TYPES) else None
    if items is None and (label == "[]" or (label.startswith(("['", '["')) and label.endswith("]"))):
        items = parse_list_literal(label)
    if items is not None:
        names = [unicodedata.normalize("NFC", parse_text(item)) for item in items]
        names = [name for name in dict.fromkeys(names) if name and not is_predicted_tag(name)]
        # JSON distinguishes two items from one name with a semicolon, which "a; b" is under data.task=single_label.
        is_ambiguous = len(names) > 1 or ";" in "".join(names)
        return json.dumps(names, ensure_ascii=False) if is_ambiguous else "".join(names)
    if PREDICTED_TAG_PREFIX not in label.lower():
        return label
    return ";".join(part for part in label.split(";") if not is_predicted_tag(part.strip())).strip()


def parse_screening_label(cell: Any) -> str:
    """Convert ASReview's 1, 0 and -1 to "include", "exclude" and ""."""
    label = parse_label(parse_nullable_text(cell))
    return _SCREENING_LABELS.get(label.lower(), label)


def parse_label_tags(cell: Any, source_column: Any) -> str:
    """Serialize the tags as "a; b;". The trailing semicolon makes `apply_labels` select the tags that are classes."""
    if normalize_column_name(source_column) == "manualtags":
        # Zotero delimits tags with semicolons only, so a single tag must not be split at its commas.
        cell = f"{parse_text(cell)};"
    class_names, other_tags = split_label_tags(parse_list_cell(cell, "keywords"))
    return " ".join(f"{tag};" for tag in class_names or other_tags)


def parse_partition(cell: Any) -> str:
    """Return "train", "val", "test" or ""."""
    text = parse_nullable_text(cell)
    if text and text.lower() not in PARTITION_ALIASES:
        raise InputError(
            f"the split {text[:_MAX_DISPLAYED_CHARACTERS]!r} is not train, val or test. "
            f"Correct it, or {_format_ignore_hint('split')}."
        )
    return PARTITION_ALIASES.get(text.lower(), "")


def _format_ignore_hint(corpus_column: str) -> str:
    return f'ignore the column (data.columns: {{{corpus_column}: ""}}, or `import --column {corpus_column}=`)'
