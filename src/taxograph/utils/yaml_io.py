"""Parsing and formatting of YAML 1.2, the version that DVC reads."""

import io
from dataclasses import dataclass
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.events import AliasEvent, CollectionEndEvent, CollectionStartEvent, MappingStartEvent, ScalarEvent

__all__ = ["YAMLError", "format_yaml", "parse_yaml", "parse_yaml_document"]

# A taxonomy level is a list and a mapping, so this permits 49 levels.
MAX_NESTING_DEPTH = 100
# The total size of the copies that aliases expand to: one per node, plus the characters of each scalar.
MAX_ALIAS_EXPANSION_SIZE = 2_000_000


def parse_yaml(source: str | bytes, *, as_strings: bool = False) -> Any:
    """Parse `source` into plain Python values. With `as_strings`, every scalar stays a string."""
    _check_structure(source)
    return YAML(typ="base" if as_strings else "safe", pure=True).load(source)


def parse_yaml_document(source: str | bytes) -> Any:
    """Parse `source` into a tree that retains comments, quotes and styles for `format_yaml`."""
    _check_structure(source)
    yaml = YAML()
    yaml.preserve_quotes = True
    return yaml.load(source)


def format_yaml(tree: Any) -> str:
    """Serialize `tree` in block style, with None written as `null`."""
    yaml = YAML()
    yaml.width = 1000
    yaml.indent(mapping=2, sequence=4, offset=2)
    # A subclass, because `add_representer` modifies the class that it is called on.
    yaml.Representer = type("NullRepresenter", (yaml.Representer,), {})
    yaml.Representer.add_representer(type(None), _serialize_none)
    output = io.StringIO()
    yaml.dump(tree, output)
    return output.getvalue()


@dataclass
class _NodeSummary:
    """The size and height of a node with its aliases expanded, and for a mapping the line of each key."""

    anchor: str | None
    text: str | None = None
    size: int = 1
    height: int = 0
    key_lines: dict[str, int] | None = None
    child_count: int = 0

    def add_child(self, child: _NodeSummary, line: int) -> None:
        if self.key_lines is not None and self.child_count % 2 == 0 and child.text is not None:
            if child.text in self.key_lines:
                first_line = self.key_lines[child.text]
                raise YAMLError(f"line {line} repeats the key {child.text!r} of line {first_line}; remove one of them")
            self.key_lines[child.text] = line
        self.child_count += 1
        self.size += child.size
        self.height = max(self.height, child.height + 1)


def _check_structure(source: str | bytes) -> None:
    """Raise YAMLError for a duplicate key, a recursive alias, or excessive nesting or alias expansion.

    This reads the parser's events, because constructing the values is recursive and expands the aliases.
    """
    stack = [_NodeSummary(anchor=None)]
    nodes_by_anchor: dict[str | None, _NodeSummary] = {}
    expansion_size = 0
    for event in YAML(typ="base", pure=True).parse(source):
        line = event.start_mark.line + 1
        match event:
            case CollectionStartEvent():
                nodes_by_anchor.pop(event.anchor, None)
                stack.append(_NodeSummary(event.anchor, key_lines={} if isinstance(event, MappingStartEvent) else None))
                _check_depth(len(stack) - 1, line)
                continue
            case CollectionEndEvent():
                node = stack.pop()
                nodes_by_anchor[node.anchor] = node
            case ScalarEvent():
                node = nodes_by_anchor[event.anchor] = _NodeSummary(event.anchor, event.value, 1 + len(event.value))
            case AliasEvent():
                if event.anchor not in nodes_by_anchor:
                    raise YAMLError(f"the alias *{event.anchor} in line {line} is undefined or recursive")
                node = nodes_by_anchor[event.anchor]
                expansion_size += node.size
                if expansion_size > MAX_ALIAS_EXPANSION_SIZE:
                    raise YAMLError(
                        f"the aliases up to line {line} expand to more than {MAX_ALIAS_EXPANSION_SIZE:,} characters"
                    )
                _check_depth(len(stack) - 1 + node.height, line)
            case _:
                continue
        stack[-1].add_child(node, line)


def _check_depth(depth: int, line: int) -> None:
    if depth > MAX_NESTING_DEPTH:
        raise YAMLError(f"line {line} is nested more than {MAX_NESTING_DEPTH} lists and mappings deep")


def _serialize_none(representer: Any, _: None) -> Any:
    return representer.represent_scalar("tag:yaml.org,2002:null", "null")
