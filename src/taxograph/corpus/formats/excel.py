"""Excel and OpenDocument workbooks."""

import logging
import re
import zipfile
from collections.abc import Collection, Iterable, Iterator
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
lazy import xlsxwriter
lazy from python_calamine import CalamineError, CalamineWorkbook
lazy from xlsxwriter.utility import xl_cell_to_rowcol

from taxograph.corpus import limits
from taxograph.corpus.formats.archives import ZIP_ERRORS, iter_archive_blocks
from taxograph.corpus.formats.cells import escape_formula, format_cell
from taxograph.corpus.formats.header_detection import (
    NumberedRow,
    count_alias_matches,
    parse_grid,
    read_header_candidates,
)
from taxograph.corpus.formats.rows import flatten_tables
from taxograph.corpus.formats.worker_process import run_worker
from taxograph.utils.exceptions import InputError

logger = logging.getLogger(__name__)

MAX_WORKSHEET_ROWS = 1_048_576
MAX_CELL_CHARACTERS = 32_767
CLASS_LIST_WORKSHEET = "taxograph_classes"  # contains the drop-down list of a review workbook, and is not data
# The column and the row of a cell element that has content.
_CELL_REFERENCE_PATTERN = re.compile(rb'<(?:\w{1,9}:)?c [^<>/]{0,80}?\br="([A-Z]{1,3})(\d{1,9})"[^<>/]{0,80}>')
_UNSUPPORTED_PARTS = ("xl/drawings/drawing", "xl/threadedComments/")
_CREATION_TIME = datetime(2000, 1, 1)  # constant, so that the output bytes are reproducible


def read_excel(path: Path, column_aliases: Collection[str], chunk_size: int | None) -> Iterator[pd.DataFrame]:
    """Read the worksheet whose header matches the most `column_aliases` as one raw table. `chunk_size` is ignored."""
    worksheets = _load_worksheets(path)
    match_counts = {}
    for name, worksheet in worksheets.items():
        if candidates := read_header_candidates(_iter_worksheet_rows(worksheet)):
            match_counts[name] = max(count_alias_matches(cells, column_aliases) for _, cells in candidates)
    # Empty worksheets rank last.
    selected_name = max(worksheets, key=lambda name: match_counts.get(name, -1))
    if skipped_names := [repr(name) for name in match_counts if name != selected_name]:
        logger.warning("%s: reading the worksheet %r and skipping %s.", path, selected_name, ", ".join(skipped_names))
    return parse_grid(_iter_worksheet_rows(worksheets[selected_name]), path, column_aliases)


def iter_single_worksheet_rows(path: Path, column_aliases: Collection[str]) -> Iterator[NumberedRow]:
    """Iterate over the rows of `path`; raise InputError if it has several worksheets. `column_aliases` is ignored."""
    worksheets = _load_worksheets(path)
    if len(worksheets) > 1:
        raise InputError(
            f"{path} has several worksheets ({', '.join(worksheets)}), and rewriting it would keep only one. "
            "Move the others to another workbook, or specify another file."
        )
    return _iter_worksheet_rows(next(iter(worksheets.values())))


def has_unsupported_parts(path: Path) -> bool:
    """Return whether the .xlsx file `path` has a chart, a picture or a comment thread, which openpyxl discards."""
    with zipfile.ZipFile(path) as archive:
        return any(name.startswith(_UNSUPPORTED_PARTS) for name in archive.namelist())


