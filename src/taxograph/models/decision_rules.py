"""Decision rules, which convert class probabilities to labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np
from scipy.sparse import csr_array

from taxograph.corpus.label_matrix import NO_CLASS_CELL, LabelMatrix, LabelSource
from taxograph.models.class_hierarchy import ClassHierarchy

# The micro-F1 that is assumed without held-out rows.
PRIOR_F1 = 0.8
# Added to the denominator of each F1 score: the number of predicted plus true entries.
PRIOR_ENTRY_COUNT = 4
MIN_THRESHOLD = 0.1
THRESHOLD_ITERATIONS = 3


class DecisionRule(Protocol):
    """The interface of a decision rule."""

    def select_labels(self, probabilities: np.ndarray, class_names: Sequence[str]) -> LabelMatrix:
        """Select the labels of each document.

        Parameters
        ----------
        probabilities : ndarray of shape (document_count, class_count)
        class_names : sequence of str
            The name of each column of `probabilities`.

        Returns
        -------
        LabelMatrix of shape (document_count, class_count)
            Every row is labeled. A row without an entry is an abstention.
        """
        ...


@dataclass(frozen=True)
class ArgmaxRule:
    """Selects the most probable class. A tie selects the class with the lowest index."""

    def select_labels(self, probabilities: np.ndarray, class_names: Sequence[str]) -> LabelMatrix:
        """See `DecisionRule.select_labels`."""
        return _build_predicted_labels(probabilities.argmax(axis=1), class_names)


@dataclass(frozen=True)
class AbstainOnTieRule:
    """Selects the most probable class, and abstains if there are several classes and all are equally probable."""

    def select_labels(self, probabilities: np.ndarray, class_names: Sequence[str]) -> LabelMatrix:
        """See `DecisionRule.select_labels`."""
        class_indices = probabilities.argmax(axis=1)
        if len(class_names) > 1:
            is_uniform = np.ptp(probabilities, axis=1) == 0
            class_indices[is_uniform] = -1
        return _build_predicted_labels(class_indices, class_names)


@dataclass(frozen=True)
class ThresholdRule:
    """Selects every class whose probability reaches its threshold.

    Parameters
    ----------
    thresholds : float or ndarray of shape (class_count,)
    allows_no_class : bool, default=False
        If False, a document that reaches no threshold gets its most probable class, unless all are equally probable.
    """

    thresholds: np.ndarray | float = PRIOR_F1 / 2
    allows_no_class: bool = False

    @classmethod
    def fit(cls, probabilities: np.ndarray, indicator: np.ndarray, allows_no_class: bool) -> Self:
        """Find the thresholds that maximize the expected sum of micro-F1 and macro-F1.

        For calibrated probabilities, a prediction raises an F1 score if its probability exceeds half of that score
        (Lipton et al. 2014). Each threshold is therefore a weighted mean of half the micro-F1 and half the F1 of its
        class, which overfits less than a search.

        Parameters
        ----------
        probabilities, indicator : ndarray of shape (row_count, class_count)
            Held-out probabilities, and 1 where the row has the class.
        allows_no_class : bool
            See the class.
        """
        rule = cls(allows_no_class=allows_no_class)
        for _ in range(THRESHOLD_ITERATIONS):
            is_selected = rule._select_entries(probabilities)
            entry_counts = is_selected.sum(axis=0) + indicator.sum(axis=0) + PRIOR_ENTRY_COUNT
            matched_counts = 2 * (is_selected * indicator).sum(axis=0)
            micro_f1 = (matched_counts + PRIOR_F1 * PRIOR_ENTRY_COUNT).sum() / entry_counts.sum()
            class_f1 = matched_counts / entry_counts
            macro_weights = entry_counts.mean() / (entry_counts.mean() + entry_counts)
            thresholds = (macro_weights * class_f1 + (1 - macro_weights) * micro_f1) / 2
            # The held-out rows cannot estimate the F1 score of a class that they lack.
            thresholds = np.where(indicator.any(axis=0), thresholds.clip(min=MIN_THRESHOLD), micro_f1 / 2)
            rule = cls(thresholds, allows_no_class)
        return rule

    def select_labels(self, probabilities: np.ndarray, class_names: Sequence[str]) -> LabelMatrix:
        """See `DecisionRule.select_labels`."""
        return _wrap_indicator(csr_array(self._select_entries(probabilities)), class_names)

    def to_state(self) -> dict[str, Any]:
        """Return the state that `from_state` accepts."""
        return {"thresholds": self.thresholds, "allows_no_class": self.allows_no_class}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Restore a rule from the result of `to_state`."""
        return cls(state["thresholds"], state["allows_no_class"])

    def _select_entries(self, probabilities: np.ndarray) -> np.ndarray:
        is_selected = probabilities >= self.thresholds
        if not self.allows_no_class:
            rows = np.flatnonzero(~is_selected.any(axis=1) & (np.ptp(probabilities, axis=1) > 0))
            best_classes = probabilities[rows].argmax(axis=1)
            is_selected[rows, best_classes] = True
        return is_selected


