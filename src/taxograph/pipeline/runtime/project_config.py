"""Loading of a project's params.yaml."""

from typing import Any

from taxograph.config.schema import Config, parse_config
from taxograph.pipeline.runtime.code_digest import compute_stage_digests
from taxograph.pipeline.runtime.paths import PARAMS_PATH
from taxograph.utils.exceptions import InputError
from taxograph.utils.yaml_io import YAMLError, parse_yaml

PROJECT_SECTION = "project"


def load_project_config() -> Config:
    """Parse params.yaml in the working directory.

    Returns
    -------
    Config
        All sections except `project`, which `taxograph init` generates and the source checkout does not have.

    Raises
    ------
    InputError
        If the file is missing or invalid, or if `project.code` differs from the digests of the installed code.
    """
    params = read_params_file()
    if PROJECT_SECTION in params:
        _check_code_digests(params.pop(PROJECT_SECTION))
    return parse_config(params)


def read_params_file() -> dict[str, Any]:
    """Return the unvalidated sections of params.yaml in the working directory."""
    try:
        params = parse_yaml(PARAMS_PATH.read_bytes())
    except FileNotFoundError:
        raise InputError("There is no params.yaml here. Run this in a project directory, or specify DATA.") from None
    except YAMLError as error:
        raise InputError(f"params.yaml cannot be parsed: {' '.join(str(error).split())}") from None
    if not isinstance(params, dict):
        raise InputError("params.yaml must be a mapping of sections, such as `data:` and `models:`.")
    return params


def _check_code_digests(project_section: Any) -> None:
    # All digests are compared, because DVC does not rerun an upstream stage whose recorded digest is stale.
    if not isinstance(project_section, dict) or project_section.get("code") != compute_stage_digests():
        raise InputError(
            "The installed Taxograph differs from the version in project.code of params.yaml. "
            "Run `taxograph init . --upgrade`, or install that version."
        )
