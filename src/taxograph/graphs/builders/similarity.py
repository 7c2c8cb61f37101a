"""Edges between similar documents, as a separate graph (`knn`) or added to the word graph (`word_doc_sim`)."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp

from taxograph.config.sections import GraphConfig
from taxograph.corpus.schema import join_title_and_text
from taxograph.features.approximate_neighbors import build_knn_graph
from taxograph.features.embeddings import Embeddings
from taxograph.features.encoder import MIN_NORM, Encoder, normalize_rows
from taxograph.features.neighbors import Vectors, find_nearest_neighbors
from taxograph.features.tfidf import Tfidf, count_terms
from taxograph.features.tokenization import remove_stop_words, tokenize_text
from taxograph.graphs.graph import KNN_GRAPH_SIZE_HINT, Graph, check_edge_count


def build_knn_document_graph(
    corpus: pd.DataFrame, graph_config: GraphConfig, get_embeddings: Callable[[], Embeddings]
) -> Graph:
    """Build the `knn` graph: the symmetrized nearest-neighbor graph of the documents.

    Parameters
    ----------
    corpus : DataFrame
        Corpus table in canonical order.
    graph_config : GraphConfig
        Provides `similarity` and `neighbours`.
    get_embeddings : callable
        Returns the embeddings of `corpus`. It is called only if `similarity` is `cosine`.
    """
    index = _build_index("knn", corpus, graph_config, get_embeddings, min_similarity=0.0)
    return Graph("knn", len(corpus), index.compute_adjacency(), builder_state={"similarity_index": index.to_state()})


def add_similarity_edges(
    get_word_graph: Callable[[], Graph],
    corpus: pd.DataFrame,
    graph_config: GraphConfig,
    get_embeddings: Callable[[], Embeddings],
) -> Graph:
    """Build the `word_doc_sim` graph: the `word_doc` graph plus the `knn` edges that reach a threshold.

    Parameters
    ----------
    get_word_graph : callable
        Returns the `word_doc` graph of `corpus`. It is called after the neighbor search, to lower peak memory.
    corpus : DataFrame
        Corpus table in canonical order.
    graph_config : GraphConfig
        Provides `similarity`, `neighbours` and `cosine_threshold`.
    get_embeddings : callable
        Returns the embeddings of `corpus`. It is called only if `similarity` is `cosine`.
    """
    index = _build_index("word_doc_sim", corpus, graph_config, get_embeddings, graph_config.cosine_threshold)
    similarity_edges = index.compute_adjacency()
    word_graph = get_word_graph()
    similarity_edges.resize(word_graph.group_adjacency.shape)
    return replace(
        word_graph,
        graph_type="word_doc_sim",
        group_adjacency=word_graph.group_adjacency + similarity_edges,
        statistics=word_graph.statistics | {"cosine_edges": similarity_edges.nnz},
        builder_state=word_graph.builder_state | {"similarity_index": index.to_state()},
    )


def compute_similarity_query_edges(graph: Graph, corpus: pd.DataFrame) -> sp.csr_array:
    """Return the edges from documents of `graph` to similar rows of `corpus`, of shape (len(corpus), node_count)."""
    edges = _SimilarityIndex.from_state(graph.builder_state["similarity_index"]).find_neighbors(corpus)
    edges.resize((len(corpus), graph.node_count))
    return edges


@dataclass(frozen=True)
class _EmbeddingVectorizer:
    """Centered, L2-normalized embeddings. Without centering, all cosine similarities would be close to 1."""

    encoder: Encoder
    center: np.ndarray
    min_norm: float

    def transform(self, corpus: pd.DataFrame) -> np.ndarray:
        return self.transform_embeddings(self.encoder.encode(join_title_and_text(corpus)))

    def transform_embeddings(self, vectors: np.ndarray) -> np.ndarray:
        return normalize_rows(vectors - self.center, self.min_norm)

    def to_state(self) -> dict[str, Any]:
        return {"encoder": self.encoder.to_state(), "center": self.center, "min_norm": self.min_norm}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls(Encoder.from_state(state["encoder"]), state["center"], state["min_norm"])


@dataclass(frozen=True)
class _WordVectorizer:
    """TF-IDF over a vocabulary that excludes stop words."""

    tfidf: Tfidf

    def transform(self, corpus: pd.DataFrame) -> sp.csr_array:
        return self.tfidf.transform(count_terms(map(tokenize_text, join_title_and_text(corpus))))

    def to_state(self) -> dict[str, Any]:
        return {"tfidf": self.tfidf.to_state()}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls(Tfidf.from_state(state["tfidf"]))


@dataclass(frozen=True)
class _SimilarityIndex:
    """The `vectors` of a graph's documents, of shape (document_count, width), with the search parameters."""

    metric: str
    neighbor_count: int
    min_similarity: float
    vectors: Vectors
    vectorizer: _EmbeddingVectorizer | _WordVectorizer

    def compute_adjacency(self) -> sp.csr_array:
        """Return the symmetric edges between the indexed documents, of shape (document_count, document_count)."""
        edges = build_knn_graph(self.vectors, self.neighbor_count, jaccard=self.metric == "jaccard")
        self._apply_threshold(edges)
        return edges.maximum(edges.T).tocsr()

    def find_neighbors(self, corpus: pd.DataFrame) -> sp.csr_array:
        """Return the similarities of `corpus` to its neighbors, of shape (len(corpus), document_count)."""
        queries = self.vectorizer.transform(corpus)
        edges = find_nearest_neighbors(queries, self.vectors, self.neighbor_count, jaccard=self.metric == "jaccard")
        self._apply_threshold(edges)
        return edges

    def to_state(self) -> dict[str, Any]:
        return {
            "metric": self.metric,
            "neighbor_count": self.neighbor_count,
            "min_similarity": self.min_similarity,
            "vectors": self.vectors,
            "vectorizer": self.vectorizer.to_state(),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        vectorizer_class = _EmbeddingVectorizer if state["metric"] == "cosine" else _WordVectorizer
        vectorizer = vectorizer_class.from_state(state["vectorizer"])
        return cls(state["metric"], state["neighbor_count"], state["min_similarity"], state["vectors"], vectorizer)

    def _apply_threshold(self, edges: sp.csr_array) -> None:
        edges.data[edges.data < self.min_similarity] = 0
        edges.eliminate_zeros()


def _build_index(
    graph_type: str,
    corpus: pd.DataFrame,
    graph_config: GraphConfig,
    get_embeddings: Callable[[], Embeddings],
    min_similarity: float,
) -> _SimilarityIndex:
    metric = graph_config.similarity
    neighbor_count = graph_config.neighbours
    check_edge_count(2 * len(corpus) * neighbor_count, f"The {graph_type} graph", KNN_GRAPH_SIZE_HINT)
    if metric == "cosine":
        embeddings = get_embeddings()
        vectorizer = _EmbeddingVectorizer(embeddings.encoder, embeddings.documents.mean(axis=0), MIN_NORM)
        vectors = vectorizer.transform_embeddings(embeddings.documents)
        return _SimilarityIndex(metric, neighbor_count, min_similarity, vectors, vectorizer)
    counts = count_terms(remove_stop_words(tokenize_text(text)) for text in join_title_and_text(corpus))
    tfidf = Tfidf.fit(counts, max_terms=len(counts.terms))
    return _SimilarityIndex(metric, neighbor_count, min_similarity, tfidf.transform(counts), _WordVectorizer(tfidf))
