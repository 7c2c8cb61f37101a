"""The fusion model: its solver against scikit-learn, its predictions on the synthetic corpus, and `refit`."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import logsumexp
from sklearn.kernel_ridge import KernelRidge
from synthetic_data import ROOT, TOPICS, make_corpus, make_test_params

from taxograph import FusionClassifier, InputError, Taxonomy, load_model
from taxograph.config.schema import parse_config
from taxograph.corpus.label_matrix import LabelMatrix
from taxograph.corpus.schema import sort_by_content_hash
from taxograph.corpus.sources import load_corpus
from taxograph.corpus.taxonomy import TaxonomyNode
from taxograph.feature_store import FeatureStore
from taxograph.features.encoder import normalize_rows
from taxograph.features.tfidf import count_terms
from taxograph.models.fusion import kernel_ridge, kernels, stacking
from taxograph.models.fusion.hyperparameter_optimization import LeaveOneOutObjective
from taxograph.models.fusion.kernel_ridge import NO_FOLD, RidgeHyperparameters, fit_kernel_ridge
from taxograph.models.fusion.label_propagation import MetadataPropagation
from taxograph.models.fusion.training_set import KernelTrainingSet

LEXICAL_PARAMS = {
    "fusion.parts": ["words", "characters", "metadata", "classes"],
    "fusion.graphs": ["text", "authors", "categories"],
}
HYPERPARAMETERS = RidgeHyperparameters({"embedding": 0.7, "title": 0.3}, 0.4, 0.5, 2.0)
HINT_TAXONOMY = Taxonomy(tuple(TaxonomyNode(name, hints=tuple(words[:5])) for name, words in TOPICS.items()))
# In the `training_set` fixture, rows 0 to 20 of each view are labeled documents, and rows 21 to 23 are class texts.
LABELED_COUNT = 21
FOLDS = np.append(np.arange(LABELED_COUNT) % 4, np.full(3, NO_FOLD))


@pytest.fixture
def training_set(monkeypatch):
    monkeypatch.setattr("taxograph.features.neighbors.MAX_TRIANGULAR_BLOCK_ROWS", 7)
    rng = np.random.default_rng(0)
    views = {name: normalize_rows(rng.normal(size=(24, 5))).astype(np.float32) for name in ("embedding", "title")}
    class_text_views = {name: vectors[LABELED_COUNT:] for name, vectors in views.items()}
    targets = rng.integers(0, 3, LABELED_COUNT)
    return KernelTrainingSet(views, np.arange(LABELED_COUNT), targets, class_text_views, np.arange(3))


def compute_reference_scores(training_set, hyperparameters, train_mask):
    """Score every example with scikit-learn's KernelRidge, fitted on the examples in `train_mask`."""
    view_and_gamma = {"embedding": ("embedding", 1), "embedding, close": ("embedding", 3), "title": ("title", 1)}
    matrix = kernel_ridge.INTERCEPT_WEIGHT
    for name, weight in hyperparameters.kernel_weights.items():
        view_name, gamma = view_and_gamma[name]
        vectors = training_set.corpus_views[view_name]
        matrix = matrix + weight * np.exp(gamma * (vectors @ vectors.T - 1))
    sample_weights = 1 / hyperparameters.compute_penalties(training_set)[train_mask]
    one_hot_targets = np.eye(3)[training_set.targets[train_mask]]
    model = KernelRidge(kernel="precomputed").fit(matrix[train_mask][:, train_mask], one_hot_targets, sample_weights)
    return model.predict(matrix[:, train_mask])


def make_store_and_labels(document_count, params=LEXICAL_PARAMS):
    """Return a feature store of a synthetic corpus, and the label strings in the store's row order."""
    corpus = sort_by_content_hash(load_corpus(make_corpus(document_count)))
    return FeatureStore(corpus, parse_config(params)), corpus["label"].to_numpy()


