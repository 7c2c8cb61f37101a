"""scikit-learn's classifiers on the TF-IDF features, with a grid search over their main hyperparameters."""

from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
lazy from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier, RandomForestRegressor
lazy from sklearn.linear_model import LogisticRegression
lazy from sklearn.model_selection import ParameterGrid
lazy from sklearn.naive_bayes import MultinomialNB
lazy from sklearn.svm import LinearSVC

from taxograph.feature_store import FeatureStore
from taxograph.features.baseline_features import BaselineVectorizer
from taxograph.features.term_weights import TermWeights
from taxograph.models.base import BaseDocumentClassifier, SelectedHyperparameters
from taxograph.models.classic.one_vs_rest import fit_one_vs_rest
from taxograph.models.classic.tree_ensemble import TreeEnsemble
from taxograph.models.early_stopping import compute_best_micro_f1
from taxograph.models.training_data import TrainingData
from taxograph.serialization.sklearn_export import LinearParameters, export_estimator, export_regression_forest
from taxograph.utils.progress import track_progress

FOLD_COUNT = 4
FOREST_PROBABILITY_SMOOTHING = 1e-3
_TREE_SIZE_GRID = {"min_samples_leaf": [1, 2, 4], "min_samples_split": [3, 5, 10]}
# The grids by `classic.search`. "short" is evaluated on the validation rows. "paper" covers the values that the
# first paper selected, and is evaluated by cross-validation.
PARAMETER_GRIDS: dict[str, dict[str, dict[str, list[Any]]]] = {
    "short": {
        "nb": {"alpha": [0.1, 0.01, 0.3, 1.0]},
        "svm": {"C": [1.0, 0.1, 10.0]},
        "logreg": {"alpha": [0.1, 1.0, 0.01]},
        "rf": {"max_depth": [None], "n_estimators": [200]},
        "gb": {"max_depth": [3], "max_features": [0.2]},
    },
    "paper": {
        "nb": {"alpha": [0.3, 0.5, 0.7, 1.0]},
        "svm": {"C": [0.1, 1.0, 10.0]},
        "logreg": {"alpha": [1.0, 0.1, 0.01]},
        "rf": {"max_depth": [10, 20], "n_estimators": [150, 200, 250], **_TREE_SIZE_GRID},
        "gb": {"max_depth": [3, 4, 5], **_TREE_SIZE_GRID},
    },
}


