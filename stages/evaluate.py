"""Compute the metrics of every model and the statistics of every graph, and print the leaderboard."""

import json
from dataclasses import asdict

import common
import pandas as pd

from taxograph.config.schema import Config
from taxograph.corpus.schema import load_table
from taxograph.evaluation.leaderboard import format_graph_table, format_leaderboard
from taxograph.graphs.statistics import compute_graph_statistics
from taxograph.pipeline.artifacts import get_sample_notices, load_artifacts, load_saved_model_accuracy
from taxograph.pipeline.late_answers import mark_outdated_labels
from taxograph.pipeline.plot_data import build_confusion_table, build_curve_table
from taxograph.pipeline.runtime import paths
from taxograph.utils.filesystem import write_text
lazy from taxograph.active_learning.screening_summary import format_screening_summary, summarize_screening


def evaluate_models(config: Config) -> None:
    artifacts = load_artifacts(config)
    results = artifacts.get_results()
    labels = artifacts.labeled_corpus.labels
    taxonomy = artifacts.labeled_corpus.taxonomy
    statistics = {name: compute_graph_statistics(graph, labels, taxonomy) for name, graph in artifacts.graphs.items()}
    omitted_graphs = artifacts.find_omitted_graphs()

    summary: dict[str, object] = {"models": results.summary(), "graphs": statistics}
    if omitted_graphs:
        summary["left_out"] = omitted_graphs
    saved_model = load_saved_model_accuracy(artifacts.labeled_corpus)
    if saved_model:
        summary["saved_model"] = asdict(saved_model)
    screening = None
    if config.data.task == "screening":
        screening = summarize_screening(load_table(paths.SOURCE_PATH), config)
        summary["screening"] = screening["metrics"]
    write_text(paths.SCREENING_PATH, json.dumps(screening))
    write_text(paths.METRICS_DIRECTORY / "summary.json", json.dumps(summary, indent=2) + "\n")
    write_plot_table(build_confusion_table(results), "confusion.json")
    write_plot_table(build_curve_table(results), "curves.json")

    notes = [f"The {name} graph is omitted, because {reason}." for name, reason in omitted_graphs.items()]
    print("", format_graph_table(statistics), *notes, sep="\n")
    print("", format_leaderboard(results), *get_sample_notices(config), sep="\n")
    if saved_model:
        print("", saved_model.format_sentence(), sep="\n")
    if screening:
        print("", format_screening_summary(screening), sep="\n")
    if mark_outdated_labels(artifacts.labeled_corpus, config):
        print("", "The labels changed after the label stage ran. Run `dvc repro` again to apply them.", sep="\n")


def write_plot_table(table: pd.DataFrame, filename: str) -> None:
    """Write `table` as JSON with one record per line, which keeps Git diffs small."""
    write_text(paths.METRICS_DIRECTORY / filename, table.to_json(orient="records").replace("},{", "},\n{") + "\n")


common.run_stage(evaluate_models)
