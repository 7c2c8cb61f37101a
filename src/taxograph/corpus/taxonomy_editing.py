"""Changes to a taxonomy file that keep every existing label valid. No label is rewritten.

Each function takes the `path` of a YAML file, accepts a name, a path or a former name for an existing class, and
returns the new `Taxonomy`. If it raises `InputError`, the file is unchanged.
"""

import itertools
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ruamel.yaml.comments import CommentedMap

from taxograph.corpus.label_matrix import NO_CLASS_CELL
from taxograph.corpus.taxonomy import PATH_SEPARATOR, Taxonomy, TaxonomyNode, get_skos_format, normalize_label
from taxograph.corpus.taxonomy_document import ClassItem, TaxonomyDocument
from taxograph.utils.exceptions import InputError
from taxograph.utils.filesystem import write_text
from taxograph.utils.locking import lock_output_file

logger = logging.getLogger(__name__)


def add_class(
    path: str | Path, name: str, *, parent: str | None = None, description: str = "", hints: Sequence[str] = ()
) -> Taxonomy:
    """Add a class. If a removed, merged or renamed class had its name, those labels belong to it again.

    Parameters
    ----------
    path : str or Path
        The file is created if it does not exist.
    name : str
        The new name, or a path that ends with it.
    parent : str, optional
        By default, the class is at the top level.
    description : str, optional
    hints : sequence of str, optional
    """
    if parent is None and PATH_SEPARATOR in name:
        parent, _, name = name.rpartition(PATH_SEPARATOR)
    with _edit_file(Path(path), allows_missing=True) as edit:
        item = edit.add_item(edit.root if parent is None else edit.find_item(parent), name)
        if description:
            item.fields["description"] = " ".join(description.split())
        item.set_list("hints", [hints] if isinstance(hints, str) else list(hints))
    return edit.build_taxonomy()


def rename_class(path: str | Path, label: str, new_name: str) -> Taxonomy:
    """Rename the class `label`. Its old name stays valid as a former name."""
    with _edit_file(Path(path)) as edit:
        edit.rename_item(edit.find_item(label), new_name)
    return edit.build_taxonomy()


def describe_class(path: str | Path, label: str, description: str, hints: Sequence[str]) -> Taxonomy:
    """Replace the description and the hints of the class `label`."""
    with _edit_file(Path(path)) as edit:
        item = edit.find_item(label)
        if description or "description" in item.fields:
            item.fields["description"] = " ".join(description.split())
        item.set_list("hints", list(hints))
    return edit.build_taxonomy()


def merge_classes(path: str | Path, labels: Sequence[str], into: str) -> Taxonomy:
    """Move the labels, hints and subclasses of the classes `labels` to the class `into`.

    If `into` does not exist, it becomes the name of the first of `labels`.
    """
    with _edit_file(Path(path)) as edit:
        items = list(dict.fromkeys(map(edit.find_item, [labels] if isinstance(labels, str) else labels)))
        is_new = not edit.has_class(into)
        if not items or (not is_new and items == [edit.find_item(into)]):
            raise InputError(f"There is nothing to merge into {into!r}. Specify at least one other class.")
        target = items[0] if is_new else edit.find_item(into)
        for item in items:
            edit.merge_item(item, target)
        if is_new:
            edit.rename_item(target, into)
    return edit.build_taxonomy()


def split_class(path: str | Path, label: str, new_names: Sequence[str]) -> Taxonomy:
    """Add `new_names` as subclasses of the class `label`. Its labels stay on it, and `review` asks about them first."""
    if isinstance(new_names, str) or len(new_names) < 2:
        raise InputError(f"A split of {label!r} needs at least two new names. To add one subclass, use `add`.")
    with _edit_file(Path(path)) as edit:
        parent = edit.find_item(label)
        for name in new_names:
            edit.add_item(parent, name)
    return edit.build_taxonomy()


def remove_class(path: str | Path, label: str) -> Taxonomy:
    """Remove the class `label`. Its labels and subclasses go to its parent, and `add_class` restores the labels.

    The labels of a top-level class are ignored until then.
    """
    with _edit_file(Path(path)) as edit:
        item = edit.find_item(label)
        edit.delete_item(item, item.parent or edit.root)
        if not edit.root.children:
            raise InputError(f"{label!r} is the only class of {path}. Add another one first.")
    return edit.build_taxonomy()


