"""Kernel ridge regression with exact rank-one updates."""

import numpy as np
from scipy.linalg.blas import dger

from taxograph.active_learning.incremental_kernel import CorpusKernel
from taxograph.models.fusion.kernel_ridge import invert_matrix

# The arrays over slots grow by this many entries at a time.
SLOT_INCREMENT = 64


class IncrementalRidge:
    """Kernel ridge regression whose examples can be added, changed and removed in quadratic time.

    With the examples' kernel matrix K, penalties p and targets Y, the state is G = inverse(K + diag(p)) and the
    coefficients A = G Y. Each update adds a rank-one term to G, to A and to `scores`. Free slots are zero in G and A.

    Parameters
    ----------
    kernel : CorpusKernel
    rows : ndarray of shape (example_count,)
        The initial examples, as distinct rows of `kernel`.
    targets : ndarray of shape (example_count, column_count)
    penalties : ndarray of shape (example_count,)
        Positive values: the inverse weight of each example.

    Attributes
    ----------
    scores : ndarray of shape (row_count, column_count)
        The regression function at every row of `kernel`.
    slots : ndarray of shape (row_count,)
        The slot of each row, or -1 if it is not an example.
    """

    def __init__(self, kernel: CorpusKernel, rows: np.ndarray, targets: np.ndarray, penalties: np.ndarray) -> None:
        self.slots = np.full(kernel.row_count, -1)
        self.slots[rows] = np.arange(len(rows))
        self._kernel = kernel
        self._free_slots: list[int] = []
        self._kernel_matrix = kernel.set_examples(rows)
        self._targets = targets.astype(np.float64)
        self._penalties = penalties.astype(np.float64)
        self._solve_system()

    def set_penalties(self, rows: np.ndarray, penalties: np.ndarray) -> None:
        """Change the `penalties` of the examples `rows`. This takes cubic time, and discards accumulated rounding."""
        self._penalties[self.slots[rows]] = penalties
        self._solve_system()

    def add_columns(self, count: int) -> None:
        """Append `count` output columns, in which the target of every example is 0."""
        padding = ((0, 0), (0, count))
        self._targets = np.pad(self._targets, padding)
        self._coefficients: np.ndarray = np.pad(self._coefficients, padding)
        self.scores: np.ndarray = np.pad(self.scores, padding)

    def set_example(self, row: int, target: np.ndarray, penalty: float) -> None:
        """Add the example `row`, or change it. `target` has shape (column_count,)."""
        if self.slots[row] < 0:
            self._add_example(row, target, penalty)
        else:
            self._update_example(self.slots[row], target, penalty)
        slot = self.slots[row]
        self._targets[slot] = target
        self._penalties[slot] = penalty

    def remove_example(self, row: int) -> None:
        """Remove the example `row`. This is the limit of an infinite penalty."""
        slot = self.slots[row]
        direction = self._inverse[:, slot].copy()
        self._apply_update(direction, -1 / direction[slot], -self._coefficients[slot] / direction[slot])
        self._inverse[slot] = 0
        self._inverse[:, slot] = 0
        self._coefficients[slot] = 0
        self.slots[row] = -1
        self._free_slots.append(slot)

    def compute_leave_one_out_scores(self, rows: np.ndarray) -> np.ndarray:
        """Return the score of each of `rows` in the fit without it, of shape (len(rows), column_count)."""
        scores = self.scores[rows]
        is_example = self.slots[rows] >= 0
        slots = self.slots[rows][is_example]
        diagonal = self._inverse.diagonal()[slots]
        scores[is_example] = self._targets[slots] - self._coefficients[slots] / diagonal[:, None]
        return scores

    def compute_subset_scores(self, rows: np.ndarray, training_rows: np.ndarray) -> np.ndarray:
        """Return the leave-one-out scores of the examples `rows` in a fit on the examples `training_rows` alone."""
        slots, training_slots = self.slots[rows], self.slots[training_rows]
        training_block = np.ix_(training_slots, training_slots)
        inverse = invert_matrix(self._kernel_matrix[training_block] + np.diag(self._penalties[training_slots]))
        targets = self._targets[training_slots]
        coefficients = inverse @ targets
        scores = self._kernel_matrix[:, training_slots] @ coefficients
        scores[training_slots] = targets - coefficients / inverse.diagonal()[:, None]
        return scores[slots]

    def compute_feature_weights(self, view_name: str, column_weights: np.ndarray, row: int) -> np.ndarray:
        """Return the weights of a linear view in `scores @ column_weights` without the example `row`, up to scale."""
        coefficients = self._coefficients @ column_weights
        if (slot := self.slots[row]) >= 0:
            coefficients -= self._inverse[slot] * coefficients[slot] / self._inverse[slot, slot]
        slot_count = len(self._kernel.example_rows)
        return self._kernel.get_example_vectors(view_name).T @ coefficients[:slot_count].astype(np.float32)

    def _solve_system(self) -> None:
        slots = np.sort(self.slots[self.slots >= 0])
        block = np.ix_(slots, slots)
        self._inverse = np.zeros(self._kernel_matrix.shape)
        if len(slots):
            self._inverse[block] = invert_matrix(self._kernel_matrix[block] + np.diag(self._penalties[slots]))
        self._coefficients = self._inverse @ self._targets
        slot_count = len(self._kernel.example_rows)
        self.scores = self._kernel.compute_scores(self._coefficients[:slot_count])

    def _add_example(self, row: int, target: np.ndarray, penalty: float) -> None:
        slot = self._free_slots.pop() if self._free_slots else len(self._kernel.example_rows)
        if slot == len(self._inverse):
            self._add_slots()
        self.slots[row] = slot
        values = self._kernel.set_example(slot, row)
        self._kernel_matrix[slot, : len(values)] = values
        self._kernel_matrix[: len(values), slot] = values
        column = self._kernel_matrix[slot].astype(np.float64)
        direction = -(self._inverse @ column)
        schur_complement = column[slot] + penalty + column @ direction
        direction[slot] = 1
        residual = target - column @ self._coefficients
        self._apply_update(direction, 1 / schur_complement, residual / schur_complement)

    def _update_example(self, slot: int, target: np.ndarray, penalty: float) -> None:
        direction = self._inverse[:, slot].copy()
        penalty_change = penalty - self._penalties[slot]
        denominator = 1 + penalty_change * direction[slot]
        residual = target - self._targets[slot] - penalty_change * self._coefficients[slot]
        self._apply_update(direction, -penalty_change / denominator, residual / denominator)

    def _apply_update(self, direction: np.ndarray, inverse_step: float, coefficient_step: np.ndarray) -> None:
        # G is symmetric, so its transpose is the Fortran-ordered array that BLAS updates in place.
        dger(inverse_step, direction, direction, a=self._inverse.T, overwrite_a=True)
        self._coefficients += np.outer(direction, coefficient_step)
        slot_count = len(self._kernel.example_rows)
        score_direction = self._kernel.compute_scores(direction[:slot_count])
        self.scores += np.outer(score_direction, coefficient_step.astype(np.float32))

    def _add_slots(self) -> None:
        padding = (0, SLOT_INCREMENT)
        self._kernel_matrix = np.pad(self._kernel_matrix, padding)
        self._inverse = np.pad(self._inverse, padding)
        self._penalties = np.pad(self._penalties, padding)
        self._targets = np.pad(self._targets, (padding, (0, 0)))
        self._coefficients = np.pad(self._coefficients, (padding, (0, 0)))
