"""Detecting words and list values that leak the label. Only columns that models use as features are checked."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.special import bdtrc

from taxograph.corpus.label_matrix import LabelMatrix
from taxograph.corpus.schema import find_nonempty_list_columns
from taxograph.corpus.taxonomy import PATH_SEPARATOR
from taxograph.evaluation.audit.findings import Finding, format_truncated_list
from taxograph.features.tfidf import TermCountMatrix, count_terms
from taxograph.features.tokenization import tokenize_text

# A marker is a term that predicts one class with at least this precision and recall.
MIN_MARKER_SCORE = 0.9
MIN_MARKER_CLASS_SIZE = 3  # in a smaller class, all documents often contain one rare word by chance
MAX_MARKER_P_VALUE = 0.01
# Two classes often have one specific word each, such as "oil" and "trade", so words require three markers.
MIN_WORD_MARKER_COUNT = 3
MIN_VALUE_MARKER_COUNT = 2
# The stricter thresholds that apply if there are fewer markers.
MIN_STRICT_SCORE = 0.98
MIN_STRICT_DOCUMENT_COUNT = 15

# The fractions of documents that contain the name of their class, and the name of another class.
MIN_TRUE_NAME_RATE = 0.9
MAX_FALSE_NAME_RATE = 0.25

# The fraction of documents with a value that is exclusive to one class, and the significance level for such values.
MIN_EXCLUSIVE_COVERAGE = 0.8
MAX_EXCLUSIVE_P_VALUE = 0.001


@dataclass(frozen=True)
class _Marker:
    """A term that predicts `class_name`. `score` is the minimum of its precision and its recall."""

    term: str
    class_name: str
    class_size: int
    score: float


def check_label_leakage(corpus: pd.DataFrame, labels: LabelMatrix) -> Iterator[Finding]:
    """Yield a finding for each text or list column of `corpus` that leaks the label.

    Parameters
    ----------
    corpus : DataFrame
        The labeled documents only.
    labels : LabelMatrix
        The labels of those documents. Every class has at least one document.
    """
    if len(labels.class_names) < 2:
        return
    for column in ("title", "text"):
        if description := _detect_text_leakage(corpus[column].tolist(), labels):
            yield Finding("giveaway_token", _format_message(column, description))
    for column in find_nonempty_list_columns(corpus):
        if description := _detect_list_leakage(corpus[column], labels):
            yield Finding("giveaway_column", _format_message(column, description))


def _format_message(column: str, description: str) -> str:
    return (
        f"The {column} column leaks the label: {description}. If it was added during or after labelling, "
        "remove it: new documents will not have it, so the metrics are overestimated."
    )


def _detect_text_leakage(texts: list[str], labels: LabelMatrix) -> str | None:
    occurrences = _to_occurrences(count_terms(map(tokenize_text, texts)))
    name_terms = [tokenize_text(class_name.rpartition(PATH_SEPARATOR)[2]) for class_name in labels.class_names]
    description = _detect_markers(occurrences, labels, MIN_WORD_MARKER_COUNT)
    return description or _detect_class_names(occurrences, labels, name_terms)


def _detect_list_leakage(column: pd.Series, labels: LabelMatrix) -> str | None:
    occurrences = _to_occurrences(count_terms(map(str.casefold, values) for values in column.tolist()))
    name_terms = [[class_name.casefold()] for class_name in labels.class_names]
    description = _detect_markers(occurrences, labels, MIN_VALUE_MARKER_COUNT)
    description = description or _detect_class_names(occurrences, labels, name_terms)
    # Authors are exempt, because an author who publishes in one class only is a valid feature.
    if not description and column.name in ("categories", "keywords"):
        return _detect_exclusive_values(occurrences, labels)
    return description


def _to_occurrences(counts: TermCountMatrix) -> TermCountMatrix:
    return TermCountMatrix(counts.terms, counts.matrix.sign())


def _compute_class_frequencies(occurrences: TermCountMatrix, labels: LabelMatrix) -> sp.csr_array:
    """Return the document frequency of each term within each class, in shape (class_count, term_count)."""
    class_members = sp.csr_array(labels.indicator.T, dtype=np.float64)
    return class_members @ occurrences.matrix


def _detect_markers(occurrences: TermCountMatrix, labels: LabelMatrix, min_marker_count: int) -> str | None:
    """Describe all markers if `min_marker_count` or more cover half the documents, and else the strict ones only."""
    markers = list(_iter_markers(occurrences, labels))
    marked_document_count = sum(marker.class_size for marker in markers)
    if len(markers) < min_marker_count or 2 * marked_document_count < labels.indicator.nnz:
        markers = [
            marker
            for marker in markers
            if marker.score >= MIN_STRICT_SCORE and marker.class_size >= MIN_STRICT_DOCUMENT_COUNT
        ]
    if not markers:
        return None
    return format_truncated_list(f"{marker.term!r} marks {marker.class_name!r}" for marker in markers)


def _iter_markers(occurrences: TermCountMatrix, labels: LabelMatrix) -> Iterator[_Marker]:
    """Yield the best marker of each class that has one."""
    class_frequencies = _compute_class_frequencies(occurrences, labels).sorted_indices()
    corpus_frequencies = occurrences.compute_document_frequencies()
    for class_index, class_size in enumerate(labels.count_per_class().tolist()):
        row = class_frequencies[[class_index]]
        is_precise = row.data >= MIN_MARKER_SCORE * corpus_frequencies[row.indices]
        is_candidate = is_precise & (2 * row.data >= class_size)
        term_indices = row.indices[is_candidate]
        frequencies = row.data[is_candidate]
        if class_size < MIN_MARKER_CLASS_SIZE or frequencies.max(initial=0) < MIN_MARKER_SCORE * class_size:
            continue
        if not _is_maximum_significant(frequencies, class_size):
            continue
        scores = frequencies / np.maximum(corpus_frequencies[term_indices], class_size)
        best_term = occurrences.terms[term_indices[scores.argmax()]]
        yield _Marker(best_term, labels.class_names[class_index], class_size, float(scores.max()))


def _is_maximum_significant(frequencies: np.ndarray, class_size: int) -> bool:
    """Test the maximum of `frequencies` against the mean of the lower ones, with a Bonferroni-corrected binomial test.

    A well-separated class has many predictive terms, and the most frequent of them can reach the threshold by chance.
    """
    lower_frequencies = frequencies[frequencies < frequencies.max()]
    if not len(lower_frequencies):
        return True
    p_value = bdtrc(int(frequencies.max()) - 1, class_size, lower_frequencies.mean() / class_size)
    return bool(len(frequencies) * p_value <= MAX_MARKER_P_VALUE)


def _detect_exclusive_values(occurrences: TermCountMatrix, labels: LabelMatrix) -> str | None:
    """Describe values that each occur in one class only and together cover most documents, such as subclass codes."""
    if not occurrences.terms:
        return None
    class_frequencies = _compute_class_frequencies(occurrences, labels)
    corpus_frequencies = occurrences.compute_document_frequencies()
    class_priors = labels.count_per_class() / len(labels)
    dominant_classes = class_frequencies.argmax(axis=0)
    is_exclusive = class_frequencies.max(axis=0).toarray() >= MIN_STRICT_SCORE * corpus_frequencies
    p_values = class_priors[dominant_classes] ** (corpus_frequencies - 1)
    is_exclusive &= p_values < MAX_EXCLUSIVE_P_VALUE
    coverage = (occurrences.matrix @ is_exclusive > 0).mean()
    if coverage < MIN_EXCLUSIVE_COVERAGE:
        return None
    examples = format_truncated_list(repr(occurrences.terms[index]) for index in np.flatnonzero(is_exclusive))
    return f"{coverage:.0%} of the documents contain a value that occurs in one class only ({examples})"


def _detect_class_names(
    occurrences: TermCountMatrix, labels: LabelMatrix, name_terms: Sequence[list[str]]
) -> str | None:
    """Describe documents that contain the name of their class. A name that is a frequent word is not a marker.

    `name_terms` holds the terms of each class name. A document matches a name if it contains all of them.
    """
    required_terms = _to_occurrences(count_terms(name_terms))
    overlaps = (occurrences.reindex_terms(required_terms.terms) @ required_terms.matrix.T).tocoo()
    name_lengths = required_terms.matrix.sum(axis=1)
    is_match = overlaps.data == name_lengths[overlaps.col]
    matched_documents = overlaps.row[is_match]
    matched_classes = overlaps.col[is_match]
    true_match_count = int(labels.indicator[matched_documents, matched_classes].sum())
    label_count = labels.indicator.nnz
    false_match_rate = (is_match.sum() - true_match_count) / max(len(labels) * len(name_terms) - label_count, 1)
    min_match_count = max(MIN_TRUE_NAME_RATE * label_count, MIN_STRICT_DOCUMENT_COUNT)
    if true_match_count < min_match_count or false_match_rate > MAX_FALSE_NAME_RATE:
        return None
    return f"{true_match_count / label_count:.0%} of the documents contain the name of their class"
