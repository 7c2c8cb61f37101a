import json
import runpy
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from synthetic_data import ROOT, make_corpus

from taxograph.cli.audit import audit_corpus
from taxograph.config.schema import Config, parse_config
from taxograph.corpus.label_matrix import LabelMatrix
from taxograph.corpus.labels import apply_labels
from taxograph.corpus.sources import load_collection, load_corpus
from taxograph.corpus.splits import make_splits
from taxograph.evaluation.audit.assembly import build_audit_result
from taxograph.evaluation.audit.controls import CONTROLS, format_control_name, permute_document_nodes, run_controls
from taxograph.evaluation.audit.run import audit
from taxograph.evaluation.runner import SplitPredictions, run_models
from taxograph.feature_store import FeatureStore
from taxograph.graphs.edge_list import build_graph_from_rows
from taxograph.graphs.graph import Graph
from taxograph.utils.exceptions import InputError

SMALL_GNN_PARAMS = {"gnn.hidden": 16, "gnn.epochs": 25, "gnn.lr": 0.05}
SEEDS = st.integers(0, 10_000)


@pytest.fixture(scope="module")
def leak_benchmark():
    """The globals of the benchmark that reproduces the first paper's indexing error."""
    return runpy.run_path(str(ROOT / "benchmarks" / "row_order_leak.py"))


def audit_edges(table, source_rows, target_rows):
    """Return the audit of an edge list without control experiments."""
    corpus = load_corpus(table)
    labeled_corpus = apply_labels(corpus, Config())
    graphs = {"custom": build_graph_from_rows(corpus, source_rows, target_rows)}
    splits = make_splits(labeled_corpus, Config())
    return build_audit_result(labeled_corpus, corpus["id"], splits, graphs, []).graphs[0]


def make_sorted_table(seed, class_count):
    """Return a table sorted by label, with random class sizes in descending order."""
    class_sizes = np.sort(np.random.default_rng(seed).integers(8, 40, class_count))[::-1]
    labels = np.repeat(range(class_count), class_sizes)
    return pd.DataFrame({"text": [f"text {row}" for row in range(len(labels))], "label": labels.astype(str)})


def audit_with_control_accuracies(is_connected, accuracies):
    """Audit a random graph with synthetic predictions that have the given accuracy for each of `CONTROLS`.

    A random pair of documents becomes an edge if `is_connected` is true for their labels.
    """
    corpus = load_corpus(make_corpus(300))
    labels = corpus["label"].to_numpy()
    sources, targets = np.random.default_rng(0).integers(len(corpus), size=(2, 4000))
    is_edge = is_connected(labels[sources], labels[targets])
    graph = build_graph_from_rows(corpus, sources[is_edge], targets[is_edge])

    labeled_corpus = apply_labels(corpus, Config())
    splits = make_splits(labeled_corpus, Config())
    predictions = []
    for control, accuracy in zip(CONTROLS, accuracies, strict=True):
        model_name = format_control_name("custom", control)
        for split in splits:
            true_names = labeled_corpus.labels.select_rows(split.test).to_strings()
            is_correct = np.arange(len(true_names)) < accuracy * len(true_names)
            predicted = LabelMatrix.from_strings(np.where(is_correct, true_names, "incorrect"))
            confidence = np.ones(len(true_names))
            predictions.append(SplitPredictions(model_name, split.seed, True, predicted, confidence, [], None))
    return build_audit_result(labeled_corpus, corpus["id"], splits, {"custom": graph}, predictions)


@given(SEEDS, st.integers(2, 10), st.sampled_from([0.05, 0.3, 1]), st.sampled_from([0, 0.003, 0.05]))
def test_stochastic_block_model_on_a_sorted_file_is_not_suspect(seed, class_count, intra_density, inter_density):
    table = make_sorted_table(seed, class_count)
    labels = table["label"].to_numpy()
    sources, targets = np.triu_indices(len(table), 1)
    edge_probabilities = np.where(labels[sources] == labels[targets], intra_density, inter_density)
    is_edge = np.random.default_rng(seed).random(len(sources)) < edge_probabilities
    assert audit_edges(table, sources[is_edge], targets[is_edge]).verdict == "no evidence"


@settings(max_examples=10)
@given(seed=SEEDS, is_sorted=st.booleans(), column=st.sampled_from(["authors", "categories"]))
def test_misindexed_edges_are_suspect_in_any_row_order(leak_benchmark, seed, is_sorted, column):
    table = make_corpus(90, seed)
    table = table.sort_values("label") if is_sorted else table.sample(frac=1, random_state=seed)
    assert audit_edges(table, *leak_benchmark["find_described_edges"](table, column)).verdict == "no evidence"
    graph_audit = audit_edges(table, *leak_benchmark["find_misindexed_edges"](table, column))
    assert graph_audit.verdict == "suspect"
    assert "follow row position" in graph_audit.message


