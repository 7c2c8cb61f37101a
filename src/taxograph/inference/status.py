"""The `status` and `novelty` of predictions, from a model's scores on held-out labeled documents."""

import logging
import math
import re
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Self

import numpy as np
import pandas as pd

from taxograph.corpus.label_matrix import LabelMatrix, LabelSource
from taxograph.corpus.schema import compute_content_hashes
from taxograph.feature_store import FeatureStore
from taxograph.features.neighbors import Vectors
from taxograph.inference.acceptance import CONFIDENCE_LEVEL, find_acceptance_threshold
from taxograph.inference.example_index import ExampleIndex
from taxograph.inference.novelty import NEIGHBOR_COUNT, Neighborhoods, NoveltyScale
from taxograph.models.base import BaseDocumentClassifier

logger = logging.getLogger(__name__)

_ALPHANUMERIC_PATTERN = re.compile(r"[^\W_]")
# The neighbor search is quadratic, so a larger set of held-out documents is sampled.
MAX_HELD_OUT_COUNT = 10_000
MODEL_SELECTED_SOURCES = (LabelSource.REVIEW, LabelSource.MODEL)


class Status(StrEnum):
    """The values of the `status` column."""

    ACCEPTED = "accepted"
    UNCERTAIN = "uncertain"
    OUT_OF_TAXONOMY = "out_of_taxonomy"
    NO_TEXT = "no_text"


def find_rows_with_text(corpus: pd.DataFrame) -> np.ndarray:
    """Return a boolean mask of the documents whose title or text contains a letter or a digit."""
    documents = zip(corpus["title"], corpus["text"], strict=True)
    search = _ALPHANUMERIC_PATTERN.search
    return np.array([bool(search(title) or search(text)) for title, text in documents], bool)


def assign_statuses(scores: np.ndarray, is_outlier: np.ndarray, threshold: float) -> np.ndarray:
    """Return the `Status` value of each document with text, given its acceptance score and the `threshold`."""
    conditions = [is_outlier, scores >= threshold]
    statuses = np.select(conditions, [Status.OUT_OF_TAXONOMY.value, Status.ACCEPTED.value], Status.UNCERTAIN.value)
    return statuses.astype(object)


def compute_acceptance_scores(probabilities: np.ndarray, is_selected: np.ndarray, is_multi_label: bool) -> np.ndarray:
    """Estimate the probability that the selected classes are exactly those of each document.

    Parameters
    ----------
    probabilities : ndarray of shape (document_count, class_count)
    is_selected : ndarray of bool, shape (document_count, class_count)
        The predicted classes. A row without any has the score 0.
    is_multi_label : bool
        Whether each probability concerns one class. The classes are then assumed to be independent.
    """
    factors = np.where(is_selected, probabilities, 1 - probabilities if is_multi_label else 1)
    return np.where(is_selected.any(axis=1), factors.prod(axis=1), 0)


@dataclass(frozen=True)
class Assessment:
    """The `novelty`, the outlier flag and the acceptance score of predictions, each of shape (document_count,)."""

    novelty: np.ndarray
    is_outlier: np.ndarray
    scores: np.ndarray


