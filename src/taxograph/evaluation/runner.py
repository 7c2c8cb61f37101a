"""Fitting models on splits and predicting their test partitions. This module has no access to test labels."""

import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from taxograph.config.model_spec import ModelSpec
from taxograph.config.schema import Config
from taxograph.corpus.label_matrix import LabelMatrix
from taxograph.corpus.splits import Split, filter_evaluable_splits
from taxograph.corpus.taxonomy import Taxonomy
from taxograph.feature_store import FeatureStore
from taxograph.models.registry import make_model
from taxograph.serialization.state_codec import load_state, save_state
from taxograph.utils.parallel import ResourceRequirements, map_parallel
from taxograph.utils.progress import track_progress
lazy from taxograph.models.llm.classifier import check_request_limit

# The prefix of `SplitPredictions.model_name` for the audit's control experiments. No model name has it.
CONTROL_PREFIX = "control:"

type StoreTransform = Callable[[FeatureStore], FeatureStore]


@dataclass(frozen=True)
class SplitPredictions:
    """One model's predictions for the test partition of one split.

    Attributes
    ----------
    model_name : str
    seed : int
        The seed of the split.
    is_transductive : bool
        Whether the fit used the texts of the test documents.
    predicted : LabelMatrix, test_count rows
        A row without an entry is an abstention, unless the training labels include "fits no class".
        An unlabeled row is always an abstention.
    confidence : ndarray of shape (test_count,)
        The largest class probability of each document.
    history : list of dict
        The training metrics of each epoch; empty for a model without epochs.
    validation_accuracy : float or None
        In percent. The micro-F1 of a multi-label model.
    hidden : ndarray of shape (document_count, hidden_size) or None
        The activations of a GCN's first hidden layer, if the job requested them.
    """

    model_name: str
    seed: int
    is_transductive: bool
    predicted: LabelMatrix
    confidence: np.ndarray
    history: list[dict[str, float]]
    validation_accuracy: float | None
    hidden: np.ndarray | None = None

    def to_state(self) -> dict[str, Any]:
        """Return the state that `from_state` restores."""
        return {
            "model_name": self.model_name,
            "seed": self.seed,
            "is_transductive": self.is_transductive,
            "predicted": self.predicted.to_state(),
            "confidence": self.confidence,
            "history": self.history,
            "validation_accuracy": self.validation_accuracy,
            "hidden": self.hidden,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Restore the predictions from the result of `to_state`."""
        return cls(
            model_name=state["model_name"],
            seed=state["seed"],
            is_transductive=state["is_transductive"],
            predicted=LabelMatrix.from_state(state["predicted"]),
            confidence=state["confidence"],
            history=state["history"],
            validation_accuracy=state["validation_accuracy"],
            hidden=state["hidden"],
        )


@dataclass(frozen=True)
class FitJob:
    """The specification of one fit of one model on one split.

    Attributes
    ----------
    model_name : str
    split : Split
    transform_store : callable or None
        A picklable function that returns a FeatureStore with a replaced graph or replaced features.
        Its result is released after the fit.
    keep_hidden : bool
        Whether to set `SplitPredictions.hidden`. Valid for GNNs only.
    """

    model_name: str
    split: Split
    transform_store: StoreTransform | None = None
    keep_hidden: bool = False

    @property
    def family(self) -> str:
        """The model family of `model_name`."""
        return ModelSpec.parse(self.model_name).family

    def resolve_store(self, feature_store: FeatureStore) -> FeatureStore:
        """Return `feature_store` after applying `transform_store`, if that is set."""
        return self.transform_store(feature_store) if self.transform_store else feature_store


@dataclass(frozen=True)
class _FitContext:
    """The inputs that all jobs have in common. Each worker process receives them once."""

    feature_store: FeatureStore
    config: Config
    taxonomy: Taxonomy


def run_models(
    model_names: Iterable[str],
    feature_store: FeatureStore,
    splits: list[Split],
    config: Config,
    taxonomy: Taxonomy,
    *,
    keep_hidden: bool = False,
) -> list[SplitPredictions]:
    """Fit each model on each split that has training and test documents.

    Parameters
    ----------
    model_names : iterable of str
    feature_store : FeatureStore
    splits : list of Split
    config : Config
    taxonomy : Taxonomy
    keep_hidden : bool
        Whether to keep the hidden activations of each GCN on the first split.

    Returns
    -------
    list of SplitPredictions
        Ordered by model, then by split.
    """
    jobs = []
    for model_name in model_names:
        is_gcn = ModelSpec.parse(model_name).architecture == "gcn"
        for split_index, split in enumerate(filter_evaluable_splits(splits)):
            jobs.append(FitJob(model_name, split, keep_hidden=keep_hidden and is_gcn and split_index == 0))
    return run_fit_jobs(jobs, feature_store, config, taxonomy)


def run_fit_jobs(
    jobs: list[FitJob], feature_store: FeatureStore, config: Config, taxonomy: Taxonomy
) -> list[SplitPredictions]:
    """Run `jobs` in parallel, on the local cores or on the configured cluster.

    Parameters
    ----------
    jobs : list of FitJob
        Consecutive jobs of one model family form one parallel batch.
    feature_store : FeatureStore
    config : Config
    taxonomy : Taxonomy

    Returns
    -------
    list of SplitPredictions
        One element per job, in the order of `jobs`.
    """
    check_request_count(jobs, feature_store, config, taxonomy)
    context = _FitContext(feature_store, config, taxonomy)
    predictions: list[SplitPredictions] = []
    for family, job_group in itertools.groupby(jobs, lambda job: job.family):
        family_jobs = list(job_group)
        job_results: Iterable[SplitPredictions]
        if family == "llm":
            # API keys, llm.max_requests and the concurrency limit apply per process, so these jobs run serially.
            job_results = (_run_job(context, job) for job in family_jobs)
        else:
            requirements = _prepare_jobs(context, family_jobs)
            job_results = map_parallel(_run_job, context, family_jobs, requirements)
        predictions += track_progress(job_results, description=f"{family} fits", total=len(family_jobs))
    return predictions


def check_request_count(jobs: list[FitJob], feature_store: FeatureStore, config: Config, taxonomy: Taxonomy) -> None:
    """Raise InputError if the LLM jobs among `jobs` need more than `llm.max_requests` requests in total.

    Fitting an LLM classifier only builds its prompt template, so this function sends no request.
    The parameters are those of `run_fit_jobs`.
    """
    context = _FitContext(feature_store, config, taxonomy)
    batches = [(_fit_model(context, job), feature_store.corpus[job.split.test]) for job in jobs if job.family == "llm"]
    if batches:
        check_request_limit(batches)


def save_split_predictions(predictions: list[SplitPredictions], path: Path) -> None:
    """Write `predictions` to the safetensors file `path`."""
    save_state([split_predictions.to_state() for split_predictions in predictions], path)


def load_split_predictions(path: Path) -> list[SplitPredictions]:
    """Read the file that `save_split_predictions` wrote to `path`."""
    return [SplitPredictions.from_state(state) for state in load_state(path)]


def _prepare_jobs(context: _FitContext, jobs: list[FitJob]) -> ResourceRequirements:
    """Precompute each model's features in this process, and return the requirements with the largest memory."""
    job_by_model_name = {job.model_name: job for job in jobs}
    estimates = []
    for model_name, job in job_by_model_name.items():
        model = make_model(model_name, context.config)
        feature_store = job.resolve_store(context.feature_store)
        model.precompute_features(feature_store)
        estimates.append(model.estimate_resources(feature_store))
    return max(estimates, key=lambda requirements: requirements.memory_bytes)


def _fit_model(context: _FitContext, job: FitJob) -> Any:
    taxonomy = job.split.tree if context.taxonomy.is_empty else context.taxonomy
    model = make_model(job.model_name, context.config, taxonomy=taxonomy, seed=job.split.seed)
    return model.fit(job.resolve_store(context.feature_store), job.split.labels, validation=job.split.validation)


def _run_job(context: _FitContext, job: FitJob) -> SplitPredictions:
    model = _fit_model(context, job)
    probabilities = model.compute_probabilities(context.feature_store.corpus[job.split.test])
    predicted = model.select_labels(probabilities)
    if model.no_class_index_ is not None:
        is_abstention = (predicted.indicator.sum(axis=1) == 0) & (np.ptp(probabilities, axis=1) == 0)
        predicted = replace(predicted, is_labeled=~is_abstention)
    has_network = len(model.classes_) > 1  # a fit on a single class trains no network
    hidden = model.hidden_layer() if job.keep_hidden and has_network else None
    return SplitPredictions(
        model_name=job.model_name,
        seed=job.split.seed,
        is_transductive=model.is_transductive,
        predicted=predicted,
        confidence=probabilities.max(axis=1),
        history=model.history_,
        validation_accuracy=model.validation_accuracy_,
        hidden=hidden,
    )
