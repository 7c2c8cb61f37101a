import numpy as np
import pytest
import scipy.sparse as sp
import torch
from dense_reference import (
    CPU,
    LAYER_TYPES,
    assert_close_with_gradients,
    compute_dense_logits,
    make_graph_case,
    make_random_gnn,
)
from synthetic_data import make_corpus

from taxograph.corpus.schema import sort_by_content_hash
from taxograph.feature_store import FeatureStore
from taxograph.models.calibration import compute_log_loss
from taxograph.models.gnn.adjacency_operator import NormalizedAdjacency
from taxograph.models.gnn.layers import IdentityFeatures
from taxograph.models.gnn.network import GnnArchitecture, TwoLayerGnn
from taxograph.models.gnn.sparse_ops import DeviceMatrix
from taxograph.models.registry import make_model
from taxograph.models.torch_utils import export_state_dict


@pytest.mark.parametrize("case", ["unweighted", "weighted", "edgeless", "factored"])
@pytest.mark.parametrize("layer_type", LAYER_TYPES)
def test_outputs_and_gradients_match_dense_formula(layer_type, case):
    graph, adjacency = make_graph_case(case)
    network = make_random_gnn(layer_type, input_size=5, hidden_size=16)
    features = torch.randn(graph.node_count, 5, requires_grad=True)
    actual = network(NormalizedAdjacency(graph, CPU), features)
    expected = compute_dense_logits(layer_type, network, adjacency, features)
    assert_close_with_gradients(actual, expected, [features, *network.parameters()])


@pytest.mark.parametrize("feature_format", ["identity", "sparse"])
def test_identity_and_sparse_features_match_their_dense_equivalents(feature_format):
    graph, adjacency = make_graph_case("weighted")
    node_count = graph.node_count
    if feature_format == "identity":
        features = IdentityFeatures(node_count)
        dense_features = torch.eye(node_count)
    else:
        matrix = sp.random_array((node_count, node_count), density=0.05, format="csr", dtype=np.float32, rng=0)
        features = DeviceMatrix(matrix, CPU)
        dense_features = torch.tensor(matrix.toarray())
    network = make_random_gnn("gcn", input_size=node_count, hidden_size=4)
    actual = network(NormalizedAdjacency(graph, CPU), features)
    expected = compute_dense_logits("gcn", network, adjacency, dense_features)
    assert_close_with_gradients(actual, expected, list(network.parameters()))


@pytest.mark.parametrize("case", ["weighted", "factored"])
@pytest.mark.parametrize("layer_type", LAYER_TYPES)
def test_sink_nodes_match_dense_formula_and_do_not_affect_other_nodes(layer_type, case):
    graph, adjacency = make_graph_case(case)
    group_count = graph.group_adjacency.shape[0]
    incoming = (np.random.default_rng(0).random((3, group_count)) < 0.1).astype(np.float32)
    incoming[0] = 0
    extended_adjacency = np.pad(adjacency, (0, 3))
    extended_adjacency[-3:, :-3] = incoming if graph.groups is None else incoming[:, graph.groups]
    extended_graph = graph.append_sink_nodes(sp.csr_array(incoming))
    network = make_random_gnn(layer_type, input_size=5, hidden_size=8)
    features = torch.randn(graph.node_count + 3, 5)

    actual = network(NormalizedAdjacency(extended_graph, CPU, symmetric=False), features)

    expected = compute_dense_logits(layer_type, network, extended_adjacency, features)
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-4)
    without_sink_nodes = network(NormalizedAdjacency(graph, CPU), features[:-3])
    torch.testing.assert_close(actual[:-3], without_sink_nodes, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("layer_type", LAYER_TYPES)
def test_state_round_trip_preserves_non_default_architecture_and_rng_state(layer_type):
    constants = {"gat_head_count": 2, "gat_negative_slope": 0.5, "sgc_hop_count": 3, "tagcn_hop_count": 1}
    network = TwoLayerGnn(GnnArchitecture(layer_type, 5, 6, 3, 0.5, **constants))
    graph, _ = make_graph_case("weighted")
    adjacency = NormalizedAdjacency(graph, CPU)
    features = torch.randn(graph.node_count, 5)
    rng_state = torch.get_rng_state()

    restored = TwoLayerGnn.from_state(network.to_state())

    assert torch.equal(torch.get_rng_state(), rng_state)
    assert torch.equal(restored(adjacency, features), network(adjacency, features))


@pytest.mark.parametrize("graph_type", ["word_doc", "co_author"])
def test_hidden_layer_is_the_input_of_the_second_layer(graph_type):
    corpus = sort_by_content_hash(make_corpus(30))
    feature_store = FeatureStore(corpus)
    model = make_model(f"gcn@{graph_type}", {"gnn.hidden": 7, "gnn.epochs": 5}).fit(feature_store, corpus["label"])
    parameters = export_state_dict(model.network_)
    normalized = NormalizedAdjacency(feature_store.get_graph(graph_type), CPU).to_csr()
    propagated = normalized if graph_type == "word_doc" else normalized @ feature_store.get_baseline_features().matrix

    hidden = np.maximum(propagated @ parameters["first_layer.weight"] + parameters["first_layer.bias"], 0)
    logits = normalized @ hidden @ parameters["second_layer.weight"] + parameters["second_layer.bias"]

    np.testing.assert_allclose(model.hidden_layer(), hidden[:30], atol=1e-5)
    np.testing.assert_allclose(model.transductive_logits_, logits[:30], atol=1e-5)


def test_early_stopping_restores_best_epoch():
    corpus = sort_by_content_hash(make_corpus(45))
    is_validation = np.arange(45) < 15
    targets = np.random.default_rng(0).integers(0, 3, 45)
    model = make_model("gcn@word_doc", {"gnn.hidden": 8, "gnn.patience": 5})
    model.fit(corpus, targets, validation=is_validation)
    best_epoch = model.best_params_["epochs"]
    assert best_epoch < len(model.history_) < 500
    loss = compute_log_loss(model.transductive_logits_[is_validation], targets[is_validation])
    assert loss == pytest.approx(model.history_[best_epoch - 1]["validation_loss"], abs=1e-6)
