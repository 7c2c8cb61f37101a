"""Creation of a new taxonomy file."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from taxograph.corpus.label_matrix import NO_CLASS_CELL
from taxograph.corpus.taxonomy import Taxonomy, TaxonomyNode
from taxograph.utils.filesystem import write_text
from taxograph.utils.yaml_io import format_yaml

TAXONOMY_HEADER = """\
# Your classes. A description and hints improve accuracy most for classes with few labels.
# To group classes, give an item a name and a nested `classes:` list.
"""


def draft_taxonomy(class_names: Iterable[str], taxonomy: Taxonomy) -> Taxonomy:
    """Return `taxonomy` or, if it is empty, the tree that the paths in `class_names` span."""
    if not taxonomy.is_empty:
        return taxonomy
    class_paths = (taxonomy.get_label_path(name) for name in class_names if name != NO_CLASS_CELL)
    paths = {path[:depth] for path in class_paths for depth in range(1, len(path) + 1)}
    return Taxonomy(tuple(TaxonomyNode(path[-1], parent_path=path[:-1]) for path in sorted(paths)))


def initialize_taxonomy_file(path: Path, taxonomy: Taxonomy, *, replaces_classes: bool = False) -> None:
    """Write `taxonomy` to `path`, unless that has classes and `replaces_classes` is False.

    The comments of a file without classes are preserved.
    """
    comment_lines = []
    if path.exists() and Taxonomy.read(path).is_empty:
        lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
        comment_lines = [f"{line}\n" for line in lines if line.lstrip().startswith("#") and line not in TAXONOMY_HEADER]
    elif path.exists() and not replaces_classes:
        return
    write_text(path, "".join(comment_lines) + format_taxonomy(taxonomy))


def format_taxonomy(taxonomy: Taxonomy) -> str:
    """Return the YAML text from which `Taxonomy.read` restores `taxonomy`."""
    document: dict[str, Any] = {"classes": []}
    items_by_path: dict[tuple[str, ...], dict[str, Any]] = {(): document}
    for node in taxonomy.nodes:
        item = {"name": node.name, "description": node.description, "hints": list(node.hints)}
        if node.former_names:
            item["former_names"] = list(node.former_names)
        items_by_path[node.parent_path].setdefault("classes", []).append(item)
        items_by_path[node.path] = item
    if taxonomy.removed_names:
        document["removed"] = list(taxonomy.removed_names)
    return TAXONOMY_HEADER + format_yaml(document)
