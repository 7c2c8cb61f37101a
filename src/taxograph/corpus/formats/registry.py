"""The supported file formats. To add a format, write its module and add an entry to FILE_FORMATS."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from taxograph.corpus.formats.delimited import (
    detect_write_options,
    iter_delimited_rows,
    read_delimited,
    write_delimited,
)
from taxograph.corpus.formats.excel import iter_single_worksheet_rows, read_excel, write_excel
from taxograph.corpus.formats.header_detection import NumberedRow
from taxograph.corpus.formats.json import read_json, read_json_lines, write_json_lines
from taxograph.corpus.formats.parquet import read_parquet, write_parquet
from taxograph.corpus.formats.reference_detection import read_references

type TableReader = Callable[[Path, Collection[str], int | None], Iterator[pd.DataFrame]]


@dataclass(frozen=True, kw_only=True)
class FileFormat:
    """The functions and capabilities of one file format.

    Attributes
    ----------
    suffixes : tuple of str
        Lowercase file suffixes that `read_tables` accepts.
    read_tables : callable
        ``read_tables(path, column_aliases, chunk_size)`` yields at least one raw table. `column_aliases` are the
        normalized column names that identify a header. A streaming format yields `chunk_size` rows per table;
        any other format, or ``chunk_size=None``, yields a single table.
    writable_suffixes : tuple of str
        The subset of `suffixes` that `write_tables` accepts.
    write_tables : callable or None
        ``write_tables(tables, path, **options)`` writes a non-empty iterable of tables with identical columns.
    is_tabular : bool
        Whether the format stores arbitrary columns, as label sheets and edge lists require.
        False for bibliographic formats.
    supports_list_cells : bool
        Whether a cell can store a list. Otherwise lists are serialized as text.
    iter_rewritable_rows : callable or None
        For formats with header detection, ``iter_rewritable_rows(path, column_aliases)`` yields every row,
        including those above the header. It raises InputError if the file has content outside these rows.
    detect_write_options : callable or None
        ``detect_write_options(path, column_aliases)`` returns the `options` that preserve a file's dialect.
    """

    suffixes: tuple[str, ...]
    read_tables: TableReader
    writable_suffixes: tuple[str, ...] = ()
    write_tables: Callable[..., None] | None = None
    is_tabular: bool = True
    supports_list_cells: bool = False
    iter_rewritable_rows: Callable[[Path, Collection[str]], Iterator[NumberedRow]] | None = None
    detect_write_options: Callable[[Path, Collection[str]], dict[str, str]] | None = None


FILE_FORMATS = (
    FileFormat(
        suffixes=(".csv", ".tsv", ".tab", ".txt"),
        read_tables=read_delimited,
        writable_suffixes=(".csv", ".tsv"),
        write_tables=write_delimited,
        iter_rewritable_rows=iter_delimited_rows,
        detect_write_options=detect_write_options,
    ),
    FileFormat(
        suffixes=(".xlsx", ".xlsm", ".xls", ".ods"),
        read_tables=read_excel,
        writable_suffixes=(".xlsx",),
        write_tables=write_excel,
        iter_rewritable_rows=iter_single_worksheet_rows,
    ),
    FileFormat(
        suffixes=(".jsonl", ".ndjson"),
        read_tables=read_json_lines,
        writable_suffixes=(".jsonl",),
        write_tables=write_json_lines,
        supports_list_cells=True,
    ),
    FileFormat(suffixes=(".json",), read_tables=read_json, supports_list_cells=True),
    FileFormat(
        suffixes=(".parquet",),
        read_tables=read_parquet,
        writable_suffixes=(".parquet",),
        write_tables=write_parquet,
        supports_list_cells=True,
    ),
    FileFormat(
        suffixes=(".bib", ".bibtex", ".ris", ".nbib", ".medline", ".ciw", ".enw", ".xml"),
        read_tables=read_references,
        is_tabular=False,
    ),
)
FORMATS_BY_SUFFIX = {suffix: file_format for file_format in FILE_FORMATS for suffix in file_format.suffixes}


def find_file_format(path: str | Path) -> FileFormat | None:
    """Return the format registered for the suffix of `path` (case-insensitive), or None."""
    return FORMATS_BY_SUFFIX.get(Path(path).suffix.lower())
