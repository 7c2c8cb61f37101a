"""Classification that learns from each answer: fusion's kernel ridge regression, updated in place."""

from collections.abc import Iterable
from functools import partial

import numpy as np

from taxograph.active_learning.incremental_base import BaseIncrementalLearner
from taxograph.active_learning.incremental_kernel import CorpusKernel, append_rows, get_pruned_view
from taxograph.active_learning.query_strategies import (
    RANDOM_FRACTION,
    select_informative_rows,
    select_review_rows,
    select_suspected_mislabels,
    select_uncertain_rows,
)
from taxograph.corpus.label_matrix import LabelMatrix
from taxograph.corpus.label_store.answer import Selection
from taxograph.corpus.schema import compute_text_hashes
from taxograph.corpus.taxonomy import Taxonomy
from taxograph.feature_store import FeatureStore
from taxograph.features.views import EMBEDDING_VIEW_SOURCES, Views
from taxograph.models.calibration import Calibrator, SigmoidCalibrator, TemperatureCalibrator
from taxograph.models.fusion.class_texts import add_class_texts
from taxograph.models.fusion.hyperparameter_optimization import DEFAULT_INVERSE_TEMPERATURE, DEFAULT_PENALTY
from taxograph.models.fusion.kernel_ridge import INTERCEPT_WEIGHT
from taxograph.models.fusion.kernels import KERNELS, list_kernel_names
from taxograph.models.fusion.training_set import KernelTrainingSet
from taxograph.models.fusion.view_selection import get_kernel_view_names, list_available_views
from taxograph.models.training_data import TrainingData

# The score at which a class of a multi-label document has the probability 0.5 before calibration.
MULTI_LABEL_THRESHOLD = 0.35
MAX_CALIBRATION_ENTRY_COUNT = 100_000
# A single question is selected among few documents, because comparing them dominates the response time.
POOL_SIZE_PER_SELECTION = 200
QUESTIONS_PER_RANDOM_DRAW = round(1 / RANDOM_FRACTION)


