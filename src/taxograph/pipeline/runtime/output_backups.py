"""Protection of the user's work in outputs/. These outputs are `persist`, so DVC does not delete them before a run."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from taxograph.serialization.manifest import MANIFEST_FILE, has_checksums, read_manifest, verify_checksums
from taxograph.serialization.model_io import check_model_directory
from taxograph.utils.exceptions import InputError
from taxograph.utils.owned_outputs import OutputStatus, get_output_status, move_to_backup, record_output

DVC_OBJECT_DIRECTORY = Path(".dvc/cache/files/md5")


def record_cached_outputs(output_paths: Iterable[Path]) -> None:
    """Record the files without a checksum record that DVC's cache contains: an earlier release's unmodified outputs."""
    for path in output_paths:
        if path.is_file() and get_output_status(path) is OutputStatus.UNRECORDED:
            digest = hashlib.md5(path.read_bytes(), usedforsecurity=False).hexdigest()
            if (DVC_OBJECT_DIRECTORY / digest[:2] / digest[2:]).exists():
                record_output(path)


def back_up_modified_file(path: Path) -> None:
    """Rename `path` if it exists and is not an unmodified output."""
    record_cached_outputs([path])
    if not get_output_status(path).is_replaceable:
        move_to_backup(path, path.parent)


def back_up_modified_model(directory: Path) -> None:
    """Rename `directory` if it contains a modified file, or one that is not part of a saved model."""
    try:
        check_model_directory(directory)
        if (directory / MANIFEST_FILE).exists() and has_checksums(manifest := read_manifest(directory)):
            verify_checksums(directory, manifest)
    except InputError:
        move_to_backup(directory, directory.parent)
