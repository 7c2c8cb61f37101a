"""The estimator contract, tested for every registered model."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import f1_score
from sklearn.model_selection import cross_val_score
from synthetic_data import make_corpus, make_multi_label_corpus, make_test_params
from tiny_llm import save_tiny_t5

from taxograph import InputError, compare, load_model, make_model
from taxograph.config.model_spec import MODEL_FAMILIES

GNN_GRAPH_TYPES = {"gcn": "co_author", "sage": "word_doc", "gin": "co_category", "tagcn": "knn", "gat": "word_doc_sim"}
MODEL_NAMES = [
    f"{architecture}@{GNN_GRAPH_TYPES.get(architecture, 'word_doc')}" if family == "gnn" else architecture
    for family, architectures in MODEL_FAMILIES.items()
    for architecture in architectures
]
MODEL_NAMES += ["llm@hints", "llm@examples"]
CORPUS = make_corpus()
NEW_LABELS = make_corpus(12, seed=1)["label"]
NEW_DOCUMENTS = make_corpus(12, seed=1).drop(columns="label")


@pytest.fixture(scope="module")
def params(tiny_encoder, tmp_path_factory):
    llm_params = {"llm.model": save_tiny_t5(tmp_path_factory.mktemp("t5")), "llm.precision": "float32"}
    return make_test_params(tiny_encoder) | llm_params


@pytest.fixture(autouse=True)
def reset_cache(monkeypatch, tmp_path):
    """A function that selects an empty cache, so that no result comes from a checkpoint or a cached response."""
    directories = (tmp_path / f"cache{index}" for index in itertools.count())

    def select_empty_cache():
        monkeypatch.setenv("TAXOGRAPH_CACHE", str(next(directories)))

    select_empty_cache()
    return select_empty_cache


@pytest.fixture(scope="module", params=MODEL_NAMES)
def fitted_model(request, params):
    return make_model(request.param, params).fit(CORPUS)


def test_model_classifies_new_documents(fitted_model):
    probabilities = fitted_model.predict_proba(NEW_DOCUMENTS)
    assert fitted_model.classes_.tolist() == ["birds", "ships", "stars"]
    assert probabilities.sum(axis=1) == pytest.approx(np.ones(12))
    # The test's language model has random weights.
    if fitted_model.family != "llm":
        assert (fitted_model.predict(NEW_DOCUMENTS) == NEW_LABELS).mean() >= 0.75


def test_probabilities_are_the_calibrated_decision_function(fitted_model):
    logits = fitted_model.decision_function(NEW_DOCUMENTS)
    assert fitted_model.calibrator_.transform(logits) == pytest.approx(fitted_model.predict_proba(NEW_DOCUMENTS))


def test_prediction_is_independent_of_other_rows(fitted_model, reset_cache):
    documents = pd.concat([NEW_DOCUMENTS[:3], CORPUS[:2], NEW_DOCUMENTS[3:]])
    batch_probabilities = fitted_model.predict_proba(documents)
    reset_cache()
    row_probabilities = np.vstack([fitted_model.predict_proba(documents[row : row + 1]) for row in range(6)])
    assert row_probabilities == pytest.approx(batch_probabilities[:6], abs=1e-4)


def test_save_and_load_preserve_predictions_without_pickle(fitted_model, tmp_path):
    directory = tmp_path / "model"
    fitted_model.save(directory)
    documents = pd.concat([NEW_DOCUMENTS, CORPUS[:5]])
    expected = fitted_model.predict_proba(documents)
    assert load_model(directory).predict_proba(documents) == pytest.approx(expected, abs=1e-5)
    assert json.loads((directory / "model.json").read_text())["format_version"] == 4
    assert {path.suffix for path in directory.rglob("*.*")} <= {".json", ".safetensors", ".txt"}


@pytest.mark.skipif(not torch.cuda.is_available(), reason="requires a CUDA device")
def test_model_trained_on_cuda_gives_equal_predictions_on_cpu(fitted_model, tmp_path, monkeypatch, reset_cache):
    fitted_model.save(tmp_path / "model")
    expected = fitted_model.predict_proba(NEW_DOCUMENTS)
    reset_cache()
    monkeypatch.setenv("TAXOGRAPH_DEVICE", "cpu")
    assert load_model(tmp_path / "model").predict_proba(NEW_DOCUMENTS) == pytest.approx(expected, abs=1e-3)


def test_predictions_are_invariant_to_row_order_and_ids(fitted_model):
    shuffled = CORPUS.sample(frac=1, random_state=0).assign(id=[f"other {index}" for index in range(len(CORPUS))])
    refitted_model = clone(fitted_model).fit(shuffled)
    documents = pd.concat([CORPUS, NEW_DOCUMENTS])
    assert np.array_equal(refitted_model.predict_proba(documents[::-1])[::-1], fitted_model.predict_proba(documents))


@pytest.mark.parametrize("name", MODEL_NAMES)
def test_predictions_are_invariant_to_test_labels(name, params, reset_cache):
    corpus = CORPUS.assign(split=["train"] * 36 + ["val"] * 12 + ["test"] * 12)
    relabeled = corpus.assign(label=[*corpus["label"][:48], *["stars", "only in the test partition"] * 6])
    [expected] = compare(corpus, [name], params | {"split.seeds": 1}).predictions[name]
    reset_cache()
    [actual] = compare(relabeled, [name], params | {"split.seeds": 1}).predictions[name]
    assert actual.predicted.to_strings().tolist() == expected.predicted.to_strings().tolist()
    assert np.array_equal(actual.confidence, expected.confidence)


@pytest.mark.parametrize("name", MODEL_NAMES)
def test_singleton_classes_and_empty_documents_give_finite_scores(name, params):
    corpus = CORPUS[:30].assign(split=["train"] * 18 + ["val"] * 6 + ["test"] * 6)
    corpus.loc[[0, 18, 24], "label"] = ["only in train", "only in validation", "only in test"]
    corpus.loc[[1, 19, 25], ["title", "text"]] = ""
    corpus["categories"] = [[] if row in (1, 2, 25) else names for row, names in enumerate(corpus["categories"])]
    results = compare(corpus, [name], params | {"split.seeds": 1})
    assert np.isfinite(results.predictions[name][0].confidence).all()
    assert 0 <= results.summary()[name]["macro_f1"] <= 100


@pytest.mark.parametrize("name", ["fusion", "svm", "gcn@word_doc", "bertgcn"])
def test_cross_val_score_accepts_plain_texts_and_numeric_labels(name, params):
    labels = CORPUS["label"].map({"birds": 10, "ships": 2, "stars": -1}).to_numpy()
    assert cross_val_score(make_model(name, params), CORPUS["text"].tolist(), labels, cv=2).min() > 0.6


@pytest.mark.parametrize("name", ["fusion", "rf", "gcn@co_author", "lm"])
@pytest.mark.parametrize("labels", [["birds"], ["birds", "ships"]])
def test_one_label_per_class_is_sufficient(name, labels, params, tmp_path):
    y = labels + [None] * (len(CORPUS) - len(labels))
    make_model(name, params).fit(CORPUS, y).save(tmp_path / "model")
    assert set(load_model(tmp_path / "model").predict(NEW_DOCUMENTS)) <= set(labels)


@pytest.mark.parametrize("name", [name for name in MODEL_NAMES if name not in ("llm", "bertgat")])
def test_multi_label_model_learns_and_keeps_the_invariants(name, params, tmp_path, reset_cache):
    corpus, label_lists = make_multi_label_corpus()
    documents, new_label_lists = make_multi_label_corpus(24, seed=1)
    model = make_model(name, params).fit(corpus, label_lists)
    probabilities = model.predict_proba(documents)
    assert model.is_multi_label_
    assert probabilities == pytest.approx(model.calibrator_.transform(model.decision_function(documents)))
    # The test's language model has random weights, and authors and categories do not show a second topic.
    if model.family != "llm" and "@co_" not in name:
        expected = [[label in names for label in model.classes_] for names in new_label_lists]
        assert f1_score(expected, model.select_labels(probabilities).indicator.toarray(), average="micro") > 0.75
        assert max(map(len, model.predict(documents))) > 1

    model.save(tmp_path / "model")
    reset_cache()
    restored_model = load_model(tmp_path / "model")
    assert restored_model.predict_proba(documents[:2]) == pytest.approx(probabilities[:2], abs=1e-4)
    assert restored_model.predict(documents).tolist() == model.predict(documents).tolist()
    refitted_model = clone(model).fit(corpus[::-1], label_lists[::-1])
    assert np.array_equal(refitted_model.predict_proba(documents), probabilities)


@pytest.mark.parametrize("name", ["nb", "svm", "logreg", "rf", "gb", "sgc@word_doc"])
def test_class_of_every_document_is_always_predicted(name, params):
    model = make_model(name, params).fit(CORPUS, [["all", label] for label in CORPUS["label"]])
    expected = [["all", label] for label in NEW_LABELS]
    assert all("all" in labels for labels in model.predict(NEW_DOCUMENTS))
    assert model.score(NEW_DOCUMENTS, expected) >= 0.75


def test_error_messages_name_the_invalid_input(tmp_path):
    with pytest.raises(NotFittedError):
        make_model("nb").predict(NEW_DOCUMENTS)
    with pytest.raises(InputError, match="no labels"):
        make_model("nb").fit(NEW_DOCUMENTS)
    with pytest.raises(InputError, match="y needs one entry for each of the 60 documents"):
        make_model("nb").fit(CORPUS, ["birds"])
    with pytest.raises(InputError, match=r"Did you mean 'classic\.search'"):
        make_model("svm", {"classic.serch": "paper"})
    with pytest.raises(InputError, match="gcn needs a graph"):
        make_model("gcn")
    with pytest.raises(InputError, match="no authors"):
        make_model("gcn@co_author").fit(CORPUS.drop(columns="authors"))
    with pytest.raises(InputError, match=r"no readable model\.json"):
        load_model(tmp_path)


def test_paper_grid_accepts_classes_smaller_than_the_fold_count():
    corpus = CORPUS.assign(label=["singleton", "pair", "pair", *CORPUS["label"][3:]])
    model = make_model("nb", {"classic.search": "paper"}).fit(corpus)
    assert model.best_params_["alpha"] in (0.3, 0.5, 0.7, 1.0)
    assert {"singleton", "pair"} < set(model.classes_)
