"""Digests of the installed code that each stage depends on.

In the source checkout, dvc.yaml lists files under src/taxograph as dependencies. A user's project has no such
files, and a dependency on the installed package would put its path in dvc.lock. Each stage of a project therefore
depends on the param `project.code.<stage>`, which holds the digest of the same files.
"""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from taxograph.pipeline.runtime.paths import PIPELINE_PATH
from taxograph.utils.yaml_io import parse_yaml

PACKAGE_DIRECTORY = Path(__file__).resolve().parents[2]
# A wheel contains the pipeline template inside the package. In the source checkout it is at the repository root.
_WHEEL_TEMPLATE_DIRECTORY = PACKAGE_DIRECTORY / "template"
TEMPLATE_DIRECTORY = _WHEEL_TEMPLATE_DIRECTORY if _WHEEL_TEMPLATE_DIRECTORY.is_dir() else PACKAGE_DIRECTORY.parents[1]
SOURCE_PREFIX = "src/taxograph/"
DIGEST_LENGTH = 16


def get_stage_definitions(pipeline: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Return the definitions in a parsed dvc.yaml by stage name. That of a `foreach` stage is its `do` mapping."""
    return {name: stage.get("do", stage) for name, stage in pipeline["stages"].items()}


def compute_stage_digests() -> dict[str, str]:
    """Return, by stage name, the digest of the installed files that the template lists as its dependencies."""
    pipeline = parse_yaml((TEMPLATE_DIRECTORY / PIPELINE_PATH).read_bytes())
    digests = {}
    for name, stage in get_stage_definitions(pipeline).items():
        source_paths = [path.removeprefix(SOURCE_PREFIX) for path in stage["deps"] if path.startswith(SOURCE_PREFIX)]
        digests[name] = compute_code_digest(PACKAGE_DIRECTORY, source_paths)
    return digests


def compute_code_digest(root: Path, relative_paths: Iterable[str]) -> str:
    """Hash the names and contents of source files.

    Parameters
    ----------
    root : Path
        The directory that `relative_paths` are relative to.
    relative_paths : iterable of str
        Files, and directories to include recursively.

    Returns
    -------
    str
        A digest that is independent of `root`, line endings, bytecode and hidden files. Its prefix prevents YAML
        from parsing it as a number.
    """
    names = {file.relative_to(root).as_posix() for path in relative_paths for file in _list_source_files(root / path)}
    digest = hashlib.sha256()
    for name in sorted(names):
        content = (root / name).read_bytes().replace(b"\r\n", b"\n")
        digest.update(f"{name}\0{len(content)}\0".encode())
        digest.update(content)
    return f"sha256-{digest.hexdigest()[:DIGEST_LENGTH]}"


def _list_source_files(path: Path) -> list[Path]:
    if path.name.startswith(".") or path.name == "__pycache__" or path.suffix == ".pyc":
        return []
    if path.is_dir():
        return [file for child in path.iterdir() for file in _list_source_files(child)]
    return [path]
