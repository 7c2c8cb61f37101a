"""Parameters, label encoding and decision rules of the estimator base class."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from synthetic_data import make_corpus

from taxograph import ClassicClassifier, FusionClassifier, InputError, Taxonomy, make_model
from taxograph.config.schema import parse_config
from taxograph.corpus.label_matrix import LabelMatrix, LabelSource
from taxograph.models.decision_rules import AbstainOnTieRule, ArgmaxRule
from taxograph.models.label_encoding import decode_labels

CORPUS = make_corpus()
TEXTS = CORPUS["text"].tolist()


@pytest.mark.parametrize(
    ("model_class", "name", "message"),
    [(FusionClassifier, "mine", "no model 'mine'"), (ClassicClassifier, "fusion", "does not implement name='fusion'")],
)
def test_fit_rejects_a_name_outside_the_family(model_class, name, message):
    with pytest.raises(InputError, match=message):
        model_class(name).fit(CORPUS)


@pytest.mark.parametrize("parameter", ["params__features__max_words", "features__max_words"])
def test_grid_search_varies_one_setting_and_keeps_the_others(parameter):
    params = {"classic": {"search": "paper"}}
    search = GridSearchCV(make_model("nb", params), {parameter: np.array([1, 500])}, cv=2, error_score="raise")
    search.fit(TEXTS, CORPUS["label"])
    one_word_accuracy, all_words_accuracy = search.cv_results_["mean_test_score"]
    assert one_word_accuracy < 0.7 < all_words_accuracy
    assert search.best_estimator_.params == {"classic.search": "paper", "features.max_words": 500}
    assert params == {"classic": {"search": "paper"}}


@pytest.mark.parametrize("params", [{"gnn.epochs": 7}, {"gnn": {"epochs": 7}}, parse_config({"gnn.epochs": 7})])
def test_settings_are_preserved_by_get_params_set_params_and_clone(params):
    model = clone(make_model("nb", params)).set_params(seed=3, bertgcn__lambda=0.25)
    model = clone(model.set_params(**model.get_params()))
    assert model.get_params()["params__gnn__epochs"] == 7
    assert model.config.bertgcn.gcn_weight == 0.25
    assert model.seed == 3


def test_misspelled_settings_are_rejected_by_set_params_and_fit():
    with pytest.raises(InputError, match=r"Did you mean 'gnn\.epochs'"):
        make_model("nb").set_params(params__gnn__epoch=3)
    with pytest.raises(InputError, match=r"Did you mean 'gnn\.epochs'"):
        ClassicClassifier("nb", params={"gnn.epoch": 3}).fit(CORPUS)


def test_binary_decision_function_supports_the_roc_auc_scorer():
    is_bird = (CORPUS["label"] == "birds").to_numpy()
    assert cross_val_score(make_model("nb"), TEXTS, is_bird, cv=2, scoring="roc_auc", error_score="raise").min() > 0.9


def test_label_matrix_and_strings_give_equal_models():
    labels = [*CORPUS["label"][:50], *[""] * 10]
    expected = make_model("nb").fit(CORPUS, labels).predict_proba(CORPUS)
    actual = make_model("nb").fit(CORPUS, LabelMatrix.from_strings(labels)).predict_proba(CORPUS)
    assert np.array_equal(actual, expected)


def test_labels_take_the_spelling_of_the_taxonomy():
    labels = [label.upper() if index % 2 else label for index, label in enumerate(CORPUS["label"])]
    model = make_model("nb", taxonomy=Taxonomy.from_names(["Birds", "Ships", "Stars"])).fit(CORPUS, labels)
    assert model.class_names_ == ["Birds", "Ships", "Stars"]


def test_only_the_abstention_rule_abstains_on_uniform_probabilities():
    probabilities = np.array([[0.2, 0.8], [0.5, 0.5]])
    classes = np.array([2, 10])
    assert decode_labels(ArgmaxRule().select_labels(probabilities, ["2", "10"]), classes).tolist() == [10, 2]
    labels = AbstainOnTieRule().select_labels(probabilities, ["2", "10"])
    assert decode_labels(labels, classes).tolist() == [10, ""]
    assert labels.is_labeled.all()
    assert (labels.sources == LabelSource.MODEL).all()
    assert AbstainOnTieRule().select_labels(np.ones((1, 1)), ["birds"]).to_strings().tolist() == ["birds"]
