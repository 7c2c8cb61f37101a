"""The labels of a corpus, as a sparse document-by-class indicator matrix."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import compress, pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

NO_CLASS_INDEX = -1
LABEL_SEPARATOR = "; "
NO_CLASS_CELL = "(no class)"  # the label cell of a document that fits no class


class LabelSource(IntEnum):
    """The origin of a document's label. The values are serialized and must not change."""

    NONE = 0  # the document is unlabeled
    CORPUS = 1  # the corpus table's `label` column
    SHEET = 2  # a row of the labels sheet
    REVIEW = 3  # an answer about a document that a model selected
    MODEL = 4  # a prediction
    RANDOM_DRAW = 5  # an answer about a document that was drawn at random
    CORRECTION = 6  # an answer about a label that a model flagged as a likely error


@dataclass(frozen=True, eq=False)
class LabelMatrix:
    """The classes of each document, and the source of each label.

    A labeled row without an entry belongs to none of `class_names`; in predictions, it is an
    abstention. An unlabeled row has no entry. No method modifies an instance.

    Attributes
    ----------
    class_names : tuple of str
        The distinct name of each column.
    indicator : csr_array of bool, shape (document_count, class_count)
        True where the document belongs to the class. Stores no explicit False.
    is_labeled : ndarray of bool, shape (document_count,)
        True where the document's classes are known.
    sources : ndarray of uint8, shape (document_count,)
        The `LabelSource` of each row; `LabelSource.NONE` for unlabeled rows.
    """

    class_names: tuple[str, ...]
    indicator: csr_array
    is_labeled: np.ndarray
    sources: np.ndarray

    def __post_init__(self) -> None:
        expected_shape = (len(self.is_labeled), len(self.class_names))
        if self.indicator.shape != expected_shape:
            raise ValueError(f"indicator has shape {self.indicator.shape}; expected {expected_shape}.")
        if len(self.sources) != len(self.is_labeled):
            raise ValueError(f"sources has length {len(self.sources)}; expected {len(self.is_labeled)}.")
        if len(set(self.class_names)) != len(self.class_names):
            raise ValueError(f"class_names contains duplicates: {self.class_names}.")

    @classmethod
    def from_strings(
        cls, labels: Iterable[str], class_names: Iterable[str] | None = None, sources: ArrayLike | None = None
    ) -> Self:
        """Create a single-label matrix from class names.

        Parameters
        ----------
        labels : iterable of str, length document_count
            One class name per document; the empty string marks an unlabeled document.
        class_names : iterable of str, optional
            The columns; by default the sorted distinct `labels`. A document with any other label
            is labeled and has no entry, as in `reindex_classes`.
        sources : LabelSource or array-like of shape (document_count,), optional
            The source of the labeled rows; by default `LabelSource.CORPUS`.
        """
        strings = [str(label) for label in labels]
        distinct_names = sorted(set(strings) - {""})
        index_by_name = {name: index for index, name in enumerate(distinct_names)}
        class_indices = [index_by_name.get(label, NO_CLASS_INDEX) for label in strings]
        matrix = cls.from_class_indices(class_indices, distinct_names, sources)
        return matrix if class_names is None else matrix.reindex_classes(class_names)

    @classmethod
    def from_class_indices(
        cls, indices: ArrayLike, class_names: Iterable[str], sources: ArrayLike | None = None
    ) -> Self:
        """Create a single-label matrix from column indices.

        Parameters
        ----------
        indices : array-like of int, shape (document_count,)
            An index into `class_names` per document; a negative value marks an unlabeled document.
        class_names : iterable of str
            The columns.
        sources : LabelSource or array-like of shape (document_count,), optional
            The source of the labeled rows; by default `LabelSource.CORPUS`.
        """
        names = tuple(map(str, class_names))
        class_indices = np.asarray(indices, dtype=np.int64)
        is_labeled = class_indices >= 0
        shape = (len(class_indices), len(names))
        indicator = _build_indicator(np.flatnonzero(is_labeled), class_indices[is_labeled], shape)
        labeled_sources = LabelSource.CORPUS if sources is None else sources
        return cls(names, indicator, is_labeled, _mask_sources(labeled_sources, is_labeled))

    @classmethod
    def from_rows(cls, rows: Sequence[Sequence[str] | None], sources: ArrayLike | None = None) -> Self:
        """Create a matrix whose columns are the sorted distinct names in `rows`.

        Parameters
        ----------
        rows : sequence of length document_count
            The class names of each document. An empty row fits no class, and None marks an unlabeled document.
        sources : LabelSource or array-like of shape (document_count,), optional
            The source of the labeled rows; by default `LabelSource.CORPUS`.
        """
        entry_names = [name for row in rows for name in row or ()]
        index_by_name = {name: index for index, name in enumerate(sorted(set(entry_names)))}
        row_indices = np.repeat(np.arange(len(rows)), np.array([len(row or ()) for row in rows], np.int64))
        column_indices = np.array([index_by_name[name] for name in entry_names], np.int64)
        indicator = _build_indicator(row_indices, column_indices, (len(rows), len(index_by_name)))
        is_labeled = np.array([row is not None for row in rows], bool)
        labeled_sources = LabelSource.CORPUS if sources is None else sources
        return cls(tuple(index_by_name), indicator, is_labeled, _mask_sources(labeled_sources, is_labeled))

    def to_rows(self) -> list[list[str] | None]:
        """Return the `rows` argument of `from_rows`."""
        entry_names = [self.class_names[index] for index in self.indicator.indices.tolist()]
        row_bounds = zip(pairwise(self.indicator.indptr.tolist()), self.is_labeled.tolist(), strict=True)
        return [entry_names[start:stop] if is_labeled else None for (start, stop), is_labeled in row_bounds]

    def __len__(self) -> int:
        return len(self.is_labeled)

    @property
    def labeled_count(self) -> int:
        """The number of labeled rows, including those without an entry."""
        return int(self.is_labeled.sum())

    @property
    def is_multi_label(self) -> bool:
        """Whether some row has several entries."""
        return bool((self._count_entries_per_row() > 1).any())

    def count_per_class(self) -> np.ndarray:
        """Return the number of documents in each class, as integers of shape (class_count,)."""
        return np.bincount(self.indicator.indices, minlength=len(self.class_names))

    def get_class_indices(self) -> np.ndarray:
        """Return the column index of each row's entry.

        Returns
        -------
        ndarray of int64, shape (document_count,)
            -1 for a row without an entry.

        Raises
        ------
        ValueError
            If a row has more than one entry.
        """
        entry_counts = self._count_entries_per_row()
        if (entry_counts > 1).any():
            raise ValueError(f"Row {entry_counts.argmax()} has {entry_counts.max()} classes; expected at most one.")
        class_indices = np.full(len(self), NO_CLASS_INDEX, dtype=np.int64)
        class_indices[entry_counts == 1] = self.indicator.indices
        return class_indices

    def to_strings(self) -> np.ndarray:
        """Format each row for a table or for display.

        Returns
        -------
        ndarray of object, shape (document_count,)
            The row's class names, joined by `LABEL_SEPARATOR`; empty for a row without an entry.
        """
        return np.array([LABEL_SEPARATOR.join(row or ()) for row in self.to_rows()], dtype=object)

    def select_rows(self, rows: np.ndarray | Sequence[int] | slice) -> Self:
        """Return the rows that a boolean mask, an index array or a slice selects. `class_names` is unchanged."""
        row_indices = np.arange(len(self))[rows]
        indicator = self.indicator[row_indices]
        return type(self)(self.class_names, indicator, self.is_labeled[row_indices], self.sources[row_indices])

    def hide_rows(self, mask: np.ndarray) -> Self:
        """Return a copy in which the rows of `mask` are unlabeled.

        Classes without a remaining entry are removed, so `class_names` reveals no hidden label.

        Parameters
        ----------
        mask : ndarray of bool, shape (document_count,)
        """
        is_visible = ~np.asarray(mask, dtype=bool)
        indicator = _filter_row_entries(self.indicator, is_visible)
        is_labeled = self.is_labeled & is_visible
        visible = type(self)(self.class_names, indicator, is_labeled, _mask_sources(self.sources, is_labeled))
        return visible.reindex_classes(compress(self.class_names, visible.count_per_class()))

    def reindex_classes(self, class_names: Iterable[str]) -> Self:
        """Return a copy whose columns are `class_names`.

        Entries of other classes are dropped, and their rows stay labeled.
        """
        names = tuple(map(str, class_names))
        if names == self.class_names:
            return self
        index_by_name = {name: index for index, name in enumerate(names)}
        new_indices = np.array([index_by_name.get(name, NO_CLASS_INDEX) for name in self.class_names], dtype=np.int64)
        row_indices, old_column_indices = self.indicator.nonzero()
        column_indices = new_indices[old_column_indices]
        is_retained = column_indices >= 0
        indicator = _build_indicator(row_indices[is_retained], column_indices[is_retained], (len(self), len(names)))
        return type(self)(names, indicator, self.is_labeled, self.sources)

    def replace_rows(self, mask: np.ndarray, other: LabelMatrix) -> Self:
        """Return a copy in which the rows of `mask` come from `other`.

        Parameters
        ----------
        mask : ndarray of bool, shape (document_count,)
        other : LabelMatrix
            Has the same length. The result's `class_names` is the sorted union of both.
        """
        is_replaced = np.asarray(mask, dtype=bool)
        left, right = _align_classes(self, other)
        retained_entries = _filter_row_entries(left.indicator, ~is_replaced)
        new_entries = _filter_row_entries(right.indicator, is_replaced)
        is_labeled = np.where(is_replaced, other.is_labeled, self.is_labeled)
        sources = np.where(is_replaced, other.sources, self.sources)
        return type(self)(left.class_names, retained_entries + new_entries, is_labeled, sources)

    def match_rows(self, other: LabelMatrix) -> np.ndarray:
        """Compare each row with the same row of `other`, by class name.

        Returns
        -------
        ndarray of bool, shape (document_count,)
            True where both rows have the same non-empty set of classes.
        """
        left, right = _align_classes(self, other)
        differences = csr_array(left.indicator != right.indicator)
        difference_counts = np.diff(differences.indptr)
        return (difference_counts == 0) & (self._count_entries_per_row() > 0)

    def to_state(self) -> dict[str, Any]:
        """Return the state that `from_state` restores: a list of strings and dense arrays."""
        row_indices, column_indices = self.indicator.nonzero()
        return {
            "class_names": list(self.class_names),
            "row_indices": row_indices.astype(np.int64),
            "column_indices": column_indices.astype(np.int64),
            "is_labeled": self.is_labeled,
            "sources": self.sources,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Restore a matrix from the result of `to_state`."""
        class_names = tuple(state["class_names"])
        is_labeled = np.asarray(state["is_labeled"], dtype=bool)
        shape = (len(is_labeled), len(class_names))
        indicator = _build_indicator(state["row_indices"], state["column_indices"], shape)
        return cls(class_names, indicator, is_labeled, np.asarray(state["sources"], dtype=np.uint8))

    def _count_entries_per_row(self) -> np.ndarray:
        return np.diff(self.indicator.indptr)


def split_predicted_labels(cell: str, class_names: Container[str]) -> list[str]:
    """Split a predicted `labels` cell into items of `class_names`, which may contain the separator."""
    names = []
    pending_parts = []
    for part in cell.split(LABEL_SEPARATOR):
        pending_parts.append(part)
        if (name := LABEL_SEPARATOR.join(pending_parts)) in class_names:
            names.append(name)
            pending_parts = []
    # A prediction that backs off to a parent class is not among the model's classes.
    return names + [part for part in pending_parts if part not in ("", NO_CLASS_CELL)]


def _build_indicator(row_indices: np.ndarray, column_indices: np.ndarray, shape: tuple[int, int]) -> csr_array:
    values = np.ones(len(row_indices), dtype=bool)
    return csr_array((values, (row_indices, column_indices)), shape=shape)


def _filter_row_entries(indicator: csr_array, row_mask: np.ndarray) -> csr_array:
    """Return `indicator`, in the same shape, without the entries of rows outside `row_mask`."""
    row_indices, column_indices = indicator.nonzero()
    is_retained = row_mask[row_indices]
    return _build_indicator(row_indices[is_retained], column_indices[is_retained], indicator.shape)


def _mask_sources(sources: ArrayLike, is_labeled: np.ndarray) -> np.ndarray:
    """Broadcast `sources` to the labeled rows, with `LabelSource.NONE` in the other rows."""
    return np.where(is_labeled, sources, LabelSource.NONE).astype(np.uint8)


def _align_classes(left: LabelMatrix, right: LabelMatrix) -> tuple[LabelMatrix, LabelMatrix]:
    """Reindex two matrices of equal length to the sorted union of their class names."""
    if len(left) != len(right):
        raise ValueError(f"The label matrices have {len(left)} and {len(right)} rows; expected equal lengths.")
    class_names = sorted({*left.class_names, *right.class_names})
    return left.reindex_classes(class_names), right.reindex_classes(class_names)
