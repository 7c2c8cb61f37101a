"""Training checkpoints, stored in the cache and not in the pipeline outputs, from which an interrupted run resumes."""

import contextlib
import functools
import hashlib
import json
import logging
import pickle
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from taxograph.utils.filesystem import get_cache_directory, write_atomically

logger = logging.getLogger(__name__)

MAX_CACHE_BYTES = 8 << 30
MODELS_DIRECTORY = Path(__file__).parents[1]


class Checkpoint:
    """The checkpoint file of one training run.

    Parameters
    ----------
    *key_inputs : JSON values or ndarray
        Every input that affects the run, including `compute_code_digest`. The file name is their hash, so a run
        never loads the checkpoint of a different run.

    Attributes
    ----------
    key : str
        SHA-256 digest of `key_inputs` and the versions of torch and transformers.
    path : Path
    """

    def __init__(self, *key_inputs: Any) -> None:
        serialized = json.dumps([torch.__version__, transformers.__version__, *key_inputs], default=_hash_array)
        self.key = hashlib.sha256(serialized.encode()).hexdigest()
        self.path = get_cache_directory("checkpoints") / f"{self.key}.pt"

    def read_state(self) -> dict[str, Any] | None:
        """Return the stored state with its tensors on the CPU, or None if the file is missing or corrupt."""
        if not self.path.exists():
            return None
        try:
            return dict(torch.load(self.path, weights_only=True, map_location="cpu"))
        except OSError, EOFError, RuntimeError, LookupError, ValueError, pickle.UnpicklingError:
            logger.warning("The checkpoint %s is corrupt, so training starts from the first epoch.", self.path)
            self.path.unlink(missing_ok=True)
            return None

    def write_state(self, state: dict[str, Any]) -> None:
        """Store `state` atomically, and delete the oldest other checkpoints beyond `MAX_CACHE_BYTES`."""
        try:
            with write_atomically(self.path) as temporary_path:
                torch.save(state, temporary_path)
        except (OSError, RuntimeError) as error:  # torch reports a full disk as RuntimeError
            logger.warning("The checkpoint %s cannot be written (%s). Training continues.", self.path, error)
        # A concurrent run may delete the same files.
        with contextlib.suppress(FileNotFoundError):
            other_paths = [path for path in self.path.parent.glob("*.pt") if path != self.path]
            total_bytes = 0
            for path in sorted(other_paths, key=lambda path: path.stat().st_mtime, reverse=True):
                total_bytes += path.stat().st_size
                if total_bytes > MAX_CACHE_BYTES:
                    path.unlink()


@functools.cache
def compute_code_digest(*families: str) -> str:
    """Hash the source of the modules directly in `taxograph.models` and of its subpackages `families`."""
    paths = list(MODELS_DIRECTORY.glob("*.py"))
    for family in families:
        family_paths = list((MODELS_DIRECTORY / family).rglob("*.py"))
        if not family_paths:
            raise ValueError(f"taxograph.models has no subpackage {family!r}.")
        paths += family_paths
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(paths))).hexdigest()


def _hash_array(array: np.ndarray) -> str:
    return hashlib.sha256(array.tobytes()).hexdigest()
