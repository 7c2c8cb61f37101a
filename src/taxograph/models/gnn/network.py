"""A two-layer graph neural network."""

from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor, nn

from taxograph.models.gnn.adjacency_operator import NormalizedAdjacency
from taxograph.models.gnn.attention import NEGATIVE_SLOPE
from taxograph.models.gnn.layers import (
    SGC_HOP_COUNT,
    TAGCN_HOP_COUNT,
    GatLayer,
    GcnLayer,
    GinLayer,
    GraphLayer,
    NodeFeatures,
    SageLayer,
    SgcLayer,
    TagcnLayer,
)
from taxograph.models.torch_utils import export_state_dict, import_state_dict

GAT_HEAD_COUNT = 8


@dataclass(frozen=True)
class GnnArchitecture:
    """The hyperparameters that define the function of a `TwoLayerGnn`.

    Attributes
    ----------
    layer_type : {"gcn", "sgc", "sage", "gin", "tagcn", "gat"}
    input_size, hidden_size, class_count : int
        For "gat", the network rounds `hidden_size` up to a multiple of `gat_head_count`.
    dropout : float
        Dropout probability of the hidden features.
    gat_head_count : int
        Number of attention heads in the first layer. The second layer has one.
    gat_negative_slope : float
    sgc_hop_count, tagcn_hop_count : int
        Highest power of the normalized adjacency matrix in one layer.
    """

    layer_type: str
    input_size: int
    hidden_size: int
    class_count: int
    dropout: float
    gat_head_count: int = GAT_HEAD_COUNT
    gat_negative_slope: float = NEGATIVE_SLOPE
    sgc_hop_count: int = SGC_HOP_COUNT
    tagcn_hop_count: int = TAGCN_HOP_COUNT

    def to_state(self) -> dict[str, Any]:
        """Return the attributes as JSON values."""
        return {
            "layer_type": self.layer_type,
            "input_size": self.input_size,
            "hidden_size": self.hidden_size,
            "class_count": self.class_count,
            "dropout": self.dropout,
            "gat_head_count": self.gat_head_count,
            "gat_negative_slope": self.gat_negative_slope,
            "sgc_hop_count": self.sgc_hop_count,
            "tagcn_hop_count": self.tagcn_hop_count,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Restore an instance from the result of `to_state`."""
        return cls(
            layer_type=state["layer_type"],
            input_size=state["input_size"],
            hidden_size=state["hidden_size"],
            class_count=state["class_count"],
            dropout=state["dropout"],
            gat_head_count=state["gat_head_count"],
            gat_negative_slope=state["gat_negative_slope"],
            sgc_hop_count=state["sgc_hop_count"],
            tagcn_hop_count=state["tagcn_hop_count"],
        )


class TwoLayerGnn(nn.Module):
    """Two graph layers with a ReLU and dropout between them.

    `compute_hidden` is the expensive part and applies no dropout, so training and validation reuse one result.

    Parameters
    ----------
    architecture : GnnArchitecture

    Attributes
    ----------
    first_layer : GraphLayer
    second_layer : GraphLayer or None
        None for SGC, which is linear: its single layer propagates over several hops.
    """

    def __init__(self, architecture: GnnArchitecture) -> None:
        super().__init__()
        self.architecture = architecture
        self.first_layer: GraphLayer
        self.second_layer: GraphLayer | None = None
        if architecture.layer_type == "sgc":
            self.first_layer = self._build_layer(architecture.input_size, architecture.class_count)
            return
        hidden_size = architecture.hidden_size
        if architecture.layer_type == "gat":
            padding = -hidden_size % architecture.gat_head_count
            hidden_size += padding
        self.first_layer = self._build_layer(architecture.input_size, hidden_size, architecture.gat_head_count)
        self.second_layer = self._build_layer(hidden_size, architecture.class_count)

    @property
    def output_layer(self) -> GraphLayer:
        """The layer that computes the logits."""
        return self.first_layer if self.second_layer is None else self.second_layer

    def forward(self, adjacency: NormalizedAdjacency, features: NodeFeatures) -> Tensor:
        """Map `features` of shape (node_count, input_size) to logits of shape (node_count, class_count)."""
        return self.compute_logits(adjacency, self.compute_hidden(adjacency, features))

    def compute_hidden(self, adjacency: NormalizedAdjacency, features: NodeFeatures) -> Tensor:
        """Return the activations of the first layer, of shape (node_count, hidden_size); for SGC, the logits."""
        output = self._apply_layer(self.first_layer, adjacency, features)
        return output if self.second_layer is None else output.relu_()

    def compute_logits(self, adjacency: NormalizedAdjacency, hidden: Tensor, *, training: bool = False) -> Tensor:
        """Map `hidden`, a result of `compute_hidden`, to logits. Dropout is applied only if `training` is true."""
        if self.second_layer is None:
            return hidden
        if training:
            hidden = self.apply_dropout(hidden)
        return self._apply_layer(self.second_layer, adjacency, hidden)

    def apply_dropout(self, hidden: Tensor) -> Tensor:
        """Apply inverted dropout to `hidden`."""
        # Thresholding uniform samples is several times faster on a CPU than torch's Bernoulli sampling.
        probability = self.architecture.dropout
        return hidden * torch.rand_like(hidden).ge_(probability).div_(1 - probability)

    def to_state(self) -> dict[str, Any]:
        """Return the architecture and the parameters."""
        return {"architecture": self.architecture.to_state(), "parameters": export_state_dict(self)}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Restore a network on the CPU from the result of `to_state`, without changing torch's RNG state."""
        with torch.random.fork_rng([]):
            network = cls(GnnArchitecture.from_state(state["architecture"]))
        import_state_dict(network, state["parameters"])
        return network

    def _apply_layer(self, layer: GraphLayer, adjacency: NormalizedAdjacency, features: NodeFeatures) -> Tensor:
        """Return the output of `layer`. Another backend overrides only this method."""
        return layer(adjacency, features)

    def _build_layer(self, input_size: int, output_size: int, head_count: int = 1) -> GraphLayer:
        architecture = self.architecture
        match architecture.layer_type:
            case "gcn":
                return GcnLayer(input_size, output_size)
            case "sgc":
                return SgcLayer(input_size, output_size, architecture.sgc_hop_count)
            case "sage":
                return SageLayer(input_size, output_size)
            case "gin":
                return GinLayer(input_size, output_size)
            case "tagcn":
                return TagcnLayer(input_size, output_size, architecture.tagcn_hop_count)
            case "gat":
                return GatLayer(input_size, output_size, head_count, architecture.gat_negative_slope)
        raise ValueError(f"Unknown layer_type {architecture.layer_type!r}.")
