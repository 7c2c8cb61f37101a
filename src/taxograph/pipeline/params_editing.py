"""Line-based edits of params.yaml, which leave the values, comments and formatting of all other lines unchanged.

A key path is `(section,)` for a section and `(section, key)` for a setting.
"""

import textwrap
from dataclasses import dataclass
from typing import Any

from taxograph.utils.yaml_io import format_yaml, parse_yaml_document

type KeyPath = tuple[str, ...]

DEFAULT_INDENT = 2


@dataclass(frozen=True)
class _Span:
    """The lines `[start, stop)` of a key and its value, and the key's column."""

    start: int
    stop: int
    indent: int


def convert_sections_to_block_style(text: str) -> str:
    """Rewrite sections such as `noise: {ratio: 0.1}` with one key per line. Returns `text` if there are none."""
    document = parse_yaml_document(text)
    mappings: list[Any] = [mapping for mapping in (document, *document.values()) if isinstance(mapping, dict)]
    if not any(mapping.fa.flow_style() for mapping in mappings):
        return text
    for name, section in document.items():
        if section == {}:
            document[name] = None
    for mapping in mappings:
        mapping.fa.set_block_style()
    # An empty section must be `name:`, so that keys can follow it.
    lines = format_yaml(document).split("\n")
    return "\n".join(line if line.startswith(" ") else line.replace(": null", ":", 1) for line in lines)


def remove_key(text: str, key_path: KeyPath) -> str:
    """Return `text` without the lines of `key_path` and its value."""
    span = _find_key_spans(text).get(key_path)
    if span is None:
        return text
    lines = text.split("\n")
    del lines[span.start : span.stop]
    return "\n".join(lines)


def add_missing_keys(text: str, template_text: str) -> str:
    """Copy each section and setting of `template_text` that `text` lacks, with its end-of-line comment.

    A setting is inserted after the one that precedes it in the template. A section is appended to the file.
    """
    template_lines = template_text.split("\n")
    spans = _find_key_spans(text)
    previous_key_path: KeyPath = ()
    for key_path, template_span in _find_key_spans(template_text).items():
        if key_path not in spans:
            entry = textwrap.dedent("\n".join(template_lines[template_span.start : template_span.stop]))
            if len(key_path) == 1:
                text = f"{text.rstrip('\n')}\n\n{entry}\n"
            else:
                text = _insert_setting(text, entry, spans, previous_key_path)
            spans = _find_key_spans(text)
        previous_key_path = key_path
    return text


def _insert_setting(text: str, entry: str, spans: dict[KeyPath, _Span], previous_key_path: KeyPath) -> str:
    """Insert `entry` after `previous_key_path`, which is its section's header or a setting of that section."""
    section_name = previous_key_path[0]
    indents = (span.indent for key_path, span in spans.items() if len(key_path) == 2 and key_path[0] == section_name)
    indent = next(indents, DEFAULT_INDENT)
    previous_span = spans[previous_key_path]
    index = previous_span.start + 1 if len(previous_key_path) == 1 else previous_span.stop
    lines = text.split("\n")
    lines.insert(index, textwrap.indent(entry, " " * indent))
    return "\n".join(lines)


def _find_key_spans(text: str) -> dict[KeyPath, _Span]:
    """Return the span of each section and setting, in file order."""
    lines = text.split("\n")
    document = parse_yaml_document(text)
    spans: dict[KeyPath, _Span] = {}
    for section_name, section_span in _find_child_spans(document, lines, len(lines)).items():
        spans[(section_name,)] = section_span
        if isinstance(document[section_name], dict):
            for key, span in _find_child_spans(document[section_name], lines, section_span.stop).items():
                spans[section_name, key] = span
    return spans


def _find_child_spans(mapping: Any, lines: list[str], mapping_stop: int) -> dict[str, _Span]:
    """Return the span of each key of `mapping`, excluding the blank lines and comment lines that follow its value."""
    positions = {key: mapping.lc.key(key) for key, _ in mapping.non_merged_items()}
    starts = [start for start, _ in positions.values()]
    stops = [*starts[1:], mapping_stop]
    spans = {}
    for (key, (start, indent)), stop in zip(positions.items(), stops, strict=False):
        while not lines[stop - 1].strip() or lines[stop - 1].lstrip().startswith("#"):
            stop -= 1
        spans[key] = _Span(start, stop, indent)
    return spans
