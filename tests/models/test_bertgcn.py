import functools

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from dense_reference import (
    CPU,
    assert_close_with_gradients,
    compute_dense_logits,
    make_random_adjacency,
    make_random_gnn,
)
from scipy.special import softmax
from synthetic_data import make_corpus, make_test_params

from taxograph.corpus.schema import sort_by_content_hash
from taxograph.feature_store import FeatureStore
from taxograph.graphs.graph import Graph
from taxograph.graphs.registry import add_query_nodes
from taxograph.models.bertgcn import training as joint_training
from taxograph.models.bertgcn.memory_bank import MEMORY_BANK_CLASSES
from taxograph.models.bertgcn.training import JointTrainingModule, interpolate_predictions
from taxograph.models.gnn.training import train_gnn
from taxograph.models.lm import training as lm_training
from taxograph.models.lm.training import run_epoch
from taxograph.models.registry import load_model, make_model
from taxograph.utils.exceptions import InputError

DOCUMENT_COUNT = 20
WORD_COUNT = 30


@pytest.fixture(autouse=True)
def empty_checkpoint_cache(tmp_path, monkeypatch):
    """Checkpoint keys do not reflect monkeypatched code, so tests must not reuse each other's checkpoints."""
    monkeypatch.setenv("TAXOGRAPH_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def short_training_params(tiny_encoder):
    return make_test_params(tiny_encoder) | {"graph.similarity": "tfidf", "lm.epochs": 4, "bertgcn.epochs": 2}


def fit_one_joint_epoch(encoder):
    """Fit a model that predicts with the GNN only, so that its validation accuracy is that of the GNN."""
    params = make_test_params(encoder) | {"bertgcn.lambda": 1, "bertgcn.epochs": 1, "bertgcn.warm_epochs": 60}
    return make_model("bertgcn", params).fit(make_corpus(60), validation=np.arange(60) < 9)


@pytest.mark.parametrize("layer_type", ["gcn", "gat"])
def test_consecutive_batch_logits_match_full_graph_with_word_word_edges(layer_type):
    adjacency = make_random_adjacency(DOCUMENT_COUNT + WORD_COUNT, 0.12)
    adjacency[0] = adjacency[:, 0] = 0
    memory_bank = MEMORY_BANK_CLASSES[layer_type](Graph("word_doc_sim", DOCUMENT_COUNT, sp.csr_array(adjacency)), CPU)
    assert adjacency[DOCUMENT_COUNT:, DOCUMENT_COUNT:].any()
    assert memory_bank.graph.group_adjacency[DOCUMENT_COUNT:, DOCUMENT_COUNT:].nnz == 0
    gnn = make_random_gnn(layer_type, input_size=6, hidden_size=16)
    embeddings = torch.randn(DOCUMENT_COUNT, 6)
    memory_bank.set_embeddings(embeddings.clone())

    for batch_indices in map(np.array, ([7, 2, 11, 3], [0], [3, 19, 0, 8], range(DOCUMENT_COUNT))):
        batch_embeddings = torch.randn(len(batch_indices), 6, requires_grad=True)
        actual = memory_bank.compute_batch_logits(gnn, batch_indices, batch_embeddings)
        embeddings = embeddings.detach().index_put([torch.tensor(batch_indices)], batch_embeddings)
        node_features = torch.cat([embeddings, torch.zeros(WORD_COUNT, 6)])
        expected = compute_dense_logits(layer_type, gnn, adjacency, node_features)[batch_indices]
        assert_close_with_gradients(actual, expected, [batch_embeddings, *gnn.parameters()])


@pytest.mark.parametrize("gcn_weight", [0.0, 0.7, 1.0])
def test_interpolation_is_log_of_weighted_mean_of_softmaxes(gcn_weight):
    gnn_logits, encoder_logits = torch.randn(2, 5, 3, generator=torch.Generator().manual_seed(0)).requires_grad_()
    actual = interpolate_predictions(gnn_logits, encoder_logits, gcn_weight)
    expected = (gcn_weight * gnn_logits.softmax(dim=1) + (1 - gcn_weight) * encoder_logits.softmax(dim=1)).log()
    assert_close_with_gradients(actual, expected, [gnn_logits, encoder_logits])


@pytest.mark.parametrize("gcn_weight", [0.0, 0.7, 1.0])
def test_multi_label_interpolation_is_logit_of_weighted_mean_of_sigmoids(gcn_weight):
    gnn_logits, encoder_logits = torch.randn(2, 5, 3, generator=torch.Generator().manual_seed(0)).requires_grad_()
    actual = interpolate_predictions(gnn_logits, encoder_logits, gcn_weight, is_multi_label=True)
    expected = (gcn_weight * gnn_logits.sigmoid() + (1 - gcn_weight) * encoder_logits.sigmoid()).logit()
    assert_close_with_gradients(actual, expected, [gnn_logits, encoder_logits])


def test_interpolation_does_not_underflow_float32():
    logits = torch.tensor([[0.0, -500.0]])
    torch.testing.assert_close(interpolate_predictions(logits, logits, 0.7), logits)


@pytest.mark.parametrize(("layer_type", "gcn_weight"), [("gcn", 0.0), ("gcn", 1.0), ("gcn", 0.7), ("gat", 0.7)])
def test_loaded_model_matches_dense_formula_on_fitted_and_new_documents(
    layer_type, gcn_weight, short_training_params, tmp_path
):
    corpus = sort_by_content_hash(make_corpus(45))
    new_documents = make_corpus(12, seed=1)
    fitted_model = make_model(f"bert{layer_type}", short_training_params | {"bertgcn.lambda": gcn_weight})
    feature_store = FeatureStore(corpus, fitted_model.config)
    fitted_model.fit(feature_store, corpus["label"], validation=np.arange(45) < 9).save(tmp_path / "model")
    model = load_model(tmp_path / "model")

    graph = feature_store.get_graph("word_doc_sim")
    adjacency = add_query_nodes(graph, new_documents).group_adjacency.toarray()
    word_features = torch.zeros(len(graph.words), 32)
    features = torch.cat([model._embed_corpus(corpus).cpu(), word_features, model._embed_corpus(new_documents).cpu()])
    with torch.no_grad():
        gnn_probabilities = compute_dense_logits(layer_type, model.gnn_, adjacency, features).softmax(dim=1)
        encoder_probabilities = model.network_.head(features.to(model.network_.device)).cpu().softmax(dim=1)
    interpolated = gcn_weight * gnn_probabilities + (1 - gcn_weight) * encoder_probabilities
    expected = softmax(model.calibrator_.inverse_temperature * np.log(interpolated.numpy()), axis=1)

    np.testing.assert_allclose(model.predict_proba(corpus), expected[:45], atol=1e-4)
    np.testing.assert_allclose(model.predict_proba(new_documents), expected[-12:], atol=1e-4)
    assert (model.predict(new_documents) == new_documents["label"]).mean() > 0.8


def test_joint_phase_is_reverted_if_no_epoch_improves_validation(tiny_encoder, monkeypatch):
    # GNN refits would change the model even at a joint learning rate of almost zero.
    monkeypatch.setattr(joint_training, "MAX_GNN_REFIT_EPOCHS", 0)

    def fit_with_learning_rate(learning_rate):
        overrides = {"bertgcn.encoder_lr": learning_rate, "bertgcn.graph_lr": learning_rate, "bertgcn.warm_epochs": 60}
        return make_model("bertgcn", make_test_params(tiny_encoder) | overrides).fit(make_corpus())

    diverged_model = fit_with_learning_rate(30)
    unchanged_model = fit_with_learning_rate(1e-12)

    assert diverged_model.best_params_["joint_epochs"] == 0
    assert diverged_model.validation_accuracy_ == unchanged_model.validation_accuracy_ > 90
    assert diverged_model.transductive_logits_ == pytest.approx(unchanged_model.transductive_logits_, abs=1e-3)


def test_gnn_refit_restores_accuracy_after_embeddings_change(tiny_encoder, tmp_path, monkeypatch):
    def negate_embeddings_in_joint_epoch(module, *arguments):
        if not isinstance(module, JointTrainingModule):
            return run_epoch(module, *arguments)
        module.sequence_classifier.encoder.encoder.layer[-1].output.LayerNorm.weight.data *= -1
        return 0.0

    monkeypatch.setattr(lm_training, "run_epoch", negate_embeddings_in_joint_epoch)
    assert fit_one_joint_epoch(tiny_encoder).history_[-1]["validation_accuracy"] > 85

    monkeypatch.setenv("TAXOGRAPH_CACHE", str(tmp_path / "second_cache"))
    monkeypatch.setattr(joint_training, "MAX_GNN_REFIT_EPOCHS", 0)
    assert fit_one_joint_epoch(tiny_encoder).history_[-1]["validation_accuracy"] < 50


def test_gnn_refit_is_reverted_if_no_epoch_improves_validation(tiny_encoder, monkeypatch):
    def enable_gradient_ascent_in_refit(module, *arguments):
        if isinstance(module, JointTrainingModule):
            monkeypatch.setattr(torch.optim, "Adam", functools.partial(torch.optim.Adam, maximize=True))
            monkeypatch.setattr(joint_training, "GNN_ONLY_LEARNING_RATE", 1)
        return run_epoch(module, *arguments)

    monkeypatch.setattr(lm_training, "run_epoch", enable_gradient_ascent_in_refit)
    model = fit_one_joint_epoch(tiny_encoder)
    assert model.history_[-1]["validation_accuracy"] > 85
    assert model.best_params_["gnn_refit_epochs"] == [0] * model.best_params_["joint_epochs"]


def test_final_fit_replays_gnn_epoch_counts_selected_on_validation(short_training_params, monkeypatch):
    selected_epoch_counts = []
    final_epoch_counts = []

    def record_gnn_training(gnn, adjacency, features, data, **options):
        early_stopping = train_gnn(gnn, adjacency, features, data, **options)
        if len(data.validation_indices):
            selected_epoch_counts.append(early_stopping.best_epoch)
        else:
            final_epoch_counts.append(options["max_epochs"])
        return early_stopping

    monkeypatch.setattr(joint_training, "train_gnn", record_gnn_training)
    overrides = {"lm.epochs": 1, "bertgcn.warm_epochs": 4, "bertgcn.epochs": 4, "bertgcn.encoder_lr": 1e-3}
    model = make_model("bertgcn", short_training_params | overrides).fit(make_corpus())

    # The first call is the GNN-only phase, and each later call follows one joint epoch.
    warm_epochs, *refit_epochs = selected_epoch_counts
    kept_refit_epochs = refit_epochs[: model.best_params_["joint_epochs"]]
    assert len(set(kept_refit_epochs)) > 1, "The counts must differ, or a constant schedule would pass this test."
    assert model.best_params_["gnn_refit_epochs"] == kept_refit_epochs
    assert final_epoch_counts == [warm_epochs, *kept_refit_epochs]


def test_zero_joint_epochs_keep_the_fine_tuned_encoder(short_training_params):
    corpus = make_corpus()
    params = short_training_params | {"bertgcn.epochs": 0}
    lm_model = make_model("lm", params).fit(corpus)
    bertgcn_model = make_model("bertgcn", params).fit(corpus)
    assert torch.equal(bertgcn_model._embed_corpus(corpus), lm_model._embed_corpus(corpus))
    assert (bertgcn_model.predict(corpus) == corpus["label"]).mean() > 0.9


def test_zero_warm_and_joint_epochs_raise_input_error(short_training_params):
    params = short_training_params | {"bertgcn.epochs": 0, "bertgcn.warm_epochs": 0}
    with pytest.raises(InputError, match="both 0"):
        make_model("bertgcn", params).fit(make_corpus())
