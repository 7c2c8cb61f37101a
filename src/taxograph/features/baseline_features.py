"""The feature matrix of the first paper: TF-IDF of the title, TF-IDF of the text, and multi-hot categories."""

from dataclasses import dataclass
from typing import Any, Self

import pandas as pd
import scipy.sparse as sp

from taxograph.corpus.schema import get_list_column
from taxograph.features.tfidf import TermCountMatrix, Tfidf, count_terms
from taxograph.features.tokenization import remove_stop_words, tokenize_text
from taxograph.utils.exceptions import InputError


@dataclass(frozen=True)
class BaselineVectorizer:
    """Maps documents to the columns of a fitted baseline feature matrix.

    Attributes
    ----------
    title, text, categories : Tfidf
        Fitted vocabulary of each corpus column.
    """

    title: Tfidf
    text: Tfidf
    categories: Tfidf

    def transform(self, corpus: pd.DataFrame) -> sp.csr_array:
        """Return the features of `corpus`, of shape (document_count, feature_count)."""
        # The vocabularies contain no stop words, so a fitted vectorizer does not depend on the stop word list.
        title_counts = count_terms(map(tokenize_text, corpus["title"]))
        text_counts = count_terms(map(tokenize_text, corpus["text"]))
        return self.transform_counts(title_counts, text_counts, _count_categories(corpus))

    def transform_counts(
        self, title_counts: TermCountMatrix, text_counts: TermCountMatrix, category_counts: TermCountMatrix
    ) -> sp.csr_array:
        """Return features of shape (document_count, feature_count) from the term counts of the three columns."""
        blocks = [
            self.title.transform(title_counts),
            self.text.transform(text_counts),
            self.categories.transform(category_counts).sign(),
        ]
        return sp.hstack(blocks, format="csr")

    def to_state(self) -> dict[str, Any]:
        """Return the serializable state."""
        return {"title": self.title.to_state(), "text": self.text.to_state(), "categories": self.categories.to_state()}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Restore a vectorizer from the result of `to_state`."""
        return cls(
            title=Tfidf.from_state(state["title"]),
            text=Tfidf.from_state(state["text"]),
            categories=Tfidf.from_state(state["categories"]),
        )


@dataclass(frozen=True)
class BaselineFeatures:
    """The baseline feature matrix of a corpus.

    Attributes
    ----------
    matrix : csr_array of shape (document_count, feature_count)
        Features of the corpus.
    vectorizer : BaselineVectorizer or None
        Computes the same features for new documents. None for synthetic features, as in an ablation.
    """

    matrix: sp.csr_array
    vectorizer: BaselineVectorizer | None

    @classmethod
    def build(cls, corpus: pd.DataFrame, max_words: int) -> Self:
        """Fit at most `max_words` terms per column on `corpus`, and compute its features."""
        title_counts = _count_content_words(corpus["title"])
        text_counts = _count_content_words(corpus["text"])
        category_counts = _count_categories(corpus)
        vectorizer = BaselineVectorizer(
            title=Tfidf.fit(title_counts, max_words),
            text=Tfidf.fit(text_counts, max_words),
            categories=Tfidf.fit(category_counts, max_words),
        )
        matrix = vectorizer.transform_counts(title_counts, text_counts, category_counts)
        if not matrix.nnz:
            raise InputError("No document contains a word other than stop words. Check the title and text columns.")
        return cls(matrix, vectorizer)

    def to_state(self) -> dict[str, Any]:
        """Return the serializable state."""
        vectorizer_state = None if self.vectorizer is None else self.vectorizer.to_state()
        return {"matrix": self.matrix, "vectorizer": vectorizer_state}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Restore features from the result of `to_state`."""
        vectorizer = None if state["vectorizer"] is None else BaselineVectorizer.from_state(state["vectorizer"])
        return cls(state["matrix"], vectorizer)


def _count_content_words(texts: pd.Series) -> TermCountMatrix:
    return count_terms(remove_stop_words(tokenize_text(text)) for text in texts)


def _count_categories(corpus: pd.DataFrame) -> TermCountMatrix:
    return count_terms(map(sorted, get_list_column(corpus, "categories")))
