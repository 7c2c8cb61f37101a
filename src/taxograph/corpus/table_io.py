"""Reading and writing of tables with arbitrary columns. The file suffix selects the format."""

from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from pathlib import Path

import pandas as pd

from taxograph.corpus import limits
from taxograph.corpus.formats.cells import format_cell, normalize_column_name
from taxograph.corpus.formats.header_detection import find_header_index, read_header_candidates
from taxograph.corpus.formats.registry import FILE_FORMATS, FORMATS_BY_SUFFIX, find_file_format
from taxograph.utils.exceptions import InputError
from taxograph.utils.filesystem import write_atomically

TABLE_READERS = {
    suffix: file_format.read_tables for suffix, file_format in FORMATS_BY_SUFFIX.items() if file_format.is_tabular
}
TABLE_WRITERS = {
    suffix: file_format.write_tables
    for file_format in FILE_FORMATS
    if file_format.is_tabular and file_format.write_tables is not None
    for suffix in file_format.writable_suffixes
}
SHEET_KEY_COLUMNS = ("id", "label")


def read_sheet(path: str | Path) -> pd.DataFrame:
    """Read a table with every cell converted to a string.

    Parameters
    ----------
    path : str or Path
        A file with a suffix in TABLE_READERS.

    Returns
    -------
    DataFrame
        The named columns, indexed by the 1-based row number that a spreadsheet application displays.
    """
    [table] = iter_raw_tables(Path(path), SHEET_KEY_COLUMNS)
    table = table.loc[:, table.columns != ""]
    normalized_names = [normalize_column_name(name) for name in table.columns]
    for name in SHEET_KEY_COLUMNS:
        if normalized_names.count(name) > 1:
            raise InputError(f"{path} has two columns called {name}. Rename or remove one.")
    return table.astype(object).map(format_cell).astype(str).rename_axis(None)


def read_rewritable_table(
    path: Path, column_aliases: Collection[str] = SHEET_KEY_COLUMNS, rows: int | None = None
) -> pd.DataFrame:
    """Read the raw table of a file, and verify that writing the table back loses no content.

    Parameters
    ----------
    path : Path
        A file with a suffix in TABLE_READERS.
    column_aliases : collection of str, default SHEET_KEY_COLUMNS
        Normalized column names that identify the header.
    rows : int, optional
        Maximum number of rows to read from a streaming format. By default, all rows are read.

    Returns
    -------
    DataFrame
        The named columns.

    Raises
    ------
    InputError
        If the file has several worksheets, rows above the header, values in an unnamed column,
        or duplicate column names.
    """
    check_header_is_first_row(path, column_aliases)
    table = next(iter_raw_tables(path, column_aliases, rows))
    is_unnamed = table.columns == ""
    unnamed_cells = table.loc[:, is_unnamed].to_numpy()
    if any(map(format_cell, unnamed_cells.flat)):
        raise InputError(f"{path} has a column without a header, which rewriting it would lose. Name the column.")
    table = table.loc[:, ~is_unnamed]
    is_duplicate = table.columns.map(normalize_column_name).duplicated()
    if is_duplicate.any():
        duplicate_name = table.columns[is_duplicate][0]
        raise InputError(
            f"{path} has two columns called {duplicate_name!r}, and rewriting it would lose one. Rename one."
        )
    return table


def iter_raw_tables(path: Path, column_aliases: Collection[str], rows: int | None = None) -> Iterator[pd.DataFrame]:
    """Read a file as raw tables, which keep the file's column names.

    Parameters
    ----------
    path : Path
        A file with a suffix in TABLE_READERS.
    column_aliases : collection of str
        Normalized column names that identify the header.
    rows : int, optional
        Rows per table for a streaming format. By default, the file is read as a single table.

    Returns
    -------
    iterator of DataFrame
        At least one table, indexed by each row's location in the file.
    """
    if not path.is_file():
        raise InputError(f"{path} is not a file. Check the path.")
    read_tables = TABLE_READERS.get(path.suffix.lower())
    if read_tables is None:
        raise InputError(f"{path} is not in a readable table format. Use one of {', '.join(TABLE_READERS)}.")
    if rows is None:
        limits.check_byte_count(path.stat().st_size, path)
    return read_tables(path, column_aliases, rows)


def check_table_suffix(path: str | Path) -> None:
    """Raise InputError if `write_sheet` does not support the suffix of `path`."""
    if Path(path).suffix.lower() not in TABLE_WRITERS:
        raise InputError(f"{path} is not in a writable table format. End its name in {', '.join(TABLE_WRITERS)}.")


def write_sheet(
    table: pd.DataFrame | Iterable[pd.DataFrame], path: str | Path, *, preserve_style: bool = False
) -> None:
    """Write a table atomically. Numbers keep their type, and text is never written as a formula.

    Parameters
    ----------
    table : DataFrame or iterable of DataFrame
        The table, or at least one chunk of it. Chunks are consumed lazily.
    path : str or Path
        The output file, with a suffix in TABLE_WRITERS.
    preserve_style : bool, default False
        Whether to preserve the delimiter and byte-order mark of the existing CSV or TSV file at `path`.
    """
    check_table_suffix(path)
    suffix = Path(path).suffix.lower()
    chunks = iter([table] if isinstance(table, pd.DataFrame) else table)
    # An error in the first chunk is raised before the output directory is created.
    first_chunk = next(chunks)
    detect_write_options = FORMATS_BY_SUFFIX[suffix].detect_write_options
    options = {}
    if preserve_style and detect_write_options is not None:
        options = detect_write_options(Path(path), SHEET_KEY_COLUMNS)
    with write_atomically(path) as temporary_path:
        # Writers inspect the suffix, and temporary_path has that of the target if `path` is a symbolic link.
        output_path = temporary_path.with_suffix(suffix)
        TABLE_WRITERS[suffix](chain([first_chunk], chunks), output_path, **options)
        output_path.replace(temporary_path)


def check_header_is_first_row(path: Path, column_aliases: Collection[str]) -> None:
    """Raise InputError if `path` has several worksheets, or rows above the header that `column_aliases` identify."""
    file_format = find_file_format(path)
    if file_format is None or file_format.iter_rewritable_rows is None:
        return
    candidates = read_header_candidates(file_format.iter_rewritable_rows(path, column_aliases))
    if candidates and find_header_index(candidates, column_aliases) > 0:
        raise InputError(f"{path} has lines above its header, which rewriting it would lose. Remove or move them.")
