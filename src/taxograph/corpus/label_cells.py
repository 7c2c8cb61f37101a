"""Parsing of label cells: `Birds; Ships` is two classes, `Animals > Birds` a path, and `(no class)` fits no class."""

import contextlib
import json
import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from taxograph.corpus.label_matrix import NO_CLASS_CELL, LabelMatrix, LabelSource
from taxograph.corpus.taxonomy import PATH_SEPARATOR, Taxonomy, TaxonomyNode, normalize_label
from taxograph.utils.exceptions import InputError

logger = logging.getLogger(__name__)

# It separates classes. The readers also end a list of tags with it: tags outside the taxonomy are ignored.
CLASS_SEPARATOR = ";"
_NO_CLASS_KEY = normalize_label(NO_CLASS_CELL)


def parse_label_cells(
    cells: Iterable[str],
    taxonomy: Taxonomy,
    task: str = "auto",
    sources: np.ndarray | None = None,
    locations: Sequence[str] | None = None,
) -> LabelMatrix:
    """Convert one label cell per document to a label matrix.

    Parameters
    ----------
    cells : iterable of str, length document_count
        An empty cell marks an unlabeled document, as does one whose classes were all removed from `taxonomy`.
    taxonomy : Taxonomy
        It resolves names, paths and former names. If it is empty, the cells define the classes.
    task : str
        The value of `data.task`. With "single_label", a cell may have only one class and, if `taxonomy` is empty,
        a semicolon in plain text is part of its name.
    sources : ndarray of shape (document_count,), optional
        The `LabelSource` of each cell; by default `LabelSource.CORPUS`.
    locations : sequence of str, optional
        The origin of each cell, for error messages.

    Returns
    -------
    LabelMatrix
        A row has no ancestor of another of its classes. Nested classes are spelled as paths if most cells do so.

    Raises
    ------
    InputError
        If a label is not in a non-empty `taxonomy` or is ambiguous, or a cell contradicts itself or `task`.
    """
    cell_list = list(cells)
    row_sources = np.full(len(cell_list), LabelSource.CORPUS, np.uint8) if sources is None else sources
    keys = list(zip(cell_list, (row_sources == LabelSource.CORPUS).tolist(), strict=True))
    key_counts = Counter(keys)
    labels_by_key = {key: split_label_cell(key[0], taxonomy, task, allows_tags=key[1]) for key in key_counts}
    label_counts: Counter[str] = Counter()
    corpus_label_counts: Counter[str] = Counter()
    for key, labels in labels_by_key.items():
        counts = dict.fromkeys(labels, key_counts[key])
        label_counts.update(counts)
        corpus_label_counts.update(counts if key[1] else {})
    resolver = _ClassNameResolver(
        taxonomy, label_counts, _has_mostly_paths(corpus_label_counts or label_counts, taxonomy)
    )

    rows_by_key = {}
    for key, labels in labels_by_key.items():
        try:
            rows_by_key[key] = _resolve_row(labels, resolver, task)
        except _CellError as error:
            row_index = keys.index(key)
            location = f"row {row_index}" if locations is None else locations[row_index]
            raise InputError(f"{error.args[0]!r} ({location}) {error.args[1]}") from None
    if dropped_count := sum(count for key, count in key_counts.items() if key[0] and rows_by_key[key] is None):
        logger.warning(f"{dropped_count:,} documents have no tag or label that is in the taxonomy and are unlabeled.")
    return LabelMatrix.from_rows([rows_by_key[key] for key in keys], row_sources)