def test_edges_between_consecutive_rows_are_suspect_unless_sorted_by_date():
    table = make_corpus()
    rows = np.arange(59)
    assert "differ by 1 or less" in audit_edges(table.sort_values("label"), rows, rows + 1).message
    dates = pd.date_range("2024-01-01", periods=60).strftime("%Y-%m-%d")
    assert audit_edges(table.assign(date=dates), rows, rows + 1).verdict == "no evidence"


def test_edge_list_that_covers_only_the_first_rows_is_not_suspect():
    assert audit_edges(make_corpus(), *np.triu_indices(25, 1)).verdict == "no evidence"


@pytest.mark.parametrize(("graph_type", "published_edge_count"), [("co_author", 204), ("co_category", 4908)])
def test_published_edges_are_suspect(real_data, leak_benchmark, tmp_path, graph_type, published_edge_count):
    assert CliRunner().invoke(leak_benchmark["main"], ["--edges-to", str(tmp_path)]).exit_code == 0
    result = audit("llm-surveys", SMALL_GNN_PARAMS | {"split.seeds": 1}, edges=tmp_path / f"misplaced_{graph_type}.csv")
    (graph_audit,) = result.graphs
    assert graph_audit.statistics["edges"] + 112 == published_edge_count  # the paper counts 112 self-loops
    assert graph_audit.verdict == "suspect"
    assert "suspect_graph" in [finding.check for finding in result.findings]


@pytest.mark.parametrize(
    ("is_connected", "accuracies", "expected_verdict"),
    [
        (np.equal, [0.95, 0.6, 0.4, 0.95], "helps"),
        (np.not_equal, [0.95, 0.6, 0.4, 0.95], "helps"),  # the two-hop vote explains heterophilous edges
        (np.equal, [0.4, 0.6, 0.4, 0.3], "hurts"),
        (np.equal, [0.6, 0.6, 0.4, 0.3], "no evidence"),
        (np.equal, [0.8, 0.6, 0.8, 0.3], "no evidence"),
        (lambda source_labels, _: np.ones(len(source_labels), bool), [0.95, 0.6, 0.4, 0.95], "suspect"),
    ],
)
def test_control_accuracies_determine_the_verdict(is_connected, accuracies, expected_verdict):
    result = audit_with_control_accuracies(is_connected, accuracies)
    assert result.graphs[0].verdict == expected_verdict
    assert result.graphs[0].gain.mean == pytest.approx(100 * (accuracies[0] - accuracies[1]), abs=2)
    expected_checks = ["suspect_graph"] if expected_verdict == "suspect" else []
    assert [finding.check for finding in result.findings] == expected_checks


def test_homophilous_graph_increases_accuracy_and_dense_random_graph_reduces_it():
    table = make_corpus(150).sort_values("label")
    # Half the texts are uninformative, so only the co-author edges predict their class.
    table.loc[table.index % 2 == 0, ["title", "text"]] = ["", "study"]
    table["text"] += " n" + table.index.astype(str)
    result = audit(table, SMALL_GNN_PARAMS)
    verdicts = {graph_audit.kind: graph_audit.verdict for graph_audit in result.graphs}
    assert verdicts == {"co_author": "helps", "co_category": "hurts"}
    assert [finding.check for finding in result.findings] == ["row_order"]


def test_dense_values_and_isolated_count_match_a_brute_force_count():
    table = make_corpus(30)
    unique_categories = [[f"unique {index}"] for index in range(5)]
    table["categories"] = [["large"]] * 20 + [["large", "small"]] * 2 + [["small"]] * 3 + unique_categories
    graph_audit = audit(table, {"audit.controls": []}).graphs[1]
    edge_count = 2 * sum(bool(set(left) & set(right)) for left, right in combinations(table["categories"], 2))
    assert graph_audit.statistics["edges"] == edge_count
    assert graph_audit.statistics["isolated"] == 5
    assert graph_audit.dense_values == [
        {"value": "large", "documents": 22, "edge_share": round(100 * 22 * 21 / edge_count, 2)},
        {"value": "small", "documents": 5, "edge_share": round(100 * 5 * 4 / edge_count, 2)},
    ]
    assert (graph_audit.verdict, graph_audit.controls, graph_audit.gain) == ("no evidence", {}, None)


