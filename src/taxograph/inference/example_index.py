"""Nearest-neighbor search over the labeled training documents."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp

from taxograph.corpus.label_matrix import LabelMatrix
from taxograph.corpus.schema import compute_content_hashes, join_title_and_text
from taxograph.feature_store import FeatureStore
from taxograph.features.neighbors import Vectors, find_nearest_neighbors
from taxograph.features.tokenization import tokenize_text
from taxograph.features.views import (
    EmbeddingViewTransformer,
    TermViewTransformer,
    ViewTransformers,
    export_view_transformers,
    import_view_transformers,
    transform_views,
)

MAX_EXCERPT_LENGTH = 160
# A large corpus's vocabulary omits the words of a single document, so a lower value would favor training documents.
MIN_FAMILIAR_FREQUENCY = 2


def get_display_titles(corpus: pd.DataFrame) -> np.ndarray:
    """Return each document's title or, if it has none, the first `MAX_EXCERPT_LENGTH` characters of its text."""
    documents = zip(corpus["title"], corpus["text"], strict=True)
    return np.array([title or " ".join(text[:MAX_EXCERPT_LENGTH].split()) for title, text in documents], dtype=object)


@dataclass(frozen=True)
class ExampleIndex:
    """The labeled training documents (the examples) in canonical order, with their vectors in one view.

    Attributes
    ----------
    view_transformers : ViewTransformers
        One transformer, which computes the vectors of query documents.
    vectors : ndarray or csr_array of shape (example_count, feature_count)
        Rows of unit length.
    content_hashes, ids, titles : ndarray of shape (example_count,)
    labels : LabelMatrix of shape (example_count, class_count)
    """

    view_transformers: ViewTransformers
    vectors: Vectors
    content_hashes: np.ndarray
    ids: np.ndarray
    labels: LabelMatrix
    titles: np.ndarray

    @classmethod
    def from_feature_store(cls, feature_store: FeatureStore, labels: LabelMatrix, view_name: str) -> Self:
        """Index the documents of `feature_store` that are labeled in `labels`, by the view `view_name`."""
        view = feature_store.get_view(view_name)
        row_indices = np.flatnonzero(labels.is_labeled)
        examples = feature_store.corpus.iloc[row_indices]
        return cls(
            view_transformers={view_name: view.transformer},
            vectors=view.vectors[row_indices],
            content_hashes=compute_content_hashes(examples),
            ids=examples["id"].to_numpy(dtype=object),
            labels=labels.select_rows(row_indices),
            titles=get_display_titles(examples),
        )

    @property
    def has_class(self) -> np.ndarray:
        """False for each example that is labeled "fits no class". Shape (example_count,)."""
        return np.asarray(self.labels.indicator.sum(axis=1) > 0)

    def compute_vectors(self, corpus: pd.DataFrame) -> Vectors:
        """Return the vectors of a corpus table, with shape (document_count, feature_count)."""
        if not len(corpus):
            return self.vectors[:0]
        [vectors] = transform_views(corpus, self.view_transformers).values()
        return vectors

    def find_examples_by_content(self, corpus: pd.DataFrame) -> np.ndarray:
        """Return for each document the index of the first example with the same content, or -1."""
        unique_hashes, first_indices = np.unique(self.content_hashes, return_index=True)
        indices_by_hash = pd.Series(first_indices, index=unique_hashes)
        return indices_by_hash.reindex(compute_content_hashes(corpus), fill_value=-1).to_numpy()

    def find_nearest_examples(
        self, corpus: pd.DataFrame, count: int, query_vectors: Vectors | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Find the `count` most similar examples of each document, in descending order of similarity.

        An example with both the id and the content of the document is the document itself, and is
        excluded. A duplicate under another id is included. `query_vectors` defaults to `compute_vectors(corpus)`.

        Returns
        -------
        example_indices : ndarray of shape (document_count, count)
            Padded with -1 where fewer than `count` examples have a positive similarity.
        similarities : ndarray of shape (document_count, count)
            Cosine similarities, padded with 0.
        """
        query_keys = list(zip(corpus["id"].tolist(), compute_content_hashes(corpus).tolist(), strict=True))
        if query_vectors is None:
            query_vectors = self.compute_vectors(corpus)
        return self._search_examples(query_vectors, query_keys, count)

    def find_neighbors_of_examples(self, example_indices: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Like `find_nearest_examples`, for the examples at `example_indices`."""
        example_keys = self._list_example_keys()
        query_keys = [example_keys[index] for index in example_indices]
        return self._search_examples(self.vectors[example_indices], query_keys, count)

    def average_class_similarities(self, example_indices: np.ndarray, similarities: np.ndarray) -> np.ndarray:
        """Average each row of a search result. An example that is labeled "fits no class" has the similarity 0."""
        # The padding index -1 selects the appended value.
        has_class = np.append(self.has_class, False)[example_indices]
        return np.asarray((similarities * has_class).mean(axis=1))

    def compute_familiarity(self, corpus: pd.DataFrame, vectors: Vectors) -> np.ndarray:
        """Measure how typical of the collection each document's language is, given its `compute_vectors` result.

        For embeddings, this is the projection on the mean embedding. Otherwise it is the fraction of the document's
        distinct words that at least `MIN_FAMILIAR_FREQUENCY` other examples contain.
        """
        [transformer] = self.view_transformers.values()
        if isinstance(transformer, EmbeddingViewTransformer):
            return np.asarray(vectors @ transformer.center)
        entries = sp.coo_array(vectors)
        is_example = self.find_examples_by_content(corpus) >= 0
        frequencies = self._word_frequencies[entries.col] - is_example[entries.row]
        familiar_counts = np.bincount(entries.row[frequencies >= MIN_FAMILIAR_FREQUENCY], minlength=len(corpus))
        word_counts = [len(set(tokenize_text(text))) for text in join_title_and_text(corpus)]
        return np.asarray(familiar_counts / np.maximum(word_counts, 1))

    def to_state(self) -> dict[str, Any]:
        """Return the state that `from_state` accepts."""
        return {
            "view_transformers": export_view_transformers(self.view_transformers),
            "vectors": self.vectors,
            "content_hashes": self.content_hashes,
            "ids": self.ids,
            "labels": self.labels.to_state(),
            "titles": self.titles,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Restore an index from the result of `to_state`."""
        return cls(
            view_transformers=import_view_transformers(state["view_transformers"]),
            vectors=state["vectors"],
            content_hashes=state["content_hashes"],
            ids=state["ids"],
            labels=LabelMatrix.from_state(state["labels"]),
            titles=state["titles"],
        )

    @cached_property
    def _word_frequencies(self) -> np.ndarray:
        """The number of examples that contain each term of a words view, with 0 for a term of several words."""
        [transformer] = self.view_transformers.values()
        assert isinstance(transformer, TermViewTransformer)
        is_word = np.array([" " not in term for term in transformer.tfidf.terms], bool)
        return np.bincount(sp.csr_array(self.vectors).indices, minlength=len(is_word)) * is_word

    def _list_example_keys(self) -> list[tuple[str, int]]:
        return list(zip(self.ids.tolist(), self.content_hashes.tolist(), strict=True))

    def _search_examples(
        self, query_vectors: Vectors, query_keys: list[tuple[str, int]], count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        example_indices = np.full((len(query_keys), count), -1)
        similarities = np.zeros((len(query_keys), count))
        if not query_keys:
            return example_indices, similarities

        example_keys = self._list_example_keys()
        indices_by_key = {key: index for index, key in enumerate(example_keys)}
        self_indices = np.array([indices_by_key.get(key, -1) for key in query_keys])
        # The search excludes one example per query. Any other copies are requested in addition and removed here.
        copy_counts = Counter(example_keys)
        extra_count = max(1, *(copy_counts[key] for key in query_keys)) - 1
        neighbors = find_nearest_neighbors(
            query_vectors, self.vectors, count + extra_count, excluded_indices=self_indices
        ).tocoo()
        representative_indices = np.array([indices_by_key[key] for key in example_keys], int)
        is_self = representative_indices[neighbors.col] == self_indices[neighbors.row]

        order = np.lexsort((-neighbors.data, neighbors.row))
        order = order[~is_self[order]]
        query_indices = neighbors.row[order]
        ranks = np.arange(len(order)) - np.searchsorted(query_indices, query_indices)
        is_selected = ranks < count
        positions = (query_indices[is_selected], ranks[is_selected])
        selected_entries = order[is_selected]
        example_indices[positions] = neighbors.col[selected_entries]
        similarities[positions] = neighbors.data[selected_entries]
        return example_indices, similarities
