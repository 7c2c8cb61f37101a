"""Fit fusion on each split, then refit it on all labels and save the model."""

import common

from taxograph.config.schema import Config
from taxograph.corpus.label_matrix import LabelSource
from taxograph.corpus.splits import make_reserved_folds
from taxograph.evaluation.runner import run_models, save_split_predictions
from taxograph.inference.predictor import Filer
from taxograph.pipeline.runtime import paths, stage_io
from taxograph.pipeline.runtime.model_list import get_model_names
from taxograph.pipeline.runtime.output_backups import back_up_modified_model


def train_fusion(config: Config) -> None:
    feature_store = stage_io.load_feature_store(config)
    labeled_corpus = stage_io.load_labeled_corpus()
    model_names = get_model_names(config, "fusion")
    predictions = run_models(model_names, feature_store, stage_io.load_splits(), config, labeled_corpus.taxonomy)
    save_split_predictions(predictions, paths.get_split_predictions_path("fusion"))

    is_reviewed = config.data.task != "screening" and LabelSource.REVIEW in labeled_corpus.labels.sources
    folds = make_reserved_folds(labeled_corpus) if is_reviewed else []
    reserved_predictions = run_models(["fusion"], feature_store, folds, config, labeled_corpus.taxonomy)
    save_split_predictions(reserved_predictions, paths.RESERVED_PREDICTIONS_PATH)

    # The model directory records its config, which must contain only params that this stage declares.
    model_config = config.select_keys("fusion", "lm", "data.columns", "data.task")
    predictor = Filer.fit(labeled_corpus, "fusion", model_config, feature_store)
    back_up_modified_model(paths.MODEL_DIRECTORY)
    predictor.save(paths.MODEL_DIRECTORY)


common.run_stage(train_fusion)
