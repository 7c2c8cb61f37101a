"""The comparison of predictions with the true labels."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from taxograph.corpus.label_matrix import NO_CLASS_CELL, LabelMatrix, LabelSource
from taxograph.corpus.splits import Split, filter_evaluable_splits
from taxograph.corpus.taxonomy import Taxonomy
from taxograph.evaluation.metrics import (
    add_no_class_column,
    compute_hierarchical_metrics,
    compute_leaf_averages,
    compute_metrics,
    compute_micro_f1_contributions,
    truncate_predictions,
)
from taxograph.evaluation.rare_class import compute_precision_terms, compute_rare_class_metrics, find_rare_class
from taxograph.evaluation.runner import CONTROL_PREFIX, SplitPredictions
from taxograph.evaluation.significance import Estimate, estimate_difference, estimate_mean
from taxograph.utils.exceptions import InputError, find_closest_match

MAJORITY_MODEL_NAME = "majority"


class Results:
    """The predictions of several models on the same splits, and of a majority-class baseline.

    Parameters
    ----------
    predictions : list of SplitPredictions
        For each model, one element per evaluable split, in the order of `splits`.
    splits : list of Split
    labels : LabelMatrix, document_count rows
        The true labels of the whole corpus.
    taxonomy : Taxonomy, optional
        The tree above the classes. Class names that are paths define one without it.
    include_controls : bool
        Whether to retain the predictions of the audit's control experiments.

    Attributes
    ----------
    splits : list of Split
        The splits that have training and test documents.
    true_labels : list of LabelMatrix
        The labels of each split's test partition. A document that fits no class has the class `NO_CLASS_CELL`.
    is_multi_label : bool
        Whether a label or a prediction has several classes. Micro-F1 then replaces accuracy as `score_metric`.
    has_tree : bool
        Whether a class has a parent.
    predictions : dict
        By model name, one SplitPredictions per split.
    rare_class : str or None
        The result of `find_rare_class`. If set, its average precision ranks the models instead of the accuracy.
    """

    def __init__(
        self,
        predictions: list[SplitPredictions],
        splits: list[Split],
        labels: LabelMatrix,
        taxonomy: Taxonomy | None = None,
        *,
        include_controls: bool = False,
    ) -> None:
        self.splits = filter_evaluable_splits(splits)
        self.true_labels = [add_no_class_column(labels.select_rows(split.test)) for split in self.splits]
        self.taxonomy = taxonomy or Taxonomy()
        self.is_multi_label = labels.is_multi_label or any(item.predicted.is_multi_label for item in predictions)
        self.rare_class = None if self.is_multi_label else find_rare_class(labels)
        self.has_tree = any(len(self.taxonomy.get_label_path(name)) > 1 for name in labels.class_names)
        self.predictions: dict[str, list[SplitPredictions]] = {}
        baseline_predictions = [_predict_majority_class(split, self.is_multi_label) for split in self.splits]
        for split_predictions in [*predictions, *baseline_predictions]:
            model_name = split_predictions.model_name
            if include_controls or not model_name.startswith(CONTROL_PREFIX):
                self.predictions.setdefault(model_name, []).append(split_predictions)

    @property
    def score_metric(self) -> str:
        """The key in `summary` of the metric that compares predicted labels. See also `rare_class`."""
        return "micro_f1" if self.is_multi_label else "accuracy"

    def estimate_score(self, model: str) -> Estimate:
        """Estimate the `score_metric` of the model named `model`. Raises InputError for an unknown name."""
        return estimate_mean(self.get_document_scores(model), self.splits)

    def accuracy(self, model: str) -> Estimate:
        """Estimate the accuracy of the model named `model`. Raises InputError for an unknown name."""
        return estimate_mean(self.get_correctness(model), self.splits)

    def difference(self, model: str, other: str) -> Estimate:
        """Estimate the paired difference in `score_metric`, `model` minus `other`. Raises like `accuracy`."""
        return estimate_difference(self.get_document_scores(model), self.get_document_scores(other), self.splits)

    def ranking(self) -> list[str]:
        """Return the model names by descending `estimate_ranking_metric`, with ties in alphabetical order."""
        return sorted(self.predictions, key=lambda name: (-round(self.estimate_ranking_metric(name).mean, 6), name))

    def estimate_ranking_metric(self, model: str) -> Estimate:
        """Estimate the `score_metric` of `model`, or its average precision if there is a `rare_class`."""
        return estimate_mean(self._get_ranking_values(model), self.splits)

    def estimate_ranking_difference(self, model: str, other: str) -> Estimate:
        """Estimate the paired difference in the metric of `estimate_ranking_metric`, `model` minus `other`."""
        return estimate_difference(self._get_ranking_values(model), self._get_ranking_values(other), self.splits)

    def summary(self) -> dict[str, dict[str, Any]]:
        """Summarize each model's metrics over the splits.

        Returns
        -------
        dict
            By model name: the mean of each metric, its standard deviation as `METRIC_std`, and `setting`
            ("inductive" or "transductive"); where applicable also `validation_accuracy` and the abstention
            rate `unanswered`. Values are in percent, rounded to two decimals so that diffs are stable.
        """
        return {model_name: self._summarize_model(model_name) for model_name in self.predictions}

    def get_correctness(self, model_name: str) -> list[np.ndarray]:
        """Return one array of shape (test_count,) per split: 1.0 for a correct prediction, and 0.0 otherwise."""
        return list(map(_match_rows, self.true_labels, self._get_scored_labels(model_name), strict=True))

    def get_document_scores(self, model_name: str) -> list[np.ndarray]:
        """Return the result of `compute_document_scores` for the predictions of `model_name`."""
        return self.compute_document_scores(self._get_predicted_labels(model_name))

    def compute_document_scores(self, predicted_labels: list[LabelMatrix]) -> list[np.ndarray]:
        """Convert the predictions of each split to an array of shape (test_count,) whose mean is `score_metric`."""
        score_rows = compute_micro_f1_contributions if self.is_multi_label else _match_rows
        return list(map(score_rows, self.true_labels, self._prepare_predictions(predicted_labels), strict=True))

    def concatenate_splits(self, model_name: str) -> tuple[LabelMatrix, LabelMatrix]:
        """Return the true labels and the predictions of `model_name`, each concatenated over all test partitions."""
        return _concatenate_labels(self.true_labels), _concatenate_labels(self._get_scored_labels(model_name))

    def _get_scored_labels(self, model_name: str) -> list[LabelMatrix]:
        return self._prepare_predictions(self._get_predicted_labels(model_name))

    def _prepare_predictions(self, predicted_labels: list[LabelMatrix]) -> list[LabelMatrix]:
        """Mark "fits no class" where a model could learn it, and truncate each prediction to the true label's depth."""
        scored_labels = []
        for split, true_labels, predicted in zip(self.splits, self.true_labels, predicted_labels, strict=True):
            can_predict_no_class = (split.labels.indicator.sum(axis=1)[split.train] == 0).any()
            marked = add_no_class_column(predicted) if can_predict_no_class else predicted
            scored_labels.append(truncate_predictions(true_labels, marked, self.taxonomy))
        return scored_labels

    def _get_ranking_values(self, model_name: str) -> list[np.ndarray]:
        if self.rare_class is None:
            return self.get_document_scores(model_name)
        pairs = zip(self.true_labels, self.predictions[model_name], strict=True)
        return [compute_precision_terms(labels, predictions, self.rare_class) for labels, predictions in pairs]

    def _get_predicted_labels(self, model_name: str) -> list[LabelMatrix]:
        if model_name not in self.predictions:
            closest_name = find_closest_match(str(model_name), self.predictions)
            hint = f"Did you mean {closest_name!r}?" if closest_name else "No model was evaluated."
            raise InputError(f"There are no results for the model {model_name!r}. {hint}")
        return [split_predictions.predicted for split_predictions in self.predictions[model_name]]

    def _summarize_model(self, model_name: str) -> dict[str, Any]:
        predicted_labels = self._get_scored_labels(model_name)
        split_metrics = list(map(compute_metrics, self.true_labels, predicted_labels, strict=True))
        if self.has_tree:
            for metrics, true_labels, predicted in zip(split_metrics, self.true_labels, predicted_labels, strict=True):
                metrics.update(compute_leaf_averages(true_labels, predicted, self.taxonomy))
                metrics.update(compute_hierarchical_metrics(true_labels, predicted, self.taxonomy))
        if self.rare_class is not None:
            splits = zip(split_metrics, self.true_labels, self.predictions[model_name], strict=True)
            for metrics, true_labels, split_predictions in splits:
                metrics |= compute_rare_class_metrics(true_labels, split_predictions, self.rare_class)
        summary: dict[str, Any] = {}
        for metric_name in split_metrics[0]:
            values = [metrics[metric_name] for metrics in split_metrics]
            std = float(np.std(values, ddof=1)) if len(values) > 1 else 0.0
            summary[metric_name] = round(float(np.mean(values)), 2)
            summary[f"{metric_name}_std"] = round(std, 2)

        predictions = self.predictions[model_name]
        validation_accuracies = [
            split_predictions.validation_accuracy
            for split_predictions in predictions
            if split_predictions.validation_accuracy is not None
        ]
        if validation_accuracies:
            summary["validation_accuracy"] = round(float(np.mean(validation_accuracies)), 2)
        abstention_rates = [np.mean(labels.indicator.sum(axis=1) == 0) for labels in predicted_labels]
        if any(abstention_rates):
            summary["unanswered"] = round(100 * float(np.mean(abstention_rates)), 2)
        summary["setting"] = "transductive" if predictions[0].is_transductive else "inductive"
        return summary


