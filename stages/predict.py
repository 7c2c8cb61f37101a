"""Classify the unlabeled documents."""

import common

from taxograph.config.schema import Config
from taxograph.corpus.screening_labels import sort_by_relevance
from taxograph.corpus.table_io import write_sheet
from taxograph.inference.predictor import load
from taxograph.pipeline.runtime import paths, stage_io
from taxograph.pipeline.runtime.class_changes import record_class_changes
from taxograph.pipeline.runtime.output_backups import back_up_modified_file
from taxograph.utils.owned_outputs import write_owned_output


def predict_labels(config: Config) -> None:
    corpus, labels = stage_io.load_corpus_and_labels()
    predictor = load(paths.MODEL_DIRECTORY)
    predictions = predictor.predict_corpus(corpus[~labels.is_labeled], config)
    predictions = predictions.sort_values(["label", "confidence"], ascending=[True, False])
    if config.data.task == "screening":
        predictions = sort_by_relevance(predictions)
    back_up_modified_file(paths.PREDICTION_TABLE_PATH)
    with write_owned_output(paths.PREDICTION_TABLE_PATH) as temporary_path:
        write_sheet(predictions, temporary_path)
    print(f"{len(predictions):,} predictions written to {paths.PREDICTION_TABLE_PATH}")
    change_count = record_class_changes(predictions, predictor.model.is_multi_label_)
    if change_count is not None:
        print(f"{change_count:,} changed class since the previous run: see {paths.CLASS_CHANGES_PATH}")


common.run_stage(predict_labels)
