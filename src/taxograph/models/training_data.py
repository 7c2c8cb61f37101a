"""The features, labels and row partition of one fit."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array, diags_array

from taxograph.corpus.label_matrix import LabelMatrix
from taxograph.corpus.schema import compute_text_hashes
from taxograph.corpus.splits import hash_to_unit_interval
from taxograph.feature_store import FeatureStore
from taxograph.models.class_hierarchy import ClassHierarchy

VALIDATION_FRACTION = 0.2


@dataclass(frozen=True)
class BranchLabels:
    """The training labels that name a branch: the document has one of the classes below it.

    Attributes
    ----------
    hierarchy : ClassHierarchy
    indicator : csr_array of bool, shape (document_count, branch_count)
    """

    hierarchy: ClassHierarchy
    indicator: csr_array

    @property
    def row_indices(self) -> np.ndarray:
        """The rows that have a branch label, in ascending order."""
        return np.flatnonzero(self.indicator.sum(axis=1))

    def compute_class_fractions(self) -> csr_array:
        """Divide each label equally among its classes. The result has shape (document_count, class_count)."""
        membership = self.hierarchy.membership
        return csr_array(self.indicator @ (diags_array(1 / membership.sum(axis=1)) @ membership))

    def select_best_classes(self, logits: np.ndarray) -> csr_array:
        """Replace each label with its highest-scoring class, given the `logits` of the rows `row_indices`.

        The result is a boolean matrix of shape (document_count, class_count).
        """
        row_indices = self.row_indices
        logit_rows, branch_indices = self.indicator[row_indices].nonzero()
        is_member = self.hierarchy.membership[branch_indices].toarray()
        best_classes = np.where(is_member, logits[logit_rows], -np.inf).argmax(axis=1)
        shape = (self.indicator.shape[0], logits.shape[1])
        return csr_array((np.ones(len(best_classes), bool), (row_indices[logit_rows], best_classes)), shape=shape)


@dataclass(frozen=True)
class TrainingData:
    """The input of one fit. Row indices refer to `feature_store.corpus`.

    Parameters
    ----------
    feature_store : FeatureStore
        The documents in canonical order, with their features and graphs.
    labels : LabelMatrix of shape (document_count, class_count)
        The labels. Its columns are the model's classes.
    train_indices : ndarray of shape (train_count,)
        The rows whose labels the model learns from.
    validation_indices : ndarray of shape (validation_count,)
        The rows whose labels only select hyperparameters.
    is_multi_label : bool, default=False
        If True, a row has any number of classes, including none. Otherwise each of these rows has exactly one.
    branch_labels : BranchLabels, optional
        Present if some training labels are branches. A row with no other label is not in `train_indices`.
    """

    feature_store: FeatureStore
    labels: LabelMatrix
    train_indices: np.ndarray
    validation_indices: np.ndarray
    is_multi_label: bool = False
    branch_labels: BranchLabels | None = None

    @property
    def class_names(self) -> list[str]:
        """The name of each class, in column order."""
        return list(self.labels.class_names)

    @property
    def class_count(self) -> int:
        """The number of classes."""
        return len(self.labels.class_names)

    @cached_property
    def targets(self) -> np.ndarray:
        """The class index of each row, or -1 for a row without a class. Shape (document_count,).

        Single-label data only.
        """
        return self.labels.get_class_indices()

    @cached_property
    def strata(self) -> np.ndarray:
        """Each row's class with the fewest training rows, or -1 for a row without a class. Shape (document_count,)."""
        if not self.is_multi_label:
            return self.targets
        class_sizes = self.labels.select_rows(self.train_indices).count_per_class()
        rarity = csr_array(self.labels.indicator.multiply(1 / (class_sizes + 1)))
        return np.where(rarity.sum(axis=1) > 0, rarity.argmax(axis=1), -1)

    def get_indicator(self, row_indices: np.ndarray) -> np.ndarray:
        """Return float32 targets of shape (row_count, class_count): 1 where the row has the class, and 0 elsewhere."""
        return self.labels.indicator[row_indices].toarray().astype(np.float32)

    def get_targets(self, row_indices: np.ndarray) -> np.ndarray:
        """Return the class index of each row or, if `is_multi_label`, the result of `get_indicator`."""
        return self.get_indicator(row_indices) if self.is_multi_label else self.targets[row_indices]

    def compute_prior_log_odds(self) -> np.ndarray:
        """Return the smoothed log-odds of each class among the training rows, with shape (class_count,)."""
        positive_counts = self.labels.select_rows(self.train_indices).count_per_class()
        return np.log((positive_counts + 0.5) / (len(self.train_indices) - positive_counts + 0.5))

    def compute_accuracy(self, logits: np.ndarray, row_indices: np.ndarray) -> float:
        """Return the accuracy of `logits` from 0 to 1, or, if `is_multi_label`, the micro-F1 of the positive logits."""
        if not self.is_multi_label:
            return float((logits.argmax(axis=1) == self.targets[row_indices]).mean())
        indicator = self.get_indicator(row_indices)
        is_predicted = logits > 0
        return float(2 * indicator[is_predicted].sum() / max(indicator.sum() + is_predicted.sum(), 1))

    def resolve_branch_labels(self, logits: np.ndarray) -> Self:
        """Return a copy that trains on the best class of each branch label. See `BranchLabels.select_best_classes`."""
        assert self.branch_labels is not None
        indicator = self.labels.indicator + self.branch_labels.select_best_classes(logits)
        train_indices = np.union1d(self.train_indices, self.branch_labels.row_indices)
        labels = replace(self.labels, indicator=indicator)
        return replace(self, labels=labels, train_indices=train_indices, branch_labels=None)

    def rank_within_class(self, seed: int) -> np.ndarray:
        """Rank the training rows of each class from 0, by a hash of `seed` and the text.

        Returns
        -------
        ndarray of shape (train_count,)
            The rank of each training row. Duplicate texts have the same rank.
        """
        text_hashes = compute_text_hashes(self.feature_store.corpus.iloc[self.train_indices])
        sort_keys = hash_to_unit_interval(text_hashes, seed, "folds")
        train_targets = self.strata[self.train_indices]
        ranks = np.zeros(len(self.train_indices), int)
        for target in np.unique(train_targets):
            is_member = train_targets == target
            _, member_ranks = np.unique(sort_keys[is_member], return_inverse=True)
            ranks[is_member] = member_ranks
        return ranks

    def make_folds(self, fold_count: int, seed: int) -> list[Self]:
        """Split the training rows into at most `fold_count` stratified cross-validation folds.

        The rows of rank 0 train in every fold, so every class has a training row. Folds without a
        validation row are omitted.
        """
        ranks = self.rank_within_class(seed)
        fold_indices = (ranks + self.strata[self.train_indices]) % fold_count
        fold_indices[ranks == 0] = -1
        folds = []
        for fold_index in range(fold_count):
            is_validation = fold_indices == fold_index
            if is_validation.any():
                train_indices = self.train_indices[~is_validation]
                validation_indices = self.train_indices[is_validation]
                folds.append(replace(self, train_indices=train_indices, validation_indices=validation_indices))
        return folds

    def with_validation_split(self, seed: int) -> Self:
        """Move about `VALIDATION_FRACTION` of the training rows to validation. With too few, return `self`."""
        folds = self.make_folds(round(1 / VALIDATION_FRACTION), seed)
        return max(folds, key=lambda fold: len(fold.validation_indices), default=self)
