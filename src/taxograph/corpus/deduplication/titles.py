"""Comparison of two titles."""

import re
from enum import Enum, auto

from rapidfuzz.distance import OSA, Indel, Levenshtein

from taxograph.corpus.deduplication.fingerprint import Fingerprint

MIN_SIMILARITY = 0.75
MIN_PREFIX_CHARACTERS = 15
MIN_TYPO_WORD_LENGTH = 4
CHARACTERS_PER_TYPO = 30
MIN_DISTINCTIVE_CHARACTERS = 22

_ROMAN_NUMERALS = "i ii iii iv v vi vii viii ix x xi xii xiii xiv xv xvi xvii xviii xix xx".split()  # noqa: SIM905
_NUMBER_WORDS = "one two three four five six seven eight nine ten".split()  # noqa: SIM905
_NUMBER_BY_WORD = {
    word: str(number) for words in (_ROMAN_NUMERALS, _NUMBER_WORDS) for number, word in enumerate(words, 1)
}
_FUNCTION_WORDS = frozenset("a an and are as at by for in is its of on or the to via".split())  # noqa: SIM905
_PART_PATTERN = re.compile(r"\b(?:part|pt|chapter|volume|vol|section|study|paper) (\d+|[a-h])\b")
# Words that mark a publication about the work whose title it repeats.
_NOTICE_WORDS = frozenset(
    """
    addendum comment commentary comments correction corrections corrigendum discussion errata erratum letter re
    rejoinder reply response retraction
    """.split()  # noqa: SIM905
)
# The titles of recurring sections, as values of `Fingerprint.title_key`.
_GENERIC_TITLES = frozenset(
    """
    abstracts acknowledgements acknowledgments announcements authorindex authorsreply backmatter bookreview
    bookreviews commentary conclusion conclusions contents correction correspondence corrigendum discussion
    editorial editorialboard editorsnote erratum foreword fromtheeditor frontmatter guesteditorial
    guesteditorsintroduction index inreply inthisissue introduction introductiontothespecialissue letter letters
    letterstotheeditor lettertotheeditor messagefromthegeneralchair messagefromthegeneralchairs
    messagefromtheprogramchairs news notitle notitleavailable obituary overview preface references reply response
    summary tableofcontents theauthorsreply untitled
    """.split()  # noqa: SIM905
)


class TitleRelation(Enum):
    """How two titles are related."""

    EQUAL = auto()
    MISSPELLED = auto()  # equal except for a few single-character edits
    TRUNCATED = auto()  # one is a prefix of the other, and ends in an ellipsis or inside a word
    PREFIX = auto()  # one lacks the other's subtitle
    SIMILAR = auto()  # some words or numbers differ
    SEPARATE = auto()  # different parts of a series, or a work and a notice about it
    DIFFERENT = auto()


def is_generic_title(fingerprint: Fingerprint) -> bool:
    """Return whether the title is empty or that of a recurring section, such as "Editorial"."""
    return not fingerprint.title_key or fingerprint.title_key in _GENERIC_TITLES


def is_distinctive_title(fingerprint: Fingerprint) -> bool:
    """Return whether the title is so specific that two works are unlikely to share it."""
    return len(fingerprint.title_key) >= MIN_DISTINCTIVE_CHARACTERS and not is_generic_title(fingerprint)


def is_notice(fingerprint: Fingerprint) -> bool:
    """Return whether the title begins like that of an erratum, a comment or a reply."""
    return not _NOTICE_WORDS.isdisjoint(fingerprint.title_words[:2])


def compare_titles(first: Fingerprint, second: Fingerprint) -> TitleRelation:
    """Return the relation between the titles of `first` and `second`."""
    if first.title_key == second.title_key:
        return TitleRelation.EQUAL
    shorter, longer = (first, second) if len(first.title_key) <= len(second.title_key) else (second, first)
    prefix = longer.title_key[: len(shorter.title_key)]
    if max(Indel.normalized_similarity(shorter.title_key, key) for key in (prefix, longer.title_key)) < MIN_SIMILARITY:
        return TitleRelation.DIFFERENT

    shorter_words = _convert_numerals(shorter)
    longer_words = _convert_numerals(longer)
    max_typo_count = 1 + len(shorter.title_key) // CHARACTERS_PER_TYPO
    # A typo can create or destroy a numeral ("in", "ii"), so the unconverted words are compared too.
    if _is_misspelling(shorter_words, longer_words, max_typo_count) or _is_misspelling(
        list(shorter.title_words), list(longer.title_words), max_typo_count
    ):
        return TitleRelation.MISSPELLED
    if _is_separate_work(shorter_words, longer_words):
        return TitleRelation.SEPARATE
    if len(shorter.title_key) >= MIN_PREFIX_CHARACTERS and (relation := _compare_prefix(shorter, longer)):
        return relation
    if Indel.normalized_similarity(shorter.title_key, longer.title_key) >= MIN_SIMILARITY:
        return TitleRelation.SIMILAR
    return TitleRelation.DIFFERENT


