"""The simulation of a fully labeled review, and the metrics of a reading order."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from taxograph.active_learning.screening_learner import ScreeningHyperparameters, ScreeningLearner
from taxograph.active_learning.stopping_rule import find_stop_index
from taxograph.config.schema import Params, parse_config
from taxograph.corpus.label_matrix import LabelMatrix
from taxograph.corpus.screening_labels import EXCLUDE, INCLUDE
from taxograph.corpus.sources import Data, load_collection
from taxograph.feature_store import FeatureStore
from taxograph.utils.exceptions import InputError
from taxograph.utils.progress import track_progress

WSS_RECALL = 0.95
MIN_CLASS_SIZE = 2


@dataclass(frozen=True)
class ScreeningRun:
    """One simulated review. The metrics exclude the priors, except for `stop_recall`.

    Attributes
    ----------
    prior_ids : list of str
        One include and one exclude that are known at the start.
    order : list of str
        The ids as read after the priors, up to the last include and the stop.
    stop_index : int
        The number of records in `order` that had been read when the stopping rule was first satisfied.
    stop_recall : float
        The fraction of all includes that had been found by then.
    wss95, loss : float
        See `compute_wss` and `compute_loss`.
    include_positions : list of int
        The positions of the includes in `order`.
    """

    prior_ids: list[str]
    order: list[str]
    stop_index: int
    stop_recall: float
    wss95: float
    loss: float
    include_positions: list[int]


def simulate_screening(
    data: Data, params: Params = None, *, seeds: int = 5, batch_fraction: float = 0.0
) -> list[ScreeningRun]:
    """Simulate a review in which every record is labeled `include` or `exclude`.

    Parameters
    ----------
    data : str, Path or DataFrame
    params : mapping or Config, optional
        Settings, such as `data.labels` and the `screening` section.
    seeds : int, default=5
        The number of runs. Each draws new priors.
    batch_fraction : float, default=0
        The records read between two refits, as a fraction of those already read. 0 refits after each answer.

    Raises
    ------
    InputError
        If a record is unlabeled, or a class has fewer than two records.
    """
    config = parse_config(params).with_overrides({"data.task": "screening"})
    labeled_corpus = load_collection(data, config)
    if reason := explain_unsuitable_labels(labeled_corpus.labels):
        raise InputError(reason)
    feature_store = FeatureStore(labeled_corpus.corpus, config)
    is_include = labeled_corpus.labels.to_strings() == INCLUDE
    return [
        simulate_run(feature_store, is_include, seed, batch_fraction)
        for seed in track_progress(range(seeds), description="simulating")
    ]


def explain_unsuitable_labels(labels: LabelMatrix) -> str:
    """Return why a review with `labels` cannot be simulated, or "" if it can."""
    if unlabeled_count := len(labels) - labels.labeled_count:
        return (
            f"A simulation needs a decision on every record, but {unlabeled_count:,} of {len(labels):,} have none. "
            "Label them include or exclude, or remove them."
        )
    if labels.reindex_classes([INCLUDE, EXCLUDE]).count_per_class().min() < MIN_CLASS_SIZE:
        return f"A simulation needs at least {MIN_CLASS_SIZE} includes and {MIN_CLASS_SIZE} excludes."
    return ""


def draw_priors(is_include: np.ndarray, seed: int) -> list[int]:
    """Return the rows of one random include and one random exclude."""
    rng = np.random.default_rng(seed)
    return [int(rng.choice(np.flatnonzero(mask))) for mask in (is_include, ~is_include)]


def simulate_run(
    feature_store: FeatureStore,
    is_include: np.ndarray,
    seed: int,
    batch_fraction: float = 0.0,
    hyperparameters: ScreeningHyperparameters | None = None,
) -> ScreeningRun:
    """Simulate the review whose true decisions are `is_include`, from the priors that `seed` draws."""
    prior_rows = draw_priors(is_include, seed)
    rows = _read_until_last_include(feature_store, is_include, prior_rows, batch_fraction, hyperparameters)
    hits = is_include[rows]
    settings = feature_store.config.screening
    stop_index = find_stop_index(hits, 1, len(hits), settings.recall, settings.confidence)
    assert stop_index is not None
    include_positions = np.flatnonzero(hits)
    read_count = max(stop_index, include_positions[-1] + 1)
    ids = feature_store.corpus["id"].to_numpy(dtype=object)
    return ScreeningRun(
        prior_ids=ids[prior_rows].tolist(),
        order=ids[rows[:read_count]].tolist(),
        stop_index=stop_index,
        stop_recall=float((1 + hits[:stop_index].sum()) / is_include.sum()),
        wss95=compute_wss(hits),
        loss=compute_loss(hits),
        include_positions=include_positions.tolist(),
    )


def compute_wss(hits: np.ndarray) -> float:
    """Return the work saved over sampling: 0.95 minus the fraction of `hits` that is read at 95% recall."""
    include_positions = np.flatnonzero(hits)
    required_count = math.ceil(round(WSS_RECALL * len(include_positions), 9))
    return float(WSS_RECALL - (include_positions[required_count - 1] + 1) / len(hits))


def compute_loss(hits: np.ndarray) -> float:
    """Return the fraction of (include, exclude) pairs of the complete order `hits` in which the exclude is first."""
    excludes_before = np.cumsum(~hits)
    return float(excludes_before[hits].mean() / excludes_before[-1])


def summarize_runs(runs: list[ScreeningRun]) -> dict[str, Any]:
    """Return the means over `runs`, rounded so that diffs are stable. Fractions are from 0 to 1."""
    names = ("wss95", "loss", "stop_index", "stop_recall")
    return {name: round(float(np.mean([getattr(run, name) for run in runs])), 4) for name in names}


def _read_until_last_include(
    feature_store: FeatureStore,
    is_include: np.ndarray,
    prior_rows: list[int],
    batch_fraction: float,
    hyperparameters: ScreeningHyperparameters | None,
) -> np.ndarray:
    """Return all rows but the priors in reading order. After the last include, no refit can change a metric."""
    class_indices = np.full(len(is_include), -1)

    def add_labels(rows: list[int]) -> LabelMatrix:
        class_indices[rows] = is_include[rows]
        return LabelMatrix.from_class_indices(class_indices, [EXCLUDE, INCLUDE])

    learner = ScreeningLearner(feature_store, add_labels(prior_rows), hyperparameters=hyperparameters)
    order: list[int] = []
    while not learner.is_labeled[is_include].all():
        batch_size = max(int(batch_fraction * (len(prior_rows) + len(order))), 1)
        rows = learner.select_next(batch_size).tolist()
        order += rows
        learner.update_labels(add_labels(rows))
    return np.array(order + learner.select_next(len(is_include)).tolist())
