"""The array representation of tree ensembles, compared with scikit-learn."""

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier

from taxograph import InputError
from taxograph.models.classic import tree_ensemble
from taxograph.models.classic.tree_ensemble import TreeEnsemble
from taxograph.serialization.sklearn_export import TreeArrays, export_estimator


def compute_scores(parameters, features):
    leaf_indicators = sp.vstack(list(TreeEnsemble(parameters.trees).iter_leaf_indicators(features)))
    return (leaf_indicators @ parameters.coefficients.T).toarray() + parameters.intercepts


@pytest.mark.parametrize("class_count", [2, 5])
@pytest.mark.parametrize("density", [0, 0.3], ids=["single-leaf trees", "deep trees"])
def test_exported_trees_match_scikit_learn(class_count, density, monkeypatch):
    monkeypatch.setattr(tree_ensemble, "MAX_BLOCK_ELEMENTS", 500)
    rng = np.random.default_rng(class_count)
    features = sp.random_array((300, 20), density=density, format="csr", rng=rng)
    train_features = features[:200]
    targets = rng.integers(class_count, size=200)

    forest = RandomForestClassifier(7, min_samples_leaf=2, random_state=0).fit(train_features, targets)
    probabilities = compute_scores(export_estimator(forest, "rf"), features)
    np.testing.assert_allclose(probabilities, forest.predict_proba(features), atol=1e-12)

    boosting = GradientBoostingClassifier(n_estimators=4, random_state=0).fit(train_features, targets)
    margins = compute_scores(export_estimator(boosting, "gb"), features)
    np.testing.assert_allclose(margins, boosting.decision_function(features).reshape(300, -1), atol=1e-12)


def test_tree_with_a_cycle_is_rejected():
    arrays = TreeArrays(np.array([0]), np.array([[1, 1], [1, 1]]), np.zeros(2, int), np.zeros(2))
    with pytest.raises(InputError, match="damaged"):
        TreeEnsemble(arrays)
