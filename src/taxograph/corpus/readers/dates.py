"""Parsing of dates to ISO 8601 at their original precision: 2024, 2024-03 or 2024-03-07."""

import contextlib
import re
from collections.abc import Iterable, Mapping
from datetime import date, datetime, timedelta
from typing import Any

lazy from dateutil import parser

from taxograph.corpus.formats.cells import SEQUENCE_TYPES, format_cell

_YEAR_FIRST_PATTERN = re.compile(r"(\d{4})(?:[-/.](\d\d?)?(?:[-/.](\d\d?)?)?)?(?:[T/].*|,? \d\d?:.*)?")
_YEAR_LAST_PATTERN = re.compile(r"(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4}|\d\d)(?:[T, ].*)?")
_YEAR_PATTERN = re.compile(r"(?<!\d)[12]\d{3}(?!\d)")
_YEAR_RANGE_PATTERN = re.compile(r"\d{4} ?[-\u2013/]+ ?\d{4}")
_MONTH_RANGE_PATTERN = re.compile(r"^([A-Za-z]{3})-[A-Za-z]{3}\b")
_MONTH_DOT_YEAR_PATTERN = re.compile(r"\d\d?\.\d{4}")
_NUMBER_PATTERN = re.compile(r"\d+(\.\d+)?")
_LETTER_PATTERN = re.compile(r"[^\W\d]")

_EMBEDDED_DATE_PATTERN = re.compile(r"(?<!\d)([12]\d{3})[-/]?(\d\d)[-/]?(\d\d)(?!\d)")

_SEASON_MONTHS = range(21, 25)  # CSL and BibLaTeX encode spring to winter as months
_MAX_MONTH = 12
_MAX_PARSED_CHARACTERS = 100
_EXCEL_EPOCH = date(1899, 12, 30)
_UNIX_EPOCH = date(1970, 1, 1)
# Leap years, with different values for the year, the month and the day.
_PARSER_DEFAULTS = (datetime(2004, 1, 1), datetime(2012, 3, 3))


class AmbiguousDateError(ValueError):
    """A date is valid in both day-first and month-first order."""


def format_date_cell(cell: Any) -> str:
    """Convert `cell`, which can be a CSL JSON date object, to text for `parse_date`."""
    if not isinstance(cell, Mapping):
        return format_cell(cell).strip()
    date_parts = cell.get("date-parts")
    if isinstance(date_parts, SEQUENCE_TYPES) and len(date_parts) > 0:
        return format_cell(date_parts[0]).replace("; ", "-")
    return format_cell(cell.get("raw") or cell.get("literal"))


def infer_day_first(texts: Iterable[str]) -> bool | None:
    """Infer the order of day and month from the unambiguous dates in a column, such as 31/01/2024.

    Parameters
    ----------
    texts : iterable of str
        The dates.

    Returns
    -------
    bool or None
        Whether the day precedes the month. None if no date is unambiguous, or if both orders occur.
    """
    field_pairs = [(int(match[1]), int(match[2])) for match in map(_YEAR_LAST_PATTERN.fullmatch, texts) if match]
    observed_orders = {first > _MAX_MONTH for first, second in field_pairs if max(first, second) > _MAX_MONTH}
    return observed_orders.pop() if len(observed_orders) == 1 else None


def parse_date(text: str, day_first: bool | None = None) -> str:
    """Convert a date to ISO 8601.

    Parameters
    ----------
    text : str
        A numeric or textual date, an Excel serial date or a Unix timestamp.
    day_first : bool, optional
        Whether the day precedes the month in an ambiguous date such as 01/02/2024.

    Returns
    -------
    str
        YYYY, YYYY-MM or YYYY-MM-DD. Empty if `text` contains no year, as in "in press".

    Raises
    ------
    AmbiguousDateError
        If `text` is ambiguous and `day_first` is None.
    ValueError
        If `text` is an invalid date.
    """
    if match := _YEAR_FIRST_PATTERN.fullmatch(text):
        year, month, day = (int(group or 0) for group in match.groups())
        return _format_iso_date(year, 0 if month in _SEASON_MONTHS else month, day)
    if match := _YEAR_LAST_PATTERN.fullmatch(text):
        return _parse_year_last_date(match, day_first)
    if _NUMBER_PATTERN.fullmatch(text) and not _MONTH_DOT_YEAR_PATTERN.fullmatch(text):
        return _parse_integer_date(text.partition(".")[0])
    if _YEAR_RANGE_PATTERN.fullmatch(text):
        return text[:4]
    return _parse_textual_date(text) if re.search(r"\d", text) else ""


def extract_partial_date(text: str) -> str:
    """Return the year-first date, else the year, that occurs in a `text` which `parse_date` rejects, or ""."""
    if match := _EMBEDDED_DATE_PATTERN.search(text):
        with contextlib.suppress(ValueError):
            return _format_iso_date(*map(int, match.groups()))
    match = _YEAR_PATTERN.search(text)
    return match[0] if match else ""


def _format_iso_date(year: int, month: int, day: int) -> str:
    """Validate and format a date. A `month` or `day` of 0 means unspecified."""
    iso_date = date(year, month or 1, day or 1).isoformat()
    if month == 0:
        return iso_date[: len("YYYY")]
    if day == 0:
        return iso_date[: len("YYYY-MM")]
    return iso_date


def _parse_year_last_date(match: re.Match[str], day_first: bool | None) -> str:
    first = int(match[1])
    second = int(match[2])
    if max(first, second) > _MAX_MONTH or first == second:
        day_first = first > _MAX_MONTH
    if day_first is None:
        raise AmbiguousDateError(match.string)
    year = int(match[3]) if len(match[3]) == 4 else datetime.strptime(match[3], "%y").year
    if day_first:
        return _format_iso_date(year, month=second, day=first)
    return _format_iso_date(year, month=first, day=second)


def _parse_integer_date(digits: str) -> str:
    match len(digits):
        case 5:  # Excel serial date
            return (_EXCEL_EPOCH + timedelta(days=int(digits))).isoformat()
        case 6 | 8:  # YYYYMM or YYYYMMDD
            return _format_iso_date(int(digits[:4]), int(digits[4:6]), int(digits[6:] or 0))
        case 9 | 10:  # Unix timestamp in seconds
            return (_UNIX_EPOCH + timedelta(seconds=int(digits))).isoformat()
        case 12 | 13:  # Unix timestamp in milliseconds
            return (_UNIX_EPOCH + timedelta(milliseconds=int(digits))).isoformat()
    raise ValueError(f"{digits!r} is not a date")


def _parse_textual_date(text: str) -> str:
    year_match = _YEAR_PATTERN.search(text)
    # A month range such as "SEP-OCT 2010" is reduced to its first month.
    text = _MONTH_RANGE_PATTERN.sub(r"\1", text).replace("/", " ")
    try:
        first, second = (
            parser.parse(text[:_MAX_PARSED_CHARACTERS], default=default, ignoretz=True) for default in _PARSER_DEFAULTS
        )
    except ValueError, OverflowError:
        if year_match and _LETTER_PATTERN.search(text):  # a season or a non-English month name
            return year_match[0]
        raise ValueError(f"{text!r} is not a date") from None
    # A field that differs between the two results comes from the defaults and is absent from the text.
    if first.year != second.year:
        return ""
    month = first.month if first.month == second.month else 0
    day = first.day if first.day == second.day else 0
    return _format_iso_date(first.year, month, day)
