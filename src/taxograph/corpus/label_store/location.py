"""The directory of the label store that belongs to a labels sheet."""

import hashlib
from pathlib import Path

from taxograph.corpus.label_store.store import LabelStore

ANSWERS_DIRECTORY = "answers"
# The only tracked file in ANSWERS_DIRECTORY. It also marks the parent directory as a project.
MARKER_PATH = f"{ANSWERS_DIRECTORY}/.gitignore"
DEFAULT_SHEET_NAME = "labels.csv"


def is_project(directory: Path) -> bool:
    """Return whether `directory` has a pipeline and a directory for label stores."""
    return (directory / MARKER_PATH).is_file() and (directory / "dvc.yaml").is_file()


def find_project_directory(sheet_path: str | Path) -> Path | None:
    """Return the project that contains `sheet_path`, else the working directory if it is a project, else None."""
    return next(filter(is_project, (*Path(sheet_path).resolve().parents, Path.cwd())), None)


def open_label_store(sheet_path: str | Path) -> LabelStore:
    """Return the store of the labels sheet `sheet_path`, which is `data.labels`. No file is created.

    The store of a project's labels.csv is `answers/`, and any other sheet of the project has a subdirectory of it.
    Outside a project, the store of FILE is `FILE.answers/`.
    """
    path = Path(sheet_path).resolve()
    sibling_directory = path.with_name(f"{path.name}.{ANSWERS_DIRECTORY}")
    project_directory = find_project_directory(path)
    if project_directory is None or sibling_directory.is_dir():
        return LabelStore(sibling_directory)
    key = (path.relative_to(project_directory) if path.is_relative_to(project_directory) else path).as_posix()
    directory = project_directory / ANSWERS_DIRECTORY
    if key != DEFAULT_SHEET_NAME:
        directory /= f"{path.stem}-{hashlib.sha256(key.encode()).hexdigest()[:8]}"
    return LabelStore(directory)
