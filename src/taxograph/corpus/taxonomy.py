"""The taxonomy: a tree of classes, each with an optional description and hint keywords."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from taxograph.utils.exceptions import InputError, find_closest_match
from taxograph.utils.yaml_io import MAX_NESTING_DEPTH, YAMLError, parse_yaml
lazy from taxograph.corpus.taxonomy_skos import read_skos_items

SURVEY_TAXONOMY_PATH = Path(__file__).with_name("llm_surveys.yaml")
PATH_SEPARATOR = " > "
NODE_KEYS = ("name", "description", "hints", "former_names", "classes")
DEFAULT_LANGUAGE = "en"
SKOS_FORMAT_BY_SUFFIX = {
    **dict.fromkeys([".ttl", ".nt"], "turtle"),
    **dict.fromkeys([".rdf", ".xml", ".owl", ".skos"], "xml"),
    ".jsonld": "json-ld",
}


def normalize_label(label: str) -> str:
    """Return a comparison key for `label` that ignores letter case and whitespace."""
    return "".join(label.casefold().split())


@dataclass(frozen=True)
class TaxonomyNode:
    """A leaf or inner node of a taxonomy.

    Attributes
    ----------
    name : str
    description : str
        A definition of the class, used by zero-shot scoring and LLM prompts.
    hints : tuple of str
        Keywords of the class, used like `description`.
    former_names : tuple of str
        Names or paths that also denote the node: its earlier ones, and those of classes whose labels it took over.
    parent_path : tuple of str
        The names of the node's ancestors, top level first; empty for a top-level node.
    """

    name: str
    description: str = ""
    hints: tuple[str, ...] = ()
    former_names: tuple[str, ...] = ()
    parent_path: tuple[str, ...] = ()

    @property
    def path(self) -> tuple[str, ...]:
        """`parent_path` followed by `name`."""
        return (*self.parent_path, self.name)

    def to_state(self) -> dict[str, Any]:
        """Return the JSON-serializable state that `from_state` restores."""
        return {
            "name": self.name,
            "description": self.description,
            "hints": list(self.hints),
            "former_names": list(self.former_names),
            "parent_path": list(self.parent_path),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Restore a node from the result of `to_state`."""
        return cls(
            name=state["name"],
            description=state["description"],
            hints=tuple(state["hints"]),
            former_names=tuple(state["former_names"]),
            parent_path=tuple(state["parent_path"]),
        )


