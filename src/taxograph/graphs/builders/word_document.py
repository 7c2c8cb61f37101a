"""The TextGCN graph: PPMI edges between words, and TF-IDF edges between documents and words."""

from dataclasses import replace

import numpy as np
import pandas as pd
import scipy.sparse as sp

from taxograph.config.sections import GraphConfig
from taxograph.corpus.schema import join_title_and_text
from taxograph.features.tfidf import TermSequences, count_terms, select_frequent_terms
from taxograph.features.tokenization import remove_stop_words, tokenize_as_textgcn, tokenize_text
from taxograph.graphs.graph import Graph
from taxograph.graphs.ppmi import compute_ppmi

# Keyed by the name that is stored in `Graph.builder_state`.
TOKENIZERS = {"standard": tokenize_text, "textgcn": tokenize_as_textgcn}


def build_word_document_graph(corpus: pd.DataFrame, graph_config: GraphConfig) -> Graph:
    """Build the `word_doc` graph (Yao et al., 2019).

    Parameters
    ----------
    corpus : DataFrame
        Corpus table in canonical order.
    graph_config : GraphConfig
        Provides `recipe`, `stop_words`, `min_count`, `max_words`, `window` and `min_df`.
    """
    reproduces_paper = graph_config.recipe == "paper"
    tokenizer_name = "textgcn" if reproduces_paper else "standard"
    sequences = _encode_documents(corpus, tokenizer_name, graph_config)
    counts = sequences.to_count_matrix()
    document_frequencies = counts.compute_document_frequencies()
    unfiltered_ppmi = compute_ppmi(sequences, graph_config.window, count_repeats=reproduces_paper)

    # `min_df` is applied after PPMI, so it does not change the weights of the remaining edges.
    word_ids = np.flatnonzero(document_frequencies >= graph_config.min_df)
    ppmi = unfiltered_ppmi[word_ids][:, word_ids]
    idf = np.log(len(corpus) / document_frequencies[word_ids]).astype(np.float32)
    tfidf = _apply_idf(counts.matrix[:, word_ids], idf)
    statistics = {
        "words": len(sequences.terms),
        "ppmi_edges": unfiltered_ppmi.nnz,
        "tfidf_edges": counts.matrix.nnz,
        "words_removed": len(sequences.terms) - len(word_ids),
        "ppmi_edges_removed": unfiltered_ppmi.nnz - ppmi.nnz,
    }

    # The matrix is assembled by block rows, so that at most two copies of the PPMI entries exist at a time.
    del unfiltered_ppmi
    word_rows = sp.hstack([tfidf.T.tocsr(), ppmi], format="csr")
    del ppmi
    empty_block = sp.csr_array((len(corpus), len(corpus)), dtype=np.float32)
    document_rows = sp.hstack([empty_block, tfidf], format="csr")
    return Graph(
        "word_doc",
        len(corpus),
        sp.vstack([document_rows, word_rows], format="csr"),
        words=[sequences.terms[word_id] for word_id in word_ids],
        statistics=statistics,
        builder_state={"tokenizer": tokenizer_name, "idf": idf},
    )


def compute_word_query_edges(graph: Graph, corpus: pd.DataFrame) -> sp.csr_array:
    """Return the edges from the words of `graph` to the rows of `corpus`, of shape (len(corpus), node_count)."""
    tokenize = TOKENIZERS[graph.builder_state["tokenizer"]]
    # Reindexing to `graph.words` drops any stop words that the builder removed.
    counts = count_terms(map(tokenize, join_title_and_text(corpus))).reindex_terms(graph.words)
    empty_block = sp.csr_array((len(corpus), graph.document_count), dtype=np.float32)
    return sp.hstack([empty_block, _apply_idf(counts, graph.builder_state["idf"])], format="csr")


def drop_word_word_edges(graph: Graph) -> Graph:
    """Return `graph` without its word-word edges, whose weights move to `dropped_degree`.

    A two-layer GCN with zero input features for words computes the same document outputs on both graphs:
    the first layer propagates only zeros along these edges, and the second is evaluated at documents only.
    """
    word_rows = graph.group_adjacency[graph.document_count :]
    word_document_edges = word_rows[:, : graph.document_count]
    dropped_weights = word_rows.sum(axis=1, dtype=np.float64) - word_document_edges.sum(axis=1, dtype=np.float64)
    word_document_edges.resize(word_rows.shape)
    document_rows = graph.group_adjacency[: graph.document_count]
    return replace(
        graph,
        group_adjacency=sp.vstack([document_rows, word_document_edges], format="csr"),
        dropped_degree=np.append(np.zeros(graph.document_count), dropped_weights),
    )


def _encode_documents(corpus: pd.DataFrame, tokenizer_name: str, graph_config: GraphConfig) -> TermSequences:
    """Tokenize `corpus`, and apply `stop_words`, `min_count` and `max_words`."""
    documents = map(TOKENIZERS[tokenizer_name], join_title_and_text(corpus))
    if graph_config.stop_words:
        documents = map(remove_stop_words, documents)
    sequences = TermSequences.from_documents(documents)
    occurrence_counts = np.bincount(sequences.term_ids, minlength=len(sequences.terms))
    frequent_ids = select_frequent_terms(occurrence_counts, graph_config.min_count, graph_config.max_words)
    return sequences.select_terms(frequent_ids)


def _apply_idf(counts: sp.csr_array, idf: np.ndarray) -> sp.csr_array:
    weights = sp.csr_array((counts.data * idf[counts.indices], counts.indices, counts.indptr), shape=counts.shape)
    weights.eliminate_zeros()
    return weights
