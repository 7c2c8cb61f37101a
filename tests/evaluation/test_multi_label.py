"""Metrics, graph statistics, the audit and the report on several labels, a tree, and documents without a class."""

import itertools
import json
import re
from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.metrics import accuracy_score, f1_score
from sklearn.preprocessing import MultiLabelBinarizer
from synthetic_data import make_corpus, make_multi_label_corpus

from taxograph import Taxonomy, audit, compare
from taxograph.config.schema import parse_config
from taxograph.corpus.label_matrix import LabelMatrix
from taxograph.corpus.sources import load_collection
from taxograph.corpus.splits import Split, make_splits
from taxograph.evaluation.leaderboard import format_leaderboard
from taxograph.evaluation.metrics import (
    compute_confusion_matrix,
    compute_hierarchical_metrics,
    compute_metrics,
    compute_micro_f1_contributions,
)
from taxograph.evaluation.results import Results
from taxograph.evaluation.runner import SplitPredictions, run_models
from taxograph.evaluation.sweeps import run_noise_sweep
from taxograph.feature_store import FeatureStore
from taxograph.graphs import statistics
from taxograph.graphs.graph import Graph
from taxograph.pipeline.plot_data import build_confusion_table
from taxograph.report.loading import build_contents_from_data
from taxograph.report.page import write_report

PATH_NAMES = ["A > B > x", "A > B > y", "A > z", "C > u", "C > v", "w"]
PARAMS = {"split.seeds": 2, "gnn.hidden": 16, "gnn.epochs": 30}


def sample_rows(row_count, seed, names=PATH_NAMES):
    rng = np.random.default_rng(seed)
    return [[name for name in names if rng.random() < 0.3] for _ in range(row_count)]


def list_nodes(row):
    return {" > ".join(name.split(" > ")[:depth]) for name in row for depth in (1, 2, 3)}


def build_results(train_rows, test_rows, predicted_rows):
    labels = LabelMatrix.from_rows(train_rows + test_rows)
    is_test = np.arange(len(labels)) >= len(train_rows)
    split = Split(0, ~is_test, np.zeros_like(is_test), is_test, labels.hide_rows(is_test))
    predicted = LabelMatrix.from_rows(predicted_rows)
    return Results([SplitPredictions("svm", 0, False, predicted, np.ones(len(predicted)), [], None)], [split], labels)


def test_flat_and_hierarchical_f1_match_scikit_learn():
    rows = [sample_rows(80, 0), sample_rows(80, 1)]
    matrices = list(map(LabelMatrix.from_rows, rows))
    actual = compute_metrics(*matrices) | compute_hierarchical_metrics(*matrices, Taxonomy())
    flat = [MultiLabelBinarizer(classes=PATH_NAMES).fit_transform(part) for part in rows]
    binarizer = MultiLabelBinarizer().fit([list_nodes(PATH_NAMES)])
    nodes = [binarizer.transform(list(map(list_nodes, part))) for part in rows]
    for average in ("micro", "macro", "weighted"):
        assert actual[f"{average}_f1"] == pytest.approx(100 * f1_score(*flat, average=average))
    for average in ("micro", "macro"):
        assert actual[f"hierarchical_{average}_f1"] == pytest.approx(100 * f1_score(*nodes, average=average))
    assert build_results([[], ["w"]], *rows).accuracy("svm").mean == pytest.approx(100 * accuracy_score(*flat))


def test_standard_error_of_micro_f1_matches_the_bootstrap():
    rows = [sample_rows(300, 0), sample_rows(300, 1)]
    contributions = compute_micro_f1_contributions(*map(LabelMatrix.from_rows, rows))
    true_entries, predicted_entries = (MultiLabelBinarizer(classes=PATH_NAMES).fit_transform(part) for part in rows)
    samples = np.random.default_rng(0).integers(300, size=(2000, 300))
    matched_counts = (true_entries * predicted_entries)[samples].sum(axis=(1, 2))
    bootstrap_scores = 2 * matched_counts / (true_entries + predicted_entries)[samples].sum(axis=(1, 2))
    assert contributions.mean() == pytest.approx(f1_score(true_entries, predicted_entries, average="micro"))
    assert contributions.std() / np.sqrt(300) == pytest.approx(bootstrap_scores.std(), rel=0.05)


