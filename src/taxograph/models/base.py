"""The base class of every model."""

from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from taxograph.config.model_spec import MODEL_FAMILIES, ModelSpec
from taxograph.config.schema import Params
from taxograph.corpus.label_matrix import NO_CLASS_CELL, LabelMatrix
from taxograph.corpus.schema import compute_canonical_order, compute_content_hashes
from taxograph.corpus.taxonomy import Taxonomy
from taxograph.feature_store import FeatureStore
from taxograph.models.calibration import Calibrator, SigmoidCalibrator, TemperatureCalibrator
from taxograph.models.class_hierarchy import ClassHierarchy
from taxograph.models.configurable import ConfigurableEstimator
from taxograph.models.decision_rules import ArgmaxRule, DecisionRule, HierarchicalRule, ThresholdRule
from taxograph.models.label_encoding import (
    apply_taxonomy_spelling,
    check_row_count,
    decode_label_lists,
    decode_labels,
    detect_multi_label,
    encode_branch_labels,
    encode_class_labels,
    encode_labels,
    find_no_class_rows,
    parse_labels,
    select_classes,
    sort_classes,
)
from taxograph.models.persistence import save_model
from taxograph.models.training_data import TrainingData
from taxograph.utils.exceptions import InputError
from taxograph.utils.parallel import ResourceRequirements
lazy from taxograph.corpus.label_cells import split_label_column
lazy from taxograph.corpus.readers import as_corpus
lazy from taxograph.features.term_weights import TermWeights

type SelectedHyperparameters = dict[str, Any]

# Coefficients of an approximate upper bound on a fit's memory, which only limits the number of concurrent fits.
BASE_MEMORY_BYTES = 600e6
BYTES_PER_DOCUMENT = 30e3
BYTES_PER_CHARACTER = 40


