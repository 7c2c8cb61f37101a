"""Fusion's accuracy and calibration error, with and without each component.

python benchmarks/fusion_ablation.py llm-surveys --seeds 100
python benchmarks/fusion_ablation.py 20ng r8 r52 ohsumed mr
"""

import time
from dataclasses import replace

import click
import numpy as np
from tabulate import tabulate

from taxograph import Taxonomy
from taxograph.config.overrides import parse_assignments
from taxograph.config.schema import parse_config
from taxograph.corpus.schema import find_nonempty_list_columns
from taxograph.corpus.sources import load_collection
from taxograph.corpus.splits import make_splits
from taxograph.evaluation.metrics import compute_calibration_error
from taxograph.evaluation.results import Results
from taxograph.evaluation.runner import run_models
from taxograph.feature_store import FeatureStore

COLUMN_FORMATS = {
    "accuracy": ".2f",
    "95% ±": ".1f",
    "difference from fusion": "+.2f",
    "p": ".3f",
    "calibration error": ".3f",
    "seconds per fit": ".1f",
}


def build_variants(labeled_corpus, all_parts):
    """Return the setting overrides and the taxonomy of each ablation, by name."""
    names_only = Taxonomy.from_names(labeled_corpus.taxonomy.names)
    variants = {"fusion": ({}, names_only)}
    if any(leaf.description or leaf.hints for leaf in labeled_corpus.taxonomy.leaves):
        variants["with descriptions"] = ({}, labeled_corpus.taxonomy)
        variants["no class names"] = ({"fusion.parts": [part for part in all_parts if part != "classes"]}, names_only)

    parts_without_graphs = {
        "no graphs": all_parts,
        "no embeddings or graphs": ["words", "characters", "metadata", "classes"],
        "words alone": ["words"],
        "characters alone": ["characters"],
        "embedding alone": ["embedding"],
    }
    if labeled_corpus.corpus["title"].ne("").any():
        parts_without_graphs["title alone"] = ["title"]
    if find_nonempty_list_columns(labeled_corpus.corpus):
        parts_without_graphs["metadata alone"] = ["metadata"]
    for name, parts in parts_without_graphs.items():
        variants[name] = ({"fusion.parts": parts, "fusion.graphs": []}, names_only)
    return variants


def summarize_variant(results, name):
    """Return the variant's values for all columns of `COLUMN_FORMATS` except the time."""
    accuracy = results.accuracy(name)
    difference = results.difference(name, "fusion")
    confidence = np.concatenate([prediction.confidence for prediction in results.predictions[name]])
    calibration_error = compute_calibration_error(np.concatenate(results.get_correctness(name)), confidence)
    return [accuracy.mean, accuracy.high - accuracy.mean, difference.mean, difference.p_value, calibration_error]


@click.command()
@click.argument("datasets", nargs=-1, required=True)
@click.option("--seeds", "seed_count", default=1)
@click.option("--set", "assignments", multiple=True, metavar="KEY=VALUE")
def main(datasets, seed_count, assignments):
    config = parse_config({"split.seeds": seed_count} | parse_assignments(assignments))
    for dataset in datasets:
        labeled_corpus = load_collection(dataset, config)
        splits = make_splits(labeled_corpus, config)
        feature_store = FeatureStore(labeled_corpus.corpus, config)
        feature_store.get_embeddings()  # Excludes embedding from the fit times.
        predictions = []
        seconds_by_variant = {}
        for name, (overrides, taxonomy) in build_variants(labeled_corpus, config.fusion.parts).items():
            start_time = time.perf_counter()
            variant_config = config.with_overrides(overrides)
            for prediction in run_models(["fusion"], feature_store, splits, variant_config, taxonomy):
                predictions.append(replace(prediction, model_name=name))
            seconds_by_variant[name] = (time.perf_counter() - start_time) / seed_count
        results = Results(predictions, splits, labeled_corpus.labels)
        rows = [[name, *summarize_variant(results, name), seconds] for name, seconds in seconds_by_variant.items()]
        click.echo(tabulate(rows, [dataset, *COLUMN_FORMATS], floatfmt=["", *COLUMN_FORMATS.values()]) + "\n")


if __name__ == "__main__":
    main()
