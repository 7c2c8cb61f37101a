"""SHA-256 checksums of directories and JSON values."""

import hashlib
import json
from pathlib import Path
from typing import Any

from taxograph.utils.filesystem import compute_file_checksum

# File managers create these in any directory that they display.
OS_METADATA_FILES = (".DS_Store", "Thumbs.db", "desktop.ini")
APPLE_DOUBLE_PREFIX = "._"


def is_os_metadata(file_name: str) -> bool:
    """Return whether the operating system, rather than the user or Taxograph, creates files named `file_name`."""
    return file_name in OS_METADATA_FILES or file_name.startswith(APPLE_DOUBLE_PREFIX)


def list_files(directory: Path) -> list[str]:
    """Return the sorted relative POSIX paths of all files below `directory`, except OS metadata files."""
    relative_paths = []
    for parent, _, file_names in directory.walk():
        relative_parent = parent.relative_to(directory)
        relative_paths += [(relative_parent / name).as_posix() for name in file_names if not is_os_metadata(name)]
    return sorted(relative_paths)


def compute_directory_checksums(directory: Path) -> dict[str, str]:
    """Return the SHA-256 of each file that `list_files` returns, by relative path."""
    return {name: compute_file_checksum(directory / name) for name in list_files(directory)}


def compute_json_checksum(value: Any) -> str:
    """Return the SHA-256 of a JSON value. It does not depend on key order or whitespace."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, separators=(",", ":")).encode()).hexdigest()
