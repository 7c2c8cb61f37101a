"""Saving and loading of the intermediate files that stages pass to each other."""

import json

import pandas as pd

from taxograph.config.schema import Config
from taxograph.corpus.label_matrix import LabelMatrix
from taxograph.corpus.schema import load_table, save_table
from taxograph.corpus.splits import Split
from taxograph.corpus.taxonomy import Taxonomy
from taxograph.pipeline.runtime import paths
from taxograph.serialization.state_codec import load_state, save_state
lazy from taxograph.corpus.labels import LabeledCorpus
lazy from taxograph.feature_store import FeatureStore

LABEL_SOURCE_COLUMN = "label_source"
# JSON, because the `label` column shows neither "fits no class" nor whether a semicolon is part of a name.
LABEL_CLASSES_COLUMN = "label_classes"


def save_labeled_corpus(labeled_corpus: LabeledCorpus) -> None:
    """Write the corpus with its labels and their sources, and the taxonomy."""
    table = labeled_corpus.corpus.assign(**{LABEL_SOURCE_COLUMN: labeled_corpus.labels.sources})
    table[LABEL_CLASSES_COLUMN] = [json.dumps(row) for row in labeled_corpus.labels.to_rows()]
    save_table(table, paths.LABELED_CORPUS_PATH)
    save_state(labeled_corpus.taxonomy.to_state(), paths.TAXONOMY_PATH)


def load_labeled_corpus() -> LabeledCorpus:
    """Read the files that `save_labeled_corpus` wrote."""
    corpus, labels = load_corpus_and_labels()
    return LabeledCorpus(corpus, load_taxonomy(), labels)


def load_corpus_and_labels() -> tuple[pd.DataFrame, LabelMatrix]:
    """Read the corpus and its labels, for a stage that does not depend on the taxonomy file."""
    corpus = load_table(paths.LABELED_CORPUS_PATH)
    sources = corpus.pop(LABEL_SOURCE_COLUMN).to_numpy()
    rows = [json.loads(cell) for cell in corpus.pop(LABEL_CLASSES_COLUMN).tolist()]
    return corpus, LabelMatrix.from_rows(rows, sources)


def load_taxonomy() -> Taxonomy:
    """Read the taxonomy that `save_labeled_corpus` wrote."""
    return Taxonomy.from_state(load_state(paths.TAXONOMY_PATH))


def save_splits(splits: list[Split]) -> None:
    """Write the partitions of each split, and its training and validation labels."""
    save_state([split.to_state() for split in splits], paths.SPLITS_PATH)


def load_splits() -> list[Split]:
    """Read the file that `save_splits` wrote."""
    return [Split.from_state(state) for state in load_state(paths.SPLITS_PATH)]


def load_feature_store(config: Config) -> FeatureStore:
    """Return a store of the unlabeled documents that loads features and graphs from earlier stages' outputs."""
    return FeatureStore(load_table(paths.DOCUMENTS_PATH), config, paths.DERIVED_DIRECTORY)
