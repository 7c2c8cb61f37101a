"""The terms of a document that count for and against a class."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp

from taxograph.corpus.label_matrix import LabelMatrix
from taxograph.features.analyzer import TermAnalyzer
from taxograph.features.term_weights import TermWeights
from taxograph.features.tfidf import TermCountMatrix, Tfidf, select_frequent_terms
from taxograph.features.tokenization import get_stop_words
from taxograph.features.views import TermViewTransformer
from taxograph.models.base import BaseDocumentClassifier

TERM_COUNT = 5
MAX_ASSOCIATED_TERMS = 10_000

type WeightedTerms = list[tuple[str, float]]


@dataclass(frozen=True)
class Explanation:
    """The terms of one document that count for and against one class.

    Attributes
    ----------
    terms_for, terms_against : list of (str, float)
        Terms with their positive and their negative contributions, in descending order of magnitude.
    is_faithful : bool
        True if the contributions come from the term weights of the model. Otherwise they are associations: how much
        more the labeled documents of the class use the term than the other labeled documents do.
    """

    terms_for: WeightedTerms
    terms_against: WeightedTerms
    is_faithful: bool


@dataclass(frozen=True)
class Explainer:
    """Explains the predictions of one model.

    Attributes
    ----------
    term_weights : TermWeights or None
        None for a model without term weights that was saved in format 3 or earlier.
    is_faithful : bool
        Whether `term_weights` are parameters of the model.
    is_multi_label : bool
    """

    term_weights: TermWeights | None
    is_faithful: bool
    is_multi_label: bool

    @classmethod
    def fit(cls, model: BaseDocumentClassifier, corpus: pd.DataFrame, labels: LabelMatrix) -> Self:
        """Use the term weights of `model` or, if it has none, the associations in `corpus` and its `labels`."""
        if (term_weights := model.get_term_weights()) is not None:
            return cls(term_weights, True, model.is_multi_label_)
        example_labels = labels.select_rows(labels.is_labeled).reindex_classes(model.class_names_)
        return cls(_fit_associations(corpus[labels.is_labeled], example_labels), False, model.is_multi_label_)

    def explain_classes(
        self, corpus: pd.DataFrame, class_indices: np.ndarray, term_count: int = TERM_COUNT
    ) -> list[Explanation]:
        """Explain the class `class_indices[i]` for row i of a corpus table, with up to `term_count` terms per sign."""
        if self.term_weights is None or not len(corpus):
            return [Explanation([], [], False) for _ in range(len(corpus))]
        centered = self.is_faithful and not self.is_multi_label
        contributions = self.term_weights.compute_contributions(corpus, class_indices, centered=centered)
        extremes = select_extreme_terms(contributions, self.term_weights.terms, term_count)
        return [Explanation(terms_for, terms_against, self.is_faithful) for terms_for, terms_against in extremes]

    def to_state(self) -> dict[str, Any] | None:
        """Return the associations, or None if the model stores the weights."""
        if self.is_faithful or self.term_weights is None:
            return None
        return {"vectorizer": self.term_weights.vectorizer.to_state(), "weights": self.term_weights.weights}

    @classmethod
    def from_state(cls, state: dict[str, Any] | None, model: BaseDocumentClassifier) -> Self:
        """Restore the explainer of `model` from the result of `to_state`."""
        if state is None:
            term_weights = model.get_term_weights()
            return cls(term_weights, term_weights is not None, model.is_multi_label_)
        associations = TermWeights(TermViewTransformer.from_state(state["vectorizer"]), state["weights"])
        return cls(associations, False, model.is_multi_label_)


def select_extreme_terms(
    contributions: sp.csr_array, terms: np.ndarray, term_count: int
) -> list[tuple[WeightedTerms, WeightedTerms]]:
    """Return the most positive and most negative terms of each row of `contributions`, whose columns are `terms`."""
    extremes = []
    for start, stop in pairwise(contributions.indptr.tolist()):
        values = contributions.data[start:stop]
        order = values.argsort(kind="stable")
        positions = np.concatenate([order[::-1][:term_count], order[:term_count]])
        term_indices = contributions.indices[start + positions]
        entries = list(zip(terms[term_indices].tolist(), values[positions].tolist(), strict=True))
        middle = len(entries) // 2
        terms_for = [entry for entry in entries[:middle] if entry[1] > 0]
        terms_against = [entry for entry in entries[middle:] if entry[1] < 0]
        extremes.append((terms_for, terms_against))
    return extremes


def _fit_associations(examples: pd.DataFrame, labels: LabelMatrix) -> TermWeights:
    """Weight each word by its mean TF-IDF in a class minus its mean in the other `examples`."""
    analyzer = TermAnalyzer("full_text", "words", (1,))
    counts = analyzer.count_terms(examples)
    is_content_word = np.array([term not in get_stop_words() for term in counts.terms], bool)
    frequencies = counts.compute_document_frequencies() * is_content_word
    terms = [counts.terms[column] for column in select_frequent_terms(frequencies, 1, MAX_ASSOCIATED_TERMS)]
    tfidf = Tfidf.fit(TermCountMatrix(terms, counts.reindex_terms(terms)), MAX_ASSOCIATED_TERMS)
    features = tfidf.transform(counts)
    class_sums = (features.T @ labels.indicator.astype(np.float32)).toarray()
    other_sums = features.sum(axis=0)[:, None] - class_sums
    class_sizes = labels.count_per_class()
    weights = class_sums / np.maximum(class_sizes, 1) - other_sums / np.maximum(len(examples) - class_sizes, 1)
    return TermWeights(TermViewTransformer(analyzer, tfidf), weights.astype(np.float32))
