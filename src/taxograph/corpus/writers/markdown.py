"""A Markdown reading list, with one section per class."""

import re
from collections import defaultdict
from collections.abc import Sequence
from urllib.parse import quote

from taxograph.corpus.formats.cells import normalize_text
from taxograph.corpus.schema import PREDICTED_TAG_PREFIX
from taxograph.corpus.writers.references import Reference

MAX_LISTED_AUTHORS = 3
MAX_EXCERPT_LENGTH = 120
UNCLASSIFIED_HEADING = "Unclassified"

_SPECIAL_CHARACTER_PATTERN = re.compile(r"[\\`*_\[\]<>&#|~$!]|^[-+]|(?<=\d)[.)](?= )")


def format_reading_list(references: list[Reference], tags: list[list[str]], class_order: Sequence[str] = ()) -> str:
    """Return the reading list. Within a class, the newest document is first.

    Parameters
    ----------
    references : list of dict
        The result of `list_references`.
    tags : list of list of str
        The classes of each reference. Predicted ones begin with `PREDICTED_TAG_PREFIX`.
    class_order : sequence of str
        These classes come first, in this order, and the others follow alphabetically.
    """
    items_by_class = defaultdict(list)
    unclassified_items = []
    tagged_references = sorted(zip(references, tags, strict=True), key=lambda item: item[0]["date"], reverse=True)
    for reference, reference_tags in tagged_references:
        item = _format_item(reference)
        if not reference_tags:
            unclassified_items.append(item)
        for tag in reference_tags:
            class_name = tag.removeprefix(PREDICTED_TAG_PREFIX)
            items_by_class[class_name].append(item if class_name == tag else f"{item} *(predicted)*")
    class_names = dict.fromkeys([*class_order, *sorted(items_by_class, key=str.casefold)])
    sections = [*((name, items_by_class[name]) for name in class_names), (UNCLASSIFIED_HEADING, unclassified_items)]
    blocks = ["# Reading list"]
    for heading, items in sections:
        if items:
            blocks += [f"## {_escape_text(heading)} ({len(items):,})", "\n".join(items)]
    return "\n\n".join(blocks) + "\n"


def _format_item(reference: Reference) -> str:
    title = _escape_text(reference["title"] or reference["text"][:MAX_EXCERPT_LENGTH] or reference["id"])
    if reference["link"]:
        title = f"[{title}]({quote(reference['link'], safe=':/?#@!$&+,;=%~')})"
    authors = ", ".join(reference["authors"][:MAX_LISTED_AUTHORS])
    if len(reference["authors"]) > MAX_LISTED_AUTHORS:
        authors += " et al."
    details = filter(None, [authors, reference["venue"], reference["date"][:4]])
    return " · ".join([f"- {title}", *map(_escape_text, details)])


def _escape_text(text: str) -> str:
    return _SPECIAL_CHARACTER_PATTERN.sub(r"\\\g<0>", normalize_text(text))
