"""Integrity checks for formats 1 to 3, which have no checksums."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from taxograph.serialization.checksums import list_files
from taxograph.serialization.manifest import MANIFEST_FILE, RECOVERY_HINT, STATE_FILE
from taxograph.utils.exceptions import InputError

EVIDENCE_FILE = "evidence.safetensors"
ENCODER_DIRECTORY = "encoder"


def check_files(directory: Path, manifest: dict[str, Any]) -> None:
    """Raise `InputError`, naming the file, if a file of the model in `directory` is missing or cannot be parsed."""
    for name in manifest["files"]:
        path = directory / name
        _check_file(path)
        for nested_name in list_files(path):
            _check_file(path / nested_name)
    if ENCODER_DIRECTORY in manifest["files"]:
        _check_encoder_files(directory / ENCODER_DIRECTORY)


def check_consistency(
    directory: Path, manifest: dict[str, Any], state: dict[str, Any], evidence: dict[str, Any] | None
) -> None:
    """Raise `InputError` if the files in `directory` were saved from different models.

    Parameters
    ----------
    directory : Path
    manifest, state, evidence : dict
        The contents of model.json, state.safetensors and evidence.safetensors, if it exists.
    """
    classes = state["classes_"].tolist()
    if classes != manifest["classes"]:
        raise InputError(
            f"{directory / STATE_FILE} belongs to another model: its classes differ from those in {MANIFEST_FILE}. "
            f"{RECOVERY_HINT}"
        )
    if evidence is None:
        return
    has_training_documents = np.isin(evidence["keys"], state["keys_"]).all()
    has_known_labels = set(map(_normalize_label, evidence["labels"])) <= set(map(_normalize_label, classes))
    if not (has_training_documents and has_known_labels):
        raise InputError(
            f"{directory / EVIDENCE_FILE} belongs to another model: its documents or labels are not those of "
            f"{STATE_FILE}. {RECOVERY_HINT}"
        )


def _normalize_label(label: Any) -> str:
    return "".join(str(label).casefold().split())


def _check_file(path: Path) -> None:
    if not path.exists():
        raise InputError(f"{path} is missing. {RECOVERY_HINT}")
    try:
        if path.suffix == ".json":
            json.loads(path.read_bytes())
        elif path.suffix == ".safetensors":
            # Opening the file validates its header against its size.
            safe_open(path, framework="numpy")
    except (ValueError, SafetensorError) as error:
        raise InputError(f"{path} is damaged ({error}). {RECOVERY_HINT}") from None


def _check_encoder_files(directory: Path) -> None:
    """Check the files that `save_pretrained` writes. The manifest lists only their directory."""
    _check_file(directory / "config.json")
    _check_file(directory / "tokenizer_config.json")
    # Without tokenizer.json, transformers builds a tokenizer with an empty vocabulary and reports no error.
    if json.loads((directory / "tokenizer_config.json").read_bytes()).get("backend") == "tokenizers":
        _check_file(directory / "tokenizer.json")
    shard_index_path = directory / "model.safetensors.index.json"
    weight_files = {"model.safetensors"}
    if shard_index_path.exists():
        weight_files = set(json.loads(shard_index_path.read_bytes())["weight_map"].values())
    for name in sorted(weight_files):
        _check_file(directory / name)
