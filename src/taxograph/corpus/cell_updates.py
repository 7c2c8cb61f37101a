"""Replacement of single cells in a table file, which leaves every other cell as it is stored."""

import csv
from pathlib import Path
from typing import Any

import pandas as pd
lazy import openpyxl
lazy from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

from taxograph.corpus.formats.cells import SEQUENCE_TYPES, escape_formula, format_cell
from taxograph.corpus.formats.delimited import detect_write_options, iter_delimited_rows
from taxograph.corpus.formats.excel import MAX_CELL_CHARACTERS, has_unsupported_parts
from taxograph.corpus.formats.text_io import detect_encoding, open_text
from taxograph.corpus.readers.column_mapping import get_column_aliases
from taxograph.corpus.table_io import write_sheet
from taxograph.utils.exceptions import InputError
from taxograph.utils.filesystem import write_atomically

type CellUpdates = dict[int, dict[int, Any]]  # column index -> row index -> value


def apply_cell_updates(path: Path, table: pd.DataFrame, header: list[str], updates: CellUpdates) -> None:
    """Update the file `path` atomically.

    Parameters
    ----------
    path : Path
        A table file whose header is its first non-empty row.
    table : DataFrame
        The raw table of `path`, indexed by row number.
    header : list of str
        The columns of `table`, followed by the columns to append.
    updates : dict
        The new values, by column index and row index. Row indices beyond `table` append rows.
    """
    row_count = max(len(table), *(max(values) + 1 for values in updates.values()))
    match path.suffix.lower():
        case ".csv" | ".tsv":
            _update_delimited(path, table, header, updates, row_count)
        case ".xlsx":
            _update_workbook(path, table, header, updates, row_count)
        case suffix:
            columns = [column.tolist() + [None] * (row_count - len(table)) for _, column in table.items()]
            columns += [[None] * row_count for _ in header[len(columns) :]]
            for column_index, values in updates.items():
                cells = [values.get(index, cell) for index, cell in enumerate(columns[column_index])]
                columns[column_index] = _convert_to_common_type(cells) if suffix == ".parquet" else cells
            write_sheet(pd.DataFrame(zip(*columns, strict=True), columns=header, dtype=object), path)


def _convert_to_common_type(cells: list[Any]) -> list[Any]:
    """Convert the cells of a Parquet column to lists if one is a list, and otherwise to text. Dates have no time."""
    if any(isinstance(cell, list) for cell in cells):
        return [list(cell) if isinstance(cell, SEQUENCE_TYPES) else [] for cell in cells]
    return [cell if isinstance(cell, str) else format_cell(cell).removesuffix(" 00:00:00") for cell in cells]


def _update_delimited(path: Path, table: pd.DataFrame, header: list[str], updates: CellUpdates, row_count: int) -> None:
    column_aliases = get_column_aliases(None)
    rows = dict(iter_delimited_rows(path, column_aliases))
    header_number = next(number for number, cells in rows.items() if any(map(str.strip, cells)))
    rows[header_number] = [*rows[header_number], *[""] * len(header)][: table.shape[1]] + header[table.shape[1] :]
    row_numbers = _list_row_numbers(table, max(rows), row_count)
    for row_number in row_numbers:
        cells = rows.setdefault(row_number, [])
        cells += [""] * (len(header) - len(cells))
    for column_index, values in updates.items():
        for row_index, value in values.items():
            rows[row_numbers[row_index]][column_index] = escape_formula(value)

    options = detect_write_options(path, column_aliases)
    # Another encoding may lack the new characters. Spreadsheets recognize UTF-8 by its byte-order mark.
    encoding = options["encoding"] if detect_encoding(path).startswith("utf-8") else "utf-8-sig"
    with open_text(path, newline="") as file:
        line_terminator = "\r\n" if file.readline().endswith("\r\n") else "\n"
    with write_atomically(path) as temporary_path, temporary_path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=options["delimiter"], lineterminator=line_terminator).writerows(rows.values())


def _update_workbook(path: Path, table: pd.DataFrame, header: list[str], updates: CellUpdates, row_count: int) -> None:
    if has_unsupported_parts(path):
        raise InputError(
            f"{path} has a chart, a picture or a comment thread, which extending it would lose. "
            "Pass it as an input, and write to a new file."
        )
    workbook = openpyxl.load_workbook(path, rich_text=True)
    worksheet = max(workbook.worksheets, key=lambda worksheet: worksheet.max_row * worksheet.max_column)
    filled_cells = [cell for row in worksheet.iter_rows() for cell in row if cell.value is not None]
    header_number = filled_cells[0].row
    first_column_number = min(cell.column for cell in filled_cells)
    row_numbers = _list_row_numbers(table, filled_cells[-1].row, row_count)
    for column_index in range(table.shape[1], len(header)):
        worksheet.cell(header_number, first_column_number + column_index, header[column_index])
    for column_index, values in updates.items():
        for row_index, value in values.items():
            if len(value) > MAX_CELL_CHARACTERS:
                raise InputError(
                    f"{path}, row {row_numbers[row_index]}: {header[column_index]!r} exceeds the "
                    f"{MAX_CELL_CHARACTERS:,} characters of an Excel cell. Write .csv or .parquet."
                )
            cell = worksheet.cell(row_numbers[row_index], first_column_number + column_index)
            cell.value = ILLEGAL_CHARACTERS_RE.sub(" ", escape_formula(value) if value.startswith("'") else value)
            cell.data_type = "s"  # never a formula
    with write_atomically(path) as temporary_path:
        workbook.save(temporary_path)


def _list_row_numbers(table: pd.DataFrame, last_row_number: int, row_count: int) -> list[int]:
    """Return the row numbers of `table`, continued after `last_row_number` to `row_count` items."""
    return [*table.index, *range(last_row_number + 1, last_row_number + 1 + row_count - len(table))]
