"""Accuracy and training time of fusion and SetFit, with the same encoder and the same splits of llm-surveys.

    python -m venv /tmp/setfit && /tmp/setfit/bin/pip install setfit
    python benchmarks/setfit_comparison.py --python /tmp/setfit/bin/python --encoder minilm

The time includes loading the encoder and training with an empty cache, and excludes imports and device
initialization. Fusion receives the class names without their descriptions.
"""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from unittest import mock

import click
import numpy as np
import pandas as pd

from taxograph import Taxonomy, make_model
from taxograph.config.schema import parse_config
from taxograph.corpus.schema import join_title_and_text
from taxograph.corpus.sources import load_collection
from taxograph.corpus.splits import make_splits
from taxograph.features.encoder import _load_model
from taxograph.features.pretrained import resolve_model_id

WORKER_PATH = Path(__file__).with_name("setfit_worker.py")


def run_fusion(labeled_corpus, split, config):
    """Fit fusion on the training partition. Returns the `seconds` and the `predicted` test labels."""
    corpus = labeled_corpus.corpus
    taxonomy = Taxonomy.from_names(labeled_corpus.taxonomy.names)
    with tempfile.TemporaryDirectory() as cache_directory, mock.patch.dict(os.environ, TAXOGRAPH_CACHE=cache_directory):
        _load_model.cache_clear()
        start_time = time.perf_counter()
        model = make_model("fusion", config, taxonomy=taxonomy).fit(corpus, split.labels.hide_rows(~split.train))
        seconds = time.perf_counter() - start_time
        return {"seconds": seconds, "predicted": model.predict(corpus[split.test])}


def run_setfit(labeled_corpus, split, config, interpreter, iteration_count):
    """Fit SetFit in a process of `interpreter`. The result has the same keys as that of `run_fusion`."""
    texts = np.array(join_title_and_text(labeled_corpus.corpus), dtype=object)
    job = {
        "model_id": resolve_model_id(config.features.encoder),
        "seed": split.seed,
        "iteration_count": iteration_count,
        "train_texts": list(texts[split.train]),
        "train_labels": list(split.labels.to_strings()[split.train]),
        "test_texts": list(texts[split.test]),
    }
    output = subprocess.check_output([interpreter, WORKER_PATH], input=json.dumps(job), text=True)
    return json.loads(output.splitlines()[-1])


@click.command()
@click.option("--python", "interpreter", required=True, help="The interpreter of an environment that has SetFit.")
@click.option("--encoder", default="minilm")
@click.option("--seeds", "seed_count", default=3)
@click.option("--iterations", "iteration_count", type=int, help="SetFit's num_iterations. The default is all pairs.")
def main(interpreter, encoder, seed_count, iteration_count):
    config = parse_config({"features.encoder": encoder, "split.seeds": seed_count})
    labeled_corpus = load_collection("llm-surveys")
    splits = make_splits(labeled_corpus, config)
    run_fusion(labeled_corpus, splits[0], config)  # Excludes imports from the measured times.
    rows = []
    for split in splits:
        expected_labels = labeled_corpus.labels.to_strings()[split.test]
        results = {
            "SetFit": run_setfit(labeled_corpus, split, config, interpreter, iteration_count),
            "fusion": run_fusion(labeled_corpus, split, config),
        }
        for model_name, result in results.items():
            accuracy = 100 * np.mean(np.array(result["predicted"]) == expected_labels)
            rows.append({"model": model_name, "seed": split.seed, "accuracy": accuracy, "seconds": result["seconds"]})
    table = pd.DataFrame(rows)
    means = table.groupby("model")[["accuracy", "seconds"]].mean()
    print(table.round(2).to_string(index=False), means.round(2), sep="\n\n")
    print(f"\nFusion trains {means['seconds']['SetFit'] / means['seconds']['fusion']:.0f} times as fast.")


if __name__ == "__main__":
    main()