@pytest.mark.parametrize("max_columns", [600, 6])
def test_out_of_fold_scores_equal_a_fit_without_the_fold(training_set, monkeypatch, max_columns):
    monkeypatch.setattr(kernel_ridge, "MAX_COLUMNS_PER_PASS", max_columns)
    model, scores = fit_kernel_ridge(training_set, 3, HYPERPARAMETERS, FOLDS)
    train_masks = [np.ones(len(FOLDS), bool), *(np.not_equal(FOLDS, fold) for fold in range(4))]
    for fit_scores, train_mask in zip(scores, train_masks, strict=True):
        expected = compute_reference_scores(training_set, HYPERPARAMETERS, train_mask)
        assert fit_scores == pytest.approx(expected, abs=1e-4)
    assert model.compute_scores(training_set.corpus_views) == pytest.approx(scores[0], abs=1e-6)


@pytest.mark.parametrize("max_columns", [600, 6])
def test_block_solver_does_not_use_the_excluded_fold(training_set, monkeypatch, max_columns):
    monkeypatch.setattr(kernel_ridge, "MAX_BLOCK_SIZE", 7)
    monkeypatch.setattr(kernel_ridge, "MAX_COLUMNS_PER_PASS", max_columns)
    is_perturbed = FOLDS == 2
    perturbed_views = {
        name: np.where(is_perturbed[:, None], -vectors, vectors) for name, vectors in training_set.corpus_views.items()
    }
    _, original = fit_kernel_ridge(training_set, 3, HYPERPARAMETERS, FOLDS)
    _, perturbed = fit_kernel_ridge(replace(training_set, corpus_views=perturbed_views), 3, HYPERPARAMETERS, FOLDS)
    max_differences = np.abs(perturbed - original)[:, ~is_perturbed].max(axis=(1, 2))
    assert (max_differences < 1e-4).tolist() == [False, False, False, True, False]


def test_block_solver_is_closer_to_the_exact_solution_than_block_averaging(monkeypatch):
    rng = np.random.default_rng(0)
    vectors = normalize_rows(rng.normal(size=(1300, 300))).astype(np.float32)
    targets = (vectors @ rng.normal(size=(300, 3))).argmax(axis=1)[:1000]
    training_set = KernelTrainingSet({"embedding": vectors}, np.arange(1000), targets)
    hyperparameters = RidgeHyperparameters({"embedding": 1.0}, 0.3, 0, 1)

    def compute_test_scores(subset):
        _, [scores] = fit_kernel_ridge(subset, 3, hyperparameters)
        return scores[1000:]

    exact = compute_test_scores(training_set)
    blocks = [training_set.select_rows(np.arange(start, 1000, 5)) for start in range(5)]
    average = np.mean([compute_test_scores(block) for block in blocks], axis=0)
    monkeypatch.setattr(kernel_ridge, "MAX_BLOCK_SIZE", 200)
    assert np.abs(compute_test_scores(training_set) - exact).mean() < np.abs(average - exact).mean() / 2


@pytest.mark.parametrize("unlabeled_class", range(3))
def test_block_solver_predicts_a_class_that_has_only_a_class_text(monkeypatch, unlabeled_class):
    rng = np.random.default_rng(0)
    centers = normalize_rows(rng.normal(size=(3, 20))).astype(np.float32)
    targets = np.arange(900) % 3
    vectors = normalize_rows(centers[targets] + rng.normal(size=(900, 20)) / 8).astype(np.float32)
    indices = np.flatnonzero(targets != unlabeled_class)
    training_set = KernelTrainingSet(
        {"embedding": vectors}, indices, targets[indices], {"embedding": centers}, np.arange(3)
    )
    monkeypatch.setattr(kernel_ridge, "MAX_BLOCK_SIZE", 40)
    _, [scores] = fit_kernel_ridge(training_set, 3, RidgeHyperparameters({"embedding": 1.0}, 0.3, 0.5, 1))
    predictions = scores.argmax(axis=1)
    assert (predictions[targets == unlabeled_class] == unlabeled_class).mean() > 0.8


