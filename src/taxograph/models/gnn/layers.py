"""Graph layers with DGL's formulas and initializations.

In the formulas, S is the normalized adjacency matrix, X the input features and h_i row i of X.
Each layer multiplies by its weight W before it propagates. The result is the same as in the opposite order,
and the cost is much lower for high-dimensional or sparse input.
"""

import math

import torch
from torch import Tensor, nn

from taxograph.models.gnn.adjacency_operator import NormalizedAdjacency
from taxograph.models.gnn.attention import NEGATIVE_SLOPE, AttentionEdges, compute_attention
from taxograph.models.gnn.sparse_ops import DeviceMatrix

SGC_HOP_COUNT = 2
TAGCN_HOP_COUNT = 3


class IdentityFeatures:
    """One-hot features of `node_count` nodes. Nodes appended after training have no weight row and get zeros."""

    def __init__(self, node_count: int) -> None:
        self.node_count = node_count

    def __matmul__(self, weight: Tensor) -> Tensor:
        if len(weight) == self.node_count:
            return weight
        return nn.functional.pad(weight, (0, 0, 0, self.node_count - len(weight)))


type NodeFeatures = Tensor | DeviceMatrix | IdentityFeatures


class GraphLayer(nn.Module):
    """Base class of the graph layers: a linear projection, a neighborhood aggregation and a bias.

    Parameters
    ----------
    input_size, output_size : int
        Number of features of each node in the input and in the output.
    block_count : int
        Number of weight matrices concatenated along the columns of `weight`.

    Attributes
    ----------
    weight : Parameter of shape (input_size, block_count * output_size)
    bias : Parameter of shape (output_size,)
    """

    def __init__(self, input_size: int, output_size: int, *, block_count: int = 1) -> None:
        super().__init__()
        self.block_count = block_count
        self.weight = nn.Parameter(torch.empty(input_size, block_count * output_size))
        self.bias = nn.Parameter(torch.zeros(output_size))
        self._initialize_parameters(input_size, output_size)

    def forward(self, adjacency: NormalizedAdjacency, features: NodeFeatures) -> Tensor:
        """Map `features` of shape (node_count, input_size) to shape (node_count, output_size)."""
        return self._aggregate_neighbors(adjacency, features @ self.weight).add_(self.bias)

    def _initialize_parameters(self, input_size: int, output_size: int) -> None:
        nn.init.xavier_uniform_(self.weight)

    def _aggregate_neighbors(self, adjacency: NormalizedAdjacency, projected: Tensor) -> Tensor:
        """Return the output without the bias, where `projected` is `X W`."""
        raise NotImplementedError


class GcnLayer(GraphLayer):
    """Graph convolution (Kipf and Welling, 2017): `S X W + b`."""

    def _aggregate_neighbors(self, adjacency: NormalizedAdjacency, projected: Tensor) -> Tensor:
        return adjacency.propagate_features(projected)


class SgcLayer(GraphLayer):
    """Simple graph convolution (Wu et al., 2019): `S^k X W + b`, where k is `hop_count`."""

    def __init__(self, input_size: int, output_size: int, hop_count: int = SGC_HOP_COUNT) -> None:
        super().__init__(input_size, output_size)
        self.hop_count = hop_count

    def _aggregate_neighbors(self, adjacency: NormalizedAdjacency, projected: Tensor) -> Tensor:
        result = projected
        for _ in range(self.hop_count):
            result = adjacency.propagate_features(result)
        return result


class SageLayer(GraphLayer):
    """GraphSAGE (Hamilton et al., 2017) with the "gcn" aggregator: `W (h_i + sum_j h_j) / (degree_i + 1) + b`."""

    def _initialize_parameters(self, input_size: int, output_size: int) -> None:
        nn.init.xavier_uniform_(self.weight, gain=math.sqrt(2))

    def _aggregate_neighbors(self, adjacency: NormalizedAdjacency, projected: Tensor) -> Tensor:
        return adjacency.average_neighbors_and_self(projected)


