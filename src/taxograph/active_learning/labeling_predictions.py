"""The predictions of a labeling session for all documents, with their status."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from taxograph.active_learning.labeling_session import LabelingSession
from taxograph.corpus.label_matrix import NO_CLASS_CELL, LabelSource
from taxograph.corpus.schema import compute_text_hashes
from taxograph.corpus.screening_labels import UNSURE
from taxograph.features.neighbors import Vectors, iter_product_blocks
from taxograph.inference.acceptance import Acceptance, find_acceptance_threshold
from taxograph.inference.novelty import NEIGHBOR_COUNT, NoveltyScale
from taxograph.inference.status import Status, assign_statuses, compute_acceptance_scores

# With fewer labels, the spread of their novelty is too uncertain to flag a document.
MIN_NOVELTY_LABEL_COUNT = 30
MAX_NOVELTY_EXAMPLE_COUNT = 1000


@dataclass(frozen=True)
class SessionPredictions:
    """A snapshot of the model's opinion. That about a labeled document does not depend on its own label.

    Attributes
    ----------
    class_names : list of str
    is_selected : ndarray of bool, shape (document_count, class_count)
        The predicted classes.
    confidences : ndarray of shape (document_count,)
        The probability that `is_selected` is right or, in screening, that the record is relevant.
    statuses : ndarray of object, shape (document_count,)
        A `Status` value, "labeled", "suggested" or "skipped". In screening, also "unsure" and "unread".
    sample_rows : ndarray
        The labeled rows that no model selected. Only these give unbiased estimates.
    acceptance : Acceptance
    novelty : ndarray of shape (document_count,) or None
        None in screening, and with fewer than `MIN_NOVELTY_LABEL_COUNT` labels.
    """

    class_names: list[str]
    is_selected: np.ndarray
    confidences: np.ndarray
    statuses: np.ndarray
    sample_rows: np.ndarray
    acceptance: Acceptance
    novelty: np.ndarray | None

    @classmethod
    def from_session(cls, session: LabelingSession) -> Self:
        """Assess every document of `session`."""
        learner = session.learner
        probabilities = learner.compute_probabilities()
        is_selected = select_classes(session, probabilities)
        confidences = compute_acceptance_scores(probabilities, is_selected, session.is_multi_label)
        sources = np.array([state.source for state in session.states])
        sample_rows = _select_sample_rows(session, sources)

        novelty, is_outlier = _compute_novelty(session)
        is_outlier |= is_selected[:, ~_get_class_mask(session)].any(axis=1)
        # The held-out predictions say nothing about a class without a labeled document.
        is_unsupported = is_selected[:, ~learner.indicator.any(axis=0)].any(axis=1)
        scores = np.where(is_outlier | is_unsupported, 0, confidences)
        is_correct = (is_selected == learner.indicator).all(axis=1)
        target_precision = session.config.predict.target_precision
        acceptance = find_acceptance_threshold(scores[sample_rows], is_correct[sample_rows], target_precision)

        statuses = assign_statuses(scores, is_outlier, acceptance.threshold)
        statuses[~session.has_text] = Status.NO_TEXT.value
        if session.screening:
            statuses = np.where(session.screening.decisions == UNSURE, UNSURE, "unread").astype(object)
            confidences = probabilities[:, 1]
        statuses[np.array([state.is_skipped for state in session.states], bool)] = "skipped"
        statuses[sources != LabelSource.NONE] = "labeled"
        statuses[sources == LabelSource.MODEL] = "suggested"
        is_selected &= session.has_text[:, None]
        return cls(list(learner.class_names), is_selected, confidences, statuses, sample_rows, acceptance, novelty)

    def get_labels(self, row: int) -> tuple[str, ...]:
        """Return the predicted classes of `row`."""
        return tuple(self.class_names[index] for index in np.flatnonzero(self.is_selected[row]))

    def list_acceptable_rows(self, session: LabelingSession, rows: np.ndarray) -> list[int]:
        """Return those of `rows` that are unlabeled and have a predicted class. In screening there are none."""
        predicted_rows = [] if session.screening else rows[self.is_selected[rows].any(axis=1)].tolist()
        return [row for row in predicted_rows if session.states[row].labels is None]


def select_classes(session: LabelingSession, probabilities: np.ndarray) -> np.ndarray:
    """Return the mask of the predicted classes. It is empty in a row whose probabilities are all equal."""
    is_selected = probabilities == probabilities.max(axis=1, keepdims=True, initial=0)
    is_selected &= is_selected.sum(axis=1, keepdims=True) == 1
    if not session.is_multi_label:
        return is_selected
    is_class = _get_class_mask(session)
    predicts_class = is_selected[:, is_class].any(axis=1, keepdims=True)
    return is_selected | ((probabilities > 0.5) & is_class & predicts_class)


def get_similarity_vectors(session: LabelingSession) -> Vectors:
    """Return the unit vectors in which documents are compared: embeddings once they are available, else words."""
    has_embeddings = session.learner.use_embeddings and not session.screening
    return session.feature_store.get_view("embedding" if has_embeddings else "words").vectors


def _get_class_mask(session: LabelingSession) -> np.ndarray:
    """Return which of the learner's columns are not "fits no class"."""
    return np.array([name != NO_CLASS_CELL for name in session.learner.class_names], bool)


def _select_sample_rows(session: LabelingSession, sources: np.ndarray) -> np.ndarray:
    """Omit documents with a labeled duplicate too, because leaving one out would not hide the label."""
    store = session.feature_store
    text_hashes = store.get_or_compute("text hashes", lambda: compute_text_hashes(store.corpus))
    rows = np.flatnonzero(session.learner.is_labeled & session.has_text)
    _, inverse, counts = np.unique(text_hashes[rows], return_inverse=True, return_counts=True)
    return rows[(counts[inverse] == 1) & (sources[rows] != LabelSource.REVIEW)]


def _compute_novelty(session: LabelingSession) -> tuple[np.ndarray | None, np.ndarray]:
    """Return the novelty, from the distance to the labeled documents and the best score, and the mask of outliers."""
    learner = session.learner
    is_class = _get_class_mask(session)
    example_rows = np.flatnonzero(learner.indicator[:, is_class].any(axis=1))
    if session.screening or len(example_rows) < MIN_NOVELTY_LABEL_COUNT:
        return None, np.zeros(len(learner.is_labeled), bool)
    vectors = get_similarity_vectors(session)
    all_rows = np.arange(vectors.shape[0])
    # The canonical order is a hash order, so a prefix is a random sample.
    neighbor_rows = example_rows[:MAX_NOVELTY_EXAMPLE_COUNT]
    # Signal 1, the familiarity, detects texts from another corpus and stays constant here.
    signals = np.zeros((len(all_rows), 3))
    for rows, similarities in iter_product_blocks(vectors, vectors[neighbor_rows]):
        similarities[all_rows[rows, None] == neighbor_rows] = -1
        signals[rows, 0] = np.partition(similarities, -NEIGHBOR_COUNT, axis=1)[:, -NEIGHBOR_COUNT:].mean(axis=1)
    scores = learner.compute_leave_one_out_scores(all_rows)[:, is_class]
    signals[:, 2] = (scores - np.median(scores[example_rows], axis=0)).max(axis=1)
    scale = NoveltyScale.fit(signals[example_rows])
    novelty = scale.compute_novelty(signals)
    return novelty, novelty > scale.threshold
