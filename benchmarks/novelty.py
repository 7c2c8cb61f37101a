"""How well `novelty` and `out_of_taxonomy` detect withheld classes, and texts from another corpus.

Each draw withholds a quarter of the classes, trains on labels of the others, and scores the test partition.

python benchmarks/novelty.py ohsumed --foreign r52 --labels 300 --labels 0 --set features.encoder=minilm
"""

import logging

import click
import numpy as np
from samples import load_sample, select_documents, train_on_labels
from sklearn.metrics import roc_auc_score
from tabulate import tabulate

from taxograph.config.overrides import parse_assignments
from taxograph.config.schema import parse_config
from taxograph.feature_store import FeatureStore

WITHHELD_FRACTION = 0.25
FOREIGN_DOCUMENT_COUNT = 300
VALIDATION_FRACTION = 0.3
COLUMNS = ["softmax AUROC", "novelty AUROC", "flagged: known %", "withheld %", "foreign %"]


def split_by_id(sample, is_test):
    """Return the training partition, and a mask of its documents with the highest integer ids."""
    sample = select_documents(sample, np.flatnonzero(~is_test))
    ids = sample.corpus["id"].astype(int).to_numpy()
    return sample, ids > np.quantile(ids, 1 - VALIDATION_FRACTION)


def draw_labeled_rows(labels, is_test, label_count, seed):
    """Return the rows to label, and a mask of the documents of withheld classes."""
    rng = np.random.default_rng(seed)
    class_count = len(labels.class_names)
    withheld_classes = rng.choice(class_count, round(WITHHELD_FRACTION * class_count), replace=False)
    is_withheld = np.isin(labels.get_class_indices(), withheld_classes)
    return np.sort(rng.permutation(np.flatnonzero(~is_test & ~is_withheld))[: label_count or None]), is_withheld


def score_predictor(predictor, test_corpus, is_withheld, foreign_corpus):
    """Return the values of `COLUMNS`."""
    predictions = predictor.predict_corpus(test_corpus)
    is_flagged = (predictions["status"] == "out_of_taxonomy").to_numpy()
    is_foreign_flagged = predictor.predict_corpus(foreign_corpus)["status"] == "out_of_taxonomy"
    confidences = predictor.model.compute_probabilities(test_corpus).max(axis=1)
    aurocs = [roc_auc_score(is_withheld, scores) for scores in (-confidences, predictions["novelty"])]
    flagged_fractions = [is_flagged[~is_withheld].mean(), is_flagged[is_withheld].mean(), is_foreign_flagged.mean()]
    return 100 * np.array(aurocs + flagged_fractions)


@click.command()
@click.argument("dataset")
@click.option("--foreign", "foreign_dataset", required=True, help="The dataset of the foreign texts.")
@click.option("--labels", "label_counts", multiple=True, default=[0], help="The number of labels; 0 is all.")
@click.option("--draws", "draw_count", default=4)
@click.option("--first-seed", default=0)
@click.option("--train-size", type=int)
@click.option("--test-size", type=int)
@click.option("--labeled-only", is_flag=True, help="Train without the unlabeled documents, which include the test set.")
@click.option("--drift", is_flag=True, help="Score the latest training documents instead. For r52: ids in date order.")
@click.option("--model", "model_name", default="fusion")
@click.option("--set", "assignments", multiple=True, metavar="KEY=VALUE")
def main(
    dataset, foreign_dataset, label_counts, draw_count, first_seed, labeled_only, model_name, assignments, **options
):
    logging.disable(logging.WARNING)
    config = parse_config(parse_assignments(assignments))
    sample, is_test = load_sample(dataset, config, options["train_size"], options["test_size"])
    if options["drift"]:
        sample, is_test = split_by_id(sample, is_test)
    foreign_sample, _ = load_sample(foreign_dataset, config, FOREIGN_DOCUMENT_COUNT, 0)
    feature_store = FeatureStore(sample.corpus, config)
    table = []
    for label_count in label_counts:
        results = []
        for seed in range(first_seed, first_seed + draw_count):
            rows, is_withheld = draw_labeled_rows(sample.labels, is_test, label_count, seed)
            if labeled_only:
                predictor = train_on_labels(select_documents(sample, rows), np.arange(len(rows)), model_name, config)
            else:
                predictor = train_on_labels(sample, rows, model_name, config, feature_store)
            test_corpus = sample.corpus[is_test]
            results.append(score_predictor(predictor, test_corpus, is_withheld[is_test], foreign_sample.corpus))
        table.append([label_count or "all", *np.mean(results, axis=0)])
    click.echo(tabulate(table, [f"{dataset} labels", *COLUMNS], floatfmt=".1f"))


if __name__ == "__main__":
    main()