class IncrementalLearner(BaseIncrementalLearner):
    """A classifier with one or several labels per document, for interactive labeling.

    It uses the kernels that `fusion.parts` selects, at their prior weights, and no graph.
    `BaseIncrementalLearner` documents the updates.

    Parameters
    ----------
    feature_store : FeatureStore
    labels : LabelMatrix
        Its `class_names` may include classes without a document.
    is_multi_label : bool, default=False
        Whether the probabilities are per class. It becomes True when a document gets several classes.
    taxonomy : Taxonomy, optional
        Descriptions and hints for the class texts. The text of a class that is added later enters at the next `refit`.
    use_embeddings : bool, default=False
    """

    def __init__(
        self,
        feature_store: FeatureStore,
        labels: LabelMatrix,
        *,
        is_multi_label: bool = False,
        taxonomy: Taxonomy | None = None,
        use_embeddings: bool = False,
    ) -> None:
        self.is_multi_label = is_multi_label
        self.taxonomy = Taxonomy() if taxonomy is None else taxonomy
        super().__init__(feature_store, labels, use_embeddings=use_embeddings)

    def add_classes(self, class_names: Iterable[str]) -> None:
        """Append those of `class_names` that are not classes yet. Their scores are 0 until they have a document."""
        new_names = [name for name in dict.fromkeys(class_names) if name not in self.class_names]
        if new_names:
            self.class_names += new_names
            self.indicator = np.pad(self.indicator, ((0, 0), (0, len(new_names))))
            self._relative_sizes: np.ndarray = np.pad(self._relative_sizes, (0, len(new_names)), constant_values=1)
            self._ridge.add_columns(len(new_names))
            self._is_calibrated = False

    def estimate_accuracy(self, rows: np.ndarray | None = None) -> float:
        """Return the leave-one-out accuracy, or the micro-F1 if `is_multi_label`, from 0 to 1. NaN without labels.

        `rows` are labeled documents, by default all. Those that a model selected are harder than average, so only
        the random draws give an unbiased estimate.
        """
        labeled_rows = np.flatnonzero(self.is_labeled) if rows is None else np.asarray(rows, dtype=int)
        indicator = self.indicator[labeled_rows]
        if not indicator.any():
            return float("nan")
        probabilities = self.compute_probabilities(labeled_rows)
        is_predicted = np.eye(len(self.class_names), dtype=bool)[probabilities.argmax(axis=1)]
        if not self.is_multi_label:
            return float((is_predicted & indicator).sum() / len(indicator))
        is_predicted |= probabilities >= 0.5
        return float(2 * (is_predicted & indicator).sum() / (is_predicted.sum() + indicator.sum()))

    def select_question(self, excluded_rows: Iterable[int] = ()) -> tuple[int, Selection] | None:
        """Return the next unlabeled row and how it was selected, or None. Every fourth is a random draw."""
        rows = self._list_candidates(excluded_rows)
        if not len(rows):
            return None
        text_hashes = self.feature_store.get_or_compute(
            "text hashes", partial(compute_text_hashes, self.feature_store.corpus)
        )
        positions, is_random = select_review_rows(
            text_hashes[rows], QUESTIONS_PER_RANDOM_DRAW, lambda pool, count: self._select_candidates(rows[pool], count)
        )
        is_draw_due = (self.is_labeled.sum() + 1) % QUESTIONS_PER_RANDOM_DRAW == 0
        index = is_random.argmax() if is_draw_due else 0
        return int(rows[positions[index]]), "random" if is_random[index] else "model"

    def _build_kernel(self) -> tuple[CorpusKernel, np.ndarray, np.ndarray]:
        store = self.feature_store
        configured_names = get_kernel_view_names(store.config.fusion)
        if not self.use_embeddings:
            configured_names -= EMBEDDING_VIEW_SOURCES.keys()
        view_names = [name for name in list_available_views(store) if name in configured_names] or ["words"]
        views = {name: get_pruned_view(store, name) for name in view_names}
        self._similarity_vectors = views.get("embedding", views[view_names[0]])
        text_views, text_targets = self._build_class_texts(views)
        if len(text_targets):
            views = append_rows(views, text_views)
        kernels = [KERNELS[name] for name in list_kernel_names(views)]
        total_weight = sum(kernel.prior_weight for kernel in kernels)
        weighted_kernels = [(kernel, kernel.prior_weight / total_weight) for kernel in kernels]
        corpus_kernel = CorpusKernel(
            views, weighted_kernels, INTERCEPT_WEIGHT, self.max_example_count + len(text_targets)
        )
        return corpus_kernel, text_targets, np.full(len(text_targets), DEFAULT_PENALTY)

    def _build_class_texts(self, views: Views) -> tuple[Views, np.ndarray]:
        """Return the views of the class texts, and their targets of shape (text_count, class_count)."""
        store = self.feature_store
        identity = np.eye(len(self.class_names))
        if "classes" not in store.config.fusion.parts or not self.class_names:
            return {}, identity[:0]
        has_one_class = self.indicator.sum(axis=1) == 1
        class_indices = np.where(has_one_class, self.indicator.argmax(axis=1), -1)
        rows = np.flatnonzero(has_one_class)
        data = TrainingData(store, LabelMatrix.from_class_indices(class_indices, self.class_names), rows, rows[:0])
        transformers = {name: store.get_view(name).transformer for name in views}
        documents = KernelTrainingSet(views, rows, class_indices[rows])
        training_set = add_class_texts(documents, data, transformers, self.taxonomy)
        return training_set.class_text_views, identity[training_set.class_text_targets]

    def _update_hyperparameters(self) -> None:
        class_sizes = self.indicator[self._select_examples()].sum(axis=0) + 1
        self._relative_sizes = class_sizes * len(class_sizes) / max(class_sizes.sum(), 1)

    def _update_rows(self, changed_rows: list[int]) -> None:
        if not self.is_multi_label and (self.indicator[changed_rows].sum(axis=1) > 1).any():
            self._is_calibrated = False
        super()._update_rows(changed_rows)

    def _get_targets(self, rows: np.ndarray) -> np.ndarray:
        return self.indicator[rows].astype(np.float32)

    def _get_penalties(self, rows: np.ndarray) -> np.ndarray:
        """Scale the penalty by the size of the document's smallest class, so that all classes have equal weight."""
        sizes = np.where(self.indicator[rows], self._relative_sizes, np.inf).min(axis=1, initial=np.inf)
        return DEFAULT_PENALTY * np.where(np.isfinite(sizes), sizes, 1)

    def _fit_calibrator(self, rows: np.ndarray) -> None:
        entry_counts = self.indicator[rows].sum(axis=1)
        self.is_multi_label |= bool((entry_counts > 1).any())
        usable_rows = rows if self.is_multi_label else rows[entry_counts == 1]
        sample = usable_rows[: MAX_CALIBRATION_ENTRY_COUNT // max(len(self.class_names), 1)]
        logits = self._compute_logits(self.compute_leave_one_out_scores(sample))
        calibrator_type = SigmoidCalibrator if self.is_multi_label else TemperatureCalibrator
        self._calibrator: Calibrator = calibrator_type()
        if logits.size:
            indicator = self.indicator[sample]
            self._calibrator = calibrator_type.fit(
                logits, indicator if self.is_multi_label else indicator.argmax(axis=1)
            )

    def _compute_logits(self, scores: np.ndarray) -> np.ndarray:
        return DEFAULT_INVERSE_TEMPERATURE * (scores - MULTI_LABEL_THRESHOLD)

    def _convert_scores(self, scores: np.ndarray) -> np.ndarray:
        return self._calibrator.transform(self._compute_logits(scores)) if self.class_names else scores

    def _select_mislabels(self, probabilities: np.ndarray, indicator: np.ndarray, count: int) -> np.ndarray:
        if self.is_multi_label:
            return self._select_binary_mislabels(probabilities, indicator, count)
        # Without another example of its class, a label is always a suspected mislabel.
        positions = np.flatnonzero(indicator[:, indicator.sum(axis=0) > 1].any(axis=1))
        if not len(positions):
            return positions
        class_indices = indicator[positions].argmax(axis=1)
        return positions[select_suspected_mislabels(probabilities[positions], class_indices, count)]

    def _select_candidates(self, rows: np.ndarray, count: int) -> np.ndarray:
        if not self.class_names:
            return np.arange(min(count, len(rows)))
        probabilities = self.compute_probabilities(rows)
        if self.is_multi_label:
            # The uncertainty of a document is that of its least certain class.
            error_probabilities = np.minimum(probabilities, 1 - probabilities).max(axis=1)
            probabilities = np.column_stack([error_probabilities, 1 - error_probabilities])
        pool = select_uncertain_rows(probabilities, POOL_SIZE_PER_SELECTION * count)
        return pool[select_informative_rows(probabilities[pool], self._similarity_vectors[rows[pool]], count)]
