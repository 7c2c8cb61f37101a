"""Line-oriented tagged formats: RIS, PubMed MEDLINE, Web of Science, EndNote, RefWorks and Cochrane.

One tokenizer serves all of them. The libraries for these formats return a dictionary per record, which loses
the field order, the repeated fields and the unknown tags that `source_record` must retain.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from taxograph.corpus import limits
from taxograph.corpus.formats.references import Field, FieldMapping, Record, RecordConverter, make_reference_tables
from taxograph.corpus.formats.text_io import iter_lines
from taxograph.corpus.schema import ID_NOTE_PREFIX

_MAX_TAG_LENGTH = 9  # including its separator
# A word processor replaces the spaces and the hyphen after a tag.
_TYPOGRAPHIC_CHARACTERS = str.maketrans("\u00a0\u2013\u2014", " --")
_ASREVIEW_NOTE_PATTERN = re.compile(r"ASReview_(relevant|irrelevant|not_seen)")
_ASREVIEW_LABELS = {"relevant": "include", "irrelevant": "exclude", "not_seen": ""}
_COCHRANE_PMID_PATTERN = re.compile(r"\bPUBMED (\d+)")
_RIS_DOI_LINK_TAGS = ("UR", "L2", "L3", "LK", "M3")
_DOI_LINK_PATTERN = re.compile(r"(?:doi: ?|https?://(?:dx\.)?doi\.org/)?10\.\d{4}", re.IGNORECASE)
_MEDLINE_DATABASE_PATTERN = re.compile(r"medline|pubmed|\bnlm\b", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class TaggedFormat:
    """The syntax and the tags of one tagged format.

    Attributes
    ----------
    mapping : FieldMapping
        The meaning of the tags.
    signature : re.Pattern
        Matches at the start of a line of every file in this format.
    tag_pattern : re.Pattern
        Matches the start of a field. Group 1 is the tag, and the value follows the match.
    start_tag : str
        Occurs once per record, normally first.
    end_tag : str or None
        Terminates a record, if the format has such a tag.
    file_tags : tuple of str
        Tags that describe the file and belong to no record.
    update_record : callable or None
        ``update_record(record, fields)`` applies the format's conventions to a converted record, in place.
    """

    mapping: FieldMapping
    signature: re.Pattern[str]
    tag_pattern: re.Pattern[str]
    start_tag: str
    end_tag: str | None = None
    file_tags: tuple[str, ...] = ()
    update_record: Callable[[Record, list[Field]], None] | None = None


def read_tagged(path: Path, tagged_format: TaggedFormat) -> Iterator[pd.DataFrame]:
    """Read `path` as one raw table, with the mapped columns and one column per remaining tag."""
    repair_counts: Counter[str] = Counter()
    converter = RecordConverter(tagged_format.mapping)

    def convert_records() -> Iterator[tuple[int, Record]]:
        for line_number, field_lines in _iter_records(path, tagged_format, repair_counts):
            fields = [(tag, "\n".join(lines)) for tag, lines in field_lines]
            record = converter.convert_fields(fields)
            if tagged_format.update_record is not None:
                tagged_format.update_record(record, fields)
            yield line_number, record

    return make_reference_tables(convert_records(), path, "line", repair_counts, converter.field_names)


def _iter_records(
    path: Path, tagged_format: TaggedFormat, repair_counts: Counter[str]
) -> Iterator[tuple[int, list[tuple[str, list[str]]]]]:
    """Yield the first line number of each record, and the tag and the lines of each of its fields."""
    fields: list[tuple[str, list[str]]] = []
    first_line_number = 0
    character_count = 0
    has_start_tag = False
    missing_end_kind = "records without an end tag (the file may be truncated)"
    for line_number, raw_line in enumerate(iter_lines(path), 1):
        line = raw_line.lstrip("\ufeff")  # concatenated exports contain one byte-order mark per original file
        match = tagged_format.tag_pattern.match(line[:_MAX_TAG_LENGTH].translate(_TYPOGRAPHIC_CHARACTERS))
        tag = match[1] if match else None
        is_end = match is not None and tag == tagged_format.end_tag
        if fields and (is_end or (has_start_tag and tag == tagged_format.start_tag)):
            repair_counts[missing_end_kind] += not is_end and tagged_format.end_tag is not None
            yield first_line_number, fields
            fields = []
            has_start_tag = False
        if is_end or tag in tagged_format.file_tags or (not fields and match is None):
            continue
        if not fields:
            first_line_number = line_number
            character_count = 0
        character_count += len(line) + limits.FIELD_OVERHEAD_CHARACTERS
        if character_count > limits.MAX_LINE_CHARACTERS:
            raise limits.make_document_length_error(f"{path}, line {first_line_number}")
        if match:
            has_start_tag = has_start_tag or tag == tagged_format.start_tag
            fields.append((match[1], [line[match.end() :].strip()]))
        elif line.strip():
            fields[-1][1].append(line.strip())
    if fields:
        repair_counts[missing_end_kind] += tagged_format.end_tag is not None
        yield first_line_number, fields


def _update_ris_record(record: Record, fields: list[Field]) -> None:
    """Read the PMID and the DOI from the exporting database's tags, and the notes of `export` and ASReview."""
    record["pmid"] = record["pmid"] or _find_ris_pmid(fields)
    link_dois = (value for tag, value in fields if tag in _RIS_DOI_LINK_TAGS and _DOI_LINK_PATTERN.match(value))
    record["doi"] = record["doi"] or next(link_dois, "")
    notes = [value for tag, value in fields if tag == "N1"]
    if id_notes := [note for note in notes if note.startswith(f"{ID_NOTE_PREFIX}id:")]:
        record["identifiers"] = [note.removeprefix(ID_NOTE_PREFIX) for note in id_notes]
    if decisions := _ASREVIEW_NOTE_PATTERN.findall(" ".join(notes)):
        record["label"] = _ASREVIEW_LABELS[decisions[-1]]


