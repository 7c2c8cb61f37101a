"""Rendering of a project's dvc.yaml, params.yaml and stages/ from the source checkout's own."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from taxograph.pipeline.runtime.code_digest import (
    SOURCE_PREFIX,
    TEMPLATE_DIRECTORY,
    compute_stage_digests,
    get_stage_definitions,
)
from taxograph.pipeline.runtime.paths import PARAMS_PATH, PIPELINE_PATH
from taxograph.pipeline.runtime.project_config import PROJECT_SECTION
from taxograph.utils.filesystem import write_text
from taxograph.utils.yaml_io import format_yaml, parse_yaml_document

STAGES_DIRECTORY = "stages"
SAMPLE_PATH = "data/sample.csv"
PIPELINE_HEADER = """\
# `taxograph init . --upgrade` replaces this file and stages/.
# The param project.code.<stage> is the digest of the installed code that the stage imports.
"""
PROJECT_SECTION_HEADER = f"""
{PROJECT_SECTION}:
  code: # digests of the installed code by stage; `taxograph init . --upgrade` updates them
"""


def write_pipeline(directory: Path) -> None:
    """Write dvc.yaml and stages/ to `directory`, with each stage's source dependencies replaced by a digest param."""
    template_text = (TEMPLATE_DIRECTORY / PIPELINE_PATH).read_text(encoding="utf-8")
    template = parse_yaml_document(template_text)
    for name, stage in get_stage_definitions(template).items():
        stage["deps"][:] = [path for path in stage["deps"] if not path.startswith(SOURCE_PREFIX)]
        stage.setdefault("params", []).append(f"{PROJECT_SECTION}.code.{name}")
    # The template's `vars` section only defines the anchors of the source dependencies.
    pipeline = {section: content for section, content in template.items() if section != "vars"}
    write_text(directory / PIPELINE_PATH, PIPELINE_HEADER + format_yaml(pipeline))
    shutil.copytree(
        TEMPLATE_DIRECTORY / STAGES_DIRECTORY,
        directory / STAGES_DIRECTORY,
        ignore=shutil.ignore_patterns("__pycache__"),
        dirs_exist_ok=True,
    )


def render_params(overrides: Mapping[str, Any]) -> str:
    """Return the text of params.yaml with the values in `overrides`, by dotted key, and the current code digests."""
    document = parse_yaml_document((TEMPLATE_DIRECTORY / PARAMS_PATH).read_text(encoding="utf-8"))
    for key, value in overrides.items():
        section_name, _, field_name = key.partition(".")
        section = document[section_name]
        if isinstance(value, list) and isinstance(section.get(field_name), list):
            section[field_name][:] = value  # Slice assignment preserves the flow style and the comment.
        else:
            section[field_name] = value
    digest_lines = [f"    {name}: {digest}\n" for name, digest in compute_stage_digests().items()]
    return format_yaml(document) + PROJECT_SECTION_HEADER + "".join(digest_lines)


def has_unmodified_sample(directory: Path) -> bool:
    """Return whether `SAMPLE_PATH` in `directory` is the bundled sample, which contains no user data."""
    path = directory / SAMPLE_PATH
    return path.is_file() and path.read_bytes() == (TEMPLATE_DIRECTORY / SAMPLE_PATH).read_bytes()
