"""Early stopping on validation accuracy and validation loss."""

import math
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from taxograph.models.calibration import compute_binary_log_loss, compute_log_loss

# The smallest decrease of the validation loss that counts as an improvement.
MIN_LOSS_DECREASE = 1e-3


@dataclass
class EarlyStopping:
    """Track validation metrics by epoch, select the best epoch and decide when to stop.

    The best epoch has the highest validation accuracy; the lower validation loss breaks ties.
    With multi-label targets, `compute_best_micro_f1` replaces the accuracy, and the loss is binary.
    Epochs are counted from 1, and epoch 0 is the state before training.

    Attributes
    ----------
    patience : int
        Number of consecutive epochs without an improvement in accuracy or loss after which training stops.
    history : list of dict
        `train_loss`, `validation_loss` and `validation_accuracy` (in percent) of each recorded epoch.
    best_epoch, last_improvement_epoch : int
    best_accuracy, best_epoch_loss : float
        Validation accuracy (from 0 to 1) and validation loss of `best_epoch`.
    min_loss : float
        Lowest validation loss among the epochs that counted as an improvement.
    """

    patience: int
    history: list[dict[str, float]] = field(default_factory=list)
    best_epoch: int = 0
    last_improvement_epoch: int = 0
    best_accuracy: float = -1.0
    best_epoch_loss: float = math.inf
    min_loss: float = math.inf

    @property
    def epochs_since_improvement(self) -> int:
        return len(self.history) - self.last_improvement_epoch

    @property
    def should_stop(self) -> bool:
        return self.epochs_since_improvement >= self.patience

    def record_baseline(self, logits: np.ndarray, targets: np.ndarray) -> None:
        """Record the validation result of epoch 0, which later epochs must improve on. Shapes: see `record_epoch`."""
        self.best_epoch_loss = _compute_loss(logits, targets)
        self.best_accuracy = _compute_accuracy(logits, targets)
        self.min_loss = self.best_epoch_loss

    def record_epoch(self, train_loss: float, logits: np.ndarray, targets: np.ndarray) -> bool:
        """Record the validation result of the next epoch.

        Parameters
        ----------
        train_loss : float
        logits : ndarray of shape (validation_count, class_count)
        targets : ndarray of shape (validation_count,) or (validation_count, class_count)
            A result of `TrainingData.get_targets`.

        Returns
        -------
        bool
            Whether this epoch is the new best epoch.
        """
        epoch = len(self.history) + 1
        loss = _compute_loss(logits, targets)
        accuracy = _compute_accuracy(logits, targets)
        self.history.append({"train_loss": train_loss, "validation_loss": loss, "validation_accuracy": 100 * accuracy})
        if accuracy > self.best_accuracy or loss < self.min_loss - MIN_LOSS_DECREASE:
            self.last_improvement_epoch = epoch
            self.min_loss = min(loss, self.min_loss)
        is_best = (accuracy, -loss) > (self.best_accuracy, -self.best_epoch_loss)
        if is_best:
            self.best_epoch = epoch
            self.best_accuracy = accuracy
            self.best_epoch_loss = loss
        return is_best

    def to_state(self) -> dict[str, Any]:
        """Return the attributes as JSON values, for a checkpoint."""
        return {
            "patience": self.patience,
            "history": self.history,
            "best_epoch": self.best_epoch,
            "last_improvement_epoch": self.last_improvement_epoch,
            "best_accuracy": self.best_accuracy,
            "best_epoch_loss": self.best_epoch_loss,
            "min_loss": self.min_loss,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Restore an instance from the result of `to_state`."""
        return cls(
            patience=state["patience"],
            history=state["history"],
            best_epoch=state["best_epoch"],
            last_improvement_epoch=state["last_improvement_epoch"],
            best_accuracy=state["best_accuracy"],
            best_epoch_loss=state["best_epoch_loss"],
            min_loss=state["min_loss"],
        )


def compute_best_micro_f1(logits: np.ndarray, indicator: np.ndarray) -> float:
    """Return the maximum micro-F1, from 0 to 1, over all thresholds on `logits`.

    The thresholds of a model are fitted after training, so a fixed one would penalize uncalibrated logits.

    Parameters
    ----------
    logits, indicator : ndarray of shape (row_count, class_count)
        `indicator` is 1 where the row has the class.
    """
    sorted_logits = np.sort(logits, axis=None)
    thresholds = np.sort(logits[indicator > 0])
    predicted_counts = len(sorted_logits) - np.searchsorted(sorted_logits, thresholds)
    matched_counts = len(thresholds) - np.searchsorted(thresholds, thresholds)
    return float((2 * matched_counts / (predicted_counts + len(thresholds))).max(initial=0))


def _compute_loss(logits: np.ndarray, targets: np.ndarray) -> float:
    return compute_binary_log_loss(logits, targets) if targets.ndim == 2 else compute_log_loss(logits, targets)


def _compute_accuracy(logits: np.ndarray, targets: np.ndarray) -> float:
    if targets.ndim == 2:
        return compute_best_micro_f1(logits, targets)
    return float((logits.argmax(axis=1) == targets).mean())
