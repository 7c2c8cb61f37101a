"""Selection of a bibliographic format by content, because exporters use suffixes interchangeably."""

import functools
import re
from collections.abc import Callable, Collection, Iterator
from itertools import islice
from pathlib import Path

import pandas as pd

from taxograph.corpus import limits
from taxograph.corpus.formats.bibtex import read_bibtex
from taxograph.corpus.formats.endnote_xml import read_endnote_xml
from taxograph.corpus.formats.tagged import TAGGED_FORMATS, read_tagged
from taxograph.corpus.formats.text_io import open_text
from taxograph.utils.exceptions import InputError

type ReferenceReader = Callable[[Path], Iterator[pd.DataFrame]]

_SAMPLE_CHARACTERS = 1 << 16
_MAX_SIGNATURE_LINES = 60  # number of leading non-empty lines that are searched for a signature
_BIBTEX_SIGNATURE = re.compile(r"\s*@[A-Za-z]+ ?\{")
_XML_SIGNATURE = re.compile(r"\s*<(\?xml|xml|records|!DOCTYPE xml)")


def detect_reference_reader(path: Path) -> ReferenceReader | None:
    """Return the reader for the first format signature in the leading lines of `path`, or None."""
    with open_text(path) as file:
        sample = file.read(_SAMPLE_CHARACTERS)
    if _XML_SIGNATURE.match(sample):
        return read_endnote_xml
    for line in islice(filter(str.strip, sample.split("\n")), _MAX_SIGNATURE_LINES):
        if _BIBTEX_SIGNATURE.match(line):
            return read_bibtex
        for tagged_format in TAGGED_FORMATS:
            if tagged_format.signature.match(line):
                return functools.partial(read_tagged, tagged_format=tagged_format)
    return None


def read_references(path: Path, column_aliases: Collection[str], chunk_size: int | None) -> Iterator[pd.DataFrame]:
    """Read `path`, in any bibliographic format, as one raw table. `column_aliases` and `chunk_size` are ignored."""
    limits.check_byte_count(path.stat().st_size, path)
    read_tables = detect_reference_reader(path)
    if read_tables is not None:
        return read_tables(path)
    # The first BibTeX entry can follow comments of any length, and XML can begin with any element.
    suffix = path.suffix.lower()
    if suffix in (".bib", ".bibtex"):
        return read_bibtex(path)
    if suffix == ".xml":
        return read_endnote_xml(path)
    raise InputError(
        f'{path} has no tagged record: none of its first lines begins with "TY  - " (RIS), "PMID- " (MEDLINE), '
        '"PT J" (Web of Science) or "%0 " (EndNote). Export it again.'
    )
