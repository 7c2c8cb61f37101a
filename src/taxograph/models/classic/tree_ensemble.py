"""Vectorized traversal of decision trees that are stored as arrays."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from taxograph.serialization.sklearn_export import TreeArrays
from taxograph.utils.exceptions import InputError

MAX_BLOCK_ELEMENTS = 4_000_000


@dataclass(frozen=True)
class TreeEnsemble:
    """Maps feature rows to the leaves that they reach in a set of decision trees.

    Parameters
    ----------
    arrays : TreeArrays
        The nodes of the trees.

    Raises
    ------
    InputError
        If a child's index is not greater than its parent's, in which case a traversal might not end.
    """

    arrays: TreeArrays

    def __post_init__(self) -> None:
        child_indices = self.arrays.child_indices
        inner_nodes = np.flatnonzero(child_indices[:, 0])
        if (child_indices[inner_nodes] <= inner_nodes[:, None]).any():
            raise InputError("The model's decision trees are damaged. Restore the model, or train it again.")

    def iter_leaf_indicators(self, features: sp.csr_array) -> Iterator[sp.csr_array]:
        """Traverse the trees, one block of rows at a time.

        Parameters
        ----------
        features : csr_array of shape (row_count, feature_count)

        Yields
        ------
        csr_array of shape (block_row_count, node_count)
            1 at the leaf that the row reaches in each tree.
        """
        used_features, node_columns = np.unique(self.arrays.feature_indices, return_inverse=True)
        tree_count = len(self.arrays.root_indices)
        node_count = len(self.arrays.child_indices)
        block_size = max(MAX_BLOCK_ELEMENTS // max(len(used_features), tree_count), 1)
        for start in range(0, features.shape[0], block_size):
            rows = features[start : start + block_size]
            block = rows[:, used_features].astype(np.float32).toarray()
            leaf_indices = self._find_leaves(block, node_columns)
            row_offsets = np.arange(0, len(leaf_indices) + 1, tree_count)
            yield sp.csr_array((np.ones(len(leaf_indices)), leaf_indices, row_offsets), shape=(len(block), node_count))

    def to_state(self) -> dict[str, Any]:
        """Return the state that `from_state` accepts."""
        return {
            "root_indices": self.arrays.root_indices,
            "child_indices": self.arrays.child_indices,
            "feature_indices": self.arrays.feature_indices,
            "thresholds": self.arrays.thresholds,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Restore an ensemble from the result of `to_state`."""
        arrays = TreeArrays(
            state["root_indices"], state["child_indices"], state["feature_indices"], state["thresholds"]
        )
        return cls(arrays)

    def _find_leaves(self, block: np.ndarray, node_columns: np.ndarray) -> np.ndarray:
        """Return the leaf of each (row, tree) pair in row-major order. All pairs advance one level per iteration."""
        flat_values = block.ravel()
        flat_children = self.arrays.child_indices.ravel()
        leaf_indices = np.tile(self.arrays.root_indices, len(block))
        active_pairs = np.arange(len(leaf_indices))
        nodes = leaf_indices.copy()
        row_offsets = active_pairs // len(self.arrays.root_indices) * block.shape[1]
        while len(active_pairs):
            value_indices = row_offsets + node_columns[nodes]
            exceeds_threshold = flat_values[value_indices] > self.arrays.thresholds[nodes]
            next_nodes = flat_children[2 * nodes + exceeds_threshold]
            if not next_nodes.all():
                is_inner = next_nodes > 0
                finished_pairs = active_pairs[~is_inner]
                leaf_indices[finished_pairs] = nodes[~is_inner]
                active_pairs = active_pairs[is_inner]
                row_offsets = row_offsets[is_inner]
                next_nodes = next_nodes[is_inner]
            nodes = next_nodes
        return leaf_indices
