"""The classes, their editing, and the settings of the task."""

from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal

from fastapi import APIRouter

from taxograph.active_learning.labeling_discovery import prepare_class_discovery
from taxograph.active_learning.labeling_session import LabelingSession
from taxograph.corpus import taxonomy_editing
from taxograph.corpus.label_cells import count_labels_per_node
from taxograph.corpus.label_matrix import LabelMatrix
from taxograph.corpus.labels import apply_labels
from taxograph.corpus.taxonomy import Taxonomy
from taxograph.corpus.taxonomy_file import draft_taxonomy, initialize_taxonomy_file
from taxograph.pipeline.params_update import update_params_file
from taxograph.utils.exceptions import InputError
from taxograph.web.dependencies import RequestBody, WorkspaceDependency

router = APIRouter()


class TaxonomyEdit(RequestBody):
    """A change of the class `label`, which is the parent for "add". `name` is the new name or the merge's target."""

    action: Literal["add", "update", "merge", "split", "remove"]
    label: str = ""
    name: str = ""
    names: list[str] = []
    description: str = ""
    hints: list[str] = []


class TaskSettings(RequestBody):
    """The values of `data.task` and `screening.criteria`."""

    task: Literal["auto", "single_label", "multi_label", "screening"]
    criteria: str = ""


@router.get("/api/classes")
def list_classes(workspace: WorkspaceDependency, with_predictions: bool = False) -> dict[str, Any]:
    """Return the nodes of the taxonomy, each parent before its children, with counts that include descendants."""
    with workspace.open_session() as session:
        labels = LabelMatrix.from_rows([state.labels for state in session.states])
        taxonomy = draft_taxonomy(
            session.learner.class_names if session.screening else labels.class_names, session.taxonomy
        )
        predicted_rows = []
        if with_predictions and not session.screening:
            predictions = workspace.get_predictions()
            predicted_rows = [
                predictions.get_labels(row) for row, state in enumerate(session.states) if state.labels is None
            ]
        predicted_counts = count_labels_per_node(LabelMatrix.from_rows(predicted_rows), taxonomy)
        names = [taxonomy.get_label(node, as_path=session.taxonomy.is_empty) for node in taxonomy.nodes]
        spellings = dict(zip(taxonomy.nodes, session.get_class_spellings(names), strict=True))
        classes = [
            node.to_state()
            | {"label": spellings[node], "label_count": total_count, "predicted_count": predicted_counts[node][1]}
            for node, (_, total_count) in count_labels_per_node(labels, taxonomy).items()
        ]
        return {"classes": classes, "no_class_count": Counter(state.labels for state in session.states)[()]}


@router.post("/api/classes")
def update_taxonomy(body: TaxonomyEdit, workspace: WorkspaceDependency) -> None:
    """Change the taxonomy file, as `taxograph taxonomy` does."""
    with workspace.open_session() as session:
        path = _prepare_taxonomy_file(session)
        match body.action:
            case "add":
                parent = body.label or None
                taxonomy_editing.add_class(
                    path, body.name, parent=parent, description=body.description, hints=body.hints
                )
            case "update":
                if body.name != Taxonomy.read(path).get_node(body.label).name:
                    taxonomy_editing.rename_class(path, body.label, body.name)
                taxonomy_editing.describe_class(path, body.label, body.description, body.hints)
            case "merge":
                taxonomy_editing.merge_classes(path, [body.label], body.name)
            case "split":
                taxonomy_editing.split_class(path, body.label, body.names)
            case "remove":
                taxonomy_editing.remove_class(path, body.label)


@router.get("/api/proposals")
def list_proposals(workspace: WorkspaceDependency) -> dict[str, Any]:
    """Return classes that the taxonomy may lack."""
    with workspace.open_session() as session:
        discover_classes = prepare_class_discovery(session, workspace.get_predictions())
    # Clustering takes seconds, so it runs without the lock that answers need.
    return {"proposals": list(map(asdict, discover_classes()))}


@router.post("/api/settings")
def update_settings(body: TaskSettings, workspace: WorkspaceDependency) -> None:
    """Change params.yaml, unless the existing labels contradict the new task."""
    with workspace.open_session() as session:
        values = {"data.task": body.task, "screening.criteria": body.criteria}
        apply_labels(session.corpus, session.config.with_overrides(values), session.dataset)
        update_params_file(values)


def _prepare_taxonomy_file(session: LabelingSession) -> Path:
    """Return the file to edit. While the labels define the classes, it first receives those classes."""
    if not session.config.data.taxonomy:
        raise InputError("data.taxonomy is not set. Set it to taxonomy.yaml in params.yaml.")
    path = Path(session.config.data.taxonomy)
    if session.taxonomy.is_empty:
        labels = LabelMatrix.from_rows([state.labels for state in session.states])
        initialize_taxonomy_file(path, draft_taxonomy(labels.class_names, session.taxonomy), replaces_classes=True)
    return path
