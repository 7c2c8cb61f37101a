"""Views: label-independent vector representations of documents, with L2-normalized rows.

The view names are `words`, `characters`, `title characters`, `embedding`, `title` (the embedding of the title),
and the names of the list columns.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp

from taxograph.corpus.schema import LIST_COLUMNS
from taxograph.features.analyzer import TermAnalyzer
from taxograph.features.embeddings import Embeddings
from taxograph.features.encoder import MIN_NORM, Encoder, normalize_rows
from taxograph.features.neighbors import Vectors
from taxograph.features.tfidf import Tfidf
from taxograph.utils.progress import track_progress

MAX_TERMS = 200_000
CHARACTER_NGRAM_SIZES = (3, 4, 5)
WORD_NGRAM_SIZES = (1, 2)
MAX_WORD_LENGTH = 30
# Above this document count, terms with a document frequency of 1 are dropped.
MAX_SMALL_CORPUS_SIZE = 2000
# Above this document count, the vocabulary is fitted on a sample of this size and rows are pruned.
MAX_VOCABULARY_SAMPLE_SIZE = 30_000
MAX_TERMS_PER_DOCUMENT = 600
CHUNK_SIZE = 10_000
# The text that each embedding view encodes.
EMBEDDING_VIEW_SOURCES = {"embedding": "full_text", "title": "title"}


@dataclass(frozen=True)
class TermViewTransformer:
    """Maps documents to TF-IDF vectors.

    Attributes
    ----------
    analyzer : TermAnalyzer
        Extracts and counts the terms.
    tfidf : Tfidf
        Fitted vocabulary and weights.
    """

    analyzer: TermAnalyzer
    tfidf: Tfidf

    def transform(self, corpus: pd.DataFrame) -> sp.csr_array:
        """Return a matrix of shape (document_count, term_count), computed in chunks of `CHUNK_SIZE` rows."""
        starts = range(0, max(len(corpus), 1), CHUNK_SIZE)
        blocks = [
            self.tfidf.transform(self.analyzer.count_terms(corpus[start : start + CHUNK_SIZE]))
            for start in track_progress(starts, description=self.analyzer.unit)
        ]
        return sp.vstack(blocks, format="csr")

    def to_state(self) -> dict[str, Any]:
        """Return the serializable state."""
        return {"type": "terms", "analyzer": self.analyzer.to_state(), "tfidf": self.tfidf.to_state()}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Restore a transformer from the result of `to_state`."""
        return cls(TermAnalyzer.from_state(state["analyzer"]), Tfidf.from_state(state["tfidf"]))


