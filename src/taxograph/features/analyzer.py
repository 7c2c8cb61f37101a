"""Extraction of word n-grams, character n-grams and list values from a corpus."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, Self

import pandas as pd

from taxograph.corpus.schema import get_list_column, join_title_and_text
from taxograph.features.tfidf import TermCountMatrix, count_terms
from taxograph.features.tokenization import tokenize_text


@dataclass(frozen=True)
class TermAnalyzer:
    """Defines the terms of a document.

    Attributes
    ----------
    source : str
        `full_text`, `title`, or the name of a list column.
    unit : {"words", "characters", "values"}
        Terms are word n-grams, character n-grams within words, or the distinct values of a list column.
    ngram_sizes : tuple of int
        Lengths of the n-grams.
    max_word_length : int or None
        Words are truncated to this length before character n-grams are extracted.
    """

    source: str
    unit: Literal["words", "characters", "values"]
    ngram_sizes: tuple[int, ...] = ()
    max_word_length: int | None = None

    def count_terms(self, corpus: pd.DataFrame) -> TermCountMatrix:
        """Count the terms in each row of `corpus`."""
        if self.unit == "values":
            return count_terms(sorted(set(values)) for values in get_list_column(corpus, self.source))
        texts = join_title_and_text(corpus) if self.source == "full_text" else corpus[self.source]
        documents = map(tokenize_text, texts)
        if self.unit == "words":
            return count_terms(map(self._extract_word_ngrams, documents))
        # Extracting n-grams once per distinct word is much faster than once per token.
        word_counts = count_terms(documents)
        ngram_counts = count_terms(map(self._extract_character_ngrams, word_counts.terms))
        return TermCountMatrix(ngram_counts.terms, (word_counts.matrix @ ngram_counts.matrix).tocsr())

    def to_state(self) -> dict[str, Any]:
        """Return the serializable state."""
        return {
            "source": self.source,
            "unit": self.unit,
            "ngram_sizes": list(self.ngram_sizes),
            "max_word_length": self.max_word_length,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Restore an analyzer from the result of `to_state`."""
        return cls(state["source"], state["unit"], tuple(state["ngram_sizes"]), state["max_word_length"])

    def _extract_word_ngrams(self, tokens: list[str]) -> Iterable[str]:
        return itertools.chain.from_iterable(_join_consecutive_tokens(tokens, size) for size in self.ngram_sizes)

    def _extract_character_ngrams(self, word: str) -> list[str]:
        padded = f" {word[: self.max_word_length]} "
        return [padded[start : start + size] for size in self.ngram_sizes for start in range(len(padded) - size + 1)]


def _join_consecutive_tokens(tokens: list[str], size: int) -> Iterable[str]:
    if size == 1:
        return tokens
    shifted_tokens = [tokens[offset:] for offset in range(size)]
    return map(" ".join, zip(*shifted_tokens, strict=False))
