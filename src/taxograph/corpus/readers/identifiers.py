"""Extraction and normalization of the identifiers that are shared across databases."""

import re
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote

from taxograph.corpus.formats.cells import format_cell
from taxograph.corpus.readers.list_parsing import parse_list_cell

_MAX_CELL_CHARACTERS = 2_000
_DOI_PATTERN = re.compile(r"(?<!\d)10\.\d{4,9}(?:\.\d+)*/[^\s\"|]+")
_ARXIV_ID = r"(\d{4}\.\d{4,5}|[a-z-]+(?:\.[a-z]{2})?/\d{7})(?!\d)"
_URL_PATTERN = re.compile(r"https?://[^\s|\"<>]+", re.IGNORECASE)
_LATEX_ESCAPE_PATTERN = re.compile(r"\{\\([_%&#~])\}|\\([_%&#])")
_ISBN_PATTERN = re.compile(r"(?<![\dX])(?:97[89]\d{10}|\d{9}[\dX])(?![\dX])")

# Scheme -> pattern of the value in a column of that scheme.
_VALUE_PATTERNS = {
    "pmid": re.compile(r"^(?:pmid:? ?|pubmed |medline:|\S*pubmed\S*/)?([1-9]\d{0,8})(?:\.0|/)?$", re.IGNORECASE),
    "pmcid": re.compile(r"\b(PMC\d+)", re.IGNORECASE),
    "arxiv": re.compile(rf"(?:^|arxiv:|arxiv\.org/\w+/){_ARXIV_ID}", re.IGNORECASE),
}
# Scheme -> pattern of a value that states its scheme, in an id, a URL or a note.
_EMBEDDED_PATTERNS = {
    "pmid": re.compile(
        r"(?:^PMID: ?|^MEDLINE:|pubmed\.ncbi\.nlm\.nih\.gov/|nih\.gov/pubmed/)(\d{1,9})\b", re.MULTILINE
    ),
    "pmcid": re.compile(r"(?:^PMCID: ?|nih\.gov/(?:pmc/)?articles/)(PMC\d+)", re.MULTILINE),
    "arxiv": re.compile(rf"(?:arxiv[:.] ?|arxiv\.org/(?:abs|pdf)/){_ARXIV_ID}", re.IGNORECASE),
    "wos": re.compile(r"\b(?:WOS|ISI):([0-9A-Z]+)"),
    "scopus": re.compile(r"\b(2-s2\.0-\d+)"),
}
_DOI_ID_PATTERN = re.compile(r"(?:doi:|https?://(?:dx\.)?doi\.org/)?10\.\d{4}[^~]*", re.IGNORECASE)


def parse_doi(cell: Any) -> str:
    """Return the first DOI in `cell`, lowercase and without a resolver prefix, or ""."""
    text = _format_short_cell(cell).replace("\\_", "_").replace("{", "").replace("}", "")
    match = _DOI_PATTERN.search(unquote(text) if "doi.org/" in text or "%2f" in text.lower() else text)
    return match[0].removesuffix("[doi]").rstrip(".,;").lower() if match else ""


def parse_url(cell: Any) -> str:
    """Return the first http(s) URL in `cell`, or ""."""
    match = _URL_PATTERN.search(_LATEX_ESCAPE_PATTERN.sub(r"\1\2", _format_short_cell(cell)))
    return match[0].partition(";http")[0].rstrip(";,") if match else ""


def find_embedded_identifiers(cell: Any) -> list[str]:
    """Return "scheme:value" for each identifier in `cell` that states its scheme, such as "WOS:1" or a DOI URL."""
    text = _format_short_cell(cell)
    if not text:
        return []
    identifiers = [f"doi:{doi}"] if _DOI_ID_PATTERN.fullmatch(text) and (doi := parse_doi(text)) else []
    for scheme, pattern in _EMBEDDED_PATTERNS.items():
        if match := pattern.search(text):
            identifiers.append(f"{scheme}:{match[1]}")
    return identifiers


def make_identifier_parser(scheme: str) -> Callable[[Any], list[str]]:
    """Return the function that converts a cell of a column with the identifiers of `scheme` to "scheme:value" items.

    The scheme "identifiers" denotes a list of such items, and any unknown scheme a column of free text.
    """
    if scheme == "identifiers":
        return _parse_identifier_list
    if scheme == "isbn":
        return _parse_isbns
    if scheme not in _VALUE_PATTERNS:
        return find_embedded_identifiers

    def parse_cell(cell: Any) -> list[str]:
        match = _VALUE_PATTERNS[scheme].search(_format_short_cell(cell))
        if match is None:
            return []
        return [f"{scheme}:{match[1].upper() if scheme == 'pmcid' else match[1]}"]

    return parse_cell


def _parse_identifier_list(cell: Any) -> list[str]:
    items = parse_list_cell(cell, "identifiers")
    schemes = ("doi", "isbn", "id", *_EMBEDDED_PATTERNS)
    prefixed_identifiers = [item for item in items if item.partition(":")[0] in schemes]
    return prefixed_identifiers or find_embedded_identifiers(cell)


def _parse_isbns(cell: Any) -> list[str]:
    return [f"isbn:{isbn}" for isbn in _ISBN_PATTERN.findall(_format_short_cell(cell).upper().replace("-", ""))]


def _format_short_cell(cell: Any) -> str:
    return format_cell(cell)[:_MAX_CELL_CHARACTERS].strip()