class ClassicClassifier(BaseDocumentClassifier):
    """Naive Bayes, a linear SVM, logistic regression, a random forest or gradient boosting on TF-IDF features.

    On multi-label data, "rf" is one multi-output forest, and the others fit one binary classifier per class.

    Parameters
    ----------
    name : {"nb", "svm", "logreg", "rf", "gb"}, default="svm"
    params, taxonomy, seed
        See `BaseDocumentClassifier`.

    Attributes
    ----------
    vectorizer_ : BaselineVectorizer or None
        Computes the features of new documents. None if the feature store had only a precomputed matrix.
    tree_ensemble_ : TreeEnsemble or None
        The trees of "rf" and "gb", whose leaf indicators are the inputs of the linear model.
    coefficients_ : ndarray or csr_array of shape (output_count, feature_count or node_count)
        `output_count` is the number of classes, or 1 for the margin of a binary classifier.
    intercepts_ : ndarray of shape (output_count,)
    probability_smoothing_ : float or None
        For "rf", whose scores are probabilities, the constant that is added before taking the logarithm.
    """

    family = "classic"
    default_name = "svm"
    supports_multi_label = True

    vectorizer_: BaselineVectorizer | None
    tree_ensemble_: TreeEnsemble | None
    coefficients_: Any
    intercepts_: np.ndarray
    probability_smoothing_: float | None

    def get_term_weights(self) -> TermWeights | None:
        """Return the coefficients of a linear model, or None for a tree ensemble."""
        if len(self.classes_) < 2 or self.tree_ensemble_ is not None or self.vectorizer_ is None:
            return None
        weights = self.coefficients_.T
        return TermWeights(self.vectorizer_, np.hstack([-weights, weights]) / 2 if weights.shape[1] == 1 else weights)

    def precompute_features(self, feature_store: FeatureStore) -> None:
        """Cache the TF-IDF features in `feature_store`."""
        feature_store.get_baseline_features()

    def _fit_once(self, data: TrainingData, hyperparameters: SelectedHyperparameters | None) -> SelectedHyperparameters:
        features = data.feature_store.get_baseline_features()
        hyperparameters = hyperparameters or self._search_hyperparameters(data, features.matrix)
        self._fit_parameters(hyperparameters, features.matrix, data)
        self.vectorizer_ = features.vectorizer
        self.transductive_logits_ = self._compute_feature_logits(features.matrix)
        return hyperparameters

    def _compute_inductive_logits(self, corpus: pd.DataFrame) -> np.ndarray:
        assert self.vectorizer_ is not None
        return self._compute_feature_logits(self.vectorizer_.transform(corpus))

    def _export_state(self) -> dict[str, Any]:
        return {
            "vectorizer": None if self.vectorizer_ is None else self.vectorizer_.to_state(),
            "tree_ensemble": None if self.tree_ensemble_ is None else self.tree_ensemble_.to_state(),
            "coefficients": self.coefficients_,
            "intercepts": self.intercepts_,
            "probability_smoothing": self.probability_smoothing_,
        }

    def _import_state(self, state: dict[str, Any]) -> None:
        vectorizer_state = state["vectorizer"]
        ensemble_state = state["tree_ensemble"]
        self.vectorizer_ = None if vectorizer_state is None else BaselineVectorizer.from_state(vectorizer_state)
        self.tree_ensemble_ = None if ensemble_state is None else TreeEnsemble.from_state(ensemble_state)
        self.coefficients_ = state["coefficients"]
        self.intercepts_ = state["intercepts"]
        self.probability_smoothing_ = state["probability_smoothing"]

    def _fit_parameters(
        self, hyperparameters: SelectedHyperparameters, features: sp.csr_array, data: TrainingData
    ) -> None:
        """Set the attributes that `_compute_feature_logits` reads."""
        architecture = self.spec.architecture
        if data.is_multi_label:
            parameters = self._fit_multi_label(hyperparameters, features, data)
        else:
            parameters = export_estimator(self._fit_estimator(hyperparameters, features, data), architecture)
        self.tree_ensemble_ = None if parameters.trees is None else TreeEnsemble(parameters.trees)
        self.coefficients_ = parameters.coefficients
        self.intercepts_ = parameters.intercepts
        self.probability_smoothing_ = FOREST_PROBABILITY_SMOOTHING if architecture == "rf" else None

    def _fit_multi_label(
        self, hyperparameters: SelectedHyperparameters, features: sp.csr_array, data: TrainingData
    ) -> LinearParameters:
        architecture = self.spec.architecture
        if architecture != "rf":
            return fit_one_vs_rest(self._create_estimator().set_params(**hyperparameters), architecture, features, data)
        # On binary targets, the squared error selects the same splits as the Gini impurity.
        forest = RandomForestRegressor(max_features="sqrt", random_state=self.seed, **hyperparameters)
        forest.fit(features[data.train_indices], data.get_indicator(data.train_indices))
        return export_regression_forest(forest)

    def _search_hyperparameters(self, data: TrainingData, features: sp.csr_array) -> SelectedHyperparameters:
        """Return the first grid point with the highest validation accuracy, or micro-F1 on multi-label data."""
        search = self.config.classic.search
        architecture = self.spec.architecture
        candidates = list(ParameterGrid(PARAMETER_GRIDS[search][architecture]))
        folds = data.make_folds(FOLD_COUNT, self.seed) if search == "paper" else [data]
        if len(candidates) == 1 or not any(len(fold.validation_indices) for fold in folds):
            return dict(candidates[0])
        scores = [
            sum(self._score_candidate(candidate, features, fold) for fold in folds)
            for candidate in track_progress(candidates, description=f"{architecture} search")
        ]
        return dict(candidates[int(np.argmax(scores))])

    def _score_candidate(
        self, hyperparameters: SelectedHyperparameters, features: sp.csr_array, fold: TrainingData
    ) -> float:
        """Return the validation score of `fold`, multiplied by its number of validation rows."""
        if fold.is_multi_label:
            self._fit_parameters(hyperparameters, features, fold)
            logits = self._compute_feature_logits(features[fold.validation_indices])
            return len(logits) * compute_best_micro_f1(logits, fold.get_indicator(fold.validation_indices))
        estimator = self._fit_estimator(hyperparameters, features, fold)
        predicted = estimator.predict(features[fold.validation_indices])
        return int((predicted == fold.targets[fold.validation_indices]).sum())

    def _fit_estimator(
        self, hyperparameters: SelectedHyperparameters, features: sp.csr_array, data: TrainingData
    ) -> Any:
        estimator = self._create_estimator().set_params(**hyperparameters)
        return estimator.fit(features[data.train_indices], data.targets[data.train_indices])

    def _create_estimator(self) -> Any:
        match self.spec.architecture:
            case "nb":
                return MultinomialNB()
            case "svm":
                return LinearSVC(class_weight="balanced", max_iter=5000, random_state=self.seed)
            case "logreg":
                return LogisticRegression(class_weight="balanced", max_iter=1000)
            case "rf":
                return RandomForestClassifier(random_state=self.seed)
            case _:
                return GradientBoostingClassifier(n_estimators=50, random_state=self.seed)

    def _compute_feature_logits(self, features: sp.csr_array) -> np.ndarray:
        """Convert `features` of shape (row_count, feature_count) to logits of shape (row_count, class_count)."""
        weights = self.coefficients_.T
        if self.tree_ensemble_ is None:
            weighted_sums = features @ weights
        else:
            weights = weights.tocsr()
            indicator_blocks = self.tree_ensemble_.iter_leaf_indicators(features)
            weighted_sums = np.vstack([(block @ weights).toarray() for block in indicator_blocks])
        scores = weighted_sums + self.intercepts_
        if self.probability_smoothing_ is not None and self.is_multi_label_:
            return np.log((scores + self.probability_smoothing_) / (1 - scores + self.probability_smoothing_))
        if self.probability_smoothing_ is not None:
            return np.log(scores + self.probability_smoothing_)
        if scores.shape[1] == 1:
            return np.hstack([-scores / 2, scores / 2])
        return np.asarray(scores)
