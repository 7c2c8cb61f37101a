"""Conversion of files and Python objects to the corpus table, and of the corpus table to a file.

`read_corpus_with_report(path, columns)` returns the corpus table and a `ReadReport`, for `import` to print:
`report.format_columns()` states which column became which field, and `report.format_repairs()` counts the
repaired values by kind (it is empty if there are none). `read_corpus` logs the repairs instead.

`write_corpus` continues a `source_record` that exceeds a workbook cell in the columns `source_record_2`,
`source_record_3`, and so on. `column_mapping.is_corpus_column(name)` accepts every column that it writes.
"""

import functools
import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from taxograph.corpus import limits
from taxograph.corpus.formats.directory import read_directory
from taxograph.corpus.formats.embase import has_embase_row_layout, read_embase_rows
from taxograph.corpus.formats.reference_detection import detect_reference_reader, read_references
from taxograph.corpus.formats.registry import FORMATS_BY_SUFFIX, find_file_format
from taxograph.corpus.readers.column_mapping import (
    ColumnMapping,
    ColumnOverrides,
    get_column_aliases,
    infer_column_mapping,
)
from taxograph.corpus.readers.ids import UniqueIdAssigner, fill_missing_ids, find_ambiguous_hashes
from taxograph.corpus.readers.list_parsing import format_list_cell
from taxograph.corpus.readers.normalization import infer_column_day_first, normalize_table
from taxograph.corpus.readers.report import ReadReport
from taxograph.corpus.readers.unread_columns import check_unread_columns
from taxograph.corpus.schema import LIST_VALUED_COLUMNS
from taxograph.corpus.table_io import iter_raw_tables, write_sheet
from taxograph.utils.exceptions import InputError

logger = logging.getLogger(__name__)

_SOURCE_RECORD_PART_LENGTH = 16_000  # a cell holds 32,767 UTF-16 code units, and a character can take two

REFERENCE_READERS = {
    suffix: file_format.read_tables for suffix, file_format in FORMATS_BY_SUFFIX.items() if not file_format.is_tabular
}


def read_corpus(path: str | Path, columns: ColumnOverrides = None, *, optional: bool = False) -> pd.DataFrame:
    """Read a file or a directory of text files as the corpus table.

    Parameters
    ----------
    path : str or Path
        The input. The suffix of a file selects its format.
    columns : mapping of str to str, optional
        Maps a corpus column to its name in the file, or to "" to ignore it.
    optional : bool, default False
        Whether to ignore names in `columns` that the file lacks, instead of raising InputError.

    Returns
    -------
    DataFrame
        One row per document, in file order, with unique ids.
    """
    [corpus] = read_corpus_chunks(path, columns, rows=None, optional=optional)
    return corpus


def read_corpus_with_report(path: str | Path, columns: ColumnOverrides = None) -> tuple[pd.DataFrame, ReadReport]:
    """Return `read_corpus(path, columns)` and the report of its column mapping and repairs."""
    report = ReadReport()
    [corpus] = _iter_corpus_chunks(Path(path), columns, None, report, optional=False)
    return corpus, report


def read_corpus_chunks(
    path: str | Path, columns: ColumnOverrides = None, rows: int | None = 10_000, *, optional: bool = False
) -> Iterator[pd.DataFrame]:
    """Read a file as a sequence of corpus tables.

    CSV, TSV, JSON Lines and Parquet are streamed: only the ids stay in memory, and the limits on file size
    and document count do not apply. Any other format yields a single table.

    Parameters
    ----------
    path : str or Path
        The input. The suffix of a file selects its format.
    columns : mapping of str to str, optional
        Maps a corpus column to its name in the file, or to "" to ignore it.
    rows : int or None, default 10_000
        Documents per chunk. None yields a single table.
    optional : bool, default False
        Whether to ignore names in `columns` that the file lacks, instead of raising InputError.

    Yields
    ------
    DataFrame
        At least one corpus table. Ids are unique across all chunks.
    """
    if rows is not None and rows < 1:
        raise InputError(f"rows must be at least 1, not {rows}.")
    report = ReadReport()
    yield from _iter_corpus_chunks(Path(path), columns, rows, report, optional=optional)
    _log_repairs(report, str(path))


