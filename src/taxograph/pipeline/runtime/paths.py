"""The paths of the pipeline's files, relative to the project directory."""

from pathlib import Path

PARAMS_PATH = Path("params.yaml")
PIPELINE_PATH = Path("dvc.yaml")
LOCK_PATH = Path("dvc.lock")

DERIVED_DIRECTORY = Path("data/derived")
SOURCE_PATH = DERIVED_DIRECTORY / "source.parquet"  # source order, source labels
DOCUMENTS_PATH = DERIVED_DIRECTORY / "documents.parquet"  # canonical order, no labels
LABELED_CORPUS_PATH = DERIVED_DIRECTORY / "labelled.parquet"  # canonical order, final labels
SPLITS_PATH = DERIVED_DIRECTORY / "splits.safetensors"  # contains no test label
TAXONOMY_PATH = DERIVED_DIRECTORY / "taxonomy.safetensors"
PREVIOUS_CLASSES_PATH = DERIVED_DIRECTORY / "previous_classes.parquet"  # not an output of a stage
RESERVED_PREDICTIONS_PATH = DERIVED_DIRECTORY / "predictions/reserved.safetensors"  # empty before the first review
SCREENING_PATH = DERIVED_DIRECTORY / "screening.json"  # null unless data.task is screening

METRICS_DIRECTORY = Path("metrics")
MODEL_DIRECTORY = Path("outputs/model")
PREDICTION_TABLE_PATH = Path("outputs/filings.csv")
CLASS_CHANGES_PATH = Path("outputs/changes.csv")
REPORT_DIRECTORY = Path("outputs/report")


def get_split_predictions_path(family: str, graph_type: str | None = None) -> Path:
    """Return the path of the per-split predictions of a model family. GNNs have one file per `graph_type`."""
    stem = f"{family}@{graph_type}" if graph_type else family
    return DERIVED_DIRECTORY / "predictions" / f"{stem}.safetensors"
