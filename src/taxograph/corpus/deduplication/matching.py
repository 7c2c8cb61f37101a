"""The decision whether two records describe the same work."""

from enum import IntEnum
from itertools import chain, pairwise
from typing import NamedTuple

from taxograph.corpus.deduplication.fingerprint import MAX_TEXT_CHARACTERS, Fingerprint, split_words
from taxograph.corpus.deduplication.titles import (
    TitleRelation,
    compare_titles,
    is_distinctive_title,
    is_generic_title,
    is_notice,
)

MAX_YEAR_DIFFERENCE = 1  # online and print publication often fall in consecutive years
# Fractions of the shorter text's word bigrams that occur in the longer text.
MIN_AGREEING_OVERLAP = 0.8
MAX_CONFLICTING_OVERLAP = 0.5
MIN_DISTINCTIVE_TEXT_CHARACTERS = 100
MIN_DISTINCTIVE_PREFIX_CHARACTERS = 50

_EXCLUSIVE_SCHEMES = ("doi", "pmid", "arxiv")  # a work has at most one identifier in each
_IDENTIFIER_SCORE = 100
_TITLE_SCORES = {TitleRelation.EQUAL: 3, TitleRelation.MISSPELLED: 2, TitleRelation.TRUNCATED: 1}
_FIELD_SCORE = 4


class Agreement(IntEnum):
    """The result of comparing one field. UNKNOWN if a record lacks the field, or the values agree in part."""

    CONFLICT = -1
    UNKNOWN = 0
    AGREE = 1


class Match(NamedTuple):
    """Evidence that two records describe the same work.

    Attributes
    ----------
    score : int
        Higher is stronger. It ranks several matches of one record.
    reason : str
        The identifier scheme or the fields that agree, such as "doi" or "title, authors, year".
    is_partial : bool
        Whether one title only begins the other, and no text confirms the match.
    """

    score: int
    reason: str
    is_partial: bool = False


def match_records(first: Fingerprint, second: Fingerprint) -> Match | None:
    """Return the evidence that `first` and `second` describe the same work, or None if it is insufficient."""
    if shared_identifiers := first.identifiers & second.identifiers:
        return _match_by_identifier(first, second, {scheme for scheme, _ in shared_identifiers})
    if has_metadata_conflict(first, second):
        return None
    relation = compare_titles(first, second)
    if relation in (TitleRelation.DIFFERENT, TitleRelation.SEPARATE):
        return None
    authors = compare_authors(first, second)
    is_generic = is_generic_title(first) or is_generic_title(second)
    if is_generic and authors == Agreement.CONFLICT:
        return None
    text = compare_texts(first, second)
    if is_generic:
        is_match = _is_generic_match(first, second, text)
    else:
        is_match = _is_title_match(first, second, relation, authors, text)
    if not is_match:
        return None
    agreements = {
        "authors": authors == Agreement.AGREE,
        "year": first.year is not None and first.year == second.year,
        "text": text == Agreement.AGREE,
    }
    field_names = [name for name, is_agreeing in agreements.items() if is_agreeing]
    score = _TITLE_SCORES.get(relation, 0) + _FIELD_SCORE * (authors + 2 * text) + agreements["year"]
    is_partial = relation in (TitleRelation.TRUNCATED, TitleRelation.PREFIX) and text != Agreement.AGREE
    return Match(score, ", ".join(["title", *field_names] if first.title_key else field_names), is_partial)


def has_equal_content(first: Fingerprint, second: Fingerprint) -> bool:
    """Return whether the titles and the texts of `first` and `second` are equal, and their authors do not conflict."""
    is_equal = first.title_key == second.title_key and first.text.casefold().split() == second.text.casefold().split()
    return is_equal and compare_authors(first, second) != Agreement.CONFLICT


def is_revision(first: Fingerprint, second: Fingerprint) -> bool:
    """Return whether two records with the same id are one document, of which the title or the text may be edited.

    Ids are not unique across files: chapters share a DOI, citation keys repeat, and so does the hash of "Editorial".
    """
    if first == second or match_records(first, second):
        return True
    if has_metadata_conflict(first, second) and (first.identifiers or not first.has_explicit_id):
        return False
    if not first.has_explicit_id:
        return has_equal_content(first, second)
    field_matches = []
    if first.title_key and second.title_key:
        field_matches.append(first.title_key == second.title_key)
    # The chapters of a book can share its abstract as well as its DOI.
    if first.text and second.text and not (field_matches and first.identifiers & second.identifiers):
        field_matches.append(first.text.casefold().split() == second.text.casefold().split())
    return any(field_matches) or not field_matches


def has_metadata_conflict(first: Fingerprint, second: Fingerprint) -> bool:
    """Return whether the years or the identifiers of `first` and `second` exclude that they are one work."""
    if first.identifiers and second.identifiers:
        if not first.identifiers.isdisjoint(second.identifiers):
            return False
        shared_schemes = dict(first.identifiers).keys() & dict(second.identifiers).keys()
        if not shared_schemes.isdisjoint(_EXCLUSIVE_SCHEMES):
            return True
    return first.year is not None and second.year is not None and abs(first.year - second.year) > MAX_YEAR_DIFFERENCE


