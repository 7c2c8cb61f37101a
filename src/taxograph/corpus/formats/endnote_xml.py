"""EndNote XML, as exported by EndNote, Zotero and Mendeley."""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO
from xml.etree.ElementTree import Element

import pandas as pd

from taxograph.corpus.formats.references import Field, FieldMapping, Record, RecordConverter, make_reference_tables
from taxograph.corpus.formats.text_io import open_text
from taxograph.corpus.formats.xml_io import get_local_name, iter_xml_elements
from taxograph.utils.exceptions import InputError

# A field name is the path of an element below <record>.
_MAPPING = FieldMapping(
    format_name="endnote_xml",
    columns={
        "id": "accession-num electronic-resource-num",
        "title": "titles/title",
        "abstract": "abstract",
        "authors": "contributors/authors/author",
        "keywords": "keywords/keyword",
        "date": "dates/pub-dates/date",
        "year": "dates/year",
        "doi": "electronic-resource-num",
        "isbn": "isbn",
        "url": "urls/related-urls/url urls/web-urls/url",
        "venue": "titles/secondary-title periodical/full-title",
    },
    has_item_per_line=False,
)
# The control characters that XML 1.0 forbids, literal or as character references.
_CONTROL_CHARACTER_PATTERN = re.compile(
    r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|&#x0{0,3}(?:[0-8bcef]|1[\da-f]);|&#0{0,2}(?:[0-8]|1[124-9]|2\d|3[01]);",
    re.IGNORECASE,
)
_MAX_REFERENCE_LENGTH = 9


class _ControlCharacterFilter(io.StringIO):
    """Wraps a text file, and replaces with spaces the control characters that abstracts copied from PDFs contain."""

    def __init__(self, file: TextIO) -> None:
        super().__init__()
        self._file = file

    def read(self, size: int | None = -1, /) -> str:
        block = self._file.read(size or -1)
        for _ in range(_MAX_REFERENCE_LENGTH):  # complete a character reference at the end of the block
            if block.rfind("&", -_MAX_REFERENCE_LENGTH) > block.rfind(";"):
                block += self._file.read(1)
        return _CONTROL_CHARACTER_PATTERN.sub(" ", block)


def read_endnote_xml(path: Path) -> Iterator[pd.DataFrame]:
    """Read `path` as one raw table, with the mapped columns and one column per remaining element."""
    converter = RecordConverter(_MAPPING)

    def convert_records() -> Iterator[Record]:
        has_content = False
        with open_text(path) as file:
            for element in iter_xml_elements(_ControlCharacterFilter(file), path, "record"):
                record = converter.convert_fields(list(_iter_fields(element, "")))
                has_content = has_content or bool(record["title"] or record["abstract"])
                yield record
        if not has_content:
            raise InputError(f"{path} is not EndNote XML: no <record> has a title. Export it as EndNote XML or RIS.")

    return make_reference_tables(enumerate(convert_records(), 1), path, "record", {}, converter.field_names)


def _iter_fields(parent: Element, prefix: str) -> Iterator[Field]:
    for element in parent:
        name = prefix + get_local_name(element)
        has_text = bool((element.text or "").strip())
        if not has_text and any(get_local_name(child) != "style" for child in element):
            yield from _iter_fields(element, f"{name}/")
        elif name == "ref-type":
            yield name, element.get("name") or element.text or ""
        else:
            yield name, "".join(element.itertext()).replace("\r", "\n").strip()
