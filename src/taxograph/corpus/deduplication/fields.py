"""Combination of the fields of two records that describe the same work."""

from typing import Any

from taxograph.corpus.deduplication.fingerprint import Document, split_words

FORMER_ID_PREFIX = "id:"
# A text must be this much longer to replace another, which an appended copyright notice is not.
MIN_ADDED_TEXT_CHARACTERS = 100

_UNION_COLUMNS = ("keywords", "categories")


def merge_fields(existing: Document, incoming: Document, *, only_blanks: bool) -> Document:
    """Combine two rows of a corpus table.

    Parameters
    ----------
    existing : dict
        The row whose id, label and split are retained.
    incoming : dict
        Its id becomes an `id:` entry of `identifiers`.
    only_blanks : bool
        Whether to retain every non-empty value of `existing`, instead of the more complete one.

    Returns
    -------
    dict
        A new row. Its `identifiers` are those of both rows, regardless of `only_blanks`.
    """
    merged = dict(existing)
    for name, value in incoming.items():
        if not existing.get(name):
            merged[name] = value
        elif only_blanks or not value:
            continue
        elif name in _UNION_COLUMNS:
            merged[name] = _merge_terms(existing[name], value)
        elif _is_more_complete(name, value, existing[name]):
            merged[name] = value
    identifiers = [*existing.get("identifiers", []), *incoming.get("identifiers", [])]
    if incoming["id"] != existing["id"]:
        identifiers.append(FORMER_ID_PREFIX + incoming["id"])
    merged["identifiers"] = list(dict.fromkeys(identifiers))
    return merged


def get_former_ids(identifiers: list[str]) -> list[str]:
    """Return the ids of the records that were merged into a document with these `identifiers`."""
    return [value.removeprefix(FORMER_ID_PREFIX) for value in identifiers if value.startswith(FORMER_ID_PREFIX)]


def _merge_terms(existing_terms: list[str], incoming_terms: list[str]) -> list[str]:
    existing_keys = {term.casefold() for term in existing_terms}
    return [*existing_terms, *(term for term in incoming_terms if term.casefold() not in existing_keys)]


def _is_more_complete(name: str, candidate: Any, current: Any) -> bool:
    """Return whether `candidate` has the information of `current`, and more, as a value of the column `name`."""
    match name:
        case "title":
            candidate_key, current_key = ("".join(split_words(title)) for title in (candidate, current))
            return candidate_key != current_key and candidate_key.startswith(current_key)
        case "text":
            is_continuation = candidate.startswith(current.rstrip(".… ")) and current.endswith(("...", "…"))
            return is_continuation or len(candidate) > len(current) + MIN_ADDED_TEXT_CHARACTERS
        case "authors":
            return (len(candidate), _count_letters(candidate)) > (len(current), _count_letters(current))
        case "date":
            return bool(candidate.startswith(current))
    return False


def _count_letters(names: list[str]) -> int:
    return sum(map(str.isalpha, "".join(names)))