def has_conflict(first: Fingerprint, second: Fingerprint) -> bool:
    """Return whether `first` and `second` must stay apart even if a third record matches both."""
    if match_records(first, second):
        return False
    return (
        has_metadata_conflict(first, second)
        or Agreement.CONFLICT in (compare_authors(first, second), compare_texts(first, second))
        or compare_titles(first, second) in (TitleRelation.SEPARATE, TitleRelation.SIMILAR, TitleRelation.DIFFERENT)
    )


def compare_authors(first: Fingerprint, second: Fingerprint) -> Agreement:
    """Return AGREE if each record lists the other's first author, and CONFLICT if neither does."""
    if not first.author_names or not second.author_names:
        return Agreement.UNKNOWN
    listed_count = sum(
        not set(record.author_names[0]).isdisjoint(chain.from_iterable(other.author_names))
        for record, other in ((first, second), (second, first))
    )
    return Agreement(listed_count - 1)


def compare_texts(first: Fingerprint, second: Fingerprint) -> Agreement:
    """Compare the texts by containment, so that truncation and an appended copyright notice have no effect."""
    if not first.text or not second.text:
        return Agreement.UNKNOWN
    if first.text == second.text:
        return Agreement.AGREE
    fewer_bigrams, more_bigrams = sorted((_collect_bigrams(first.text), _collect_bigrams(second.text)), key=len)
    overlap = len(fewer_bigrams & more_bigrams) / max(len(fewer_bigrams), 1)
    if overlap >= MIN_AGREEING_OVERLAP:
        return Agreement.AGREE
    return Agreement.CONFLICT if overlap <= MAX_CONFLICTING_OVERLAP else Agreement.UNKNOWN


def _collect_bigrams(text: str) -> set[tuple[str, str]]:
    return set(pairwise(["", *split_words(text[:MAX_TEXT_CHARACTERS])]))


def _match_by_identifier(first: Fingerprint, second: Fingerprint, schemes: set[str]) -> Match | None:
    """Confirm a DOI by the titles, because a book's chapters and a supplement's abstracts share one."""
    relation = compare_titles(first, second)
    match = Match(_IDENTIFIER_SCORE + _TITLE_SCORES.get(relation, 0), min(schemes))
    if schemes != {"doi"} or not first.title_key or not second.title_key:
        return match
    if relation == TitleRelation.SEPARATE:
        return None
    authors = compare_authors(first, second)
    if relation == TitleRelation.DIFFERENT:
        is_translation = first.is_translated != second.is_translated and authors != Agreement.CONFLICT
        return match if is_translation or _is_same_article(first, second, authors) else None
    text = compare_texts(first, second)
    if relation == TitleRelation.SIMILAR:
        return match if Agreement.CONFLICT not in (authors, text) else None
    return None if authors == text == Agreement.CONFLICT else match


def _is_same_article(first: Fingerprint, second: Fingerprint, authors: Agreement) -> bool:
    """Return whether one title extends the other, as with a short main title or a title in two languages."""
    shorter_key, longer_key = sorted((first.title_key, second.title_key), key=len)
    is_extension = longer_key.startswith(shorter_key) or longer_key.endswith(shorter_key)
    if not is_extension or is_notice(first) != is_notice(second):
        return False
    text = compare_texts(first, second)
    return Agreement.CONFLICT not in (authors, text) and Agreement.AGREE in (authors, text)


def _is_title_match(
    first: Fingerprint, second: Fingerprint, relation: TitleRelation, authors: Agreement, text: Agreement
) -> bool:
    """Require more evidence from the other fields the less the titles prove."""
    if text == Agreement.CONFLICT:
        return False
    is_same_title = relation in (TitleRelation.EQUAL, TitleRelation.MISSPELLED)
    if authors == Agreement.CONFLICT:
        # One database may list a study group and another its members.
        return is_same_title and text == Agreement.AGREE and _has_distinctive_texts(first, second)
    if relation == TitleRelation.SIMILAR:
        return text == Agreement.AGREE and _has_distinctive_texts(first, second)
    if Agreement.AGREE in (authors, text):
        return True
    if is_distinctive_title(first) and is_distinctive_title(second):
        shorter_length = min(len(first.title_key), len(second.title_key))
        return relation != TitleRelation.PREFIX or shorter_length >= MIN_DISTINCTIVE_PREFIX_CHARACTERS
    return relation == TitleRelation.EQUAL and _is_copy_without_id(first, second)


def _is_generic_match(first: Fingerprint, second: Fingerprint, text: Agreement) -> bool:
    """Match records whose title is missing or generic. They must be copies of each other in the remaining fields."""
    if first.title_key != second.title_key or not (first.title_key or first.text):
        return False
    if first.title_key and text == Agreement.AGREE and _has_distinctive_texts(first, second):
        return True
    if first.text.casefold().split() != second.text.casefold().split():
        return False
    if (first.title_key and first.text) or _has_distinctive_texts(first, second):
        return True
    has_equal_authors = bool(first.author_names) and first.author_names == second.author_names
    return first.year == second.year and (has_equal_authors or _is_copy_without_id(first, second))


def _is_copy_without_id(first: Fingerprint, second: Fingerprint) -> bool:
    return not (first.has_explicit_id and second.has_explicit_id) and bool(first.text) == bool(second.text)


def _has_distinctive_texts(first: Fingerprint, second: Fingerprint) -> bool:
    return min(len(first.text), len(second.text)) >= MIN_DISTINCTIVE_TEXT_CHARACTERS
