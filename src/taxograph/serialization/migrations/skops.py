"""Reader for the skops files of formats 1 and 2: zip archives of arrays with a JSON schema."""

import json
import zipfile
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from taxograph.serialization.manifest import RECOVERY_HINT
from taxograph.serialization.sklearn_export import export_estimator
from taxograph.utils.exceptions import InputError


def read_estimator_state(path: Path, architecture: str) -> dict[str, Any]:
    """Convert the skops file at `path` to the format 3 state of the classic `architecture`.

    No scikit-learn class is instantiated, so the file loads whichever version wrote it.
    """
    try:
        with zipfile.ZipFile(path) as archive:
            estimator = _decode_node(json.loads(archive.read("schema.json")), archive)
        parameters = export_estimator(estimator, architecture)
    except (OSError, ValueError, KeyError, AttributeError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is missing or damaged ({error}). {RECOVERY_HINT}") from None
    state = {"weights": parameters.coefficients, "bias": parameters.intercepts}
    if parameters.trees is not None:
        state["trees"] = {
            "roots": parameters.trees.root_indices,
            "children": parameters.trees.child_indices,
            "features": parameters.trees.feature_indices,
            "thresholds": parameters.trees.thresholds,
        }
    return state


def _decode_node(node: dict[str, Any], archive: zipfile.ZipFile) -> Any:
    """Convert a schema node to JSON values, arrays, and namespaces with an object's attributes."""
    match node:
        case {"__loader__": "JsonNode", "content": text}:
            return json.loads(text)
        case {"__loader__": "NdArrayNode", "file": name}:
            with archive.open(name) as file:
                return np.load(file)
        case {"content": list(items)}:
            return [_decode_node(item, archive) for item in items]
        case {"__loader__": "DictNode", "content": items}:
            return SimpleNamespace({key: _decode_node(item, archive) for key, item in items.items()})
        case {"__loader__": "ObjectNode", "content": state}:
            return _decode_node(state, archive)
        case {"__loader__": "TreeNode", "content": state}:
            tree = _decode_node(state, archive)
            return SimpleNamespace(
                children_left=tree.nodes["left_child"],
                children_right=tree.nodes["right_child"],
                feature=tree.nodes["feature"],
                threshold=tree.nodes["threshold"],
                value=tree.values,
            )
    return None
