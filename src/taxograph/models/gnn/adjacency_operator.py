"""The normalized adjacency matrix as an operator on tensors. Layers access the graph only through it."""

from functools import cached_property

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from taxograph.graphs.graph import Graph
from taxograph.models.gnn.attention import AttentionEdges
from taxograph.models.gnn.sparse_ops import DeviceMatrix
from taxograph.utils.exceptions import InputError

# Below this node count, one product with the materialized matrix is faster than three with its factors.
MIN_NODES_TO_FACTORIZE = 1000
# Attention weights differ by edge, so attention needs the materialized matrix.
MAX_ATTENTION_EDGES = 50_000_000
# A node with a degree up to this value is treated as isolated.
DEGREE_EPSILON = 1e-9


class NormalizedAdjacency:
    """The operator `S = D^-1/2 (A + I) D^-1/2`, where A is the adjacency matrix and D holds the degrees of A + I.

    For a large graph with groups, S is applied as three factors and a diagonal correction.
    Every method maps `features` of shape (node_count, feature_count), X in the formulas, to the same shape.

    Parameters
    ----------
    graph : Graph
    device : torch.device
    symmetric : bool
        Whether A is symmetric. Pass False for a graph with query nodes.
    """

    def __init__(self, graph: Graph, device: torch.device, *, symmetric: bool = True) -> None:
        self.graph = graph
        self.device = device
        degrees = graph.compute_degrees()
        self._degrees_with_self = self._to_column_tensor(degrees + 1)
        self._sqrt_degrees_with_self = self._to_column_tensor((degrees + 1) ** 0.5)
        self._inverse_degrees = self._to_column_tensor(1 / np.where(degrees > DEGREE_EPSILON, degrees, np.inf))
        self._scaling = sp.diags_array(((degrees + 1) ** -0.5).astype(np.float32))
        self._diagonal_correction: Tensor | None = None
        if graph.groups is None or graph.node_count < MIN_NODES_TO_FACTORIZE:
            self._factors = [DeviceMatrix(self._materialize_adjacency(), device, symmetric=symmetric)]
        else:
            scaled_membership = (self._scaling @ graph.to_membership_matrix()).tocsr()
            self._factors = [
                DeviceMatrix(scaled_membership.T.tocsr(), device),
                DeviceMatrix(graph.group_adjacency, device, symmetric=symmetric),
                DeviceMatrix(scaled_membership, device),
            ]
            self._diagonal_correction = self._to_column_tensor((1 - graph.get_group_self_loops()) / (degrees + 1))

    def propagate_features(self, features: Tensor) -> Tensor:
        """Compute `S X`."""
        result = features
        for factor in self._factors:
            result = factor @ result
        if self._diagonal_correction is None:
            return result
        return result.addcmul_(self._diagonal_correction, features)

    def average_neighbors_and_self(self, features: Tensor) -> Tensor:
        """Compute `D^-1 (A + I) X`."""
        return self.propagate_features(features * self._sqrt_degrees_with_self) / self._sqrt_degrees_with_self

    def average_neighbors(self, features: Tensor) -> Tensor:
        """Compute the edge-weighted mean over the neighbors of each node, which is zero for an isolated node."""
        neighbor_sums = self.average_neighbors_and_self(features) * self._degrees_with_self - features
        return neighbor_sums * self._inverse_degrees

    @cached_property
    def attention_edges(self) -> AttentionEdges:
        """The unweighted edges of A + I.

        Dropped edges count as additional self-loops. This is exact if both endpoints have zero input features,
        as word nodes do in BertGAT.
        """
        graph = self.graph
        if graph.edge_count > MAX_ATTENTION_EDGES:
            raise InputError(
                f"The {graph.graph_type} graph has {graph.edge_count:,} edges, and attention supports at most "
                f"{MAX_ATTENTION_EDGES:,}. {graph.format_size_hint()} Or use the model gcn."
            )
        self_loop_counts = np.ones(graph.node_count, np.float32)
        if graph.dropped_degree is not None:
            self_loop_counts = 1 + graph.dropped_degree
        multiplicities = graph.to_adjacency_matrix().sign() + sp.diags_array(self_loop_counts)
        return AttentionEdges(multiplicities.tocsr(), self.device)

    def to_csr(self) -> sp.csr_array:
        """Return S as a sparse matrix of shape (node_count, node_count)."""
        return self._factors[0].csr if self._diagonal_correction is None else self._materialize_adjacency()

    def _materialize_adjacency(self) -> sp.csr_array:
        with_self_loops = self.graph.to_adjacency_matrix() + sp.eye_array(self.graph.node_count, dtype=np.float32)
        return (self._scaling @ with_self_loops @ self._scaling).tocsr()

    def _to_column_tensor(self, values: np.ndarray) -> Tensor:
        return torch.tensor(values[:, None], dtype=torch.float32, device=self.device)
