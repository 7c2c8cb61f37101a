"""BibTeX output."""

import re
from itertools import count

from taxograph.corpus.formats.cells import normalize_text
from taxograph.corpus.formats.references import Field
from taxograph.corpus.readers.list_parsing import format_list_cell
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

_IDS_FIELD = "taxograph_ids"
_MONTH_MACROS = frozenset(["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"])
# BibTeX counts an escaped brace when it balances braces, so braces are written as macros.
_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "%&#$_"}
    | {
        "\\": r"\textbackslash{}",
        "{": r"\textbraceleft{}",
        "}": r"\textbraceright{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
    }
)
_VERBATIM_ESCAPES = str.maketrans({"{": "%7B", "}": "%7D", "\\": "%5C"})
_LIGATURE_PATTERN = re.compile(r"([-'`])(?=\1)|([!?])(?=`)")
_INVALID_KEY_PATTERN = re.compile(r"[^\w:./+-]")


def format_bibtex(references: list[Reference], tags: list[list[str]]) -> str:
    """Return a BibTeX file with one entry per item of `references`, to whose keywords its `tags` are added."""
    source_records = list(map(SourceRecord.from_document, references))
    used_keys = {record.key for record in source_records}
    entries = []
    for reference, record, reference_tags in zip(references, source_records, tags, strict=True):
        if record.format == "bibtex":
            entry_type = record.type
            fields = _add_missing_fields(record.fields, reference)
        else:
            entry_type = "article" if reference["venue"] else "misc"
            fields = _convert_columns(reference, extract_pagination(record))
        key = record.key or _allocate_key(reference["id"], used_keys)
        fields = _set_ids_field(fields, reference)
        fields = _add_tags(fields, add_label_prefixes(reference_tags))
        lines = "".join(_format_field(name, value) for name, value in fields)
        entries.append(f"@{entry_type}{{{key},\n{lines}}}\n\n")
    return "".join(entries)


def _escape_text(text: str) -> str:
    return _LIGATURE_PATTERN.sub(r"\g<0>{}", normalize_text(text).translate(_ESCAPES))


def _allocate_key(document_id: str, used_keys: set[str]) -> str:
    base_key = _INVALID_KEY_PATTERN.sub("_", document_id)
    candidate_keys = (f"{base_key}_{number}" if number > 1 else base_key for number in count(1))
    key = next(key for key in candidate_keys if key not in used_keys)
    used_keys.add(key)
    return key


def _add_missing_fields(fields: list[Field], reference: Reference) -> list[Field]:
    """Append the abstract and the DOI if they came from a duplicate, and `fields` lacks them."""
    names = {name.lower() for name, _ in fields}
    additions = []
    if reference["text"] and "abstract" not in names:
        additions.append(("abstract", _escape_text(reference["text"])))
    if reference["doi"] and "doi" not in names and not any(reference["doi"] in value.lower() for _, value in fields):
        additions.append(("doi", reference["doi"].translate(_VERBATIM_ESCAPES)))
    return [*fields, *additions]


def _set_ids_field(fields: list[Field], reference: Reference) -> list[Field]:
    """Return `fields` with the ids of a merged `reference`, which replace those of an earlier export."""
    identifiers = list_merged_identifiers(reference)
    if not identifiers:
        return fields
    other_fields = [(name, value) for name, value in fields if name.lower() != _IDS_FIELD]
    return [*other_fields, (_IDS_FIELD, _escape_text(format_list_cell(identifiers, "identifiers")))]


def _convert_columns(reference: Reference, pagination: Pagination) -> list[Field]:
    date = reference["date"]
    arxiv_id = get_identifier(reference, "arxiv")
    text_fields = {
        "title": reference["title"],
        "journal": reference["venue"],
        "volume": pagination.volume,
        "number": pagination.issue,
        "pages": "-".join(filter(None, [pagination.first_page, pagination.last_page])),
        "year": date[:4],
        "date": date if "-" in date else "",
        "abstract": reference["text"],
    }
    verbatim_fields = {
        "doi": reference["doi"],
        "url": reference["link"],
        "isbn": get_identifier(reference, "isbn"),
        "pmid": get_identifier(reference, "pmid"),
        "eprint": arxiv_id,
        "archiveprefix": "arXiv" if arxiv_id else "",
    }
    fields = [
        ("author", " and ".join(map(_format_name, reference["authors"]))),
        *((name, _escape_text(value)) for name, value in text_fields.items()),
        *((name, value.translate(_VERBATIM_ESCAPES)) for name, value in verbatim_fields.items()),
        ("keywords", _append_keywords("", reference["keywords"])),
    ]
    return [(name, value) for name, value in fields if value]


def _format_name(name: str) -> str:
    parts = split_personal_name(name)
    if parts is None:
        return f"{{{_escape_text(name)}}}"
    family_name, given_names, suffix = parts
    return _escape_text(", ".join(filter(None, [family_name, suffix, given_names])))


def _add_tags(fields: list[Field], tags: list[str]) -> list[Field]:
    """Add `tags` to the last keywords field, which is created if necessary."""
    keyword_indices = [index for index, (name, _) in enumerate(fields) if name.lower() == "keywords"]
    if not keyword_indices:
        return [*fields, ("keywords", _append_keywords("", tags))] if tags else fields
    index = keyword_indices[-1]
    name, value = fields[index]
    return [*fields[:index], (name, _append_keywords(value, tags)), *fields[index + 1 :]]


def _append_keywords(value: str, keywords: list[str]) -> str:
    """Remove the tags of an earlier export from the field `value`, and append the `keywords` that it lacks."""
    separator = ";" if ";" in value else ","
    items = value.split(separator)
    retained_items = [item for item in items if not is_exported_tag(item)]
    # A keyword that contains a separator would be read as two, of which the second is not marked as predicted.
    escaped_keywords = [_escape_text(keyword.replace(";", ",").replace("|", "/")) for keyword in keywords]
    new_items = select_new_tags(escaped_keywords, retained_items)
    if not new_items and retained_items == items:
        return value
    items = [item.strip() for item in [*retained_items, *new_items] if item.strip()]
    if separator == "," and not any("," in item for item in items):
        return ", ".join(items)
    return "; ".join(items) + (";" if len(items) == 1 else "")


def _format_field(name: str, value: str) -> str:
    is_macro = name.lower() == "month" and value in _MONTH_MACROS
    return f"  {name} = {value},\n" if is_macro else f"  {name} = {{{value}}},\n"
