"""Maximum a posteriori estimation of the ridge hyperparameters from the leave-one-out log loss."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import brentq, minimize
from scipy.special import expit

from taxograph.models.fusion.ensemble_weights import compute_loss_and_logit_gradient
from taxograph.models.fusion.kernel_ridge import INTERCEPT_WEIGHT, RidgeHyperparameters, invert_matrix
from taxograph.models.fusion.kernels import KERNELS, list_kernel_names
from taxograph.models.fusion.training_set import KernelTrainingSet

DEFAULT_PENALTY = 0.5
DEFAULT_CLASS_BALANCE = 1.0
DEFAULT_INVERSE_TEMPERATURE = 15.0
MAX_ITERATIONS = 20
MAX_INTERCEPT = 1e4


class OffsetPrior(NamedTuple):
    """A truncated zero-mean Gaussian prior on the offset of a hyperparameter from its default."""

    std: float
    bounds: tuple[float, float]


KERNEL_WEIGHT_PRIOR = OffsetPrior(0.4, (-6, 3))
# In the order of the offsets that follow those of the kernel weights.
SCALAR_PRIORS = (
    OffsetPrior(0.4, (-3, 4)),  # log penalty
    OffsetPrior(0.1, (-DEFAULT_CLASS_BALANCE, 0)),  # class_balance
    OffsetPrior(0.5, (-2, 6)),  # log class_text_penalty
    OffsetPrior(1.0, (-3, 3)),  # log inverse_temperature
)


def optimize_hyperparameters(training_set: KernelTrainingSet, class_count: int) -> RidgeHyperparameters:
    """Minimize `LeaveOneOutObjective` with L-BFGS-B. Each iteration is cubic in the number of examples.

    Parameters
    ----------
    training_set : KernelTrainingSet
        The examples. If it holds class texts only, the defaults are returned.
    class_count : int
        The number of classes.
    """
    objective = LeaveOneOutObjective.from_training_set(training_set, class_count)
    offsets = np.zeros(len(objective.priors))
    if training_set.is_document.any():
        bounds = [prior.bounds for prior in objective.priors]
        options = {"maxiter": MAX_ITERATIONS, "ftol": 1e-4}
        offsets = minimize(objective, offsets, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
    return objective.decode_offsets(offsets)


@dataclass(frozen=True)
class LeaveOneOutObjective:
    """The leave-one-out log loss of the documents plus the negative log prior, as a function of the offsets.

    The offsets are those of the log kernel weights, followed by those in `SCALAR_PRIORS`.

    Attributes
    ----------
    training_set : KernelTrainingSet
        The examples.
    kernel_names : list of str
        The keys of `KERNELS` whose view `training_set` has.
    kernel_matrices : ndarray of shape (kernel_count, example_count, example_count)
        The unweighted kernel matrices.
    target_matrix : ndarray of shape (example_count, class_count)
        The regression targets.
    """

    training_set: KernelTrainingSet
    kernel_names: list[str]
    kernel_matrices: np.ndarray
    target_matrix: np.ndarray

    @classmethod
    def from_training_set(cls, training_set: KernelTrainingSet, class_count: int) -> Self:
        """Precompute the kernel matrices of `training_set`."""
        kernel_names = list_kernel_names(training_set.corpus_views)
        example_count = len(training_set)
        matrices = np.zeros((len(kernel_names), example_count, example_count), np.float32)
        upper_triangle = ~np.tri(example_count, dtype=bool)
        for name, matrix in zip(kernel_names, matrices, strict=True):
            kernel = KERNELS[name]
            kernel.add_to_matrix(matrix, training_set.get_vectors(kernel.view_name), 1.0)
            np.copyto(matrix, matrix.T, where=upper_triangle)
        return cls(training_set, kernel_names, matrices, training_set.get_target_matrix(class_count).toarray())

    @property
    def priors(self) -> list[OffsetPrior]:
        """The prior of each offset."""
        return [KERNEL_WEIGHT_PRIOR for _ in self.kernel_names] + list(SCALAR_PRIORS)

    def decode_offsets(self, offsets: np.ndarray) -> RidgeHyperparameters:
        """Convert `offsets`, of shape (kernel_count + 4,), to hyperparameters."""
        weight_offsets, scalar_offsets = np.split(offsets, [len(self.kernel_names)])
        prior_weights = np.array([KERNELS[name].prior_weight for name in self.kernel_names])
        weights = prior_weights / prior_weights.sum() * np.exp(weight_offsets)
        penalty_factor, _, class_text_penalty, inverse_temperature_factor = np.exp(scalar_offsets).tolist()
        return RidgeHyperparameters(
            kernel_weights=dict(zip(self.kernel_names, weights.tolist(), strict=True)),
            penalty=DEFAULT_PENALTY * penalty_factor,
            class_balance=DEFAULT_CLASS_BALANCE + float(scalar_offsets[1]),
            class_text_penalty=class_text_penalty,
            inverse_temperature=DEFAULT_INVERSE_TEMPERATURE * inverse_temperature_factor,
        )

    def __call__(self, offsets: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the value and the gradient at `offsets`."""
        hyperparameters = self.decode_offsets(offsets)
        inverse_temperature = hyperparameters.inverse_temperature
        weights = np.array(list(hyperparameters.kernel_weights.values()), np.float32)
        penalties = hyperparameters.compute_penalties(self.training_set)
        is_document = self.training_set.is_document

        # With G = inverse(K), the leave-one-out scores are Y - G Y / diag(G).
        matrix = np.tensordot(weights, self.kernel_matrices, 1) + INTERCEPT_WEIGHT
        matrix[np.diag_indices_from(matrix)] += penalties
        inverse = invert_matrix(matrix)
        diagonal = inverse.diagonal()[:, None]
        coefficients = inverse @ self.target_matrix
        scores = self.target_matrix - coefficients / diagonal
        loss, logit_gradient = self._compute_loss_and_logit_gradient(inverse_temperature * scores)

        # Backpropagate through the scores, and then through the matrix inversion.
        score_gradient = inverse_temperature * logit_gradient
        diagonal_gradient = (score_gradient * coefficients).sum(axis=1, keepdims=True) / diagonal**2
        matrix_gradient = inverse @ (score_gradient / diagonal) @ coefficients.T
        matrix_gradient = matrix_gradient - inverse @ (diagonal_gradient * inverse)
        log_penalty_gradient = matrix_gradient.diagonal() * penalties
        scalar_gradient = [
            log_penalty_gradient.sum(),
            log_penalty_gradient @ self.training_set.compute_log_class_sizes(),
            log_penalty_gradient[~is_document].sum(),
            (score_gradient * scores).sum(),
        ]
        gradient = np.append(weights * np.tensordot(self.kernel_matrices, matrix_gradient, 2), scalar_gradient)

        prior_stds = np.array([prior.std for prior in self.priors])
        prior_loss = float(np.square(offsets / prior_stds).sum()) / 2
        return loss + prior_loss, gradient + offsets / np.square(prior_stds)

    def _compute_loss_and_logit_gradient(self, logits: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the log loss of the documents without a branch label, and its gradient with respect to `logits`."""
        is_multi_label = self.training_set.is_multi_label
        is_scored = self.training_set.is_document & (self.target_matrix % 1 == 0).all(axis=1)
        scored_logits = logits[is_scored]
        targets = self.target_matrix[is_scored]
        if is_multi_label and 0 < targets.sum() < targets.size:
            # The intercept is at its optimum, so it does not contribute to the gradient.
            scored_logits += brentq(
                lambda intercept: (expit(scored_logits + intercept) - targets).sum(), -MAX_INTERCEPT, MAX_INTERCEPT
            )
        loss, scored_gradient = compute_loss_and_logit_gradient(scored_logits, targets, is_multi_label)
        logit_gradient = np.zeros_like(logits)
        logit_gradient[is_scored] = scored_gradient
        return loss, logit_gradient
