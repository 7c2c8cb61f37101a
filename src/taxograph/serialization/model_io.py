"""Reading and atomic writing of model directories. `manifest` describes their layout.

A save commits by replacing model.json, which is one atomic rename. The previous model's files are
intact before it and the new model's files are complete after it, so an interrupt at any point leaves
one of the two loadable. The next save deletes the files that the interrupted save left behind.
"""

import json
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from taxograph.serialization.checksums import compute_directory_checksums, is_os_metadata, list_files
from taxograph.serialization.durability import flush_directory, flush_file, lock_directory
from taxograph.serialization.manifest import (
    DATA_DIRECTORY_PATTERN,
    EXAMPLE_INDEX_FILE,
    FORMAT_VERSION,
    MANIFEST_FILE,
    METADATA_KEYS,
    RECOVERY_HINT,
    STATE_FILE,
    build_manifest,
    has_checksums,
    read_manifest,
    verify_checksums,
)
from taxograph.serialization.state_codec import load_state
from taxograph.utils.exceptions import InputError
lazy from taxograph.serialization.migrations.model import migrate_example_index, migrate_fitted_state, migrate_metadata
lazy from taxograph.serialization.migrations.validation import EVIDENCE_FILE, check_consistency, check_files

STAGING_DIRECTORY_PATTERN = re.compile(r"\.staging-[0-9a-f]{16}")
# A file in the staging directory that lists the top-level files of the format 1 to 3 model being replaced.
# It identifies them as deletable after model.json no longer lists them.
JOURNAL_FILE = "replaced_files.json"


@dataclass(frozen=True)
class StoredModel:
    """The verified contents of a model directory, migrated to the current format.

    Attributes
    ----------
    format_version : int
        The format of the files on disk.
    metadata : dict
        A value for each of `METADATA_KEYS`.
    fitted_state : dict
        The estimator's fitted attributes.
    example_index_state : dict or None
        None if only an estimator was saved.
    data_directory : Path
        The directory that contains the family's artifacts.
    """

    format_version: int
    metadata: dict[str, Any]
    fitted_state: dict[str, Any]
    example_index_state: dict[str, Any] | None
    data_directory: Path

    @contextmanager
    def report_inconsistency(self) -> Iterator[None]:
        """In a format without checksums, report a failure to restore the state as `InputError`."""
        if self.format_version == FORMAT_VERSION:
            yield
        else:
            with _convert_state_errors(self.data_directory):
                yield


def read_model_directory(directory: Path) -> StoredModel:
    """Verify and read the model in `directory`.

    Raises
    ------
    InputError
        If a file is missing, damaged, or belongs to another model. The message names the file.
    """
    manifest = read_manifest(directory)
    if not has_checksums(manifest):
        return _read_legacy_directory(directory, manifest)
    verify_checksums(directory, manifest)
    data_directory = directory / manifest["data_directory"]
    metadata = {key: manifest[key] for key in METADATA_KEYS}
    fitted_state = load_state(data_directory / STATE_FILE)
    example_index_state = None
    if EXAMPLE_INDEX_FILE in manifest["files"]:
        example_index_state = load_state(data_directory / EXAMPLE_INDEX_FILE)
    return StoredModel(manifest["format_version"], metadata, fitted_state, example_index_state, data_directory)


def check_model_directory(directory: Path) -> None:
    """Raise `InputError` unless `directory` is absent or contains only files that a save has written."""
    if not directory.exists():
        return
    unrelated_names = _find_unrelated_files(directory) if directory.is_dir() else [directory.name]
    if unrelated_names:
        raise InputError(
            f"Saving to {directory} would destroy {unrelated_names[0]}. Specify a new directory, or move that file."
        )


@contextmanager
def write_model_directory(directory: Path, metadata: dict[str, Any]) -> Iterator[Path]:
    """Yield an empty directory whose files replace the model in `directory` if the block succeeds.

    Parameters
    ----------
    directory : Path
        A path that `check_model_directory` accepts.
    metadata : dict
        A value for each of `METADATA_KEYS`.
    """
    if directory.is_file():
        check_model_directory(directory)
    directory.resolve().mkdir(parents=True, exist_ok=True)
    with lock_directory(directory):
        check_model_directory(directory)
        legacy_names = _find_legacy_entries(directory)
        staging_directory = directory / f".staging-{secrets.token_hex(8)}"
        staged_data_directory = staging_directory / "data"
        try:
            staged_data_directory.mkdir(parents=True)
            yield staged_data_directory
        except BaseException:
            shutil.rmtree(staging_directory, ignore_errors=True)
            raise
        manifest = build_manifest(metadata, compute_directory_checksums(staged_data_directory))
        _move_files(staged_data_directory, directory / manifest["data_directory"])
        _write_json(staging_directory / JOURNAL_FILE, sorted(legacy_names))
        _write_json(staging_directory / MANIFEST_FILE, manifest)
        flush_directory(staging_directory)
        flush_directory(directory)
        (staging_directory / MANIFEST_FILE).replace(directory / MANIFEST_FILE)
        flush_directory(directory)
        flush_directory(directory.resolve().parent)
        _delete_obsolete_entries(directory, manifest["data_directory"], legacy_names)


