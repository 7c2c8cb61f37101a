"""Graph attention as sparse products, which allocate no tensor of shape (edge_count, feature_count)."""

from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch.nn.functional import leaky_relu, pad

from taxograph.models.gnn.sparse_ops import CsrOperator

NEGATIVE_SLOPE = 0.2


class AttentionEdges(CsrOperator):
    """The edges over which attention is computed.

    Parameters
    ----------
    multiplicities : csr_array of shape (target_count, source_count)
        An entry of n represents n parallel edges from identical source nodes. No row may be empty.
    device : torch.device
    """

    def __init__(self, multiplicities: sp.csr_array, device: torch.device) -> None:
        super().__init__(multiplicities, device)
        self.multiplicities = multiplicities
        row_lengths = np.diff(multiplicities.indptr)
        self.row_indices = self._to_index_tensor(np.repeat(np.arange(multiplicities.shape[0]), row_lengths))

    @cached_property
    def transposed(self) -> AttentionEdges:
        return AttentionEdges(self.multiplicities.T.tocsr(), self.device)

    def gather_rows(self, row_values: Tensor) -> Tensor:
        """Return, for each edge, the element of `row_values` at the row index of the edge."""
        return row_values.index_select(0, self.row_indices)

    def gather_columns(self, column_values: Tensor) -> Tensor:
        """Return, for each edge, the element of `column_values` at the column index of the edge."""
        return column_values.index_select(0, self.column_indices)

    def sum_neighbors(self, edge_weights: Tensor, features: Tensor) -> Tensor:
        """Sum the `features` of each row's columns, weighted by `edge_weights` times the multiplicities."""
        return self.matmul(features, edge_weights * self.values)


def compute_attention(
    edges: AttentionEdges,
    source_scores: Tensor,
    target_scores: Tensor,
    values: Tensor,
    negative_slope: float = NEGATIVE_SLOPE,
) -> Tensor:
    """Compute one head: `output_i = sum_j softmax_j(LeakyReLU(source_scores_j + target_scores_i)) values_j`.

    Parameters
    ----------
    edges : AttentionEdges
    source_scores : Tensor of shape (source_count,)
    target_scores : Tensor of shape (target_count,)
    values : Tensor of shape (source_count, feature_count)
    negative_slope : float
        Slope of the LeakyReLU for negative inputs.

    Returns
    -------
    Tensor of shape (target_count, feature_count)
    """
    inputs = (tensor.to(edges.device).contiguous() for tensor in (source_scores, target_scores, values))
    return _Attention.apply(edges, negative_slope, *inputs).to(values.device)


class _Attention(torch.autograd.Function):
    """Saves only per-node tensors, and recomputes the edge weights in the backward pass."""

    @staticmethod
    def forward(
        context: Any,
        edges: AttentionEdges,
        negative_slope: float,
        source_scores: Tensor,
        target_scores: Tensor,
        values: Tensor,
    ) -> Tensor:
        scores = leaky_relu(edges.gather_columns(source_scores) + edges.gather_rows(target_scores), negative_slope)
        max_scores = torch.segment_reduce(scores, "max", offsets=edges.row_offsets)
        # The column of ones accumulates the softmax denominator.
        sums = edges.sum_neighbors((scores - edges.gather_rows(max_scores)).exp(), _append_ones_column(values))
        output = sums[:, :-1] / sums[:, -1:]
        log_normalizers = max_scores + sums[:, -1].log()
        context.edges = edges
        context.negative_slope = negative_slope
        context.save_for_backward(source_scores, target_scores, values, output, log_normalizers)
        return output

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, None, Tensor, Tensor, Tensor]:
        # The gradient of the score of edge (i, j) is weight * slope * gradient_i . (values_j - output_i), which equals
        # weight * slope * (augmented_gradient_i . augmented_values_j). Its sums over i and over j are sparse products.
        source_scores, target_scores, values, output, log_normalizers = context.saved_tensors
        augmented_gradient = torch.cat([gradient, -(gradient * output).sum(dim=1, keepdim=True)], dim=1)
        augmented_values = _append_ones_column(values)

        edges = context.edges
        _, scaled_weights = _compute_edge_weights(
            edges.gather_columns(source_scores) + edges.gather_rows(target_scores),
            edges.gather_rows(log_normalizers),
            context.negative_slope,
        )
        target_gradient = (augmented_gradient * edges.sum_neighbors(scaled_weights, augmented_values)).sum(dim=1)

        transposed = edges.transposed
        weights, scaled_weights = _compute_edge_weights(
            transposed.gather_rows(source_scores) + transposed.gather_columns(target_scores),
            transposed.gather_columns(log_normalizers),
            context.negative_slope,
        )
        source_gradient = (augmented_values * transposed.sum_neighbors(scaled_weights, augmented_gradient)).sum(dim=1)
        values_gradient = transposed.sum_neighbors(weights, gradient)
        return None, None, source_gradient, target_gradient, values_gradient


def _compute_edge_weights(scores: Tensor, log_normalizers: Tensor, negative_slope: float) -> tuple[Tensor, Tensor]:
    """Return the softmax weights, and their product with the derivative of the LeakyReLU at `scores`."""
    weights = (leaky_relu(scores, negative_slope) - log_normalizers).exp()
    return weights, torch.where(scores > 0, weights, negative_slope * weights)


def _append_ones_column(values: Tensor) -> Tensor:
    return pad(values, (0, 1), value=1.0)
