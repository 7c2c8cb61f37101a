"""The precision and the share of `accepted` predictions, over random splits.

Each split labels random documents, trains with the others as unlabeled documents, and scores those.

python benchmarks/acceptance.py ohsumed --labels 2000 --set features.encoder=minilm
"""

import logging

import click
import numpy as np
from samples import load_sample, train_on_labels
from tabulate import tabulate

from taxograph.config.overrides import parse_assignments
from taxograph.config.schema import parse_config
from taxograph.feature_store import FeatureStore

COLUMNS = ["seed", "accuracy %", "accepted %", "precision %"]


def score_split(sample, label_count, seed, model_name, feature_store):
    """Return the values of `COLUMNS`. The precision is NaN if nothing is accepted."""
    config = feature_store.config
    labeled_rows, test_rows = np.split(np.random.default_rng(seed).permutation(len(sample.corpus)), [label_count])
    predictor = train_on_labels(sample, labeled_rows, model_name, config, feature_store)
    predictions = predictor.predict_corpus(sample.corpus.iloc[test_rows], config)
    is_correct = predictions["labels"] == sample.labels.to_strings()[test_rows]
    is_accepted = predictions["status"] == "accepted"
    return [seed, 100 * is_correct.mean(), 100 * is_accepted.mean(), 100 * is_correct[is_accepted].mean()]


@click.command()
@click.argument("dataset")
@click.option("--labels", "label_count", type=int, required=True)
@click.option("--splits", "split_count", default=10)
@click.option("--train-size", type=int)
@click.option("--test-size", type=int)
@click.option("--model", "model_name", default="fusion")
@click.option("--set", "assignments", multiple=True, metavar="KEY=VALUE")
def main(dataset, label_count, split_count, model_name, assignments, **sizes):
    logging.disable(logging.WARNING)
    config = parse_config(parse_assignments(assignments))
    sample, _ = load_sample(dataset, config, **sizes)
    feature_store = FeatureStore(sample.corpus, config)
    table = np.array([score_split(sample, label_count, seed, model_name, feature_store) for seed in range(split_count)])
    click.echo(tabulate(table, COLUMNS, floatfmt=[".0f", ".1f", ".1f", ".1f"]))
    _, _, accepted_shares, precisions = table.T
    click.echo(
        f"{dataset}: {accepted_shares.mean():.1f}% accepted. Of {split_count} splits, "
        f"{(precisions >= 100 * config.predict.target_precision).sum()} meet the target, "
        f"and {np.isnan(precisions).sum()} accept nothing."
    )


if __name__ == "__main__":
    main()
