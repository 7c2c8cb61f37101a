"""Git and DVC operations on a project directory."""

import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from taxograph.corpus.label_store.location import DEFAULT_SHEET_NAME, MARKER_PATH
from taxograph.utils.exceptions import InputError
from taxograph.utils.filesystem import write_text

CONFIG_FILES = (".gitignore", ".dvcignore", ".dvc/config", ".dvc/.gitignore")
ANSWERS_IGNORE_TEXT = """\
# The label store and the review workbook. Git ignores them, so that no checkout or experiment reverts an answer.
*
!/.gitignore
"""
# Two people's rows merge without a conflict. Of two rows for one document, the next run uses the later answer.
SHEET_MERGE_ATTRIBUTE = f"/{DEFAULT_SHEET_NAME} merge=union"
FIGURE_NAME_PATTERNS = "categories classes confusion dates graph_* hidden_* noise recall taxonomy teaching words"
# Only generated files belong to the outputs, so that `dvc exp run` and `dvc checkout` delete none of the user's.
# DVC does not apply a negated pattern with a trailing slash to the files in the directory.
DVCIGNORE_PATTERNS = (
    "__pycache__/",
    ".writing-*/",
    "/outputs/model/*",
    "!/outputs/model/model.json",
    "!/outputs/model/data-????????????????",
    "/outputs/report/*",
    "!/outputs/report/index.html",
    "!/outputs/report/figures",
    "/outputs/report/figures/*",
    *(f"!/outputs/report/figures/{pattern}.svg" for pattern in FIGURE_NAME_PATTERNS.split()),
    "!/outputs/report/**/.taxograph-checksums",
)
FALLBACK_IDENTITY = ("-c", "user.name=taxograph init", "-c", "user.email=taxograph@localhost")


def init_repository(directory: Path, tracked_paths: Sequence[str], ignore_patterns: Sequence[str]) -> None:
    """Initialize Git and DVC, and create the commit that `dvc exp run` requires.

    Parameters
    ----------
    directory : Path
        The project directory. An existing repository in it is kept.
    tracked_paths : sequence of str
        The paths to commit in addition to `CONFIG_FILES`. They are added even if Git ignores them.
    ignore_patterns : sequence of str
        The lines to append to .gitignore.
    """
    _append_lines(directory / ".gitignore", ignore_patterns)
    run_git(directory, "init", "--quiet")
    if not (directory / ".dvc").exists():
        _run_command(directory, sys.executable, "-m", "dvc", "init", "--quiet")
        _append_lines(directory / ".dvc/config", ["[core]", "    analytics = false", "    check_update = false"])
    update_dvcignore(directory)

    committed_paths = [*tracked_paths, *CONFIG_FILES]
    run_git(directory, "add", "--force", "--", *committed_paths)
    identity = () if run_git(directory, "config", "--default", "", "user.email").strip() else FALLBACK_IDENTITY
    run_git(directory, *identity, "commit", "--quiet", "--message", "Start a Taxograph project", "--", *committed_paths)


def set_up_answers_directory(directory: Path) -> list[str]:
    """Create the label store's directory and the labels sheet's merge rule. Returns the paths that Git must track."""
    marker_path = directory / MARKER_PATH
    if not marker_path.is_file():
        if marker_path.parent.exists() and (marker_path.parent.is_file() or any(marker_path.parent.iterdir())):
            raise InputError(f"{marker_path.parent} exists, and a project writes its label store there. Rename it.")
        write_text(marker_path, ANSWERS_IGNORE_TEXT)
    _append_lines(directory / ".gitattributes", [SHEET_MERGE_ATTRIBUTE])
    return [MARKER_PATH, ".gitattributes"]


def is_visible_to_git(path: Path) -> bool:
    """Return whether `path`, which need not exist, is in a Git repository and is tracked or not ignored."""
    if not shutil.which("git"):
        return False
    target = path.resolve()
    directory = next(parent for parent in target.parents if parent.is_dir())
    command = ["git", "check-ignore", "--quiet", "--", str(target)]
    # The exit status is 0 for an ignored path, and 128 outside a repository.
    return subprocess.run(command, cwd=directory, capture_output=True, check=False).returncode == 1


def update_dvcignore(directory: Path) -> None:
    """Append `DVCIGNORE_PATTERNS` to the .dvcignore file in `directory`, unless it has them."""
    _append_lines(directory / ".dvcignore", DVCIGNORE_PATTERNS)


def update_gitignore(directory: Path, patterns: Sequence[str]) -> None:
    """Append those of `patterns` that the .gitignore file in `directory` lacks."""
    path = directory / ".gitignore"
    existing_lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    _append_lines(path, [pattern for pattern in patterns if pattern not in existing_lines])


def run_git(directory: Path, *arguments: str) -> str:
    """Run Git in `directory` and return its standard output. Raises InputError if it fails."""
    return _run_command(directory, "git", *arguments)


def _run_command(directory: Path, *command: str) -> str:
    process = subprocess.run(command, cwd=directory, capture_output=True, text=True, check=False)
    if process.returncode:
        raise InputError(f"`{' '.join(command)}` failed in {directory}: {' '.join(process.stderr.split())}")
    return process.stdout


def _append_lines(path: Path, lines: Sequence[str]) -> None:
    existing_lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    if not set(lines) <= set(existing_lines):
        write_text(path, "\n".join([*existing_lines, *lines, ""]))
