"""Estimation of the weights of a linear ensemble from held-out logits."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.special import expit, log_softmax, softmax

MAX_ITERATIONS = 60


class WeightPrior(NamedTuple):
    """The Gaussian prior on the weight of one feature.

    Attributes
    ----------
    mean, std : float
        Of the weight that all classes share.
    class_std : float
        Of each class's offset from the shared weight. 0 gives all classes the same weight.
    is_signed : bool
        Whether the shared weight may be negative.
    """

    mean: float
    std: float
    class_std: float = 0.0
    is_signed: bool = False


def compute_loss_and_logit_gradient(
    logits: np.ndarray, targets: np.ndarray, is_multi_label: bool
) -> tuple[float, np.ndarray]:
    """Return the total log loss and its gradient with respect to `logits`.

    Parameters
    ----------
    logits, targets : ndarray of shape (document_count, class_count)
        `targets` is 1 where the document has the class.
    is_multi_label : bool
        Selects one sigmoid per class instead of a softmax.
    """
    if is_multi_label:
        loss = (np.logaddexp(0, logits) - targets * logits).sum(dtype=np.float64)
        return float(loss), expit(logits) - targets
    log_probabilities = log_softmax(logits, axis=1)
    return -float((log_probabilities * targets).sum(dtype=np.float64)), np.exp(log_probabilities) - targets


def fit_class_weights(
    features: np.ndarray, targets: np.ndarray, priors: list[WeightPrior], is_multi_label: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Minimize the log loss of the weighted sum of `features`, under a hierarchical Gaussian prior on the weights.

    Parameters
    ----------
    features : ndarray of shape (feature_count, document_count, class_count)
        Each computed without the document's label.
    targets : ndarray of shape (document_count, class_count)
        1 where the document has the class.
    priors : list of WeightPrior
        One per feature.
    is_multi_label : bool
        See `compute_loss_and_logit_gradient`.

    Returns
    -------
    shared_weights : ndarray of shape (feature_count,)
    class_offsets : ndarray of shape (feature_count, class_count)
        A feature's weight for a class is the sum of both.
    """
    feature_count, _, class_count = features.shape
    # Column 0 of each parameter matrix holds the shared weights, and the other columns hold the class offsets.
    means = np.zeros((feature_count, 1 + class_count))
    means[:, 0] = [prior.mean for prior in priors]
    stds = np.repeat([[prior.std, prior.class_std] for prior in priors], [1, class_count], axis=1)

    def compute_logits(parameters: np.ndarray) -> np.ndarray:
        weights = parameters[:, :1] + parameters[:, 1:]
        return np.einsum("fdc,fc->dc", features, weights.astype(features.dtype))

    def add_total_column(class_values: np.ndarray) -> np.ndarray:
        return np.column_stack([class_values.sum(axis=1, dtype=np.float64), class_values])

    # The optimizer works in units of the approximate posterior standard deviation, which improves the conditioning.
    probabilities = expit(compute_logits(means)) if is_multi_label else softmax(compute_logits(means), axis=1)
    variances = probabilities * (1 - probabilities)
    curvatures = add_total_column(np.einsum("fdc,fdc,dc->fc", features, features, variances))
    z_scales = 1 / np.sqrt(1 + curvatures * stds**2)

    def compute_loss_and_gradient(scaled_parameters: np.ndarray) -> tuple[float, np.ndarray]:
        z_scores = scaled_parameters.reshape(means.shape) * z_scales
        logits = compute_logits(means + z_scores * stds)
        loss, logit_gradient = compute_loss_and_logit_gradient(logits, targets, is_multi_label)
        gradient = add_total_column(np.einsum("fdc,dc->fc", features, logit_gradient)) * stds + z_scores
        return loss + float(np.square(z_scores).sum()) / 2, (gradient * z_scales).ravel()

    lower_bounds = np.full(means.shape, -np.inf)
    is_bounded = np.array([not prior.is_signed for prior in priors])
    lower_bounds[is_bounded, 0] = -means[is_bounded, 0] / (stds * z_scales)[is_bounded, 0]
    bounds = Bounds(lower_bounds.ravel(), np.inf)
    options = {"maxiter": MAX_ITERATIONS, "ftol": 1e-6}
    result = minimize(
        compute_loss_and_gradient, np.zeros(means.size), jac=True, method="L-BFGS-B", bounds=bounds, options=options
    )
    parameters = means + result.x.reshape(means.shape) * z_scales * stds
    return parameters[:, 0], parameters[:, 1:]
