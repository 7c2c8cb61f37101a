"""The `labels`, `status` and `novelty` columns, and the acceptance threshold."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.stats import beta
from synthetic_data import ROOT, make_corpus

from taxograph import Filer, load, review, train
from taxograph.cli.predict import predict_labels
from taxograph.config.schema import parse_config
from taxograph.corpus.label_matrix import LabelSource
from taxograph.corpus.sources import load_collection
from taxograph.inference.acceptance import find_acceptance_threshold
from taxograph.inference.novelty import Neighborhoods, NoveltyScale

LEXICAL_PARAMS = {"fusion.parts": ["words"], "fusion.graphs": []}
CORPUS = make_corpus(150)
NEW_DOCUMENTS = make_corpus(30, seed=1)
EMPTY_TEXTS = ["", "  \n", "?! -- ___ …"]
OUT_OF_DOMAIN_TEXT = "Whisk the butter with sugar and bake until golden, says a new study."
COOKING_WORDS = ["oven", "butter", "sugar", "flour", "whisk", "bake", "dough", "yeast"]


@pytest.fixture(scope="module")
def predictor():
    return train(CORPUS, params=LEXICAL_PARAMS)


def make_cooking_documents(size, label, seed=0):
    rng = np.random.default_rng(seed)
    texts = [" ".join([*rng.choice(COOKING_WORDS, 6), "new", "study"]) for _ in range(size)]
    return pd.DataFrame({"id": [f"cooking-{seed}-{index}" for index in range(size)], "text": texts, "label": label})


@pytest.mark.parametrize("overconfidence", [0, 0.5])
def test_threshold_misses_the_target_no_more_often_than_the_confidence_level_allows(overconfidence):
    # The true probability is uniform on (0.5, 1), so the precision above the probability p is (1 + p) / 2.
    rng = np.random.default_rng(0)
    precisions = []
    for _ in range(400):
        probabilities = rng.uniform(0.5, 1, 1500)
        scores = probabilities + overconfidence * (1 - probabilities)
        threshold = find_acceptance_threshold(scores, rng.random(1500) < probabilities, 0.9).threshold
        if np.isfinite(threshold):
            precisions.append((1 + (threshold - overconfidence) / (1 - overconfidence)) / 2)
    assert np.sum(np.array(precisions) < 0.9) <= 0.07 * 400
    assert len(precisions) > 0.8 * 400


@pytest.mark.parametrize("error_count", range(7))
def test_tied_scores_are_accepted_exactly_if_the_clopper_pearson_bound_reaches_the_target(error_count):
    acceptance = find_acceptance_threshold(np.full(200, 0.99), np.arange(200) >= error_count, 0.95)
    assert (acceptance.threshold == 0.99) == (beta.ppf(0.05, 200 - error_count, error_count + 1) >= 0.95)


def test_missing_count_suffices_and_is_none_for_an_unreachable_target():
    def find_threshold(count, is_correct):
        return find_acceptance_threshold(np.full(count, 0.99), np.full(count, is_correct), 0.95)

    missing_count = find_threshold(20, True).missing_count
    assert 59 <= 20 + missing_count <= 63
    assert find_threshold(59, True).threshold == 0.99
    assert find_threshold(58, True).threshold == np.inf
    assert find_threshold(0, True).missing_count == 59
    assert find_threshold(200, False).missing_count is None


def test_few_known_documents_are_outliers_for_non_normal_signals():
    rng = np.random.default_rng(0)
    scale = NoveltyScale.fit(-rng.exponential(size=(5000, 5)))
    assert 0.02 < np.mean(scale.compute_novelty(-rng.exponential(size=(20_000, 5))) > scale.threshold) < 0.045


def test_confident_prediction_of_a_frequent_class_has_a_higher_fit_score_than_an_uncertain_prediction():
    log_probabilities = np.log([[0.999, 0.001]] * 8 + [[0.001, 0.999], [0.5, 0.5]])
    vectors, content_hashes = np.eye(10), np.arange(10)
    neighborhoods = Neighborhoods.fit(vectors, content_hashes, np.array([1] * 9 + [0]), log_probabilities)
    fit_scores = neighborhoods.compute_signals(vectors, content_hashes, log_probabilities)[:, 0]
    assert fit_scores[:9].min() > fit_scores[9]


def test_typical_documents_are_accepted_and_an_out_of_domain_text_is_out_of_taxonomy(predictor):
    predictions = predictor.predict(NEW_DOCUMENTS)
    assert predictions["labels"].tolist() == NEW_DOCUMENTS["label"].tolist()
    assert (predictions["status"] == "accepted").mean() > 0.8
    outlier = predictor.predict([OUT_OF_DOMAIN_TEXT]).iloc[0]
    assert outlier["status"] == "out_of_taxonomy"
    assert outlier["novelty"] > predictions["novelty"].max()


@pytest.mark.parametrize("model_name", ["fusion", "svm", "gcn@co_author"])
def test_document_without_text_has_no_prediction(model_name):
    documents = pd.DataFrame({"id": list("abcd"), "text": [*EMPTY_TEXTS, "wing nest"]})
    predictor = train(CORPUS[:30], model_name, LEXICAL_PARAMS | {"gnn.epochs": 20})
    predictions = predictor.predict(documents)
    assert (predictions["status"] == "no_text").tolist() == [True, True, True, False]
    assert predictions[:3].drop(columns=["id", "title", "status"]).replace("", np.nan).isna().all(axis=None)
    assert predictor.predict(documents[2:3]).equals(predictions[2:3].reset_index(drop=True))


def test_review_skips_documents_without_text(predictor):
    documents = pd.DataFrame({"id": list("abcd"), "text": [*EMPTY_TEXTS, "wing nest"]})
    assert review(predictor, documents)["id"].tolist() == ["d"]


def test_prediction_is_independent_of_other_documents_and_of_saving(tmp_path):
    predictor = train(pd.concat([CORPUS, make_corpus(40, seed=2).assign(label="")]), params=LEXICAL_PARAMS)
    predictor.save(tmp_path / "model")
    separate_predictions = [load(tmp_path / "model").predict(NEW_DOCUMENTS[row : row + 1]) for row in range(3)]
    expected = predictor.predict(NEW_DOCUMENTS)[:3]
    pd.testing.assert_frame_equal(pd.concat(separate_predictions, ignore_index=True), expected)


def test_target_precision_applies_to_a_saved_model(predictor, tmp_path, caplog):
    predictor.save(tmp_path / "model")
    NEW_DOCUMENTS[["id", "title", "text"]].to_csv(tmp_path / "new.csv", index=False)
    arguments = [tmp_path / "model", tmp_path / "new.csv", "-o", tmp_path / "out.csv"]
    result = CliRunner().invoke(predict_labels, [*map(str, arguments), "-S", "predict.target_precision=0.99"])
    assert result.exit_code == 0, result.output
    assert "accepted" not in pd.read_csv(tmp_path / "out.csv")["status"].tolist()
    # 299 correct predictions establish a precision of 0.99.
    assert 299 - len(CORPUS) <= int(re.search(r"about (\d+) more", caplog.text)[1]) < 200


def test_labels_that_a_model_selected_do_not_support_a_threshold():
    config = parse_config(LEXICAL_PARAMS)
    collection = load_collection(CORPUS, config)
    labels = replace(collection.labels, sources=np.full(len(CORPUS), LabelSource.REVIEW, np.uint8))
    predictions = Filer.fit(replace(collection, labels=labels), "fusion", config).predict(NEW_DOCUMENTS)
    assert "accepted" not in predictions["status"].tolist()


def test_prompted_model_accepts_nothing_and_does_not_request_more_labels(caplog):
    status_model = train(CORPUS, "llm", {"llm.model": "example/tiny-t5"}).status_model
    assert status_model.find_threshold(0.5) == np.inf
    assert "makes no held-out predictions" in caplog.text
    assert "more documents" not in caplog.text


def test_model_of_an_earlier_format_accepts_nothing(caplog):
    predictions = load(ROOT / "tests/saved/format_2/svm").predict(NEW_DOCUMENTS, {"predict.target_precision": 0.5})
    assert "accepted" not in predictions["status"].tolist()
    assert predictions["novelty"].notna().all()
    assert "Train it again" in caplog.text


@pytest.mark.parametrize("label", ["(no class)", ""])
def test_topic_that_is_rejected_or_never_labeled_is_out_of_taxonomy(label):
    corpus = pd.concat([CORPUS[["id", "text", "label"]], make_cooking_documents(12, label)])
    predictions = train(corpus, params=LEXICAL_PARAMS).predict(make_cooking_documents(5, "", seed=1))
    assert set(predictions["status"]) == {"out_of_taxonomy"}
    assert set(predictions["label"]) <= set(CORPUS["label"])
    if label:
        assert set(predictions["labels"]) == {""}
        assert set(predictions["similar_label"]) == {label}


def test_multi_label_prediction_lists_every_class():
    left = make_corpus(200)
    right = left.sample(frac=1, random_state=0).reset_index(drop=True)
    labels = ["; ".join(sorted(set(pair))) for pair in zip(left["label"], right["label"], strict=True)]
    corpus = pd.DataFrame({"text": left["text"] + " " + right["text"], "label": labels})
    predictions = train(corpus[:170], params=LEXICAL_PARAMS).predict(corpus[170:])
    assert predictions["labels"].tolist() == labels[170:]
    assert all(row.label in row.labels for row in predictions.itertuples())
    assert (predictions["status"] == "accepted").mean() > 0.8


def test_branch_prediction_is_not_accepted():
    # The text does not distinguish the two classes of birds.
    bird_paths = np.random.default_rng(0).choice(["birds > wild", "birds > tame"], len(CORPUS))
    corpus = CORPUS.assign(label=np.where(CORPUS["label"] == "birds", bird_paths, CORPUS["label"]))
    predictor = train(corpus, params=LEXICAL_PARAMS)
    predictions = predictor.predict(NEW_DOCUMENTS, {"predict.target_precision": 0.5})
    branch_predictions = predictions[predictions["labels"] == "birds"]
    assert branch_predictions["label"].str.startswith("birds > ").all()
    assert set(branch_predictions["status"]) == {"uncertain"}
    assert "accepted" in predictions["status"].tolist()
