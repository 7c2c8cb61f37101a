from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from synthetic_data import make_corpus

from taxograph.config.schema import Config, parse_config
from taxograph.corpus.labels import apply_labels
from taxograph.corpus.taxonomy import Taxonomy
from taxograph.feature_store import FeatureStore
from taxograph.graphs.graph import Graph
from taxograph.report.contents import Contents
from taxograph.report.figures.corpus import iter_corpus_figures
from taxograph.report.figures.graphs import iter_graph_figures, sample_nodes
from taxograph.report.figures.scores import iter_score_figures
from taxograph.report.plotting.text_layout import format_label
from taxograph.report.plotting.word_frequencies import count_nouns_and_verbs
from taxograph.report.tables import build_class_rows, build_document_rows


def index_by_name(figures):
    return {figure.name: figure for figure in figures}


def test_class_rows_match_the_metric_definitions_and_exclude_abstentions(results_factory):
    results = results_factory(apply_labels(make_corpus(), Config()), svm=0.4)
    predictions = results.predictions["svm"]
    predictions[0] = replace(predictions[0], predicted=predictions[0].predicted.reindex_classes(["birds", "ships"]))
    true_names = np.concatenate([labels.to_strings() for labels in results.true_labels])
    predicted_names = np.concatenate([split_predictions.predicted.to_strings() for split_predictions in predictions])
    assert "" in predicted_names

    rows = build_class_rows(results, "svm")
    assert sorted(row["name"] for row in rows) == ["birds", "ships", "stars"]
    for row in rows:
        is_true = true_names == row["name"]
        is_predicted = predicted_names == row["name"]
        precision = 100 * is_true[is_predicted].mean()
        recall = 100 * is_predicted[is_true].mean()
        assert row["precision"] == pytest.approx(precision)
        assert row["recall"] == pytest.approx(recall)
        assert row["f1"] == pytest.approx(2 * precision * recall / (precision + recall))
        assert row["support"] == is_true.sum()


def test_merging_small_classes_preserves_the_confusion_matrix_total(results_factory):
    labeled_corpus = apply_labels(make_corpus(280).assign(label=[f"class {row % 70}" for row in range(280)]), Config())
    results = results_factory(labeled_corpus, svm=0.8)
    data = index_by_name(iter_score_figures(Contents(labeled_corpus, results)))["confusion"].data
    assert data["counts"].shape == (60, 60)
    assert data["class_names"][-1] == "(all others)"
    assert data["counts"].sum() == sum(map(len, results.true_labels))


@pytest.mark.parametrize(
    ("dates", "expected_counts"),
    [
        (["2023-11-30", "2023-11", "2024-01-02", ""], [("2023-11", 2), ("2023-12", 0), ("2024-01", 1)]),
        (["2023-11-30", "2024", "", ""], [("2023", 1), ("2024", 1)]),
        (["2000-01-01", "2011-05", "", ""], [(str(year), int(year in (2000, 2011))) for year in range(2000, 2012)]),
    ],
)
def test_date_counts_include_empty_periods(dates, expected_counts):
    figure = index_by_name(iter_corpus_figures(apply_labels(make_corpus(4).assign(date=dates), Config())))["dates"]
    assert figure.data["counts"] == expected_counts
    assert "of 4 documents" in figure.caption


def test_part_of_speech_depends_on_the_context():
    counts = count_nouns_and_verbs(["We review the models. The review is short, and it compared two models.", ""])
    assert counts == {"Nouns": {"model": 2, "review": 1}, "Verbs": {"review": 1, "compare": 1}}


@pytest.mark.parametrize(
    ("text", "expected_title", "expected_element"),
    [
        ("We compare the ships of the north.", "Most frequent nouns and verbs", ">ship<"),
        ("Wir vergleichen Schiffe aus dem Norden.", "Most frequent words", ">schiffe<"),
    ],
)
def test_only_english_text_is_tagged(text, expected_title, expected_element):
    labeled_corpus = apply_labels(make_corpus(3).assign(title="", text=text), Config())
    figure = index_by_name(iter_corpus_figures(labeled_corpus))["words"]
    assert figure.title == expected_title
    assert expected_element in figure.to_svg()


def test_co_category_graph_is_plotted_with_and_without_the_removed_categories(results_factory):
    labeled_corpus = apply_labels(make_corpus(20), Config())
    feature_store = FeatureStore(labeled_corpus.corpus, parse_config({"graph.remove": ["cs.CL"]}))
    graphs = {graph_type: feature_store.get_graph(graph_type) for graph_type in ("co_category", "word_doc")}
    contents = Contents(labeled_corpus, results_factory(labeled_corpus), graphs, ["cs.CL"])
    figures = index_by_name(iter_graph_figures(contents))
    categories = list(map(set, labeled_corpus.corpus["categories"]))
    removed_by_figure = {"graph_co_category": set(), "graph_co_category_removed": {"cs.CL"}}
    assert figures.keys() == removed_by_figure.keys()
    for name, removed_categories in removed_by_figure.items():
        expected_edges = [
            [source, target]
            for source, target in combinations(range(20), 2)
            if (categories[source] & categories[target]) - removed_categories
        ]
        assert figures[name].data["edges"].tolist() == expected_edges

    figure = figures["graph_co_category"]
    edgeless_figure = replace(figure, data=figure.data | {"edges": np.empty((0, 2), int)})
    assert ">birds<" in edgeless_figure.to_svg()


def test_node_sample_of_a_sparse_graph_retains_edges():
    cycle = np.random.default_rng(0).permutation(5000)
    adjacency = sp.csr_array((np.ones(5000), (cycle, np.roll(cycle, 1))))
    nodes = sample_nodes(Graph("knn", 5000, adjacency + adjacency.T), 100)
    assert len(set(nodes)) == 100
    assert adjacency[nodes][:, nodes].nnz >= 90  # a uniform sample retains about two edges


@given(st.text(max_size=80))
def test_formatted_label_is_truncated_and_has_no_control_characters(text):
    label = format_label(text, 20)
    assert len(label) <= 20
    assert all(character >= " " for character in label)


def test_taxonomy_figure_counts_labels_and_predictions_separately():
    corpus = make_corpus(6).assign(label=["birds", "birds", "ships", "", "", ""])
    labeled_corpus = apply_labels(corpus, Config(), taxonomy=Taxonomy.from_names(["birds", "ships", "stars"]))
    predictions = corpus[["id"]][2:].assign(
        label="birds",
        labels=["birds", "birds; stars", "stars", "ships"],
        status=["accepted", "accepted", "uncertain", "out_of_taxonomy"],
    )
    figure = index_by_name(iter_corpus_figures(labeled_corpus, predictions))["taxonomy"]
    assert figure.data["leaves"] == [(("birds",), 2, 1), (("ships",), 1, 0), (("stars",), 0, 2)]


def test_document_rows_link_only_to_http_urls():
    corpus = make_corpus(3).assign(url=["https://example.org/a", "javascript:alert(1)", ""], doi=["", "", "10.5555/a"])
    links = {row["id"]: row.get("link") for row in build_document_rows(apply_labels(corpus, Config()), None)}
    assert [links[document_id] for document_id in corpus["id"]] == [
        "https://example.org/a",
        None,
        "https://doi.org/10.5555/a",
    ]
