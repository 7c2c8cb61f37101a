"""Linear weights on TF-IDF features, and the contribution of each term of a document to a class."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import scipy.sparse as sp

from taxograph.features.baseline_features import BaselineVectorizer
from taxograph.features.views import TermViewTransformer


@dataclass(frozen=True)
class TermWeights:
    """The class scores `vectorizer.transform(corpus) @ weights`.

    Attributes
    ----------
    vectorizer : TermViewTransformer or BaselineVectorizer
    weights : ndarray of shape (feature_count, class_count)
    """

    vectorizer: TermViewTransformer | BaselineVectorizer
    weights: np.ndarray

    @property
    def terms(self) -> np.ndarray:
        """The distinct terms, of shape (term_count,). A word of both the title and the text is one term."""
        return self._factorized_terms[1]

    def compute_contributions(self, corpus: pd.DataFrame, class_indices: np.ndarray, *, centered: bool) -> sp.csr_array:
        """Return what each of `terms` adds to the score of each document's class, of shape (row_count, term_count).

        With `centered`, a term's mean weight over the classes is subtracted, which does not change a softmax.
        """
        features = self.vectorizer.transform(corpus)
        entry_classes = np.repeat(class_indices, np.diff(features.indptr))
        entry_weights = self.weights[features.indices, entry_classes]
        if centered:
            entry_weights = entry_weights - self._mean_weights[features.indices]
        term_indices = self._factorized_terms[0][features.indices]
        shape = (len(corpus), len(self.terms))
        contributions = sp.csr_array((features.data * entry_weights, term_indices, features.indptr), shape=shape)
        contributions.sum_duplicates()
        return contributions

    @cached_property
    def _mean_weights(self) -> np.ndarray:
        return np.asarray(self.weights.mean(axis=1))

    @cached_property
    def _factorized_terms(self) -> tuple[np.ndarray, np.ndarray]:
        """The index of each feature's term, and the distinct terms."""
        if isinstance(self.vectorizer, TermViewTransformer):
            terms = np.array(self.vectorizer.tfidf.terms, dtype=object)
            return np.arange(len(terms)), terms
        feature_terms = self.vectorizer.title.terms + self.vectorizer.text.terms + self.vectorizer.categories.terms
        term_indices, terms = pd.factorize(np.array(feature_terms, dtype=object))
        return term_indices, terms
