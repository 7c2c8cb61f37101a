"""The error of the approximations for large corpora, relative to the exact methods.

python benchmarks/approximations.py recall DATA... --set features.encoder=minilm
python benchmarks/approximations.py fusion DATA --set features.encoder=minilm
"""

import contextlib
from unittest import mock

import click
import numpy as np
import pandas as pd
from stubs import make_corpus_of_size

from taxograph import compare, load_corpus
from taxograph.config.overrides import parse_assignments
from taxograph.config.schema import parse_config
from taxograph.corpus.readers import as_corpus
from taxograph.feature_store import FeatureStore
from taxograph.features import approximate_neighbors, views
from taxograph.features.neighbors import find_nearest_neighbors
from taxograph.models.fusion import kernel_ridge, kernels

NEIGHBOR_COUNT = 10
MAX_QUERY_COUNT = 1000
TIE_TOLERANCE = 1e-5
TRAIN_FRACTION = 0.6
VIEW_BY_SEARCH = {"embeddings": "embedding", "words": "words", "jaccard": "words"}

# Each threshold is (module, constant, ratio to the label count). The ratios are those at about 40,000 labels.
SINGLE_BLOCK = [(kernel_ridge, "MAX_BLOCK_SIZE", 2)]
BLOCKS = [(kernel_ridge, "MAX_BLOCK_SIZE", 0.3)]
LANDMARKS = [(kernels, "MAX_BASIS_SIZE", 0.4), (kernels, "LANDMARK_COUNT", 0.2)]
SAMPLED_VOCABULARY = [(views, "MAX_VOCABULARY_SAMPLE_SIZE", 0.75)]
NEIGHBOR_INDEX = [(approximate_neighbors, "MAX_EXACT_SEARCH_SIZE", 0.75)]
THRESHOLDS_BY_VARIANT = {
    "exact": SINGLE_BLOCK,
    "blocks": BLOCKS,
    "landmarks": SINGLE_BLOCK + LANDMARKS,
    "all": BLOCKS + LANDMARKS + SAMPLED_VOCABULARY + NEIGHBOR_INDEX,
}

add_set_option = click.option("--set", "assignments", multiple=True, metavar="KEY=VALUE")


@click.group()
def main():
    """Measure the error of the approximations for large corpora."""


@main.command("recall")
@click.argument("datasets", nargs=-1, required=True)
@click.option("--size", type=int, help="The total number of documents to sample or splice.")
@click.option("--search", "searches", multiple=True, type=click.Choice(VIEW_BY_SEARCH), default=list(VIEW_BY_SEARCH))
@add_set_option
def measure_recall(datasets, size, searches, assignments):
    """Measure the index's recall at 10 for a sample of queries, on the union of DATASETS."""
    corpora = [load_corpus(dataset) for dataset in datasets]
    if size:
        corpora = [make_corpus_of_size(corpus, size // len(corpora)) for corpus in corpora]
    corpus = as_corpus(pd.concat(corpora)[["title", "text"]].drop_duplicates())
    feature_store = FeatureStore(corpus, parse_config(parse_assignments(assignments)))
    query_indices = np.random.default_rng(0).choice(len(corpus), min(MAX_QUERY_COUNT, len(corpus)), replace=False)
    for search in searches:
        vectors = feature_store.get_view(VIEW_BY_SEARCH[search]).vectors
        jaccard = search == "jaccard"
        knn_graph = approximate_neighbors.build_approximate_knn_graph(vectors, NEIGHBOR_COUNT, jaccard=jaccard)
        approximate = knn_graph[query_indices]
        exact = find_nearest_neighbors(
            vectors[query_indices], vectors, NEIGHBOR_COUNT, excluded_indices=query_indices, jaccard=jaccard
        )
        # A neighbor that ties with the least similar exact neighbor counts as correct.
        min_similarities = np.repeat(exact.min(axis=1, explicit=True).toarray(), np.diff(approximate.indptr))
        recall = (approximate.data >= min_similarities - TIE_TOLERANCE).sum() / exact.nnz
        similarity_ratio = approximate.sum() / exact.sum()
        click.echo(f"{len(corpus):,} documents, {search}: recall {recall:.1%}, similarity ratio {similarity_ratio:.1%}")


@main.command("fusion")
@click.argument("data")
@add_set_option
def measure_fusion_accuracy(data, assignments):
    """Measure fusion's accuracy on one split, with thresholds scaled to enable each approximation."""
    params = {"split.seeds": 1} | parse_assignments(assignments)
    corpus = load_corpus(data)
    label_count = TRAIN_FRACTION * len(corpus)
    for variant, thresholds in THRESHOLDS_BY_VARIANT.items():
        with contextlib.ExitStack() as patches:
            for module, constant, ratio in thresholds:
                patches.enter_context(mock.patch.object(module, constant, int(ratio * label_count)))
            scores = compare(corpus, "fusion", params).summary()["fusion"]
        click.echo(f"{variant}: test {scores['accuracy']:.2f}, validation {scores['validation_accuracy']:.2f}")


if __name__ == "__main__":
    main()
