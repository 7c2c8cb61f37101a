"""Fusion with several labels, branch labels, literal matches, documents that fit no class, and new classes."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.linear_model import LogisticRegression
from synthetic_data import NOISE_WORDS, TOPICS, make_corpus, make_multi_label_corpus, make_test_params

from taxograph import FusionClassifier, Taxonomy, load_model
from taxograph.config.schema import parse_config
from taxograph.corpus.schema import sort_by_content_hash
from taxograph.corpus.sources import load_corpus
from taxograph.corpus.taxonomy import TaxonomyNode
from taxograph.feature_store import FeatureStore
from taxograph.features.views import transform_views
from taxograph.models.fusion import kernel_ridge
from taxograph.models.fusion.ensemble_weights import WeightPrior, fit_class_weights
from taxograph.models.fusion.literal_matches import LiteralMatcher
from taxograph.models.fusion.term_evidence import TermEvidence

PARAMS = {"fusion.parts": ["words", "characters", "classes"], "fusion.graphs": ["text"]}
HINT_TAXONOMY = Taxonomy(tuple(TaxonomyNode(name, hints=tuple(words[:5])) for name, words in TOPICS.items()))
TREE = Taxonomy(
    (
        TaxonomyNode("earth"),
        *(TaxonomyNode(name, hints=tuple(TOPICS[name][:5]), parent_path=("earth",)) for name in ("birds", "ships")),
        TaxonomyNode("stars", hints=tuple(TOPICS["stars"][:5])),
    )
)


def make_multi_label_texts(size, seed):
    """Return texts and their label lists. Each topic is present independently, so some lists are empty."""
    rng = np.random.default_rng(seed)
    labels = [[name for name in TOPICS if rng.random() < 0.4] for _ in range(size)]
    words = [
        [*rng.choice(NOISE_WORDS, 6), *(word for name in row for word in rng.choice(TOPICS[name], 4))] for row in labels
    ]
    return [" ".join(rng.permutation(row)) for row in words], labels


@pytest.mark.parametrize("block_size", [1000, 50])
def test_multi_label_model_predicts_label_sets_and_is_saved(tmp_path, monkeypatch, block_size):
    monkeypatch.setattr(kernel_ridge, "MAX_BLOCK_SIZE", block_size)
    model = FusionClassifier(params=PARAMS, taxonomy=HINT_TAXONOMY).fit(*make_multi_label_texts(150, 0))
    texts, labels = make_multi_label_texts(60, 1)
    assert model.is_multi_label_
    assert np.mean([row == expected for row, expected in zip(model.predict(texts), labels, strict=True)]) > 0.9
    assert len(model.held_out_indices_) == 150
    model.save(tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    assert loaded.predict_proba(texts) == pytest.approx(model.predict_proba(texts), abs=1e-6)
    assert loaded.predict(texts).tolist() == model.predict(texts).tolist()


def test_held_out_probabilities_of_random_labels_are_close_to_the_class_frequencies():
    texts, _ = make_multi_label_texts(200, 0)
    _, unrelated_labels = make_multi_label_texts(200, 1)
    model = FusionClassifier(params=PARAMS).fit(texts, unrelated_labels)
    assert np.abs(model.held_out_probabilities_ - 0.4).mean() < 0.1


def test_multi_label_task_without_labels_uses_the_class_texts():
    corpus = make_corpus()
    model = FusionClassifier(params=PARAMS | {"data.task": "multi_label"}, taxonomy=HINT_TAXONOMY)
    model.fit(corpus.drop(columns="label"))
    assert model.is_multi_label_
    assert model.score(corpus, corpus["label"]) > 0.8


def test_memory_mapped_scores_give_the_same_probabilities(monkeypatch):
    texts, labels = make_multi_label_texts(60, 0)
    expected = FusionClassifier(params=PARAMS).fit(texts, labels).predict_proba(texts)
    monkeypatch.setattr(kernel_ridge, "MAX_RESIDENT_SCORES", 0)
    assert FusionClassifier(params=PARAMS).fit(texts, labels).predict_proba(texts) == pytest.approx(expected)


def test_branch_labels_and_class_texts_separate_classes_without_labels(tmp_path):
    corpus = make_corpus(90)
    labels = corpus["label"].replace({"birds": "earth", "ships": "earth"})
    FusionClassifier(params=PARAMS, taxonomy=TREE).fit(corpus, labels).save(tmp_path / "model")
    model = load_model(tmp_path / "model")
    test_corpus = make_corpus(30, seed=1)
    assert model.class_names_ == ["birds", "ships", "stars"]
    assert model.score(test_corpus, test_corpus["label"]) > 0.9
    assert model.score(corpus, corpus["label"]) > 0.9


@pytest.mark.parametrize("task", ["single_label", "multi_label"])
def test_document_like_those_of_a_branch_is_predicted_as_that_branch(task):
    corpus = make_corpus(90)
    texts = [*corpus["text"], *(f"granite basalt {word}" for word in NOISE_WORDS)]
    labels = [*corpus["label"], *("earth" for _ in NOISE_WORDS)]
    model = FusionClassifier(params=PARAMS | {"data.task": task}, taxonomy=TREE).fit(texts, labels)
    probabilities = model.predict_proba(["basalt granite", "wing feather nest", "orbit comet moon"])
    assert model.select_hierarchical_labels(probabilities).to_strings().tolist() == ["earth", "birds", "stars"]


def test_multi_label_model_with_a_fine_tuned_member_predicts_label_sets_and_is_saved(tiny_encoder, tmp_path):
    params = make_test_params(tiny_encoder) | PARAMS | {"fusion.fine_tune": True}
    model = FusionClassifier(params=params).fit(*make_multi_label_corpus(90))
    model.save(tmp_path / "model")
    test_corpus, label_lists = make_multi_label_corpus(30, seed=1)
    assert model.fine_tuned_classifier_.is_multi_label_
    assert model.score(test_corpus, label_lists) > 0.8
    expected = model.predict_proba(test_corpus)
    assert load_model(tmp_path / "model").predict_proba(test_corpus) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("is_multi_label", [False, True])
def test_fine_tuned_member_does_not_learn_a_branch_label_as_no_class(tiny_encoder, is_multi_label):
    corpus = make_corpus(30)
    labels = [[label] for label in corpus["label"]]
    labels[0] = ["earth"]
    # The only row with several labels has one class and one branch.
    labels[1] = ["earth", "stars"] if is_multi_label else ["earth"]
    params = make_test_params(tiny_encoder) | PARAMS | {"fusion.fine_tune": True, "lm.epochs": 1}
    member = FusionClassifier(params=params, taxonomy=TREE).fit(corpus, labels).fine_tuned_classifier_
    assert member.class_names_ == list(TOPICS)
    assert member.is_multi_label_ == is_multi_label
    assert not (is_multi_label and member.threshold_rule_.allows_no_class)


def test_no_class_rows_lower_the_scores_of_similar_documents():
    corpus = make_corpus()
    labels = [[] if label == "stars" else [label] for label in corpus["label"]]
    model = FusionClassifier(params=PARAMS).fit(corpus, labels)
    test_corpus = load_corpus(make_corpus(9, seed=1))
    assert model.predict(test_corpus).tolist() == ["birds", "ships", ""] * 3
    ridge_scores = model.ridge_.compute_scores(transform_views(test_corpus, model.view_transformers_))
    class_scores = np.delete(ridge_scores, model.no_class_index_, axis=1).max(axis=1)
    assert class_scores[2::3].max() < class_scores[0::3].min()


def test_literal_matcher_finds_names_former_names_and_hints():
    nodes = (TaxonomyNode("Sea birds", hints=("gull", "sea eagle")), TaxonomyNode("Ferry", former_names=("Boat",)))
    matcher = LiteralMatcher.from_taxonomy(["Sea birds", "Ferry", "Sky > C07"], Taxonomy(nodes))
    texts = ["A SEA-BIRD, two sea birds and gulls", "boats on the sea", "birds " + "x " * 30 + "ferries", "C07 sky"]
    features = {name: matrix.toarray() for name, matrix in matcher.compute_features(load_corpus(texts)).items()}
    assert np.expm1(features["name count"]).round().tolist() == [[2, 0, 0], [0, 1, 0], [0, 1, 0], [0, 0, 0]]
    assert features["name in opening"][:, 1].tolist() == [0, 1, 0, 0]
    assert features["name words"][:, 0].tolist() == [1, 0.5, 0.5, 0]
    assert features["hints"][:, 0] == pytest.approx(np.log([2, 1, 1, 1]))


def test_literal_matches_distinguish_names_whose_words_occur_in_every_document():
    rng = np.random.default_rng(0)
    names = ["wing hull orbit", "orbit wing hull", "hull orbit wing"]
    labels = names * 50
    texts = [f"{' '.join(rng.choice(NOISE_WORDS, 30))} {name} {rng.choice(NOISE_WORDS)}" for name in labels]
    # Character n-grams ignore the word order, and the hints make the class texts informative.
    taxonomy = Taxonomy(tuple(TaxonomyNode(name, hints=(f"hint{index}",)) for index, name in enumerate(names)))
    texts = [f"{text} hint{index % 3}" if index % 2 else text for index, text in enumerate(texts)]
    params = {"fusion.parts": ["characters", "classes"], "fusion.graphs": []}
    model = FusionClassifier(params=params, taxonomy=taxonomy).fit(texts[:90], labels[:90])
    assert model.score(texts[90::2], labels[90::2]) == 1


def test_term_evidence_is_the_smoothed_excess_precision_of_the_best_term():
    has_term = sp.csr_array(np.array([[1.0, 1]] * 10 + [[0, 1]] * 29))
    targets = sp.csr_array(np.array([[1.0]] * 10 + [[0]] * 29))
    scores = TermEvidence.fit(has_term, targets).compute_scores(has_term)
    assert scores[[0, -1], 0] == pytest.approx([10 / (10 + 10), 0])


def test_class_weights_equal_those_of_a_logistic_regression():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(3, 400, 1))
    targets = features[0] - features[1] + rng.logistic(size=(400, 1)) > 0
    weights, _ = fit_class_weights(features, targets, [WeightPrior(0, 0.5, is_signed=True)] * 3, True)
    expected = LogisticRegression(alpha=4, fit_intercept=False).fit(features[..., 0].T, targets[:, 0])
    assert weights == pytest.approx(expected.coef_[0], abs=0.01)


def test_one_label_of_a_new_class_does_not_empty_the_other_new_classes(real_data):
    surveys = load_corpus("llm-surveys")
    recent_surveys = load_corpus(real_data / "llm_surveys_2025_2026_unlabelled.csv")
    corpus = sort_by_content_hash(pd.concat([surveys, recent_surveys], ignore_index=True))
    new_nodes = (
        TaxonomyNode("Agents", hints=("agents", "agentic", "multi-agent", "tool use")),
        TaxonomyNode("RAG", hints=("retrieval-augmented generation", "RAG", "retriever")),
        TaxonomyNode("Reasoning", hints=("reasoning models", "test-time scaling", "overthinking")),
    )
    store = FeatureStore(corpus, parse_config(PARAMS))
    model = FusionClassifier(params=PARAMS, taxonomy=Taxonomy(new_nodes))
    counts_before = pd.Series(model.fit(store, corpus["label"]).predict(store)).value_counts()
    labels = corpus["label"].mask(corpus["title"].str.contains("Stop Overthinking"), "Reasoning")
    counts_after = pd.Series(model.fit(store, labels).predict(store)).value_counts()
    for name in ("Agents", "RAG"):
        assert counts_after[name] >= 0.75 * counts_before[name] >= 3
