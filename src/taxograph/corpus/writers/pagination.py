"""The volume, issue and pages of a record, which only its `source_record` stores."""

import re
from typing import NamedTuple

from taxograph.corpus.formats.cells import normalize_column_name, normalize_text
from taxograph.corpus.readers.column_names import parse_names
from taxograph.corpus.readers.text_cleaning import is_placeholder
from taxograph.corpus.source_record import SourceRecord

# Format -> the field names of the volume, the issue, the first page or page range, and the last page.
_FIELD_NAMES = {
    "ris": ("VL", "IS", "SP", "EP"),
    "wos": ("VL", "IS", "BP", "EP"),
    "medline": ("VI", "IP", "PG", ""),
    "endnote": ("%V", "%N", "%P", ""),
    "refworks": ("VO", "IS", "SP", "OP"),
    "cochrane": ("VL", "NO", "PG", ""),
}
_DEFAULT_FIELD_NAMES = (
    "volume, journal volume, VL",
    "issue, journal issue, issue number, number, IS",
    "pages, page, pagination, page start, start page, BP",
    "page end, end page, EP",
)
_PAGE_RANGE_PATTERN = re.compile(r" ?[-\u2013]+ ?")


class Pagination(NamedTuple):
    """The location of an article in its venue. An unknown value is empty."""

    volume: str
    issue: str
    first_page: str
    last_page: str


def extract_pagination(record: SourceRecord) -> Pagination:
    """Return the pagination in the fields of `record`."""
    fields = ((normalize_column_name(name), normalize_text(value).strip("{}")) for name, value in record.fields)
    values = {name: value for name, value in fields if not is_placeholder(value)}
    volume, issue, pages, last_page = (
        next(filter(None, map(values.get, parse_names(names))), "")
        for names in _FIELD_NAMES.get(record.format, _DEFAULT_FIELD_NAMES)
    )
    first_page, *range_end = _PAGE_RANGE_PATTERN.split(pages, maxsplit=1)
    return Pagination(volume, issue, first_page, last_page or "".join(range_end))
