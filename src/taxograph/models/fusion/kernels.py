"""Kernels over document views, and kernel expansions: functions of the form kernel(x, basis) @ coefficients."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import scipy.linalg

from taxograph.features.neighbors import Vectors, iter_product_blocks
from taxograph.features.views import Views

# A Gaussian expansion with more than MAX_BASIS_SIZE basis vectors is projected onto LANDMARK_COUNT of them.
LANDMARK_COUNT = 8000
# With three or more ridge blocks, each block exceeds LANDMARK_COUNT, so the last block always triggers a projection.
MAX_BASIS_SIZE = 2 * LANDMARK_COUNT
# Added to the diagonal of the landmarks' kernel matrix to keep it positive definite.
JITTER = 0.01


@dataclass(frozen=True)
class KernelExpansion:
    """The function kernel(x, basis) @ coefficients on one view.

    Attributes
    ----------
    view_name : str
        The view that supplies x.
    gamma : float
        See `Kernel`.
    coefficients : ndarray of shape (basis_size, column_count)
        Dual coefficients. A linear kernel has primal ones instead, of shape (feature_count, column_count).
    basis : ndarray of shape (basis_size, feature_count) or None
        None for a linear kernel.
    """

    view_name: str
    gamma: float
    coefficients: np.ndarray
    basis: np.ndarray | None = None

    def compute_scores(self, queries: Vectors) -> np.ndarray:
        """Evaluate the function at each row of `queries`. The result has shape (query_count, column_count)."""
        if self.basis is None:
            return queries @ self.coefficients
        blocks = iter_product_blocks(queries, self.basis)
        return np.concatenate([apply_kernel(cosines, self.gamma) @ self.coefficients for _, cosines in blocks])

    def add_expansion(self, other: KernelExpansion) -> Self:
        """Return the sum of this function and `other`, which has the same kernel."""
        if self.basis is None or other.basis is None:
            return replace(self, coefficients=self.coefficients + other.coefficients)
        coefficients = np.vstack([self.coefficients, other.coefficients])
        return replace(self, coefficients=coefficients, basis=np.vstack([self.basis, other.basis]))

    def select_first_columns(self, column_count: int) -> Self:
        """Return a copy with only the first `column_count` output columns."""
        return replace(self, coefficients=self.coefficients[:, :column_count].copy())

    def to_state(self) -> dict[str, Any]:
        """Return the stored representation."""
        return {
            "view_name": self.view_name,
            "gamma": self.gamma,
            "coefficients": self.coefficients,
            "basis": self.basis,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Restore an instance from the result of `to_state`."""
        return cls(state["view_name"], state["gamma"], state["coefficients"], state["basis"])


@dataclass(frozen=True)
class Kernel:
    """A linear or Gaussian kernel on the unit-length vectors of one view.

    Attributes
    ----------
    view_name : str
        The view that supplies the vectors.
    prior_weight : float
        Median of the log-normal prior on the kernel's weight, before the weights are normalized to sum to 1.
    gamma : float
        0 selects the linear kernel (the cosine), and a positive value the Gaussian kernel exp(gamma * (cosine - 1)).
    """

    view_name: str
    prior_weight: float
    gamma: float = 0.0

    def add_to_matrix(self, matrix: np.ndarray, vectors: Vectors, weight: float) -> None:
        """Add `weight` times the kernel matrix of `vectors` to the lower triangle of `matrix`, in place.

        `matrix` has shape (row_count, row_count). Its upper triangle is undefined afterward.
        """
        for rows, cosines in iter_product_blocks(vectors, vectors, lower=True):
            values = apply_kernel(cosines, self.gamma)
            values *= weight
            matrix[rows, : rows.stop] += values

    def extend_expansion(
        self, expansion: KernelExpansion | None, basis: Vectors, coefficients: np.ndarray
    ) -> KernelExpansion:
        """Return the sum of `expansion` and the function kernel(x, basis) @ coefficients.

        Parameters
        ----------
        expansion : KernelExpansion or None
            None is the zero function.
        basis : Vectors of shape (basis_size, feature_count)
            Must be dense for a Gaussian kernel.
        coefficients : ndarray of shape (basis_size, column_count)
            Dual coefficients.
        """
        if not self.gamma:
            primal_coefficients = basis.T @ coefficients
            if expansion is not None:
                primal_coefficients += expansion.coefficients
            return KernelExpansion(self.view_name, self.gamma, primal_coefficients)
        if expansion is not None:
            assert expansion.basis is not None
            basis = np.vstack([expansion.basis, basis])
            coefficients = np.vstack([expansion.coefficients, coefficients])
        if len(coefficients) <= MAX_BASIS_SIZE:
            return KernelExpansion(self.view_name, self.gamma, coefficients, basis)
        return self._project_onto_landmarks(basis, coefficients)

    def _project_onto_landmarks(self, basis: np.ndarray, coefficients: np.ndarray) -> KernelExpansion:
        """Nyström approximation: interpolate the function at the landmarks. This keeps the total cost linear."""
        # The canonical order is a hash order, so a prefix is a random sample.
        landmarks = basis[:LANDMARK_COUNT].copy()
        remainder = KernelExpansion(self.view_name, self.gamma, coefficients[LANDMARK_COUNT:], basis[LANDMARK_COUNT:])
        values = remainder.compute_scores(landmarks)
        matrix = JITTER * np.eye(LANDMARK_COUNT, dtype=np.float32)
        self.add_to_matrix(matrix, landmarks, 1.0)
        correction = scipy.linalg.solve(matrix, values, lower=True, overwrite_a=True, assume_a="pos")
        return KernelExpansion(self.view_name, self.gamma, coefficients[:LANDMARK_COUNT] + correction, landmarks)


def apply_kernel(cosines: np.ndarray, gamma: float) -> np.ndarray:
    """Convert `cosines` to kernel values in place, which avoids copying a large block."""
    if gamma:
        cosines -= 1
        cosines *= gamma
        np.exp(cosines, out=cosines)
    return cosines


# The keys are public: they appear in `FusionClassifier.weights_`.
KERNELS = {
    "words": Kernel("words", 0.1),
    "characters": Kernel("characters", 0.15),
    "embedding": Kernel("embedding", 0.35, gamma=1.0),
    "embedding, close": Kernel("embedding", 0.05, gamma=3.0),
    "title": Kernel("title", 0.2, gamma=1.0),
    "title characters": Kernel("title characters", 0.1),
    "categories": Kernel("categories", 0.05),
    "keywords": Kernel("keywords", 0.05),
    "authors": Kernel("authors", 0.02),
}


def list_kernel_names(views: Views) -> list[str]:
    """Return the keys of `KERNELS` whose view is in `views`."""
    return [name for name, kernel in KERNELS.items() if kernel.view_name in views]