class GinLayer(GraphLayer):
    """Graph isomorphism layer (Xu et al., 2019) with the "mean" aggregator: `W (h_i + mean_j h_j) + b`."""

    def _initialize_parameters(self, input_size: int, output_size: int) -> None:
        bound = input_size**-0.5
        for parameter in (self.weight, self.bias):
            nn.init.uniform_(parameter, -bound, bound)

    def _aggregate_neighbors(self, adjacency: NormalizedAdjacency, projected: Tensor) -> Tensor:
        return projected + adjacency.average_neighbors(projected)


class TagcnLayer(GraphLayer):
    """Topology adaptive convolution (Du et al., 2017): `[X, S X, ..., S^k X] W + b`, where k is `hop_count`."""

    def __init__(self, input_size: int, output_size: int, hop_count: int = TAGCN_HOP_COUNT) -> None:
        super().__init__(input_size, output_size, block_count=hop_count + 1)
        self.hop_count = hop_count

    def _initialize_parameters(self, input_size: int, output_size: int) -> None:
        nn.init.normal_(self.weight, std=2 / math.sqrt(self.block_count * input_size + output_size))

    def _aggregate_neighbors(self, adjacency: NormalizedAdjacency, projected: Tensor) -> Tensor:
        # Horner's method for the polynomial in S.
        *lower_order_terms, result = projected.chunk(self.block_count, dim=1)
        for term in reversed(lower_order_terms):
            result = term + adjacency.propagate_features(result)
        return result


class GatLayer(GraphLayer):
    """Graph attention (Velickovic et al., 2018).

    Each head computes `sum_j softmax_j(LeakyReLU(a . W h_j + c . W h_i)) W h_j`, where j ranges over node i and
    its neighbors. The output is the concatenation of the heads, plus b.

    Parameters
    ----------
    input_size, output_size : int
    head_count : int
        Must divide `output_size`.
    negative_slope : float
        Slope of the LeakyReLU for negative inputs.

    Attributes
    ----------
    attention_source, attention_target : Parameter of shape (1, head_count, output_size // head_count)
        The vectors a and c of each head.
    """

    def __init__(
        self, input_size: int, output_size: int, head_count: int = 1, negative_slope: float = NEGATIVE_SLOPE
    ) -> None:
        super().__init__(input_size, output_size)
        self.head_count = head_count
        self.negative_slope = negative_slope
        shape = (1, head_count, output_size // head_count)
        self.attention_source = nn.Parameter(nn.init.xavier_normal_(torch.empty(shape), gain=math.sqrt(2)))
        self.attention_target = nn.Parameter(nn.init.xavier_normal_(torch.empty(shape), gain=math.sqrt(2)))

    def apply_attention(self, edges: AttentionEdges, sources: Tensor, targets: Tensor) -> Tensor:
        """Compute the concatenated heads, without the bias.

        Parameters
        ----------
        edges : AttentionEdges
        sources : Tensor of shape (source_count, output_size)
            `W h` for the columns of `edges`.
        targets : Tensor of shape (target_count, output_size)
            `W h` for the rows of `edges`.

        Returns
        -------
        Tensor of shape (target_count, output_size)
        """
        values = sources.unflatten(1, (self.head_count, -1))
        source_scores = (values * self.attention_source).sum(dim=2)
        target_scores = (targets.unflatten(1, (self.head_count, -1)) * self.attention_target).sum(dim=2)
        head_inputs = zip(source_scores.unbind(1), target_scores.unbind(1), values.unbind(1), strict=True)
        head_outputs = [compute_attention(edges, *inputs, self.negative_slope) for inputs in head_inputs]
        return torch.cat(head_outputs, dim=1)

    def _initialize_parameters(self, input_size: int, output_size: int) -> None:
        nn.init.xavier_normal_(self.weight, gain=math.sqrt(2))

    def _aggregate_neighbors(self, adjacency: NormalizedAdjacency, projected: Tensor) -> Tensor:
        return self.apply_attention(adjacency.attention_edges, projected, projected)