def _read_legacy_directory(directory: Path, manifest: dict[str, Any]) -> StoredModel:
    """Read a model in format 1, 2 or 3."""
    with _convert_state_errors(directory):
        check_files(directory, manifest)
        state = load_state(directory / STATE_FILE)
        evidence = load_state(directory / EVIDENCE_FILE) if EVIDENCE_FILE in manifest["files"] else None
        check_consistency(directory, manifest, state, evidence)
        metadata = migrate_metadata(manifest)
        fitted_state = migrate_fitted_state(state, manifest["name"], directory)
        example_index_state = None if evidence is None else migrate_example_index(evidence)
    return StoredModel(manifest["format_version"], metadata, fitted_state, example_index_state, directory)


@contextmanager
def _convert_state_errors(directory: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, RuntimeError, FileNotFoundError) as error:
        reason = " ".join(str(error).split())
        raise InputError(
            f"{directory / STATE_FILE} does not match {MANIFEST_FILE} or the other files of the model "
            f"({type(error).__name__}: {reason}). {RECOVERY_HINT}"
        ) from error


def _find_unrelated_files(directory: Path) -> list[str]:
    """Return the relative paths of the entries in `directory` that no save has written."""
    known_names = {MANIFEST_FILE, *_find_legacy_entries(directory)}
    unrelated_names = []
    for path in directory.iterdir():
        is_generated = _is_data_directory(path) or _is_staging_directory(path)
        if not (is_generated or path.name in known_names or is_os_metadata(path.name)):
            unrelated_names.append(path.name)
    if (directory / MANIFEST_FILE).exists():
        manifest = read_manifest(directory)
        if data_directory_name := manifest.get("data_directory"):
            unlisted_names = set(list_files(directory / data_directory_name)) - set(manifest["files"])
            unrelated_names += [f"{data_directory_name}/{name}" for name in unlisted_names]
    return sorted(unrelated_names)


def _find_legacy_entries(directory: Path) -> set[str]:
    """Return the top-level entries that belong to a format 1 to 3 model, either current or partly deleted."""
    listed_names: set[str] = set()
    if (directory / MANIFEST_FILE).exists():
        manifest = read_manifest(directory)
        if not has_checksums(manifest):
            listed_names.update(manifest["files"])
    paths = list(directory.iterdir())
    for staging_directory in filter(_is_staging_directory, paths):
        # A save that did not finish its journal did not replace model.json either.
        with suppress(FileNotFoundError, ValueError):
            listed_names.update(json.loads((staging_directory / JOURNAL_FILE).read_bytes()))
    return {path.name for path in paths if path.name in listed_names} - {MANIFEST_FILE}


def _is_data_directory(path: Path) -> bool:
    return bool(DATA_DIRECTORY_PATTERN.fullmatch(path.name)) and path.is_dir()


def _is_staging_directory(path: Path) -> bool:
    return bool(STAGING_DIRECTORY_PATTERN.fullmatch(path.name)) and path.is_dir()


def _move_files(source_directory: Path, target_directory: Path) -> None:
    """Durably move each file. If an equal model is stored, this replaces its files with identical bytes."""
    for name in list_files(source_directory):
        target_path = target_directory / name
        target_path.parent.mkdir(parents=True, exist_ok=True)
        flush_file(source_directory / name)
        (source_directory / name).replace(target_path)
    for parent, _, _ in target_directory.walk():
        flush_directory(parent)


def _write_json(path: Path, value: Any) -> None:
    path.write_text(json.dumps(value, indent=1) + "\n", encoding="utf-8", newline="")
    flush_file(path)


def _delete_obsolete_entries(directory: Path, data_directory_name: str, legacy_names: set[str]) -> None:
    paths = sorted(directory.iterdir())
    for path in paths:
        if path.name in legacy_names or (_is_data_directory(path) and path.name != data_directory_name):
            _delete_path(path)
    # The staging directories are deleted last, because their journals identify the legacy entries.
    flush_directory(directory)
    for path in filter(_is_staging_directory, paths):
        _delete_path(path)


def _delete_path(path: Path) -> None:
    if path.is_dir(follow_symlinks=False):
        shutil.rmtree(path)
    else:
        path.unlink()