def _convert_numerals(fingerprint: Fingerprint) -> list[str]:
    return [_NUMBER_BY_WORD.get(word, word) for word in fingerprint.title_words]


def _is_misspelling(first_words: list[str], second_words: list[str], max_typo_count: int) -> bool:
    """Return whether the words differ by at most `max_typo_count` edits, none of which is in a number or a symbol."""
    if OSA.distance("".join(first_words), "".join(second_words)) > max_typo_count:
        return False
    for first_span, second_span in _find_differences(first_words, second_words):
        first_text = "".join(first_span)
        second_text = "".join(second_span)
        if first_text == second_text:
            continue
        if OSA.distance(first_text, second_text) > max(len(first_span), len(second_span)):
            return False
        if _is_misspelled_function_word(first_text, second_text):
            continue
        if _extract_numbers(first_span) != _extract_numbers(second_span):
            return False
        # "Hepatitis B" is not a misspelling of "hepatitis C", nor "DNA" of "RNA".
        if max(len(first_text), len(second_text)) < MIN_TYPO_WORD_LENGTH:
            return False
    return True


def _is_misspelled_function_word(first_word: str, second_word: str) -> bool:
    """Return whether exactly one word is a function word. Two single letters, as in "vitamin A", are symbols."""
    is_symbol_pair = len(first_word) == len(second_word) == 1
    return (first_word in _FUNCTION_WORDS) != (second_word in _FUNCTION_WORDS) and not is_symbol_pair


def _find_differences(first_words: list[str], second_words: list[str]) -> list[tuple[list[str], list[str]]]:
    """Return the pairs of word spans between the blocks that both lists have in common."""
    differences = []
    first_start = second_start = 0
    for block in Levenshtein.editops(first_words, second_words).as_matching_blocks():
        differences.append((first_words[first_start : block.a], second_words[second_start : block.b]))
        first_start = block.a + block.size
        second_start = block.b + block.size
    return differences


def _extract_numbers(words: list[str]) -> list[str]:
    return [_NUMBER_BY_WORD.get(word, word) for word in words if word.isdecimal() or word in _NUMBER_BY_WORD]


def _is_separate_work(shorter_words: list[str], longer_words: list[str]) -> bool:
    for shorter_span, longer_span in _find_differences(shorter_words, longer_words):
        if len(shorter_span) == len(longer_span) == 1 and (shorter_span[0] + longer_span[0]).isdecimal():
            return not longer_span[0].startswith(shorter_span[0]) or len(shorter_words) == len(longer_words)
    shorter_parts = _PART_PATTERN.findall(" ".join(shorter_words))
    longer_parts = _PART_PATTERN.findall(" ".join(longer_words))
    if shorter_parts and longer_parts and shorter_parts[0] != longer_parts[0]:
        return True
    # A notice word counts only at either end of the title: "response" is also an ordinary noun.
    leading_words = set(longer_words[:2]).difference(shorter_words[:3])
    trailing_words = set(longer_words[len(shorter_words) :])
    return not _NOTICE_WORDS.isdisjoint(leading_words) or bool(trailing_words and trailing_words <= _NOTICE_WORDS)


def _compare_prefix(shorter: Fingerprint, longer: Fingerprint) -> TitleRelation | None:
    """Return the relation if the title of `shorter` begins that of `longer`, allowing for typos, and otherwise None."""
    *complete_words, last_word = shorter.title_words
    max_typo_count = 1 + len(shorter.title_key) // CHARACTERS_PER_TYPO
    # Differences in hyphenation change the number of words, so the prefix is located by its length in characters.
    length_differences = {}
    prefix_length = 0
    for word_count, word in enumerate(longer.title_words):
        length_differences[word_count] = abs(prefix_length - len(shorter.title_key) + len(last_word))
        prefix_length += len(word)
    word_count = min(length_differences, key=length_differences.__getitem__)
    next_word, *remaining_words = longer.title_words[word_count:]
    is_cut_inside_word = next_word != last_word and next_word.startswith(last_word)
    prefix_words = [*longer.title_words[:word_count], last_word if is_cut_inside_word else next_word]
    if not _is_misspelling([*complete_words, last_word], prefix_words, max_typo_count):
        return None
    omitted_words = [_NUMBER_BY_WORD.get(word, word) for word in [next_word, *remaining_words]]
    if omitted_words[-1].isdecimal() or _PART_PATTERN.search(" ".join(omitted_words)):
        return TitleRelation.SIMILAR  # the omitted words may be all that distinguishes two parts
    return TitleRelation.TRUNCATED if shorter.is_truncated or is_cut_inside_word else TitleRelation.PREFIX
