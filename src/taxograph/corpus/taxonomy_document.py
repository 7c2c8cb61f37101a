"""The text of a taxonomy file as a tree whose items can be changed, moved and deleted without losing a comment."""

import io
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.nodes import MappingNode, ScalarNode, SequenceNode
from ruamel.yaml.resolver import VersionedResolver
from ruamel.yaml.tokens import ScalarToken

DEFAULT_DASH_OFFSET = 2


@dataclass(eq=False)
class ClassItem:
    """An item of a `classes:` list, or the root of a file.

    Attributes
    ----------
    fields : CommentedMap
        The item's mapping. `TaxonomyDocument.format_text` replaces its `classes` with `children`.
    parent : ClassItem or None
    children : list of ClassItem
    is_scalar : bool
        Whether the item is written as a bare name while it has no other field.
    leading_lines : list of str
        The comments and blank lines above the item.
    trailing_comment : str
        The comment after an item of one line.
    """

    fields: CommentedMap
    parent: ClassItem | None = None
    children: list[ClassItem] = field(default_factory=list)
    is_scalar: bool = False
    leading_lines: list[str] = field(default_factory=list)
    trailing_comment: str = ""

    @property
    def name(self) -> str:
        """The item's name, with its whitespace collapsed."""
        return " ".join(self.fields["name"].split())

    def iter_descendants(self) -> Iterator[ClassItem]:
        """Yield the items below this one, in the order of `Taxonomy.nodes`."""
        for child in self.children:
            yield child
            yield from child.iter_descendants()

    def set_list(self, key: str, values: list[str]) -> None:
        """Set the field `key` to `values`, or delete it if there are none."""
        if not values:
            self.fields.pop(key, None)
            return
        sequence = self.fields.get(key)
        # A list with an anchor is shared with other items.
        if isinstance(sequence, CommentedSeq) and not sequence.yaml_anchor() and values[: len(sequence)] == sequence:
            sequence.extend(values[len(sequence) :])
            return
        sequence = CommentedSeq(values)
        sequence.fa.set_flow_style()
        if key not in self.fields and self.parent is not None and "classes" in self.fields:
            self.fields.insert(list(self.fields).index("classes"), key, sequence)
        else:
            self.fields[key] = sequence


class TaxonomyDocument:
    """A parsed taxonomy file.

    ruamel.yaml attaches a comment to the value before it, so the comments above an item would move or vanish with
    the previous item. They are cut from the text before parsing, and inserted again after formatting.

    Parameters
    ----------
    text : str
        YAML that `Taxonomy.read` accepts, with LF line endings.

    Attributes
    ----------
    root : ClassItem
        Its `children` are the top-level classes.
    """

    def __init__(self, text: str) -> None:
        lines = text.rstrip("\n").split("\n")
        nodes = _parse_item_nodes(text)
        first_line = lines[nodes[0].start_mark.line] if nodes else ""
        self._dash_offset = _get_indent(first_line) if first_line.lstrip().startswith("-") else DEFAULT_DASH_OFFSET
        remaining_lines: dict[int, str] = dict(enumerate(lines))
        comment_indices = _find_comment_lines(text, lines)
        comments = [_extract_item_comments(remaining_lines, comment_indices, node) for node in nodes]
        self._final_lines = _extract_comment_lines(remaining_lines, comment_indices, len(lines))

        fields = self._make_yaml().load("\n".join(remaining_lines.values()) + "\n")
        self._header_lines: list[str] = []
        if not fields:
            fields = CommentedMap()
            self._header_lines, self._final_lines = self._final_lines, []
        self.root = _build_item(fields, None)
        self._original_items = list(self.root.iter_descendants())
        for item, (leading_lines, trailing_comment) in zip(self._original_items, comments, strict=True):
            item.leading_lines = leading_lines
            item.trailing_comment = trailing_comment

    def build_value(self) -> Any:
        """Return the current content, as the argument of `Taxonomy.from_document`."""
        return _build_value(self.root)

    def format_text(self) -> str:
        """Return the current text. The comments above a deleted item go to the item after it."""
        output = io.StringIO()
        self._make_yaml().dump(self.build_value(), output)
        lines = output.getvalue().rstrip("\n").split("\n")
        items = list(self.root.iter_descendants())
        line_indices = dict(
            zip(items, (node.start_mark.line for node in _parse_item_nodes(output.getvalue())), strict=True)
        )
        lines_above: dict[int, list[str]] = {}
        pending_lines: list[str] = []
        for item in self._original_items:
            pending_lines += item.leading_lines
            if item in line_indices:
                lines[line_indices[item]] += item.trailing_comment
            if item in line_indices and lines[line_indices[item]].lstrip().startswith("-"):
                indent = " " * _get_indent(lines[line_indices[item]])
                comment_lines = [(indent + line.strip()).rstrip() for line in pending_lines]
                lines_above.setdefault(line_indices[item], []).extend(comment_lines)
                pending_lines = []
        body_lines = [text for index, line in enumerate(lines) for text in (*lines_above.get(index, ()), line)]
        return "\n".join([*self._header_lines, *body_lines, *pending_lines, *self._final_lines]).lstrip("\n") + "\n"

    def _make_yaml(self) -> YAML:
        yaml = YAML()
        yaml.Resolver = _StringResolver
        yaml.preserve_quotes = True
        yaml.width = 100_000
        yaml.indent(mapping=2, sequence=self._dash_offset + 2, offset=self._dash_offset)
        return yaml


