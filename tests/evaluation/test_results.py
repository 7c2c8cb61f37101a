from dataclasses import replace

import numpy as np
import pytest
from synthetic_data import make_corpus

from taxograph import compare
from taxograph.config.schema import parse_config
from taxograph.corpus.sources import load_collection
from taxograph.corpus.splits import make_splits
from taxograph.evaluation.results import Results
from taxograph.evaluation.runner import (
    CONTROL_PREFIX,
    SplitPredictions,
    load_split_predictions,
    save_split_predictions,
)
from taxograph.utils.exceptions import InputError

LABELED_CORPUS = load_collection(make_corpus())
SPLITS = make_splits(LABELED_CORPUS, parse_config({"split.seeds": 1}))
TEST_LABELS = LABELED_CORPUS.labels.select_rows(SPLITS[0].test)
CORRECT_PREDICTIONS = SplitPredictions("svm", 0, False, TEST_LABELS, np.ones(len(TEST_LABELS)), [], None)


def test_unknown_model_name_raises_and_leaves_the_summary_unchanged():
    results = Results([CORRECT_PREDICTIONS], SPLITS, LABELED_CORPUS.labels)
    expected_summary = results.summary()
    with pytest.raises(InputError, match=r"'smv'\. Did you mean 'svm'"):
        results.accuracy("smv")
    with pytest.raises(InputError, match="Did you mean 'majority'"):
        results.difference("svm", "majorty")
    assert results.summary() == expected_summary
    assert results.ranking() == ["svm", "majority"]


def test_control_experiments_are_excluded_by_default():
    control = replace(CORRECT_PREDICTIONS, model_name=f"{CONTROL_PREFIX}knn:no edges")
    assert Results([control], SPLITS, LABELED_CORPUS.labels).ranking() == ["majority"]
    assert Results([control], SPLITS, LABELED_CORPUS.labels, include_controls=True).ranking()[0] == control.model_name


def test_abstentions_count_as_errors_and_are_reported():
    abstaining = replace(CORRECT_PREDICTIONS, predicted=TEST_LABELS.reindex_classes(["birds"]))
    results = Results([abstaining], SPLITS, LABELED_CORPUS.labels)
    expected_accuracy = 100 * np.mean(TEST_LABELS.to_strings() == "birds")
    summary = results.summary()
    assert results.accuracy("svm").mean == pytest.approx(expected_accuracy)
    assert summary["svm"]["accuracy"] == round(expected_accuracy, 2)
    assert summary["svm"]["unanswered"] == round(100 - expected_accuracy, 2)
    assert "unanswered" not in summary["majority"]


def test_split_predictions_round_trip_through_a_file(tmp_path):
    original = replace(CORRECT_PREDICTIONS, history=[{"train_loss": 0.5}], validation_accuracy=75.0, hidden=np.eye(2))
    save_split_predictions([original], tmp_path / "predictions.safetensors")
    (restored,) = load_split_predictions(tmp_path / "predictions.safetensors")
    np.testing.assert_equal(restored.to_state(), original.to_state())


def test_co_category_accuracy_without_leakage_is_far_below_the_published_77_percent(real_data):
    assert 15 < compare("llm-surveys", "gcn@co_category").summary()["gcn@co_category"]["accuracy"] < 45
