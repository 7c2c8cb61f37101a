"""The graph builders and graph statistics."""

import itertools
import json
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ppmi_reference import compute_reference_ppmi
from synthetic_data import make_corpus

from taxograph import InputError, build_graph
from taxograph.config.presets import get_paper_preset
from taxograph.corpus.datasets import BENCHMARK_FILES
from taxograph.corpus.label_matrix import LabelMatrix
from taxograph.features.tfidf import TermSequences
from taxograph.graphs import graph as graph_module
from taxograph.graphs import ppmi
from taxograph.graphs.statistics import compute_graph_statistics

CATEGORY_LISTS = st.lists(st.lists(st.sampled_from("abcde"), max_size=3), min_size=2, max_size=12).filter(any)
DOCUMENTS = st.lists(st.lists(st.sampled_from("abcdefgh"), max_size=12), min_size=1, max_size=8)


@given(CATEGORY_LISTS, st.booleans())
def test_co_category_graph_matches_pairwise_comparison(category_lists, removes_category):
    removed = [max(itertools.chain.from_iterable(category_lists))] if removes_category else []
    texts = [f"t{index}" for index in range(len(category_lists))]
    table = pd.DataFrame({"text": texts, "categories": category_lists})
    graph, corpus = build_graph(table, "co_category", {"graph.remove": removed})

    category_sets = [set(categories) - set(removed) for categories in corpus["categories"]]
    expected = np.array([[bool(left & right) for right in category_sets] for left in category_sets])
    np.fill_diagonal(expected, False)
    assert np.array_equal(graph.to_adjacency_matrix().toarray(), expected)
    assert graph.edge_count == expected.sum()


def test_clique_is_stored_as_one_entry(monkeypatch):
    monkeypatch.setattr(graph_module, "MAX_EXPLICIT_EDGES", 1000)
    graph, _ = build_graph(pd.DataFrame({"text": map(str, range(20_000)), "categories": "all"}), "co_category")
    assert graph.edge_count == 20_000 * 19_999
    assert graph.group_adjacency.nnz == 1
    with pytest.raises(InputError, match="most frequent values are all"):
        graph.to_adjacency_matrix()


@pytest.mark.parametrize(
    ("graph_type", "hint"),
    [("co_author", "values are Consortium"), ("word_doc", "graph.max_words"), ("knn", "graph.neighbours")],
)
def test_edge_limit_error_includes_a_hint(graph_type, hint, monkeypatch):
    monkeypatch.setattr(graph_module, "MAX_EXPLICIT_EDGES", 500)
    corpus = make_corpus().assign(authors=[f"Consortium; Writer {index}" for index in range(60)])
    with pytest.raises(InputError, match=f"the limit is 500.*{hint}"):
        build_graph(corpus, graph_type)


def test_unknown_category_error_suggests_the_closest_match():
    with pytest.raises(InputError, match=r"'cs\.CLL'.*Did you mean 'cs\.CL'"):
        build_graph(make_corpus(), "co_category", {"graph.remove": "cs.CLL"})


@given(DOCUMENTS, st.integers(2, 5), st.booleans())
def test_ppmi_matches_the_reference_implementation(documents, window_size, count_repeats):
    sequences = TermSequences.from_documents(documents)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ppmi, "MIN_TOKENS_PER_CHUNK", 7)
        matrix = ppmi.compute_ppmi(sequences, window_size, count_repeats).todok()
    actual = {(sequences.terms[row], sequences.terms[column]): weight for (row, column), weight in matrix.items()}
    assert actual == pytest.approx(compute_reference_ppmi(documents, window_size, count_repeats), rel=1e-5)


def test_word_graph_has_the_expected_weights_and_statistics():
    graph, corpus = build_graph(["cat cat dog rare", "cat dog", "fish bird", "fish bird"], "word_doc")
    node_by_name = {name: index for index, name in enumerate([*corpus["text"], *graph.words])}
    cat_weights = graph.to_adjacency_matrix().toarray()[node_by_name["cat"]]
    assert sorted(graph.words) == ["bird", "cat", "dog", "fish"]
    assert cat_weights[node_by_name["cat cat dog rare"]] == pytest.approx(2 * math.log(4 / 2))
    assert cat_weights[node_by_name["dog"]] == pytest.approx(math.log(2 * 4 / (2 * 2)))
    assert graph.statistics == {
        "words": 5,
        "ppmi_edges": 8,
        "tfidf_edges": 9,
        "words_removed": 1,
        "ppmi_edges_removed": 4,
    }


@pytest.mark.parametrize("similarity", ["cosine", "tfidf", "jaccard"])
def test_threshold_and_neighbor_count_limit_the_similarity_edges(similarity, tiny_encoder):
    document_count = 60

    def count_similarity_edges(threshold, neighbor_count):
        settings = {"similarity": similarity, "cosine_threshold": threshold, "neighbours": neighbor_count}
        params = {"graph": settings, "features.encoder": tiny_encoder}
        graph, _ = build_graph(make_corpus(document_count), "word_doc_sim", params)
        edges = graph.group_adjacency[:document_count, :document_count]
        assert edges.nnz == graph.statistics["cosine_edges"]
        assert (edges.data >= threshold).all()
        assert (edges != edges.T).nnz == 0
        assert not edges.diagonal().any()
        return edges.nnz

    assert count_similarity_edges(0.1, 10) > count_similarity_edges(0.6, 10) > 0
    assert count_similarity_edges(0.1, 2) <= 2 * 2 * document_count


def test_statistics_report_homophily_and_its_chance_level():
    table = pd.DataFrame({"text": list("wxyz"), "label": list("aabb"), "authors": ["P", "P; Q", "Q", "R"]})
    graph, corpus = build_graph(table, "co_author")
    statistics = compute_graph_statistics(graph, LabelMatrix.from_strings(corpus["label"]))
    assert statistics == {"documents": 4, "edges": 4, "isolated": 1, "same_class": 50.0, "chance": 33.33}


def test_survey_graphs_match_the_first_paper(real_data):
    co_author_graph, _ = build_graph("llm-surveys", "co_author")
    assert co_author_graph.edge_count == 96
    graph, corpus = build_graph("llm-surveys", "co_category")
    statistics = compute_graph_statistics(graph, LabelMatrix.from_strings(corpus["label"]))
    assert statistics["edges"] == 8018
    assert round(statistics["same_class"], 1) == 9.9
    assert round(statistics["chance"], 1) == 8.9


@pytest.mark.parametrize("dataset", BENCHMARK_FILES)
def test_word_graphs_match_tables_vi_to_viii_of_the_second_paper(real_data, dataset):
    expected = json.loads((real_data / "expected_counts.json").read_text())[dataset]
    graph, _ = build_graph(dataset, "word_doc", get_paper_preset(dataset))
    assert graph.statistics == {
        "words": expected["vocabulary"],
        "words_removed": expected["df1_words"],
        "tfidf_edges": expected["tfidf_edges"],
        "ppmi_edges": expected["ppmi_paper"]["edges"],
        "ppmi_edges_removed": expected["ppmi_paper"]["removed"],
    }