class _StringResolver(VersionedResolver):
    """Resolves every scalar to a string, as `Taxonomy.read` does, so that `True` and `007` keep their spelling."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        return self.DEFAULT_SCALAR_TAG if kind is ScalarNode else super().resolve(kind, value, implicit)


def _parse_item_nodes(text: str) -> list[Any]:
    """Return the YAML node of each class in `text`, in pre-order."""

    def iter_children(node: Any) -> Iterator[Any]:
        for key, value in node.value if isinstance(node, MappingNode) else ():
            if key.value == "classes" and isinstance(value, SequenceNode):
                for child in value.value:
                    yield child
                    yield from iter_children(child)

    return list(iter_children(YAML(typ="base", pure=True).compose(text)))


def _extract_item_comments(lines: dict[int, str], comment_indices: set[int], node: Any) -> tuple[list[str], str]:
    """Remove the comments above and after the item `node` from `lines`, and return them."""
    start, end = node.start_mark, node.end_mark
    line = lines[start.line]
    if line[: start.column].strip() != "-":
        return [], ""
    trailing_comment = ""
    if end.line == start.line and line[end.column :].lstrip().startswith("#"):
        lines[start.line], trailing_comment = line[: end.column], line[end.column :]
    return _extract_comment_lines(lines, comment_indices, start.line), trailing_comment


def _extract_comment_lines(lines: dict[int, str], comment_indices: set[int], stop: int) -> list[str]:
    """Remove and return the run of `comment_indices` just before the index `stop`."""
    start = stop
    while start - 1 in comment_indices:
        start -= 1
    return [lines.pop(index) for index in range(start, stop)]


def _find_comment_lines(text: str, lines: list[str]) -> set[int]:
    """Return the indices of the comments and blank lines among the `lines` of `text`, outside multi-line scalars."""
    indices = {index for index, line in enumerate(lines) if line.lstrip()[:1] in ("", "#")}
    for token in YAML(typ="base", pure=True).scan(text):
        if isinstance(token, ScalarToken):
            indices.difference_update(range(token.start_mark.line + 1, token.end_mark.line))
    return indices


def _get_indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _build_item(value: Any, parent: ClassItem | None) -> ClassItem:
    if isinstance(value, str):
        return ClassItem(CommentedMap(name=value), parent, is_scalar=True)
    item = ClassItem(value, parent)
    item.children = [_build_item(child, item) for child in value.get("classes") or []]
    return item


def _build_value(item: ClassItem) -> Any:
    fields = item.fields
    if item.children:
        values = [_build_value(child) for child in item.children]
        sequence = CommentedSeq(values)
        old_sequence = fields.get("classes")
        if isinstance(old_sequence, CommentedSeq) and old_sequence:
            old_sequence.copy_attributes(sequence)
            has_mapping = any(isinstance(value, CommentedMap) and not value.fa.flow_style() for value in values)
            if has_mapping or any(child.trailing_comment or child.leading_lines for child in item.children):
                sequence.fa.set_block_style()
        fields["classes"] = sequence
    else:
        fields.pop("classes", None)
    return fields["name"] if item.is_scalar and len(fields) == 1 else fields