@dataclass(frozen=True)
class StatusModel:
    """The held-out results from which the status of a prediction is derived, for any target precision.

    Attributes
    ----------
    novelty_scale : NoveltyScale
    neighborhoods : Neighborhoods or None
        None for a model without out-of-fold logits, whose novelty depends on the domain signals alone.
    scores, is_correct : ndarray of shape (held_out_count,) or None
        The acceptance score and the correctness of each held-out prediction of a randomly sampled document.
        None for a model that was saved in format 3 or earlier.
    labels_per_prediction : float or None
        The number of labels that yield one held-out prediction. None if the model holds out no labels.
    """

    novelty_scale: NoveltyScale
    neighborhoods: Neighborhoods | None = None
    scores: np.ndarray | None = None
    is_correct: np.ndarray | None = None
    labels_per_prediction: float | None = 1.0

    @classmethod
    def fit(
        cls, model: BaseDocumentClassifier, index: ExampleIndex, feature_store: FeatureStore, labels: LabelMatrix
    ) -> Self:
        """Fit on the held-out predictions of `model`, which was just fitted to `feature_store` and `labels`.

        `index` contains the labeled documents.
        """
        has_text = find_rows_with_text(feature_store.corpus)
        example_rows = np.flatnonzero(labels.is_labeled)
        # Duplicates count once. They are in hash order, so a prefix is a random sample.
        _, distinct_indices = np.unique(index.content_hashes, return_index=True)
        example_indices = distinct_indices[has_text[example_rows[distinct_indices]]][:MAX_HELD_OUT_COUNT]
        rows = example_rows[example_indices]

        vectors = index.vectors[example_indices]
        familiarity = index.compute_familiarity(feature_store.corpus.iloc[rows], vectors)
        signals = np.column_stack([_compute_example_similarities(index, example_indices), familiarity])
        neighborhoods = None
        if (logits := _get_out_of_fold_logits(model)) is not None and has_text.any():
            class_scores = _drop_no_class_column(model, logits)
            neighborhoods = _fit_neighborhoods(index, feature_store, labels, class_scores, has_text)
            other_signals = neighborhoods.compute_signals(vectors, model.content_hashes_[rows], class_scores[rows])
            signals = np.hstack([signals, other_signals])
        novelty_scale = NoveltyScale.fit(signals[index.has_class[example_indices]])

        positions = pd.Index(model.held_out_indices_).get_indexer(rows)
        is_held_out = positions >= 0
        probabilities = model.held_out_probabilities_[positions[is_held_out]]
        assessment = _evaluate_predictions(model, index, novelty_scale, signals[is_held_out], probabilities)
        expected = labels.select_rows(rows[is_held_out])
        is_correct = expected.match_rows(model.select_labels(probabilities))
        # A label on a branch cannot confirm a class, and a document that a model selected is not a random sample.
        is_branch = np.isin(expected.class_names, model.hierarchy_.branch_names)
        is_usable = ~(expected.indicator @ is_branch) & ~np.isin(expected.sources, MODEL_SELECTED_SOURCES)
        labels_per_prediction = None
        if model.holds_out_labels:
            labels_per_prediction = float(1 / is_held_out.mean()) if is_held_out.any() else 1.0
        scores = assessment.scores[is_usable]
        return cls(novelty_scale, neighborhoods, scores, is_correct[is_usable], labels_per_prediction)

    @classmethod
    def from_example_index(cls, index: ExampleIndex) -> Self:
        """Build a model that measures novelty by similarity alone, and accepts nothing."""
        example_indices = np.flatnonzero(index.has_class)[:MAX_HELD_OUT_COUNT]
        similarities = _compute_example_similarities(index, example_indices)
        # The familiarity requires the texts. Its lowest possible value disables its limit.
        return cls(NoveltyScale.fit(np.column_stack([similarities, np.full(len(similarities), -1)])))

    def evaluate_predictions(
        self,
        model: BaseDocumentClassifier,
        index: ExampleIndex,
        corpus: pd.DataFrame,
        *,
        logits: np.ndarray,
        vectors: Vectors,
        similarities: np.ndarray,
    ) -> Assessment:
        """Assess the documents of `corpus`.

        `logits` come from `model`, `vectors` from `index.compute_vectors`, and `similarities` from
        `index.average_class_similarities`.
        """
        signals = np.column_stack([similarities, index.compute_familiarity(corpus, vectors)])
        if self.neighborhoods is not None:
            class_scores = _drop_no_class_column(model, logits)
            other_signals = self.neighborhoods.compute_signals(vectors, compute_content_hashes(corpus), class_scores)
            signals = np.hstack([signals, other_signals])
        return _evaluate_predictions(model, index, self.novelty_scale, signals, model.calibrator_.transform(logits))

    def find_threshold(self, target_precision: float) -> float:
        """Return the lowest acceptance score that meets `target_precision`. If it is infinite, log the reason."""
        if self.scores is None or self.is_correct is None:
            logger.warning("No prediction is accepted: this model was saved without held-out scores. Train it again.")
            return math.inf
        if self.labels_per_prediction is None:
            logger.warning(
                "No prediction is accepted: this model makes no held-out predictions, "
                "so it cannot establish predict.target_precision. Use a trained model, such as fusion."
            )
            return math.inf
        acceptance = find_acceptance_threshold(self.scores, self.is_correct, target_precision)
        if acceptance.missing_count is None:
            logger.warning(
                "No prediction is accepted: even the most confident held-out predictions are less precise than "
                "predict.target_precision=%g. Lower it, or correct and add labels.",
                target_precision,
            )
        elif acceptance.missing_count:
            logger.warning(
                "No prediction is accepted: %s held-out predictions are too few to establish "
                "predict.target_precision=%g with %g%% confidence. Label about %s more documents, chosen at random, "
                "or lower the target.",
                f"{len(self.scores):,}",
                target_precision,
                100 * CONFIDENCE_LEVEL,
                f"{math.ceil(acceptance.missing_count * self.labels_per_prediction):,}",
            )
        return acceptance.threshold

    def to_state(self) -> dict[str, Any]:
        """Return the state that `from_state` accepts."""
        return {
            "novelty_scale": self.novelty_scale.to_state(),
            "neighborhoods": self.neighborhoods.to_state() if self.neighborhoods else None,
            "scores": self.scores,
            "is_correct": self.is_correct,
            "labels_per_prediction": self.labels_per_prediction,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Restore a model from the result of `to_state`."""
        return cls(
            novelty_scale=NoveltyScale.from_state(state["novelty_scale"]),
            neighborhoods=Neighborhoods.from_state(state["neighborhoods"]) if state["neighborhoods"] else None,
            scores=state["scores"],
            is_correct=state["is_correct"],
            labels_per_prediction=state["labels_per_prediction"],
        )


def _compute_example_similarities(index: ExampleIndex, example_indices: np.ndarray) -> np.ndarray:
    """Return the mean similarity of examples to their nearest other examples."""
    neighbor_indices, similarities = index.find_neighbors_of_examples(example_indices, NEIGHBOR_COUNT)
    return index.average_class_similarities(neighbor_indices, similarities)


def _get_out_of_fold_logits(model: BaseDocumentClassifier) -> np.ndarray | None:
    """Return the out-of-fold logits, unless they lack a fine-tuned member that `compute_logits` includes."""
    return None if model.config.fusion.fine_tune else model.out_of_fold_logits_


def _drop_no_class_column(model: BaseDocumentClassifier, logits: np.ndarray) -> np.ndarray:
    return logits if model.no_class_index_ is None else np.delete(logits, model.no_class_index_, axis=1)


def _fit_neighborhoods(
    index: ExampleIndex,
    feature_store: FeatureStore,
    labels: LabelMatrix,
    class_scores: np.ndarray,
    has_text: np.ndarray,
) -> Neighborhoods:
    [view_name] = index.view_transformers
    rows = np.flatnonzero(has_text)
    label_signs = np.zeros(len(labels), np.int8)
    label_signs[labels.is_labeled] = np.where(index.has_class, 1, -1)
    vectors = feature_store.get_view(view_name).vectors[rows]
    content_hashes = compute_content_hashes(feature_store.corpus)[rows]
    return Neighborhoods.fit(vectors, content_hashes, label_signs[rows], class_scores[rows])


def _evaluate_predictions(
    model: BaseDocumentClassifier,
    index: ExampleIndex,
    novelty_scale: NoveltyScale,
    signals: np.ndarray,
    probabilities: np.ndarray,
) -> Assessment:
    novelty = novelty_scale.compute_novelty(signals)
    is_selected = model.select_labels(probabilities).indicator.toarray()
    # A model that abstains gives every class the same probability.
    fits_no_class = ~is_selected.any(axis=1) & (np.ptp(probabilities, axis=1) > 0)
    is_outlier = fits_no_class | (novelty > novelty_scale.threshold)
    scores = compute_acceptance_scores(probabilities, is_selected, model.is_multi_label_)

    class_count = len(model.class_names_)
    has_branch = model.select_hierarchical_labels(probabilities).indicator[:, class_count:].sum(axis=1) > 0
    # The held-out predictions cannot estimate the precision of a class without a labeled document.
    has_no_example = index.labels.reindex_classes(model.class_names_).count_per_class() == 0
    is_excluded = is_outlier | has_branch | is_selected[:, has_no_example].any(axis=1)
    return Assessment(novelty, is_outlier, np.where(is_excluded, 0, scores))
