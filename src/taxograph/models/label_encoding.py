"""Conversion between an estimator's `y` and `classes_`, which may be strings or numbers, and a `LabelMatrix`."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from taxograph.corpus.label_matrix import NO_CLASS_CELL, LabelMatrix, LabelSource
from taxograph.corpus.taxonomy import Taxonomy, normalize_label
from taxograph.models.class_hierarchy import ClassHierarchy, find_branch_labels
from taxograph.models.training_data import BranchLabels
from taxograph.utils.exceptions import InputError


def parse_labels(y: Any, document_count: int) -> tuple[LabelMatrix, list[Any]]:
    """Convert the `y` argument of `fit` to a label matrix.

    Parameters
    ----------
    y : LabelMatrix or array-like of shape (document_count,)
        In an array, an empty string, `None` or NaN marks an unlabeled document. A list, tuple or set holds
        several labels. An empty one, or `NO_CLASS_CELL`, marks a document that fits no class.
    document_count : int
        The required length of `y`.

    Returns
    -------
    labels : LabelMatrix
    class_values : list
        The value, in its original type, that each column of `labels` represents.
    """
    if isinstance(y, LabelMatrix):
        check_row_count("y", (len(y),), document_count)
        return y, list(y.class_names)
    is_nested_list = isinstance(y, (list, tuple)) and any(map(_is_label_collection, y))
    cells = np.fromiter(y, object) if is_nested_list else np.asarray(y, dtype=object)
    check_row_count("y", cells.shape, document_count)
    rows = [list(cell) if _is_label_collection(cell) else [cell] for cell in cells]
    row_indices = np.repeat(np.arange(document_count), [len(row) for row in rows])
    values = np.fromiter((value for row in rows for value in row), object)
    values = np.where(pd.isna(values), "", values)
    names = [str(value) for value in values]
    values_by_name = dict(zip(names, values, strict=True))

    entries = LabelMatrix.from_strings(names, sorted(set(names) - {"", NO_CLASS_CELL}))
    is_labeled = np.array([not row for row in rows], bool)
    is_labeled[row_indices[entries.is_labeled]] = True
    indicator = csr_array(_build_mapping(row_indices, document_count).T @ entries.indicator).sorted_indices()
    sources = np.where(is_labeled, LabelSource.CORPUS, LabelSource.NONE).astype(np.uint8)
    labels = LabelMatrix(entries.class_names, indicator, is_labeled, sources)
    return labels, [values_by_name[name] for name in labels.class_names]


def find_no_class_rows(labels: LabelMatrix) -> np.ndarray:
    """Return a mask of the rows that are labeled as fitting no class. A model's abstention is not such a label."""
    has_entry = labels.indicator.sum(axis=1) > 0
    return labels.is_labeled & ~has_entry & (labels.sources != LabelSource.MODEL)


def detect_multi_label(labels: LabelMatrix, task: str) -> bool:
    """Return whether the task is multi-label. Raise `InputError` if `task` (`data.task`) contradicts `labels`."""
    if labels.is_multi_label and task not in ("auto", "multi_label"):
        example = labels.to_strings()[labels.indicator.sum(axis=1).argmax()]
        raise InputError(
            f"data.task is {task}, but a document has several labels ({example}). "
            "Keep one label per document, or set data.task=auto."
        )
    return labels.is_multi_label or task == "multi_label"


def select_classes(train_values: list[Any], taxonomy: Taxonomy, adds_taxonomy_leaves: bool) -> list[Any]:
    """Return the classes of a model: `train_values` without the branches, and optionally the leaves of `taxonomy`."""
    values = list(train_values)
    if adds_taxonomy_leaves:
        train_names = {str(value) for value in train_values}
        # A leaf that the labels spell as a path keeps that spelling.
        spelled_paths = {taxonomy.get_label_path(name) for name in train_names - set(taxonomy.names)}
        values = [name for name in taxonomy.names if taxonomy.get_label_path(name) not in spelled_paths] + values
    branch_names = find_branch_labels(map(str, values), taxonomy)
    return [value for value in values if str(value) not in branch_names]


def check_row_count(parameter_name: str, shape: tuple[int, ...], document_count: int) -> None:
    """Raise `InputError` unless the `shape` of the argument `parameter_name` is `(document_count,)`."""
    if shape != (document_count,):
        raise InputError(
            f"{parameter_name} needs one entry for each of the {document_count} documents, but has shape {shape}."
        )


