"""Loading of the results that a project's pipeline has written."""

import json
from dataclasses import replace
from pathlib import Path

import pandas as pd

from taxograph.config.model_spec import GRAPH_TYPES, MODEL_FAMILIES
from taxograph.config.schema import Config
from taxograph.config.sections import DataConfig
from taxograph.corpus.labels import LabeledCorpus
from taxograph.corpus.schema import load_table
from taxograph.evaluation.artifacts import EvaluationArtifacts
from taxograph.evaluation.runner import load_split_predictions
from taxograph.evaluation.saved_model_accuracy import SavedModelAccuracy, score_reserved_folds
from taxograph.graphs.registry import find_missing_column
from taxograph.pipeline.runtime import paths, stage_io
from taxograph.pipeline.runtime.project_config import PROJECT_SECTION, read_params_file
from taxograph.utils.exceptions import InputError
lazy from taxograph.corpus.table_io import read_sheet
lazy from taxograph.report.contents import Contents
lazy from taxograph.report.loading import build_contents

SAMPLE_NOTICE = "This is the fictional, model-written sample: its scores show that the code runs, and are not results."


def check_pipeline_outputs() -> None:
    """Raise InputError if the pipeline has not run, or has not run since an upgrade changed the code that reads it."""
    if not paths.LABELED_CORPUS_PATH.exists() or not paths.LOCK_PATH.exists():
        raise InputError("The pipeline has not run here. Run `dvc repro` first, or specify DATA.")
    project_section = read_params_file().get(PROJECT_SECTION)
    if project_section and project_section["code"]["evaluate"] not in paths.LOCK_PATH.read_text(encoding="utf-8"):
        raise InputError("The pipeline has not completed with the installed Taxograph. Run `dvc repro` first.")


def load_artifacts(config: Config) -> EvaluationArtifacts:
    """Load the labeled corpus, the splits, the graphs and all predictions, including those of the audit's controls."""
    # The paths are derived from the config, because DVC keeps the outputs of a graph type removed from the list.
    graph_types = dict.fromkeys(config.models.gnn_graphs)
    prediction_paths = [paths.get_split_predictions_path("gnn", graph_type) for graph_type in graph_types]
    prediction_paths += [paths.get_split_predictions_path(family) for family in MODEL_FAMILIES if family != "gnn"]
    predictions = [item for path in prediction_paths for item in load_split_predictions(path)]

    feature_store = stage_io.load_feature_store(config)
    graphs = {
        graph_type: feature_store.get_graph(graph_type)
        for graph_type in GRAPH_TYPES
        if not find_missing_column(graph_type, feature_store.corpus)
    }
    return EvaluationArtifacts(stage_io.load_labeled_corpus(), stage_io.load_splits(), graphs, predictions)


def load_saved_model_accuracy(labeled_corpus: LabeledCorpus) -> SavedModelAccuracy | None:
    """Return the estimate for `outputs/model`, or None if the project has no review or too few reserved labels."""
    predictions = load_split_predictions(paths.RESERVED_PREDICTIONS_PATH)
    return score_reserved_folds(predictions, labeled_corpus) if predictions else None


def read_prediction_table(path: Path) -> pd.DataFrame:
    """Read the `predict` stage's table. The confidences are floats, and NaN for a document without a prediction."""
    table = read_sheet(path)
    confidence_columns = [column for column in table.columns if column.startswith("confidence")]
    return table.assign(**{column: pd.to_numeric(table[column], errors="coerce") for column in confidence_columns})


def load_project_contents(config: Config) -> Contents:
    """Load the contents of the report from the pipeline's outputs."""
    file_order_ids = load_table(paths.SOURCE_PATH)["id"].tolist()
    artifacts = load_artifacts(config)
    contents = build_contents(artifacts, file_order_ids, config)
    prediction_table = read_prediction_table(paths.PREDICTION_TABLE_PATH)
    notes = get_sample_notices(config) + contents.notes
    if saved_model := load_saved_model_accuracy(artifacts.labeled_corpus):
        notes.append(saved_model.format_sentence())
    screening = json.loads(paths.SCREENING_PATH.read_bytes()) if paths.SCREENING_PATH.exists() else None
    return replace(contents, filings=prediction_table, notes=notes, screening=screening)


def get_sample_notices(config: Config) -> list[str]:
    """Return `[SAMPLE_NOTICE]` if `data.source` and `data.path` select the bundled sample, and otherwise `[]`."""
    defaults = DataConfig()
    if config.data.source == defaults.source and config.data.path == defaults.path:
        return [SAMPLE_NOTICE]
    return []
