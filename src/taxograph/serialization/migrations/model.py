"""Migration of the family-independent state from formats 1, 2 and 3 to format 4.

The three formats differ only in the classic family: format 1 stores every estimator in a skops file,
format 2 only the tree ensembles, and format 3 none.
"""

from pathlib import Path
from typing import Any

import numpy as np

from taxograph.config.model_spec import ModelSpec
from taxograph.config.schema import get_setting_keys
from taxograph.serialization.migrations import bertgcn, classic, fusion, gnn, llm, lm
from taxograph.serialization.migrations.features import migrate_view_transformers
from taxograph.serialization.migrations.skops import read_estimator_state

SKOPS_FILE = "estimator.skops"
# The value of `LabelSource.CORPUS`. Formats 1 to 3 do not record the source of a label.
CORPUS_LABEL_SOURCE = 1
FAMILY_MIGRATIONS = {
    "fusion": fusion.migrate_model_state,
    "classic": classic.migrate_model_state,
    "gnn": gnn.migrate_model_state,
    "lm": lm.migrate_model_state,
    "bertgcn": bertgcn.migrate_model_state,
    "llm": llm.migrate_model_state,
}


def migrate_metadata(manifest: dict[str, Any]) -> dict[str, Any]:
    """Convert the contents of model.json. Keys of `params` that are not settings are dropped."""
    setting_keys = get_setting_keys()
    return {
        "name": manifest["name"],
        "classes": manifest["classes"],
        "seed": manifest["seed"],
        "params": {key: value for key, value in manifest["params"].items() if key in setting_keys},
        "taxonomy": migrate_taxonomy(manifest["taxonomy"]),
    }


def migrate_taxonomy(leaves: list[dict[str, Any]]) -> dict[str, Any]:
    """Convert a list of leaves, each with the names of its ancestors in `groups`, to a list of all nodes."""
    nodes = []
    previous_ancestor_names: list[str] = []
    for leaf in leaves:
        ancestor_names = leaf["groups"]
        for depth, name in enumerate(ancestor_names):
            if ancestor_names[: depth + 1] != previous_ancestor_names[: depth + 1]:
                nodes.append(_build_node(name, "", [], ancestor_names[:depth]))
        nodes.append(_build_node(leaf["name"], leaf["description"], leaf["hints"], ancestor_names))
        previous_ancestor_names = ancestor_names
    return {"nodes": nodes}


def migrate_fitted_state(state: dict[str, Any], model_name: str, directory: Path) -> dict[str, Any]:
    """Convert the contents of state.safetensors, for the model `model_name` in `directory`."""
    spec = ModelSpec.parse(model_name)
    best_params = state["choice_"]
    family_state = None
    if len(state["classes_"]) > 1:
        family_state = _migrate_family_state(state["state_"], spec, directory)
        if spec.family == "bertgcn":
            best_params = bertgcn.migrate_best_params(best_params)
    return {
        "classes": state["classes_"],
        "content_hashes": state["keys_"],
        "best_params": best_params,
        "calibrator": {"inverse_temperature": state["sharpness_"]},
        "threshold_rule": None,
        "validation_accuracy": state["validation_accuracy_"],
        "transductive_logits": state["seen_scores_"],
        "out_of_fold_logits": state["held_out_scores_"],
        "family_state": family_state,
    }


def migrate_example_index(evidence: dict[str, Any]) -> dict[str, Any]:
    """Convert the contents of evidence.safetensors to the state of an `ExampleIndex`."""
    class_names, column_indices = np.unique(evidence["labels"], return_inverse=True)
    example_count = len(column_indices)
    labels = {
        "class_names": class_names.tolist(),
        "row_indices": np.arange(example_count, dtype=np.int64),
        "column_indices": column_indices.astype(np.int64),
        "is_labeled": np.ones(example_count, bool),
        "sources": np.full(example_count, CORPUS_LABEL_SOURCE, np.uint8),
    }
    return {
        "view_transformers": migrate_view_transformers(evidence["recipes"]),
        "vectors": evidence["vectors"],
        "content_hashes": evidence["keys"],
        "ids": evidence["ids"],
        "labels": labels,
        "titles": evidence["captions"],
    }


def _build_node(name: str, description: str, hints: list[str], parent_path: list[str]) -> dict[str, Any]:
    return {"name": name, "description": description, "hints": hints, "former_names": [], "parent_path": parent_path}


def _migrate_family_state(family_state: dict[str, Any], spec: ModelSpec, directory: Path) -> dict[str, Any]:
    if spec.family == "classic":
        if "weights" not in family_state:
            family_state = family_state | read_estimator_state(directory / SKOPS_FILE, spec.architecture)
        family_state = family_state | {"architecture": spec.architecture}
    return FAMILY_MIGRATIONS[spec.family](family_state)
