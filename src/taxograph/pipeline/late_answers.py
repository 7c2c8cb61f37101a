"""Detection of answers that were stored after the `label` stage read them.

DVC hashes a stage's dependencies after its command has exited. It would therefore count an answer that was stored in
between as applied, and never rerun the stage for it.
"""

import secrets
from pathlib import Path

from taxograph.config.schema import Config
from taxograph.corpus.datasets import DATASETS
from taxograph.corpus.label_store.location import ANSWERS_DIRECTORY
from taxograph.corpus.labels import LabeledCorpus, apply_labels
from taxograph.corpus.schema import load_table
from taxograph.pipeline.runtime.paths import SOURCE_PATH
from taxograph.utils.exceptions import InputError
from taxograph.utils.filesystem import write_text

# A file in a dependency of the `label` stage. New content makes DVC rerun the stage.
INVALIDATION_PATH = Path(ANSWERS_DIRECTORY) / ".invalidation"


def mark_outdated_labels(labeled_corpus: LabeledCorpus, config: Config) -> bool:
    """Invalidate the `label` stage and return True if its output `labeled_corpus` lacks a current answer."""
    dataset_name = config.data.source if config.data.source in DATASETS else None
    try:
        current_labels = apply_labels(load_table(SOURCE_PATH), config, dataset_name).labels
        is_outdated = current_labels.to_rows() != labeled_corpus.labels.to_rows()
    except InputError:
        is_outdated = True  # The `label` stage reports the invalid answer.
    if is_outdated:
        write_text(INVALIDATION_PATH, secrets.token_hex())
    return is_outdated
