"""The CPU time of the incremental learner, from an answer to the next question.

    python benchmarks/incremental_learner.py DATA

DATA needs at least --documents labeled documents. The cost does not depend on the values of the embeddings, so random
vectors of mpnet's width replace them.
"""

import resource
import time

import click
import numpy as np

from taxograph.active_learning.incremental import IncrementalLearner
from taxograph.corpus.sources import load_collection
from taxograph.feature_store import EMBEDDINGS_KEY, FeatureStore
from taxograph.features.embeddings import Embeddings
from taxograph.features.encoder import Encoder, normalize_rows

EMBEDDING_WIDTH = 768
TIMED_ANSWER_COUNT = 40


def measure_seconds(function):
    start_time = time.process_time()
    function()
    return time.process_time() - start_time


@click.command(help=__doc__)
@click.argument("data")
@click.option("--documents", "document_count", default=20_000)
@click.option("--labels", "label_count", default=2000)
def main(data, document_count, label_count):
    collection = load_collection(data)
    true_labels = collection.labels.select_rows(slice(document_count))
    class_names = true_labels.to_strings()
    labels = true_labels.hide_rows(np.arange(document_count) >= label_count)
    parts = ["words", "characters", "embedding", "title", "metadata"]
    store = FeatureStore(collection.corpus[:document_count], {"fusion.parts": parts})
    vectors = normalize_rows(np.random.default_rng(0).standard_normal((document_count, EMBEDDING_WIDTH), np.float32))
    store.get_or_compute(EMBEDDINGS_KEY, lambda: Embeddings(vectors, vectors, Encoder("random", "", None, 0, "auto")))
    print(f"features and first fit: {measure_seconds(lambda: IncrementalLearner(store, labels)):.1f} s")

    for use_embeddings in (False, True):
        start_time = time.process_time()
        learner = IncrementalLearner(store, labels, use_embeddings=use_embeddings)
        row, _ = learner.select_question()
        start_seconds = time.process_time() - start_time
        durations = []
        for _ in range(TIMED_ANSWER_COUNT):
            start_time = time.process_time()
            learner.set_label(row, class_names[row])
            update_time = time.process_time()
            row, _ = learner.select_question()
            durations.append([update_time - start_time, time.process_time() - update_time])
        update_ms, selection_ms = 1000 * np.median(durations, axis=0)
        print(
            f"{use_embeddings=}: start {start_seconds:.1f} s, update {update_ms:.0f} ms, selection {selection_ms:.0f} "
            f"ms (medians), rebalancing {measure_seconds(learner.update_class_weights):.1f} s",
            flush=True,
        )
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB")


if __name__ == "__main__":
    main()
