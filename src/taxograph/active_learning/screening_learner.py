"""The relevance ranking of a screening review."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from taxograph.active_learning.incremental_base import BaseIncrementalLearner
from taxograph.active_learning.incremental_kernel import CorpusKernel, append_rows, get_pruned_view
from taxograph.config.sections import FeaturesConfig, ScreeningConfig
from taxograph.corpus.label_matrix import LabelMatrix
from taxograph.corpus.label_store.answer import Selection
from taxograph.corpus.schema import join_title_and_text
from taxograph.corpus.screening_labels import EXCLUDE, INCLUDE
from taxograph.feature_store import FeatureStore
from taxograph.features.embeddings import Embeddings
from taxograph.features.encoder import Encoder
from taxograph.features.tokenization import tokenize_text
from taxograph.features.views import View, build_view, transform_views
from taxograph.models.calibration import SigmoidCalibrator
from taxograph.models.fusion.kernel_ridge import INTERCEPT_WEIGHT
from taxograph.models.fusion.kernels import Kernel
from taxograph.utils.exceptions import InputError

logger = logging.getLogger(__name__)

CLASS_NAMES = (EXCLUDE, INCLUDE)
# Frequent character n-grams add little but time.
MAX_TERM_COUNTS = {"characters": 400}
# The factor that converts the distance of a score from the midpoint of the targets to uncalibrated log-odds.
LOGIT_SCALE = 10.0


@dataclass(frozen=True)
class ScreeningHyperparameters:
    """The hyperparameters of `ScreeningLearner`. docs/screening.md describes how the defaults were selected.

    Attributes
    ----------
    kernels : tuple of Kernel
        Each has its `prior_weight` as its weight.
    penalty : float
        The L2 penalty of a record of average weight.
    class_ratio : float
        The total weight of the includes, divided by that of the excludes.
    title_only_bonus : float
        Added to the score of a record without an abstract in the ranking, in standard deviations of all scores.
        A title shares few terms with the includes, even if it is relevant.
    """

    kernels: tuple[Kernel, ...] = (Kernel("words", 0.55), Kernel("characters", 0.2), Kernel("embedding", 0.25))
    penalty: float = 4.0
    class_ratio: float = 1.5
    title_only_bonus: float = 0.3


class ScreeningLearner(BaseIncrementalLearner):
    """Ranks records by relevance, with the classes `exclude` and `include` in this order and one score column.

    `screening.criteria` is one more include. `BaseIncrementalLearner` documents the updates.

    Parameters
    ----------
    feature_store : FeatureStore
    labels : LabelMatrix
    hyperparameters : ScreeningHyperparameters, optional
    use_embeddings : bool, default=True
        Whether to use the encoder `screening.encoder`. `features.encoder` is never loaded.
    """

    max_example_count = 1500

    def __init__(
        self,
        feature_store: FeatureStore,
        labels: LabelMatrix,
        *,
        hyperparameters: ScreeningHyperparameters | None = None,
        use_embeddings: bool = True,
    ) -> None:
        self.hyperparameters = hyperparameters or ScreeningHyperparameters()
        self._is_title_only = (feature_store.corpus["text"] == "").to_numpy()
        self.add_classes(labels.class_names)
        super().__init__(feature_store, labels.reindex_classes(CLASS_NAMES), use_embeddings=use_embeddings)

    def add_classes(self, class_names: Iterable[str]) -> None:
        """Raise InputError if `class_names` has a name other than `include` and `exclude`."""
        for name in class_names:
            if name not in CLASS_NAMES:
                raise InputError(f"{name!r} is not a screening label. Use {INCLUDE} or {EXCLUDE}.")

    def select_question(self, excluded_rows: Iterable[int] = ()) -> tuple[int, Selection] | None:
        """Return the unlabeled row with the highest score and "model", or None if no record is left."""
        rows = self.select_next(1, excluded_rows)
        return (int(rows[0]), "model") if len(rows) else None

    def _build_kernel(self) -> tuple[CorpusKernel, np.ndarray, np.ndarray]:
        store = self.feature_store
        kernels = self.hyperparameters.kernels
        views = {}
        for name in dict.fromkeys(kernel.view_name for kernel in kernels):
            if name != "embedding":
                views[name] = View(
                    get_pruned_view(store, name, MAX_TERM_COUNTS.get(name)), store.get_view(name).transformer
                )
            elif self.use_embeddings and (view := get_screening_embedding(store)):
                views[name] = view
        vectors = {name: view.vectors for name, view in views.items()}
        criteria = store.config.screening.criteria.strip()
        text_count = 1 if criteria else 0
        if criteria:
            transformers = {name: view.transformer for name, view in views.items()}
            criteria_table = pd.DataFrame({"title": [criteria], "text": [""]})
            vectors = append_rows(vectors, transform_views(criteria_table, transformers))
        weighted_kernels = [(kernel, kernel.prior_weight) for kernel in kernels if kernel.view_name in views]
        kernel = CorpusKernel(vectors, weighted_kernels, INTERCEPT_WEIGHT, self.max_example_count + text_count)
        return kernel, np.ones((text_count, 1)), np.full(text_count, self.hyperparameters.penalty)

    def _update_hyperparameters(self) -> None:
        class_sizes = np.maximum(self.indicator[self._select_examples()].sum(axis=0), 1)
        weights = np.array([1, self.hyperparameters.class_ratio]) / class_sizes
        mean_weight = weights @ class_sizes / class_sizes.sum()
        self._class_penalties = self.hyperparameters.penalty * mean_weight / weights

    def _get_targets(self, rows: np.ndarray) -> np.ndarray:
        return self.indicator[rows, 1:].astype(np.float32)

    def _get_penalties(self, rows: np.ndarray) -> np.ndarray:
        class_indices = self.indicator[rows, 1].astype(int)
        return self._class_penalties[class_indices]

    def _fit_calibrator(self, rows: np.ndarray) -> None:
        self._calibrator = SigmoidCalibrator()
        if len(rows):
            logits = self._compute_logits(self.compute_leave_one_out_scores(rows))
            self._calibrator = SigmoidCalibrator.fit(logits, self.indicator[rows, 1:])

    def _compute_logits(self, scores: np.ndarray) -> np.ndarray:
        return LOGIT_SCALE * (scores - 0.5)

    def _convert_scores(self, scores: np.ndarray) -> np.ndarray:
        include_probabilities = self._calibrator.transform(self._compute_logits(scores))
        return np.hstack([1 - include_probabilities, include_probabilities])

    def _select_mislabels(self, probabilities: np.ndarray, indicator: np.ndarray, count: int) -> np.ndarray:
        return self._select_binary_mislabels(probabilities, indicator, count)

    def _select_candidates(self, rows: np.ndarray, count: int) -> np.ndarray:
        bonus = np.float32(self.hyperparameters.title_only_bonus) * self.scores.std()
        scores = self.scores[rows, 0] + bonus * self._is_title_only[rows]
        return np.array([scores.argmax()]) if count == 1 else np.argsort(-scores, kind="stable")[:count]


def get_screening_embedding(feature_store: FeatureStore) -> View | None:
    """Return the cached embedding view of `screening.encoder`, or None if that is unset or cannot be downloaded."""
    return feature_store.get_or_compute("screening embedding", partial(_build_embedding_view, feature_store))


def _build_embedding_view(feature_store: FeatureStore) -> View | None:
    config = feature_store.config
    if not config.screening.encoder:
        return None
    try:
        encoder = Encoder.from_config(FeaturesConfig(encoder=config.screening.encoder, precision="float32"))
    except InputError as error:
        if config.screening.encoder != ScreeningConfig().encoder:
            raise
        logger.warning(f"The ranking uses words only, because the default encoder is unavailable. {error}")
        return None
    texts = map(_remove_repeated_words, join_title_and_text(feature_store.corpus))
    documents = pd.DataFrame({"title": "", "text": list(texts)})
    return build_view("embedding", documents, partial(Embeddings.build, documents, encoder))


def _remove_repeated_words(text: str) -> str:
    """Return the distinct words of `text`. A static encoder averages word vectors, which repetitions would dominate."""
    return " ".join(dict.fromkeys(tokenize_text(text))) or text
