"""Calibrators, which convert logits to probabilities: a softmax for one label per document, sigmoids for several."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit, softmax

LOG_INVERSE_TEMPERATURE_BOUNDS = (-5, 5)
# Standard deviations of the zero-mean Gaussian priors of `SigmoidCalibrator.fit`: on the shared log slope, the shared
# intercept, each class's offset from the shared log slope, and each class's offset from the shared intercept.
SIGMOID_PRIOR_STDS = (1.0, 3.0, 0.2, 0.7)


def compute_log_loss(logits: np.ndarray, targets: np.ndarray) -> float:
    """Return the mean cross-entropy of `softmax(logits)`.

    Parameters
    ----------
    logits : ndarray of shape (row_count, class_count)
    targets : ndarray of shape (row_count,)
        The true class index of each row.
    """
    # The input validation of scipy.special.log_softmax costs a tenth of a small GNN's epoch.
    shifted_logits = logits - logits.max(axis=1, keepdims=True)
    log_normalizers = np.log(np.exp(shifted_logits).sum(axis=1))
    target_logits = shifted_logits[np.arange(len(targets)), targets]
    return float((log_normalizers - target_logits).mean())


def compute_binary_log_loss(logits: np.ndarray, indicator: np.ndarray) -> float:
    """Return the binary cross-entropy of `sigmoid(logits)`, summed over the classes and averaged over the rows.

    Parameters
    ----------
    logits, indicator : ndarray of shape (row_count, class_count)
        `indicator` is 1 where the row has the class.
    """
    return float((np.logaddexp(0, logits) - indicator * logits).sum(dtype=np.float64)) / len(logits)


@dataclass(frozen=True)
class TemperatureCalibrator:
    """Computes probabilities as `softmax(inverse_temperature * logits)`.

    Parameters
    ----------
    inverse_temperature : float, default=1.0
        The positive factor applied to the logits.
    """

    inverse_temperature: float = 1.0

    @classmethod
    def fit(cls, logits: np.ndarray, targets: np.ndarray) -> Self:
        """Estimate the inverse temperature that minimizes the regularized log loss on held-out rows.

        Parameters
        ----------
        logits : ndarray of shape (row_count, class_count)
        targets : ndarray of shape (row_count,)
            The true class index of each row.
        """

        def compute_objective(log_inverse_temperature: float) -> float:
            total_loss = len(targets) * compute_log_loss(np.exp(log_inverse_temperature) * logits, targets)
            # The standard normal prior keeps the optimum finite when every row is classified correctly.
            return total_loss + log_inverse_temperature**2 / 2

        result = minimize_scalar(compute_objective, bounds=LOG_INVERSE_TEMPERATURE_BOUNDS, method="bounded")
        return cls(float(np.exp(result.x)))

    def transform(self, logits: np.ndarray) -> np.ndarray:
        """Convert `logits` of shape (row_count, class_count) to probabilities of the same shape."""
        return softmax(self.inverse_temperature * logits, axis=1)

    def to_state(self) -> dict[str, Any]:
        """Return the state that `from_state` accepts."""
        return {"inverse_temperature": self.inverse_temperature}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Restore a calibrator from the result of `to_state`."""
        return cls(state["inverse_temperature"])


@dataclass(frozen=True)
class SigmoidCalibrator:
    """Computes one probability per class as `sigmoid(slopes * logits + intercepts)` (Platt scaling).

    Parameters
    ----------
    slopes, intercepts : float or ndarray of shape (class_count,)
        The slopes are positive. The defaults treat the logits as calibrated log-odds.
    """

    slopes: np.ndarray | float = 1.0
    intercepts: np.ndarray | float = 0.0

    @classmethod
    def fit(cls, logits: np.ndarray, indicator: np.ndarray) -> Self:
        """Minimize the log loss on held-out rows. A class with few positive rows stays close to the shared values.

        Parameters
        ----------
        logits, indicator : ndarray of shape (row_count, class_count)
            `indicator` is 1 where the row has the class.
        """
        class_count = logits.shape[1]
        prior_stds = np.repeat(SIGMOID_PRIOR_STDS, [1, 1, class_count, class_count])

        def decode_parameters(z_scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            shared, slope_offsets, intercept_offsets = np.split(z_scores * prior_stds, [2, 2 + class_count])
            return np.exp(shared[0] + slope_offsets), shared[1] + intercept_offsets

        def compute_loss_and_gradient(z_scores: np.ndarray) -> tuple[float, np.ndarray]:
            slopes, intercepts = decode_parameters(z_scores)
            log_odds = slopes * logits + intercepts
            residuals = expit(log_odds) - indicator
            slope_gradient = slopes * (residuals * logits).sum(axis=0)
            intercept_gradient = residuals.sum(axis=0)
            shared_gradient = [slope_gradient.sum(), intercept_gradient.sum()]
            gradient = np.concatenate([shared_gradient, slope_gradient, intercept_gradient])
            loss = len(logits) * compute_binary_log_loss(log_odds, indicator) + z_scores @ z_scores / 2
            return float(loss), gradient * prior_stds + z_scores

        bounds = [(-6, 6) for _ in prior_stds]
        initial_z_scores = np.zeros(len(prior_stds))
        result = minimize(compute_loss_and_gradient, initial_z_scores, jac=True, method="L-BFGS-B", bounds=bounds)
        return cls(*decode_parameters(result.x))

    def transform(self, logits: np.ndarray) -> np.ndarray:
        """Convert `logits` of shape (row_count, class_count) to probabilities of the same shape."""
        return expit(self.slopes * logits + self.intercepts)

    def to_state(self) -> dict[str, Any]:
        """Return the state that `from_state` accepts."""
        return {"slopes": self.slopes, "intercepts": self.intercepts}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Restore a calibrator from the result of `to_state`."""
        return cls(state["slopes"], state["intercepts"])


type Calibrator = TemperatureCalibrator | SigmoidCalibrator