def test_block_solver_preserves_recall_of_classes_with_fewer_labels_than_blocks(monkeypatch):
    rng = np.random.default_rng(0)
    centers = normalize_rows(rng.normal(size=(15, 100)))
    # Each of the 10 rare classes is close to one of the 5 frequent classes.
    centers[5:] = normalize_rows(centers[5:] + centers[np.arange(10) % 5])
    train_targets = rng.permutation(np.append(np.arange(1500) % 5, np.repeat(np.arange(5, 15), 4)))
    test_targets = np.arange(600) % 15
    targets = np.append(train_targets, test_targets)
    vectors = normalize_rows(centers[targets] + rng.normal(size=(len(targets), 100)) / 12).astype(np.float32)
    training_set = KernelTrainingSet({"embedding": vectors}, np.arange(len(train_targets)), train_targets)
    hyperparameters = RidgeHyperparameters({"embedding": 0.7, "embedding, close": 0.3}, 0.3, 0.5, 1)

    def compute_recall_per_class():
        _, [scores] = fit_kernel_ridge(training_set, 15, hyperparameters)
        is_correct = scores[-600:].argmax(axis=1) == test_targets
        return is_correct.reshape(-1, 15).mean(axis=0)

    exact_recall = compute_recall_per_class()
    monkeypatch.setattr(kernel_ridge, "MAX_BLOCK_SIZE", 110)
    block_recall = compute_recall_per_class()
    assert block_recall[5:].mean() >= exact_recall[5:].mean() > 0.5
    assert block_recall[:5].mean() > 0.97


def test_leave_one_out_loss_equals_explicit_refits(training_set):
    objective = LeaveOneOutObjective.from_training_set(training_set, 3)
    hyperparameters = objective.decode_offsets(np.zeros(7))
    expected = 0
    for index, target in enumerate(training_set.document_targets):
        scores = compute_reference_scores(training_set, hyperparameters, np.arange(24) != index)
        logits = hyperparameters.inverse_temperature * scores[index]
        expected += logsumexp(logits) - logits[target]
    loss, _ = objective(np.zeros(7))
    assert loss == pytest.approx(expected, rel=1e-4)


def test_leave_one_out_gradient_matches_finite_differences(training_set):
    objective = LeaveOneOutObjective.from_training_set(training_set, 3)
    offsets = np.array([0.2, -0.1, 0.3, -0.2, -0.05, 0.4, -0.3])
    expected = approx_fprime(offsets - 5e-4, lambda point: objective(point)[0], 1e-3)
    _, gradient = objective(offsets)
    assert gradient == pytest.approx(expected, rel=0.05, abs=0.2)


def test_rare_metadata_value_scores_higher_than_a_universal_value():
    propagation = MetadataPropagation(count_terms([["all", "rare"]] * 3 + [["all"]] * 97).matrix)
    label_distributions = np.eye(2)[[0] * 3 + [1, 0] * 48 + [1]]
    scores = propagation.propagate_labels(propagation.build_edges(), label_distributions, np.arange(100))
    assert scores[0, 0] - scores[0, 1] > 1
    assert abs(scores[50]).max() < 0.05


def test_classifier_is_accurate_with_several_blocks(monkeypatch):
    monkeypatch.setattr(kernel_ridge, "MAX_BLOCK_SIZE", 25)
    test_corpus = make_corpus(30, seed=1)
    model = FusionClassifier(params=LEXICAL_PARAMS).fit(make_corpus())
    assert model.score(test_corpus, test_corpus["label"]) == 1


def test_taxonomy_without_labels_gives_zero_shot_predictions():
    corpus = make_corpus()
    model = FusionClassifier(params=LEXICAL_PARAMS, taxonomy=HINT_TAXONOMY).fit(corpus.drop(columns="label"))
    assert model.score(corpus, corpus["label"]) > 0.9


def test_class_codes_without_labels_are_rejected():
    model = FusionClassifier(params=LEXICAL_PARAMS, taxonomy=Taxonomy.from_names(["C01", "2"]))
    with pytest.raises(InputError, match="names or descriptions"):
        model.fit(make_corpus().drop(columns="label"))


