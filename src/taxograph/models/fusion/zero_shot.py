"""Zero-shot classification from class texts, for the classes that the training labels lack or underrepresent.

Cross-validation cannot detect such classes: if all labels belong to one class, it assigns every document to that class.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_expit, log_softmax, logsumexp

from taxograph.features.views import Views
from taxograph.models.fusion.hyperparameter_optimization import optimize_hyperparameters
from taxograph.models.fusion.kernel_ridge import KernelRidgeModel, fit_kernel_ridge
from taxograph.models.fusion.training_set import KernelTrainingSet

# The logits cannot be calibrated without labels, so they are scaled to this mean standard deviation.
LOGIT_STD = 2.0
# With labels, the mixture weights express the uncertainty. They refer to the best class, so the logits are sharper.
MIXTURE_LOGIT_STD = 4.0
MIN_SCORE_STD = 1e-6
# Comparing prediction rates needs this many unlabeled documents.
MIN_UNLABELED_COUNT = 10
# A class's mixture weight decreases linearly with its number of labels, and is 0 from this number on.
MAX_LABEL_COUNT = 10
# The same for its membership in the pool of new classes.
MAX_POOLED_LABEL_COUNT = 4
# The number of standard errors that is subtracted from a difference of rates: the first value for a class without
# labels, approaching the second as the class gets labels.
STANDARD_ERROR_RANGE = (0.5, 2.0)
MAX_LOG_PROBABILITY = -1e-6


@dataclass(frozen=True)
class ZeroShotMember:
    """A mixture component that is fitted on the class texts only.

    Attributes
    ----------
    mixture_weights : float or ndarray of shape (class_count,)
        The fraction of each class's zero-shot probability in the mixture. The other members get the remainder.
    inverse_temperature : float
        The factor that converts the scores of `ridge` to logits.
    ridge : KernelRidgeModel
        The regression on the class texts.
    """

    mixture_weights: np.ndarray | float
    inverse_temperature: float
    ridge: KernelRidgeModel

    @classmethod
    def fit(cls, training_set: KernelTrainingSet, class_count: int) -> Self | None:
        """Fit on the class texts of `training_set`. Return None if every mixture weight would be 0."""
        label_counts = training_set.get_target_matrix(class_count)[training_set.is_document].sum(axis=0)
        is_candidate = np.isin(np.arange(class_count), training_set.class_text_targets)
        is_candidate &= label_counts < MAX_LABEL_COUNT
        if not is_candidate.any():
            return None
        class_texts = training_set.select_rows(np.empty(0, int))
        hyperparameters = optimize_hyperparameters(class_texts, class_count)
        ridge, [scores] = fit_kernel_ridge(class_texts, class_count, hyperparameters)
        weights = np.ones(class_count)
        logit_std = LOGIT_STD
        if len(training_set.corpus_indices):
            logit_std = MIXTURE_LOGIT_STD
            weights = _estimate_mixture_weights(scores.argmax(axis=1), training_set.corpus_indices, label_counts)
            weights[~is_candidate] = 0
        if not weights.any():
            return None
        score_std = max(float(scores.std(axis=1).mean()), MIN_SCORE_STD)
        return cls(weights, logit_std / score_std, ridge)

    def mix_logits(self, logits: np.ndarray, views: Views, is_multi_label: bool) -> np.ndarray:
        """Mix with `logits` of shape (document_count, class_count). Return log probabilities or log-odds."""
        zero_shot_logits = self.inverse_temperature * self.ridge.compute_scores(views).astype(np.float64)
        log_probabilities = log_softmax(zero_shot_logits, axis=1)
        with np.errstate(divide="ignore"):
            log_zero_shot = log_probabilities + np.log(self.mixture_weights)
            log_remainder = log_probabilities + np.log1p(-self.mixture_weights)
        if is_multi_label:
            # A class applies if either member selects it.
            log_rejection = np.log1p(-np.exp(np.minimum(log_zero_shot, MAX_LOG_PROBABILITY)))
            log_positive = np.logaddexp(log_zero_shot, log_rejection + log_expit(logits))
            return log_positive - log_rejection - log_expit(-logits)
        log_other_members = logsumexp(log_remainder, axis=1, keepdims=True) + log_softmax(logits, axis=1)
        return np.logaddexp(log_zero_shot, log_other_members)

    def to_state(self) -> dict[str, Any]:
        """Return the stored representation."""
        return {
            "mixture_weights": self.mixture_weights,
            "inverse_temperature": self.inverse_temperature,
            "ridge": self.ridge.to_state(),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Restore an instance from the result of `to_state`."""
        return cls(state["mixture_weights"], state["inverse_temperature"], KernelRidgeModel.from_state(state["ridge"]))


def _estimate_mixture_weights(
    predictions: np.ndarray, train_indices: np.ndarray, label_counts: np.ndarray
) -> np.ndarray:
    """Estimate, for each class, the fraction of its zero-shot predictions that the labeled documents do not explain.

    If the labels are a random sample, a class is predicted at the same rate for labeled and unlabeled documents. An
    excess among the unlabeled documents is attributed to the class. A small class has too few predictions for that
    comparison, so a new class gets at least the estimate for all new classes together. A class's membership in that
    pool decreases linearly, so that one of its labels has little effect on the weight of another class.

    Parameters
    ----------
    predictions : ndarray of shape (document_count,)
        The class index that the class texts predict for each document.
    train_indices : ndarray of shape (train_count,)
        The labeled documents.
    label_counts : ndarray of shape (class_count,)
    """
    labeled_count = len(train_indices)
    unlabeled_count = len(predictions) - labeled_count
    if unlabeled_count < MIN_UNLABELED_COUNT:
        is_unseen = label_counts == 0
        return is_unseen * is_unseen.sum() / (is_unseen.sum() + labeled_count)
    counts = np.bincount(predictions, minlength=len(label_counts))
    labeled_counts = np.bincount(predictions[train_indices], minlength=len(label_counts))
    labeled_rates = labeled_counts / labeled_count
    unlabeled_rates = (counts - labeled_counts) / unlabeled_count

    def estimate_excess(labeled_rate: np.ndarray, unlabeled_rate: np.ndarray, z_score: ArrayLike) -> np.ndarray:
        rate = ((labeled_rate * labeled_count + unlabeled_rate * unlabeled_count) / len(predictions)).clip(max=1)
        standard_error = np.sqrt(rate * (1 - rate) * (1 / labeled_count + 1 / unlabeled_count))
        excess_rate = (unlabeled_rate - labeled_rate - z_score * standard_error).clip(min=0)
        return excess_rate / np.maximum(unlabeled_rate, 1 / unlabeled_count)

    z_scores = np.interp(label_counts, (0, MAX_POOLED_LABEL_COUNT), STANDARD_ERROR_RANGE)
    weights = estimate_excess(labeled_rates, unlabeled_rates, z_scores)
    weights *= (1 - label_counts / MAX_LABEL_COUNT).clip(min=0)
    memberships = (1 - label_counts / MAX_POOLED_LABEL_COUNT).clip(min=0)
    pooled_weight = estimate_excess(memberships @ labeled_rates, memberships @ unlabeled_rates, STANDARD_ERROR_RANGE[0])
    return np.maximum(weights, memberships * pooled_weight)
