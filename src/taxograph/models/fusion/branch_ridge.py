"""Kernel ridge regression on labels of which some are branches."""

import numpy as np
import scipy.sparse as sp

from taxograph.models.fusion.kernel_ridge import KernelRidgeModel, RidgeHyperparameters, fit_kernel_ridge
from taxograph.models.fusion.training_set import KernelTrainingSet
from taxograph.models.training_data import BranchLabels, TrainingData


def fit_branch_ridge(
    training_set: KernelTrainingSet,
    data: TrainingData,
    hyperparameters: RidgeHyperparameters,
    document_folds: np.ndarray,
) -> tuple[KernelRidgeModel, np.ndarray]:
    """Like `fit_kernel_ridge`, but a branch label does not reduce the differences between the classes below it.

    A branch label is divided equally among its classes, although it does not state that they are equally probable.
    The regression on all examples therefore supplies only the mean score of each group of sibling classes. A second
    regression, without the documents that have only a branch label, supplies the differences within each group.
    """
    model, scores = fit_kernel_ridge(training_set, data.class_count, hyperparameters, document_folds)
    if data.branch_labels is None:
        return model, scores
    exact_set = training_set.select_rows(np.flatnonzero(np.isin(training_set.corpus_indices, data.train_indices)))
    if not len(exact_set):
        return model, scores
    exact_model, exact_scores = fit_kernel_ridge(exact_set, data.class_count, hyperparameters, document_folds)
    group_means = _build_group_mean_matrix(data.branch_labels)
    for fit_index, fit_scores in enumerate(scores):
        # The last folds may hold no exact label. Excluding them changes nothing.
        exact_fit_scores = exact_scores[fit_index if fit_index < len(exact_scores) else 0]
        scores[fit_index] = exact_fit_scores + (fit_scores - exact_fit_scores) @ group_means
    group_differences = sp.eye_array(data.class_count, dtype=np.float32) - group_means
    return model.transform_columns(group_means).add_model(exact_model.transform_columns(group_differences)), scores


def _build_group_mean_matrix(branch_labels: BranchLabels) -> sp.csr_array:
    """Return the (class_count, class_count) matrix that averages over the classes below the same labeled branches."""
    labeled_branches = np.unique(branch_labels.indicator.indices)
    membership = branch_labels.hierarchy.membership[labeled_branches].toarray()
    _, group_indices = np.unique(membership, axis=1, return_inverse=True)
    is_sibling = (group_indices[:, None] == group_indices) & membership.any(axis=0)
    np.fill_diagonal(is_sibling, True)
    return sp.csr_array(is_sibling / is_sibling.sum(axis=0), dtype=np.float32)
