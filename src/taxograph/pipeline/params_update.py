"""Changing settings in the params.yaml of the working directory."""

from collections.abc import Mapping
from typing import Any

from taxograph.pipeline.runtime.paths import PARAMS_PATH
from taxograph.utils.filesystem import write_text
from taxograph.utils.locking import lock_output_file
from taxograph.utils.yaml_io import format_yaml, parse_yaml_document


def update_params_file(values: Mapping[str, Any]) -> None:
    """Set `values`, by dotted key. Other settings and all comments are preserved."""
    with lock_output_file(PARAMS_PATH):
        document = parse_yaml_document(PARAMS_PATH.read_bytes())
        for key, value in values.items():
            section_name, _, field_name = key.partition(".")
            if not document.get(section_name):
                document[section_name] = {}
            document[section_name][field_name] = value
        write_text(PARAMS_PATH, format_yaml(document))
