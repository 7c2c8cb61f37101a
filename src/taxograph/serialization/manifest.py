"""model.json, the manifest of a model directory.

In format 4 a model directory contains:

    model.json                     metadata, the SHA-256 of every other file, and its own checksum
    data-<16 hex digits>/          named by a hash of its contents
        state.safetensors          the estimator's fitted attributes
        example_index.safetensors  the labeled documents, if a `Filer` was saved
        ...                        the family's artifacts, such as a fine-tuned encoder

In formats 1 to 3 the files are next to model.json, whose `files` lists their names without checksums.
"""

import json
import re
from pathlib import Path
from typing import Any

from taxograph.serialization.checksums import compute_directory_checksums, compute_json_checksum, list_files
from taxograph.utils.exceptions import InputError

FORMAT_VERSION = 4
FIRST_CHECKSUM_FORMAT_VERSION = 4
MANIFEST_FILE = "model.json"
STATE_FILE = "state.safetensors"
EXAMPLE_INDEX_FILE = "example_index.safetensors"
METADATA_KEYS = ("name", "classes", "seed", "params", "taxonomy")
DATA_DIRECTORY_PATTERN = re.compile(r"data-[0-9a-f]{16}")
RECOVERY_HINT = "Restore the model directory, or train the model again."


def build_manifest(metadata: dict[str, Any], file_checksums: dict[str, str]) -> dict[str, Any]:
    """Build a manifest in the current format.

    Parameters
    ----------
    metadata : dict
        A value for each of `METADATA_KEYS`. Values that JSON cannot represent are converted to strings.
    file_checksums : dict
        The SHA-256 of each file, by its path relative to the data directory.
    """
    manifest = {
        "format_version": FORMAT_VERSION,
        **json.loads(json.dumps(metadata, default=str)),
        "data_directory": f"data-{compute_json_checksum(file_checksums)[:16]}",
        "files": file_checksums,
    }
    return manifest | {"checksum": compute_json_checksum(manifest)}


def read_manifest(directory: Path) -> dict[str, Any]:
    """Parse the manifest in `directory`. Raise `InputError` if it is unreadable or has a later format version."""
    try:
        manifest = json.loads((directory / MANIFEST_FILE).read_bytes())
        format_version = manifest["format_version"]
        is_valid = isinstance(format_version, int) and format_version >= 1
    except OSError, ValueError, KeyError, TypeError:
        is_valid = False
    if not is_valid:
        raise InputError(
            f"{directory} contains no readable {MANIFEST_FILE}. Specify a directory that `taxograph train` wrote."
        )
    if format_version > FORMAT_VERSION:
        raise InputError(
            f"{directory} has format {format_version}; this Taxograph reads up to {FORMAT_VERSION}. Upgrade it."
        )
    for key in (*METADATA_KEYS, "files"):
        if key not in manifest:
            raise InputError(f"{directory / MANIFEST_FILE} is damaged: it has no key {key!r}. {RECOVERY_HINT}")
    return dict(manifest)


def has_checksums(manifest: dict[str, Any]) -> bool:
    """Return whether `manifest` has a format with a data directory and checksums."""
    return manifest["format_version"] >= FIRST_CHECKSUM_FORMAT_VERSION or "checksum" in manifest


def verify_checksums(directory: Path, manifest: dict[str, Any]) -> None:
    """Raise `InputError`, naming the file, unless `manifest` is intact and lists exactly the stored files."""
    content = {key: value for key, value in manifest.items() if key != "checksum"}
    if manifest.get("checksum") != compute_json_checksum(content):
        raise InputError(
            f"{directory / MANIFEST_FILE} is damaged or was edited: it does not match its checksum. {RECOVERY_HINT}"
        )
    data_directory = directory / manifest["data_directory"]
    expected_checksums = manifest["files"]
    for name in expected_checksums:
        if not (data_directory / name).is_file():
            raise InputError(f"{data_directory / name} is missing, but {MANIFEST_FILE} lists it. {RECOVERY_HINT}")
    # An unlisted file can change the model: transformers loads any adapter or tokenizer file that it finds.
    for name in list_files(data_directory):
        if name not in expected_checksums:
            raise InputError(
                f"{data_directory / name} is not part of this model: {MANIFEST_FILE} does not list it. "
                "Move it out of the model directory."
            )
    for name, checksum in compute_directory_checksums(data_directory).items():
        if checksum != expected_checksums[name]:
            raise InputError(
                f"{data_directory / name} is damaged or belongs to another model: "
                f"its SHA-256 differs from the one in {MANIFEST_FILE}. {RECOVERY_HINT}"
            )
