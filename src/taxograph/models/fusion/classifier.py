"""The fusion estimator: kernel ridge regression over several views, stacked with label propagation."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from taxograph.corpus.schema import compute_text_hashes
from taxograph.corpus.splits import hash_to_unit_interval
from taxograph.corpus.taxonomy import Taxonomy
from taxograph.feature_store import FeatureStore
from taxograph.features.term_weights import TermWeights
from taxograph.features.views import (
    TermViewTransformer,
    Views,
    ViewTransformers,
    export_view_transformers,
    import_view_transformers,
    transform_views,
)
from taxograph.models.base import BaseDocumentClassifier
from taxograph.models.fusion.branch_ridge import fit_branch_ridge
from taxograph.models.fusion.class_texts import add_class_texts
from taxograph.models.fusion.fine_tuned_member import FineTunedCombiner
from taxograph.models.fusion.hyperparameter_optimization import optimize_hyperparameters
from taxograph.models.fusion.kernel_ridge import (
    MAX_BLOCK_SIZE,
    NO_FOLD,
    KernelRidgeModel,
    RidgeHyperparameters,
)
from taxograph.models.fusion.kernels import list_kernel_names
from taxograph.models.fusion.literal_matches import LiteralMatcher, MatchFeatures
from taxograph.models.fusion.stacking import StackingModel, StackingTrainer, get_corpus_edges
from taxograph.models.fusion.training_set import KernelTrainingSet
from taxograph.models.fusion.view_selection import (
    build_views,
    get_kernel_view_names,
    list_available_graphs,
    list_available_parts,
)
from taxograph.models.fusion.zero_shot import ZeroShotMember
from taxograph.models.registry import load_model, make_model
from taxograph.models.training_data import TrainingData
from taxograph.utils.exceptions import InputError
from taxograph.utils.parallel import ResourceRequirements

FOLD_COUNT = 10
# Hyperparameter optimization is cubic in the number of documents, so it uses a sample of at most this size.
MAX_OPTIMIZATION_SAMPLE_SIZE = 2000
BYTES_PER_KERNEL_ENTRY = 8
FINE_TUNED_DIRECTORY = "fine_tuned"


class FusionClassifier(BaseDocumentClassifier):
    """The default model. All its weights are estimated by cross-validation within the training labels.

    `fit` optimizes the hyperparameters, which is slow, and then solves for the coefficients. `refit` only solves.
    The parameters are those of `BaseDocumentClassifier`.

    Attributes
    ----------
    hyperparameters_ : RidgeHyperparameters or None
        None for a model that was saved in format 3 or earlier, or fitted to a single class.
    kernel_weight_fractions_ : dict of str to float
        The kernel weights, normalized to sum to 1.
    view_transformers_ : ViewTransformers
        A transformer for each view that prediction needs.
    ridge_ : KernelRidgeModel
        The first-level model, with one output column per class.
    matcher_ : LiteralMatcher or None
        Present if the class texts are used.
    stacking_ : StackingModel
        The second-level model.
    zero_shot_ : ZeroShotMember or None
        Present if some documents are estimated to belong to classes with few labels or none.
    fine_tuned_classifier_ : BaseDocumentClassifier or None
        The `lm` model, if `fusion.fine_tune` is set.
    fine_tuned_combiner_ : FineTunedCombiner or None
        The weights that combine `fine_tuned_classifier_` with the other members.
    """

    family = "fusion"
    default_name = "fusion"
    is_transductive = True
    uses_taxonomy = True
    supports_multi_label = True

    # Set only while `refit` runs.
    _retained_hyperparameters: RidgeHyperparameters | None = None

    @property
    def weights_(self) -> dict[str, dict[str, float]]:
        """Under "parts" each kernel's fraction of the total weight, and under "graphs" each positive graph weight."""
        graphs = self.stacking_.graphs if len(self.classes_) > 1 else {}
        graph_weights = {name: graph.weight for name, graph in graphs.items()}
        return {"parts": self.kernel_weight_fractions_, "graphs": graph_weights}

    @property
    def uses_embeddings(self) -> bool:
        """Whether the fitted model uses the embedding view."""
        return "embedding" in self.view_transformers_

    def refit(self, feature_store: FeatureStore, labels: Any, *, validation: Any = None) -> Self:
        """Fit to new labels and keep `hyperparameters_`.

        The ridge coefficients and the stacking weights are estimated again, from the views and edges that
        `feature_store` has cached. With `fusion.fine_tune`, the encoder is also trained again. The hyperparameters
        are optimized only if the model has none, or if they were selected for a different set of kernels.

        Parameters
        ----------
        feature_store : FeatureStore
            The documents.
        labels : LabelMatrix or array-like of shape (document_count,)
            The labels, in the row order of `feature_store.corpus`. They may add or remove classes.
        validation : array-like of bool of shape (document_count,), optional
            See `fit`.

        Returns
        -------
        self
        """
        self._retained_hyperparameters = getattr(self, "hyperparameters_", None)
        try:
            return self.fit(feature_store, labels, validation=validation)
        finally:
            del self._retained_hyperparameters

    def get_term_weights(self) -> TermWeights | None:
        """Return the ridge coefficients of the `words` kernel, or None if the model does not use it."""
        vectorizer = self.view_transformers_.get("words")
        if not isinstance(vectorizer, TermViewTransformer) or "words" not in self.ridge_.expansions:
            return None
        return TermWeights(vectorizer, self.ridge_.expansions["words"].coefficients[:, : len(self.classes_)])

    def precompute_features(self, feature_store: FeatureStore) -> None:
        """Cache the configured views and graph edges in `feature_store`."""
        fusion_config = self.config.fusion
        views, _ = build_views(feature_store, fusion_config)
        for graph_name in list_available_graphs(fusion_config, views):
            get_corpus_edges(feature_store, graph_name)
        if fusion_config.fine_tune:
            make_model("lm", self.config).precompute_features(feature_store)

    def estimate_resources(self, feature_store: FeatureStore) -> ResourceRequirements:
        """Estimate the requirements of one fit on `feature_store`, including the kernel matrix of one block."""
        if self.config.fusion.fine_tune:
            requirements = make_model("lm", self.config).estimate_resources(feature_store)
        else:
            requirements = super().estimate_resources(feature_store)
        block_size = min(len(feature_store.corpus), MAX_BLOCK_SIZE)
        return replace(requirements, memory_bytes=requirements.memory_bytes + BYTES_PER_KERNEL_ENTRY * block_size**2)

    def _reset_fitted_attributes(self, classes: np.ndarray, content_hashes: np.ndarray) -> None:
        super()._reset_fitted_attributes(classes, content_hashes)
        self.hyperparameters_ = self._retained_hyperparameters
        self.kernel_weight_fractions_: dict[str, float] = {}
        self.view_transformers_: ViewTransformers = {}
        self.matcher_: LiteralMatcher | None = None
        self.zero_shot_: ZeroShotMember | None = None
        self.fine_tuned_classifier_: BaseDocumentClassifier | None = None
        self.fine_tuned_combiner_: FineTunedCombiner | None = None

    def _fit_with_model_selection(self, data: TrainingData) -> None:
        fusion_config = self.config.fusion
        views, transformers = build_views(data.feature_store, fusion_config)
        training_set = self._build_training_set(data, views, transformers)
        document_folds, distinct_indices = _assign_folds(data.feature_store, training_set.corpus_indices, self.seed)

        hyperparameters = self.hyperparameters_
        kernel_names = list_kernel_names(training_set.corpus_views)
        if hyperparameters is None or list(hyperparameters.kernel_weights) != kernel_names:
            sample = training_set.select_rows(distinct_indices[:MAX_OPTIMIZATION_SAMPLE_SIZE])
            hyperparameters = optimize_hyperparameters(sample, data.class_count)
        self.hyperparameters_ = hyperparameters
        self.kernel_weight_fractions_ = hyperparameters.normalize_kernel_weights()

        self.ridge_, ridge_scores = fit_branch_ridge(training_set, data, hyperparameters, document_folds)

        matches = self._fit_matcher(training_set, data)
        graph_names = list_available_graphs(fusion_config, views)
        trainer = StackingTrainer(
            data.feature_store, training_set, graph_names, matches, hyperparameters.inverse_temperature
        )
        self.stacking_, logits, out_of_fold_logits = trainer.fit(ridge_scores, document_folds)
        used_view_names = {*training_set.corpus_views, *(graph.view_name for graph in self.stacking_.graphs.values())}
        self.view_transformers_ = {name: transformers[name] for name in transformers if name in used_view_names}

        self.zero_shot_ = ZeroShotMember.fit(training_set, data.class_count)
        if self.zero_shot_ is not None:
            logits = self.zero_shot_.mix_logits(logits, views, self.is_multi_label_)
            out_of_fold_logits = self.zero_shot_.mix_logits(out_of_fold_logits, views, self.is_multi_label_)
        class_sizes = data.labels.select_rows(data.train_indices).count_per_class()
        if fusion_config.fine_tune and np.count_nonzero(class_sizes) > 1:
            member_config = self.config.with_overrides({"data.task": "multi_label"} if data.is_multi_label else {})
            self.fine_tuned_classifier_ = make_model("lm", member_config, seed=self.seed)
            self.fine_tuned_combiner_ = FineTunedCombiner.fit(self.fine_tuned_classifier_, data, out_of_fold_logits)
        self.transductive_logits_ = self._add_fine_tuned_logits(logits, data.feature_store.corpus)
        self.out_of_fold_logits_ = out_of_fold_logits
        labeled_indices = np.union1d(training_set.corpus_indices, data.validation_indices)
        self._record_held_out(data, labeled_indices, self.calibrator_.transform(out_of_fold_logits[labeled_indices]))
        self._record_validation(data, calibrate=False)

    def _fit_matcher(self, training_set: KernelTrainingSet, data: TrainingData) -> MatchFeatures:
        """Set `matcher_`, and return the literal matches in the corpus. They are computed once per feature store."""
        if not len(training_set.class_text_targets):
            return {}
        self.matcher_ = LiteralMatcher.from_taxonomy(data.class_names, self.taxonomy or Taxonomy())
        store = data.feature_store
        cache_key = ("literal matches", repr(self.matcher_))
        return store.get_or_compute(cache_key, partial(self.matcher_.compute_features, store.corpus))

    def _build_training_set(
        self, data: TrainingData, views: Views, transformers: ViewTransformers
    ) -> KernelTrainingSet:
        fusion_config = self.config.fusion
        kernel_view_names = get_kernel_view_names(fusion_config)
        kernel_views = {name: vectors for name, vectors in views.items() if name in kernel_view_names}
        if not kernel_views:
            available_parts = ", ".join(list_available_parts(data.feature_store))
            raise InputError(
                f"fusion.parts={fusion_config.parts} yields no features for this corpus "
                f"(available: {available_parts}). Add 'words' to fusion.parts."
            )
        training_set = KernelTrainingSet.from_training_data(data, kernel_views)
        if "classes" in fusion_config.parts:
            training_set = add_class_texts(training_set, data, transformers, self.taxonomy or Taxonomy())
        if not len(training_set):
            raise InputError(
                "Without labels, fusion needs descriptive class names or descriptions. Add them to the taxonomy."
            )
        return training_set

    def _compute_inductive_logits(self, corpus: pd.DataFrame) -> np.ndarray:
        views = transform_views(corpus, self.view_transformers_)
        matches = self.matcher_.compute_features(corpus) if self.matcher_ else {}
        logits = self.stacking_.compute_logits(self.ridge_.compute_scores(views), views, matches)
        if self.zero_shot_ is not None:
            logits = self.zero_shot_.mix_logits(logits, views, self.is_multi_label_)
        return self._add_fine_tuned_logits(logits, corpus)

    def _add_fine_tuned_logits(self, logits: np.ndarray, corpus: pd.DataFrame) -> np.ndarray:
        if self.fine_tuned_combiner_ is None:
            return logits
        assert self.fine_tuned_classifier_ is not None
        return self.fine_tuned_combiner_.combine_logits(logits, self.fine_tuned_classifier_, corpus)

    def _export_state(self) -> dict[str, Any]:
        return {
            "hyperparameters": self.hyperparameters_.to_state() if self.hyperparameters_ else None,
            "kernel_weight_fractions": self.kernel_weight_fractions_,
            "view_transformers": export_view_transformers(self.view_transformers_),
            "ridge": self.ridge_.to_state(),
            "stacking": self.stacking_.to_state(),
            "matcher": self.matcher_.to_state() if self.matcher_ else None,
            "zero_shot": self.zero_shot_.to_state() if self.zero_shot_ else None,
            "fine_tuned_combiner": self.fine_tuned_combiner_.to_state() if self.fine_tuned_combiner_ else None,
        }

    def _import_state(self, state: dict[str, Any]) -> None:
        self.kernel_weight_fractions_ = state["kernel_weight_fractions"]
        self.view_transformers_ = import_view_transformers(state["view_transformers"])
        self.ridge_ = KernelRidgeModel.from_state(state["ridge"])
        self.stacking_ = StackingModel.from_state(state["stacking"])
        if state["hyperparameters"] is not None:
            self.hyperparameters_ = RidgeHyperparameters.from_state(state["hyperparameters"])
        if state["matcher"] is not None:
            self.matcher_ = LiteralMatcher.from_state(state["matcher"])
        if state["zero_shot"] is not None:
            self.zero_shot_ = ZeroShotMember.from_state(state["zero_shot"])
        if state["fine_tuned_combiner"] is not None:
            self.fine_tuned_combiner_ = FineTunedCombiner.from_state(state["fine_tuned_combiner"])

    def _save_artifacts(self, directory: Path) -> None:
        if self.fine_tuned_classifier_ is not None:
            self.fine_tuned_classifier_.save(directory / FINE_TUNED_DIRECTORY)

    def _load_artifacts(self, directory: Path) -> None:
        if self.fine_tuned_combiner_ is not None:
            self.fine_tuned_classifier_ = load_model(directory / FINE_TUNED_DIRECTORY)


def _assign_folds(store: FeatureStore, train_indices: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Assign the training documents to folds by a hash of `seed` and the text, so that duplicates get the same fold.

    Returns
    -------
    document_folds : ndarray of shape (document_count,)
        The fold index of each training document, and `NO_FOLD` for all others.
    distinct_indices : ndarray of shape (distinct_text_count,)
        One index into `train_indices` per distinct text, in hash order. Any prefix is a random sample.
    """
    text_hashes = store.get_or_compute("text hashes", partial(compute_text_hashes, store.corpus))
    sort_keys = hash_to_unit_interval(text_hashes[train_indices], seed, "folds")
    _, distinct_indices, ranks = np.unique(sort_keys, return_index=True, return_inverse=True)
    document_folds = np.full(len(store.corpus), NO_FOLD)
    document_folds[train_indices] = ranks % FOLD_COUNT
    return document_folds, distinct_indices
