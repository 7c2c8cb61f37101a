import numpy as np
import pytest
import scipy.sparse as sp
import torch
from dense_reference import CPU, make_random_adjacency, make_random_gnn
from synthetic_data import make_corpus
from torch.utils._python_dispatch import TorchDispatchMode

from taxograph.graphs.graph import Graph
from taxograph.models.gnn import adjacency_operator
from taxograph.models.gnn.adjacency_operator import NormalizedAdjacency
from taxograph.models.gnn.attention import AttentionEdges, compute_attention
from taxograph.models.registry import load_model, make_model
from taxograph.utils.exceptions import InputError

MULTIPLICITIES = np.array([[1, 0, 3, 1], [0, 1, 0, 0], [2, 1, 0, 1]], np.float32)


@pytest.fixture
def edges():
    return AttentionEdges(sp.csr_array(MULTIPLICITIES), CPU)


@pytest.mark.parametrize("negative_slope", [0.2, 0.6])
def test_backward_pass_matches_finite_differences(negative_slope, edges):
    torch.manual_seed(0)
    inputs = [torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in (4, 3, (4, 2))]
    assert torch.autograd.gradcheck(lambda *tensors: compute_attention(edges, *tensors, negative_slope), inputs)


def test_attention_weights_are_proportional_to_edge_multiplicities(edges):
    weights = compute_attention(edges, torch.zeros(4), torch.zeros(3), torch.eye(4))
    np.testing.assert_allclose(weights, MULTIPLICITIES / [[5], [1], [4]], atol=1e-6)


def test_large_scores_do_not_overflow(edges):
    weights = compute_attention(edges, torch.tensor([1e4, -1e4, 0, 0]), torch.zeros(3), torch.eye(4))
    assert weights.tolist() == [[1, 0, 0, 0], [0, 1, 0, 0], [1, 0, 0, 0]]


class TensorSizeRecorder(TorchDispatchMode):
    """Records the maximum element count of the dense tensors that torch operations return."""

    max_element_count = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        outputs = result if isinstance(result, tuple | list) else [result]
        for output in outputs:
            if isinstance(output, torch.Tensor) and output.layout == torch.strided:
                self.max_element_count = max(self.max_element_count, output.numel())
        return result


def test_forward_and_backward_tensors_have_at_most_one_element_per_edge():
    graph = Graph("knn", 200, sp.csr_array(make_random_adjacency(200, 0.5)))
    adjacency = NormalizedAdjacency(graph, CPU)
    network = make_random_gnn("gat", input_size=5, hidden_size=64)
    with TensorSizeRecorder() as forward:
        loss = network(adjacency, torch.randn(200, 5)).square().sum()
    with TensorSizeRecorder() as backward:
        loss.backward()
    assert forward.max_element_count == backward.max_element_count == graph.edge_count + graph.node_count


def test_hidden_size_is_rounded_up_to_a_multiple_of_eight_heads():
    network = make_random_gnn("gat", input_size=5, hidden_size=20)
    assert network.first_layer.attention_source.shape == (1, 8, 3)
    assert network.second_layer.attention_source.shape == (1, 1, 3)


@pytest.mark.parametrize("graph_type", ["word_doc", "co_author"])
def test_fitted_and_reloaded_model_classifies_new_documents(graph_type, tmp_path):
    new_documents = make_corpus(15, seed=1)
    model = make_model(f"gat@{graph_type}", {"gnn.hidden": 16, "gnn.epochs": 20})
    model.fit(make_corpus(60), validation=np.arange(60) < 12).save(tmp_path / "model")
    assert (model.predict(new_documents) == new_documents["label"]).mean() > 0.85
    probabilities = load_model(tmp_path / "model").predict_proba(new_documents)
    np.testing.assert_array_equal(probabilities, model.predict_proba(new_documents))
    np.testing.assert_allclose(probabilities[:1], model.predict_proba(new_documents[:1]), atol=1e-5)


def test_edge_count_above_limit_raises_input_error(monkeypatch):
    monkeypatch.setattr(adjacency_operator, "MAX_ATTENTION_EDGES", 100)
    with pytest.raises(InputError, match=r"attention supports at most 100.*graph\.remove"):
        make_model("gat@co_category").fit(make_corpus())