def _match_rows(true_labels: LabelMatrix, predicted: LabelMatrix) -> np.ndarray:
    return predicted.match_rows(true_labels).astype(float)


def _predict_majority_class(split: Split, is_multi_label: bool) -> SplitPredictions:
    """Predict the most frequent training class, or as many of the most frequent ones as maximize the micro-F1."""
    train_labels = split.labels.select_rows(split.train)
    if not is_multi_label or not train_labels.indicator.nnz:
        train_labels = add_no_class_column(train_labels)
    class_sizes = train_labels.count_per_class()
    class_order = np.argsort(-class_sizes, kind="stable")
    selected_count = 1
    if is_multi_label:
        entry_counts = class_sizes.sum() + len(train_labels) * np.arange(1, len(class_order) + 1)
        selected_count += int(np.argmax(class_sizes[class_order].cumsum() / entry_counts))
    class_names = {train_labels.class_names[index] for index in class_order[:selected_count]}
    test_count = int(split.test.sum())
    return SplitPredictions(
        model_name=MAJORITY_MODEL_NAME,
        seed=split.seed,
        is_transductive=False,
        predicted=LabelMatrix.from_rows([list(class_names - {NO_CLASS_CELL})] * test_count, LabelSource.MODEL),
        confidence=np.full(test_count, class_sizes.max() / len(train_labels)),
        history=[],
        validation_accuracy=None,
    )


def _concatenate_labels(matrices: list[LabelMatrix]) -> LabelMatrix:
    class_names = tuple(sorted({name for matrix in matrices for name in matrix.class_names}))
    indicators = [matrix.reindex_classes(class_names).indicator for matrix in matrices]
    return LabelMatrix(
        class_names=class_names,
        indicator=sp.vstack(indicators, format="csr"),
        is_labeled=np.concatenate([matrix.is_labeled for matrix in matrices]),
        sources=np.concatenate([matrix.sources for matrix in matrices]),
    )
