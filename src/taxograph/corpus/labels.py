"""Resolution of each document's label from the corpus table, the labels sheet and the taxonomy."""

import logging
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from taxograph.config.schema import Config
from taxograph.corpus.datasets import SURVEYS
from taxograph.corpus.label_cells import is_known_label, parse_label_cells, split_label_cell
from taxograph.corpus.label_matrix import LabelMatrix, LabelSource
from taxograph.corpus.label_store import Answer, Selection, open_label_store
from taxograph.corpus.label_store.reconciliation import Reconciliation
from taxograph.corpus.label_store.synchronization import synchronize_labels
from taxograph.corpus.schema import sort_by_content_hash
from taxograph.corpus.screening_labels import parse_screening_labels
from taxograph.corpus.taxonomy import SURVEY_TAXONOMY_PATH, Taxonomy

logger = logging.getLogger(__name__)

# The default taxonomy of `init` is ignored if it lacks more than this fraction of the labels.
MAX_UNKNOWN_LABEL_FRACTION = 0.5
SOURCE_BY_SELECTION: dict[Selection, LabelSource] = {
    "manual": LabelSource.SHEET,
    "model": LabelSource.REVIEW,
    "random": LabelSource.RANDOM_DRAW,
    "correction": LabelSource.CORRECTION,
}


@dataclass(frozen=True)
class LabeledCorpus:
    """A corpus with its resolved labels.

    Attributes
    ----------
    corpus : DataFrame
        The corpus table in canonical order. Its `label` column shows `labels` as strings.
    taxonomy : Taxonomy
        Empty unless specified: a taxonomy derived from the labels would leak test labels.
    labels : LabelMatrix
        One row per row of `corpus`.
    """

    corpus: pd.DataFrame
    taxonomy: Taxonomy
    labels: LabelMatrix


def apply_labels(
    corpus: pd.DataFrame, config: Config, dataset: str | None = None, taxonomy: Taxonomy | None = None
) -> LabeledCorpus:
    """Sort `corpus` into canonical order, apply the user's answers and validate the labels. No file is written.

    Parameters
    ----------
    corpus : DataFrame
        A corpus table. It is not modified.
    config : Config
        `data.labels` is the path of the labels sheet, whose rows override the `label` column, as do
        the answers in its label store and review workbook.
        `data.taxonomy` is the path of the taxonomy.
    dataset : str, optional
        The name of the built-in dataset that `corpus` was loaded from.
    taxonomy : Taxonomy, optional
        Used if `data.taxonomy` is unset.

    Returns
    -------
    LabeledCorpus
        Its `labels.class_names` are the sorted distinct labels.

    Raises
    ------
    InputError
        If the sheet or the taxonomy is invalid, or a label is not in the taxonomy.
    """
    sheet_path = config.data.labels
    taxonomy_path = config.data.taxonomy
    if taxonomy_path:
        taxonomy = Taxonomy.read(taxonomy_path)
    elif taxonomy is None:
        taxonomy = Taxonomy()

    corpus = sort_by_content_hash(corpus)
    sources = np.full(len(corpus), LabelSource.CORPUS, dtype=np.uint8)
    locations = "the label of document " + corpus["id"]
    if sheet_path:
        answers = _read_answers(corpus, Path(sheet_path), allow_unknown_ids=dataset is not None)
        is_answered = corpus["id"].isin(answers.index).to_numpy()
        answers = answers.loc[corpus["id"][is_answered]]
        corpus.loc[is_answered, "label"] = answers["label"].to_numpy()
        sources[is_answered] = answers["source"].to_numpy()
        locations[is_answered] = answers["location"].tolist()
    if config.data.task == "screening":
        corpus["label"] = parse_screening_labels(corpus["label"], locations)
        return LabeledCorpus(corpus, Taxonomy(), LabelMatrix.from_strings(corpus["label"], sources=sources))

    # A misspelled label in the sheet must raise an error, not invalidate a built-in dataset's taxonomy.
    reference_cells = corpus["label"][sources == LabelSource.CORPUS] if dataset else corpus["label"]
    taxonomy = _select_taxonomy(taxonomy, taxonomy_path, reference_cells, dataset)
    labels = parse_label_cells(corpus["label"].tolist(), taxonomy, config.data.task, sources, locations.tolist())
    corpus["label"] = pd.Series(labels.to_strings(), corpus.index, dtype=str)
    return LabeledCorpus(corpus, taxonomy, labels)


def record_labels(corpus: pd.DataFrame, config: Config, dataset: str | None = None) -> LabeledCorpus:
    """Like `apply_labels`, but also record sheet edits in the label store and update the sheet `data.labels`.

    An invalid label raises InputError before anything is recorded.
    """
    if not config.data.labels:
        return apply_labels(corpus, config, dataset)
    # Other writers wait, so that the result has exactly the labels of the updated sheet.
    store = open_label_store(config.data.labels)
    with store.lock() if store.log_path.exists() else nullcontext():
        labeled_corpus = apply_labels(corpus, config, dataset)
        synchronize_labels(corpus, config.data.labels, allow_unknown_ids=dataset is not None, store=store)
    return labeled_corpus


def get_label_source(answer: Answer, selection: Selection) -> LabelSource:
    """Return the source of the label in `answer`. `selection` is the document's, with the highest precedence."""
    return LabelSource.MODEL if answer.is_suggestion else SOURCE_BY_SELECTION[selection]


def _read_answers(corpus: pd.DataFrame, sheet_path: Path, *, allow_unknown_ids: bool) -> pd.DataFrame:
    """Return the `label`, `source` and `location` of each answered document, indexed by id."""
    reconciliation = Reconciliation(corpus, sheet_path, open_label_store(sheet_path), allow_unknown_ids)
    reconciliation.log_unmatched_rows()
    rows = [
        (record.key[0], answer.label_cell, get_label_source(answer, record.selection), record.location)
        for record, answer in reconciliation.get_labeled_records()
        if record.is_in_corpus
    ]
    return pd.DataFrame(rows, columns=["id", "label", "source", "location"]).set_index("id")


def _select_taxonomy(taxonomy: Taxonomy, path: str | None, labels: pd.Series, dataset: str | None) -> Taxonomy:
    """Return `taxonomy`, or the default of `dataset` if it was read from `path` and belongs to another corpus.

    The fallback lets a project change `data.source` or `data.path` without editing its taxonomy.
    """
    survey_taxonomy = Taxonomy.read(SURVEY_TAXONOMY_PATH)
    default_taxonomy = survey_taxonomy if dataset == SURVEYS else Taxonomy()
    if path is None:
        return default_taxonomy if taxonomy.is_empty else taxonomy
    if taxonomy.is_empty:
        return taxonomy

    is_unknown_by_cell = {}
    for cell in labels[labels != ""].unique():
        if cell_labels := split_label_cell(cell, taxonomy, allows_tags=True):
            is_unknown_by_cell[cell] = not all(is_known_label(label, taxonomy) for label in cell_labels)
    is_unknown = labels.map(is_unknown_by_cell).dropna().astype(bool)
    if dataset:
        is_mismatched = is_unknown.any()
    else:
        is_mismatched = taxonomy.leaves == survey_taxonomy.leaves and is_unknown.mean() > MAX_UNKNOWN_LABEL_FRACTION
    if is_mismatched:
        logger.warning(f"The taxonomy {path} describes another corpus and is ignored; the labels define the classes.")
        return default_taxonomy
    return taxonomy
