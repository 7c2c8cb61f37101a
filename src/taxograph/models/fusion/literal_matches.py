"""Literal matches of each class's names and hints in a document, as features of the stacking model."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp

from taxograph.corpus.label_matrix import NO_CLASS_CELL
from taxograph.corpus.schema import join_title_and_text
from taxograph.corpus.taxonomy import Taxonomy
from taxograph.features.tfidf import TermSequences
from taxograph.features.tokenization import remove_stop_words, tokenize_text
from taxograph.models.fusion.class_texts import WORD_PATTERN

MATCH_FEATURE_NAMES = ("name", "name count", "name in opening", "name words", "hints")
MIN_PLURAL_LENGTH = 4

type Phrase = tuple[str, ...]
# By feature name, a matrix of shape (document_count, class_count).
type MatchFeatures = dict[str, sp.csr_array]


@dataclass(frozen=True)
class LiteralMatcher:
    """Finds the names and hints of each class in documents, regardless of case, punctuation and plural endings.

    Attributes
    ----------
    names, hints : list of list of str
        For each class, its current and former names, and its hints.
    stem_length : int
        The separate words of a name are compared by a prefix of this length. A phrase ignores only plural endings.
    opening_length : int
        The number of words at the start of a document, including its title, that are also searched separately.
    """

    names: list[list[str]]
    hints: list[list[str]]
    stem_length: int = 6
    opening_length: int = 25

    @classmethod
    def from_taxonomy(cls, class_names: list[str], taxonomy: Taxonomy) -> Self:
        """Collect the names and hints of `class_names`. Of a path, only the last name is used."""
        names = []
        hints = []
        for class_name in class_names:
            node = taxonomy.get_node(class_name)
            candidates = [taxonomy.get_label_path(class_name)[-1], *node.former_names]
            names.append([name for name in candidates if WORD_PATTERN.search(name) and name != NO_CLASS_CELL])
            hints.append(list(node.hints))
        return cls(names, hints)

    def compute_features(self, corpus: pd.DataFrame) -> MatchFeatures:
        """Return the features `MATCH_FEATURE_NAMES` of a corpus table.

        They hold whether a name occurs, the logarithm of 1 plus its count, whether it occurs in the opening, the
        fraction of its words that occur anywhere, and the logarithm of 1 plus the number of hints that occur.
        """
        name_phrases = [set(map(_tokenize_phrase, names)) for names in self.names]
        hint_phrases = [set(map(_tokenize_phrase, hints)) for hints in self.hints]
        name_words = [
            set(map(self._get_stem, remove_stop_words(tokenize_text(" ".join(names))))) for names in self.names
        ]
        phrases = sorted(set().union(*name_phrases, *hint_phrases) - {()})
        stems = sorted(set().union(*name_words))
        sequences = TermSequences.from_documents(map(tokenize_text, join_title_and_text(corpus)))
        counts, opening_counts = _count_phrases(sequences, phrases, self.opening_length)
        term_stems = _build_incidence([{self._get_stem(term)} for term in sequences.terms], stems)
        has_stem = (sequences.to_count_matrix().matrix @ term_stems).sign()

        name_matrix = _build_incidence(name_phrases, phrases).T
        name_counts = counts @ name_matrix
        # A word that occurs in the names of several classes has a lower weight in each.
        word_weights = _normalize_rows(_normalize_rows(_build_incidence(name_words, stems).T).T)
        hint_counts = counts.sign() @ _build_incidence(hint_phrases, phrases).T
        features = [
            name_counts.sign(),
            name_counts.log1p(),
            (opening_counts @ name_matrix).sign(),
            has_stem @ word_weights.T,
            hint_counts.log1p(),
        ]
        named_features = zip(MATCH_FEATURE_NAMES, features, strict=True)
        return {name: sp.csr_array(feature, dtype=np.float32) for name, feature in named_features}

    def to_state(self) -> dict[str, Any]:
        """Return the stored representation."""
        return {
            "names": self.names,
            "hints": self.hints,
            "stem_length": self.stem_length,
            "opening_length": self.opening_length,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Restore an instance from the result of `to_state`."""
        return cls(state["names"], state["hints"], state["stem_length"], state["opening_length"])

    def _get_stem(self, word: str) -> str:
        return _remove_plural_ending(word)[: self.stem_length]


def _remove_plural_ending(word: str) -> str:
    if len(word) < MIN_PLURAL_LENGTH:
        return word
    return word[:-3] + "y" if word.endswith("ies") else word.removesuffix("s")


def _tokenize_phrase(text: str) -> Phrase:
    return tuple(map(_remove_plural_ending, tokenize_text(text)))


def _count_phrases(
    sequences: TermSequences, phrases: list[Phrase], opening_length: int
) -> tuple[sp.csr_array, sp.csr_array]:
    """Count `phrases` in the whole documents and in their openings. Each shape is (document_count, phrase_count)."""
    word_ids = {word: index for index, word in enumerate(sorted({word for phrase in phrases for word in phrase}))}
    term_word_ids = np.array([word_ids.get(_remove_plural_ending(term), -1) for term in sequences.terms], np.int32)
    token_word_ids = term_word_ids[sequences.term_ids]
    # Only the positions of words that occur in some phrase are searched.
    positions = np.flatnonzero(token_word_ids >= 0)
    positions_by_word = pd.Series(positions).groupby(token_word_ids[positions]).indices

    matches = [np.empty((3, 0), int)]
    for phrase_index, phrase in enumerate(phrases):
        starts = positions[positions_by_word.get(word_ids[phrase[0]], [])]
        rows = np.searchsorted(sequences.offsets, starts, side="right") - 1
        is_match = starts + len(phrase) <= sequences.offsets[rows + 1]
        for offset, word in enumerate(phrase):
            is_match &= token_word_ids.take(starts + offset, mode="clip") == word_ids[word]
        columns = np.full(len(rows), phrase_index)
        matches.append(np.stack([rows, columns, starts - sequences.offsets[rows]])[:, is_match])
    rows, columns, word_offsets = np.hstack(matches)
    shape = (len(sequences.offsets) - 1, len(phrases))
    counts = sp.csr_array((np.ones(len(rows)), (rows, columns)), shape=shape)
    opening_counts = sp.csr_array((1.0 * (word_offsets < opening_length), (rows, columns)), shape=shape)
    return counts, opening_counts


def _build_incidence(rows: Sequence[Iterable[Hashable]], columns: Sequence[Hashable]) -> sp.csr_array:
    """Return a matrix of shape (row_count, column_count) that is 1 where an item of `rows` contains the column."""
    index_by_column = {column: index for index, column in enumerate(columns)}
    entries = [
        (row_index, index_by_column[item])
        for row_index, items in enumerate(rows)
        for item in items
        if item in index_by_column
    ]
    coordinates = np.array(entries, int).reshape(-1, 2).T
    return sp.csr_array((np.ones(len(entries)), tuple(coordinates)), shape=(len(rows), len(columns)))


def _normalize_rows(matrix: sp.sparray) -> sp.csr_array:
    """Scale each nonzero row to a sum of 1."""
    row_sums = matrix.sum(axis=1)
    return sp.diags_array(1 / np.where(row_sums > 0, row_sums, 1)) @ matrix
