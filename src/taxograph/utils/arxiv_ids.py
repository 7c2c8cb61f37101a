"""Normalization of arXiv ids, URLs and DOIs to an id without a version."""

import re

ARXIV_ID_PATTERN = re.compile(
    r"""
    (?:https?://)?
    (?: (?:[a-z0-9]+\.)*arxiv\.org/(?:abs|pdf|html)/
      | (?:(?:dx\.)?doi\.org/|doi:\s*)?10\.48550/arxiv\.
      | oai:arxiv\.org: | arxiv[:\s]\s* | abs/ )?
    (?: (?P<modern>[0-9]{4}\.[0-9]{4,5})
      | (?P<archive>[a-z]+(?:-[a-z]+)?)(?:\.[a-z-]+)?/(?P<number>[0-9]{7}) )
    (?:v[0-9]+)? (?:\.pdf)? /? (?:[?\#]\S*)? (?:\s*\[[a-z.-]+\])?
    """,
    re.VERBOSE,
)


def parse_arxiv_id(text: str) -> str | None:
    """Return the arXiv id in `text` without its version, or None if `text` is not an arXiv reference."""
    match = ARXIV_ID_PATTERN.fullmatch(text.strip().lower())
    if match is None:
        return None
    return match["modern"] or f"{match['archive']}/{match['number']}"


def validate_arxiv_id(value: str | float) -> str:
    """Return the normalized arXiv id of `value`, or raise ValueError."""
    text = str(value)
    if isinstance(value, float):
        # YAML parses an unquoted 2307.10700 as a float. Ids have five decimals from January 2015, and four before.
        text = format(value, ".5f" if value >= 1501 else "09.4f")
    arxiv_id = parse_arxiv_id(text)
    if arxiv_id is None or (isinstance(value, float) and float(text) != value):
        raise ValueError(f"{value!r} is not an arXiv id. Write it like 2307.10700 or quant-ph/0201082")
    return arxiv_id
