"""The examples of the kernel ridge regression: labeled documents, and one pseudo-document per class."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import scipy.sparse as sp

from taxograph.features.neighbors import Vectors
from taxograph.features.views import Views
from taxograph.models.training_data import TrainingData


@dataclass(frozen=True)
class KernelTrainingSet:
    """Labeled documents followed by class texts. Views are large, so their rows are copied only on request.

    Attributes
    ----------
    corpus_views : Views
        The views of the whole corpus.
    corpus_indices : ndarray of shape (labeled_count,)
        The row of each labeled document in `corpus_views`.
    document_targets : ndarray of shape (labeled_count,)
        The class index of each labeled document: its rarest class if it has several, and -1 if it has none.
    class_text_views : Views
        The views of the class texts, with one row per text.
    class_text_targets : ndarray of shape (class_text_count,)
        The class index of each class text.
    target_matrix : csr_array of shape (labeled_count, class_count), optional
        The regression targets of the documents, unless they are the one-hot encoding of `document_targets`.
        A fraction is part of a branch label.
    is_multi_label : bool, default=False
        Whether the classes are independent.
    """

    corpus_views: Views
    corpus_indices: np.ndarray
    document_targets: np.ndarray
    class_text_views: Views = field(default_factory=dict)
    class_text_targets: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    target_matrix: sp.csr_array | None = None
    is_multi_label: bool = False

    @classmethod
    def from_training_data(cls, data: TrainingData, corpus_views: Views) -> Self:
        """Create a set of the training rows of `data`, including those with a branch label, without class texts."""
        indices = data.train_indices
        targets = data.labels.indicator.astype(np.float32)
        if data.branch_labels is not None:
            indices = np.union1d(indices, data.branch_labels.row_indices)
            targets = targets.maximum(data.branch_labels.compute_class_fractions())
        return cls(
            corpus_views,
            indices,
            data.strata[indices],
            target_matrix=targets[indices],
            is_multi_label=data.is_multi_label,
        )

    def __len__(self) -> int:
        return len(self.document_targets) + len(self.class_text_targets)

    @property
    def targets(self) -> np.ndarray:
        """The class index of each example, of shape (example_count,)."""
        return np.append(self.document_targets, self.class_text_targets)

    @property
    def is_document(self) -> np.ndarray:
        """A mask of shape (example_count,) that is False for the class texts."""
        return np.arange(len(self)) < len(self.corpus_indices)

    def get_target_matrix(self, class_count: int) -> sp.csr_array:
        """Return the float32 regression targets, of shape (example_count, class_count)."""
        identity = sp.eye_array(class_count, dtype=np.float32, format="csr")
        if self.target_matrix is None:
            return identity[self.targets]
        return sp.vstack([self.target_matrix, identity[self.class_text_targets]], format="csr", dtype=np.float32)

    def get_vectors(self, view_name: str, example_indices: np.ndarray | None = None) -> Vectors:
        """Return the rows of the view `view_name` for the ascending `example_indices` (default: all examples)."""
        if example_indices is None:
            example_indices = np.arange(len(self))
        labeled_count = len(self.corpus_indices)
        document_indices = example_indices[example_indices < labeled_count]
        class_text_indices = example_indices[example_indices >= labeled_count] - labeled_count
        corpus_rows = self.corpus_indices[document_indices]
        document_vectors = self.corpus_views[view_name][corpus_rows]
        if not len(class_text_indices):
            return document_vectors
        class_text_vectors = self.class_text_views[view_name][class_text_indices]
        if isinstance(document_vectors, np.ndarray):
            return np.vstack([document_vectors, class_text_vectors])
        return sp.vstack([document_vectors, class_text_vectors], format="csr")

    def select_rows(self, document_indices: np.ndarray) -> Self:
        """Return the labeled documents at `document_indices`, followed by all class texts."""
        return replace(
            self,
            corpus_indices=self.corpus_indices[document_indices],
            document_targets=self.document_targets[document_indices],
            target_matrix=None if self.target_matrix is None else self.target_matrix[document_indices],
        )

    def compute_log_class_sizes(self) -> np.ndarray:
        """Return log(class size / mean class size) for the class of each example, of shape (example_count,)."""
        _, class_indices, class_sizes = np.unique(self.targets, return_inverse=True, return_counts=True)
        return np.log(class_sizes[class_indices] / class_sizes.mean())
