"""Conversion between row iterators and DataFrames, for row-oriented formats."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from taxograph.corpus import limits
from taxograph.corpus.formats.cells import SEQUENCE_TYPES


def batch_rows(
    numbered_rows: Iterable[tuple[int, Any]],
    path: Path,
    index_name: str,
    chunk_size: int | None = None,
    header: Sequence[str] | None = None,
) -> Iterator[pd.DataFrame]:
    """Group rows into raw tables.

    Parameters
    ----------
    numbered_rows : iterable of (int, list or dict)
        The location and the cells of each row.
    path : Path
        The source file, for error messages.
    index_name : str
        The unit of the locations: "row", "line" or "record".
    chunk_size : int, optional
        Rows per table. None yields a single table and enforces `limits.MAX_DOCUMENTS`.
    header : sequence of str, optional
        Column names. By default, the keys of the rows.

    Yields
    ------
    DataFrame
        At least one table, which is empty if there are no rows.
    """
    row_iterator = iter(numbered_rows)
    batch = list(islice(row_iterator, chunk_size or limits.MAX_DOCUMENTS + 1))
    if chunk_size is None:
        limits.check_document_count(len(batch), path)
    while True:
        index = pd.Index([row_number for row_number, _ in batch], name=index_name)
        yield pd.DataFrame([row for _, row in batch], index=index, columns=header, dtype=object)
        batch = list(islice(row_iterator, chunk_size))
        if not batch:
            return


def flatten_tables(tables: Iterable[pd.DataFrame]) -> tuple[list[str], Iterator[list[Any]]]:
    """Convert tables with identical columns to a header and a lazy row iterator.

    Parameters
    ----------
    tables : iterable of DataFrame
        At least one table.

    Returns
    -------
    header : list of str
        The column names.
    rows : iterator of list
        The cells of each row as built-in Python types, with None for a missing value.
    """
    table_iterator = iter(tables)
    first_table = next(table_iterator)
    header = [str(name) for name in first_table.columns]
    rows = chain.from_iterable(map(_iter_table_rows, chain([first_table], table_iterator)))
    return header, rows


def _iter_table_rows(table: pd.DataFrame) -> Iterator[list[Any]]:
    columns = [_convert_column(column) for _, column in table.items()]
    return map(list, zip(*columns, strict=True))


def _convert_column(column: pd.Series) -> list[Any]:
    if column.dtype == np.float32:
        # Converting through str yields 0.9 instead of 0.8999999761581421.
        column = column.astype(str).astype(float)
    return [_to_builtin_type(cell) for cell in column.tolist()]


def _to_builtin_type(cell: Any) -> Any:
    if isinstance(cell, SEQUENCE_TYPES):
        return [_to_builtin_type(item) for item in cell]
    if isinstance(cell, str):
        return cell
    if pd.isna(cell):
        return None
    return cell.item() if isinstance(cell, np.generic) else cell
