"""Products of a constant SciPy matrix and a torch tensor, on any device."""

from functools import cached_property, reduce
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

# A matrix is stored in dense format if it meets both limits.
MIN_DENSITY_FOR_DENSE = 0.1
MAX_DENSE_ELEMENTS = 50_000_000
# One GPU thread sums one row, so long rows (frequent words) are split into segments of at most this many entries.
MAX_SEGMENT_LENGTH_BY_DEVICE = {"cuda": 128}
# On a CPU, rows are shuffled if the matrix has this many stored entries in total and per row.
MIN_ENTRIES_TO_SHUFFLE = 500_000
MIN_MEAN_ROW_LENGTH_TO_SHUFFLE = 30
# On a CPU, the transposed product uses row blocks if a block has this many stored entries per column on average.
ROWS_PER_BLOCK = 32_768
MIN_BLOCK_ENTRIES_PER_COLUMN = 16


class CsrOperator:
    """A CSR matrix that multiplies through `embedding_bag`.

    This is faster than torch's sparse kernels, and deterministic on CUDA.

    Parameters
    ----------
    matrix : csr_array of shape (row_count, column_count)
    device : torch.device
        For any device type other than CUDA, the product is computed on the CPU.
    """

    def __init__(self, matrix: sp.csr_array, device: torch.device) -> None:
        self.device = device if device.type == "cuda" else torch.device("cpu")
        self.row_offsets = self._to_index_tensor(matrix.indptr)
        self.column_indices = self._to_index_tensor(matrix.indices)
        self.values = torch.tensor(matrix.data, dtype=torch.float32, device=self.device)
        self._segments: tuple[Tensor, Tensor, Tensor] | None = None
        if self.device.type in MAX_SEGMENT_LENGTH_BY_DEVICE and matrix.nnz:
            max_length = MAX_SEGMENT_LENGTH_BY_DEVICE[self.device.type]
            segment_offsets = np.union1d(matrix.indptr, np.arange(0, matrix.nnz, max_length))
            segment_indices = np.arange(len(segment_offsets) - 1)
            first_segment_of_row = np.searchsorted(segment_offsets, matrix.indptr)
            self._segments = (
                self._to_index_tensor(segment_offsets),
                self._to_index_tensor(segment_indices),
                self._to_index_tensor(first_segment_of_row),
            )

    def matmul(self, dense: Tensor, values: Tensor | None = None) -> Tensor:
        """Compute `matrix @ dense` without gradients.

        Parameters
        ----------
        dense : Tensor of shape (column_count, feature_count)
        values : Tensor of shape (entry_count,), optional
            Replaces the stored values of the matrix in this product.

        Returns
        -------
        Tensor of shape (row_count, feature_count)
        """
        if values is None:
            values = self.values
        table = dense.detach().to(self.device).contiguous()
        if self._segments is None:
            return _sum_rows(table, self.column_indices, self.row_offsets, values).to(dense.device)
        segment_offsets, segment_indices, first_segment_of_row = self._segments
        segment_sums = _sum_rows(table, self.column_indices, segment_offsets, values)
        return _sum_rows(segment_sums, segment_indices, first_segment_of_row, None)

    def _to_index_tensor(self, indices: np.ndarray) -> Tensor:
        return torch.tensor(indices, dtype=torch.int32, device=self.device)


class LoadBalancedCsrOperator:
    """A `CsrOperator` that shuffles the rows of a large `matrix` to balance the load of CPU threads.

    Each thread gets a contiguous range with the same number of rows, and long rows tend to be adjacent.
    """

    def __init__(self, matrix: sp.csr_array, device: torch.device) -> None:
        row_count = matrix.shape[0]
        min_entry_count = max(MIN_ENTRIES_TO_SHUFFLE, MIN_MEAN_ROW_LENGTH_TO_SHUFFLE * row_count)
        self._inverse_permutation: Tensor | None = None
        if device.type == "cpu" and matrix.nnz >= min_entry_count:
            permutation = np.random.default_rng(0).permutation(row_count)
            matrix = matrix[permutation]
            self._inverse_permutation = torch.tensor(permutation.argsort())
        self._operator = CsrOperator(matrix, device)

    def matmul(self, dense: Tensor) -> Tensor:
        """Compute `matrix @ dense` without gradients, in the original row order."""
        product = self._operator.matmul(dense)
        if self._inverse_permutation is None:
            return product
        return product.index_select(0, self._inverse_permutation)


class DeviceMatrix:
    """A constant matrix for which `matrix @ tensor` is differentiable with respect to the tensor.

    Parameters
    ----------
    csr : csr_array of shape (row_count, column_count)
    device : torch.device
    symmetric : bool
        Whether `csr` equals its transpose. If so, the backward pass reuses the forward operator.

    Attributes
    ----------
    dense : Tensor of shape (row_count, column_count) or None
        The dense copy, if the matrix is small and dense enough for the dense product to be faster.
    """

    def __init__(self, csr: sp.csr_array, device: torch.device, *, symmetric: bool = False) -> None:
        self.csr = csr
        self.device = device
        self.symmetric = symmetric
        self.shape = csr.shape
        self.dense: Tensor | None = None
        element_count = csr.shape[0] * csr.shape[1]
        if element_count <= MAX_DENSE_ELEMENTS and csr.nnz >= MIN_DENSITY_FOR_DENSE * element_count:
            self.dense = torch.tensor(csr.toarray(), dtype=torch.float32, device=device)

    def __matmul__(self, other: Tensor) -> Tensor:
        return _SparseProduct.apply(self, other) if self.dense is None else self.dense @ other

    @cached_property
    def forward_operator(self) -> LoadBalancedCsrOperator:
        return LoadBalancedCsrOperator(self.csr, self.device)

    def multiply_transposed(self, dense: Tensor) -> Tensor:
        """Compute `csr.T @ dense` without gradients, for `dense` of shape (row_count, feature_count)."""
        block_products = (operator.matmul(dense[rows]) for rows, operator in self._transposed_blocks)
        return reduce(Tensor.add_, block_products)

    @cached_property
    def _transposed_blocks(self) -> list[tuple[slice, LoadBalancedCsrOperator | CsrOperator]]:
        """Row blocks and their transposes.

        A block reads a slice of the operand that fits in the CPU cache, but allocates a separate full-size product.
        """
        if self.symmetric:
            return [(slice(None), self.forward_operator)]
        row_count, column_count = self.shape
        has_dense_blocks = self.csr.nnz * ROWS_PER_BLOCK >= MIN_BLOCK_ENTRIES_PER_COLUMN * column_count * row_count
        block_size = ROWS_PER_BLOCK if self.device.type == "cpu" and has_dense_blocks else row_count
        blocks = [slice(start, start + block_size) for start in range(0, row_count, block_size)]
        return [(rows, CsrOperator(self.csr[rows].T.tocsr(), self.device)) for rows in blocks]


class _SparseProduct(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, matrix: DeviceMatrix, dense: Tensor) -> Tensor:
        context.matrix = matrix
        return matrix.forward_operator.matmul(dense)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor]:
        return None, context.matrix.multiply_transposed(gradient)


def _sum_rows(table: Tensor, indices: Tensor, offsets: Tensor, weights: Tensor | None) -> Tensor:
    return embedding_bag(indices, table, offsets, mode="sum", per_sample_weights=weights, include_last_offset=True)
