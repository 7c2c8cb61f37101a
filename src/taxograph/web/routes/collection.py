"""Search, bulk acceptance and duplicates."""

from collections import Counter
from typing import Annotated, Any

from fastapi import APIRouter, Query

from taxograph.active_learning.labeling_search import SortOrder, find_rows, get_duplicate_groups, sort_rows
from taxograph.pipeline.collection_file import deduplicate_collection
from taxograph.utils.exceptions import InputError
from taxograph.web.dependencies import RequestBody, WorkspaceDependency
from taxograph.web.documents import serialize_list_items

PAGE_SIZE = 50

Offset = Annotated[int, Query(ge=0)]

router = APIRouter()


class AcceptRequest(RequestBody):
    """The predictions to accept: `labels_by_id` as the page showed them, or else all that match the filters."""

    labels_by_id: dict[str, list[str]] | None = None
    query: str = ""
    class_name: str = ""
    status: str = ""


@router.get("/api/documents")
def list_documents(
    workspace: WorkspaceDependency,
    query: str = "",
    class_name: str = "",
    status: str = "",
    order: SortOrder = "most_confident",
    offset: Offset = 0,
) -> dict[str, Any]:
    """Return a page of the matching documents, and the number per status without the filter `status`."""
    with workspace.open_session() as session:
        predictions = workspace.get_predictions()
        rows = find_rows(session, predictions, query, class_name)
        status_counts = Counter(predictions.statuses[rows].tolist())
        rows = rows[predictions.statuses[rows] == status] if status else rows
        page_rows = sort_rows(session, predictions, rows, order)[offset : offset + PAGE_SIZE]
        return {
            "total_count": len(rows),
            "acceptable_count": len(predictions.list_acceptable_rows(session, rows)),
            "page_size": PAGE_SIZE,
            "status_counts": status_counts,
            "documents": serialize_list_items(session, predictions, page_rows),
        }


@router.post("/api/accept")
def accept_predictions(body: AcceptRequest, workspace: WorkspaceDependency) -> dict[str, list[str]]:
    """Store predictions as labels that are marked as suggestions."""
    with workspace.open_session() as session:
        if session.screening:
            raise InputError("In screening, a decision needs a reading, so predictions cannot be accepted.")
        if body.labels_by_id is not None:
            labels_by_row = {session.get_row(key): tuple(labels) for key, labels in body.labels_by_id.items()}
        else:
            predictions = workspace.get_predictions()
            rows = find_rows(session, predictions, body.query, body.class_name)
            rows = rows[predictions.statuses[rows] == body.status] if body.status else rows
            labels_by_row = {
                row: predictions.get_labels(row) for row in predictions.list_acceptable_rows(session, rows)
            }
        return {"answer_ids": session.accept_predictions(labels_by_row)}


@router.get("/api/duplicates")
def list_duplicates(workspace: WorkspaceDependency, offset: Offset = 0) -> dict[str, Any]:
    """Return a page of the groups of duplicates. Those with conflicting labels come first."""
    # The search takes seconds, so it fills the cache without holding the lock that answers need.
    with workspace.open_session() as session:
        current_session = session
    get_duplicate_groups(current_session)
    with workspace.open_session() as session:
        predictions = workspace.get_predictions()
        groups = [
            (len({session.states[row].labels for row in rows} - {None}) > 1, rows)
            for rows in get_duplicate_groups(session)
        ]
        groups.sort(key=lambda group: not group[0])
        return {
            "total_count": len(groups),
            "conflict_count": sum(has_conflict for has_conflict, _ in groups),
            "page_size": PAGE_SIZE,
            "groups": [
                {"has_conflict": has_conflict, "documents": serialize_list_items(session, predictions, rows)}
                for has_conflict, rows in groups[offset : offset + PAGE_SIZE]
            ],
        }


@router.post("/api/duplicates/merge")
def merge_duplicates(workspace: WorkspaceDependency) -> dict[str, int]:
    """Merge every group of duplicates, and return the number of removed records."""
    with workspace.open_session() as session:
        return {"count": len(session.corpus) - deduplicate_collection(session.config)}
