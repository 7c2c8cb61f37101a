"""The backend for `gnn.engine=dgl`: `TwoLayerGnn` computed by DGL's modules."""

import math
from typing import Any

import torch
from torch import Tensor, nn
lazy from dgl.nn import EdgeWeightNorm, GATConv, GINConv, GraphConv, SAGEConv, SGConv, TAGConv

from taxograph.graphs.export import import_dgl, to_dgl
from taxograph.graphs.graph import Graph, check_edge_count
from taxograph.models.gnn.adjacency_operator import DEGREE_EPSILON, NormalizedAdjacency
from taxograph.models.gnn.layers import (
    GatLayer,
    GcnLayer,
    GinLayer,
    GraphLayer,
    NodeFeatures,
    SageLayer,
    SgcLayer,
    TagcnLayer,
)
from taxograph.models.gnn.network import GnnArchitecture, TwoLayerGnn
from taxograph.models.gnn.sparse_ops import MAX_DENSE_ELEMENTS, DeviceMatrix

# Training allocates about 100 bytes per edge.
MAX_DGL_EDGES = 50_000_000


class DglGnn(TwoLayerGnn):
    """A `TwoLayerGnn` that calls DGL's modules with the parameters of its layers.

    The parameters keep the layout of `TwoLayerGnn`, so a trained model can be loaded without DGL.

    Parameters
    ----------
    architecture : GnnArchitecture
    graph : Graph
        The graph of every forward pass. The `adjacency` argument of the inherited methods is ignored.
    """

    def __init__(self, architecture: GnnArchitecture, graph: Graph) -> None:
        hint = f"{graph.format_size_hint()} Or set gnn.engine=torch."
        check_edge_count(graph.edge_count, f"On DGL, the {graph.graph_type} graph", hint, MAX_DGL_EDGES)
        super().__init__(architecture)
        self._dgl_graph = import_dgl().add_self_loop(to_dgl(graph), fill_data=1.0)
        self._edge_weights = _compute_edge_weights(self.first_layer, self._dgl_graph)
        self._dgl_modules: dict[GraphLayer, nn.Module] = {}

    def _apply_layer(self, layer: GraphLayer, adjacency: NormalizedAdjacency, features: NodeFeatures) -> Tensor:
        weight: Tensor = layer.weight
        if isinstance(features, DeviceMatrix) and math.prod(features.shape) <= MAX_DENSE_ELEMENTS:
            features = torch.tensor(features.csr.toarray()).float() if features.dense is None else features.dense
        if not isinstance(features, Tensor):
            # DGL accepts only dense features, and these are too large to densify. layer(X, W) equals layer(X W, I).
            features = features @ weight
            weight = torch.eye(weight.shape[1])
        if layer not in self._dgl_modules:
            # The module initializes parameters that are never used. This must not change the dropout masks.
            with torch.random.fork_rng([]):
                self._dgl_modules[layer] = _build_dgl_module(layer, len(weight), len(layer.bias))
        output = torch.func.functional_call(
            self._dgl_modules[layer],
            to_dgl_parameters(layer, weight),
            (self._dgl_graph, features),
            {"edge_weight": self._edge_weights},
        )
        return output.flatten(1)


def to_dgl_parameters(layer: GraphLayer, weight: Tensor) -> dict[str, Tensor]:
    """Return the parameters of `layer` with DGL's names and layout, with `weight` replacing `layer.weight`."""
    match layer:
        case SgcLayer():
            return {"fc.weight": weight.T, "fc.bias": layer.bias}
        case SageLayer():
            return {"fc_neigh.weight": weight.T, "bias": layer.bias}
        case GinLayer():
            return {"apply_func.weight": weight.T, "apply_func.bias": layer.bias}
        case TagcnLayer():
            return {"lin.weight": torch.cat(weight.chunk(layer.block_count, dim=1)).T, "lin.bias": layer.bias}
        case GatLayer():
            return {
                "fc.weight": weight.T,
                "attn_l": layer.attention_source,
                "attn_r": layer.attention_target,
                "bias": layer.bias,
            }
    return {"weight": weight, "bias": layer.bias}


def _build_dgl_module(layer: GraphLayer, input_size: int, output_size: int) -> nn.Module:
    match layer:
        case SgcLayer():
            return SGConv(input_size, output_size, k=layer.hop_count)
        case SageLayer():
            return SAGEConv(input_size, output_size, "gcn")
        case GinLayer():
            return GINConv(nn.Linear(input_size, output_size), "mean")
        case TagcnLayer():
            return TAGConv(input_size, output_size, k=layer.hop_count)
        case GatLayer():
            head_size = output_size // layer.head_count
            return GATConv(input_size, head_size, layer.head_count, negative_slope=layer.negative_slope)
    return GraphConv(input_size, output_size, norm="none")


def _compute_edge_weights(layer: GraphLayer, dgl_graph: Any) -> Tensor | None:
    """Rescale the edge weights of `dgl_graph`, which has self-loops, so that DGL normalizes by weighted degree.

    DGL's SAGE and GIN modules divide by the number of incoming edges instead.
    """
    sources, targets = dgl_graph.edges()
    weights = dgl_graph.edata["weight"]
    self_loop_weights = (sources == targets).float()
    in_edge_counts = dgl_graph.in_degrees()[targets]
    weighted_degrees = torch.bincount(targets, (weights - self_loop_weights).double())[targets].float()
    match layer:
        case GcnLayer():
            return EdgeWeightNorm("both")(dgl_graph, weights)
        case SageLayer():
            # SAGEConv adds the features of the target node in addition to its self-loop.
            return weights * (in_edge_counts + 1) / (weighted_degrees + 1) - self_loop_weights
        case GinLayer():
            return (weights - self_loop_weights) * in_edge_counts / weighted_degrees.clamp(min=DEGREE_EPSILON)
        case GatLayer():
            return None
    return weights
