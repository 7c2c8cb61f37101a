"""Building the rows of the report's tables."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from taxograph.corpus.label_matrix import LABEL_SEPARATOR, NO_CLASS_CELL, split_predicted_labels
from taxograph.corpus.labels import LabeledCorpus
from taxograph.corpus.schema import LIST_COLUMNS, get_document_links, get_list_column
from taxograph.corpus.screening_labels import sort_by_relevance
from taxograph.corpus.taxonomy import PATH_SEPARATOR, Taxonomy
from taxograph.evaluation.metrics import ABSTENTION_NAME, compute_class_metrics, compute_confusion_matrix
from taxograph.evaluation.results import Results

MAX_TITLE_LENGTH = 300
MAX_EXCERPT_LENGTH = 160


def build_leaderboard_rows(results: Results) -> list[dict[str, Any]]:
    """Return each model's summary, ranking metric and paired difference from the best model, in rank order."""
    summary = results.summary()
    ranking = results.ranking()
    rows = []
    for model_name in ranking:
        difference = None if model_name == ranking[0] else results.estimate_ranking_difference(model_name, ranking[0])
        estimates = {"estimate": results.estimate_ranking_metric(model_name), "difference": difference}
        rows.append({"model": model_name} | summary[model_name] | estimates)
    return rows


def compute_pooled_confusion_matrix(results: Results, model_name: str) -> tuple[list[str], np.ndarray]:
    """Return the result of `compute_confusion_matrix` for all splits together, by descending class support."""
    class_names, counts = compute_confusion_matrix(*results.concatenate_splits(model_name))
    row_totals = np.where(class_names == ABSTENTION_NAME, 0, counts.sum(axis=1))
    order = np.argsort(-row_totals, kind="stable")
    return class_names[order].tolist(), counts[np.ix_(order, order)]


def build_class_rows(results: Results, model_name: str) -> list[dict[str, Any]]:
    """Return one row per class, by descending support over all splits.

    A row has the class's `name`, the keys of `compute_class_metrics`, and `confused_with`: the most frequent
    incorrect prediction for the class, or None.
    """
    metrics_by_class = compute_class_metrics(*results.concatenate_splits(model_name))
    class_names, counts = compute_pooled_confusion_matrix(results, model_name)
    error_counts = counts - np.diag(counts.diagonal())
    if results.is_multi_label:
        error_counts[:, np.equal(class_names, ABSTENTION_NAME)] = 0  # a missed class without a false positive
    rows = []
    for class_name, class_error_counts in zip(class_names, error_counts, strict=True):
        # The abstention row of the confusion matrix has no metrics.
        if metrics := metrics_by_class.pop(class_name, None):
            confused_with = class_names[class_error_counts.argmax()] if class_error_counts.any() else None
            rows.append({"name": class_name, "confused_with": confused_with} | metrics)
    return sorted(rows, key=lambda row: -row["support"])


def build_document_rows(
    labeled_corpus: LabeledCorpus, predictions: pd.DataFrame | None, *, is_screening: bool = False
) -> list[dict[str, Any]]:
    """Return the records that documents.js displays: predicted documents first, then by label and title.

    Parameters
    ----------
    labeled_corpus : LabeledCorpus
    predictions : DataFrame or None
        Has the columns of `Contents.filings`.
    is_screening : bool, default=False
        Whether to sort the predicted documents by descending relevance instead.
    """
    corpus = labeled_corpus.corpus
    taxonomy = labeled_corpus.taxonomy
    known_names = {*labeled_corpus.labels.class_names, *taxonomy.names}
    prediction_records = [] if predictions is None else predictions.to_dict("records")
    prediction_by_id = {record["id"]: record for record in prediction_records}
    list_cells_by_row = zip(*(get_list_column(corpus, column) for column in LIST_COLUMNS), strict=True)
    columns = [corpus[column].tolist() for column in ("id", "title", "text")]
    links = get_document_links(corpus)
    documents = zip(*columns, labeled_corpus.labels.to_rows(), list_cells_by_row, links, strict=True)
    rows = []
    for document_id, title, text, class_names, list_cells, link in documents:
        row = {
            "id": document_id,
            "title": _truncate_text(title, MAX_TITLE_LENGTH) or _truncate_text(text, MAX_EXCERPT_LENGTH),
            "details": " · ".join(", ".join(values) for values in list_cells if len(values)),
        }
        if link:
            row["link"] = link
        if class_names is not None:
            row |= _build_label_fields(class_names, taxonomy)
        else:
            row |= _build_prediction_fields(prediction_by_id.get(document_id, {}), known_names, taxonomy)
        rows.append(row)
    rows.sort(key=lambda row: ("confidence" not in row, row["label"], row["title"].casefold(), row["id"]))
    if is_screening and predictions is not None:
        rank_by_id = {document_id: rank for rank, document_id in enumerate(sort_by_relevance(predictions)["id"])}
        rows.sort(key=lambda row: rank_by_id[row["id"]] if "confidence" in row else len(predictions))
    return rows


def list_filter_classes(class_names: Iterable[str], taxonomy: Taxonomy) -> list[str]:
    """Return `class_names` and their ancestors without repetitions. The class filter finds a document under each."""
    names = []
    for class_name in class_names:
        path = taxonomy.get_label_path(class_name)
        for depth in range(1, len(path)):
            is_name_unique = taxonomy.get_label_path(path[depth - 1]) == path[:depth]
            names.append(path[depth - 1] if is_name_unique else PATH_SEPARATOR.join(path[:depth]))
        names.append(class_name)
    return list(dict.fromkeys(names))


def _build_label_fields(class_names: list[str], taxonomy: Taxonomy) -> dict[str, Any]:
    """Return the displayed `label` and, if the class filter must match other names than that, `classes`."""
    label = LABEL_SEPARATOR.join(class_names) or NO_CLASS_CELL
    filter_classes = list_filter_classes(class_names, taxonomy)
    return {"label": label, "classes": filter_classes} if len(filter_classes) > 1 else {"label": label}


def _build_prediction_fields(record: dict[Any, Any], known_names: set[str], taxonomy: Taxonomy) -> dict[str, Any]:
    status_field = {"status": _get_cell_text(record, "status")} if _get_cell_text(record, "status") else {}
    if not _get_cell_text(record, "label"):
        return {"label": ""} | status_field
    class_names = split_predicted_labels(
        _get_cell_text(record, "labels" if "labels" in record else "label"), known_names
    )
    # The confidence is that of the column `label`, which is listed with it unless it is the only predicted class.
    is_single_class = class_names == [_get_cell_text(record, "label")]
    alternatives = []
    for suffix in ("_2", "_3") if is_single_class else ("", "_2", "_3"):
        if label := _get_cell_text(record, f"label{suffix}"):
            alternatives.append([label, round(record[f"confidence{suffix}"], 3)])
    similar_title = _truncate_text(_get_cell_text(record, "similar_title"), MAX_EXCERPT_LENGTH)
    return {
        **_build_label_fields(class_names, taxonomy),
        **status_field,
        "isSingleClass": is_single_class,
        "confidence": round(record["confidence"], 3) if _get_cell_text(record, "confidence") else 0,
        "alternatives": alternatives,
        "similar": similar_title or _get_cell_text(record, "similar_id"),
    }


def _get_cell_text(record: dict[Any, Any], column: str) -> str:
    return "" if pd.isna(record.get(column)) else str(record[column])


def _truncate_text(text: str, max_length: int) -> str:
    return text if len(text) <= max_length else text[: max_length - 1].rstrip() + "…"
