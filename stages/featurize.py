"""Compute the baseline features (TF-IDF and categories) and the sentence embeddings."""

import common

from taxograph.config.schema import Config
from taxograph.corpus.schema import load_table
from taxograph.feature_store import FeatureStore, save_features
from taxograph.pipeline.runtime import paths


def compute_features(config: Config) -> None:
    feature_store = FeatureStore(load_table(paths.DOCUMENTS_PATH), config)
    save_features(feature_store, paths.DERIVED_DIRECTORY)


common.run_stage(compute_features)
