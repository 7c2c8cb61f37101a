"""RIS output."""

import re

from taxograph.corpus.formats.cells import normalize_text
from taxograph.corpus.formats.references import Field
from taxograph.corpus.formats.tagged import RIS
from taxograph.corpus.schema import ID_NOTE_PREFIX
from taxograph.corpus.source_record import SourceRecord
from taxograph.corpus.writers.pagination import Pagination, extract_pagination
from taxograph.corpus.writers.references import (
    Reference,
    add_label_prefixes,
    get_identifier,
    is_exported_tag,
    list_merged_identifiers,
    select_new_tags,
    split_personal_name,
)

_GENERIC_TYPE = "GEN"
_ASREVIEW_NOTE_PATTERN = re.compile(r"ASReview_(relevant|irrelevant|not_seen)\s*$|asreview_label:")


def format_ris(references: list[Reference], tags: list[list[str]], notes: list[list[str]] | None = None) -> str:
    """Return a RIS file with one record per item of `references`, to whose keywords its `tags` are added.

    If given, each record's `notes` are added too, and replace the notes in which ASReview stores its decision.
    """
    record_notes = notes or [[] for _ in references]
    return "".join(_format_record(*item) for item in zip(references, tags, record_notes, strict=True))


def _format_record(reference: Reference, tags: list[str], notes: list[str]) -> str:
    source_record = SourceRecord.from_document(reference)
    if source_record.format == "ris":
        fields = _add_missing_fields(source_record.fields, reference)
    else:
        fields = _convert_columns(reference, extract_pagination(source_record))
    fields = _add_id_notes(fields, reference)
    fields = _add_tags(fields, add_label_prefixes(tags))
    if notes:
        fields = [(tag, value) for tag, value in fields if not (tag == "N1" and _ASREVIEW_NOTE_PATTERN.match(value))]
        fields += [("N1", normalize_text(note)) for note in notes if ("N1", note) not in fields]
    # Reference managers require TY to be the first tag.
    lines = [_format_field("TY", dict(fields).get("TY", _GENERIC_TYPE))]
    lines += [_format_field(tag, value) for tag, value in fields if tag != "TY"]
    return "\n".join([*lines, "ER  - ", "", ""])


def _add_missing_fields(fields: list[Field], reference: Reference) -> list[Field]:
    """Append the abstract and the DOI if they came from a duplicate, and `fields` lacks them."""
    additions = []
    if reference["text"] and not any(value for tag, value in fields if tag in ("AB", "N2")):
        additions.append(("AB", normalize_text(reference["text"])))
    if reference["doi"] and not any(tag == "DO" or reference["doi"] in value.lower() for tag, value in fields):
        additions.append(("DO", reference["doi"]))
    return [*fields, *additions]


def _add_id_notes(fields: list[Field], reference: Reference) -> list[Field]:
    """Append the notes with the ids of a merged `reference` that `fields` lacks."""
    notes = [("N1", normalize_text(ID_NOTE_PREFIX + identifier)) for identifier in list_merged_identifiers(reference)]
    return [*fields, *(note for note in notes if note not in fields)]


def _convert_columns(reference: Reference, pagination: Pagination) -> list[Field]:
    date = reference["date"]
    fields = [
        ("TY", "JOUR" if reference["venue"] else _GENERIC_TYPE),
        ("TI", reference["title"]),
        *(("AU", _format_name(name)) for name in reference["authors"]),
        ("PY", date[:4]),
        ("DA", date.replace("-", "/") if "-" in date else ""),
        ("T2", reference["venue"]),
        *zip(("VL", "IS", "SP", "EP"), pagination, strict=True),
        ("AB", reference["text"]),
        ("AN", reference["id"]),
        ("DB", "PubMed" if reference["id"] == get_identifier(reference, "pmid") else ""),
        ("DO", reference["doi"]),
        ("SN", get_identifier(reference, "isbn")),
        ("UR", reference["link"]),
        *(("KW", keyword) for keyword in reference["keywords"]),
    ]
    return [(tag, normalize_text(value)) for tag, value in fields if value]


def _format_name(name: str) -> str:
    return ", ".join(filter(None, split_personal_name(name) or [name]))


def _add_tags(fields: list[Field], tags: list[str]) -> list[Field]:
    retained_fields = []
    keywords = []
    for tag, value in fields:
        if tag != "KW":
            retained_fields.append((tag, value))
        elif lines := [line for line in value.split("\n") if not is_exported_tag(line)]:
            retained_fields.append((tag, "\n".join(lines)))
            keywords += lines
    # Readers split at semicolons, and the second half of a predicted tag would not be marked as predicted.
    new_tags = select_new_tags((normalize_text(tag).replace(";", ",") for tag in tags), keywords)
    return [*retained_fields, *(("KW", tag) for tag in new_tags)]


def _format_field(tag: str, value: str) -> str:
    first_line, *continuation_lines = value.split("\n")
    # An indented line is never parsed as the start of a field.
    lines = [f" {line}" if RIS.tag_pattern.match(line) else line for line in continuation_lines]
    return "\n".join([f"{tag}  - {first_line}", *lines])
