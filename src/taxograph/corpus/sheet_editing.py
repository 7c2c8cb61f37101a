"""Saving an edited labels sheet or review sheet. A workbook is edited in place, and no row of it moves."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
lazy import openpyxl
lazy from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
lazy from openpyxl.styles import Alignment, Font
lazy from openpyxl.worksheet.datavalidation import DataValidation

from taxograph.corpus.formats.cells import escape_formula
from taxograph.corpus.formats.excel import (
    CLASS_LIST_WORKSHEET,
    MAX_CELL_CHARACTERS,
    MAX_WORKSHEET_ROWS,
    has_unsupported_parts,
)
from taxograph.corpus.table_io import SHEET_KEY_COLUMNS, check_table_suffix, read_rewritable_table, write_sheet
from taxograph.utils.exceptions import InputError
from taxograph.utils.filesystem import write_atomically

COLUMN_WIDTHS = {"label": 24, "confidence": 11, "title": 40, "abstract": 90, "link": 30, "note": 30}
DEFAULT_COLUMN_WIDTH = 16
HIDDEN_COLUMNS = ("content_hash", "asked_at")


def is_workbook(path: Path) -> bool:
    """Return whether `path` names an .xlsx file."""
    return path.suffix.lower() == ".xlsx"


def check_sheet_editable(path: Path) -> None:
    """Raise InputError if `save_edited_sheet` would lose a part of the existing file `path`."""
    check_table_suffix(path)
    read_rewritable_table(path)
    if is_workbook(path) and has_unsupported_parts(path):
        raise InputError(
            f"{path} has a chart, a picture or a comment thread, which editing it would lose. "
            "Move that to another workbook, or specify another file."
        )


def find_annotated_rows(path: Path) -> set[int]:
    """Return the numbers of the rows of `path` that have a comment or a formula, which a table does not show."""
    if not is_workbook(path):
        return set()
    rows = _get_data_worksheet(openpyxl.load_workbook(path)).iter_rows()
    return {cell.row for row in rows for cell in row if cell.comment or cell.data_type == "f"}


def save_edited_sheet(path: Path, original: pd.DataFrame, edited: pd.DataFrame, classes: Sequence[str] = ()) -> None:
    """Atomically write the differences between two tables of strings to `path`.

    Parameters
    ----------
    path : Path
        A file that passes `check_sheet_editable`, or a new file.
    original : DataFrame
        The content of `path`, indexed by row number. Empty for a new file.
    edited : DataFrame
        A new row has a negative index. In a workbook it takes the position of a removed row, or is appended.
    classes : sequence of str, optional
        The items of the `label` column's drop-down list in a workbook.
    """
    if not is_workbook(path):
        write_sheet(edited, path, preserve_style=path.exists())
        return
    workbook = openpyxl.load_workbook(path, rich_text=True) if path.exists() else _create_workbook()
    worksheet = _get_data_worksheet(workbook)
    column_numbers = _add_missing_columns(worksheet, list(edited.columns))
    removed_numbers = original.index.difference(edited.index).tolist()
    last_number = max(cell.row for row in worksheet.iter_rows() for cell in row if cell.value is not None)
    for row_number, column_number in itertools.product(removed_numbers, column_numbers.values()):
        _set_cell(worksheet.cell(row_number, column_number), "")

    free_numbers = itertools.chain(removed_numbers, itertools.count(last_number + 1))
    original_rows = dict(zip(original.index.tolist(), original.to_dict("records"), strict=True))
    for index, values in zip(edited.index.tolist(), edited.to_dict("records"), strict=True):
        row_number = index if index > 0 else next(free_numbers)
        for name, value in values.items():
            cell = worksheet.cell(row_number, column_numbers[str(name)])
            # Saving discards the cached result of a formula, so a computed id or label is replaced by its value.
            is_computed_key = name in SHEET_KEY_COLUMNS and cell.data_type == "f" and value != ""
            if index < 0 or is_computed_key or value != original_rows[index].get(name, ""):
                _set_cell(cell, value, is_link=name == "link")
    if classes:
        _set_class_list(workbook, worksheet, worksheet.cell(1, column_numbers["label"]).column_letter, classes)
    try:
        with write_atomically(path) as temporary_path:
            workbook.save(temporary_path)
    except PermissionError:
        raise InputError(f"{path} is read-only, or open in another program. Close it, and try again.") from None


def _create_workbook() -> Any:
    workbook = openpyxl.Workbook()
    workbook.active.title = "Review"
    workbook.active.freeze_panes = "C2"
    return workbook


def _get_data_worksheet(workbook: Any) -> Any:
    return next(worksheet for worksheet in workbook.worksheets if worksheet.title != CLASS_LIST_WORKSHEET)


def _add_missing_columns(worksheet: Any, names: list[str]) -> dict[str, int]:
    """Append the `names` that the header lacks, and return the column number of each of `names`."""
    filled_rows = ([cell for cell in row if str(cell.value or "").strip()] for row in worksheet.iter_rows())
    header = next(filter(None, filled_rows), [])
    header_number = header[0].row if header else 1
    column_numbers = {str(cell.value).strip().lower(): cell.column for cell in header}
    new_numbers = itertools.count(worksheet.max_column + 1 if header else 1)
    for name in names:
        if name.lower() not in column_numbers:
            cell = worksheet.cell(header_number, next(new_numbers), name)
            cell.font = Font(bold=True)
            dimension = worksheet.column_dimensions[cell.column_letter]
            dimension.width = COLUMN_WIDTHS.get(name, DEFAULT_COLUMN_WIDTH)
            dimension.hidden = name in HIDDEN_COLUMNS
            column_numbers[name.lower()] = cell.column
    return {name: column_numbers[name.lower()] for name in names}


def _set_cell(cell: Any, text: str, *, is_link: bool = False) -> None:
    escaped_text = escape_formula(text) if text.startswith("'") else text
    cell.hyperlink = text if is_link and text else None
    cell.value = ILLEGAL_CHARACTERS_RE.sub(" ", escaped_text)[:MAX_CELL_CHARACTERS] or None
    if text:
        cell.data_type = "s"  # never a formula
    cell.number_format = "@"  # prevents type conversion when the cell is edited
    cell.alignment = Alignment(vertical="top", wrap_text=True)


def _set_class_list(workbook: Any, worksheet: Any, column_letter: str, classes: Sequence[str]) -> None:
    """Offer `classes` in a column. They are in a hidden worksheet, because an inline list has 255 characters."""
    if CLASS_LIST_WORKSHEET in workbook:
        del workbook[CLASS_LIST_WORKSHEET]
    class_worksheet = workbook.create_sheet(CLASS_LIST_WORKSHEET)
    class_worksheet.sheet_state = "hidden"
    for row_number, name in enumerate(classes, 1):
        _set_cell(class_worksheet.cell(row_number, 1), name)
    validations = worksheet.data_validations.dataValidation
    validations[:] = [item for item in validations if CLASS_LIST_WORKSHEET not in (item.formula1 or "")]
    if any(f"{column_letter}2" in item.sqref for item in validations):
        return
    # Other values are accepted, such as a new class or several classes.
    validation = DataValidation("list", formula1=f"{CLASS_LIST_WORKSHEET}!$A$1:$A${len(classes)}", allow_blank=True)
    validation.add(f"{column_letter}2:{column_letter}{MAX_WORKSHEET_ROWS}")
    worksheet.add_data_validation(validation)
