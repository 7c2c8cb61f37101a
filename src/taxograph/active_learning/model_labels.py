"""The labels and classes of a saved model, in the terms of a taxonomy that may have changed since training."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from taxograph.config.schema import Config
from taxograph.corpus.label_cells import map_class_names
from taxograph.corpus.label_matrix import LabelMatrix
from taxograph.corpus.labels import LabeledCorpus, apply_labels
from taxograph.corpus.sources import Data, get_dataset_name, iter_corpus_chunks
from taxograph.inference.predictor import Filer


def load_current_labels(filer: Filer, data: Data, config: Config) -> tuple[LabeledCorpus, LabelMatrix]:
    """Load `data` with the column names used in training, unless `config` has `data.columns`.

    Returns
    -------
    collection : LabeledCorpus
        A document that is unlabeled in `data` and in `data.labels` has its training label.
    training_labels : LabelMatrix
        The label that `filer` was trained with, in the current class names, for each document of `collection`.
    """
    uses_training_columns = not config.data.columns
    reader_config = filer.model.config if uses_training_columns else config
    if config.data.task == "auto" and filer.model.config.data.task == "single_label":
        config = config.with_overrides({"data.task": "single_label"})
    [source] = iter_corpus_chunks(data, reader_config, None, optional_columns=uses_training_columns)
    collection = apply_labels(source, config, get_dataset_name(data), filer.model.taxonomy)
    # The index -1 selects the appended row, which marks an unlabeled document.
    example_rows = [*map_labels(filer.example_index.labels, collection).to_rows(), None]
    example_indices = filer.example_index.find_examples_by_content(collection.corpus)
    # The source is CORPUS even for a reviewed example: only the current labels sheet exempts a label from checking.
    training_labels = LabelMatrix.from_rows([example_rows[index] for index in example_indices])
    labels = collection.labels.replace_rows(~collection.labels.is_labeled, training_labels)
    corpus = collection.corpus.assign(label=pd.Series(labels.to_strings(), collection.corpus.index, dtype=str))
    return replace(collection, corpus=corpus, labels=labels), training_labels


def map_labels(labels: LabelMatrix, collection: LabeledCorpus) -> LabelMatrix:
    """Return `labels` in the class names of `collection`. A row whose classes were all removed is unlabeled."""
    new_names = map_class_names(labels.class_names, collection.taxonomy, collection.labels.class_names)
    name_by_old_name = dict(zip(labels.class_names, new_names, strict=True))
    rows = labels.to_rows()
    for index, row in enumerate(rows):
        if row:
            rows[index] = sorted({name_by_old_name[name] for name in row} - {""}) or None
    return LabelMatrix.from_rows(rows, labels.sources)


def map_probabilities(
    probabilities: np.ndarray, class_names: Sequence[str], collection: LabeledCorpus
) -> tuple[np.ndarray, list[str]]:
    """Return `probabilities` and their `class_names` in the classes of `collection`.

    The columns of merged classes are added, up to 1, and those of removed classes are dropped unless none remains.
    """
    new_names = map_class_names(class_names, collection.taxonomy, collection.labels.class_names)
    distinct_names = list(dict.fromkeys(filter(None, new_names)))
    if not distinct_names or distinct_names == list(class_names):
        return probabilities, list(class_names)
    mapping = np.array(new_names, object)[:, None] == np.array(distinct_names, object)
    return np.minimum(probabilities @ mapping, 1), distinct_names
