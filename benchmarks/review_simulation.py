"""Simulate rounds of `review`, with a dataset's true labels as the answers.

    python benchmarks/review_simulation.py scores r52 -m svm
    python benchmarks/review_simulation.py efficiency ohsumed -m svm

The collection is a random 60% of the dataset. The other 40% are the untouched documents, which no review sees.
The published partitions are not used, because those of R52 differ in date and so in distribution.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np
import pandas as pd

from taxograph import load_corpus, review, train
from taxograph.config.overrides import parse_assignments
from taxograph.config.schema import parse_config
from taxograph.corpus.label_store import make_answer, open_label_store
from taxograph.corpus.sources import load_collection
from taxograph.corpus.splits import make_reserved_folds
from taxograph.evaluation.runner import run_models
from taxograph.evaluation.saved_model_accuracy import SavedModelAccuracy, score_reserved_folds
from taxograph.feature_store import FeatureStore
from taxograph.inference.predictor import Filer

COLLECTION_FRACTION = 0.6


class Simulation:
    """A collection in which `initial_count` random documents are labeled, with a label store in `directory`."""

    def __init__(self, corpus: pd.DataFrame, seed: int, initial_count: int, directory: Path, params: dict) -> None:
        shuffled = corpus.drop(columns="split").sample(frac=1, random_state=seed).reset_index(drop=True)
        collection_size = int(COLLECTION_FRACTION * len(shuffled))
        self.truth = shuffled[:collection_size]
        self.untouched = shuffled[collection_size:]
        self.collection = self.get_partly_labeled_collection(initial_count)
        sheet_path = directory / "labels.csv"
        sheet_path.write_text("id,label\n")
        self.store = open_label_store(sheet_path)
        self.params = params | {"data.labels": str(sheet_path)}
        self.config = parse_config(self.params)
        self.labeled_corpus = load_collection(self.collection, self.config)
        # As in the pipeline, every fit reuses the features.
        self.feature_store = FeatureStore(self.labeled_corpus.corpus, self.config)

    def estimate_accuracy(self, model_name: str) -> SavedModelAccuracy:
        """Return the estimate that the pipeline reports for the current labels."""
        folds = make_reserved_folds(self.labeled_corpus)
        predictions = run_models([model_name], self.feature_store, folds, self.config, self.labeled_corpus.taxonomy)
        return score_reserved_folds(predictions, self.labeled_corpus)

    def get_partly_labeled_collection(self, count: int) -> pd.DataFrame:
        """Return the collection with only its first `count` labels, which are a random sample."""
        return self.truth.assign(label=self.truth["label"].where(self.truth.index < count, ""))

    def compute_untouched_accuracy(self, filer) -> float:
        predicted = filer.model.predict(self.untouched.assign(label=""))
        return 100 * float(np.mean(predicted == self.untouched["label"].to_numpy()))

    def iter_rounds(self, model_name: str, round_count: int, round_size: int) -> Iterator[tuple[int, float]]:
        """Yield the label count and the saved model's accuracy on the untouched documents, then answer a review."""
        row_indices = pd.Series(self.truth.index, self.truth["id"])
        for round_index in range(round_count + 1):
            self.labeled_corpus = load_collection(self.collection, self.config)
            filer = Filer.fit(self.labeled_corpus, model_name, self.config, self.feature_store)
            yield self.labeled_corpus.labels.labeled_count, self.compute_untouched_accuracy(filer)
            if round_index < round_count:
                questions = review(filer, self.collection, self.params, count=round_size, doubts=0)
                self.store.append(
                    make_answer(self.truth, index, self.truth["label"][index], selection=selection)
                    for index, selection in zip(row_indices[questions["id"]], questions["selection"], strict=True)
                )


@click.command()
@click.argument("measurement", type=click.Choice(["scores", "efficiency"]))
@click.argument("dataset")
@click.option("--model", "-m", "model_name", default="fusion")
@click.option("--set", "-S", "assignments", multiple=True)
@click.option("--seeds", "seed_count", default=3)
@click.option("--initial", "initial_count", default=500, help="The number of random labels before the first round.")
@click.option("--rounds", "round_count", default=5)
@click.option("--round-size", default=200)
def main(measurement, dataset, model_name, assignments, seed_count, initial_count, round_count, round_size):
    """`scores` compares the reported accuracy with the true one; `efficiency` compares review with random labels."""
    corpus = load_corpus(dataset)
    params = parse_config(parse_assignments(assignments)).to_params()
    rows = []
    for seed in range(seed_count):
        with tempfile.TemporaryDirectory() as directory:
            simulation = Simulation(corpus, seed, initial_count, Path(directory), params)
            for labeled_count, accuracy in simulation.iter_rounds(model_name, round_count, round_size):
                row = {"seed": seed, "labels": labeled_count, "untouched": accuracy}
                if measurement == "scores":
                    estimate = simulation.estimate_accuracy(model_name)
                    row |= {"reported": estimate.accuracy, "low": estimate.low, "high": estimate.high}
                    row["covered"] = estimate.low <= accuracy <= estimate.high
                else:
                    filer = train(simulation.get_partly_labeled_collection(labeled_count), model_name, params)
                    row["untouched, random labels"] = simulation.compute_untouched_accuracy(filer)
                click.echo(row, err=True)
                rows.append(row)
    print(pd.DataFrame(rows).drop(columns="seed").groupby("labels").mean().round(2).to_string())


if __name__ == "__main__":
    main()