def apply_taxonomy_spelling(class_values: Iterable[Any], taxonomy: Taxonomy) -> list[Any]:
    """Replace each string in `class_values` with the name in `taxonomy` that differs only in case or spacing."""
    inner_names = [node.name for node in taxonomy.nodes]
    spellings = {normalize_label(name): name for name in [*inner_names, *taxonomy.names]}
    return [spellings.get(normalize_label(value), value) if isinstance(value, str) else value for value in class_values]


def sort_classes(class_values: Iterable[Any]) -> np.ndarray:
    """Return the distinct `class_values` in ascending order. Values of mixed types are converted to strings."""
    values_by_name = {str(value): value for value in class_values}
    classes = pd.Index(list(values_by_name.values())).infer_objects()
    if classes.inferred_type.startswith("mixed"):
        classes = classes.astype(str)
    return classes.sort_values().to_numpy()


def encode_labels(labels: LabelMatrix, column_keys: Sequence[Any], class_keys: Sequence[Any]) -> LabelMatrix:
    """Map the columns of `labels` to other columns.

    Parameters
    ----------
    labels : LabelMatrix
    column_keys : sequence
        The value that each column of `labels` represents. Columns with equal values are merged.
    class_keys : sequence of length class_count
        The value of each new column. Values are compared as strings.

    Returns
    -------
    LabelMatrix of shape (document_count, class_count)
        A row without a value in `class_keys` remains labeled and has no entry.
    """
    class_names = [str(key) for key in class_keys]
    column_mapping = pd.Index(class_names, dtype=object).get_indexer([str(key) for key in column_keys])
    indicator = labels.indicator @ _build_mapping(column_mapping, len(class_names))
    return replace(labels, class_names=tuple(class_names), indicator=indicator.sorted_indices())


def encode_class_labels(labels: LabelMatrix, class_values: Sequence[Any], class_names: list[str]) -> LabelMatrix:
    """Map `labels`, whose columns represent `class_values`, to a model's `class_names`.

    If `class_names` includes `NO_CLASS_CELL`, each row that fits no class gets an entry in that column.
    """
    class_labels = encode_labels(labels, class_values, class_names)
    if NO_CLASS_CELL not in class_names:
        return class_labels
    no_class_indices = np.where(find_no_class_rows(labels), class_names.index(NO_CLASS_CELL), -1)
    no_class_entries = _build_mapping(no_class_indices, len(class_names))
    return replace(class_labels, indicator=class_labels.indicator + no_class_entries)


def encode_branch_labels(
    labels: LabelMatrix,
    class_values: Sequence[Any],
    class_names: list[str],
    taxonomy: Taxonomy,
    is_validation: np.ndarray,
) -> BranchLabels | None:
    """Return the entries of `labels` that name a branch above `class_names`, or None if there are none.

    The columns of `labels` represent `class_values`. The rows in the mask `is_validation` are omitted.
    """
    hierarchy = ClassHierarchy.from_class_names(class_names, taxonomy)
    class_name_set = set(class_names)
    paths = [None if name in class_name_set else taxonomy.get_label_path(name) for name in map(str, class_values)]
    indicator = encode_labels(labels, paths, hierarchy.branch_paths).indicator
    train_indicator = csr_array(indicator.multiply(~is_validation[:, None]))
    train_indicator.eliminate_zeros()
    return BranchLabels(hierarchy, train_indicator) if train_indicator.nnz else None


def decode_labels(labels: LabelMatrix, classes: np.ndarray) -> np.ndarray:
    """Return the value in `classes` for each row of `labels`, and an empty string for a row without an entry."""
    class_indices = labels.get_class_indices()
    values = classes[class_indices]
    is_abstention = class_indices < 0
    if is_abstention.any():
        return np.where(is_abstention, "", values.astype(object))
    return values


def decode_label_lists(labels: LabelMatrix, classes: np.ndarray) -> np.ndarray:
    """Return an object array of shape (document_count,) with the list of each row's values in `classes`."""
    row_indices = np.split(labels.indicator.indices, labels.indicator.indptr[1:])[:-1]
    return np.fromiter((classes[indices].tolist() for indices in row_indices), object)


def _is_label_collection(cell: Any) -> bool:
    return isinstance(cell, (list, tuple, set, frozenset, np.ndarray))


def _build_mapping(column_indices: np.ndarray, column_count: int) -> csr_array:
    """Return a boolean matrix with one row per item of `column_indices`. A negative index gives an empty row."""
    row_indices = np.flatnonzero(column_indices >= 0)
    coordinates = (row_indices, column_indices[row_indices])
    return csr_array((np.ones(len(row_indices), bool), coordinates), shape=(len(column_indices), column_count))