@pytest.mark.parametrize("graph_type", ["co_author", "word_doc"])
def test_rewiring_permutes_documents_and_preserves_degrees_and_symmetry(graph_type):
    graph = FeatureStore(load_collection(make_corpus()).corpus).get_graph(graph_type)
    rewired_graph = permute_document_nodes(graph, np.random.default_rng(0))
    degrees = graph.compute_degrees()
    rewired_degrees = rewired_graph.compute_degrees()
    assert not np.allclose(rewired_degrees[:60], degrees[:60])
    assert np.allclose(np.sort(rewired_degrees[:60]), np.sort(degrees[:60]))
    assert np.allclose(rewired_degrees[60:], degrees[60:])
    adjacency = rewired_graph.to_adjacency_matrix()
    assert abs(adjacency - adjacency.T).max() == 0


def test_adjacency_matrix_of_a_grouped_graph_is_never_materialized(monkeypatch):
    to_adjacency_matrix = Graph.to_adjacency_matrix

    def reject_grouped_graph(graph):
        assert graph.groups is None
        return to_adjacency_matrix(graph)

    monkeypatch.setattr("taxograph.models.gnn.adjacency_operator.MIN_NODES_TO_FACTORIZE", 10)
    monkeypatch.setattr(Graph, "to_adjacency_matrix", reject_grouped_graph)
    (graph_audit,) = audit(make_corpus(), SMALL_GNN_PARAMS | {"split.seeds": 1}, graphs=["co_category"]).graphs
    assert list(graph_audit.controls) == ["graph", "no edges", "rewired edges", "random features"]


def test_graph_audit_is_independent_of_the_other_audited_graphs():
    table = make_corpus()
    params = SMALL_GNN_PARAMS | {"split.seeds": 2}
    graph_types = ["word_doc", "co_category"]
    expected = [audit(table, params, graphs=[graph_type]).graphs[0] for graph_type in graph_types]
    assert audit(table, params, graphs=graph_types).graphs == expected


@pytest.mark.parametrize("graph_type", ["co_category", "word_doc"])
def test_audit_from_separate_pipeline_steps_equals_the_audit_function(graph_type):
    table = make_corpus()
    config = parse_config(SMALL_GNN_PARAMS | {"split.seeds": 2})
    labeled_corpus = load_collection(table)
    feature_store = FeatureStore(labeled_corpus.corpus, config)
    splits = make_splits(labeled_corpus, config)
    predictions = run_models([f"gcn@{graph_type}"], feature_store, splits, config, labeled_corpus.taxonomy)
    predictions += run_controls(feature_store, [graph_type], splits, config)
    graphs = {graph_type: feature_store.get_graph(graph_type)}
    result = build_audit_result(labeled_corpus, table["id"], splits, graphs, predictions)
    assert result == audit(table.sample(frac=1, random_state=0), config, graphs=[graph_type])
    assert ("random features" in result.graphs[0].controls) == (graph_type != "word_doc")
    assert result.graphs[0].controls["no edges"].mean > 80


def test_unlabeled_corpus_yields_no_evidence_and_a_warning(caplog):
    result = audit(make_corpus().assign(label=""))
    assert [graph_audit.verdict for graph_audit in result.graphs] == ["no evidence", "no evidence"]
    assert "No document has a label" in caplog.text


@pytest.mark.parametrize("arguments", [{"graphs": ["coauthor"]}, {"params": {"audit.controls": "coauthor"}}])
def test_unknown_graph_type_raises(arguments):
    with pytest.raises(InputError, match=r"no graph \w+ 'coauthor'"):
        audit(make_corpus(), **arguments)


def test_misspelled_setting_raises():
    with pytest.raises(InputError, match=r"Did you mean 'audit\.controls'"):
        audit(make_corpus(), {"audit.controlls": []})


def test_audit_command_prints_json_and_text(tmp_path):
    make_corpus()[["id", "text", "label"]].sort_values("label").to_csv(tmp_path / "data.csv", index=False)
    (tmp_path / "edges.csv").write_text("source,target\n0-0,0-3\n0-0,0-1\n")
    arguments = [str(tmp_path / "data.csv"), "--edges", str(tmp_path / "edges.csv"), "-S", "gnn.epochs=3"]

    output = json.loads(CliRunner().invoke(audit_corpus, [*arguments, "--json"], catch_exceptions=False).stdout)
    (finding,) = output["findings"]
    (graph_audit,) = output["graphs"]
    assert list(finding) == ["check", "message"]
    assert finding["check"] == "row_order"
    assert " ".join(graph_audit) == "kind verdict message statistics dense_values controls gain metric"
    assert list(graph_audit["gain"]) == ["mean", "low", "high", "p_value"]
    assert graph_audit["statistics"]["same_class"] == 50
    assert graph_audit["dense_values"][0] == {"value": "0-0", "documents": 2, "edge_share": 100}

    text = CliRunner().invoke(audit_corpus, arguments, catch_exceptions=False).stdout
    assert text.startswith("Alarms: 1\n")
    assert "57 of 60 documents" in text