@dataclass(frozen=True)
class EmbeddingViewTransformer:
    """Centers and normalizes sentence embeddings.

    Attributes
    ----------
    source : {"full_text", "title"}
        Text that is embedded.
    encoder : Encoder
        Encoder of the training corpus.
    center : ndarray of shape (dimension,)
        Mean embedding of the training corpus.
    min_norm : float
        Lower bound of the divisor in the normalization.
    """

    source: str
    encoder: Encoder
    center: np.ndarray
    min_norm: float

    def transform(self, embeddings: Embeddings, *, recenter: bool = False) -> np.ndarray:
        """Return vectors of shape (document_count, dimension). Zero rows (missing titles) remain zero.

        With `recenter`, the mean of `embeddings` is subtracted instead of `center`.
        """
        vectors = _select_embeddings(embeddings, self.source)
        center = _compute_center(vectors) if recenter else self.center
        is_nonzero = vectors.any(axis=1, keepdims=True)
        return normalize_rows((vectors - center) * is_nonzero, self.min_norm)

    def to_state(self) -> dict[str, Any]:
        """Return the serializable state."""
        return {
            "type": "embedding",
            "source": self.source,
            "encoder": self.encoder.to_state(),
            "center": self.center,
            "min_norm": self.min_norm,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Restore a transformer from the result of `to_state`."""
        return cls(state["source"], Encoder.from_state(state["encoder"]), state["center"], state["min_norm"])


type ViewTransformer = TermViewTransformer | EmbeddingViewTransformer
# Both map view names to values.
type Views = dict[str, Vectors]
type ViewTransformers = dict[str, ViewTransformer]


class View(NamedTuple):
    """The `vectors` of a corpus, of shape (document_count, width), and the `transformer` for new documents."""

    vectors: Vectors
    transformer: ViewTransformer


def build_view(name: str, corpus: pd.DataFrame, get_embeddings: Callable[[], Embeddings]) -> View:
    """Fit a view on a corpus.

    Parameters
    ----------
    name : str
        View name.
    corpus : DataFrame
        Corpus table in canonical order.
    get_embeddings : callable
        Returns the embeddings of `corpus`. It is called for embedding views only.
    """
    if name in EMBEDDING_VIEW_SOURCES:
        return _build_embedding_view(EMBEDDING_VIEW_SOURCES[name], get_embeddings())
    if name in LIST_COLUMNS:
        return _build_list_view(name, corpus)
    return _build_text_view(_make_text_analyzer(name), corpus)


def transform_views(corpus: pd.DataFrame, transformers: ViewTransformers, *, recenter: bool = False) -> Views:
    """Compute fitted views for new documents.

    Parameters
    ----------
    corpus : DataFrame
        Corpus table of the new documents.
    transformers : dict of str to ViewTransformer
        Fitted transformers by view name.
    recenter : bool, default False
        Center embeddings on the mean of `corpus`. Use this for texts whose distribution differs from
        that of the training documents, such as class descriptions.

    Returns
    -------
    dict of str to Vectors
        A matrix of shape (document_count, width) for each view name.
    """
    views: Views = {}
    embeddings: dict[Encoder, Embeddings] = {}
    for name, transformer in transformers.items():
        if isinstance(transformer, TermViewTransformer):
            views[name] = transformer.transform(corpus)
            continue
        if transformer.encoder not in embeddings:
            embeddings[transformer.encoder] = Embeddings.build(corpus, transformer.encoder)
        views[name] = transformer.transform(embeddings[transformer.encoder], recenter=recenter)
    return views


def export_view_transformers(transformers: ViewTransformers) -> dict[str, Any]:
    """Return the serializable state of `transformers`."""
    return {name: transformer.to_state() for name, transformer in transformers.items()}


def import_view_transformers(state: dict[str, Any]) -> ViewTransformers:
    """Restore transformers from the result of `export_view_transformers`."""
    transformers: ViewTransformers = {}
    for name, transformer_state in state.items():
        if transformer_state["type"] == "embedding":
            transformers[name] = EmbeddingViewTransformer.from_state(transformer_state)
        else:
            transformers[name] = TermViewTransformer.from_state(transformer_state)
    return transformers


def _build_embedding_view(source: str, embeddings: Embeddings) -> View:
    center = _compute_center(_select_embeddings(embeddings, source))
    transformer = EmbeddingViewTransformer(source, embeddings.encoder, center, MIN_NORM)
    return View(transformer.transform(embeddings), transformer)


def _build_list_view(column: str, corpus: pd.DataFrame) -> View:
    analyzer = TermAnalyzer(column, "values")
    counts = analyzer.count_terms(corpus)
    tfidf = Tfidf.fit(counts, max_terms=len(counts.terms))
    return View(tfidf.transform(counts), TermViewTransformer(analyzer, tfidf))


def _build_text_view(analyzer: TermAnalyzer, corpus: pd.DataFrame) -> View:
    # The canonical order is a hash order, so a prefix of the corpus is a random sample.
    counts = analyzer.count_terms(corpus[:MAX_VOCABULARY_SAMPLE_SIZE])
    min_df = 1 if len(corpus) <= MAX_SMALL_CORPUS_SIZE else 2
    tfidf = Tfidf.fit(counts, MAX_TERMS, min_df)
    if len(corpus) <= MAX_VOCABULARY_SAMPLE_SIZE:
        return View(tfidf.transform(counts), TermViewTransformer(analyzer, tfidf))
    del counts
    transformer = TermViewTransformer(analyzer, replace(tfidf, max_terms_per_row=MAX_TERMS_PER_DOCUMENT))
    return View(transformer.transform(corpus), transformer)


def _make_text_analyzer(name: str) -> TermAnalyzer:
    if name == "words":
        return TermAnalyzer("full_text", "words", WORD_NGRAM_SIZES)
    source = {"characters": "full_text", "title characters": "title"}[name]
    return TermAnalyzer(source, "characters", CHARACTER_NGRAM_SIZES, MAX_WORD_LENGTH)


def _select_embeddings(embeddings: Embeddings, source: str) -> np.ndarray:
    return embeddings.titles if source == "title" else embeddings.documents


def _compute_center(vectors: np.ndarray) -> np.ndarray:
    """Return the mean of the nonzero rows, or zero if there are fewer than two."""
    nonzero_rows = vectors[vectors.any(axis=1)]
    if len(nonzero_rows) < 2:
        return np.zeros(vectors.shape[1], np.float32)
    return nonzero_rows.mean(axis=0)
