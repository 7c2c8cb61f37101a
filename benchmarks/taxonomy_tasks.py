"""Fusion's F1 scores on multi-label and hierarchical corpora, with the default settings.

python benchmarks/taxonomy_tasks.py reuters90.parquet hallmarks_of_cancer.parquet --encoder minilm
python benchmarks/taxonomy_tasks.py wos46985.parquet --encoder none

A file has the columns `id`, `text`, `split` (train, val or test), optionally `title`, and either `labels` (a list) or
`label` (a path such as `Domain > Area`). Only the labels of the train partition reach the model.
"""

import time
from pathlib import Path

import click
import numpy as np
import pandas as pd
from sklearn.metrics import f1_score
from sklearn.preprocessing import MultiLabelBinarizer
from tabulate import tabulate

from taxograph import FusionClassifier, Taxonomy
from taxograph.corpus.sources import load_corpus
from taxograph.models.label_encoding import decode_label_lists

LEXICAL_PARAMS = {"fusion.parts": ["words", "characters", "classes"], "fusion.graphs": ["text"]}


def add_ancestors(labels):
    """Return the paths of `labels` and of their ancestors."""
    paths = map(Taxonomy().get_label_path, labels)
    return {path[:depth] for path in paths for depth in range(1, len(path) + 1)}


def compute_f1_scores(expected, predicted):
    """Return micro-F1 and macro-F1 in percent, over each label and its ancestors."""
    node_sets = [add_ancestors(labels) for labels in [*expected, *predicted]]
    indicator = MultiLabelBinarizer(sparse_output=True).fit_transform(node_sets)
    true_indicator = indicator[: len(expected)]
    predicted_indicator = indicator[len(expected) :]
    return [100 * f1_score(true_indicator, predicted_indicator, average=average) for average in ("micro", "macro")]


@click.command()
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--encoder", default="mpnet", help="A value of features.encoder, or none.")
@click.option("--test", "scores_test", is_flag=True, help="Also score the test partition.")
def main(paths, encoder, scores_test):
    params = LEXICAL_PARAMS if encoder == "none" else {"features.encoder": encoder}
    for path in paths:
        table = pd.read_parquet(path)
        label_lists = table["labels"].map(list) if "labels" in table else table["label"].map(lambda label: [label])
        corpus = load_corpus(table.filter(["id", "title", "text"]))
        start = time.process_time()
        model = FusionClassifier(params=params).fit(corpus, label_lists.where(table["split"] == "train"))
        cpu_seconds = time.process_time() - start

        probabilities = model.compute_out_of_fold_probabilities(corpus)
        predictions = {"classes": model.select_labels(probabilities)}
        if model.hierarchy_.branch_names:
            predictions["with branches"] = model.select_hierarchical_labels(probabilities)
        rows = []
        for partition, partition_table in table.groupby("split"):
            if partition == "test" and not scores_test:
                continue
            expected = label_lists[partition_table.index]
            for name, labels in predictions.items():
                class_names = np.array(labels.class_names, object)
                predicted = decode_label_lists(labels.select_rows(partition_table.index), class_names)
                partition_name = "train, out of fold" if partition == "train" else partition
                rows.append([partition_name, name, *compute_f1_scores(expected, predicted)])
        print(tabulate(rows, [path.stem, "predictions", "micro-F1", "macro-F1"], floatfmt=".2f"))
        print(f"encoder: {encoder}; CPU seconds to fit: {cpu_seconds:.0f}\n", flush=True)


if __name__ == "__main__":
    main()