def split_label_cell(cell: str, taxonomy: Taxonomy, task: str = "auto", *, allows_tags: bool = False) -> list[str]:
    """Return the labels in `cell`. A name in `taxonomy` is never split.

    With `allows_tags`, a cell that ends with `CLASS_SEPARATOR` is a tag list, and the tags that are not in a
    non-empty `taxonomy` are omitted. `task` is the value of `data.task`.
    """
    text = cell.strip()
    if not text:
        return []
    if allows_tags and text.endswith(CLASS_SEPARATOR):
        tags = _split_at_separators(text, taxonomy)
        return [tag for tag in tags if taxonomy.is_empty or is_known_label(tag, taxonomy)]
    if taxonomy.has_label(text):
        return [text]
    # The readers serialize a list as JSON, unless it is one item without the separator.
    if text.startswith('["'):
        with contextlib.suppress(ValueError, RecursionError):
            return [str(item) for item in json.loads(text)]
    if task == "single_label" and taxonomy.is_empty:
        return [text]
    return list(_split_at_separators(text, taxonomy))


def split_label_column(cells: Iterable[str], taxonomy: Taxonomy, task: str) -> list[list[str] | None]:
    """Return the labels in each of a corpus table's `cells`, or None if it has none. They are not validated."""
    return [split_label_cell(cell, taxonomy, task, allows_tags=True) or None for cell in cells]


def is_known_label(label: str, taxonomy: Taxonomy) -> bool:
    """Return whether `label` is `NO_CLASS_CELL`, or a current, former or removed name in `taxonomy`."""
    return normalize_label(label) == _NO_CLASS_KEY or taxonomy.has_label(label)


def map_class_names(class_names: Iterable[str], taxonomy: Taxonomy, spellings: Iterable[str] = ()) -> list[str]:
    """Return the current label of each class of a model that may predate a change of `taxonomy`.

    A class that is not in `taxonomy` is returned unchanged, and a removed class becomes the empty string.
    An item of `spellings` takes precedence over another label of the same node.
    """
    spelling_by_node = {node: name for name in spellings if (node := taxonomy.find_node(name))}
    labels = []
    for name in class_names:
        if node := taxonomy.find_node(name):
            labels.append(spelling_by_node.get(node) or taxonomy.get_label(node, as_path=PATH_SEPARATOR in name))
        else:
            labels.append("" if taxonomy.is_removed(name) else name)
    return labels


def find_branch_rows(labels: LabelMatrix, taxonomy: Taxonomy) -> np.ndarray:
    """Return a mask of the rows with a label that is an inner node of `taxonomy`, as after a split."""
    nodes = map(taxonomy.find_node, labels.class_names)
    is_branch = np.array([node is not None and not taxonomy.is_leaf(node) for node in nodes], np.int64)
    return np.asarray(labels.indicator @ is_branch > 0)


def count_labels_per_node(labels: LabelMatrix, taxonomy: Taxonomy) -> dict[TaxonomyNode, tuple[int, int]]:
    """Return for each of `taxonomy.nodes` the number of documents labeled with it, and with it or a descendant."""
    nodes_by_name = {name: taxonomy.find_node(name) for name in labels.class_names}
    direct_counts: Counter[TaxonomyNode] = Counter()
    total_counts: Counter[tuple[str, ...]] = Counter()
    for row in labels.to_rows():
        nodes = set(filter(None, map(nodes_by_name.get, row or ())))
        direct_counts.update(nodes)
        total_counts.update({node.path[:depth] for node in nodes for depth in range(1, len(node.path) + 1)})
    return {node: (direct_counts[node], total_counts[node.path]) for node in taxonomy.nodes}


class _CellError(Exception):
    """Its arguments are the invalid text and the description of the error."""


