"""The estimator contract for several labels, branch labels and documents that fit no class."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import f1_score
from synthetic_data import make_corpus

from taxograph import ClassicClassifier, InputError, Taxonomy, load_model
from taxograph.corpus.taxonomy import TaxonomyNode
from taxograph.models.calibration import SigmoidCalibrator
from taxograph.models.class_hierarchy import ClassHierarchy, find_branch_labels
from taxograph.models.decision_rules import ArgmaxRule, HierarchicalRule, ThresholdRule
from taxograph.models.label_encoding import parse_labels

PATH_NAMES = ["A > B > x", "A > B > y", "A > z", "C > u", "C > v"]
HIERARCHY = ClassHierarchy.from_class_names(PATH_NAMES, Taxonomy())


def test_lists_are_parsed_as_several_labels_no_class_or_unlabeled():
    labels, values = parse_labels([[2, 1], [], None, 1, "(no class)", {2}], 6)
    assert values == [1, 2]
    assert labels.to_strings().tolist() == ["1; 2", "", "", "1", "", "2"]
    assert labels.is_labeled.tolist() == [True, True, False, True, True, True]


def test_single_label_task_rejects_several_labels():
    model = ClassicClassifier("svm", params={"data.task": "single_label"})
    with pytest.raises(InputError, match=r"several labels \(a; b\)"):
        model.fit(["wing", "hull"], [["a", "b"], ["a"]])


def test_inner_node_is_a_branch_only_above_two_classes():
    assert find_branch_labels(["A", "A > x", "A > y", "C", "C > u", "D"], Taxonomy()) == {"A"}


def test_branches_of_a_taxonomy_have_their_node_names():
    nodes = [TaxonomyNode("A"), TaxonomyNode("B", parent_path=("A",))]
    nodes += [TaxonomyNode(name, parent_path=("A", "B")) for name in "xy"]
    assert ClassHierarchy.from_class_names(["x", "y"], Taxonomy(tuple(nodes))).branch_names == ("B", "A")


@pytest.mark.parametrize(
    ("probabilities", "expected"),
    [
        ([0.9, 0.05, 0.05, 0, 0], "A > B > x"),
        ([0.5, 0.4, 0.1, 0, 0], "A > B"),
        ([0.4, 0.2, 0.3, 0.1, 0], "A"),
        ([0.4, 0.1, 0.1, 0.2, 0.2], "A > B > x"),
    ],
)
def test_uncertain_class_is_replaced_by_the_deepest_probable_branch(probabilities, expected):
    labels = HierarchicalRule(ArgmaxRule(), HIERARCHY, False).select_labels(np.array([probabilities]), PATH_NAMES)
    assert labels.to_strings().tolist() == [expected]


def test_multi_label_prediction_has_a_class_and_an_unrelated_branch():
    rule = HierarchicalRule(ThresholdRule(0.5), HIERARCHY, True)
    labels = rule.select_labels(np.array([[0.9, 0.3, 0, 0.45, 0.45]]), PATH_NAMES)
    assert labels.to_strings().tolist() == ["A > B > x; C"]


def test_sigmoid_calibrator_recovers_the_probabilities_of_each_class():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(5000, 3))
    expected = expit(logits * [2, 3, 2.5] + [-3, -1, -2])
    calibrator = SigmoidCalibrator.fit(logits, rng.random(expected.shape) < expected)
    assert np.abs(calibrator.transform(logits) - expected).mean() < 0.01


def test_fitted_thresholds_have_a_higher_macro_f1_than_one_half():
    rng = np.random.default_rng(0)
    probabilities = expit(1.5 * rng.normal(size=(5000, 3)) + [-4, -2, 0])
    indicator = rng.random(probabilities.shape) < probabilities
    rule = ThresholdRule.fit(probabilities, indicator, allows_no_class=True)
    predicted = rule.select_labels(probabilities, ["a", "b", "c"]).indicator.toarray()
    assert f1_score(indicator, predicted, average="macro") > f1_score(indicator, probabilities > 0.5, average="macro")


def test_threshold_rule_selects_at_least_one_class_unless_no_class_is_allowed():
    probabilities = np.array([[0.1, 0.2], [0.7, 0.6]])
    assert ThresholdRule(0.5).select_labels(probabilities, ["a", "b"]).to_strings().tolist() == ["b", "a; b"]
    assert ThresholdRule(0.5, True).select_labels(probabilities, ["a", "b"]).to_strings().tolist() == ["", "a; b"]


def test_single_label_family_learns_from_no_class_rows(tmp_path):
    corpus = make_corpus()
    labels = [[] if label == "stars" else [label] for label in corpus["label"]]
    ClassicClassifier("logreg").fit(corpus, labels).save(tmp_path / "model")
    model = load_model(tmp_path / "model")
    test_corpus = make_corpus(9, seed=1)
    assert model.predict(test_corpus).tolist() == ["birds", "ships", ""] * 3
    assert model.score(test_corpus, [["birds"], ["ships"], []] * 3) == 1
    assert (model.predict_proba(test_corpus)[2::3, model.no_class_index_] > 0.5).all()


def test_branch_label_informs_its_classes_in_a_single_label_family():
    texts = [f"{word} {index}0" for word in ("wing", "hull", "orbit", "harbor") for index in range(10)]
    labels = np.repeat(["Earth > birds", "Earth > ships", "Sky", "Earth"], 10)
    model = ClassicClassifier("logreg").fit(texts, labels)
    assert model.class_names_ == ["Earth > birds", "Earth > ships", "Sky"]
    assert model.predict_proba(["harbor"])[0, :2].sum() > 0.9
    assert len(model.held_out_indices_) == len(model.held_out_probabilities_) > 0
