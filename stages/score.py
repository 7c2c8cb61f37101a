"""Fit the models of one family on each split. The inputs of this stage contain no test label."""

import common

from taxograph.config.schema import Config
from taxograph.evaluation.runner import run_models, save_split_predictions
from taxograph.pipeline.runtime import paths, stage_io
from taxograph.pipeline.runtime.model_list import get_model_names


def score_models(config: Config, family: str) -> None:
    model_names = get_model_names(config, family)
    feature_store = stage_io.load_feature_store(config)
    predictions = run_models(model_names, feature_store, stage_io.load_splits(), config, stage_io.load_taxonomy())
    save_split_predictions(predictions, paths.get_split_predictions_path(family))


common.run_stage(score_models)
