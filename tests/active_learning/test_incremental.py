"""The incremental learner, against scikit-learn's KernelRidge and against its own full refit."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.kernel_ridge import KernelRidge
from synthetic_data import TOPICS, make_corpus, make_test_params

import taxograph
from taxograph.active_learning import incremental_kernel
from taxograph.active_learning.incremental import IncrementalLearner
from taxograph.active_learning.incremental_kernel import CorpusKernel
from taxograph.active_learning.incremental_ridge import IncrementalRidge
from taxograph.corpus.label_matrix import LabelMatrix
from taxograph.corpus.taxonomy import Taxonomy, TaxonomyNode
from taxograph.feature_store import FeatureStore
from taxograph.models.fusion.kernels import Kernel

CORPUS = make_corpus(90)
TRUE_LABELS = CORPUS["label"].to_numpy(dtype=object)
LEXICAL_STORE = FeatureStore(CORPUS, {"features.encoder": "/no/such/encoder"})
ROWS = st.integers(0, 19)


def make_labels(labeled_count):
    return LabelMatrix.from_strings(np.where(np.arange(len(CORPUS)) < labeled_count, TRUE_LABELS, ""))


@given(st.lists(st.tuples(ROWS, st.none() | st.tuples(st.floats(-1, 1), st.floats(0.05, 20))), max_size=40))
def test_ridge_updates_match_scikit_learn(operations):
    vectors = np.random.default_rng(0).normal(size=(20, 6)).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    words = LEXICAL_STORE.get_view("words").vectors[:20]
    weighted_kernels = [(Kernel("words", 1), 0.6), (Kernel("embedding", 1, gamma=2), 0.4)]
    kernel = CorpusKernel({"words": words, "embedding": vectors}, weighted_kernels, 0.1, 20)
    matrix = 0.1 + 0.6 * (words @ words.T).toarray() + 0.4 * np.exp(2 * (vectors @ vectors.T - 1))
    examples = {0: (1.0, 1.0), 1: (0.0, 2.0)}
    ridge = IncrementalRidge(kernel, np.arange(2), np.array([[1.0], [0.0]]), np.array([1.0, 2.0]))
    for row, example in operations:
        if example:
            examples[row] = example
            ridge.set_example(row, np.array(example[:1]), example[1])
        elif row > 1 and examples.pop(row, None):
            ridge.remove_example(row)

    def fit_reference(rows):
        targets, penalties = np.array([examples[row] for row in rows]).T
        model = KernelRidge(kernel="precomputed").fit(matrix[np.ix_(rows, rows)], targets, 1 / penalties)
        return model.predict(matrix[:, rows])

    assert ridge.scores[:, 0] == pytest.approx(fit_reference(list(examples)), abs=1e-4)
    for row in examples:
        expected = fit_reference([other for other in examples if other != row])[row]
        assert ridge.compute_leave_one_out_scores(np.array([row]))[0, 0] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("max_example_count", [4000, 7])
@settings(max_examples=12)
@given(st.lists(st.tuples(ROWS, st.none() | st.sets(st.sampled_from([*TOPICS, "new"]))), max_size=25), st.booleans())
def test_answers_corrections_and_undos_equal_a_refit(max_example_count, operations, auto_rebalance):
    store = FeatureStore(CORPUS, {"fusion.parts": ["words", "metadata"]})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(IncrementalLearner, "max_example_count", max_example_count)
        learner = IncrementalLearner(store, make_labels(5))
        learner.auto_rebalance = auto_rebalance
        for row, class_names in operations:
            if class_names is None:
                learner.remove_label(row)
            else:
                learner.set_label(row, sorted(class_names))
        scores = learner.scores.copy()
        held_out_scores = learner.compute_leave_one_out_scores(np.arange(20))
        learner.refit()
    assert scores == pytest.approx(learner.scores, abs=1e-4)
    assert held_out_scores == pytest.approx(learner.compute_leave_one_out_scores(np.arange(20)), abs=1e-4)


def test_session_starts_without_labels_classes_or_encoder():
    learner = IncrementalLearner(LEXICAL_STORE, make_labels(0))
    assert np.isnan(learner.estimate_accuracy())
    assert not len(learner.find_suspect_labels(5))
    selections = []
    while question := learner.select_question(excluded_rows=[3]):
        learner.set_label(question[0], TRUE_LABELS[question[0]])
        selections.append(question[1])
    assert np.flatnonzero(~learner.is_labeled).tolist() == [3]
    assert selections[:8] == ["model", "model", "model", "random"] * 2
    assert learner.estimate_accuracy() == 1
    assert learner.compute_probabilities().sum(axis=1) == pytest.approx(1)


def test_class_hints_give_suggestions_before_any_label():
    taxonomy = Taxonomy(tuple(TaxonomyNode(name, hints=tuple(words)) for name, words in TOPICS.items()))
    learner = IncrementalLearner(LEXICAL_STORE, make_labels(0).reindex_classes(TOPICS), taxonomy=taxonomy)
    assert np.array(learner.class_names)[learner.compute_probabilities().argmax(axis=1)].tolist() == list(TRUE_LABELS)


def test_wrong_label_is_suspect_until_it_is_corrected():
    learner = IncrementalLearner(LEXICAL_STORE, make_labels(45))
    learner.set_label(0, "ships")
    assert learner.find_suspect_labels(5).tolist() == [0]
    assert learner.estimate_accuracy() == pytest.approx(44 / 45)
    learner.update_labels(make_labels(80))
    assert learner.is_labeled.sum() == 80
    assert not len(learner.find_suspect_labels(5))


def test_several_labels_get_per_class_probabilities():
    learner = IncrementalLearner(LEXICAL_STORE, make_labels(0))
    in_category = np.array(["cs.CL" in categories for categories in CORPUS["categories"]])
    for row in range(70):
        learner.set_label(row, [TRUE_LABELS[row], *(["tagged"] if in_category[row] else [])])
    probabilities = learner.compute_probabilities(np.arange(70, 90))
    assert learner.is_multi_label
    assert ((probabilities[:, learner.class_names.index("tagged")] > 0.5) == in_category[70:]).mean() >= 0.8
    assert learner.estimate_accuracy() > 0.9
    assert learner.select_next(3).min() >= 70


def test_embeddings_can_arrive_later(tiny_encoder):
    store = FeatureStore(CORPUS, make_test_params(tiny_encoder))
    learner = IncrementalLearner(store, make_labels(20))
    lexical_scores = learner.scores.copy()
    learner.enable_embeddings()
    assert learner.scores != pytest.approx(lexical_scores, abs=1e-3)
    learner.update_labels(make_labels(30))
    assert learner.scores == pytest.approx(
        IncrementalLearner(store, make_labels(30), use_embeddings=True).scores, abs=1e-4
    )


def test_large_view_is_pruned_to_unit_rows(monkeypatch):
    monkeypatch.setattr(incremental_kernel, "MAX_VIEW_ENTRY_COUNT", 900)
    vectors = incremental_kernel.get_pruned_view(LEXICAL_STORE, "characters")
    assert vectors.nnz == 900
    assert vectors.power(2).sum(axis=1) == pytest.approx(1, abs=1e-5)


def test_review_learns_from_answers_that_the_model_has_not_seen(tmp_path):
    is_training_row = (CORPUS.index < 30) & (TRUE_LABELS != "stars")
    corpus = CORPUS.assign(label=CORPUS["label"].where(is_training_row, ""))
    predictor = taxograph.train(corpus, "nb")
    assert "stars" not in set(taxograph.review(predictor, corpus, count=50)["suggested"])
    CORPUS[["id", "label"]][:30].to_csv(tmp_path / "labels.csv", index=False)
    questions = taxograph.review(predictor, corpus, {"data.labels": str(tmp_path / "labels.csv")}, count=50, doubts=0)
    assert questions["suggested"].tolist() == CORPUS.set_index("id")["label"][questions["id"]].tolist()
