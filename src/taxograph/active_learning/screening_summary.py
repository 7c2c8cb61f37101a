"""The screening results that the metrics and the report show."""

from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from taxograph.active_learning.screening_simulation import explain_unsuitable_labels, simulate_run, summarize_runs
from taxograph.active_learning.screening_state import ScreeningState, format_record_counts
from taxograph.config.schema import Config
from taxograph.corpus.screening_labels import INCLUDE
from taxograph.feature_store import FeatureStore

SIMULATION_BATCH_FRACTION = 0.05


def format_screening_summary(summary: dict[str, Any]) -> str:
    """Format the result of `summarize_screening` as lines of text."""
    metrics = summary["metrics"]
    lines = [format_record_counts(metrics["prisma"]), summary["message"]]
    if "simulation" in metrics:
        lines[1] = (
            "Simulation: WSS@95 {wss95:.1%}, loss {loss:.3f}; "
            "the stopping rule is satisfied after {stop_index:,.0f} records, at {stop_recall:.1%} recall."
        ).format(**metrics["simulation"])
    return "\n".join(lines)


def summarize_screening(source: pd.DataFrame, config: Config) -> dict[str, Any]:
    """Describe the review of the corpus table `source`, and simulate it `split.seeds` times if it is complete.

    Returns
    -------
    dict
        JSON values. `metrics` has `prisma`, `stopping` and, if complete, `simulation`. `message` is the status of
        the stopping rule. `curves` has one entry per run, or else one for the review in progress: `include_positions`
        in the reading order, `read_count` and `stop_index`, which is None for the review itself.
    """
    state = ScreeningState.load(source, config)
    status = state.evaluate_stopping_rule()
    metrics = {"prisma": state.count_records(), "stopping": asdict(status) | {"p_value": round(status.p_value, 4)}}
    is_include = state.decisions == INCLUDE
    hits = is_include[state.get_reading_order()]
    curves: list[dict[str, Any]] = []
    if not explain_unsuitable_labels(state.get_labels()):
        feature_store = FeatureStore(state.corpus, state.config)
        seeds = range(state.config.split.seeds)
        runs = [simulate_run(feature_store, is_include, seed, SIMULATION_BATCH_FRACTION) for seed in seeds]
        metrics["simulation"] = summarize_runs(runs)
        pool_size = len(is_include) - len(runs[0].prior_ids)
        curves = [
            {"include_positions": run.include_positions, "read_count": pool_size, "stop_index": run.stop_index}
            for run in runs
        ]
    elif len(hits):
        curves = [{"include_positions": np.flatnonzero(hits).tolist(), "read_count": len(hits), "stop_index": None}]
    return {"metrics": metrics, "message": status.format_message(), "curves": curves}
