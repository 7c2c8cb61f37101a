"""Screening beside ASReview, on fully labeled reviews.

    python benchmarks/screening.py compare REVIEWS --peer-python ASREVIEW_ENV/bin/python
    python benchmarks/screening.py select REVIEWS
    python benchmarks/screening.py time REVIEWS --peer-python ASREVIEW_ENV/bin/python

REVIEWS is a directory with one Parquet file per review. Each finished run is a file in --cache, so an interrupted
benchmark resumes. Delete the files of Taxograph after a change to the code.
"""

import hashlib
import json
import statistics
import subprocess
import time
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import click
import numpy as np
import pandas as pd

from taxograph.active_learning.screening_learner import ScreeningHyperparameters, ScreeningLearner
from taxograph.active_learning.screening_simulation import compute_loss, compute_wss, draw_priors, simulate_run
from taxograph.corpus.label_matrix import LabelMatrix
from taxograph.corpus.schema import sort_by_content_hash
from taxograph.feature_store import FeatureStore

PEER_NAMES = ("u4", "u5")
DEFAULTS = ScreeningHyperparameters()
TIMED_ANSWER_COUNT = 30


def remove_view(view_name):
    """Return the default hyperparameters without the kernel on `view_name`."""
    return replace(DEFAULTS, kernels=tuple(kernel for kernel in DEFAULTS.kernels if kernel.view_name != view_name))


CANDIDATES = {
    "default": DEFAULTS,
    "no embedding": remove_view("embedding"),
    "no characters": remove_view("characters"),
    "half penalty": replace(DEFAULTS, penalty=DEFAULTS.penalty / 2),
    "no title-only bonus": replace(DEFAULTS, title_only_bonus=0.0),
}


def call_peer(peer_python, job, corpus, arguments):
    """Run `job` of screening_worker.py once per item of `arguments`, and return the results."""
    request = {
        "job": job,
        "records": {"title": corpus["title"].tolist(), "abstract": corpus["text"].tolist()},
        "labels": (corpus["label"] == "include").astype(int).tolist(),
        "arguments": arguments,
    }
    command = [peer_python, str(Path(__file__).with_name("screening_worker.py"))]
    output = subprocess.run(command, input=json.dumps(request), stdout=subprocess.PIPE, text=True, check=True).stdout
    return list(map(json.loads, output.splitlines()))


class Review:
    """One review, and the cached runs on it."""

    def __init__(self, path, cache_directory, batch_fraction):
        self.name = path.stem
        self.corpus = sort_by_content_hash(pd.read_parquet(path).fillna(""))
        self.is_include = (self.corpus["label"] == "include").to_numpy()
        self.cache_directory = cache_directory
        self.batch_fraction = batch_fraction

    @cached_property
    def feature_store(self):
        return FeatureStore(self.corpus)

    def get_cache_path(self, model_name, seed):
        return self.cache_directory / f"{self.name}-{model_name}-{seed}-{self.batch_fraction}.json"

    def run_taxograph(self, hyperparameters, seed):
        path = self.get_cache_path(hashlib.sha256(repr(hyperparameters).encode()).hexdigest()[:8], seed)
        if not path.exists():
            run = simulate_run(self.feature_store, self.is_include, seed, self.batch_fraction, hyperparameters)
            path.write_text(json.dumps(vars(run)))
        return self.score_run(path, seed)

    def run_peer(self, peer_python, model_name, seed_count):
        seeds = [seed for seed in range(seed_count) if not self.get_cache_path(model_name, seed).exists()]
        settings = {"model_name": model_name, "batch_fraction": self.batch_fraction}
        arguments = [settings | {"prior_indices": draw_priors(self.is_include, seed)} for seed in seeds]
        orders = call_peer(peer_python, "simulate", self.corpus, arguments) if seeds else []
        ids = self.corpus["id"]
        for seed, item, order in zip(seeds, arguments, orders, strict=True):
            run = {"prior_ids": ids[item["prior_indices"]].tolist(), "order": ids[order].tolist()}
            self.get_cache_path(model_name, seed).write_text(json.dumps(run))
        return [self.score_run(self.get_cache_path(model_name, seed), seed) for seed in range(seed_count)]

    def score_run(self, path, seed):
        run = json.loads(path.read_text())
        assert run["prior_ids"] == self.corpus["id"][draw_priors(self.is_include, seed)].tolist()
        rows = pd.Index(self.corpus["id"]).get_indexer(run["order"])
        hits = np.zeros(len(self.corpus) - len(run["prior_ids"]), bool)
        hits[: len(rows)] = self.is_include[rows]
        is_title_only = self.is_include[rows] & (self.corpus["text"].to_numpy()[rows] == "")
        return {
            "review": self.name,
            "loss": compute_loss(hits),
            "wss95": 100 * compute_wss(hits),
            "title-only include at": 100 * pd.Series(np.flatnonzero(is_title_only)).mean() / len(hits),
            "read at stop": 100 * run.get("stop_index", np.nan) / len(hits),
            "recall at stop": 100 * run.get("stop_recall", np.nan),
        }