@contextmanager
def _edit_file(path: Path, *, allows_missing: bool = False) -> Iterator[_Edit]:
    with lock_output_file(path):
        is_new = allows_missing and not path.exists()
        taxonomy = Taxonomy() if is_new else Taxonomy.read(path)
        content = b"" if is_new else path.read_bytes()
        if get_skos_format(path, content):
            raise InputError(
                f"{path} is a SKOS file, which is never modified. Convert it with `taxograph taxonomy import`, "
                "and set data.taxonomy to the result."
            )
        is_utf16 = content.startswith((b"\xff\xfe", b"\xfe\xff"))
        text = content.decode("utf-16" if is_utf16 else "utf-8-sig")
        edit = _Edit(TaxonomyDocument(text.replace("\r\n", "\n")), taxonomy)
        yield edit
        edit.preserve_labels()
        write_text(path, edit.document.format_text().replace("\n", "\r\n" if "\r\n" in text else "\n"))


class _Edit:
    """A change in progress, which tracks the item that takes over the labels of each original item."""

    def __init__(self, document: TaxonomyDocument, taxonomy: Taxonomy) -> None:
        self.document = document
        self.root = document.root
        self._original = taxonomy
        self._nodes = dict(zip(self.root.iter_descendants(), taxonomy.nodes, strict=True))
        self._items = {node: item for item, node in self._nodes.items()}
        self._original_parents = {item: item.parent for item in self._nodes}
        # The root is the successor of a removed top-level item.
        self._successors: dict[ClassItem, ClassItem] = {}
        self._restored_keys: set[str] = set()
        self._reparented_items: list[ClassItem] = []

    def build_taxonomy(self) -> Taxonomy:
        return Taxonomy.from_document(self.document.build_value())

    def has_class(self, label: str) -> bool:
        return self._original.has_label(label) and not self._original.is_removed(label)

    def find_item(self, label: str) -> ClassItem:
        if node := self._original.find_node(label):
            return self._items[node]
        if self._original.is_empty or self._original.is_removed(label):
            raise InputError(f"{label!r} is not in the taxonomy. Add it first.")
        raise InputError(f"{label!r} {self._original.explain_invalid_label(label)}")

    def add_item(self, parent: ClassItem, name: str) -> ClassItem:
        item = ClassItem(CommentedMap(name=self._check_new_name(name, parent)), parent)
        item.is_scalar = bool(parent.children) and all(child.is_scalar for child in parent.children)
        parent.children.append(item)
        self._restore_labels(item)
        return item

    def rename_item(self, item: ClassItem, name: str) -> None:
        item.fields["name"] = self._check_new_name(name, item.parent or self.root, item)

    def merge_item(self, item: ClassItem, target: ClassItem) -> None:
        item = self._get_successor(item)
        if item is target:
            return
        if target in item.iter_descendants():
            raise InputError(f"{target.name!r} is a subclass of {item.name!r}. Merge in the other direction.")
        nodes = dict(zip(self.root.iter_descendants(), self.build_taxonomy().nodes, strict=True))
        if nodes[item].hints:
            target.set_list("hints", list(dict.fromkeys([*nodes[target].hints, *nodes[item].hints])))
        if nodes[item].description and not nodes[target].description:
            target.fields["description"] = nodes[item].description
        self.delete_item(item, target)

    def delete_item(self, item: ClassItem, successor: ClassItem) -> None:
        """Delete `item`, and give its labels and children to `successor`. Children with the same name are merged."""
        siblings = (item.parent or self.root).children
        index = siblings.index(item) if item.parent is successor else len(successor.children)
        siblings.remove(item)
        self._successors[item] = successor
        if item.parent is successor and successor is not self.root:
            self._reparented_items += item.children
        name_collisions = [(child, _find_child(successor, child.name)) for child in item.children]
        successor.children[index:index] = item.children
        for child in item.children:
            child.parent = successor
        for child, existing_child in name_collisions:
            if existing_child:
                self.merge_item(child, existing_child)

    def preserve_labels(self) -> None:
        """Add the former names that make each originally valid label denote its item's successor.

        Raises InputError if another class now has precedence for one of those labels.
        """
        self._record_reparented_paths()
        expected_items = {
            label: self._get_successor(item)
            for item, node in self._nodes.items()
            for label in self._list_labels(node)
            if normalize_label(label) not in self._restored_keys and self._original.find_node(label) == node
        }
        expected_items |= {
            name: self.root for name in self._original.removed_names if normalize_label(name) not in self._restored_keys
        }
        # A former name also repairs the paths that contain it, so the shortest labels are added first.
        while misresolved_labels := self._find_misresolved_labels(expected_items):
            min_depth = min(label.count(PATH_SEPARATOR) for label in misresolved_labels)
            for label in misresolved_labels:
                if label.count(PATH_SEPARATOR) == min_depth:
                    self._add_former_name(expected_items[label], label)

    def _record_reparented_paths(self) -> None:
        """Record the old paths of the children of deleted items, which `_list_prefixes` no longer yields."""
        for child in self._reparented_items:
            node = self._nodes[child]
            labels = self._list_labels(node)
            paths = [label for label in labels if PATH_SEPARATOR in label and self._original.find_node(label) == node]
            successor = self._get_successor(child)
            key, names = self._get_former_names(successor)
            successor.set_list(key, list(dict.fromkeys([*names, *paths])))

    def _find_misresolved_labels(self, expected_items: dict[str, ClassItem]) -> list[str]:
        taxonomy = self.build_taxonomy()
        nodes = dict(zip(self.root.iter_descendants(), taxonomy.nodes, strict=True))
        return [
            label
            for label, item in expected_items.items()
            if not (taxonomy.is_removed(label) if item is self.root else taxonomy.find_node(label) == nodes[item])
        ]

    def _add_former_name(self, item: ClassItem, label: str) -> None:
        key, names = self._get_former_names(item)
        if label in names:
            raise InputError(
                f"This change would give the existing labels {label!r} to another class with that name. "
                "Choose another name, or rename one of the two classes first."
            )
        item.set_list(key, [*names, label])

    def _get_former_names(self, item: ClassItem) -> tuple[str, list[str]]:
        key = "removed" if item is self.root else "former_names"
        names = item.fields.get(key) or []
        return key, [names] if isinstance(names, str) else list(names)

    def _restore_labels(self, new_item: ClassItem) -> None:
        """Take the former names that denote `new_item` from the other items."""
        nodes = dict(zip(self.root.iter_descendants(), self.build_taxonomy().nodes, strict=True))
        path = nodes[new_item].path
        parent_labels = self._list_prefixes(self._nodes[new_item.parent]) if new_item.parent in self._nodes else []
        labels = [new_item.name, *(f"{label}{PATH_SEPARATOR}{new_item.name}" for label in parent_labels)]
        keys = set(map(normalize_label, labels))
        # A name that another class has, or shares, cannot be restored.
        if any(normalize_label(node.name) == normalize_label(new_item.name) for node in self._original.nodes):
            keys -= {normalize_label(new_item.name)}
        for item in (self.root, *self._nodes):
            key, names = self._get_former_names(item)
            if restored_names := [name for name in names if normalize_label(name) in keys]:
                item.set_list(key, [name for name in names if name not in restored_names])
                self._restored_keys |= keys
                logger.warning(f"The labels {restored_names[0]!r} now belong to {PATH_SEPARATOR.join(path)!r}.")

    def _list_labels(self, node: TaxonomyNode) -> list[str]:
        """Return the original spellings of `node`: each end of its path, in current and former names."""
        parent = self._original_parents[self._items[node]]
        prefixes = self._list_prefixes(self._nodes[parent]) if parent in self._nodes else []
        paths = map(PATH_SEPARATOR.join, itertools.product(prefixes, _list_bare_names(node)))
        return list(dict.fromkeys([node.name, *node.former_names, *paths]))

    def _list_prefixes(self, node: TaxonomyNode) -> list[str]:
        """Return the spellings of `node` that can begin a longer path, which those of a deleted child cannot."""
        child_names = set()
        for former_name in node.former_names:
            parent_label, _, name = former_name.rpartition(PATH_SEPARATOR)
            if parent_label and name != node.name and node in self._original.match_label(parent_label):
                child_names.add(name)
        return [label for label in self._list_labels(node) if label.rpartition(PATH_SEPARATOR)[2] not in child_names]

    def _get_successor(self, item: ClassItem) -> ClassItem:
        while item in self._successors:
            item = self._successors[item]
        return item

    def _check_new_name(self, name: str, parent: ClassItem, renamed_item: ClassItem | None = None) -> str:
        name = " ".join(name.split())
        if normalize_label(name) in ("", normalize_label(NO_CLASS_CELL)) or PATH_SEPARATOR in name:
            raise InputError(f"{name!r} cannot be a class name: it is empty, reserved or a path. Choose another.")
        if _find_child(parent, name) not in (None, renamed_item):
            raise InputError(f"The class {name!r} already exists. Choose another name, or merge the classes.")
        return name


def _list_bare_names(node: TaxonomyNode) -> list[str]:
    return [node.name, *(name for name in node.former_names if PATH_SEPARATOR not in name)]


def _find_child(parent: ClassItem, name: str) -> ClassItem | None:
    return next((child for child in parent.children if normalize_label(child.name) == normalize_label(name)), None)