def test_parts_without_features_are_rejected():
    model = FusionClassifier(params={"fusion.parts": ["title"], "fusion.graphs": []})
    with pytest.raises(InputError, match=r"available: words, characters, embedding\). Add 'words'"):
        model.fit(["wing", "hull"], ["birds", "ships"])


def test_labels_of_one_class_do_not_suppress_the_other_classes():
    corpus = make_corpus(120)
    test_corpus = make_corpus(30, seed=1)
    labels = corpus["label"].where((corpus["label"] == "birds") & (corpus.index < 60), "")
    model = FusionClassifier(params=LEXICAL_PARAMS, taxonomy=HINT_TAXONOMY).fit(corpus, labels)
    assert model.score(test_corpus, test_corpus["label"]) > 0.85


@pytest.mark.parametrize("label_count", [3, 9, 40])
def test_zero_shot_member_with_a_high_false_positive_rate_does_not_override_labels(label_count):
    taxonomy = Taxonomy((TaxonomyNode("C1"), TaxonomyNode("ships", hints=tuple(TOPICS["ships"][:5]))))
    corpus = make_corpus(120)
    bird_indices = corpus.index[corpus["label"] == "birds"]
    is_labeled = corpus.index.isin(bird_indices[:label_count])
    model = FusionClassifier(params=LEXICAL_PARAMS, taxonomy=taxonomy).fit(corpus, np.where(is_labeled, "C1", ""))
    assert (model.predict(corpus[is_labeled]) == "C1").all()


def test_classes_use_the_spelling_of_the_taxonomy():
    model = FusionClassifier(params=LEXICAL_PARAMS, taxonomy=Taxonomy.from_names(["Birds", "Ships", "Stars"]))
    assert model.fit(make_corpus()).classes_.tolist() == ["Birds", "Ships", "Stars"]


@pytest.mark.parametrize("class_names", [["C01", "C02", "C03"], ["1", "2", "3"], ["hull", "orbit", "wing"]])
def test_uninformative_or_misleading_class_names_do_not_change_probabilities(class_names):
    corpus = make_corpus()
    test_corpus = make_corpus(9, seed=1)
    labels = corpus["label"].map(dict(zip(TOPICS, class_names, strict=True)))
    baseline_params = LEXICAL_PARAMS | {"fusion.parts": ["words", "characters", "metadata"]}
    expected = FusionClassifier(params=baseline_params).fit(corpus, labels).predict_proba(test_corpus)
    actual = FusionClassifier(params=LEXICAL_PARAMS).fit(corpus, labels).predict_proba(test_corpus)
    assert np.array_equal(actual, expected)


def test_informative_graph_gets_the_largest_weight():
    corpus = make_corpus(240)
    corpus[["title", "text"]] = corpus[["title", "text"]].sample(frac=1, random_state=0).to_numpy()
    model = FusionClassifier(params=LEXICAL_PARAMS | {"fusion.parts": ["words"]}).fit(corpus[:180])
    weights = model.weights_["graphs"]
    assert weights["authors"] > 5 * max(weights.get("categories", 0), weights.get("text", 0))
    assert model.score(corpus[180:], corpus["label"][180:]) > 0.95


def test_random_labels_give_low_confidence():
    corpus = make_corpus(300)
    random_labels = np.random.default_rng(0).choice(["x1", "x2", "x3"], 300)
    model = FusionClassifier(params=LEXICAL_PARAMS).fit(corpus, np.where(np.arange(300) < 200, random_labels, ""))
    assert model.predict_proba(corpus[200:]).max(axis=1).mean() < 0.45


def test_fine_tuned_member_changes_probabilities_and_is_saved(tiny_encoder, tmp_path):
    params = make_test_params(tiny_encoder)
    test_corpus = make_corpus(12, seed=1)
    taxonomy = Taxonomy.from_names([*TOPICS, "unused"])
    model = FusionClassifier(params=params | {"fusion.fine_tune": True}, taxonomy=taxonomy).fit(make_corpus())
    model.save(tmp_path / "model")
    baseline = FusionClassifier(params=params, taxonomy=taxonomy).fit(make_corpus())
    probabilities = model.predict_proba(test_corpus)
    assert load_model(tmp_path / "model").predict_proba(test_corpus) == pytest.approx(probabilities, abs=1e-5)
    assert not np.allclose(probabilities, baseline.predict_proba(test_corpus))
    assert model.score(test_corpus, test_corpus["label"]) == 1