def test_parent_label_accepts_every_class_below_it():
    results = build_results(
        [["w"]], [["A"], ["A > B"], ["A > B"], ["A > z"]], [["A > z"], ["A > B > x"], ["A > z"], ["A"]]
    )
    assert results.get_correctness("svm")[0].tolist() == [1, 1, 0, 0]
    # 1 + 2 + 1 + 1 nodes match, of 7 true and 6 predicted ones.
    assert results.summary()["svm"]["hierarchical_micro_f1"] == round(100 * 10 / 13, 2)
    assert results.summary()["svm"]["macro_f1"] == 0  # no leaf is predicted correctly


def test_no_class_is_a_correct_answer_only_for_a_model_that_could_learn_it():
    test_rows = [[], [], ["a"], ["a"], ["b"], ["c"]]
    predicted_rows = [[], ["a"], ["a"], [], ["b"], None]
    summary = build_results([[], [], ["a"]], test_rows, predicted_rows).summary()
    assert (summary["svm"]["accuracy"], summary["svm"]["unanswered"]) == (50, 16.67)
    assert summary["svm"]["micro_f1"] == round(100 * 4 / 7, 2)
    assert (summary["majority"]["accuracy"], summary["majority"]["micro_f1"]) == (33.33, 0)
    summary = build_results([["a"]], test_rows, predicted_rows).summary()
    assert (summary["svm"]["accuracy"], summary["svm"]["unanswered"]) == (33.33, 50)


def test_multi_label_results_rank_by_micro_f1_against_the_best_constant_prediction():
    rows = [["a", "b", "c"], ["a", "b", "d"], ["a", "b", "e"], ["a", "b", "f"], ["a", "b", "g"]]
    results = build_results(rows, rows, [rows[0], ["h"], ["h"], ["h"], ["h"]])
    summary = results.summary()
    assert results.predictions["majority"][0].predicted.to_rows()[0] == ["a", "b"]
    assert summary["svm"]["accuracy"] > summary["majority"]["accuracy"]
    assert results.ranking() == ["majority", "svm"]
    assert results.difference("svm", "majority").mean == pytest.approx(100 * (6 / 22 - 20 / 25))
    assert "ranked and tested by micro F1" in format_leaderboard(results)


def test_confusion_matrix_pairs_missed_classes_with_false_positives():
    true_labels = LabelMatrix.from_rows([["a", "b"], ["a", "b"], ["a"]])
    class_names, counts = compute_confusion_matrix(true_labels, LabelMatrix.from_rows([["a", "c"], ["a"], ["a", "b"]]))
    assert class_names.tolist() == ["(none)", "a", "b", "c"]
    assert counts.tolist() == [[0, 0, 1, 0], [0, 3, 0, 0], [1, 0, 0, 1], [0, 0, 0, 0]]


def test_same_class_is_the_fraction_of_edges_with_a_common_class(monkeypatch):
    monkeypatch.setattr(statistics, "LABEL_SETS_PER_BLOCK", 3)
    rows = sample_rows(40, 0, ["A", "A > x", "A > y", "w"])
    edges = np.triu(np.random.default_rng(0).random((40, 40)) < 0.2, 1)
    graph = Graph("knn", 40, sp.csr_array(edges + edges.T, dtype=np.float32))
    pairs = [(left, right) for left, right in itertools.combinations(range(40), 2) if rows[left] and rows[right]]
    is_same_class = np.array(
        [
            bool(list_nodes(rows[left]) & {*rows[right]} or list_nodes(rows[right]) & {*rows[left]})
            for left, right in pairs
        ]
    )
    actual = statistics.compute_graph_statistics(graph, LabelMatrix.from_rows(rows))
    assert actual["chance"] == pytest.approx(100 * is_same_class.mean(), abs=0.01)
    assert actual["same_class"] == pytest.approx(100 * is_same_class[[edges[pair] for pair in pairs]].mean(), abs=0.01)


