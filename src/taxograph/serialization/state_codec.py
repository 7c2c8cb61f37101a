"""Storage of nested state (JSON values, arrays, sparse matrices) in one safetensors file, without pickle."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from taxograph.utils.exceptions import InputError
from taxograph.utils.filesystem import write_atomically

# The name of the tensor that holds the JSON description of the state.
LAYOUT_KEY = "layout"


def save_state(state: Any, path: str | Path) -> None:
    """Atomically write `state` to `path`.

    Equal states produce equal bytes, so DVC does not rerun the stages that depend on the file.

    Parameters
    ----------
    state : object
        Any nesting of dicts with string keys, lists, tuples, JSON scalars, NumPy arrays and sparse
        matrices. Tuples are loaded as lists, sparse matrices as CSR arrays, and string arrays as
        object arrays.
    path : str or Path
    """
    arrays: dict[str, np.ndarray] = {}
    layout = json.dumps(_encode_value(state, arrays))
    arrays[LAYOUT_KEY] = np.frombuffer(layout.encode(), np.uint8)
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(save(arrays))


def load_state(path: str | Path) -> Any:
    """Read the state that `save_state` wrote to `path`. Raise `InputError` if the file is missing or damaged."""
    try:
        arrays = load_file(path)
        return _decode_value(json.loads(arrays[LAYOUT_KEY].tobytes()), arrays)
    except (SafetensorError, FileNotFoundError, KeyError, ValueError) as error:
        raise InputError(f"{path} is missing or damaged ({error}). Restore it, or build it again.") from None


def _encode_value(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """Return the JSON description of `value`, and add its numeric arrays to `arrays`."""
    if isinstance(value, dict):
        return {"dict": {key: _encode_value(item, arrays) for key, item in value.items()}}
    if isinstance(value, list | tuple):
        return [_encode_value(item, arrays) for item in value]
    if sp.issparse(value):
        matrix = value.tocsr()
        components = _encode_value([matrix.data, matrix.indices, matrix.indptr], arrays)
        return {"csr": components, "shape": [int(size) for size in matrix.shape]}
    if isinstance(value, np.ndarray) and value.dtype.kind in "OU":
        return {"objects": value.tolist()}
    if isinstance(value, np.ndarray):
        array_name = str(len(arrays))
        arrays[array_name] = np.ascontiguousarray(value)
        return {"array": array_name}
    if isinstance(value, np.generic):
        return value.item()
    return value


def _decode_value(description: Any, arrays: dict[str, np.ndarray]) -> Any:
    match description:
        case {"dict": items}:
            return {key: _decode_value(item, arrays) for key, item in items.items()}
        case {"csr": components, "shape": shape}:
            return sp.csr_array(tuple(_decode_value(components, arrays)), shape=tuple(shape))
        case {"objects": items}:
            return np.array(items, dtype=object)
        case {"array": array_name}:
            return arrays[array_name]
        case list():
            return [_decode_value(item, arrays) for item in description]
    return description