def _find_ris_pmid(fields: list[Field]) -> str:
    values = dict(fields)
    database = " ".join(value for tag, value in fields if tag in ("DB", "DP"))
    if "Scopus" in database:
        return values.get("C2", "")
    if "Embase" in database:
        return values.get("C5", "")
    if match := _COCHRANE_PMID_PATTERN.search(values.get("C3", "")):
        return match[1]
    if "Ovid MEDLINE" in database and "AN" not in values:
        # A reference manager overwrites ID with its record number, so the link must confirm it.
        links = " ".join(value for tag, value in fields if tag in _RIS_DOI_LINK_TAGS)
        return values.get("ID", "") if re.search(rf"\bAN={re.escape(values.get('ID', ''))}\b", links) else ""
    return values.get("AN", "") if _MEDLINE_DATABASE_PATTERN.search(database) else ""


def _update_medline_record(record: Record, fields: list[Field]) -> None:
    """Select the DOI among the article ids, and remove the major-topic marks of MeSH headings."""
    article_ids = (value for tag, value in fields if tag in ("LID", "AID"))
    record["doi"] = next((value.replace("\n", "") for value in article_ids if value.endswith("[doi]")), "")
    record["keywords"] = [keyword.replace("*", "") for keyword in record["keywords"]]


def _update_wos_record(record: Record, fields: list[Field]) -> None:
    """Rejoin the lists that wrap at any space and separate their items with semicolons."""
    for column, tags in {"keywords": ("DE", "ID"), "categories": ("WC",)}.items():
        record[column] = ";".join(value for tag, value in fields if tag in tags).replace("\n", " ").split(";")


