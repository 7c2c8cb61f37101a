"""Record new answers, apply the labels and the taxonomy to the corpus, and compute the splits."""

import os
from pathlib import Path

import common

from taxograph.config.schema import Config
from taxograph.corpus.datasets import DATASETS
from taxograph.corpus.labels import apply_labels, record_labels
from taxograph.corpus.schema import load_table
from taxograph.corpus.splits import explain_missing_splits, filter_evaluable_splits, make_splits
from taxograph.pipeline.runtime import paths, stage_io


def prepare_labels(config: Config) -> None:
    dataset_name = config.data.source if config.data.source in DATASETS else None
    # A `--temp` or `--queue` experiment runs in a copy of the project, and must not modify a sheet outside it.
    is_temporary_copy = not Path(os.environ.get("DVC_ROOT", ".")).samefile(".")
    is_sheet_external = not Path(config.data.labels or ".").resolve().is_relative_to(Path.cwd())
    resolve_labels = apply_labels if is_temporary_copy and is_sheet_external else record_labels
    labeled_corpus = resolve_labels(load_table(paths.SOURCE_PATH), config, dataset_name)
    splits = make_splits(labeled_corpus, config)
    stage_io.save_labeled_corpus(labeled_corpus)
    stage_io.save_splits(splits)
    labels = labeled_corpus.labels
    print(f"{labels.labeled_count:,} labels in {len(labels.class_names):,} classes")
    if not filter_evaluable_splits(splits):
        print(f"No model can be scored. {explain_missing_splits(labeled_corpus)}")


common.run_stage(prepare_labels)