@dataclass(frozen=True)
class HierarchicalRule:
    """Replaces uncertain classes with the deepest probable branch above them.

    No row of the result has both a node and one of its descendants. The columns are the classes, followed by the
    branches.

    Parameters
    ----------
    class_rule : DecisionRule
        Selects among the classes.
    hierarchy : ClassHierarchy
    is_multi_label : bool
        If True, a probable branch is also added where `class_rule` selected none of its classes.
    min_class_probability : float, default=0.6
        A selected class with a lower probability is uncertain.
    min_branch_probability : float, default=0.8
        A branch with at least this probability is probable.
    """

    class_rule: DecisionRule
    hierarchy: ClassHierarchy
    is_multi_label: bool
    min_class_probability: float = 0.6
    min_branch_probability: float = 0.8

    def select_labels(self, probabilities: np.ndarray, class_names: Sequence[str]) -> LabelMatrix:
        """See `DecisionRule.select_labels`."""
        is_selected = self.class_rule.select_labels(probabilities, class_names).indicator.toarray()
        is_probable = self.hierarchy.compute_branch_probabilities(probabilities) >= self.min_branch_probability
        # A resolved class is certain, or is a descendant of a selected branch. Deeper branches come first.
        is_resolved = is_selected & (probabilities >= self.min_class_probability)
        is_branch_selected = np.zeros_like(is_probable)
        for branch_index in range(len(self.hierarchy.branch_names)):
            members = self.hierarchy.get_members(branch_index)
            is_replaced = is_probable[:, branch_index] & ~is_resolved[:, members].any(axis=1)
            if not self.is_multi_label:
                is_replaced &= is_selected[:, members].any(axis=1)
            is_branch_selected[:, branch_index] = is_replaced
            entries = np.ix_(is_replaced, members)
            is_selected[entries] = False
            is_resolved[entries] = True
        indicator = csr_array(np.hstack([is_selected, is_branch_selected]))
        return _wrap_indicator(indicator, [*class_names, *self.hierarchy.branch_names])


def _build_predicted_labels(class_indices: np.ndarray, class_names: Sequence[str]) -> LabelMatrix:
    """Build a matrix in which a negative class index, or that of `NO_CLASS_CELL`, is a labeled row without an entry."""
    if NO_CLASS_CELL in class_names:
        class_indices = np.where(class_indices == class_names.index(NO_CLASS_CELL), -1, class_indices)
    return _wrap_indicator(LabelMatrix.from_class_indices(class_indices, class_names).indicator, class_names)


def _wrap_indicator(indicator: csr_array, class_names: Sequence[str]) -> LabelMatrix:
    row_count = indicator.shape[0]
    sources = np.full(row_count, LabelSource.MODEL, np.uint8)
    return LabelMatrix(tuple(class_names), indicator, np.ones(row_count, bool), sources)