RIS = TaggedFormat(
    mapping=FieldMapping(
        format_name="ris",
        columns={
            "id": "AN DO ID",  # ID ranks last: it is often a sequence number
            "title": "TI T1 CT BT",
            "abstract": "AB N2",
            "authors": "AU A1",
            "keywords": "KW",
            "date": "DA",
            "year": "PY Y1",
            "doi": "DO DI DOI",
            "pmid": "PMID PM",
            "pmcid": "PMCID C2",
            "isbn": "SN",
            "url": "UR L2 LK",
            "venue": "JF T2 JO JA J2",
        },
    ),
    signature=re.compile(r"TY {1,2}-"),
    # With one space, only tags that are not also abbreviations match, because "US - China" can continue a field.
    tag_pattern=re.compile(
        r"([A-Z][A-Z0-9]{1,4}(?=  )|TY|ER|A[BNU1]|T[I12]|PY|Y1|N[12]|KW|D[AO]|UR|J[FO]|PMID) {1,2}-"
    ),
    start_tag="TY",
    end_tag="ER",
    update_record=_update_ris_record,
)
MEDLINE = TaggedFormat(
    mapping=FieldMapping(
        format_name="medline",
        columns={
            "id": "PMID",
            "title": "TI BTI TT",
            "abstract": "AB OAB",
            "authors": "FAU+CN AU",
            "keywords": "OT+MH",
            "date": "DP",
            "doi": "LID+AID",
            "pmid": "PMID",
            "pmcid": "PMC",
            "isbn": "ISBN",
            "venue": "JT TA BTI",
        },
        has_item_per_line=False,
    ),
    signature=re.compile(r"PMID- "),
    tag_pattern=re.compile(r"(?=.{4}-)([A-Z]{2,4}) *-"),
    start_tag="PMID",
    update_record=_update_medline_record,
)
WEB_OF_SCIENCE = TaggedFormat(
    mapping=FieldMapping(
        format_name="wos",
        columns={
            "id": "UT",
            "title": "TI",
            "abstract": "AB",
            "authors": "AF+CA AU",
            "keywords": "DE+ID",
            "categories": "WC",
            "date": "PD",
            "year": "PY",
            "doi": "DI",
            "pmid": "PM",
            "isbn": "BN",
            "venue": "SO",
        },
    ),
    signature=re.compile(r"FN (Clarivate|Thomson|ISI)|VR 1\.0|PT [A-Z]\s*$"),
    tag_pattern=re.compile(r"([A-Z][A-Z0-9])(?: |$)"),
    start_tag="PT",
    end_tag="ER",
    file_tags=("FN", "VR", "EF"),
    update_record=_update_wos_record,
)
ENDNOTE = TaggedFormat(
    mapping=FieldMapping(
        format_name="endnote",
        columns={
            "id": "%M %R",
            "title": "%T",
            "abstract": "%X",
            "authors": "%A",
            "keywords": "%K",
            "date": "%8",
            "year": "%D",
            "doi": "%R",
            "isbn": "%@",
            "url": "%U",
            "venue": "%J %B",
        },
    ),
    signature=re.compile(r"%0 \w"),
    tag_pattern=re.compile(r"(%\S)(?:\s|$)"),
    start_tag="%0",
)
REFWORKS = TaggedFormat(
    mapping=FieldMapping(
        format_name="refworks",
        columns={
            "id": "AN DO ID",
            "title": "T1",
            "abstract": "AB",
            "authors": "A1",
            "keywords": "K1",
            "date": "FD",
            "year": "YR",
            "doi": "DO",
            "isbn": "SN",
            "url": "UL LK",
            "venue": "JF T2 JO",
        },
    ),
    signature=re.compile(r"RT (Journal|Book|Conference|Dissertation|Report|Generic|Web|Newspaper|Magazine)\b"),
    # Continuation lines are not indented, so only the defined tags match, and not "US troops".
    tag_pattern=re.compile(
        r"([A-Z]\d|A[BDN]|C[DLNR]|D[BOS]|ED|FD|I[DPS]|J[FO]|L[AKL]|NO|O[LPT]|P[BP]|R[DT]|S[FLNPRT]|UL|VO|W[PTV]|YR)"
        r"(?: |$)"
    ),
    start_tag="RT",
)
COCHRANE = TaggedFormat(
    mapping=FieldMapping(
        format_name="cochrane",
        columns={
            "id": "ID",
            "title": "TI",
            "abstract": "AB",
            "authors": "AU",
            "keywords": "KY",
            "year": "YR",
            "doi": "DOI",
            "pmid": "PM",
            "url": "US",
            "venue": "SO",
        },
    ),
    signature=re.compile(r"ID: (CN-|CD)\d+\s*$"),
    tag_pattern=re.compile(r"([A-Z]{2}|DOI|Record)(?::(?: |$)| #)"),
    start_tag="ID",
    file_tags=("Record",),
)
TAGGED_FORMATS = (RIS, MEDLINE, WEB_OF_SCIENCE, ENDNOTE, REFWORKS, COCHRANE)
