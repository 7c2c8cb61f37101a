"""Detection of unread columns that appear to hold titles or texts."""

import logging

import pandas as pd

from taxograph.corpus.formats.cells import format_cell, normalize_column_name
from taxograph.corpus.readers.column_mapping import ColumnMapping
from taxograph.corpus.readers.column_names import METADATA_NAME_PARTS, parse_names
from taxograph.utils.exceptions import InputError

logger = logging.getLogger(__name__)

_SAMPLE_ROWS = 200
_MIN_TITLE_WORDS = 4
_MIN_TEXT_WORDS = 7
_MIN_ABSTRACT_WORDS = 30
_ANNOTATION_NAME_PARTS = parse_names("note, comment, reason, remark, similar, evidence, explanation")


def check_unread_columns(
    table: pd.DataFrame, corpus: pd.DataFrame, mapping: ColumnMapping, source: str, *, strict: bool
) -> None:
    """Log or refuse an unread column of `table` that appears to hold what `corpus` lacks.

    Parameters
    ----------
    table : DataFrame
        The raw table.
    corpus : DataFrame
        The corpus table that was read from `table`.
    mapping : ColumnMapping
        The columns of `table` that were read.
    source : str
        The origin of `table`, for messages.
    strict : bool
        Whether to raise InputError if a table that is not bibliographic has such a column and no text column.
    """
    for name in mapping.publisher_class_columns:
        logger.warning(
            f"{source}: the column {name!r} is treated as the publisher's classification and is not read. "
            f"If it holds your labels, use {_format_override_hint('label', name)}."
        )
    has_text = bool(corpus["text"].ne("").any())
    if "text" in mapping.overridden_columns and "title" in mapping.overridden_columns:
        return
    if not has_text:
        corpus_column = "text"
        min_words = _MIN_ABSTRACT_WORDS if mapping.is_bibliographic else _MIN_TEXT_WORDS
    elif not corpus["title"].ne("").any():
        corpus_column = "title"
        min_words = _MIN_TITLE_WORDS
    elif not mapping.is_bibliographic:
        corpus_column = "text"
        min_words = _MIN_ABSTRACT_WORDS
    else:
        return
    word_counts = _count_unread_words(table, mapping)
    candidates = [name for name, word_count in word_counts.items() if word_count >= min_words]
    if not candidates or corpus_column in mapping.overridden_columns:
        return
    name = max(candidates, key=word_counts.__getitem__)
    message = (
        f"{source}: the column {name!r} appears to hold {corpus_column}s, and its name is unknown. "
        f"Read it with {_format_override_hint(corpus_column, name)}"
    )
    is_annotation = any(part in normalize_column_name(name) for part in _ANNOTATION_NAME_PARTS)
    if strict and "text" not in mapping.source_indices and not mapping.is_bibliographic and not is_annotation:
        raise InputError(f"{message}, or read only the titles with `--column text=`.")
    logger.warning(f"{message}.")


def _count_unread_words(table: pd.DataFrame, mapping: ColumnMapping) -> dict[str, float]:
    """Return the mean number of words in the non-empty cells of each unread column with mostly distinct values."""
    read_indices = {index for indices in mapping.source_indices.values() for index in indices}
    word_counts = {}
    for index, name in enumerate(map(str, table.columns)):
        if index in read_indices or any(part in normalize_column_name(name) for part in METADATA_NAME_PARTS):
            continue
        cells = table.iloc[:_SAMPLE_ROWS, index].tolist()
        texts = [format_cell(cell) for cell in cells if isinstance(cell, str) and cell.strip()]
        if 2 * len(set(texts)) > len(texts):
            word_counts[name] = sum(len(text.split()) for text in texts) / len(texts)
    return word_counts


def _format_override_hint(corpus_column: str, name: str) -> str:
    return f'data.columns: {{{corpus_column}: "{name}"}} or `import --column "{corpus_column}={name}"`'
