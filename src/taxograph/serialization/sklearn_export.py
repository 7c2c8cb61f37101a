"""Export of fitted scikit-learn classifiers to plain arrays, which load in any version of scikit-learn.

Every supported classifier is a linear model, either on the features or on indicators of its trees' leaves.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp


class TreeArrays(NamedTuple):
    """The nodes of several decision trees, with one index across all trees.

    Attributes
    ----------
    root_indices : ndarray of shape (tree_count,)
    child_indices : ndarray of shape (node_count, 2)
        The child for a feature value up to the threshold, and the child for a greater value. Both
        are greater than the node's index, or 0 for a leaf.
    feature_indices : ndarray of shape (node_count,)
    thresholds : ndarray of shape (node_count,)
    """

    root_indices: np.ndarray
    child_indices: np.ndarray
    feature_indices: np.ndarray
    thresholds: np.ndarray


class LinearParameters(NamedTuple):
    """The parameters of `scores = inputs @ coefficients.T + intercepts`.

    Attributes
    ----------
    coefficients : ndarray or csr_array of shape (output_count, input_count)
        `output_count` is the number of classes, or 1 for the margin of a binary classifier.
    intercepts : ndarray of shape (output_count,)
    trees : TreeArrays or None
        If present, the inputs are the leaf indicators of these trees. Otherwise they are the features.
    """

    coefficients: Any
    intercepts: np.ndarray
    trees: TreeArrays | None = None


def export_estimator(estimator: Any, architecture: str) -> LinearParameters:
    """Export a fitted `estimator`, or any object with its attributes, of the classic `architecture`."""
    match architecture:
        case "nb":
            return LinearParameters(estimator.feature_log_prob_, estimator.class_log_prior_)
        case "rf":
            return _export_forest(estimator)
        case "gb":
            return _export_boosting(estimator)
        case _:
            return LinearParameters(estimator.coef_, estimator.intercept_)


def export_regression_forest(forest: Any) -> LinearParameters:
    """Export a multi-output regression forest. Its scores are the mean targets of the reached leaves."""
    trees = [member.tree_ for member in forest.estimators_]
    node_scores = (tree.value[:, :, 0] / len(trees) for tree in trees)
    return _export_trees(trees, node_scores, np.zeros(forest.n_outputs_))


def _export_forest(forest: Any) -> LinearParameters:
    """Export a random forest. Its scores are probabilities: the mean class fractions of the reached leaves."""
    trees = [member.tree_ for member in forest.estimators_]
    node_scores = (tree.value[:, 0] / len(trees) for tree in trees)
    return _export_trees(trees, node_scores, np.zeros(len(forest.classes_)))


def _export_boosting(boosting: Any) -> LinearParameters:
    """Export gradient boosting. Each round has one tree per class, or a single tree if there are two classes."""
    log_priors = np.log(boosting.init_.class_prior_)
    intercepts = np.diff(log_priors) if len(log_priors) == 2 else log_priors - log_priors.mean()
    trees = [member.tree_ for round_members in boosting.estimators_ for member in round_members]
    round_weights = np.eye(len(intercepts)) * boosting.learning_rate
    output_weights = np.tile(round_weights, (len(boosting.estimators_), 1))
    node_scores = (tree.value[:, 0] * weights for tree, weights in zip(trees, output_weights, strict=True))
    return _export_trees(trees, node_scores, intercepts)


def _export_trees(trees: Sequence[Any], node_scores: Iterable[np.ndarray], intercepts: np.ndarray) -> LinearParameters:
    """Concatenate `trees`. `node_scores` has an array of shape (node_count, output_count) for each tree."""
    node_counts = [len(tree.feature) for tree in trees]
    root_indices = np.cumsum([0, *node_counts[:-1]])
    child_blocks = []
    coefficient_blocks = []
    for tree, root_index, scores in zip(trees, root_indices, node_scores, strict=True):
        is_leaf = tree.children_left[:, None] < 0
        child_indices = np.column_stack([tree.children_left, tree.children_right]) + root_index
        child_blocks.append(np.where(is_leaf, 0, child_indices))
        coefficient_blocks.append(sp.csr_array(np.where(is_leaf, scores, 0)))
    # scikit-learn gives a leaf a negative feature index.
    feature_indices = np.concatenate([tree.feature for tree in trees]).clip(0).astype(np.int32)
    thresholds = np.concatenate([tree.threshold for tree in trees])
    tree_arrays = TreeArrays(root_indices, np.concatenate(child_blocks), feature_indices, thresholds)
    return LinearParameters(sp.vstack(coefficient_blocks).T.tocsr(), intercepts, tree_arrays)
