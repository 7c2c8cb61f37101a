"""Small random graphs, and reference implementations of the graph layers with dense matrices."""

import numpy as np
import scipy.sparse as sp
import torch

from taxograph.graphs.graph import Graph
from taxograph.models.gnn.adjacency_operator import MIN_NODES_TO_FACTORIZE
from taxograph.models.gnn.network import GnnArchitecture, TwoLayerGnn

CPU = torch.device("cpu")
LAYER_TYPES = ["gcn", "sgc", "sage", "gin", "tagcn", "gat"]


def make_random_adjacency(node_count, density, *, weighted=True, seed=0):
    """Return a dense symmetric adjacency matrix without self-loops."""
    rng = np.random.default_rng(seed)
    shape = (node_count, node_count)
    weights = rng.uniform(0.1, 3, shape) if weighted else 1
    upper_triangle = np.triu(np.where(rng.random(shape) < density, weights, 0), 1).astype(np.float32)
    return upper_triangle + upper_triangle.T


def make_graph_case(case):
    """Return a `Graph` and its dense adjacency matrix, which is computed without the methods of `Graph`."""
    if case == "factored":
        group_count = 60
        node_count = MIN_NODES_TO_FACTORIZE + 5
        groups = np.random.default_rng(0).integers(0, group_count, node_count).astype(np.int32)
        group_self_loops = np.diag(np.arange(group_count) % 2).astype(np.float32)
        group_adjacency = make_random_adjacency(group_count, 0.02, weighted=False) + group_self_loops
        group_adjacency[0] = group_adjacency[:, 0] = 0  # The members of group 0 are isolated.
        adjacency = group_adjacency[groups][:, groups]
        np.fill_diagonal(adjacency, 0)
        return Graph("co_category", node_count, sp.csr_array(group_adjacency), groups), adjacency
    node_count, density = {"unweighted": (12, 0.4), "weighted": (60, 0.05), "edgeless": (5, 0)}[case]
    adjacency = make_random_adjacency(node_count, density, weighted=case == "weighted")
    adjacency[-2:] = adjacency[:, -2:] = 0  # The last two nodes are isolated.
    return Graph("knn", node_count, sp.csr_array(adjacency)), adjacency


def compute_dense_layer(layer_type, layer, adjacency, features):
    """Evaluate the formula of `layer_type` with the parameters of `layer`."""
    adjacency = torch.tensor(adjacency)
    with_self_loops = adjacency + torch.eye(len(adjacency))
    degrees = with_self_loops.sum(dim=1, keepdim=True)
    normalized = with_self_loops / degrees.sqrt() / degrees.sqrt().T
    match layer_type:
        case "gcn":
            output = normalized @ features @ layer.weight
        case "sgc":
            output = normalized @ (normalized @ features) @ layer.weight
        case "sage":
            output = (features + adjacency @ features) / degrees @ layer.weight
        case "gin":
            neighbor_means = adjacency @ features / (degrees - 1).clamp(min=1e-9)
            output = (features + neighbor_means) @ layer.weight
        case "tagcn":
            powers = [features]
            for _ in range(3):
                powers.append(normalized @ powers[-1])
            output = sum(power @ block for power, block in zip(powers, layer.weight.chunk(4, dim=1), strict=True))
        case "gat":
            output = _compute_dense_attention(layer, with_self_loops, features)
    return output + layer.bias


def _compute_dense_attention(layer, with_self_loops, features):
    head_outputs = []
    for head, projected in enumerate((features @ layer.weight).chunk(layer.head_count, dim=1)):
        source_scores = projected @ layer.attention_source[0, head]
        target_scores = projected @ layer.attention_target[0, head]
        scores = torch.nn.functional.leaky_relu(source_scores[None, :] + target_scores[:, None], 0.2)
        head_outputs.append(scores.masked_fill(with_self_loops == 0, -torch.inf).softmax(dim=1) @ projected)
    return torch.cat(head_outputs, dim=1)


def compute_dense_logits(layer_type, network, adjacency, features):
    """Evaluate the `TwoLayerGnn` `network` with `compute_dense_layer`."""
    hidden = compute_dense_layer(layer_type, network.first_layer, adjacency, features)
    if layer_type == "sgc":
        return hidden
    return compute_dense_layer(layer_type, network.second_layer, adjacency, hidden.relu())


def randomize_parameters(module):
    """Return `module` with random parameters. The default zero biases would hide errors in the bias terms."""
    torch.manual_seed(0)
    for parameter in module.parameters():
        torch.nn.init.normal_(parameter, std=0.4)
    return module


def make_random_gnn(layer_type, input_size, hidden_size):
    """Return a `TwoLayerGnn` with three classes, random parameters and no dropout."""
    architecture = GnnArchitecture(layer_type, input_size, hidden_size, class_count=3, dropout=0.0)
    return randomize_parameters(TwoLayerGnn(architecture))


def assert_close_with_gradients(actual, expected, inputs):
    """Compare two outputs, and their vector-Jacobian products with respect to `inputs`."""
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-4)
    output_gradient = torch.randn(actual.shape, generator=torch.Generator().manual_seed(1))
    actual_gradients = torch.autograd.grad(actual, inputs, output_gradient)
    expected_gradients = torch.autograd.grad(expected, inputs, output_gradient)
    torch.testing.assert_close(actual_gradients, expected_gradients, rtol=1e-3, atol=2e-4)
