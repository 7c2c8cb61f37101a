"""Multi-label classification with one binary classifier per class, merged into one linear model."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone

from taxograph.models.training_data import TrainingData
from taxograph.serialization.sklearn_export import LinearParameters, TreeArrays, export_estimator


def fit_one_vs_rest(estimator: Any, architecture: str, features: sp.csr_array, data: TrainingData) -> LinearParameters:
    """Fit a copy of `estimator` for each class of `data`.

    Parameters
    ----------
    estimator : scikit-learn classifier
    architecture : {"nb", "svm", "logreg", "gb"}
    features : csr_array of shape (document_count, feature_count)
    data : TrainingData

    Returns
    -------
    LinearParameters
        One margin per class. A class that all or no training rows have gets the constant log-odds of its prior.
    """
    train_features = features[data.train_indices]
    indicator = data.get_indicator(data.train_indices)
    intercepts = data.compute_prior_log_odds()
    class_indices = np.flatnonzero(np.ptp(indicator, axis=0))
    if not len(class_indices):
        return LinearParameters(np.zeros((data.class_count, features.shape[1])), intercepts)
    members = [
        _to_margin(export_estimator(clone(estimator).fit(train_features, indicator[:, index]), architecture))
        for index in class_indices
    ]
    intercepts[class_indices] = np.concatenate([member.intercepts for member in members])
    member_to_class = sp.eye_array(data.class_count, format="csr")[:, class_indices]
    coefficients = [member.coefficients for member in members]
    if trees := [member.trees for member in members if member.trees is not None]:
        leaf_coefficients = sp.csr_array(member_to_class @ sp.block_diag(coefficients))
        return LinearParameters(leaf_coefficients, intercepts, _concatenate_trees(trees))
    return LinearParameters(member_to_class @ np.vstack(coefficients), intercepts)


def _to_margin(parameters: LinearParameters) -> LinearParameters:
    """Replace the two scores of a binary naive Bayes classifier with their difference."""
    if len(parameters.intercepts) == 1:
        return parameters
    return LinearParameters(np.diff(parameters.coefficients, axis=0), np.diff(parameters.intercepts))


def _concatenate_trees(ensembles: list[TreeArrays]) -> TreeArrays:
    node_offsets = np.cumsum([0, *(len(trees.thresholds) for trees in ensembles[:-1])])
    shifted_ensembles = [
        trees._replace(
            root_indices=trees.root_indices + offset,
            child_indices=np.where(trees.child_indices > 0, trees.child_indices + offset, 0),
        )
        for trees, offset in zip(ensembles, node_offsets, strict=True)
    ]
    return TreeArrays(*map(np.concatenate, zip(*shifted_ensembles, strict=True)))
