"""Export of documents with their given and predicted classes, for a reference manager or a reader."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from taxograph.config.schema import Config, Params, parse_config
from taxograph.corpus.label_matrix import NO_CLASS_CELL, LabelMatrix, split_predicted_labels
from taxograph.corpus.labels import LabeledCorpus, apply_labels
from taxograph.corpus.readers.list_parsing import format_list_cell
from taxograph.corpus.schema import PREDICTED_TAG_PREFIX, compute_canonical_order
from taxograph.corpus.sources import Data, get_dataset_name, iter_corpus_chunks
from taxograph.corpus.table_io import TABLE_WRITERS, write_sheet
from taxograph.corpus.taxonomy import Taxonomy
from taxograph.corpus.writers.bibtex import format_bibtex
from taxograph.corpus.writers.markdown import format_reading_list
from taxograph.corpus.writers.references import Reference, list_references
from taxograph.corpus.writers.ris import format_ris
from taxograph.inference.example_index import get_display_titles
from taxograph.inference.predictor import Filer
from taxograph.utils.exceptions import InputError
from taxograph.utils.owned_outputs import check_output_replaceable, write_owned_output

EXPORT_SUFFIXES = (".ris", ".bib", ".md", *TABLE_WRITERS)
LABELED_STATUS = "labeled"

_PREDICTION_DEFAULTS = {"labels": "", "status": LABELED_STATUS, "confidence": np.nan}


@dataclass(frozen=True)
class ExportSummary:
    """The number of exported documents, by what was written for them.

    Attributes
    ----------
    labeled_count : int
        Documents tagged with their given classes.
    predicted_count : int
        Documents tagged with predicted classes.
    untagged_counts : dict of str to int
        The other documents, by reason: the `status` of the prediction, or "no_class" if the label or the
        prediction is that no class applies.
    """

    labeled_count: int
    predicted_count: int
    untagged_counts: dict[str, int]

    @property
    def document_count(self) -> int:
        """The number of exported documents."""
        return self.labeled_count + self.predicted_count + sum(self.untagged_counts.values())


def export(
    filer: Filer, data: Data, path: str | Path, params: Params = None, *, include_uncertain: bool = False
) -> ExportSummary:
    """Write every document of `data`, in its order, with its given classes or else its predicted ones.

    Parameters
    ----------
    filer : Filer
        The trained model.
    data : str, Path, DataFrame or list of str
        A file, a built-in dataset, a table or a list of texts.
    path : str or Path
        The output file. The suffix selects RIS (.ris), BibTeX (.bib), a reading list (.md) or a table.
    params : mapping or Config, optional
        Settings, such as `data.labels`. Unless they include `data.columns`, the columns used in training apply.
    include_uncertain : bool, default False
        Whether to tag `uncertain` predictions as well as `accepted` ones. A table lists every prediction.

    Returns
    -------
    ExportSummary

    Raises
    ------
    InputError
        If `path` has another suffix, or exists and is not an unmodified export.
    """
    path = Path(path)
    if path.suffix.lower() not in EXPORT_SUFFIXES:
        raise InputError(f"{path} is not in an export format. End its name in {', '.join(EXPORT_SUFFIXES)}.")
    check_output_replaceable(path)
    corpus, labels, taxonomy = _load_documents(filer, data, parse_config(params))
    predictions = _predict_unlabeled(filer, corpus, labels.is_labeled)
    labeled_corpus = LabeledCorpus(corpus, taxonomy, labels)
    class_names = filer.model.class_names_
    return write_export(labeled_corpus, predictions, class_names, path, include_uncertain=include_uncertain)


def write_export(
    labeled_corpus: LabeledCorpus,
    predictions: pd.DataFrame,
    model_classes: list[str],
    path: Path,
    *,
    include_uncertain: bool,
) -> ExportSummary:
    """Like `export`, with given `predictions` of a model that has the classes `model_classes`.

    `predictions` has `labels`, `status` and `confidence` per document. A labeled one has `LABELED_STATUS`.
    """
    corpus, labels, taxonomy = labeled_corpus.corpus, labeled_corpus.labels, labeled_corpus.taxonomy
    tagged_statuses = {"accepted", "uncertain"} if include_uncertain else {"accepted"}
    tags = [row or [] for row in labels.to_rows()]
    for row_index in np.flatnonzero(predictions["status"].isin(tagged_statuses)):
        class_names = split_predicted_labels(predictions["labels"].iloc[row_index], model_classes)
        tags[row_index] = [PREDICTED_TAG_PREFIX + name for name in class_names]

    references = list_references(corpus)
    with write_owned_output(path) as temporary_path:
        if path.suffix.lower() in TABLE_WRITERS:
            write_sheet(_build_table(corpus, references, labels, predictions), temporary_path)
        else:
            text = _format_references(path.suffix.lower(), references, tags, taxonomy)
            temporary_path.write_text(text, encoding="utf-8", newline="")
    return _summarize_tags(tags, predictions["status"].tolist(), tagged_statuses)


def _load_documents(filer: Filer, data: Data, config: Config) -> tuple[pd.DataFrame, LabelMatrix, Taxonomy]:
    """Return the corpus table in the order of `data`, its resolved labels, and the taxonomy."""
    uses_training_columns = not config.data.columns
    reader_config = filer.model.config if uses_training_columns else config
    [corpus] = iter_corpus_chunks(data, reader_config, None, optional_columns=uses_training_columns)
    labeled_corpus = apply_labels(corpus, config, get_dataset_name(data), filer.model.taxonomy)
    canonical_indices = np.argsort(compute_canonical_order(corpus))
    return corpus, labeled_corpus.labels.select_rows(canonical_indices), labeled_corpus.taxonomy


def _predict_unlabeled(filer: Filer, corpus: pd.DataFrame, is_labeled: np.ndarray) -> pd.DataFrame:
    """Return `labels`, `status` and `confidence` for each row of `corpus`. Labeled rows have `LABELED_STATUS`."""
    predictions = pd.DataFrame(_PREDICTION_DEFAULTS, index=pd.RangeIndex(len(corpus)))
    if not is_labeled.all():
        unlabeled_predictions = filer.predict_corpus(corpus[~is_labeled])
        for column in predictions.columns:
            predictions.loc[~is_labeled, column] = unlabeled_predictions[column].to_numpy()
    return predictions


def _format_references(suffix: str, references: list[Reference], tags: list[list[str]], taxonomy: Taxonomy) -> str:
    if suffix == ".md":
        return format_reading_list(references, tags, taxonomy.names)
    return format_ris(references, tags) if suffix == ".ris" else format_bibtex(references, tags)


def _build_table(
    corpus: pd.DataFrame, references: list[Reference], labels: LabelMatrix, predictions: pd.DataFrame
) -> pd.DataFrame:
    """Return the export table. No reader maps `prediction` to a label, so the table can be imported again."""
    label_cells = labels.to_strings()
    columns = {
        "id": corpus["id"].tolist(),
        "title": get_display_titles(corpus),
        "label": np.where(labels.is_labeled & (label_cells == ""), NO_CLASS_CELL, label_cells),
        "prediction": predictions["labels"],
        "status": predictions["status"],
        "confidence": predictions["confidence"],
        "authors": [format_list_cell(reference["authors"], "authors") for reference in references],
        "year": [reference["date"][:4] for reference in references],
        **{name: [reference[name] for reference in references] for name in ("venue", "doi", "link")},
    }
    return pd.DataFrame(columns)


def _summarize_tags(tags: list[list[str]], statuses: list[str], tagged_statuses: set[str]) -> ExportSummary:
    tagged_counts = Counter(status for status, row_tags in zip(statuses, tags, strict=True) if row_tags)
    untagged_counts = Counter(
        "no_class" if status == LABELED_STATUS or status in tagged_statuses else status
        for status, row_tags in zip(statuses, tags, strict=True)
        if not row_tags
    )
    labeled_count = tagged_counts[LABELED_STATUS]
    return ExportSummary(labeled_count, tagged_counts.total() - labeled_count, dict(untagged_counts.most_common()))
