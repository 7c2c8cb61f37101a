"""Embase's CSV with "fields by row": each row is a field name and its values, and TITLE begins a record."""

import re
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from taxograph.corpus.formats.delimited import parse_rows
from taxograph.corpus.formats.references import Field, FieldMapping, RecordConverter, make_reference_tables
from taxograph.corpus.formats.text_io import open_text

_SIGNATURE = re.compile(r'^"?TITLE"?,.*\n(?:"?ORIGINAL TITLE.*\n)?"?AUTHOR NAMES"?,', re.MULTILINE)
_SAMPLE_CHARACTERS = 1 << 14
_MAPPING = FieldMapping(
    format_name="table",
    columns={
        "id": "PUI DOI",
        "title": "TITLE",
        "abstract": "ABSTRACT",
        "authors": "AUTHOR_NAMES",
        "keywords": "AUTHOR_KEYWORDS",
        "year": "PUBLICATION_YEAR DATE_OF_PUBLICATION",
        "doi": "DOI",
        "venue": "SOURCE_TITLE SOURCE",
    },
)


def has_embase_row_layout(path: Path) -> bool:
    """Return whether the CSV file `path` has one field per row."""
    with open_text(path) as file:
        return _SIGNATURE.search(file.read(_SAMPLE_CHARACTERS)) is not None


def read_embase_rows(path: Path) -> Iterator[pd.DataFrame]:
    """Read `path` as one raw table. The rows before the first TITLE describe the search, and are skipped."""
    records: list[tuple[int, list[Field]]] = []
    for row_number, cells in parse_rows(path):
        if cells[:1] == ["TITLE"]:
            records.append((row_number, []))
        if records:
            records[-1][1].extend((cells[0].replace(" ", "_"), value) for value in cells[1:] if value)
    converter = RecordConverter(_MAPPING)
    numbered_records = ((row_number, converter.convert_fields(fields)) for row_number, fields in records)
    return make_reference_tables(numbered_records, path, "row", {}, converter.field_names)