class _ClassNameResolver:
    """Maps a label to the spelling of its class: that of the taxonomy or, if that is empty, the most frequent one."""

    def __init__(self, taxonomy: Taxonomy, label_counts: Counter[str], as_path: bool) -> None:
        self.taxonomy = taxonomy
        self._as_path = as_path
        # Paths are spelled one prefix at a time, so that all the children of a parent agree on its name.
        prefix_counts: Counter[tuple[str, ...]] = Counter()
        for label, count in label_counts.items():
            path = _split_path(label)
            prefix_counts.update({path[:depth]: count for depth in range(1, len(path) + 1)})
        # Of several spellings with one key, the last takes precedence.
        prefixes = sorted(prefix_counts, key=lambda prefix: (prefix_counts[prefix], prefix[-1].swapcase()))
        self._name_by_key = {_get_path_key(prefix): prefix[-1] for prefix in prefixes}
        leaf_spellings = (
            self._format_path(label) for label in sorted(label_counts, key=lambda label: label.count(" "))
        )
        self._spelling_by_key = {normalize_label(spelling): spelling for spelling in leaf_spellings}

    def get_class_name(self, label: str) -> str | None:
        """Return the class that `label` denotes, or None if it was removed."""
        taxonomy = self.taxonomy
        if taxonomy.is_empty:
            return self._spelling_by_key[normalize_label(label)]
        if node := taxonomy.find_node(label):
            return taxonomy.get_label(node, as_path=self._as_path)
        if taxonomy.is_removed(label):
            return None
        raise _CellError(label, taxonomy.explain_invalid_label(label))

    def _format_path(self, label: str) -> str:
        path = _split_path(label)
        return PATH_SEPARATOR.join(self._name_by_key[_get_path_key(path[:depth])] for depth in range(1, len(path) + 1))


def _resolve_row(labels: list[str], resolver: _ClassNameResolver, task: str) -> list[str] | None:
    """Return the deepest classes among `labels`: none for "fits no class", and None for an unlabeled document."""
    class_labels = [label for label in labels if normalize_label(label) != _NO_CLASS_KEY]
    if len(class_labels) < len(labels):
        if class_labels:
            raise _CellError(class_labels[0], f"contradicts {NO_CLASS_CELL} in the same cell. Remove one of them.")
        return []
    names = dict.fromkeys(filter(None, map(resolver.get_class_name, labels)))
    paths = {name: resolver.taxonomy.get_label_path(name) for name in names}
    ancestor_paths = {path[:depth] for path in paths.values() for depth in range(1, len(path))}
    deepest_names = [name for name, path in paths.items() if path not in ancestor_paths]
    if task == "single_label" and len(deepest_names) > 1:
        raise _CellError(
            f"{CLASS_SEPARATOR} ".join(deepest_names),
            "is several classes, but data.task is single_label. Keep one, list the tags that are classes in "
            "a file for --taxonomy, or set data.task=auto.",
        )
    return deepest_names or None


def _split_at_separators(text: str, taxonomy: Taxonomy) -> Iterator[str]:
    """Yield the non-empty parts of `text`. The longest run of parts that is a label of `taxonomy` is one part."""
    parts = text.split(CLASS_SEPARATOR)
    start = 0
    while start < len(parts):
        last_stop = min(len(parts), start + 1 + taxonomy.max_semicolon_count)
        stops = range(last_stop, start + 1, -1)
        stop = next((stop for stop in stops if taxonomy.has_label(CLASS_SEPARATOR.join(parts[start:stop]))), start + 1)
        if label := CLASS_SEPARATOR.join(parts[start:stop]).strip():
            yield label
        start = stop


def _has_mostly_paths(label_counts: Counter[str], taxonomy: Taxonomy) -> bool:
    """Return whether most labels that could be a bare name or a path are a path."""
    path_surplus = 0
    for label, count in label_counts.items():
        node = taxonomy.find_node(label)
        if node is not None and _has_two_spellings(node, taxonomy):
            path_surplus += count if label.count(">") > node.name.count(">") else -count
    return path_surplus > 0


def _has_two_spellings(node: TaxonomyNode, taxonomy: Taxonomy) -> bool:
    return taxonomy.get_label(node) != taxonomy.get_label(node, as_path=True)


def _split_path(label: str) -> tuple[str, ...]:
    return tuple(" ".join(label.split()).split(PATH_SEPARATOR))


def _get_path_key(path: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(map(normalize_label, path))
