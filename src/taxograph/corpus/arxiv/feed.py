"""Parsing the Atom feed in a response of the arXiv API."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self
from xml.etree import ElementTree

from taxograph.utils.arxiv_ids import parse_arxiv_id

XML_NAMESPACES = {
    "": "http://www.w3.org/2005/Atom",
    "arxiv": "http://arxiv.org/schemas/atom",
    "opensearch": "http://a9.com/-/spec/opensearch/1.1/",
}
CATEGORY_ALIASES = {
    "math.MP": "math-ph",
    "stat.TH": "math.ST",
    "math.IT": "cs.IT",
    "q-fin.EC": "econ.GN",
    "cs.SY": "eess.SY",
    "cs.NA": "math.NA",
    "cmp-lg": "cs.CL",
}
# Excludes ACM and MSC terms, such as I.2.6 and 68T50, which have the same `scheme` attribute as arXiv categories.
CATEGORY_PATTERN = re.compile(r"[a-z]+(-[a-z]+)?(\.[A-Za-z-]+)?")


class RetryableResponseError(Exception):
    """A failed request or invalid response that a retry may resolve."""


@dataclass(frozen=True)
class Paper:
    """The metadata of one paper.

    Attributes
    ----------
    id : str
        The arXiv id, without a version.
    title : str
    text : str
        The abstract.
    authors : list of str
    categories : list of str
        The primary category first.
    submitted_at : float
        The Unix timestamp of the first version.
    """

    id: str
    title: str
    text: str
    authors: list[str]
    categories: list[str]
    submitted_at: float

    def to_state(self) -> dict[str, Any]:
        """Return the JSON-serializable record that the cache stores."""
        return {
            "id": self.id,
            "title": self.title,
            "text": self.text,
            "authors": self.authors,
            "categories": self.categories,
            "submitted": self.submitted_at,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Restore a paper from the result of `to_state`."""
        return cls(
            id=state["id"],
            title=state["title"],
            text=state["text"],
            authors=state["authors"],
            categories=state["categories"],
            submitted_at=state["submitted"],
        )


@dataclass(frozen=True)
class Page:
    """One page of a result.

    Attributes
    ----------
    papers : list of Paper
    total_count : int
        The number of papers on all pages.
    error_message : str
        Non-empty if the API rejected the request.
    """

    papers: list[Paper]
    total_count: int
    error_message: str = ""


def parse_page(body: bytes) -> Page:
    """Parse a response `body`. Raise RetryableResponseError unless it is a complete, valid feed."""
    # A lenient XML parser would accept a truncated response as a short page.
    try:
        feed = ElementTree.fromstring(body)
        entries = feed.findall("entry", XML_NAMESPACES)
        if entries and "/api/errors" in _get_child_text(entries[0], "id"):
            error_message = _get_child_text(entries[0], "summary") or "unspecified error"
            return Page(papers=[], total_count=0, error_message=error_message)
        papers = [_parse_entry(entry) for entry in entries]
        return Page(papers, total_count=int(_get_child_text(feed, "opensearch:totalResults")))
    except ElementTree.ParseError, ValueError:
        raise RetryableResponseError("the response is not a complete arXiv feed") from None


def _parse_entry(entry: ElementTree.Element) -> Paper:
    arxiv_id = parse_arxiv_id(_get_child_text(entry, "id"))
    title = _get_child_text(entry, "title")
    if not arxiv_id or not title:
        raise RetryableResponseError("an entry has no id or no title")
    return Paper(
        id=arxiv_id,
        title=title,
        text=_get_child_text(entry, "summary"),
        authors=[_get_child_text(author, "name") for author in entry.findall("author", XML_NAMESPACES)],
        categories=_parse_categories(entry),
        submitted_at=datetime.fromisoformat(_get_child_text(entry, "published")).timestamp(),
    )


def _parse_categories(entry: ElementTree.Element) -> list[str]:
    """Return the distinct arXiv categories of `entry`, primary category first, with aliases resolved."""
    elements = entry.findall("arxiv:primary_category", XML_NAMESPACES) + entry.findall("category", XML_NAMESPACES)
    terms = [element.get("term", "") for element in elements]
    categories = [CATEGORY_ALIASES.get(term, term) for term in terms if CATEGORY_PATTERN.fullmatch(term)]
    return list(dict.fromkeys(categories))


def _get_child_text(element: ElementTree.Element, tag: str) -> str:
    """Return the text of the child `tag` with whitespace collapsed, or an empty string if it is missing."""
    return " ".join(element.findtext(tag, "", XML_NAMESPACES).split())
