"""What a labeling session shows beside one document: likely classes, their terms, and similar documents."""

from dataclasses import dataclass

import numpy as np

from taxograph.active_learning.incremental_kernel import get_pruned_view
from taxograph.active_learning.labeling_predictions import get_similarity_vectors, select_classes
from taxograph.active_learning.labeling_session import LabelingSession
from taxograph.corpus.screening_labels import INCLUDE
from taxograph.features.tokenization import get_stop_words
from taxograph.features.views import TermViewTransformer

SUGGESTION_COUNT = 5
SIMILAR_DOCUMENT_COUNT = 3
TERM_COUNT = 6
# A term is omitted if its contribution is below this fraction of the largest.
MIN_RELATIVE_CONTRIBUTION = 0.2


@dataclass(frozen=True)
class Suggestion:
    """A class with its probability, whether it is predicted, and the document's terms that count most for it."""

    label: str
    confidence: float
    is_predicted: bool
    terms: list[str]


def suggest_classes(session: LabelingSession, row: int) -> list[Suggestion]:
    """Return the most probable classes of `row`, best first. In screening, the only one is `include`."""
    class_names = session.learner.class_names
    probabilities = session.learner.compute_probabilities(np.array([row]))
    is_selected = select_classes(session, probabilities)[0]
    if session.screening:
        terms = _find_terms(session, row, np.ones(1))
        return [Suggestion(INCLUDE, float(probabilities[0, 1]), bool(is_selected[1]), terms)]
    suggestions = []
    for index in np.argsort(-probabilities[0], kind="stable")[: max(SUGGESTION_COUNT, is_selected.sum())]:
        # Subtracting the mean over the classes does not change a softmax, and removes the terms common to all.
        column_weights = (np.arange(len(class_names)) == index) - (
            0 if session.is_multi_label else 1 / len(class_names)
        )
        terms = _find_terms(session, row, column_weights)
        suggestions.append(
            Suggestion(class_names[index], float(probabilities[0, index]), bool(is_selected[index]), terms)
        )
    return suggestions


def find_similar_rows(session: LabelingSession, row: int) -> list[tuple[int, float]]:
    """Return the labeled rows that are most similar to `row`, best first, with their cosine similarity."""
    vectors = get_similarity_vectors(session)
    rows = np.flatnonzero(session.learner.is_labeled)
    rows = rows[rows != row]
    query = vectors[row] if isinstance(vectors, np.ndarray) else vectors[[row]].toarray()[0]
    similarities = vectors[rows] @ query
    positions = np.argsort(-similarities, kind="stable")[:SIMILAR_DOCUMENT_COUNT]
    return [
        (int(rows[position]), float(similarities[position])) for position in positions if similarities[position] > 0
    ]


def _find_terms(session: LabelingSession, row: int, column_weights: np.ndarray) -> list[str]:
    weights = session.learner.compute_term_weights(column_weights, row)
    if weights is None:
        return []
    transformer = session.feature_store.get_view("words").transformer
    vectors = get_pruned_view(session.feature_store, "words")
    assert isinstance(transformer, TermViewTransformer) and not isinstance(vectors, np.ndarray)
    entries = slice(vectors.indptr[row], vectors.indptr[row + 1])
    columns = vectors.indices[entries]
    terms = [transformer.tfidf.terms[column] for column in columns]
    has_no_stop_word = np.array([get_stop_words().isdisjoint(term.split()) for term in terms], bool)
    contributions = vectors.data[entries] * weights[columns] * has_no_stop_word
    threshold = MIN_RELATIVE_CONTRIBUTION * contributions.max(initial=0)
    return [terms[index] for index in np.argsort(-contributions)[:TERM_COUNT] if contributions[index] > threshold]
