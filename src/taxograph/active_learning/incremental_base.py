"""The label bookkeeping that incremental classification and screening have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterable

import numpy as np

from taxograph.active_learning.incremental_kernel import CorpusKernel
from taxograph.active_learning.incremental_ridge import IncrementalRidge
from taxograph.active_learning.query_strategies import select_suspected_mislabels
from taxograph.corpus.label_matrix import LabelMatrix
from taxograph.corpus.label_store.answer import Selection
from taxograph.feature_store import FeatureStore

# The hyperparameters are recomputed once the number of updates exceeds this fraction of the labeled documents.
REBALANCE_FRACTION = 0.1
# `update_labels` solves from scratch if more than this fraction of the labels has changed, which is then faster.
MAX_INCREMENTAL_FRACTION = 0.02


class BaseIncrementalLearner(ABC):
    """A kernel ridge regression on one corpus that is updated in place after each answer.

    An update gives the same scores as a full refit with the same hyperparameters, up to float32 rounding. The
    hyperparameters depend on the class sizes: see `update_class_weights`. Instances are not thread-safe.

    Parameters
    ----------
    feature_store : FeatureStore
        The corpus, in canonical order. All row indices refer to it.
    labels : LabelMatrix
        The initial labels. There may be none.
    use_embeddings : bool
        Whether to use the embedding views. If not, no encoder is loaded.

    Attributes
    ----------
    class_names : list of str
        The name of each column. New classes are appended.
    is_labeled : ndarray of bool, shape (document_count,)
    indicator : ndarray of bool, shape (document_count, class_count)
        The current labels.
    auto_rebalance : bool
        True by default. If False, the hyperparameters change only when `update_class_weights` is called.
    """

    # With more labeled documents, the largest classes are subsampled. This bounds memory and the time of an update.
    max_example_count = 4000

    def __init__(self, feature_store: FeatureStore, labels: LabelMatrix, *, use_embeddings: bool) -> None:
        if len(labels) != len(feature_store.corpus):
            raise ValueError(f"labels has {len(labels)} rows; expected {len(feature_store.corpus)}.")
        self.feature_store = feature_store
        self.use_embeddings = use_embeddings
        self.class_names = list(labels.class_names)
        self.is_labeled = labels.is_labeled.copy()
        self.indicator = labels.indicator.toarray()
        self.auto_rebalance = True
        self._update_count = 0
        self._update_hyperparameters()
        self.refit()

    @property
    def scores(self) -> np.ndarray:
        """The regression scores of all documents, of shape (document_count, column_count)."""
        return self._ridge.scores[: len(self.is_labeled)]

    def set_label(self, row: int, class_names: str | Iterable[str]) -> None:
        """Label the document `row`, or correct its label. No name means "fits no class". Unknown classes are added."""
        names = [class_names] if isinstance(class_names, str) else list(class_names)
        self.add_classes(names)
        self.is_labeled[row] = True
        self.indicator[row] = [name in names for name in self.class_names]
        self._update_rows([row])

    def remove_label(self, row: int) -> None:
        """Make the document `row` unlabeled."""
        self.is_labeled[row] = False
        self.indicator[row] = False
        self._update_rows([row])

    def update_labels(self, labels: LabelMatrix) -> None:
        """Replace all labels by `labels`, at a cost that depends on the number of rows that differ."""
        self.add_classes(labels.class_names)
        indicator = labels.reindex_classes(self.class_names).indicator.toarray()
        is_changed = (indicator != self.indicator).any(axis=1) | (labels.is_labeled != self.is_labeled)
        self.is_labeled = labels.is_labeled.copy()
        self.indicator = indicator
        self._update_rows(np.flatnonzero(is_changed).tolist())

    def enable_embeddings(self) -> None:
        """Add the embedding views and refit. Call `feature_store.get_embeddings()` in the background first."""
        self.use_embeddings = True
        self._update_hyperparameters()
        self.refit()

    def refit(self) -> None:
        """Solve from scratch with the current hyperparameters."""
        kernel, text_targets, text_penalties = self._build_kernel()
        rows = np.flatnonzero(self._select_examples())
        text_rows = np.arange(len(self.is_labeled), kernel.row_count)
        targets = np.vstack([self._get_targets(rows), text_targets])
        penalties = np.append(self._get_penalties(rows), text_penalties)
        self._ridge = IncrementalRidge(kernel, np.append(rows, text_rows), targets, penalties)
        self._is_calibrated = False

    def update_class_weights(self) -> None:
        """Recompute the penalties and the calibration for the current labels, in cubic time."""
        self._update_hyperparameters()
        rows = np.flatnonzero(self._select_examples())
        self._ridge.set_penalties(rows, self._get_penalties(rows))
        self._update_count = 0
        self._is_calibrated = False

    def compute_leave_one_out_scores(self, rows: np.ndarray) -> np.ndarray:
        """Return the `scores` of each of `rows` in the fit without that document's label."""
        return self._ridge.compute_leave_one_out_scores(rows)

    def compute_probabilities(self, rows: np.ndarray | None = None) -> np.ndarray:
        """Return the probabilities of `rows` (default: all), of shape (row_count, class_count).

        Those of a labeled document are leave-one-out estimates, so they do not depend on its label.
        """
        if not self._is_calibrated:
            self._fit_calibrator(np.flatnonzero(self.is_labeled))
            self._is_calibrated = True
        selected_rows = np.arange(len(self.is_labeled)) if rows is None else np.asarray(rows, dtype=int)
        return self._convert_scores(self.compute_leave_one_out_scores(selected_rows))

    def list_example_rows(self) -> np.ndarray:
        """Return the labeled rows that are fitted: all of them, up to `max_example_count`."""
        return np.flatnonzero(self._ridge.slots[: len(self.is_labeled)] >= 0)

    def compute_subset_probabilities(self, rows: np.ndarray, training_rows: np.ndarray) -> np.ndarray:
        """Like `compute_probabilities`, for a fit on `training_rows` alone. Both are among `list_example_rows`."""
        self.compute_probabilities(rows[:0])
        text_rows = np.arange(len(self.is_labeled), len(self._ridge.slots))
        return self._convert_scores(self._ridge.compute_subset_scores(rows, np.append(training_rows, text_rows)))

    def compute_term_weights(self, column_weights: np.ndarray, row: int) -> np.ndarray | None:
        """Return each word's weight in `scores @ column_weights` without the label of `row`. None if none is used."""
        try:
            return self._ridge.compute_feature_weights("words", column_weights, row)
        except KeyError:
            return None

    def find_suspect_labels(self, count: int) -> np.ndarray:
        """Return at most `count` labeled rows whose leave-one-out probabilities contradict their label, worst first."""
        rows = np.flatnonzero(self.is_labeled)
        return rows[self._select_mislabels(self.compute_probabilities(rows), self.indicator[rows], count)]

    def select_next(self, count: int = 1, excluded_rows: Iterable[int] = ()) -> np.ndarray:
        """Return at most `count` unlabeled rows to ask about, in order, omitting `excluded_rows`."""
        candidate_rows = self._list_candidates(excluded_rows)
        if not count or not len(candidate_rows):
            return candidate_rows[:0]
        return candidate_rows[self._select_candidates(candidate_rows, count)]

    @abstractmethod
    def select_question(self, excluded_rows: Iterable[int] = ()) -> tuple[int, Selection] | None:
        """Return the next row to show and the `selection` of its answer, or None if no document is left."""

    @abstractmethod
    def add_classes(self, class_names: Iterable[str]) -> None:
        """Append those of `class_names` that are not classes yet."""

    @abstractmethod
    def _build_kernel(self) -> tuple[CorpusKernel, np.ndarray, np.ndarray]:
        """Return the kernel, and the targets and penalties of the texts that follow the documents in its rows."""

    @abstractmethod
    def _update_hyperparameters(self) -> None:
        """Set the values that `_get_penalties` reads."""

    @abstractmethod
    def _get_targets(self, rows: np.ndarray) -> np.ndarray:
        """Return the regression targets of the labeled `rows`, of shape (len(rows), column_count)."""

    @abstractmethod
    def _get_penalties(self, rows: np.ndarray) -> np.ndarray:
        """Return the penalty of each of the labeled `rows`."""

    @abstractmethod
    def _fit_calibrator(self, rows: np.ndarray) -> None:
        """Fit the parameters of `_convert_scores` on the labeled `rows`."""

    @abstractmethod
    def _convert_scores(self, scores: np.ndarray) -> np.ndarray:
        """Convert `scores` to probabilities of shape (row_count, class_count)."""

    @abstractmethod
    def _select_mislabels(self, probabilities: np.ndarray, indicator: np.ndarray, count: int) -> np.ndarray:
        """Return the positions of at most `count` suspect labels."""

    @abstractmethod
    def _select_candidates(self, rows: np.ndarray, count: int) -> np.ndarray:
        """Return the positions in `rows` of at most `count` documents to ask about."""

    def _list_candidates(self, excluded_rows: Iterable[int]) -> np.ndarray:
        is_candidate = ~self.is_labeled
        is_candidate[list(excluded_rows)] = False
        return np.flatnonzero(is_candidate)

    @staticmethod
    def _select_binary_mislabels(probabilities: np.ndarray, indicator: np.ndarray, count: int) -> np.ndarray:
        """Score each document by the class whose per-class probability is farthest from the label."""
        residuals = np.abs(probabilities - indicator).max(axis=1, initial=0)
        distributions = np.column_stack([1 - residuals, residuals])
        return select_suspected_mislabels(distributions, np.zeros(len(residuals), int), count)

    def _select_examples(self) -> np.ndarray:
        """Return the mask of the documents to fit: an equal quota per class, filled in canonical (hash) order."""
        rows = np.flatnonzero(self.is_labeled)
        if len(rows) <= self.max_example_count:
            return self.is_labeled.copy()
        # "Fits no class" is one more column. A document with several classes has its lowest rank.
        indicator = np.column_stack([self.indicator[rows], ~self.indicator[rows].any(axis=1)])
        ranks = np.where(indicator, indicator.cumsum(axis=0, dtype=np.int32), len(rows)).min(axis=1)
        selected_positions = np.argsort(ranks, kind="stable")[: self.max_example_count]
        is_example = np.zeros_like(self.is_labeled)
        is_example[rows[selected_positions]] = True
        return is_example

    def _update_rows(self, changed_rows: list[int]) -> None:
        self._update_count += len(changed_rows)
        is_stale = self.auto_rebalance and self._update_count > REBALANCE_FRACTION * self.is_labeled.sum()
        if len(changed_rows) > 1 + MAX_INCREMENTAL_FRACTION * self.is_labeled.sum():
            if is_stale:
                self._update_hyperparameters()
                self._update_count = 0
            self.refit()
            return
        is_example = self._select_examples()
        is_fitted = self._ridge.slots[: len(is_example)] >= 0
        for row in np.flatnonzero(is_fitted & ~is_example):
            self._ridge.remove_example(int(row))
        is_fitted[changed_rows] = False
        rows = np.flatnonzero(is_example & ~is_fitted)
        for row, target, penalty in zip(rows, self._get_targets(rows), self._get_penalties(rows), strict=True):
            self._ridge.set_example(int(row), target, penalty)
        if is_stale:
            self.update_class_weights()
