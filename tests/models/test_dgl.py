import importlib.util
import sys

import numpy as np
import pytest
import torch
from dense_reference import CPU, LAYER_TYPES, assert_close_with_gradients, make_graph_case, randomize_parameters
from synthetic_data import make_corpus, make_multi_label_corpus

from taxograph.graphs.export import import_dgl
from taxograph.models.gnn import dgl_backend
from taxograph.models.gnn.adjacency_operator import NormalizedAdjacency
from taxograph.models.gnn.dgl_backend import DglGnn, to_dgl_parameters
from taxograph.models.gnn.layers import GatLayer, GcnLayer, GinLayer, IdentityFeatures, SageLayer, SgcLayer, TagcnLayer
from taxograph.models.gnn.network import GnnArchitecture, TwoLayerGnn
from taxograph.models.registry import load_model, make_model
from taxograph.utils.exceptions import InputError

requires_dgl = pytest.mark.skipif(not importlib.util.find_spec("dgl"), reason="DGL is not installed")


@requires_dgl
@pytest.mark.parametrize("layer_type", LAYER_TYPES)
def test_layer_matches_standard_dgl_module_on_unweighted_graph(layer_type):
    dgl = import_dgl()
    layer, dgl_module = {
        "gcn": (GcnLayer(5, 16), dgl.nn.GraphConv(5, 16)),
        "sgc": (SgcLayer(5, 16), dgl.nn.SGConv(5, 16, k=2)),
        "sage": (SageLayer(5, 16), dgl.nn.SAGEConv(5, 16, "gcn")),
        "gin": (GinLayer(5, 16), dgl.nn.GINConv(torch.nn.Linear(5, 16), "mean")),
        "tagcn": (TagcnLayer(5, 16), dgl.nn.TAGConv(5, 16, k=3)),
        "gat": (GatLayer(5, 16, head_count=8), dgl.nn.GATConv(5, 2, 8)),
    }[layer_type]
    randomize_parameters(layer)
    graph, adjacency = make_graph_case("unweighted")
    edge_index = torch.tensor(adjacency).nonzero().T.contiguous()
    dgl_graph = dgl.graph(tuple(edge_index), num_nodes=graph.node_count)
    if layer_type not in ("sage", "gin"):
        dgl_graph = dgl.add_self_loop(dgl_graph)
    features = torch.randn(graph.node_count, 5, requires_grad=True)
    parameters = to_dgl_parameters(layer, layer.weight)
    assert parameters.keys() == dict(dgl_module.named_parameters()).keys()

    actual = layer(NormalizedAdjacency(graph, CPU), features)

    expected = torch.func.functional_call(dgl_module, parameters, (dgl_graph, features)).flatten(1)
    assert_close_with_gradients(actual, expected, [features, *layer.parameters()])


@requires_dgl
@pytest.mark.parametrize("case", ["weighted", "edgeless", "factored", "identity"])
@pytest.mark.parametrize("layer_type", LAYER_TYPES)
def test_torch_and_dgl_backends_compute_equal_outputs_and_gradients(layer_type, case):
    graph, _ = make_graph_case("weighted" if case == "identity" else case)
    input_size = graph.node_count if case == "identity" else 5
    architecture = GnnArchitecture(layer_type, input_size, hidden_size=16, class_count=3, dropout=0.0)
    dgl_network = randomize_parameters(DglGnn(architecture, graph))
    torch_network = TwoLayerGnn(architecture)
    torch_network.first_layer = dgl_network.first_layer
    torch_network.second_layer = dgl_network.second_layer
    features = IdentityFeatures(input_size) if case == "identity" else torch.randn(graph.node_count, input_size)

    actual = torch_network(NormalizedAdjacency(graph, CPU), features)

    # Passing None verifies that the DGL backend does not use `NormalizedAdjacency`.
    expected = dgl_network(None, features)
    assert_close_with_gradients(actual, expected, list(dgl_network.parameters()))


@requires_dgl
@pytest.mark.parametrize("model_name", ["gcn@word_doc", "sage@co_author"])
def test_model_trained_with_dgl_loads_without_dgl_and_matches_torch_backend(model_name, tmp_path, monkeypatch):
    monkeypatch.setenv("TAXOGRAPH_DEVICE", "cpu")
    corpus = make_corpus(30)
    new_documents = make_corpus(9, seed=1)
    params = {"gnn.hidden": 8, "gnn.epochs": 10}
    make_model(model_name, params | {"gnn.engine": "dgl"}).fit(corpus).save(tmp_path / "model")
    monkeypatch.setitem(sys.modules, "dgl", None)
    expected = make_model(model_name, params).fit(corpus).predict_proba(new_documents)
    np.testing.assert_allclose(load_model(tmp_path / "model").predict_proba(new_documents), expected, atol=1e-3)


@requires_dgl
def test_engines_agree_on_multi_label_data():
    corpus, label_lists = make_multi_label_corpus(30)
    models = [make_model("gcn@co_author", {"gnn.engine": engine, "gnn.epochs": 10}) for engine in ("dgl", "torch")]
    actual, expected = (model.fit(corpus, label_lists).predict_proba(corpus) for model in models)
    np.testing.assert_allclose(actual, expected, atol=1e-3)


def test_edge_limit_error_lists_values_to_remove(monkeypatch):
    monkeypatch.setattr(dgl_backend, "MAX_DGL_EDGES", 10)
    with pytest.raises(InputError, match=r"limit is 10\. .*cs\.CL.*graph\.remove.*gnn\.engine=torch"):
        make_model("gcn@co_category", {"gnn.engine": "dgl"}).fit(make_corpus(30))


def test_missing_dgl_error_includes_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "dgl", None)
    with pytest.raises(InputError, match=r"pip install dgl.*gnn\.engine=torch"):
        make_model("gcn@co_author", {"gnn.engine": "dgl"}).fit(make_corpus(12))
