"""Upgrade of an existing project to the installed version of the package."""

from pathlib import Path
from typing import Any

from taxograph.pipeline.params_editing import add_missing_keys, convert_sections_to_block_style, remove_key
from taxograph.pipeline.repository import run_git, set_up_answers_directory, update_dvcignore, update_gitignore
from taxograph.pipeline.runtime.paths import LOCK_PATH, PARAMS_PATH, PIPELINE_PATH
from taxograph.pipeline.runtime.project_config import PROJECT_SECTION
from taxograph.pipeline.scaffold import IGNORE_PATTERNS
from taxograph.pipeline.template import (
    SAMPLE_PATH,
    STAGES_DIRECTORY,
    has_unmodified_sample,
    render_params,
    write_pipeline,
)
from taxograph.utils.exceptions import InputError
from taxograph.utils.filesystem import write_text
from taxograph.utils.yaml_io import YAMLError, format_yaml, parse_yaml_document

# `code` holds the digests. In projects of earlier releases, `package` holds the path of the installation.
GENERATED_KEYS = ("code", "package")


def upgrade_project(directory: Path) -> None:
    """Replace dvc.yaml, stages/ and the code digests in `directory`, and add new settings to params.yaml.

    All other lines of params.yaml are preserved. The label store's directory is created if it is missing.

    Raises
    ------
    InputError
        If `directory` is not a project, or if dvc.yaml or stages/ has uncommitted changes.
    """
    params_path = directory / PARAMS_PATH
    project_section = _read_project_section(params_path)
    if run_git(directory, "status", "--porcelain", "--", str(PIPELINE_PATH), STAGES_DIRECTORY):
        raise InputError("Upgrading replaces dvc.yaml and stages/, which have uncommitted changes. Commit them first.")

    params_text = convert_sections_to_block_style(params_path.read_text(encoding="utf-8"))
    for key in GENERATED_KEYS:
        params_text = remove_key(params_text, (PROJECT_SECTION, key))
    params_text = add_missing_keys(params_text, render_params({}))

    run_git(directory, "add", "--force", "--", *set_up_answers_directory(directory))
    if "package" in project_section:
        _remove_package_dependencies(directory, Path(project_section["package"]))
    write_pipeline(directory)
    update_dvcignore(directory)
    update_gitignore(directory, IGNORE_PATTERNS)
    write_text(params_path, params_text)
    if has_unmodified_sample(directory):
        run_git(directory, "add", "--force", "--", SAMPLE_PATH)


def _read_project_section(params_path: Path) -> dict[str, Any]:
    directory = params_path.parent
    if not params_path.is_file():
        raise InputError(f"{directory} is not a project: it has no params.yaml. Omit --upgrade to create one.")
    project_section = None
    params = _read_yaml(params_path)
    if isinstance(params, dict):
        project_section = params.get(PROJECT_SECTION)
    if not isinstance(project_section, dict) or project_section.keys().isdisjoint(GENERATED_KEYS):
        raise InputError(f"{directory} was not created by `taxograph init`, so there is nothing to upgrade.")
    return project_section


def _remove_package_dependencies(directory: Path, package_directory: Path) -> None:
    """Remove the installation's paths from dvc.lock. DVC would keep them for stages that never run again."""
    lock_path = directory / LOCK_PATH
    if not lock_path.is_file():
        return
    lock = _read_yaml(lock_path)
    if not isinstance(lock, dict):
        return
    # DVC records a dependency inside the project, as in a project-local .venv, by its relative path.
    root = directory.resolve()
    for stage in lock.get("stages", {}).values():
        dependencies = stage.get("deps", [])
        stage["deps"] = [item for item in dependencies if not (root / item["path"]).is_relative_to(package_directory)]
    write_text(lock_path, format_yaml(lock))


def _read_yaml(path: Path) -> Any:
    try:
        return parse_yaml_document(path.read_bytes())
    except YAMLError as error:
        raise InputError(f"{path} cannot be parsed: {' '.join(str(error).split())}. Correct it.") from None
