"""Checks of the documents, their labels and their partitions."""

from collections.abc import Iterator
from itertools import compress

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from taxograph.corpus.label_matrix import NO_CLASS_CELL, LabelMatrix
from taxograph.corpus.label_sets import encode_label_sets, find_parent_classes
from taxograph.corpus.labels import LabeledCorpus
from taxograph.corpus.schema import compute_text_hashes
from taxograph.corpus.splits import Split
from taxograph.evaluation.audit.findings import Finding, format_truncated_list
from taxograph.evaluation.audit.label_leakage import check_label_leakage
from taxograph.graphs.statistics import compute_same_class_probability

MAX_ROW_ORDER_P_VALUE = 0.001
# With split.test=0.2, a smaller class has an expected test count below one.
MIN_CLASS_SIZE = 5
# Documents with equal texts of at least this many characters are duplicates regardless of their titles.
MIN_IDENTIFYING_TEXT_LENGTH = 200


def check_data(labeled_corpus: LabeledCorpus, row_numbers: np.ndarray, splits: list[Split]) -> list[Finding]:
    """Check the row order, duplicates, label leakage and class sizes.

    Parameters
    ----------
    labeled_corpus : LabeledCorpus
    row_numbers : ndarray of int, shape (document_count,)
        The row of each document in the input file.
    splits : list of Split

    Returns
    -------
    list of Finding
        The failed checks.
    """
    corpus = labeled_corpus.corpus
    labels = labeled_corpus.labels
    is_leaf = ~find_parent_classes(labels, labeled_corpus.taxonomy)
    leaf_labels = labels.reindex_classes(compress(labels.class_names, is_leaf))
    duplicate_keys = _compute_duplicate_keys(corpus)
    has_content = ((corpus["title"] != "") | (corpus["text"] != "")).to_numpy()
    return [
        *_check_row_order(labels.select_rows(row_numbers.argsort())),
        *_check_duplicates_across_partitions(corpus["id"], duplicate_keys, has_content, splits),
        *_check_conflicting_duplicates(labeled_corpus, duplicate_keys, has_content),
        *check_label_leakage(corpus[labels.is_labeled], labels.select_rows(labels.is_labeled)),
        *_check_class_sizes(leaf_labels),
        *_check_partition_coverage(corpus, leaf_labels, splits),
    ]


def _check_row_order(file_order_labels: LabelMatrix) -> Iterator[Finding]:
    """Report a count of equal consecutive labels that is significant and at least midway from chance to sorted."""
    class_indices = encode_label_sets(file_order_labels)[file_order_labels.is_labeled]
    class_sizes = np.unique_counts(class_indices).counts
    if len(class_sizes) < 2:
        return
    pair_count = len(class_indices) - 1
    repeat_count = int((class_indices[1:] == class_indices[:-1]).sum())
    repeat_probability = compute_same_class_probability(class_sizes)
    min_repeat_count = (repeat_probability * pair_count + len(class_indices) - len(class_sizes)) / 2
    p_value = bdtrc(repeat_count - 1, pair_count, repeat_probability)
    if repeat_count >= min_repeat_count and p_value < MAX_ROW_ORDER_P_VALUE:
        yield Finding(
            "row_order",
            f"The rows are ordered by label: {repeat_count / pair_count:.0%} have the label of the previous row, "
            f"against {repeat_probability:.0%} in a random order. Taxograph ignores row order, but in other code the "
            "row number can leak the label. Shuffle the rows before you build edges or splits with other code.",
        )


def _compute_duplicate_keys(corpus: pd.DataFrame) -> np.ndarray:
    titles = corpus["title"].where(corpus["text"].str.len() < MIN_IDENTIFYING_TEXT_LENGTH, "")
    return compute_text_hashes(corpus.assign(title=titles))


def _check_duplicates_across_partitions(
    ids: pd.Series, duplicate_keys: np.ndarray, has_content: np.ndarray, splits: list[Split]
) -> Iterator[Finding]:
    is_leaked = np.zeros(len(ids), bool)
    for split in splits:
        fitted_keys = duplicate_keys[split.train | split.validation]
        is_leaked |= has_content & split.test & np.isin(duplicate_keys, fitted_keys)
    if is_leaked.any():
        leaked_ids = format_truncated_list(map(repr, ids[is_leaked]))
        yield Finding(
            "duplicates_across_splits",
            "Duplicates are in different partitions. Test documents whose text also occurs in train or validation: "
            f"{is_leaked.sum():,} ({leaked_ids}). Remove the duplicates, or assign them to one partition.",
        )


def _check_conflicting_duplicates(
    labeled_corpus: LabeledCorpus, duplicate_keys: np.ndarray, has_content: np.ndarray
) -> Iterator[Finding]:
    labels = labeled_corpus.labels
    documents = labeled_corpus.corpus[["id"]].assign(key=duplicate_keys, label=labels.to_strings())
    variants = documents[has_content & labels.is_labeled].drop_duplicates(["key", "label"])
    conflicts = variants[variants["key"].duplicated(keep=False)]
    if conflicts.empty:
        return
    first_conflict = conflicts[conflicts["key"] == conflicts["key"].iloc[0]]
    example = format_truncated_list(
        f"{document_id!r} as {label or NO_CLASS_CELL!r}"
        for document_id, label in zip(first_conflict["id"], first_conflict["label"], strict=True)
    )
    yield Finding(
        "conflicting_duplicates",
        f"Duplicates have different labels. Texts with more than one label: {conflicts['key'].nunique():,} "
        f"(for example, {example}). Assign one label to each text.",
    )


def _check_class_sizes(labels: LabelMatrix) -> Iterator[Finding]:
    class_sizes = sorted(zip(labels.class_names, labels.count_per_class().tolist(), strict=True))
    small_classes = [f"{class_name!r} ({size})" for class_name, size in class_sizes if 0 < size < MIN_CLASS_SIZE]
    if small_classes:
        yield Finding(
            "small_classes",
            f"Classes too small to evaluate, with fewer than {MIN_CLASS_SIZE} labelled documents: "
            f"{format_truncated_list(small_classes)}. Label more of their documents, or merge classes.",
        )


def _check_partition_coverage(corpus: pd.DataFrame, labels: LabelMatrix, splits: list[Split]) -> Iterator[Finding]:
    """Report classes that the `split` column excludes from a partition. Hashed splits vary by seed and are exempt."""
    if "split" not in corpus or not (corpus["split"] == "test").any():
        return
    train_counts = labels.select_rows(np.any([split.train for split in splits], axis=0)).count_per_class()
    test_counts = labels.select_rows(np.any([split.test for split in splits], axis=0)).count_per_class()
    is_uncovered = ((train_counts == 0) | (test_counts == 0)) & (labels.count_per_class() >= MIN_CLASS_SIZE)
    if is_uncovered.any():
        class_names = sorted(labels.class_names[index] for index in np.flatnonzero(is_uncovered))
        yield Finding(
            "one_sided_classes",
            "Classes that cannot be evaluated, because the split column assigns them no train or no test document: "
            f"{format_truncated_list(map(repr, class_names))}. Assign documents of each class to both partitions.",
        )
