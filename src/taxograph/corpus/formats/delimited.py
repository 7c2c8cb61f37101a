"""CSV and TSV files, delimited by commas, tabs, semicolons or vertical bars."""

import codecs
import contextlib
import csv
import logging
import shutil
import tempfile
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pandas as pd

from taxograph.corpus import limits
from taxograph.corpus.formats.cells import escape_formula, format_cell
from taxograph.corpus.formats.header_detection import (
    MAX_HEADER_CANDIDATES,
    NumberedRow,
    count_alias_matches,
    find_header_index,
    parse_grid,
    skip_empty_rows,
)
from taxograph.corpus.formats.quote_repair import split_line_with_stray_quotes
from taxograph.corpus.formats.rows import flatten_tables
from taxograph.corpus.formats.text_io import iter_lines
from taxograph.utils.exceptions import InputError

logger = logging.getLogger(__name__)


def read_delimited(path: Path, column_aliases: Collection[str], chunk_size: int | None) -> Iterator[pd.DataFrame]:
    """Read `path` as raw tables of `chunk_size` rows. `column_aliases` identify the header and the delimiter."""
    return parse_grid(iter_delimited_rows(path, column_aliases), path, column_aliases, chunk_size)


def iter_delimited_rows(path: Path, column_aliases: Collection[str]) -> Iterator[NumberedRow]:
    """Detect the dialect of `path` from its header, and iterate over all of its rows."""
    delimiter = _detect_delimiter(path, column_aliases)
    _, header = _find_header_row(path, delimiter, column_aliases)
    skip_initial_space = any(name.startswith(" ") for name in header)
    quoting = csv.QUOTE_NONE if delimiter == "\t" and _is_unquoted_tsv(path) else csv.QUOTE_MINIMAL
    dialect = {"delimiter": delimiter, "skipinitialspace": skip_initial_space, "quoting": quoting, "strict": True}
    return parse_rows(path, len(header), **dialect)


def detect_write_options(path: Path, column_aliases: Collection[str]) -> dict[str, str]:
    """Return the `write_delimited` keyword arguments that preserve the delimiter and byte-order mark of `path`."""
    with path.open("rb") as file:
        has_byte_order_mark = file.read(len(codecs.BOM_UTF8)) == codecs.BOM_UTF8
    return {
        "delimiter": _detect_delimiter(path, column_aliases),
        "encoding": "utf-8-sig" if has_byte_order_mark else "utf-8",
    }


def write_delimited(
    tables: Iterable[pd.DataFrame], path: Path, *, delimiter: str | None = None, encoding: str = "utf-8"
) -> None:
    """Write tables as one delimited file, escaping text that a spreadsheet would evaluate as a formula.

    Parameters
    ----------
    tables : iterable of DataFrame
        At least one table, all with identical columns.
    path : Path
        The output file.
    delimiter : str, optional
        By default, a tab for the suffix .tsv and a comma otherwise.
    encoding : {"utf-8", "utf-8-sig"}, default "utf-8"
        With "utf-8", only a file that is not ASCII gets a byte-order mark, without which Excel reads it as cp1252.
    """
    if delimiter is None:
        delimiter = "\t" if path.suffix.lower() == ".tsv" else ","
    header, rows = flatten_tables(tables)
    is_ascii = True
    # The rows are a stream, so they are buffered on disk until the encoding is known.
    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="", dir=path.parent) as buffer:
        writer = csv.writer(buffer, delimiter=delimiter, lineterminator="\n")
        for row in chain([header], rows):
            cells = [_serialize_cell(cell) for cell in row]
            is_ascii = is_ascii and all(map(str.isascii, cells))
            writer.writerow(cells)
        buffer.seek(0)
        with path.open("w", encoding=encoding if is_ascii else "utf-8-sig", newline="") as file:
            shutil.copyfileobj(buffer, file)


def _serialize_cell(cell: Any) -> str:
    return str(cell) if isinstance(cell, int | float) else escape_formula(format_cell(cell))


def _detect_delimiter(path: Path, column_aliases: Collection[str]) -> str:
    """Select the delimiter whose header matches the most aliases; break ties by the earliest, then widest header."""

    def score_delimiter(delimiter: str) -> tuple[int, int, int]:
        row_number, cells = _find_header_row(path, delimiter, column_aliases)
        return count_alias_matches(cells, column_aliases), -row_number, len(cells)

    candidates = "\t,;|" if path.suffix.lower() in (".tsv", ".tab") else ",\t;|"
    return max(candidates, key=score_delimiter)


def parse_rows(path: Path, header_width: int = 0, **dialect: Any) -> Iterator[NumberedRow]:
    """Iterate over the rows of `path`, passing `dialect` to `csv.reader`.

    A line with stray quotes is repaired if that gives it `header_width` cells.
    """
    # The csv module has no per-reader field limit, so the global limit is increased and never decreased.
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_LINE_CHARACTERS))
    repaired_row_numbers = []
    with contextlib.closing(iter_lines(path, newline="")) as lines:
        for row_number, line in enumerate(lines, 1):
            # The reader consumes further lines only for a cell that contains a line break.
            reader = csv.reader(chain([line], lines), **dialect)
            try:
                yield row_number, next(reader)
            except csv.Error as error:
                is_repairable = header_width > 0 and reader.line_num == 1 and "field limit" not in str(error)
                delimiter = reader.dialect.delimiter
                cells = split_line_with_stray_quotes(line, delimiter, header_width) if is_repairable else None
                if cells is None:
                    raise _make_row_error(error, f"{path}, row {row_number}") from None
                repaired_row_numbers.append(row_number)
                yield row_number, cells
    if repaired_row_numbers:
        logger.warning(
            f"{path}: {len(repaired_row_numbers):,} rows have unescaped double quotes, such as row "
            f"{repaired_row_numbers[0]}. The quotes are read as text."
        )


def _make_row_error(error: csv.Error, location: str) -> InputError:
    if "field limit" in str(error):
        return limits.make_document_length_error(location)
    return InputError(
        f"{location}: a double quote is unexpected or unterminated. "
        'Enclose the entire cell in double quotes, and escape each quote inside it as "".'
    )


def _find_header_row(path: Path, delimiter: str, column_aliases: Collection[str]) -> NumberedRow:
    """Return the header that results from parsing `path` with `delimiter`. It has no cells if no row parses."""
    candidates: list[NumberedRow] = []
    # An incorrect delimiter can cause a parse error. An error in the file itself is raised by the full read.
    with contextlib.suppress(InputError):
        nonempty_rows = skip_empty_rows(parse_rows(path, delimiter=delimiter))
        for row in islice(nonempty_rows, MAX_HEADER_CANDIDATES):
            candidates.append(row)
    if not candidates:
        return MAX_HEADER_CANDIDATES, []
    return candidates[find_header_index(candidates, column_aliases)]


def _is_unquoted_tsv(path: Path) -> bool:
    """Return whether `path` violates CSV quoting but has a constant row width when quotes are literal text."""
    try:
        for _ in parse_rows(path, delimiter="\t", strict=True):
            pass
    except InputError:
        rows = skip_empty_rows(parse_rows(path, delimiter="\t", quoting=csv.QUOTE_NONE))
        widths = {len(cells) for _, cells in rows}
        # Some exporters append a tab to each data row but not to the header.
        tolerance = 1 if min(widths) > 2 else 0
        return max(widths) - min(widths) <= tolerance
    return False
