"""The state of the project, the next document, answers and undo."""

import time
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Header, Request
from pydantic import Field

from taxograph.active_learning.labeling_export import list_export_suffixes
from taxograph.active_learning.labeling_search import find_suspect_rows
from taxograph.active_learning.labeling_session import LabelingSession
from taxograph.corpus.label_store import Selection
from taxograph.web.dependencies import RequestBody, WorkspaceDependency
from taxograph.web.documents import serialize_document

# For this long, a document that one tab shows is not offered to another.
LEASE_SECONDS = 600

type Queue = Literal["next", "suspects"]
TabId = Annotated[str, Header(max_length=64)]

router = APIRouter()


class AnswerRequest(RequestBody):
    """An answer. With `queue`, the response includes that queue's next question."""

    id: str
    labels: list[str] = Field([], max_length=1000)
    kind: Literal["label", "skip"] = "label"
    selection: Selection = "manual"
    note: str = ""
    queue: Queue | None = None


class UndoRequest(RequestBody):
    """The answers to undo."""

    answer_ids: list[str]


@router.get("/api/state")
def get_state(workspace: WorkspaceDependency) -> dict[str, Any]:
    """Return what every screen needs. Pages poll it, which also applies the answers of other processes."""
    with workspace.open_session() as session:
        config = session.config
        return {
            "project": Path.cwd().name,
            "task": config.data.task,
            "criteria": config.screening.criteria,
            "source": config.data.path if config.data.source == "file" else config.data.source,
            "export_suffixes": list_export_suffixes(session),
            "embedding": asdict(workspace.embedding_progress),
            **_count_documents(session),
        }


@router.get("/api/question")
def get_question(
    request: Request, workspace: WorkspaceDependency, queue: Queue = "next", x_tab_id: TabId = ""
) -> dict[str, Any]:
    """Return the next document of `queue`, which is null if there is none."""
    with workspace.open_session() as session:
        return _select_question(session, queue, request.app.state.leases, x_tab_id)


@router.get("/api/document")
def get_document(id: str, workspace: WorkspaceDependency) -> dict[str, Any]:
    """Return one document with its suggestions."""
    with workspace.open_session() as session:
        return serialize_document(session, session.get_row(id))


@router.post("/api/answers")
def record_answer(
    body: AnswerRequest, request: Request, workspace: WorkspaceDependency, x_tab_id: TabId = ""
) -> dict[str, Any]:
    """Store an answer. It is on disk when the response is sent."""
    with workspace.open_session() as session:
        answer_id = session.record_answer(session.get_row(body.id), body.labels, body.kind, body.selection, body.note)
        question = _select_question(session, body.queue, request.app.state.leases, x_tab_id) if body.queue else None
        return {"answer_ids": [answer_id], "question": question}


@router.post("/api/undo")
def undo_answers(body: UndoRequest, workspace: WorkspaceDependency) -> dict[str, int]:
    """Undo answers, and return the number of restored documents."""
    with workspace.open_session() as session:
        return {"count": session.undo_answers(body.answer_ids)}


def _select_question(
    session: LabelingSession, queue: Queue, leases: dict[str, tuple[int, float]], tab_id: str
) -> dict[str, Any]:
    question: tuple[int, Selection] | None
    remaining_count = None
    if queue == "suspects":
        rows = find_suspect_rows(session)
        question = (rows[0], "correction") if rows else None
        remaining_count = len(rows)
    else:
        now = time.monotonic()
        for key, (row, end_time) in list(leases.items()):
            if key == tab_id or end_time < now or row >= len(session.states):
                del leases[key]
        question = session.select_question(row for row, _ in leases.values())
        if question:
            leases[tab_id] = (question[0], now + LEASE_SECONDS)
    return {
        "document": serialize_document(session, question[0]) if question else None,
        "selection": question[1] if question else None,
        "remaining_count": remaining_count,
        "counts": _count_documents(session),
    }


def _count_documents(session: LabelingSession) -> dict[str, Any]:
    counts: dict[str, Any] = {
        "is_multi_label": session.is_multi_label,
        "document_count": len(session.states),
        "labeled_count": sum(state.labels is not None for state in session.states),
        "skipped_count": sum(state.is_skipped and state.labels is None for state in session.states),
    }
    if session.screening:
        status = session.screening.evaluate_stopping_rule()
        stopping = asdict(status) | {"message": status.format_message()}
        counts["screening"] = session.screening.count_records() | {"stopping": stopping}
    return counts
