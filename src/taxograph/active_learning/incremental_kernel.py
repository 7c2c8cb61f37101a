"""A weighted sum of kernels between the documents of one corpus and a changing set of examples."""

from collections.abc import Iterable

import numpy as np
import scipy.sparse as sp
lazy from sklearn.preprocessing import normalize

from taxograph.feature_store import FeatureStore
from taxograph.features.neighbors import Vectors, iter_product_blocks
from taxograph.features.tfidf import keep_top_k_per_row
from taxograph.features.views import Views
from taxograph.models.fusion.kernels import Kernel, apply_kernel

# Each update reads every stored entry of every view once, so larger sparse views are pruned to this size.
MAX_VIEW_ENTRY_COUNT = 8_000_000


def get_pruned_view(feature_store: FeatureStore, name: str, max_term_count: int | None = None) -> Vectors:
    """Return the unit-length vectors of the view `name`.

    Each row of a sparse view retains its largest weights: at most `max_term_count`, and fewer if the view is large.
    """
    vectors = feature_store.get_view(name).vectors
    if isinstance(vectors, np.ndarray):
        return vectors
    term_count = max_term_count or vectors.shape[1]
    if vectors.nnz > MAX_VIEW_ENTRY_COUNT:
        term_count = min(term_count, max(MAX_VIEW_ENTRY_COUNT // vectors.shape[0], 1))
    if term_count >= vectors.shape[1]:
        return vectors
    key = ("pruned view", name, term_count)
    return feature_store.get_or_compute(key, lambda: normalize(keep_top_k_per_row(vectors, term_count), copy=False))


def append_rows(views: Views, extra_views: Views) -> Views:
    """Return `views` with the rows of `extra_views` appended to each matrix."""
    stacked_views: Views = {}
    for name, vectors in views.items():
        blocks = [vectors, extra_views[name]]
        stacked_views[name] = np.vstack(blocks) if isinstance(vectors, np.ndarray) else sp.vstack(blocks, format="csr")
    return stacked_views


class CorpusKernel:
    """The kernel between all rows of `views` and the examples, which are rows that occupy numbered slots.

    Linear kernels are evaluated in the primal form, which needs no memory per example. The other kernels have no
    primal form, so each slot caches one float32 value per row.

    Parameters
    ----------
    views : Views
        By view name, vectors of shape (row_count, feature_count).
    weighted_kernels : iterable of (Kernel, float)
        The kernels and their weights.
    constant : float
        The value of the constant kernel, which provides a regularized intercept.
    max_slot_count : int
        The maximum number of examples.

    Attributes
    ----------
    row_count : int
    example_rows : ndarray of shape (slot_count,)
        The row in each slot that has been used. A free slot retains its last row, and must have a zero coefficient.
    """

    def __init__(
        self, views: Views, weighted_kernels: Iterable[tuple[Kernel, float]], constant: float, max_slot_count: int
    ) -> None:
        self.row_count = next(iter(views.values())).shape[0]
        self.example_rows = np.empty(0, int)
        self._views = views
        self._weighted_kernels = list(weighted_kernels)
        self._constant = constant
        self._linear_weights = {
            kernel.view_name: weight for kernel, weight in self._weighted_kernels if not kernel.gamma
        }
        self._gaussian_kernels = [(kernel, weight) for kernel, weight in self._weighted_kernels if kernel.gamma]
        self._example_vectors: Views = {}
        # The operating system commits the pages of a slot when it is first written.
        cached_row_count = self.row_count if self._gaussian_kernels else 0
        self._gaussian_values = np.zeros((min(max_slot_count, self.row_count), cached_row_count), np.float32)

    def set_examples(self, rows: np.ndarray) -> np.ndarray:
        """Replace all examples by `rows`, and return their kernel matrix, of shape (len(rows), len(rows))."""
        self._set_example_rows(rows.copy())
        matrix = np.full((len(rows), len(rows)), self._constant, np.float32)
        if len(rows):
            self._cache_gaussian_values(slice(0, len(rows)))
            for kernel, weight in self._weighted_kernels:
                kernel.add_to_matrix(matrix, self._views[kernel.view_name][rows], weight)
        return np.tril(matrix) + np.tril(matrix, -1).T

    def set_example(self, slot: int, row: int) -> np.ndarray:
        """Put `row` in `slot`, which is at most slot_count, and return its kernel value with each slot."""
        self._set_example_rows(np.concatenate([self.example_rows[:slot], [row], self.example_rows[slot + 1 :]]))
        values = np.full(len(self.example_rows), self._constant, np.float32)
        if self._gaussian_kernels:
            self._cache_gaussian_values(slice(slot, slot + 1))
            values += self._gaussian_values[slot, self.example_rows]
        for name, weight in self._linear_weights.items():
            values += weight * (self._example_vectors[name] @ _get_dense_row(self._views[name], row))
        return values

    def compute_scores(self, coefficients: np.ndarray) -> np.ndarray:
        """Return kernel(rows, examples) @ `coefficients`, whose first dimension has one entry per slot."""
        coefficients = coefficients.astype(np.float32)
        scores = np.full((self.row_count, *coefficients.shape[1:]), self._constant * coefficients.sum(axis=0))
        if self._gaussian_kernels:
            scores += self._gaussian_values[: len(coefficients)].T @ coefficients
        for name, weight in self._linear_weights.items():
            primal_coefficients = self._example_vectors[name].T @ (weight * coefficients)
            scores += self._views[name] @ primal_coefficients
        return scores

    def get_example_vectors(self, view_name: str) -> Vectors:
        """Return the vector of each slot in a view. Raises KeyError unless the view has a linear kernel."""
        return self._example_vectors[view_name]

    def _set_example_rows(self, rows: np.ndarray) -> None:
        self.example_rows = rows
        self._example_vectors = {name: self._views[name][rows] for name in self._linear_weights}

    def _cache_gaussian_values(self, slots: slice) -> None:
        values = self._gaussian_values[slots]
        values[:] = 0
        for name in dict.fromkeys(kernel.view_name for kernel, _ in self._gaussian_kernels):
            vectors = self._views[name]
            example_rows = self.example_rows[slots]
            for block_rows, cosines in iter_product_blocks(vectors[example_rows], vectors):
                for kernel, weight in self._gaussian_kernels:
                    if kernel.view_name == name:
                        values[block_rows] += weight * apply_kernel(cosines.copy(), kernel.gamma)


def _get_dense_row(vectors: Vectors, row: int) -> np.ndarray:
    if isinstance(vectors, np.ndarray):
        return vectors[row]
    # Indexing a csr_array costs more than the product that this row is used in.
    entries = slice(vectors.indptr[row], vectors.indptr[row + 1])
    columns = vectors.indices[entries]
    dense_row = np.zeros(vectors.shape[1], vectors.dtype)
    dense_row[columns] = vectors.data[entries]
    return dense_row
