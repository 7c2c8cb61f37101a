"""The JSON form of a session's documents."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from taxograph.active_learning.labeling_evidence import find_similar_rows, suggest_classes
from taxograph.active_learning.labeling_predictions import SessionPredictions
from taxograph.active_learning.labeling_session import LabelingSession
from taxograph.corpus.schema import get_document_links, get_list_column
from taxograph.inference.example_index import get_display_titles

EXCERPT_LENGTH = 320
MAX_TEXT_LENGTH = 100_000


def serialize_headings(session: LabelingSession, rows: Sequence[int]) -> list[dict[str, Any]]:
    """Return the id, title, bibliographic fields, excerpt and labels of each of `rows`."""
    documents = session.corpus.iloc[list(rows)]
    blanks = [""] * len(rows)
    columns = {
        "id": documents["id"].tolist(),
        "title": get_display_titles(documents).tolist(),
        "excerpt": [text[:EXCERPT_LENGTH] for text in documents["text"]],
        "authors": list(map(list, get_list_column(documents, "authors"))),
        "link": get_document_links(documents),
        **{name: documents[name].fillna("").tolist() if name in documents else blanks for name in ("date", "venue")},
        "labels": [session.states[row].labels for row in rows],
        "note": [session.states[row].note for row in rows],
    }
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]


def serialize_list_items(
    session: LabelingSession, predictions: SessionPredictions, rows: Sequence[int]
) -> list[dict[str, Any]]:
    """Return `serialize_headings` with each document's prediction and status."""
    items = serialize_headings(session, rows)
    for row, item in zip(rows, items, strict=True):
        item["prediction"] = predictions.get_labels(row)
        item["confidence"] = float(predictions.confidences[row])
        item["status"] = predictions.statuses[row]
    return items


def serialize_document(session: LabelingSession, row: int) -> dict[str, Any]:
    """Return all that the labeling screen shows about `row`."""
    similarities = dict(find_similar_rows(session, row))
    heading, *similar_documents = serialize_headings(session, [row, *similarities])
    for document, similarity in zip(similar_documents, similarities.values(), strict=True):
        document["similarity"] = similarity
    text = session.corpus["text"].iat[row]
    return heading | {
        "text": text[:MAX_TEXT_LENGTH],
        "is_truncated": len(text) > MAX_TEXT_LENGTH,
        "suggestions": list(map(asdict, suggest_classes(session, row))),
        "similar": similar_documents,
    }
