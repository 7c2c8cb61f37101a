"""The optional ensemble member that `fusion.fine_tune` adds: a fine-tuned encoder."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from taxograph.models.base import BaseDocumentClassifier
from taxograph.models.fusion.ensemble_weights import WeightPrior, fit_class_weights
from taxograph.models.training_data import TrainingData

# Added to the encoder's probabilities before the logarithm.
PROBABILITY_EPSILON = 1e-6
WEIGHT_PRIOR = WeightPrior(0.5, 0.5)


@dataclass(frozen=True)
class FineTunedCombiner:
    """A weighted sum of fusion's logits and the log probabilities (multi-label: log-odds) of a fine-tuned classifier.

    The classifier is a separate model with a separate directory, so it is passed to each method.

    Attributes
    ----------
    class_names : list of str
        Fusion's classes: a superset of the classifier's.
    weights : ndarray of shape (2,)
        The weights of fusion's logits and of the classifier's.
    epsilon : float
        Added to the classifier's probabilities before the logarithm.
    """

    class_names: list[str]
    weights: np.ndarray
    epsilon: float

    @classmethod
    def fit(cls, classifier: BaseDocumentClassifier, data: TrainingData, out_of_fold_logits: np.ndarray) -> Self:
        """Fit `classifier` in place, and then the weights on its validation documents.

        Parameters
        ----------
        classifier : BaseDocumentClassifier
            The unfitted `lm` model.
        data : TrainingData
            Fusion's training data.
        out_of_fold_logits : ndarray of shape (document_count, class_count)
            Fusion's logits, each computed without the document's label.
        """
        row_indices = np.arange(len(data.labels))
        is_validation = np.isin(row_indices, data.validation_indices)
        has_target = is_validation | np.isin(row_indices, data.train_indices)
        # A row with only a branch label has no entry, which `classifier` would interpret as "fits no class".
        classifier.fit(data.feature_store, data.labels.hide_rows(~has_target), validation=is_validation)
        indices = classifier.validation_indices_
        classifier_logits = _align_log_probabilities(
            classifier.validation_probabilities_, classifier, data.class_names, PROBABILITY_EPSILON
        )
        member_logits = np.stack([out_of_fold_logits[indices], classifier_logits])
        priors = [WEIGHT_PRIOR, WEIGHT_PRIOR]
        weights, _ = fit_class_weights(member_logits, data.get_indicator(indices), priors, data.is_multi_label)
        return cls(data.class_names, weights, PROBABILITY_EPSILON)

    def combine_logits(
        self, logits: np.ndarray, classifier: BaseDocumentClassifier, corpus: pd.DataFrame
    ) -> np.ndarray:
        """Combine `logits`, of shape (document_count, class_count), with the output of `classifier` on `corpus`."""
        classifier_logits = _align_log_probabilities(
            classifier.compute_probabilities(corpus), classifier, self.class_names, self.epsilon
        )
        return np.tensordot(self.weights, np.stack([logits, classifier_logits]), 1)

    def to_state(self) -> dict[str, Any]:
        """Return the stored representation."""
        return {"class_names": self.class_names, "weights": self.weights, "epsilon": self.epsilon}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Restore an instance from the result of `to_state`."""
        return cls(state["class_names"], state["weights"], state["epsilon"])


def _align_log_probabilities(
    probabilities: np.ndarray, classifier: BaseDocumentClassifier, class_names: list[str], epsilon: float
) -> np.ndarray:
    """Return one column per entry of `class_names`. A class that `classifier` lacks gets the uniform probability."""
    values = np.log(probabilities + epsilon)
    if classifier.is_multi_label_:
        values -= np.log(1 - probabilities + epsilon)
    log_probabilities = pd.DataFrame(values, columns=classifier.class_names_)
    return log_probabilities.reindex(columns=class_names, fill_value=-np.log(len(class_names))).to_numpy()