def _iter_corpus_chunks(
    path: Path, columns: ColumnOverrides, rows: int | None, report: ReadReport, *, optional: bool
) -> Iterator[pd.DataFrame]:
    source = str(path)
    read_raw_tables = functools.partial(_read_raw_tables, path, columns, rows)

    @functools.cache
    def infer_file_day_first(column_name: Any) -> bool | None:
        # An extra pass over the file, which runs only if a date is ambiguous.
        return infer_column_day_first(read_raw_tables(), column_name)

    def normalize_chunk(table: pd.DataFrame, repair_counts: Counter[str]) -> tuple[pd.DataFrame, ColumnMapping]:
        mapping = infer_column_mapping(list(table.columns), columns, source, optional=optional)
        return normalize_table(table, mapping, source, repair_counts, infer_file_day_first if rows else None), mapping

    @functools.cache
    def find_file_ambiguous_hashes() -> np.ndarray:
        # An extra pass over the file, which runs only if a chunk has list values and missing ids.
        return find_ambiguous_hashes(normalize_chunk(table, Counter())[0] for table in read_raw_tables())

    id_assigner = UniqueIdAssigner(source, report.repair_counts)
    for table in read_raw_tables():
        corpus, mapping = normalize_chunk(table, report.repair_counts)
        if id_assigner.document_count == 0:
            report.record_table(table, mapping.source_indices)
            check_unread_columns(table, corpus, mapping, source, strict=not optional)
        is_chunked = id_assigner.document_count > 0 or len(table) == rows
        get_ambiguous_hashes = find_file_ambiguous_hashes if is_chunked else None
        yield id_assigner.assign_ids(corpus, get_ambiguous_hashes, has_user_ids=mapping.has_user_ids)
    if id_assigner.document_count == 0:
        logger.warning("%s has no documents.", path)


def _log_repairs(report: ReadReport, source: str) -> None:
    if repairs := report.format_repairs():
        logger.warning("%s: %s.", source, repairs)


def as_corpus(
    documents: pd.DataFrame | Iterable[Any], columns: ColumnOverrides = None, *, optional: bool = False
) -> pd.DataFrame:
    """Convert in-memory documents to the corpus table.

    Parameters
    ----------
    documents : DataFrame, mapping of columns, or iterable of str or dict
        The documents.
    columns : mapping of str to str, optional
        Maps a corpus column to its name in `documents`, or to "" to ignore it.
    optional : bool, default False
        Whether to ignore names in `columns` that `documents` lacks, instead of raising InputError.

    Returns
    -------
    DataFrame
        One row per document, in input order. Ids are not required to be unique.
    """
    if isinstance(documents, str | bytes) or not isinstance(documents, Iterable):
        raise InputError(
            f"documents must be a table or a list, not {type(documents).__name__}. Wrap a single text in a list."
        )
    if isinstance(documents, pd.DataFrame):
        table = documents
    elif isinstance(documents, Mapping):
        table = pd.DataFrame(documents, dtype=object)
    else:
        items = list(documents)
        if not any(isinstance(item, Mapping) for item in items):
            columns = None  # strings have no column names to map
        records = [dict(item) if isinstance(item, Mapping) else {"text": item} for item in items]
        table = pd.DataFrame(records, dtype=object)
    table = table.set_axis(pd.RangeIndex(len(table), name="position"))
    source = "The table"
    report = ReadReport()
    mapping = infer_column_mapping(list(table.columns), columns, source, optional=optional)
    corpus = normalize_table(table, mapping, source, report.repair_counts)
    check_unread_columns(table, corpus, mapping, source, strict=not optional)
    _log_repairs(report, source)
    return fill_missing_ids(corpus)


def write_corpus(corpus: pd.DataFrame, path: str | Path) -> None:
    """Write a corpus table atomically, so that `read_corpus` returns an equal table.

    Parameters
    ----------
    corpus : DataFrame
        The corpus table.
    path : str or Path
        The output file. Its suffix selects the format.
    """
    file_format = find_file_format(path)
    if file_format is not None and not file_format.supports_list_cells:
        serialized_columns = {
            name: [format_list_cell(values, name) for values in corpus[name]]
            for name in LIST_VALUED_COLUMNS
            if name in corpus
        }
        corpus = corpus.assign(**serialized_columns)
    if "source_record" in corpus and Path(path).suffix.lower() == ".xlsx":
        corpus = corpus.assign(**_split_source_records(corpus["source_record"].fillna("").tolist()))
    write_sheet(corpus, path)


def _split_source_records(records: list[str]) -> dict[str, list[str]]:
    """Return the columns `source_record`, `source_record_2`, ..., whose cells concatenate to `records`."""
    columns = {}
    starts = range(0, max(map(len, records), default=0), _SOURCE_RECORD_PART_LENGTH)
    for part_number, start in enumerate(starts, 1):
        name = "source_record" if part_number == 1 else f"source_record_{part_number}"
        columns[name] = [record[start : start + _SOURCE_RECORD_PART_LENGTH] for record in records]
    return columns


def _read_raw_tables(path: Path, columns: ColumnOverrides, chunk_size: int | None) -> Iterable[pd.DataFrame]:
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    if path.is_dir():
        return [read_directory(path)]
    file_format = find_file_format(path)
    if file_format is None:
        raise InputError(
            f"{path} is not in a readable format. "
            f"Use a directory of text files, or one of {', '.join(FORMATS_BY_SUFFIX)}."
        )
    column_aliases = get_column_aliases(columns)
    if path.suffix.lower() == ".txt" and detect_reference_reader(path) is not None:
        return read_references(path, column_aliases, chunk_size)
    if path.suffix.lower() == ".csv" and has_embase_row_layout(path):
        limits.check_byte_count(path.stat().st_size, path)
        return read_embase_rows(path)
    if file_format.is_tabular:
        return iter_raw_tables(path, column_aliases, chunk_size)
    return file_format.read_tables(path, column_aliases, chunk_size)