def iter_reviews(directory, cache_directory, batch_fraction):
    cache_directory.mkdir(parents=True, exist_ok=True)
    return (Review(path, cache_directory, batch_fraction) for path in sorted(directory.glob("*.parquet")))


def print_table(table):
    print(pd.concat([table, table.mean().to_frame("mean").T]).round(4).to_string(), end="\n\n")


reviews_argument = click.argument("directory", metavar="REVIEWS", type=Path)
peer_option = click.option("--peer-python", required=True, help="The interpreter of an environment with asreview.")
cache_option = click.option("--cache", "cache_directory", type=Path, default="outputs/screening_benchmark")
seeds_option = click.option("--seeds", "seed_count", default=5)
batch_option = click.option("--batch-fraction", default=0.1, help="Of the records already read; 0 refits each time.")


@click.group(help=__doc__)
def main():
    pass


@main.command("compare")
@reviews_argument
@peer_option
@cache_option
@seeds_option
@batch_option
def compare_with_peer(directory, peer_python, cache_directory, seed_count, batch_fraction):
    """Print the metrics of the defaults, u4 and u5, with the same priors and refit schedule."""
    rows = []
    for review in iter_reviews(directory, cache_directory, batch_fraction):
        rows += [review.run_taxograph(DEFAULTS, seed) | {"model": "taxograph"} for seed in range(seed_count)]
        for name in PEER_NAMES:
            rows += [row | {"model": name} for row in review.run_peer(peer_python, name, seed_count)]
    table = pd.DataFrame(rows)
    print_table(table.pivot_table(["loss", "wss95", "title-only include at"], "review", "model"))
    runs = table[table["model"] == "taxograph"]
    print_table(runs.groupby("review").agg({"read at stop": "mean", "recall at stop": "min"}))
    print(f"Recall at the stop is at least 95% in {(runs['recall at stop'] >= 95).sum()} of {len(runs)} runs.")


@main.command("select")
@reviews_argument
@cache_option
@seeds_option
@batch_option
def select_hyperparameters(directory, cache_directory, seed_count, batch_fraction):
    """Print the metrics of each review under the candidate with the lowest mean loss on the other reviews."""
    rows = [
        review.run_taxograph(hyperparameters, seed) | {"candidate": name}
        for review in iter_reviews(directory, cache_directory, batch_fraction)
        for name, hyperparameters in CANDIDATES.items()
        for seed in range(seed_count)
    ]
    means = pd.DataFrame(rows).groupby(["review", "candidate"])[["loss", "wss95"]].mean()
    print(means.groupby("candidate").mean().round(4), end="\n\n")
    losses = means["loss"].unstack()
    print_table(means.loc[[(name, losses.drop(name).mean().idxmin()) for name in losses.index]])


@main.command("time")
@reviews_argument
@peer_option
def time_answers(directory, peer_python):
    """Print the time of an answer, the refit and the new ranking. The records are a sample of all reviews."""
    records = pd.concat(map(pd.read_parquet, sorted(directory.glob("*.parquet"))), ignore_index=True).fillna("")
    for record_count in (2000, 20_000):
        # 100 records stay unread, so that there is something to rank after the last answer.
        corpus = sort_by_content_hash(records)[: max(record_count, 2100)]
        corpus.loc[::10, "label"] = "include"  # ranked reading finds more includes than a random sample
        feature_store = FeatureStore(corpus)
        arguments = [{"answer_count": count, "repeat_count": TIMED_ANSWER_COUNT} for count in (100, 2000)]
        for item, peer_seconds in zip(arguments, call_peer(peer_python, "time", corpus, arguments), strict=True):
            seconds = statistics.mean(measure_answers(feature_store, corpus["label"], item["answer_count"]))
            print(
                f"{len(corpus):,} records, {item['answer_count']:,} answers: {1000 * seconds:.1f} ms; "
                f"ASReview: {1000 * peer_seconds:.1f} ms; ratio {seconds / peer_seconds:.2f}",
                flush=True,
            )


def measure_answers(feature_store, labels, answer_count):
    """Yield the CPU seconds of each of the last answers up to `answer_count`, each followed by a complete ranking."""
    first_row = answer_count - TIMED_ANSWER_COUNT
    learner = ScreeningLearner(feature_store, LabelMatrix.from_strings(labels.where(labels.index < first_row, "")))
    for row in range(first_row, answer_count):
        start_time = time.process_time()
        learner.set_label(row, labels[row])
        learner.select_next(len(labels))
        yield time.process_time() - start_time


if __name__ == "__main__":
    main()
