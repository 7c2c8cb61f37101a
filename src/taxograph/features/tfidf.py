"""Term counting and TF-IDF weighting."""

import itertools
from array import array
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse as sp


@dataclass(frozen=True)
class TermSequences:
    """Tokenized documents, stored as one array of term ids.

    Attributes
    ----------
    terms : list of str
        Vocabulary, indexed by term id.
    term_ids : ndarray of shape (token_count,)
        Term id of each token.
    offsets : ndarray of shape (document_count + 1,)
        Document i is `term_ids[offsets[i]:offsets[i + 1]]`.
    """

    terms: list[str]
    term_ids: np.ndarray
    offsets: np.ndarray

    @classmethod
    def from_documents(cls, documents: Iterable[Iterable[str]]) -> Self:
        """Encode tokenized `documents`, assigning term ids in order of first occurrence."""
        vocabulary: dict[str, int] = defaultdict(itertools.count().__next__)
        term_ids = array("i")
        offsets = [0]
        for document in documents:
            term_ids.extend(map(vocabulary.__getitem__, document))
            offsets.append(len(term_ids))
        return cls(list(vocabulary), np.array(term_ids, dtype=np.int32), np.array(offsets, dtype=np.int32))

    def select_terms(self, selected_ids: np.ndarray) -> TermSequences:
        """Keep only the tokens of the terms `selected_ids`, and renumber the terms in that order."""
        id_mapping = np.full(len(self.terms), -1, np.int32)
        id_mapping[selected_ids] = np.arange(len(selected_ids))
        term_ids = id_mapping[self.term_ids]
        is_selected = term_ids >= 0
        cumulative_counts = np.concatenate([[0], np.cumsum(is_selected)]).astype(np.int32)
        terms = [self.terms[term_id] for term_id in selected_ids]
        return TermSequences(terms, term_ids[is_selected], cumulative_counts[self.offsets])

    def to_count_matrix(self) -> TermCountMatrix:
        """Count the occurrences of each term in each document."""
        data = np.ones(len(self.term_ids), np.float32)
        shape = (len(self.offsets) - 1, len(self.terms))
        matrix = sp.csr_array((data, self.term_ids.copy(), self.offsets.copy()), shape=shape)
        matrix.sum_duplicates()
        return TermCountMatrix(self.terms, matrix)


@dataclass(frozen=True)
class TermCountMatrix:
    """A document-term matrix with its vocabulary.

    Attributes
    ----------
    terms : list of str
        Term of each column.
    matrix : csr_array of shape (document_count, term_count)
        Occurrence counts.
    """

    terms: list[str]
    matrix: sp.csr_array

    def compute_document_frequencies(self) -> np.ndarray:
        """Return the number of documents that contain each term, of shape (term_count,)."""
        return np.bincount(self.matrix.indices, minlength=len(self.terms))

    def reindex_terms(self, terms: list[str]) -> sp.csr_array:
        """Return the counts of `terms`, of shape (document_count, len(terms)). Unknown terms have count 0."""
        column_by_term = {term: column for column, term in enumerate(self.terms)}
        # All unknown terms map to one additional, empty column.
        empty_column = len(column_by_term)
        columns = np.array([column_by_term.get(term, empty_column) for term in terms], dtype=np.int32)
        shape = (self.matrix.shape[0], empty_column + 1)
        padded = sp.csr_array((self.matrix.data, self.matrix.indices, self.matrix.indptr), shape=shape)
        return padded[:, columns]

    def to_state(self) -> dict[str, Any]:
        """Return the serializable state."""
        return {"terms": self.terms, "matrix": self.matrix}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Restore counts from the result of `to_state`."""
        return cls(state["terms"], state["matrix"])


@dataclass(frozen=True)
class Tfidf:
    """Sublinear term frequency times smoothed inverse document frequency, with L2-normalized rows.

    Attributes
    ----------
    terms : list of str
        Vocabulary.
    idf : ndarray of shape (term_count,)
        1 + ln((1 + document_count) / (1 + document_frequency)).
    max_terms_per_row : int or None
        If set, each row keeps only this many of its largest weights before normalization.
    """

    terms: list[str]
    idf: np.ndarray
    max_terms_per_row: int | None = None

    @classmethod
    def fit(cls, counts: TermCountMatrix, max_terms: int, min_df: int = 1) -> Self:
        """Fit on the `max_terms` terms of `counts` with the highest document frequency, at least `min_df`."""
        frequencies = counts.compute_document_frequencies()
        columns = select_frequent_terms(frequencies, min_df, max_terms)
        idf = 1 + np.log((1 + counts.matrix.shape[0]) / (1 + frequencies[columns]))
        return cls([counts.terms[column] for column in columns], idf.astype(np.float32))

    def transform(self, counts: TermCountMatrix) -> sp.csr_array:
        """Return the weights of `counts`, of shape (document_count, len(terms))."""
        weights = self._select_vocabulary(counts)
        weights.sort_indices()
        weights.data = (1 + np.log(weights.data)) * self.idf[weights.indices]
        if self.max_terms_per_row:
            weights = keep_top_k_per_row(weights, self.max_terms_per_row)
        norms = np.sqrt(weights.power(2).sum(axis=1))
        weights.data /= np.repeat(norms, np.diff(weights.indptr))
        return weights

    @cached_property
    def _column_by_term(self) -> dict[str, int]:
        return {term: column for column, term in enumerate(self.terms)}

    def _select_vocabulary(self, counts: TermCountMatrix) -> sp.csr_array:
        """Return `counts.reindex_terms(self.terms)`. For a few documents, the time is independent of the vocabulary."""
        if len(counts.terms) >= len(self.terms):
            return counts.reindex_terms(self.terms)
        columns = np.array([self._column_by_term.get(term, -1) for term in counts.terms], np.int32)
        is_known = columns >= 0
        known_counts = counts.matrix[:, is_known]
        indices = columns[is_known][known_counts.indices]
        shape = (known_counts.shape[0], len(self.terms))
        return sp.csr_array((known_counts.data, indices, known_counts.indptr), shape=shape)

    def to_state(self) -> dict[str, Any]:
        """Return the serializable state."""
        return {"terms": self.terms, "idf": self.idf, "max_terms_per_row": self.max_terms_per_row}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Restore a vocabulary and its weights from the result of `to_state`."""
        return cls(state["terms"], state["idf"], state["max_terms_per_row"])


def count_terms(documents: Iterable[Iterable[str]]) -> TermCountMatrix:
    """Count the terms of tokenized `documents`. Columns are in order of first occurrence."""
    return TermSequences.from_documents(documents).to_count_matrix()


def select_frequent_terms(frequencies: np.ndarray, min_frequency: int, max_terms: int) -> np.ndarray:
    """Return the sorted indices of the `max_terms` largest `frequencies` that are at least `min_frequency`."""
    ranked = np.argsort(-frequencies, kind="stable")[:max_terms]
    is_frequent = frequencies[ranked] >= min_frequency
    return np.sort(ranked[is_frequent])


def keep_top_k_per_row(matrix: sp.csr_array, k: int) -> sp.csr_array:
    """Return a copy of `matrix` with only the `k` largest entries of each row."""
    pruned = matrix.copy()
    for start, end in itertools.pairwise(pruned.indptr.tolist()):
        if end - start > k:
            dropped = np.argpartition(pruned.data[start:end], -k)[:-k]
            pruned.data[start + dropped] = 0
    pruned.eliminate_zeros()
    # The copy releases the memory of the removed entries.
    return pruned.copy()