@dataclass(frozen=True)
class Taxonomy:
    """A tree of classes. Any node can be a label.

    Attributes
    ----------
    nodes : tuple of TaxonomyNode
        Inner nodes and leaves in document order, each parent before its children.
    removed_names : tuple of str
        The names of removed top-level classes. Labels with these names are valid, and are ignored.
    """

    nodes: tuple[TaxonomyNode, ...] = ()
    removed_names: tuple[str, ...] = ()

    @cached_property
    def leaves(self) -> tuple[TaxonomyNode, ...]:
        """The nodes without children, in document order."""
        # A leaf may have the name of a sibling inner node: the parent is the last preceding node with its path.
        last_index_by_path: dict[tuple[str, ...], int] = {}
        parent_indices = set()
        for index, node in enumerate(self.nodes):
            if node.parent_path in last_index_by_path:
                parent_indices.add(last_index_by_path[node.parent_path])
            last_index_by_path[node.path] = index
        return tuple(node for index, node in enumerate(self.nodes) if index not in parent_indices)

    @property
    def names(self) -> list[str]:
        """The label of each of `leaves`: its name or, if another leaf has that name too, its path."""
        return [self.get_label(leaf) for leaf in self.leaves]

    @cached_property
    def leaf_paths(self) -> frozenset[tuple[str, ...]]:
        """The paths of `leaves`."""
        return frozenset(leaf.path for leaf in self.leaves)

    @property
    def is_empty(self) -> bool:
        """Whether the taxonomy has no nodes."""
        return not self.nodes

    @cached_property
    def _nodes_by_name(self) -> dict[str, TaxonomyNode]:
        """Each node by its name and by its joined path. Leaves and earlier nodes take precedence."""
        nodes = [*reversed(self.nodes), *reversed(self.leaves)]
        nodes_by_name = {PATH_SEPARATOR.join(node.path): node for node in nodes} | {node.name: node for node in nodes}
        return nodes_by_name | {self.get_label(leaf): leaf for leaf in self.leaves}

    def get_node(self, name: str) -> TaxonomyNode:
        """Return the node called `name`, preferring a leaf; if there is none, a node with only that name."""
        return self._nodes_by_name.get(name, TaxonomyNode(name))

    def get_label_path(self, class_name: str) -> tuple[str, ...]:
        """Return the node names from the root to `class_name`: from the tree, or else by splitting the name."""
        node = self._nodes_by_name.get(class_name)
        return tuple(class_name.split(PATH_SEPARATOR)) if node is None else node.path

    def is_leaf(self, node: TaxonomyNode) -> bool:
        """Return whether `node` is one of `leaves`."""
        return node in self._leaf_set

    def get_label(self, node: TaxonomyNode, *, as_path: bool = False) -> str:
        """Return the name of `node`, or its path if `as_path` is set or the name does not identify it."""
        is_identified = self._nodes_by_key.get(normalize_label(node.name)) == [node]
        return node.name if is_identified and not as_path else PATH_SEPARATOR.join(node.path)

    def find_node(self, label: str) -> TaxonomyNode | None:
        """Return the node that `label` denotes, or None if there is none or several.

        `label` is a name, a path or the end of a path, in any case and spacing. Former names apply where no current
        name does, and decide between nodes with the same name.
        """
        nodes = self.match_label(label)
        return nodes[0] if len(nodes) == 1 else None

    def match_label(self, label: str) -> list[TaxonomyNode]:
        """Return every node that `label` may denote, by the rules of `find_node`."""
        return self._match_key(normalize_label(label))

    def is_removed(self, label: str) -> bool:
        """Return whether `label` is one of `removed_names`, and matches no node."""
        key = normalize_label(label)
        return key in self._removed_keys and not self._match_key(key)

    def has_label(self, label: str) -> bool:
        """Return whether `label` matches at least one node, or was removed."""
        return bool(self.match_label(label)) or self.is_removed(label)

    def explain_invalid_label(self, label: str) -> str:
        """Return the cause and the fix for a `label` that `find_node` rejects, as the predicate of a sentence."""
        if paths := [PATH_SEPARATOR.join(node.path) for node in self.match_label(label)]:
            return f"could be {paths[0]!r} or {paths[1]!r}. Write the path."
        choices = [self.get_label(node, as_path=PATH_SEPARATOR in label) for node in self.nodes]
        return (
            f"is not in the taxonomy. Did you mean {find_closest_match(label, choices)!r}? "
            "Correct it, or add the class to the taxonomy."
        )

    @cached_property
    def max_semicolon_count(self) -> int:
        """An upper bound of the number of semicolons in a valid label."""
        names = [name for node in self.nodes for name in (node.name, *node.former_names)]
        return sum(name.count(";") for name in (*names, *self.removed_names))

    @cached_property
    def _leaf_set(self) -> frozenset[TaxonomyNode]:
        return frozenset(self.leaves)

    @cached_property
    def _removed_keys(self) -> frozenset[str]:
        return frozenset(map(normalize_label, self.removed_names))

    @cached_property
    def _nodes_by_key(self) -> dict[str, list[TaxonomyNode]]:
        """The nodes by each end of their path. Leaves take precedence and, among them, a whole path."""
        matches: dict[str, list[tuple[tuple[bool, bool], TaxonomyNode]]] = {}
        for node in self.nodes:
            for start in range(len(node.path)):
                key = normalize_label(PATH_SEPARATOR.join(node.path[start:]))
                matches.setdefault(key, []).append(((self.is_leaf(node), start == 0), node))
        best_ranks = {key: max(rank for rank, _ in ranked_nodes) for key, ranked_nodes in matches.items()}
        return {key: [node for rank, node in matches[key] if rank == best_ranks[key]] for key in matches}

    @cached_property
    def _nodes_by_former_key(self) -> dict[str, list[TaxonomyNode]]:
        nodes_by_key: dict[str, list[TaxonomyNode]] = {}
        for node in self.nodes:
            for key in dict.fromkeys(map(normalize_label, node.former_names)):
                nodes_by_key.setdefault(key, []).append(node)
        return nodes_by_key

    def _match_key(self, key: str) -> list[TaxonomyNode]:
        """Return the nodes that the normalized label `key` may denote."""
        current_nodes = self._nodes_by_key.get(key, [])
        if len(current_nodes) == 1:
            return current_nodes
        if nodes := self._nodes_by_former_key.get(key) or current_nodes:
            return nodes
        # Any part of a path may be a former name.
        parent_key, _, child_key = key.rpartition(">")
        if not parent_key or key.count(">") > MAX_NESTING_DEPTH:
            return []
        parent_paths = {parent.path for parent in self._match_key(parent_key)}
        children = [*self._nodes_by_key.get(child_key, []), *self._nodes_by_former_key.get(child_key, [])]
        for parent_path in parent_paths:
            children += self._nodes_by_key.get(normalize_label(PATH_SEPARATOR.join([*parent_path, child_key])), [])
        return [
            child
            for child in dict.fromkeys(children)
            if child.parent_path in parent_paths or normalize_label(">".join(child.parent_path)) == parent_key
        ]

    @classmethod
    def from_names(cls, names: Iterable[str]) -> Self:
        """Create a flat taxonomy with one leaf per item of `names`."""
        return cls(tuple(map(TaxonomyNode, names)))

    @classmethod
    def from_document(cls, document: Any) -> Self:
        """Create a taxonomy from the parsed content of a YAML file. Raises ValueError if that is malformed."""
        if not isinstance(document, dict) or document.keys() - {"classes", "removed"}:
            raise ValueError("the only top-level keys are `classes:` and `removed:`, both lists")
        nodes = tuple(_parse_nodes(document.get("classes") or [], parent_path=()))
        return cls(nodes, _parse_names(document, "removed"))

    @classmethod
    def read(cls, path: str | Path, language: str = DEFAULT_LANGUAGE) -> Self:
        """Read a taxonomy from a YAML or SKOS file.

        Parameters
        ----------
        path : str or Path
            A SKOS file with a suffix in `SKOS_FORMAT_BY_SUFFIX`, or a YAML file with the list `classes`. Each item is
            a name, or a mapping with `name` and optionally `description`, `hints`, `former_names` and `classes`.
        language : str, default="en"
            The preferred language of the labels in a SKOS file.

        Raises
        ------
        InputError
            If the file is missing or malformed, or two leaf paths differ only in case or whitespace.
        """
        try:
            content = Path(path).read_bytes()
            if skos_format := get_skos_format(Path(path), content):
                document = {"classes": read_skos_items(content, skos_format, language)}
            else:
                # Scalars stay strings, so that 1, No and null are valid class names.
                document = parse_yaml(content, as_strings=True) or {}
            taxonomy = cls.from_document(document)
        except (OSError, YAMLError, ValueError) as error:
            raise InputError(f"The taxonomy {path} cannot be read: {_collapse_whitespace(str(error))}.") from None
        _check_unique_names([PATH_SEPARATOR.join(leaf.path) for leaf in taxonomy.leaves], path)
        return taxonomy

    def to_state(self) -> dict[str, Any]:
        """Return the JSON-serializable state that `from_state` restores."""
        return {"nodes": [node.to_state() for node in self.nodes], "removed_names": list(self.removed_names)}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Restore a taxonomy from the result of `to_state`."""
        return cls(tuple(map(TaxonomyNode.from_state, state["nodes"])), tuple(state.get("removed_names", ())))


def get_skos_format(path: Path, content: bytes) -> str | None:
    """Return the RDF serialization of the file `path` with `content`, or None if it is a YAML file."""
    is_json_ld = path.suffix.lower() == ".json" and (b'"@context"' in content or b'"@id"' in content)
    return "json-ld" if is_json_ld else SKOS_FORMAT_BY_SUFFIX.get(path.suffix.lower())


def _parse_names(fields: dict[str, Any], key: str) -> tuple[str, ...]:
    value = fields.get(key) or []
    names = [value] if isinstance(value, str) else value
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise ValueError(f"`{key}:` must be a list of names")
    return tuple(map(_collapse_whitespace, names))


def _parse_nodes(items: Any, parent_path: tuple[str, ...]) -> Iterator[TaxonomyNode]:
    """Yield the nodes of a `classes:` list and their descendants, in pre-order."""
    if not isinstance(items, list):
        raise ValueError("`classes:` must be a list, each item beginning with `- name:`")
    for item in items:
        node = _parse_node(item, parent_path)
        yield node
        if isinstance(item, dict) and item.get("classes"):
            yield from _parse_nodes(item["classes"], node.path)


def _parse_node(item: Any, parent_path: tuple[str, ...]) -> TaxonomyNode:
    fields = {"name": item} if isinstance(item, str) else item
    if not isinstance(fields, dict) or not isinstance(fields.get("name"), str) or not fields["name"].strip():
        raise ValueError(f"the item {item!r} needs a `name:`")
    name = _collapse_whitespace(fields["name"])
    if unknown_keys := sorted(fields.keys() - NODE_KEYS):
        raise ValueError(f"{name!r} has the unknown key {unknown_keys[0]!r}; valid keys are {', '.join(NODE_KEYS)}")
    hints = fields.get("hints") or []
    if isinstance(hints, str):
        hints = hints.split(",")
    return TaxonomyNode(
        name=name,
        former_names=_parse_names(fields, "former_names"),
        description=_collapse_whitespace(str(fields.get("description", ""))),
        hints=tuple(str(hint).strip() for hint in hints),
        parent_path=parent_path,
    )


def _check_unique_names(names: list[str], path: str | Path) -> None:
    key_counts = Counter(map(normalize_label, names))
    for name in names:
        if key_counts[normalize_label(name)] > 1:
            raise InputError(f"The taxonomy {path} has the class {name!r} twice. Rename or remove one.")


def _collapse_whitespace(text: str) -> str:
    return " ".join(text.split())
