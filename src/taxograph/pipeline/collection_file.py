"""Adding documents and merging duplicates. Both are settings that apply at each load, so the source stays in use."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import pandas as pd

from taxograph.config.schema import Config
from taxograph.corpus.importing import FileImport, import_files
from taxograph.corpus.labels import apply_labels
from taxograph.corpus.merge import merge_corpora
from taxograph.corpus.readers import read_corpus
from taxograph.corpus.sources import get_dataset_name, load_source
from taxograph.pipeline.params_update import update_params_file
from taxograph.utils.exceptions import InputError
from taxograph.utils.filesystem import compute_file_checksum

DATA_DIRECTORY = Path("data")


def add_to_collection(config: Config, corpus: pd.DataFrame, input_path: Path) -> FileImport:
    """Merge `input_path` into the table `data.additions`, and return its effect on the current documents `corpus`.

    The table's name contains its checksum, so DVC detects the change in params.yaml. Earlier tables are retained,
    because earlier commits name them. A failure, such as a label that the taxonomy lacks, changes nothing.
    """
    incoming = read_corpus(input_path)
    if incoming.empty:
        raise InputError(f"There are no documents in {input_path}.")
    _, merge_result = merge_corpora(corpus, incoming, str(input_path), protected_row_count=len(corpus))
    previous_path = config.data.additions
    with tempfile.TemporaryDirectory(dir=DATA_DIRECTORY, prefix=".writing-") as directory:
        temporary_path = Path(directory) / "additions.parquet"
        if previous_path:
            shutil.copyfile(previous_path, temporary_path)
        [file_import] = import_files([str(input_path)], temporary_path).file_imports
        _load_validated_source(config.with_overrides({"data.additions": str(temporary_path)}))
        path = DATA_DIRECTORY / f"additions-{compute_file_checksum(temporary_path)[:12]}.parquet"
        temporary_path.replace(path)
    if path.as_posix() != previous_path:
        update_params_file({"data.additions": path.as_posix()})
    return replace(file_import, merge_result=merge_result)


def deduplicate_collection(config: Config) -> int:
    """Set `data.deduplicate`, and return the number of documents that remain. A failure changes nothing."""
    values = {"data.deduplicate": True}
    corpus = _load_validated_source(config.with_overrides(values))
    update_params_file(values)
    return len(corpus)


def _load_validated_source(config: Config) -> pd.DataFrame:
    corpus = load_source(config)
    apply_labels(corpus, config, get_dataset_name(config.data.source))
    return corpus
