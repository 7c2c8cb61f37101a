"""The tree above a model's classes. A branch is an inner node with at least two classes below it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from taxograph.corpus.taxonomy import PATH_SEPARATOR, Taxonomy

MIN_BRANCH_SIZE = 2


@dataclass(frozen=True)
class ClassHierarchy:
    """The branches above the classes of a model.

    Attributes
    ----------
    branch_names : tuple of str
        The label of each branch, deepest first.
    branch_paths : tuple of tuple of str
        The node names from the root to each branch.
    membership : csr_array of bool, shape (branch_count, class_count)
        True where the class is a descendant of the branch.
    """

    branch_names: tuple[str, ...]
    branch_paths: tuple[tuple[str, ...], ...]
    membership: csr_array

    @classmethod
    def from_class_names(cls, class_names: Sequence[str], taxonomy: Taxonomy) -> Self:
        """Find the branches above `class_names`, from `taxonomy` or from the paths in the names."""
        members_by_path: dict[tuple[str, ...], list[int]] = {}
        for class_index, name in enumerate(class_names):
            for path in _list_ancestor_paths(taxonomy.get_label_path(name)):
                members_by_path.setdefault(path, []).append(class_index)

        paths_by_name = {}
        for path in sorted(members_by_path, key=len, reverse=True):
            members = members_by_path[path]
            is_spelled_as_path = PATH_SEPARATOR in class_names[members[0]] or taxonomy.get_label_path(path[-1]) != path
            name = PATH_SEPARATOR.join(path) if is_spelled_as_path else path[-1]
            if len(members) >= MIN_BRANCH_SIZE and name not in class_names:
                paths_by_name[name] = path

        membership = np.zeros((len(paths_by_name), len(class_names)), bool)
        for branch_index, path in enumerate(paths_by_name.values()):
            membership[branch_index, members_by_path[path]] = True
        return cls(tuple(paths_by_name), tuple(paths_by_name.values()), csr_array(membership))

    def get_members(self, branch_index: int) -> np.ndarray:
        """Return the indices of the classes below a branch."""
        return self.membership[[branch_index]].indices

    def compute_branch_probabilities(self, probabilities: np.ndarray) -> np.ndarray:
        """Sum `probabilities` of shape (document_count, class_count) over each branch, up to 1.

        The result has shape (document_count, branch_count). No branch is less probable than one of its descendants.
        """
        return np.minimum(probabilities @ self.membership.T, 1)


def find_branch_labels(label_names: Iterable[str], taxonomy: Taxonomy) -> set[str]:
    """Return the `label_names` that are branches above the others. The remaining names are classes."""
    paths = {name: taxonomy.get_label_path(name) for name in label_names}
    leaf_names = set(taxonomy.names)
    class_counts: Counter[tuple[str, ...]] = Counter()
    branch_names = set()
    for name in sorted(paths, key=lambda name: len(paths[name]), reverse=True):
        if class_counts[paths[name]] >= MIN_BRANCH_SIZE and name not in leaf_names:
            branch_names.add(name)
        else:
            class_counts.update(_list_ancestor_paths(paths[name]))
    return branch_names


def _list_ancestor_paths(path: tuple[str, ...]) -> list[tuple[str, ...]]:
    return [path[:depth] for depth in range(1, len(path))]
