"""Conversion of bibliographic records, which are lists of named fields, to a raw table."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from taxograph.corpus.formats.rows import batch_rows

type Field = tuple[str, str]  # name, undecoded value
type Record = dict[str, Any]  # raw column name -> cell

# Keys of DataFrame.attrs, through which a reader describes a raw table.
REPAIR_COUNTS_KEY = "repair_counts"  # description of a repair -> count
FIELD_NAMES_KEY = "field_names"  # raw column name -> the fields of the file that supplied it

_LIST_COLUMNS = ("authors", "keywords", "categories")
_YEAR_PATTERN = re.compile(r"\d{4}")


def serialize_source_record(format_name: str, fields: Iterable[Field], **attributes: str) -> str:
    """Return the `source_record` cell of a record. See `taxograph.corpus.schema`."""
    return json.dumps({"format": format_name, **attributes, "fields": list(fields)}, ensure_ascii=False)


@dataclass(frozen=True, kw_only=True)
class FieldMapping:
    """The meaning of a format's field names.

    Attributes
    ----------
    format_name : str
        The `format` of the `source_record`.
    columns : mapping of str to str
        Maps a raw column to space-separated field names, in priority order. "A+B" concatenates two fields.
    has_item_per_line : bool
        Whether a continuation line of a list field is a new item. Otherwise it continues the previous item.
    """

    format_name: str
    columns: Mapping[str, str]
    has_item_per_line: bool = True


class RecordConverter:
    """Converts the records of one file according to `mapping`, and tracks which fields supplied each column."""

    def __init__(self, mapping: FieldMapping) -> None:
        self._mapping = mapping
        self._sources = {
            column: [source.split("+") for source in sources.split()] for column, sources in mapping.columns.items()
        }
        self._mapped_names = {name for sources in self._sources.values() for names in sources for name in names}
        self.field_names: dict[str, dict[str, None]] = defaultdict(dict)  # the values are ordered sets

    def convert_fields(self, fields: list[Field]) -> Record:
        """Return the mapped columns, `source_record`, and one column per unmapped field name."""
        values_by_name = defaultdict(list)
        for name, value in fields:
            if value.strip():
                values_by_name[name].append(value)
        record: Record = {
            name: _join_lines(values[0]) for name, values in values_by_name.items() if name not in self._mapped_names
        }
        for column, sources in self._sources.items():
            names = next((names for names in sources if not values_by_name.keys().isdisjoint(names)), [])
            values = [value for name, value in fields if name in names and value.strip()]
            record[column] = self._combine_values(column, values)
            self.field_names[column].update(dict.fromkeys(name for name in names if name in values_by_name))
        record["date"] = _combine_date_and_year(record.get("date", ""), record.get("year", ""))
        return record | {"source_record": serialize_source_record(self._mapping.format_name, fields)}

    def _combine_values(self, column: str, values: list[str]) -> str | list[str]:
        if column == "keywords" and len(values) == 1 and "; " in values[0]:  # all the keywords in one field
            return _join_lines(values[0]).split("; ")
        if column in _LIST_COLUMNS:
            if self._mapping.has_item_per_line:
                return [line for value in values for line in value.split("\n")]
            return [_join_lines(value) for value in values]
        if column in ("abstract", "doi", "url"):
            return _join_lines(" ".join(values))
        return _join_lines(values[0]) if values else ""


def make_reference_tables(
    numbered_records: Iterable[tuple[int, Record]],
    path: Path,
    index_name: str,
    repair_counts: Mapping[str, int],
    field_names: Mapping[str, Iterable[str]],
) -> Iterator[pd.DataFrame]:
    """Yield one raw table. `repair_counts` and `field_names` are read after `numbered_records` is exhausted."""
    [table] = batch_rows(numbered_records, path, index_name)
    table.attrs[REPAIR_COUNTS_KEY] = dict(repair_counts)
    table.attrs[FIELD_NAMES_KEY] = {column: list(names) for column, names in field_names.items()}
    yield table


def _join_lines(value: str) -> str:
    return value.replace("\n", " ").strip()


def _combine_date_and_year(date: str, year: str) -> str:
    """Complete a date such as "SEP 22" with `year`. Return "" if only the `year` column is usable."""
    if _YEAR_PATTERN.search(date):
        return date
    if date[:1].isalpha() and year.isdigit():
        return f"{date} {year}"
    return ""
