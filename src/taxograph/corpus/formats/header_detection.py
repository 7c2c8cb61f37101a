"""Header detection and row validation for formats that store a grid of cells (CSV, TSV, workbooks)."""

import logging
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import pandas as pd

from taxograph.corpus.formats.cells import decode_cell, normalize_column_name
from taxograph.corpus.formats.rows import batch_rows
from taxograph.utils.exceptions import InputError

logger = logging.getLogger(__name__)

MAX_HEADER_CANDIDATES = 30  # number of leading non-empty rows that are searched for the header
_MAX_COLUMN_NAME_LENGTH = 199
_SEPARATOR_LINE_PATTERN = re.compile(r"[-=`]{3,}")

type NumberedRow = tuple[int, list[str]]  # 1-based row number, cells


def skip_empty_rows(rows: Iterable[NumberedRow]) -> Iterator[NumberedRow]:
    """Yield the `rows` that contain a non-whitespace character."""
    return (row for row in rows if any(map(str.strip, row[1])))


def read_header_candidates(rows: Iterable[NumberedRow]) -> list[NumberedRow]:
    """Consume and return the first MAX_HEADER_CANDIDATES non-empty `rows`."""
    return list(islice(skip_empty_rows(rows), MAX_HEADER_CANDIDATES))


def count_alias_matches(cells: Sequence[str], column_aliases: Collection[str]) -> int:
    """Count the distinct `column_aliases` that occur among the normalized `cells`."""
    # A cell that contains a delimiter indicates that the line was split at the wrong delimiter.
    names = (cell for cell in cells if len(cell) <= _MAX_COLUMN_NAME_LENGTH and set(cell).isdisjoint(",;\t|"))
    return len(set(map(normalize_column_name, names)).intersection(column_aliases))


def find_header_index(candidates: Sequence[NumberedRow], column_aliases: Collection[str]) -> int:
    """Select the header among the leading rows of a file.

    Parameters
    ----------
    candidates : sequence of NumberedRow
        At least one non-empty row.
    column_aliases : collection of str
        Normalized column names that identify a header.

    Returns
    -------
    int
        Index of the candidate that matches the most aliases. If none matches two or more, index of the
        first candidate that has one match or several non-empty cells.
    """
    scores = [_score_header(cells, column_aliases) for _, cells in candidates]
    return scores.index(max(scores))


def parse_grid(
    rows: Iterable[NumberedRow], path: Path, column_aliases: Collection[str], chunk_size: int | None = None
) -> Iterator[pd.DataFrame]:
    """Detect the header of a grid and convert the rows below it to raw tables.

    Parameters
    ----------
    rows : iterable of NumberedRow
        All rows of the file.
    path : Path
        The source file, for messages.
    column_aliases : collection of str
        Normalized column names that identify a header.
    chunk_size : int, optional
        Rows per table. None yields a single table.

    Returns
    -------
    iterator of DataFrame
        Tables of strings, indexed by row number.
    """
    nonempty_rows = skip_empty_rows(rows)
    candidates = read_header_candidates(nonempty_rows)
    if not candidates:
        raise InputError(f"{path} is empty. Add a header row with the column names.")
    header_index = find_header_index(candidates, column_aliases)
    header_row_number, header = candidates[header_index]
    if header_index > 0:
        logger.warning("%s: the header is in row %d; the rows above it are skipped.", path, header_row_number)
    # Label sheets have no text column and often omit trailing cells. A truncated row there matches no document id.
    allow_short_rows = "text" not in column_aliases
    data_rows = chain(candidates[header_index + 1 :], nonempty_rows)
    padded_rows = _normalize_data_rows(data_rows, header, path, allow_short_rows=allow_short_rows)
    column_names = [decode_cell(name).strip() for name in header]
    return batch_rows(padded_rows, path, "row", chunk_size, column_names)


def _score_header(cells: list[str], column_aliases: Collection[str]) -> tuple[int, bool]:
    match_count = count_alias_matches(cells, column_aliases)
    nonempty_count = sum(bool(cell.strip()) for cell in cells)
    is_plausible = match_count > 0 or nonempty_count > 1
    # A single match can be a data value or part of a preamble line such as "Title, My library".
    return (match_count if match_count > 1 else 0, is_plausible)


def _normalize_data_rows(
    rows: Iterable[NumberedRow], header: list[str], path: Path, *, allow_short_rows: bool
) -> Iterator[NumberedRow]:
    """Validate `rows`, skip repeated headers and separator lines, and pad the rest to the header's width."""
    header_width = len(header)
    named_width = max(column_number for column_number, name in enumerate(header, 1) if name.strip())
    previous_width = 0
    short_row_numbers = []
    for row_number, cells in rows:
        row_width = len(cells)
        if any(map(str.strip, cells[header_width:])):
            raise InputError(
                f"{path}, row {row_number} has {row_width} cells, and the header has {header_width}. "
                "Enclose a cell that contains the delimiter in double quotes."
            )
        if header_width > 1 and cells[1:] == header[1:] and cells[0].lstrip("\ufeff") == header[0]:
            logger.warning("%s, row %d repeats the header and is skipped.", path, row_number)
            continue
        if row_width == 1 and header_width > 1 and _SEPARATOR_LINE_PATTERN.fullmatch(cells[0]):
            logger.warning("%s, row %d is a separator line and is skipped.", path, row_number)
            continue
        if not allow_short_rows:
            if _is_continuation_row(previous_width, row_width, named_width):
                raise InputError(
                    f"{path}, row {row_number} appears to continue the previous row. Enclose a cell that "
                    f"contains a line break in double quotes, or write {named_width} cells in every row."
                )
            # A single-cell row can be an inner line of a multi-line cell, so it preserves previous_width.
            previous_width = max(previous_width, 1) if row_width == 1 else row_width
            if row_width < named_width:
                short_row_numbers.append(row_number)
        padding = [""] * (header_width - row_width)
        decoded_cells = [decode_cell(cell) if cell.startswith(("'", "=")) else cell for cell in cells[:header_width]]
        yield row_number, decoded_cells + padding
    if short_row_numbers:
        logger.warning(
            f"{path}: {len(short_row_numbers):,} rows have fewer cells than the header, such as row "
            f"{short_row_numbers[0]}. The missing cells are read as empty; enclose a cell that contains "
            "a line break in double quotes."
        )


def _is_continuation_row(previous_width: int, row_width: int, expected_width: int) -> bool:
    """Return whether two consecutive rows result from an unquoted line break in a row of `expected_width` cells."""
    joined_width = previous_width + row_width - 1
    return joined_width == expected_width and 0 < min(previous_width, row_width) < expected_width