def test_saved_model_is_independent_of_module_constants(tiny_encoder, tmp_path, monkeypatch):
    test_corpus = make_corpus(9, seed=1)
    model = FusionClassifier(params=make_test_params(tiny_encoder)).fit(make_corpus())
    expected = model.predict_proba(test_corpus)
    model.save(tmp_path / "model")
    monkeypatch.setitem(kernels.KERNELS, "embedding", kernels.Kernel("embedding", 0.35, gamma=9.0))
    loaded = load_model(tmp_path / "model")
    assert loaded.predict_proba(test_corpus) == pytest.approx(expected, abs=1e-6)
    assert loaded.weights_ == model.weights_


def test_refit_on_the_same_labels_equals_fit():
    store, labels = make_store_and_labels(60)
    labels = LabelMatrix.from_strings(labels).hide_rows(labels == "stars")
    test_corpus = make_corpus(9, seed=1)
    expected = FusionClassifier(params=LEXICAL_PARAMS, taxonomy=HINT_TAXONOMY).fit(store, labels)
    actual = FusionClassifier(params=LEXICAL_PARAMS, taxonomy=HINT_TAXONOMY).fit(store, labels).refit(store, labels)
    assert np.array_equal(actual.predict_proba(test_corpus), expected.predict_proba(test_corpus))
    assert np.array_equal(actual.transductive_logits_, expected.transductive_logits_)
    assert np.array_equal(actual.out_of_fold_logits_, expected.out_of_fold_logits_)


def test_refit_keeps_hyperparameters_and_cached_features_and_learns_a_new_class():
    store, labels = make_store_and_labels(60)
    model = FusionClassifier(params=LEXICAL_PARAMS).fit(store, np.where(labels == "stars", "", labels))
    hyperparameters = model.hyperparameters_
    transformer = model.view_transformers_["words"]
    edges = stacking.get_corpus_edges(store, "text")

    model.refit(store, LabelMatrix.from_strings(labels))
    test_corpus = make_corpus(30, seed=1)
    assert model.score(test_corpus, test_corpus["label"]) == 1
    assert model.hyperparameters_ is hyperparameters
    assert model.view_transformers_["words"] is transformer
    assert stacking.get_corpus_edges(store, "text") is edges
    assert model.fit(store, labels).hyperparameters_ != hyperparameters


def test_refit_of_a_loaded_model_keeps_the_saved_hyperparameters(tmp_path):
    store, labels = make_store_and_labels(60)
    model = FusionClassifier(params=LEXICAL_PARAMS).fit(store, np.where(np.arange(60) < 20, labels, ""))
    model.save(tmp_path / "model")
    assert load_model(tmp_path / "model").refit(store, labels).hyperparameters_ == model.hyperparameters_


def test_refit_of_a_migrated_model_optimizes_hyperparameters_once():
    model = load_model(ROOT / "tests/saved/format_1/fusion")
    assert model.hyperparameters_ is None
    store, labels = make_store_and_labels(30, model.config)
    hyperparameters = model.refit(store, labels).hyperparameters_
    assert hyperparameters is not None
    assert model.refit(store, labels).hyperparameters_ is hyperparameters


def test_refit_optimizes_hyperparameters_when_the_set_of_kernels_changes():
    model = FusionClassifier(params=LEXICAL_PARAMS).fit(make_corpus().drop(columns="authors"))
    assert "authors" not in model.weights_["parts"]
    assert "authors" in model.refit(*make_store_and_labels(60)).weights_["parts"]


def test_single_class_model_has_no_weights():
    model = FusionClassifier(params=LEXICAL_PARAMS).fit(make_corpus())
    assert model.fit(["wing"], ["birds"]).weights_ == {"parts": {}, "graphs": {}}
    assert not model.uses_embeddings
