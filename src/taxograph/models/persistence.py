"""Saving an estimator to a model directory, and restoring it."""

from pathlib import Path
from typing import Any

from taxograph.serialization.endpoint_approval import approve_endpoint, restrict_unapproved_endpoint
from taxograph.serialization.manifest import EXAMPLE_INDEX_FILE, STATE_FILE
from taxograph.serialization.model_io import StoredModel, write_model_directory
from taxograph.serialization.state_codec import save_state
from taxograph.utils.distributed import is_main_process
lazy from taxograph.models.base import BaseDocumentClassifier


def save_model(
    model: BaseDocumentClassifier, directory: Path, example_index_state: dict[str, Any] | None = None
) -> None:
    """Atomically write a fitted model. In a distributed run only the main process writes.

    Parameters
    ----------
    model : BaseDocumentClassifier
    directory : Path
        A directory that is absent, empty, or contains only a saved model.
    example_index_state : dict, optional
        The state of an `ExampleIndex` to store with the model.
    """
    state = model.to_state()
    if not is_main_process():
        return
    with write_model_directory(directory, state["metadata"]) as data_directory:
        save_state(state["fitted"], data_directory / STATE_FILE)
        model.save_artifacts(data_directory)
        if example_index_state is not None:
            save_state(example_index_state, data_directory / EXAMPLE_INDEX_FILE)
    approve_endpoint(state["metadata"]["params"])


def restore_model(model_class: type[BaseDocumentClassifier], stored_model: StoredModel) -> BaseDocumentClassifier:
    """Build a fitted instance of `model_class` from `stored_model`."""
    with stored_model.report_inconsistency():
        metadata = stored_model.metadata | {"params": restrict_unapproved_endpoint(stored_model.metadata["params"])}
        model = model_class.from_state({"metadata": metadata, "fitted": stored_model.fitted_state})
        model.load_artifacts(stored_model.data_directory)
    return model
