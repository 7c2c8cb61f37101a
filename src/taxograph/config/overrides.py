"""Settings given on the command line as `KEY=VALUE`."""

from collections.abc import Iterable
from typing import Any

from taxograph.utils.exceptions import InputError
lazy from taxograph.utils import yaml_io


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """Parse `KEY=VALUE` strings as `dvc exp run -S` does, and return the values by dotted key."""
    params = {}
    for assignment in assignments:
        key, separator, value = assignment.partition("=")
        if not separator:
            raise InputError(f"--set {assignment} has no value. Write KEY=VALUE, as in gnn.epochs=100.")
        params[key.strip()] = _parse_value(value, assignment)
    return params


def _parse_value(value: str, assignment: str) -> Any:
    if value in ("null", "~"):
        return None
    if not value.startswith(("[", "{", "'", '"')):
        return value
    try:
        # Config coerces strings. YAML's own type inference would parse the arXiv id 2307.10700 as a float.
        return yaml_io.parse_yaml(value, as_strings=True)
    except yaml_io.YAMLError:
        raise InputError(f"--set {assignment} cannot be parsed. Write a list as [a,b].") from None
