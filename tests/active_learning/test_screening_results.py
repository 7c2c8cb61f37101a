"""The leaderboard, the metrics and the report of a screening review."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score
from synthetic_data import make_corpus

import taxograph
from taxograph.cli.main import main
from taxograph.config.schema import Config
from taxograph.corpus.label_matrix import LabelMatrix
from taxograph.corpus.screening_labels import sort_by_relevance
from taxograph.corpus.sources import load_collection
from taxograph.evaluation.leaderboard import format_leaderboard
from taxograph.evaluation.rare_class import compute_rare_class_metrics, find_rare_class
from taxograph.evaluation.runner import SplitPredictions
from taxograph.report.tables import build_document_rows

CORPUS = make_corpus(180)[["id", "title", "text", "label"]]
REVIEW = CORPUS.assign(label=np.where(CORPUS["label"] == "birds", "include", "exclude"))
REVIEW = REVIEW[(REVIEW["label"] == "exclude") | (REVIEW.index < 75)]


@given(st.lists(st.tuples(st.booleans(), st.sampled_from([0.0, 0.1, 0.3, 0.6, 0.9])), max_size=30))
def test_average_precision_matches_scikit_learn(records):
    is_member, probabilities = map(np.array, zip((True, 0.3), *records, strict=True))
    true_labels, predicted = (LabelMatrix.from_class_indices(mask, "ab") for mask in (is_member, probabilities > 0.5))
    predictions = SplitPredictions("nb", 0, False, predicted, np.maximum(probabilities, 1 - probabilities), [], None)
    metrics = compute_rare_class_metrics(true_labels, predictions, "b")
    assert metrics["average_precision"] == pytest.approx(100 * average_precision_score(is_member, probabilities))
    assert metrics["recall"] == pytest.approx(100 * (probabilities[is_member] > 0.5).mean())


@pytest.mark.parametrize(("labels", "expected"), [("aaaaab", "b"), ("aab", None), ("aaaaaaaabc", None), ("a", None)])
def test_rare_class_is_the_small_one_of_two(labels, expected):
    assert find_rare_class(LabelMatrix.from_strings(labels)) == expected


def test_leaderboard_ranks_by_average_precision():
    results = taxograph.compare(REVIEW, ["nb"], {"split.seeds": 2})
    assert results.ranking() == ["nb", "majority"]
    assert results.summary()["majority"]["recall"] == 0
    assert results.summary()["majority"]["recall_at_20"] == 20
    assert format_leaderboard(results).split()[:4] == ["model", "average", "precision", "recall"]


def test_recall_of_a_ranking_without_a_predicted_member():
    true_labels = LabelMatrix.from_strings("bab" + "a" * 16 + "b")
    confidence = np.linspace(0.6, 0.99, 20)
    predictions = SplitPredictions("nb", 0, False, LabelMatrix.from_strings("a" * 20), confidence, [], None)
    metrics = compute_rare_class_metrics(true_labels, predictions, "b")
    assert [metrics[name] for name in ("recall", "recall_at_10", "recall_at_20")] == pytest.approx(
        [0, 100 / 3, 200 / 3]
    )


def test_predict_command_and_report_list_the_includes_first(tmp_path):
    predictor = taxograph.train(REVIEW[::2], "nb", {"data.task": "screening"})
    predictor.save(tmp_path / "model")
    records = REVIEW[1::2].assign(label="")
    records.to_csv(tmp_path / "new.csv", index=False)
    arguments = ["predict", str(tmp_path / "model"), str(tmp_path / "new.csv"), "-o", str(tmp_path / "out.csv")]
    assert CliRunner().invoke(main, arguments, catch_exceptions=False).exit_code == 0
    predictions = pd.read_csv(tmp_path / "out.csv")
    assert predictions["label"].is_monotonic_decreasing
    assert set(predictions["label"]) == {"include", "exclude"}
    rows = build_document_rows(load_collection(records, Config()), predictions, is_screening=True)
    assert [row["id"] for row in rows] == predictions["id"].tolist()


def test_predictions_are_sorted_by_relevance():
    labels = ["exclude", "", "include", "exclude", "include"]
    predictions = pd.DataFrame({"label": labels, "confidence": [0.99, 0, 0.6, 0.7, 0.9]})
    assert sort_by_relevance(predictions).index.tolist() == [4, 2, 3, 0, 1]


def test_report_shows_the_simulation(tmp_path):
    REVIEW.to_csv(tmp_path / "review.csv", index=False)
    settings = ["-Sdata.task=screening", "-Sscreening.encoder=null", "-Ssplit.seeds=2"]
    arguments = ["report", str(tmp_path / "review.csv"), "--model", "nb", "-o", str(tmp_path / "report"), *settings]
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    page = (tmp_path / "report/index.html").read_text()
    for expected in ("<dt>included</dt><dd>25</dd>", "WSS@95", "Average precision", 'id="figure-recall"'):
        assert expected in page