def write_excel(tables: Iterable[pd.DataFrame], path: Path) -> None:
    """Write `tables`, which have identical columns, as a single worksheet in the .xlsx file `path`."""
    header, row_iterator = flatten_tables(tables)
    rows = [header, *islice(row_iterator, MAX_WORKSHEET_ROWS)]
    if len(rows) > MAX_WORKSHEET_ROWS:
        raise InputError(f"{path.name}: Excel supports at most {MAX_WORKSHEET_ROWS:,} rows. Write .csv or .parquet.")
    workbook = xlsxwriter.Workbook(path, {"in_memory": True, "nan_inf_to_errors": True})
    workbook.set_properties({"created": _CREATION_TIME})
    worksheet = workbook.add_worksheet()
    worksheet.freeze_panes(1, 0)
    text_format = workbook.add_format({"num_format": "@"})  # prevents type conversion when a cell is edited
    for row_index, row in enumerate(rows):
        for column_index, cell in enumerate(row):
            if isinstance(cell, int | float):
                worksheet.write(row_index, column_index, cell)
                continue
            text = _format_text_cell(cell)
            if len(text) > MAX_CELL_CHARACTERS:
                raise InputError(
                    f"{path.name}, row {row_index + 1}: Excel supports at most {MAX_CELL_CHARACTERS:,} characters "
                    "per cell. Write .csv or .parquet."
                )
            worksheet.write_string(row_index, column_index, text, text_format)
    try:
        workbook.close()
    except xlsxwriter.exceptions.FileCreateError as error:
        raise OSError(str(error)) from error


def _format_text_cell(cell: Any) -> str:
    # String cells are never evaluated. The reader still unescapes them, because a workbook can be converted
    # from an escaped CSV file, so text with a leading apostrophe must be escaped to round-trip.
    text = format_cell(cell)
    return escape_formula(text) if text.startswith(("'", '="')) else text


def _load_worksheets(path: Path) -> dict[str, Any]:
    limits.check_byte_count(path.stat().st_size, path)
    try:
        if zipfile.is_zipfile(path):
            _check_archive_limits(path)
        _check_memory_limit(path)
        with path.open("rb") as file:
            workbook = CalamineWorkbook.from_filelike(file)
        names = [name for name in workbook.sheet_names if name != CLASS_LIST_WORKSHEET] or workbook.sheet_names
        return {name: workbook.get_sheet_by_name(name, load_merged_cells=False) for name in names}
    except (CalamineError, *ZIP_ERRORS) as error:
        raise InputError(f"{path} cannot be read as a workbook ({error}). Save it again, or as CSV.") from None


def _check_memory_limit(path: Path) -> None:
    """Load `path` in a subprocess first, because calamine expands repeated cells and shared strings without a limit."""
    max_memory_bytes = limits.MAX_WORKBOOK_MEMORY_BYTES + limits.WORKBOOK_MEMORY_FACTOR * path.stat().st_size
    process = run_worker(
        "workbook_worker.py", path, max_memory_bytes=max_memory_bytes, timeout_seconds=limits.MAX_WORKBOOK_SECONDS
    )
    if process.returncode != 0:
        raise limits.LimitError(f"{path} is corrupt or has too many cells to load. Save its table as CSV.")


def _check_archive_limits(path: Path) -> None:
    """Check the decompressed size and each worksheet's extent, because calamine allocates a dense grid."""
    extents: dict[str, tuple[int, int]] = {}  # member name -> row count, column count
    with zipfile.ZipFile(path) as archive:
        for member_name, block in iter_archive_blocks(archive, path):
            references = _CELL_REFERENCE_PATTERN.findall(block)
            if not references:
                continue
            columns, rows = zip(*references, strict=True)
            column_count = 1 + max(xl_cell_to_rowcol(f"{column.decode()}1")[1] for column in set(columns))
            previous_row_count, previous_column_count = extents.get(member_name, (0, 0))
            extents[member_name] = max(previous_row_count, *map(int, rows)), max(previous_column_count, column_count)
    cell_count = sum(row_count * column_count for row_count, column_count in extents.values())
    if cell_count > limits.MAX_WORKSHEET_CELLS:
        raise limits.LimitError(
            f"{path} spans {cell_count:,} cells, and the limit is {limits.MAX_WORKSHEET_CELLS:,}. "
            "Delete the values far below or to the right of the table, or save it as CSV."
        )


def _iter_worksheet_rows(worksheet: Any) -> Iterator[NumberedRow]:
    if worksheet.height == 0:
        return
    for row_number, cells in enumerate(worksheet.iter_rows(), 1):
        yield row_number, [format_cell(cell) for cell in cells]
