"""Search and filters over the documents of a labeling session."""

import re
import unicodedata
from typing import Literal

import numpy as np
import pandas as pd

from taxograph.active_learning.labeling_predictions import SessionPredictions
from taxograph.active_learning.labeling_session import LabelingSession
from taxograph.corpus.deduplication.index import find_duplicate_groups
from taxograph.corpus.label_cells import find_branch_rows
from taxograph.corpus.label_matrix import NO_CLASS_CELL
from taxograph.corpus.schema import get_list_column, join_title_and_text

type SortOrder = Literal["most_confident", "least_confident", "title", "recent"]

MAX_SUSPECT_COUNT = 500
_QUERY_TERM_PATTERN = re.compile(r'"([^"]+)"|([^\s"]+)')
_ACCENT_PATTERN = re.compile("[\u0300-\u036f]")


def find_rows(session: LabelingSession, predictions: SessionPredictions, query: str, class_name: str) -> np.ndarray:
    """Return the rows that match all non-empty filters.

    Parameters
    ----------
    session : LabelingSession
    predictions : SessionPredictions
    query : str
        Words and quoted phrases, each of which occurs in the title, text, id, authors, keywords or note.
    class_name : str
        The label, or else the prediction, is this class or a descendant. `NO_CLASS_CELL` is valid too.
    """
    rows = np.arange(len(session.states))
    if terms := [phrase or word for phrase, word in _QUERY_TERM_PATTERN.findall(_normalize_text(query))]:
        texts = session.feature_store.get_or_compute("search texts", lambda: _build_search_texts(session.corpus))
        for term in terms:
            is_match = [
                term in texts[row] or term in _normalize_text(session.states[row].note) for row in rows.tolist()
            ]
            rows = rows[np.array(is_match, bool)]
    if class_name:
        rows = rows[_match_class(session, predictions, class_name)[rows]]
    return rows


def sort_rows(
    session: LabelingSession, predictions: SessionPredictions, rows: np.ndarray, order: SortOrder
) -> list[int]:
    """Return `rows` in the given order. By confidence, unlabeled documents come first."""
    if order == "title":
        titles = session.corpus["title"].tolist()
        return sorted(rows.tolist(), key=lambda row: _normalize_text(titles[row]))
    if order == "recent":
        ranks = {row: rank for rank, row in enumerate(session.answer_order)}
        return sorted(rows.tolist(), key=lambda row: -ranks.get(row, -1))
    sign = -1 if order == "most_confident" else 1
    is_labeled = np.array([session.states[row].labels is not None for row in rows], bool)
    positions = np.lexsort((sign * predictions.confidences[rows], is_labeled))
    return list(rows[positions].tolist())


def find_suspect_rows(session: LabelingSession) -> list[int]:
    """Return the labels to check, except those that were checked or skipped.

    Labels on a class with subclasses, as after a split, precede those that the model contradicts, worst first.
    """
    branch_rows = np.flatnonzero(find_branch_rows(session.get_training_labels(), session.taxonomy))
    rows = dict.fromkeys([*branch_rows.tolist(), *session.learner.find_suspect_labels(MAX_SUSPECT_COUNT).tolist()])
    return [row for row in rows if not (session.states[row].is_checked or session.states[row].is_skipped)]


def get_duplicate_groups(session: LabelingSession) -> list[list[int]]:
    """Return the cached groups of rows that describe the same work. This reads no mutable attribute of `session`."""
    return session.feature_store.get_or_compute("duplicate groups", lambda: find_duplicate_groups(session.corpus))


def _match_class(session: LabelingSession, predictions: SessionPredictions, class_name: str) -> np.ndarray:
    if class_name == NO_CLASS_CELL:
        return np.array([state.labels == () for state in session.states], bool)
    path = session.taxonomy.get_label_path(class_name)
    is_member = [session.taxonomy.get_label_path(name)[: len(path)] == path for name in predictions.class_names]
    member_names = set(np.compress(is_member, predictions.class_names).tolist())
    is_match = predictions.is_selected[:, np.array(is_member, bool)].any(axis=1) & (session.screening is None)
    for row, state in enumerate(session.states):
        if state.labels is not None:
            is_match[row] = not member_names.isdisjoint(state.labels)
    return np.asarray(is_match)


def _build_search_texts(corpus: pd.DataFrame) -> list[str]:
    lists = zip(get_list_column(corpus, "authors"), get_list_column(corpus, "keywords"), strict=True)
    fields = zip(join_title_and_text(corpus), corpus["id"].tolist(), lists, strict=True)
    return [
        _normalize_text("\n".join([text, document_id, *authors, *keywords]))
        for text, document_id, (authors, keywords) in fields
    ]


def _normalize_text(text: str) -> str:
    """Remove differences of letter case and accents."""
    return text.lower() if text.isascii() else _ACCENT_PATTERN.sub("", unicodedata.normalize("NFKD", text)).casefold()