class BaseDocumentClassifier(ClassifierMixin, ConfigurableEstimator):
    """A scikit-learn classifier whose input is a table of documents or a list of texts.

    A subclass computes logits: it implements `_fit_once`, `_compute_inductive_logits`, `_export_state`
    and `_import_state`. None of them is called if there is only one class. `calibrator_` converts the
    logits to probabilities, and `decision_rule` converts the probabilities to labels.

    The base class handles three kinds of label:

    - Several labels per document. A family that sets `supports_multi_label` must, if `data.is_multi_label`, train
      on `data.get_indicator(rows)` instead of `data.targets`, and return one independent log-odds value per class.
      `data.compute_accuracy` scores validation rows in either case. The base class fits a
      `SigmoidCalibrator` and a `ThresholdRule` on the validation rows.
    - A branch as a label. A branch is not a class: `_fit_with_model_selection` fits without these labels, replaces
      each with the best class below it, and fits again. A family that overrides it finds them in `data.branch_labels`.
    - "Fits no class". In multi-label data, such a row has no positive target. In single-label data it has the
      additional class `NO_CLASS_CELL`, which a family treats like any other and `select_labels` never selects.

    Parameters
    ----------
    name : str, optional
        A model name of this family, such as "svm" or "gcn@co_author". Defaults to `default_name`.
    params : mapping or Config, optional
        Settings, with the keys of params.yaml.
    taxonomy : Taxonomy, optional
        The spelling and description of each class.
    seed : int, default=0
        The random seed.

    Attributes
    ----------
    classes_ : ndarray of shape (class_count,)
        The classes in ascending order, in the type of the training labels.
    class_names_ : list of str
        `classes_` as strings.
    is_multi_label_ : bool
        If True, each probability concerns one class, and a document's probabilities do not sum to 1.
    no_class_index_ : int or None
        The column of `NO_CLASS_CELL`, if a single-label model was trained on documents that fit no class.
    hierarchy_ : ClassHierarchy
        The branches above the classes.
    content_hashes_ : ndarray of shape (document_count,)
        The content hash of each document passed to `fit`, in ascending order.
    best_params_ : dict
        The hyperparameters that validation selected.
    history_ : list of dict
        The metrics of each training epoch. Not saved.
    calibrator_ : TemperatureCalibrator or SigmoidCalibrator
    threshold_rule_ : ThresholdRule or None
        Replaces `decision_rule` if `is_multi_label_`.
    validation_accuracy_ : float or None
        The accuracy on the validation rows, or their micro-F1 if `is_multi_label_`, in percent.
    validation_indices_ : ndarray of shape (validation_count,)
        The validation rows, as indices into the canonical order. Not saved.
    validation_probabilities_ : ndarray of shape (validation_count, class_count)
        The probabilities of the validation rows before the final refit. Not saved.
    held_out_indices_ : ndarray of shape (held_out_count,)
        The labeled rows that were scored without their label, as indices into the canonical order: all of them if the
        family computes `out_of_fold_logits_`, and otherwise the validation rows. Not saved.
    held_out_probabilities_ : ndarray of shape (held_out_count, class_count)
        The calibrated probabilities of these rows. Not saved.
    transductive_logits_ : ndarray of shape (document_count, class_count) or None
        The logits of the documents passed to `fit`, if training computed them.
    out_of_fold_logits_ : ndarray of shape (document_count, class_count) or None
        The logits of the same documents, each computed without its label, if the family supports that.
    """

    family: ClassVar[str]
    default_name: ClassVar[str]
    # Whether the evaluated documents are nodes of the training graph.
    is_transductive: ClassVar[bool] = False
    # Whether the model can predict a taxonomy class that has no training label.
    uses_taxonomy: ClassVar[bool] = False
    supports_multi_label: ClassVar[bool] = False
    decision_rule: DecisionRule = ArgmaxRule()

    best_params_: SelectedHyperparameters
    history_: list[dict[str, float]]
    calibrator_: Calibrator
    threshold_rule_: ThresholdRule | None
    validation_accuracy_: float | None
    validation_indices_: np.ndarray
    validation_probabilities_: np.ndarray
    held_out_indices_: np.ndarray
    held_out_probabilities_: np.ndarray
    transductive_logits_: np.ndarray | None
    out_of_fold_logits_: np.ndarray | None

    def __init__(
        self, name: str | None = None, *, params: Params = None, taxonomy: Taxonomy | None = None, seed: int = 0
    ) -> None:
        self.name = name
        self.params = params
        self.taxonomy = taxonomy
        self.seed = seed

    @property
    def spec(self) -> ModelSpec:
        """The parsed `name`. Raises `InputError` unless it names a model of this family."""
        spec = ModelSpec.parse(self.name or self.default_name)
        if spec.family != self.family:
            raise InputError(
                f"{type(self).__name__} does not implement name={spec.name!r}. "
                f"Use one of {', '.join(MODEL_FAMILIES[self.family])}, or call make_model({spec.name!r})."
            )
        return spec

    @property
    def uses_embeddings(self) -> bool:
        """Whether the fitted model computes document embeddings with the `features.encoder` model."""
        return False

    @property
    def holds_out_labels(self) -> bool:
        """Whether `fit` computes `held_out_probabilities_` if there are enough labels."""
        return True

    @property
    def is_multi_label_(self) -> bool:
        """Whether the fitted model predicts any number of classes per document."""
        return self.threshold_rule_ is not None

    def fit(self, documents: Any, y: Any = None, *, validation: Any = None) -> Self:
        """Fit the model to labeled and unlabeled documents.

        Parameters
        ----------
        documents : DataFrame, list of str, list of dict or FeatureStore
            The documents. The features and graphs of a `FeatureStore` are reused.
        y : array-like of shape (document_count,) or LabelMatrix, optional
            The labels, by default the `label` column. An empty string, `None` or NaN marks an
            unlabeled document. A list holds several labels, and an empty list means "fits no class".
            A label may be any node of the taxonomy.
        validation : array-like of bool of shape (document_count,), optional
            The rows whose labels only select hyperparameters, such as the number of epochs. By
            default the model selects them on a subset of the labels and is then refitted on all.

        Returns
        -------
        self
        """
        model_name = self.spec.name
        config = self.config
        taxonomy = self.taxonomy or Taxonomy()
        corpus = _get_corpus(documents)
        if y is None:
            y = split_label_column(corpus["label"].tolist(), taxonomy, config.data.task)
        labels, class_values = parse_labels(y, len(corpus))
        is_validation = np.zeros(len(corpus), bool) if validation is None else np.asarray(validation, dtype=bool)
        check_row_count("validation", is_validation.shape, len(corpus))

        if isinstance(documents, FeatureStore):
            feature_store = documents
        else:
            order = compute_canonical_order(corpus)
            labels = labels.select_rows(order)
            is_validation = is_validation[order]
            feature_store = FeatureStore(corpus.iloc[order].reset_index(drop=True), config)

        class_values = apply_taxonomy_spelling(class_values, taxonomy)
        train_counts = labels.select_rows(~is_validation).count_per_class()
        train_values = [class_values[index] for index in np.flatnonzero(train_counts)]
        model_values = select_classes(train_values, taxonomy, self.uses_taxonomy)
        if not model_values:
            raise InputError(
                f"{model_name} has no labels to learn from. Label some documents, or use fusion with a taxonomy."
            )

        is_multi_label = detect_multi_label(labels, config.data.task) and len(sort_classes(model_values)) > 1
        if is_multi_label and not self.supports_multi_label:
            raise InputError(
                f"{model_name} predicts one label per document, but the task is multi-label. Use fusion instead."
            )
        has_no_class_rows = bool(find_no_class_rows(labels)[~is_validation].any())
        if has_no_class_rows and not is_multi_label:
            model_values.append(NO_CLASS_CELL)
        self._reset_fitted_attributes(sort_classes(model_values), compute_content_hashes(feature_store.corpus))
        if is_multi_label:
            self.calibrator_ = SigmoidCalibrator()
            self.threshold_rule_ = ThresholdRule(allows_no_class=has_no_class_rows)
        if len(self.classes_) > 1:
            class_labels = encode_class_labels(labels, class_values, self.class_names_)
            branch_labels = encode_branch_labels(labels, class_values, self.class_names_, taxonomy, is_validation)
            has_target = class_labels.indicator.sum(axis=1) > 0
            if is_multi_label:
                has_target |= find_no_class_rows(labels)
            train_indices = np.flatnonzero(has_target & ~is_validation)
            validation_indices = np.flatnonzero(has_target & is_validation)
            data = TrainingData(
                feature_store, class_labels, train_indices, validation_indices, is_multi_label, branch_labels
            )
            self._fit_with_model_selection(data)
        return self

    def decision_function(self, documents: Any) -> np.ndarray:
        """Compute the uncalibrated logits of `documents`, which have any type that `fit` accepts.

        Returns
        -------
        ndarray of shape (document_count, class_count) or (document_count,)
            With two exclusive classes the result is the log-odds of `classes_[1]`, as scikit-learn's scorers require.
        """
        check_is_fitted(self, "classes_")
        logits = self.compute_logits(_get_corpus(documents))
        if len(self.classes_) == 2 and not self.is_multi_label_:
            return logits[:, 1] - logits[:, 0]
        return logits

    def predict_proba(self, documents: Any) -> np.ndarray:
        """Compute the calibrated probabilities of `documents`, which have any type that `fit` accepts.

        Returns
        -------
        ndarray of shape (document_count, class_count)
            The columns are in the order of `classes_`.
        """
        check_is_fitted(self, "classes_")
        return self.compute_probabilities(_get_corpus(documents))

    def predict(self, documents: Any) -> np.ndarray:
        """Predict the class of `documents`, which have any type that `fit` accepts.

        Returns
        -------
        ndarray of shape (document_count,)
            Values of `classes_`, or an empty string where `decision_rule` abstains or the document fits no class.
            If `is_multi_label_`, each item is a list of values.
        """
        labels = self.select_labels(self.predict_proba(documents))
        if self.is_multi_label_:
            return decode_label_lists(labels, self.classes_)
        return decode_labels(labels, self.classes_)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the fraction of the documents `X` whose predicted labels are exactly those in `y`."""
        predicted = self.select_labels(self.predict_proba(X))
        expected, class_values = parse_labels(y, len(predicted))
        if not self.is_multi_label_ and self.classes_.dtype != object:
            return float(super().score(X, y, sample_weight))
        class_values = apply_taxonomy_spelling(class_values, self.taxonomy or Taxonomy())
        expected = encode_labels(expected, class_values, list(sort_classes(class_values)))
        is_empty = predicted.indicator.sum(axis=1) == 0
        is_correct = expected.match_rows(predicted) | (is_empty & find_no_class_rows(expected))
        return float(np.average(is_correct, weights=sample_weight))

    def compute_logits(self, corpus: pd.DataFrame) -> np.ndarray:
        """Return the logits of a corpus table, with shape (document_count, class_count)."""
        return self._compute_logits(corpus, self.transductive_logits_)

    def compute_probabilities(self, corpus: pd.DataFrame) -> np.ndarray:
        """Return the calibrated probabilities of a corpus table, with shape (document_count, class_count)."""
        return self.calibrator_.transform(self.compute_logits(corpus))

    def compute_out_of_fold_probabilities(self, corpus: pd.DataFrame) -> np.ndarray:
        """Like `compute_probabilities`, but use `out_of_fold_logits_`, if present, for the training documents."""
        if self.out_of_fold_logits_ is None:
            return self.compute_probabilities(corpus)
        return self.calibrator_.transform(self._compute_logits(corpus, self.out_of_fold_logits_))

    def select_labels(self, probabilities: np.ndarray) -> LabelMatrix:
        """Select every predicted class from `probabilities` of shape (document_count, class_count)."""
        rule = self.threshold_rule_ or self.decision_rule
        return rule.select_labels(probabilities, self.class_names_)

    def select_hierarchical_labels(self, probabilities: np.ndarray) -> LabelMatrix:
        """Like `select_labels`, but replace an uncertain class with a probable branch. See `HierarchicalRule`."""
        rule = HierarchicalRule(self.threshold_rule_ or self.decision_rule, self.hierarchy_, self.is_multi_label_)
        return rule.select_labels(probabilities, self.class_names_)

    def get_term_weights(self) -> TermWeights | None:
        """Return the fitted model's linear weights on words, or None if it has none."""
        return None

    def precompute_features(self, feature_store: FeatureStore) -> None:
        """Cache in `feature_store` the features and graphs that every parallel fit would otherwise compute."""

    def estimate_resources(self, feature_store: FeatureStore) -> ResourceRequirements:
        """Estimate the memory and threads that one fit on `feature_store` requires."""
        corpus = feature_store.corpus
        character_count = corpus["text"].str.len().sum()
        memory_bytes = BASE_MEMORY_BYTES + BYTES_PER_DOCUMENT * len(corpus) + BYTES_PER_CHARACTER * character_count
        return ResourceRequirements(memory_bytes)

    def save(self, folder: str | Path) -> None:
        """Atomically write the fitted model to the directory `folder`, which `load_model` opens."""
        save_model(self, Path(folder))

    def to_state(self) -> dict[str, Any]:
        """Return the constructor arguments (`metadata`, JSON values) and the fitted attributes (`fitted`)."""
        check_is_fitted(self, "classes_")
        metadata = {
            "name": self.spec.name,
            "classes": self.classes_.tolist(),
            "seed": self.seed,
            "params": dict(sorted(self.config.to_params().items())),
            "taxonomy": (self.taxonomy or Taxonomy()).to_state(),
        }
        fitted = {
            "classes": self.classes_,
            "content_hashes": self.content_hashes_,
            "best_params": self.best_params_,
            "calibrator": self.calibrator_.to_state(),
            "threshold_rule": self.threshold_rule_.to_state() if self.threshold_rule_ else None,
            "validation_accuracy": self.validation_accuracy_,
            "transductive_logits": self.transductive_logits_,
            "out_of_fold_logits": self.out_of_fold_logits_,
            "family_state": self._export_state() if len(self.classes_) > 1 else None,
        }
        return {"metadata": metadata, "fitted": fitted}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Restore a model from the result of `to_state`. Call `load_artifacts` next."""
        metadata = state["metadata"]
        fitted = state["fitted"]
        taxonomy = Taxonomy.from_state(metadata["taxonomy"])
        model = cls(metadata["name"], params=metadata["params"], taxonomy=taxonomy, seed=metadata["seed"])
        model._reset_fitted_attributes(fitted["classes"], fitted["content_hashes"])
        model.best_params_ = fitted["best_params"]
        if fitted["threshold_rule"] is None:
            model.calibrator_ = TemperatureCalibrator.from_state(fitted["calibrator"])
        else:
            model.calibrator_ = SigmoidCalibrator.from_state(fitted["calibrator"])
            model.threshold_rule_ = ThresholdRule.from_state(fitted["threshold_rule"])
        model.validation_accuracy_ = fitted["validation_accuracy"]
        model.transductive_logits_ = fitted["transductive_logits"]
        model.out_of_fold_logits_ = fitted["out_of_fold_logits"]
        if len(model.classes_) > 1:
            model._import_state(fitted["family_state"])
        return model

    def save_artifacts(self, directory: Path) -> None:
        """Write to `directory` the files that are not part of `to_state`, such as a fine-tuned encoder."""
        if len(self.classes_) > 1:
            self._save_artifacts(directory)

    def load_artifacts(self, directory: Path) -> None:
        """Read the files that `save_artifacts` wrote to `directory`."""
        if len(self.classes_) > 1:
            self._load_artifacts(directory)

    def _fit_once(self, data: TrainingData, hyperparameters: SelectedHyperparameters | None) -> SelectedHyperparameters:
        """Train on `data.train_indices` and return the hyperparameters used.

        If `hyperparameters` is None, select them on `data.validation_indices`. A model that computes
        the logits of every document during training stores them in `transductive_logits_`.
        """
        raise NotImplementedError

    def _compute_inductive_logits(self, corpus: pd.DataFrame) -> np.ndarray:
        """Return logits of shape (document_count, class_count). No row may depend on another row of `corpus`."""
        raise NotImplementedError

    def _export_state(self) -> dict[str, Any]:
        """Return the family's fitted attributes and every constant that prediction needs."""
        raise NotImplementedError

    def _import_state(self, state: dict[str, Any]) -> None:
        """Restore the family's fitted attributes from the result of `_export_state`."""
        raise NotImplementedError

    def _save_artifacts(self, directory: Path) -> None:
        """Write the family's additional files to `directory`."""

    def _load_artifacts(self, directory: Path) -> None:
        """Read the files that `_save_artifacts` wrote. Called after `_import_state`."""

    def _fit_with_model_selection(self, data: TrainingData) -> None:
        """Select hyperparameters and calibrate. If that used training rows for validation, refit on all of them."""
        selection_data = data if len(data.validation_indices) else data.with_validation_split(self.seed)
        self.best_params_ = self._fit_once(selection_data, None)
        self._record_validation(selection_data, calibrate=True)
        if data.branch_labels is not None:
            branch_corpus = data.feature_store.corpus.iloc[data.branch_labels.row_indices]
            data = data.resolve_branch_labels(self.compute_logits(branch_corpus))
        if selection_data is not data:
            self._fit_once(data, self.best_params_)

    def _record_validation(self, data: TrainingData, calibrate: bool = False) -> None:
        """Set the `validation_*` attributes. With `calibrate`, first fit `calibrator_` on the validation rows."""
        if not len(data.validation_indices):
            return
        logits = self.compute_logits(data.feature_store.corpus.iloc[data.validation_indices])
        if calibrate and data.is_multi_label:
            self.calibrator_ = SigmoidCalibrator.fit(logits, data.get_indicator(data.validation_indices))
        elif calibrate:
            self.calibrator_ = TemperatureCalibrator.fit(logits, data.targets[data.validation_indices])
        self.validation_indices_ = data.validation_indices
        self.validation_probabilities_ = self.calibrator_.transform(logits)
        if calibrate or not len(self.held_out_indices_):
            self._record_held_out(data, data.validation_indices, self.validation_probabilities_)
        if data.is_multi_label:
            logits = np.where(self.select_labels(self.validation_probabilities_).indicator.toarray(), 1, -1)
        self.validation_accuracy_ = 100 * data.compute_accuracy(logits, data.validation_indices)

    def _record_held_out(self, data: TrainingData, row_indices: np.ndarray, probabilities: np.ndarray) -> None:
        """Set the `held_out_*` attributes, and fit `threshold_rule_` on those rows that are not labeled by a branch."""
        self.held_out_indices_ = row_indices
        self.held_out_probabilities_ = probabilities
        if self.threshold_rule_ is None:
            return
        is_exact = np.ones(len(row_indices), bool)
        if data.branch_labels is not None:
            is_exact = ~np.isin(row_indices, data.branch_labels.row_indices)
        indicator = data.get_indicator(row_indices[is_exact])
        allows_no_class = self.threshold_rule_.allows_no_class
        self.threshold_rule_ = ThresholdRule.fit(probabilities[is_exact], indicator, allows_no_class)

    def _reset_fitted_attributes(self, classes: np.ndarray, content_hashes: np.ndarray) -> None:
        self.classes_ = classes
        self.class_names_ = [str(value) for value in classes]
        self.no_class_index_ = self.class_names_.index(NO_CLASS_CELL) if NO_CLASS_CELL in self.class_names_ else None
        self.hierarchy_ = ClassHierarchy.from_class_names(self.class_names_, self.taxonomy or Taxonomy())
        self.content_hashes_ = content_hashes
        self.best_params_ = {}
        self.history_ = []
        self.calibrator_ = TemperatureCalibrator()
        self.threshold_rule_ = None
        self.validation_accuracy_ = None
        self.validation_indices_ = np.empty(0, int)
        self.validation_probabilities_ = np.empty((0, len(classes)))
        self.held_out_indices_ = np.empty(0, int)
        self.held_out_probabilities_ = np.empty((0, len(classes)))
        self.transductive_logits_ = None
        self.out_of_fold_logits_ = None

    def _compute_logits(self, corpus: pd.DataFrame, stored_logits: np.ndarray | None) -> np.ndarray:
        """Look up the documents passed to `fit` in `stored_logits`, and compute the logits of the others."""
        logits = np.zeros((len(corpus), len(self.classes_)))
        if len(self.classes_) == 1:
            return logits
        content_hashes = compute_content_hashes(corpus)
        is_stored = np.zeros(len(corpus), bool)
        if stored_logits is not None:
            is_stored = np.isin(content_hashes, self.content_hashes_)
            stored_indices = np.searchsorted(self.content_hashes_, content_hashes[is_stored])
            logits[is_stored] = stored_logits[stored_indices]
        is_new = ~is_stored
        if is_new.any():
            # Sorting by content hash makes even the rounding errors independent of the row order.
            _, unique_indices, inverse_indices = np.unique(
                content_hashes[is_new], return_index=True, return_inverse=True
            )
            unique_documents = corpus[is_new].iloc[unique_indices].reset_index(drop=True)
            logits[is_new] = self._compute_inductive_logits(unique_documents)[inverse_indices]
        if not np.isfinite(logits).all():
            raise InputError(f"{self.spec.name} diverged: its logits are not finite. Lower its learning rate.")
        return logits


def _get_corpus(documents: Any) -> pd.DataFrame:
    return documents.corpus if isinstance(documents, FeatureStore) else as_corpus(documents)
