"""Reproduce the row-order leakage in the first paper's Table 2. See docs/row-order.md.

    python benchmarks/row_order_leak.py [--edges-to DIRECTORY]

The published builder compares row i with each later row k, and stores the edge as (i, k - i - 1).
"""

from itertools import combinations
from pathlib import Path

import click
import numpy as np
import pandas as pd
from tabulate import tabulate

from taxograph.config.overrides import parse_assignments
from taxograph.config.presets import get_paper_preset
from taxograph.config.schema import parse_config
from taxograph.corpus.datasets import SURVEYS
from taxograph.corpus.labels import apply_labels
from taxograph.corpus.sources import load_corpus
from taxograph.corpus.splits import make_splits
from taxograph.corpus.table_io import write_sheet
from taxograph.evaluation.audit.assembly import build_audit_result
from taxograph.evaluation.audit.controls import CONTROLS, run_controls
from taxograph.evaluation.results import Results
from taxograph.evaluation.runner import run_models
from taxograph.feature_store import FeatureStore
from taxograph.graphs.edge_list import ROW_COLUMNS, build_graph_from_rows
from taxograph.graphs.registry import GRAPH_COLUMNS

ARCHITECTURES = ("gcn", "sage", "gin", "tagcn")


def find_described_edges(corpus: pd.DataFrame, column: str) -> np.ndarray:
    """Return the row indices (i, k), i < k, of documents that share a value in `column`, of shape (2, edge_count)."""
    value_sets = [set(values) for values in corpus[column]]
    pairs = combinations(range(len(value_sets)), 2)
    return np.array([(source, target) for source, target in pairs if value_sets[source] & value_sets[target]]).T


def find_misindexed_edges(corpus: pd.DataFrame, column: str) -> np.ndarray:
    """Return the edges of `find_described_edges` with the published builder's target indices."""
    sources, targets = find_described_edges(corpus, column)
    return np.array([sources, targets - sources - 1])


def format_accuracy(results: Results, model_name: str) -> str:
    return f"{results.accuracy(model_name).mean:.1f} ± {results.summary()[model_name]['accuracy_std']:.1f}"


@click.command()
@click.option("--edges-to", "edge_directory", type=Path, help="Only write the misindexed edges to this directory.")
@click.option("--set", "assignments", multiple=True, metavar="KEY=VALUE")
def main(edge_directory: Path | None, assignments: tuple[str, ...]) -> None:
    """Evaluate and audit the described and the misindexed edges of llm-surveys."""
    published_corpus = load_corpus(SURVEYS)
    if edge_directory:
        for graph_type, column in GRAPH_COLUMNS.items():
            edges = pd.DataFrame(find_misindexed_edges(published_corpus, column).T, columns=ROW_COLUMNS)
            write_sheet(edges, edge_directory / f"misplaced_{graph_type}.csv")
        return

    config = parse_config(get_paper_preset(SURVEYS) | parse_assignments(assignments))
    labeled_corpus = apply_labels(published_corpus, config, SURVEYS)
    splits = make_splits(labeled_corpus, config)
    feature_store = FeatureStore(labeled_corpus.corpus, config)
    variants = {
        "as described": (published_corpus, find_described_edges),
        "misindexed": (published_corpus, find_misindexed_edges),
        "misindexed, rows shuffled": (published_corpus.sample(frac=1, random_state=0), find_misindexed_edges),
    }
    score_rows = []
    audit_rows = []
    for graph_type, column in GRAPH_COLUMNS.items():
        for variant, (corpus, find_edges) in variants.items():
            graph = build_graph_from_rows(corpus, *find_edges(corpus, column))
            graphs = {graph_type: graph}
            variant_store = feature_store.copy_with_overrides(graphs, feature_store.get_baseline_features())
            model_names = [f"{architecture}@{graph_type}" for architecture in ARCHITECTURES]
            predictions = run_models(model_names, variant_store, splits, config, labeled_corpus.taxonomy)
            results = Results(predictions, splits, labeled_corpus.labels)
            accuracies = [format_accuracy(results, model_name) for model_name in model_names]
            score_rows.append([graph_type, variant, f"{graph.edge_count:,}", *accuracies])

            predictions += run_controls(variant_store, [graph_type], splits, config)
            [audit] = build_audit_result(labeled_corpus, corpus["id"], splits, graphs, predictions).graphs
            statistics = [audit.statistics[name] for name in ("same_class", "chance", "neighbour_vote")]
            control_accuracies = [audit.controls[name].mean for name in CONTROLS]
            audit_rows.append([graph_type, variant, *statistics, *control_accuracies, audit.verdict])

    score_headers = ["graph", "edges", "count", *ARCHITECTURES]
    click.echo(tabulate(score_rows, score_headers, "github", disable_numparse=True) + "\n")
    audit_headers = ["graph", "edges", "same class", "chance", "vote", "gcn", *CONTROLS[1:], "verdict"]
    click.echo(tabulate(audit_rows, audit_headers, "github", floatfmt=".1f"))


if __name__ == "__main__":
    main()
