"""Operations on the set of classes of each document, and on the ancestors of those classes."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from taxograph.corpus.label_matrix import LabelMatrix
from taxograph.corpus.taxonomy import Taxonomy


def encode_label_sets(labels: LabelMatrix) -> np.ndarray:
    """Number the distinct sets of classes in ascending order of their column indices.

    Returns
    -------
    ndarray of int, shape (document_count,)
        Equal for rows with the same classes, and -1 for a row without an entry.
    """
    indicator = labels.indicator.sorted_indices()
    class_indices = indicator.indices.tolist()
    label_sets = [tuple(class_indices[start:stop]) for start, stop in pairwise(indicator.indptr.tolist())]
    index_by_set = {label_set: index for index, label_set in enumerate(sorted({(), *label_sets}), start=-1)}
    return np.array([index_by_set[label_set] for label_set in label_sets], int)


def build_ancestor_matrix(class_names: Sequence[str], taxonomy: Taxonomy) -> csr_array:
    """Return a boolean matrix of shape (class_count, class_count), True at (i, j) if class j is above class i."""
    node_paths = [_list_node_paths(name, taxonomy) for name in class_names]
    name_by_path = {paths[-1]: name for name, paths in zip(class_names, node_paths, strict=True)}
    rows = [[name_by_path[path] for path in paths[:-1] if path in name_by_path] for paths in node_paths]
    return LabelMatrix.from_rows(rows).reindex_classes(class_names).indicator


def find_parent_classes(labels: LabelMatrix, taxonomy: Taxonomy) -> np.ndarray:
    """Return a mask of shape (class_count,) of the classes that are above another class of `labels` or `taxonomy`."""
    class_names = list(dict.fromkeys([*labels.class_names, *taxonomy.names]))
    descendant_counts = build_ancestor_matrix(class_names, taxonomy).sum(axis=0)
    return descendant_counts[: len(labels.class_names)] > 0


def add_ancestors(labels: LabelMatrix, taxonomy: Taxonomy) -> LabelMatrix:
    """Return a matrix with one column per node of the tree, in which a row has its classes and their ancestors."""
    nodes = LabelMatrix.from_rows([list(map(repr, _list_node_paths(name, taxonomy))) for name in labels.class_names])
    return replace(labels, class_names=nodes.class_names, indicator=labels.indicator @ nodes.indicator)


def _list_node_paths(class_name: str, taxonomy: Taxonomy) -> list[tuple[str, ...]]:
    """Return the path of each ancestor of `class_name`, followed by the path of `class_name`."""
    path = taxonomy.get_label_path(class_name)
    # A leaf may have the path of an inner node. The empty suffix distinguishes the two.
    class_path = (*path, "") if path in taxonomy.leaf_paths else path
    return [*(path[:depth] for depth in range(1, len(path))), class_path]
