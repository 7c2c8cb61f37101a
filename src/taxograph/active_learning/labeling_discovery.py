"""Proposals of new classes from the model of a labeling session."""

from collections.abc import Callable

import numpy as np

from taxograph.active_learning.class_discovery import MAX_PROPOSAL_COUNT, ClassProposal, propose_classes
from taxograph.active_learning.labeling_predictions import SessionPredictions, get_similarity_vectors
from taxograph.active_learning.labeling_session import LabelingSession
from taxograph.active_learning.novel_clusters import MIN_CLUSTER_SIZE


def prepare_class_discovery(
    session: LabelingSession, predictions: SessionPredictions
) -> Callable[[], list[ClassProposal]]:
    """Return a function like `discover`. It reads no mutable attribute of `session`, so another thread may call it.

    While there are too few labels to measure novelty, all documents without a class are grouped.
    """
    has_class = np.array([bool(state.labels) for state in session.states], bool)
    rows = np.flatnonzero(~has_class & session.has_text)
    if len(rows) < MIN_CLUSTER_SIZE:
        return list
    vectors = get_similarity_vectors(session)
    fits_no_class = session.learner.is_labeled[rows] | (predictions.novelty is None)
    corpus, taxonomy = session.corpus, session.taxonomy

    def discover_classes() -> list[ClassProposal]:
        proposals = propose_classes(
            corpus.iloc[rows],
            vectors[rows],
            np.zeros(len(rows)) if predictions.novelty is None else predictions.novelty[rows],
            vectors[np.flatnonzero(has_class)],
            fits_no_class=fits_no_class,
            taxonomy=taxonomy,
            background=corpus[has_class],
        )
        return proposals[:MAX_PROPOSAL_COUNT]

    return discover_classes