def test_model_without_the_taxonomy_reads_parent_labels_from_the_split(tmp_path):
    (tmp_path / "taxonomy.yaml").write_text(
        "classes: [{name: Earth, description: Text, classes: [birds, ships]}, stars]"
    )
    config = parse_config(PARAMS | {"data.taxonomy": str(tmp_path / "taxonomy.yaml")})
    corpus = make_corpus()
    assert make_splits(load_collection(corpus, config), config)[0].tree.is_empty
    corpus.loc[corpus.index[corpus["label"] != "stars"][:12], "label"] = "Earth"
    labeled_corpus = load_collection(corpus, config)
    splits = [Split.from_state(split.to_state()) for split in make_splits(labeled_corpus, config)]
    predictions = run_models(["nb"], FeatureStore(labeled_corpus.corpus, config), splits, config, Taxonomy())
    assert predictions[0].predicted.class_names == ("birds", "ships", "stars")
    assert splits[0].tree.get_node("Earth").description == ""


def test_audit_finds_order_conflicts_and_leakage_in_multi_label_data():
    corpus, _ = make_multi_label_corpus(90)
    assert audit(corpus, PARAMS, graphs=[]).findings == []
    leaking = corpus.assign(text=corpus["text"] + " " + corpus["label"].str.removeprefix("(no class)"))
    leaking.loc[90] = leaking.loc[0].to_dict() | {"id": "copy", "label": "birds"}
    findings = audit(leaking.sort_values("label"), PARAMS, graphs=[]).findings
    assert {finding.check for finding in findings} == {"row_order", "conflicting_duplicates", "giveaway_token"}


def test_sweeps_and_plots_use_micro_f1():
    corpus, _ = make_multi_label_corpus()
    config = parse_config(PARAMS)
    scores = run_noise_sweep(load_collection(corpus, config), config, ["nb"])["micro_f1"]
    assert scores.iloc[0] > scores.iloc[-1]
    results = compare(corpus, "nb", PARAMS)
    table = build_confusion_table(results)
    true_labels, predicted = results.concatenate_splits("nb")
    matched_count = sum(
        len({*left} & {*right}) for left, right in zip(true_labels.to_rows(), predicted.to_rows(), strict=True)
    )
    assert table["documents"][table["actual"] == table["predicted"]].sum() == matched_count


def test_report_lists_every_label_its_ancestors_and_the_status(tmp_path):
    corpus, _ = make_multi_label_corpus()
    corpus["label"] = corpus["label"].str.replace("(birds|ships)", r"Earth > \1", regex=True)
    corpus.loc[[1, 3], "label"] = "Earth"
    corpus.loc[54:, "label"] = ""
    contents = build_contents_from_data(corpus, ["nb"], parse_config(PARAMS | {"audit.controls": ["co_author"]}))
    assert "micro F1" in contents.audit.graphs[0].message
    html = write_report(replace(contents, hidden={}), tmp_path).read_text()
    records = {record["id"]: record for record in json.loads(re.search('application/json">(.*)</script>', html)[1])}
    assert records["0-0"]["classes"] == ["Earth", "Earth > birds", "Earth > ships"]
    assert records["0-5"]["label"] == "(no class)"
    assert {records[id_]["status"] for id_ in contents.filings["id"]} == set(contents.filings["status"])
    assert "<dt>classes</dt><dd>3</dd>" in html
    assert "Tree macro F1" in html
    assert "Earth (2" in (tmp_path / "figures" / "taxonomy.svg").read_text()
