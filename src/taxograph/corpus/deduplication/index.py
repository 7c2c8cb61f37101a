"""A blocking index, which compares each record with a bounded number of others."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain

import pandas as pd

from taxograph.corpus.deduplication.fingerprint import Fingerprint, compute_fingerprint, split_words
from taxograph.corpus.deduplication.matching import Match, has_conflict, match_records
from taxograph.corpus.schema import compute_canonical_order

# A full bucket accepts no more records, which makes the time linear. Those are found through more specific keys.
MAX_BUCKET_SIZE = 8
MAX_COMPARED_MEMBERS = 8

_PREFIX_LENGTHS = (15, 25, 40)
_SUFFIX_LENGTH = 20
_SHINGLE_STARTS = (1, 3, 5)
_SHINGLE_LENGTH = 3
_TEXT_KEY_CHARACTERS = 200
_TEXT_KEY_WORDS = 12


class DuplicateIndex:
    """Groups of records, searchable for the group that describes the same work as a given record."""

    def __init__(self) -> None:
        self._members: dict[int, list[Fingerprint]] = defaultdict(list)
        self._buckets: dict[int, tuple[int, ...]] = {}  # hash of a blocking key -> group indices

    def add_record(self, fingerprint: Fingerprint, group_index: int) -> None:
        """Add `fingerprint` to the group `group_index`, which is created if it does not exist."""
        if len(self._members[group_index]) >= MAX_COMPARED_MEMBERS:
            return
        self._members[group_index].append(fingerprint)
        for key in map(hash, _iter_blocking_keys(fingerprint)):
            bucket = self._buckets.get(key, ())
            if len(bucket) < MAX_BUCKET_SIZE and group_index not in bucket:
                self._buckets[key] = (*bucket, group_index)

    def find_group(self, fingerprint: Fingerprint) -> tuple[int, Match] | None:
        """Return the index of the group that matches `fingerprint` best, and the evidence.

        Returns None if no group matches, or if two groups that are different works match equally well.
        """
        buckets = (self._buckets.get(hash(key), ()) for key in _iter_blocking_keys(fingerprint))
        matches = {}
        for group_index in sorted(set(chain.from_iterable(buckets))):
            if match := self._match_group(fingerprint, group_index):
                matches[group_index] = match
        if not matches:
            return None
        best_score = max(match.score for match in matches.values())
        best_index, *tied_indices = (index for index, match in matches.items() if match.score == best_score)
        if any(has_conflict(self._members[best_index][0], self._members[index][0]) for index in tied_indices):
            return None
        return best_index, matches[best_index]

    def _match_group(self, fingerprint: Fingerprint, group_index: int) -> Match | None:
        members = self._members[group_index]
        matches = [match_records(member, fingerprint) for member in members]
        if not any(matches):
            return None
        # Matching is not transitive: a truncated title can match both parts of a series.
        unmatched_members = (member for member, match in zip(members, matches, strict=True) if match is None)
        if any(has_conflict(member, fingerprint) for member in unmatched_members):
            return None
        return max(filter(None, matches))


def find_duplicate_groups(corpus: pd.DataFrame) -> list[list[int]]:
    """Find the rows of a corpus that describe the same work, in time linear in the number of rows.

    Parameters
    ----------
    corpus : DataFrame
        A corpus table. The order of its rows does not affect which documents are grouped.

    Returns
    -------
    list of list of int
        The ascending row indices of each group of two or more rows, ordered by the first index.
    """
    groups = defaultdict(list)
    for row_index, (group_index, _) in find_duplicate_rows(corpus).items():
        groups[group_index].append(row_index)
    return sorted(sorted([group_index, *row_indices]) for group_index, row_indices in groups.items())


def find_duplicate_rows(corpus: pd.DataFrame) -> dict[int, tuple[int, Match]]:
    """Map the index of each duplicate row of `corpus` to the index of its group's representative and the evidence."""
    fingerprints = list(map(compute_fingerprint, corpus.to_dict("records")))

    def get_sort_key(row_index: int) -> tuple[bool, int]:
        # Complete records come first, so that an incomplete one is compared with every work that it could be.
        return not fingerprints[row_index].text, -len(fingerprints[row_index].title_key)

    duplicate_index = DuplicateIndex()
    duplicates = {}
    for row_index in sorted(compute_canonical_order(corpus).tolist(), key=get_sort_key):
        if found_group := duplicate_index.find_group(fingerprints[row_index]):
            duplicates[row_index] = found_group
        duplicate_index.add_record(fingerprints[row_index], found_group[0] if found_group else row_index)
    return duplicates


def _iter_blocking_keys(fingerprint: Fingerprint) -> Iterator[object]:
    """Yield keys of which two records of one work share at least one, despite truncation and typos."""
    title_key = fingerprint.title_key
    yield from fingerprint.identifiers
    yield title_key, fingerprint.author_names[:1], fingerprint.year, fingerprint.text
    if fingerprint.text:
        yield "text", *split_words(fingerprint.text[:_TEXT_KEY_CHARACTERS])[:_TEXT_KEY_WORDS]
    if not title_key:
        return
    yield "title", title_key
    for name in chain.from_iterable(fingerprint.author_names[:1]):
        yield "author", name, title_key[: _PREFIX_LENGTHS[0]]
    # A single typo leaves one half of a short title intact.
    half_length = len(title_key) // 2
    affix_length = _SUFFIX_LENGTH if half_length > _SUFFIX_LENGTH else max(half_length // 4 * 4, 4)
    yield "suffix", title_key[-affix_length:]
    for length in {affix_length, *_PREFIX_LENGTHS}:
        if len(title_key) >= length:
            yield "prefix", title_key[:length]
    for start in _SHINGLE_STARTS:
        if len(fingerprint.title_words) >= start + _SHINGLE_LENGTH:
            yield "shingle", *fingerprint.title_words[start : start + _SHINGLE_LENGTH]
