"""The parts of a reference that the RIS and BibTeX writers have in common."""

import re
from collections.abc import Iterable
from typing import Any

import pandas as pd

from taxograph.corpus.deduplication.fields import FORMER_ID_PREFIX, get_former_ids
from taxograph.corpus.schema import LABEL_TAG_PREFIX, PREDICTED_TAG_PREFIX, get_document_links

type Reference = dict[str, Any]

MAX_PERSONAL_NAME_WORDS = 5

_ORGANIZATION_PATTERN = re.compile(
    r"\b(and|of|for|on|the|Group|Consortium|Collaboration|Committee|Organi[sz]ation|Association|Institute|Society|"
    r"Team|Council|University|Agency|Administration|Network|Investigators|Inc|Ltd)\b|[,&\d]"
)
_INITIALS_PATTERN = re.compile(r"([A-Z]\.?-?){1,3}")
_SUFFIX_PATTERN = re.compile(r"(Jr|Sr)\.?|II|III|IV")


def list_references(corpus: pd.DataFrame) -> list[Reference]:
    """Return the rows of `corpus` with a `link`, and with an empty value for each optional column that it lacks."""
    defaults = {"authors": [], "keywords": [], "identifiers": [], "date": "", "doi": "", "venue": ""}
    rows = zip(corpus.to_dict("records"), get_document_links(corpus), strict=True)
    return [defaults | row | {"link": link} for row, link in rows]


def get_identifier(reference: Reference, scheme: str) -> str:
    """Return the first identifier of `reference` in `scheme`, or an empty string."""
    prefix = f"{scheme}:"
    return next((value.removeprefix(prefix) for value in reference["identifiers"] if value.startswith(prefix)), "")


def list_merged_identifiers(reference: Reference) -> list[str]:
    """Return the `id:` identifiers through which labels match a merged `reference` after another import.

    They include its current id, which a reader may derive differently. A record that was never merged has none.
    """
    former_ids = get_former_ids(reference["identifiers"])
    ids = sorted({reference["id"], *former_ids}) if former_ids else []
    return [FORMER_ID_PREFIX + document_id for document_id in ids]


def is_exported_tag(tag: str) -> bool:
    """Return whether `tag` is a class from an earlier export. Such tags are replaced, not accumulated."""
    return tag.strip().casefold().startswith(PREDICTED_TAG_PREFIX.strip()) or tag.strip().startswith(LABEL_TAG_PREFIX)


def add_label_prefixes(tags: Iterable[str]) -> list[str]:
    """Prepend LABEL_TAG_PREFIX to the items of `tags` that are not predictions."""
    return [tag if tag.startswith(PREDICTED_TAG_PREFIX) else LABEL_TAG_PREFIX + tag for tag in tags]


def select_new_tags(tags: Iterable[str], existing_tags: Iterable[str]) -> list[str]:
    """Return the items of `tags` that are not in `existing_tags`, ignoring case and surrounding whitespace."""
    existing_keys = {tag.strip().casefold() for tag in existing_tags}
    return [tag for tag in tags if tag.casefold() not in existing_keys]


def split_personal_name(name: str) -> tuple[str, str, str] | None:
    """Return the family name, given names and suffix of "Given Family", or None for an organization or a mononym."""
    words = name.split()
    suffix = words.pop() if len(words) > 2 and _SUFFIX_PATTERN.fullmatch(words[-1]) else ""
    if not 1 < len(words) <= MAX_PERSONAL_NAME_WORDS or _ORGANIZATION_PATTERN.search(name):
        return None
    if _INITIALS_PATTERN.fullmatch(words[-1]) and not words[0].isupper():  # "King A.B."
        return " ".join(words[:-1]), words[-1], suffix
    # The family name begins at the first lowercase particle, as in "Ludwig van Beethoven".
    family_index = next((index for index, word in enumerate(words) if index and word.islower()), len(words) - 1)
    return " ".join(words[family_index:]), " ".join(words[:family_index]), suffix
