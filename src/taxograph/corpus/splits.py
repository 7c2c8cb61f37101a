"""Train, validation and test partitions, assigned by a hash of the seed and the document's text."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from taxograph.config.schema import Config
from taxograph.config.sections import SplitConfig
from taxograph.corpus.label_matrix import LabelMatrix, LabelSource
from taxograph.corpus.schema import compute_text_hashes, hash_strings
from taxograph.corpus.taxonomy import Taxonomy, TaxonomyNode
from taxograph.utils.exceptions import InputError
lazy from taxograph.corpus.labels import LabeledCorpus

# The values of the corpus table's `split` column.
TRAIN = "train"
VALIDATION = "val"
TEST = "test"
UNASSIGNED = ""
NO_SPLIT_MESSAGE = (
    "No split has both train and test documents. Label more documents or, if the data has a split column, "
    "assign some to each."
)

# The fraction of a predefined train partition that is held out if the `split` column has no validation rows.
PREDEFINED_TRAIN_VALIDATION_FRACTION = 0.1
# Keeps floating-point error from rounding `fraction * row_count` down to the previous integer.
ROUNDING_TOLERANCE = 1e-9
# The fraction of all documents that is reserved for random draws. A review selects without their labels.
RESERVED_FRACTION = 0.25
# With fewer reserved labels, no accuracy is estimated from them, and a review uses them like any other.
MIN_RESERVED_LABEL_COUNT = 10
RESERVED_FOLD_COUNT = 3


@dataclass(frozen=True)
class Split:
    """One partitioning of a corpus, with the labels that a model may read.

    Attributes
    ----------
    seed : int
    train, validation, test : ndarray of bool, shape (document_count,)
        Disjoint masks. Unlabeled documents are in no partition.
    labels : LabelMatrix
        Unlabeled outside `train` and `validation`; includes the label noise of `noise.ratio`.
    tree : Taxonomy
        The taxonomy without its texts if one of `labels` is an inner node, and otherwise empty. Models that read no
        class text use it, so that editing a description invalidates none of their results.
    """

    seed: int
    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray
    labels: LabelMatrix
    tree: Taxonomy = field(default_factory=Taxonomy)

    def to_state(self) -> dict[str, Any]:
        """Return the state that `from_state` restores."""
        return {
            "seed": self.seed,
            "train": self.train,
            "validation": self.validation,
            "test": self.test,
            "labels": self.labels.to_state(),
            "tree": self.tree.to_state(),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Restore a split from the result of `to_state`."""
        labels = LabelMatrix.from_state(state["labels"])
        tree = Taxonomy.from_state(state["tree"]) if "tree" in state else Taxonomy()
        return cls(state["seed"], state["train"], state["validation"], state["test"], labels, tree)


def hash_to_unit_interval(keys: np.ndarray, seed: int, purpose: str) -> np.ndarray:
    """Map each key to a pseudorandom number with the SplitMix64 finalizer.

    Parameters
    ----------
    keys : ndarray of uint64, shape (key_count,)
    seed : int
    purpose : str
        A salt that makes different uses of one seed independent.

    Returns
    -------
    ndarray of float64, shape (key_count,)
        Values in [0, 1), each independent of the other keys.
    """
    mixed = keys ^ hash_strings([f"{purpose}:{seed}"])
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(multiplier)
    mixed = mixed ^ (mixed >> np.uint64(31))
    high_53_bits = mixed >> np.uint64(11)
    return high_53_bits / 2.0**53


def make_splits(labeled_corpus: LabeledCorpus, config: Config) -> list[Split]:
    """Partition the labeled documents once per seed.

    The corpus table's `split` column takes precedence over the hash. Documents that a model
    selected for labeling, and their duplicates, are always in the train partition. A correction or a
    random draw is partitioned like any other label.

    Parameters
    ----------
    labeled_corpus : LabeledCorpus
    config : Config
        The sections `split` and `noise` are used.

    Returns
    -------
    list of Split
        One split for each seed in `range(config.split.seeds)`.
    """
    labels = labeled_corpus.labels
    text_hashes = compute_text_hashes(labeled_corpus.corpus)
    predefined = _read_predefined_partitions(labeled_corpus.corpus, text_hashes)
    is_model_selected = np.isin(text_hashes, text_hashes[labels.sources == LabelSource.REVIEW])
    splits = []
    for seed in range(config.split.seeds):
        random_values = hash_to_unit_interval(text_hashes, seed, "split")
        partitions = _assign_partitions(predefined, labels.is_labeled, random_values, config.split)
        # A model selects by uncertainty, so its documents would bias a validation or test score.
        partitions[is_model_selected] = TRAIN
        # An accepted prediction derives from every label, so training on it would leak the test labels.
        partitions[~labels.is_labeled | (labels.sources == LabelSource.MODEL)] = UNASSIGNED
        train = partitions == TRAIN
        validation = partitions == VALIDATION
        test = partitions == TEST
        noisy_labels = _add_label_noise(labels, train, text_hashes, seed, config.noise.ratio)
        visible_labels = noisy_labels.hide_rows(~(train | validation))
        tree = _extract_tree(labeled_corpus.taxonomy, visible_labels)
        splits.append(Split(seed, train, validation, test, visible_labels, tree))
    return splits


def compute_draw_values(text_hashes: np.ndarray) -> np.ndarray:
    """Return each document's key in the order of random draws. One below `RESERVED_FRACTION` is reserved."""
    return hash_to_unit_interval(text_hashes, 0, "review")


def find_reserved_labels(text_hashes: np.ndarray, labels: LabelMatrix) -> np.ndarray:
    """Return the mask of the labeled reserved documents that no model selected; all False if they are too few."""
    is_from_model = np.isin(labels.sources, (LabelSource.REVIEW, LabelSource.MODEL)) & labels.is_labeled
    is_reserved = labels.is_labeled & (compute_draw_values(text_hashes) < RESERVED_FRACTION)
    is_reserved &= ~np.isin(text_hashes, text_hashes[is_from_model])
    return is_reserved & (len(np.unique(text_hashes[is_reserved])) >= MIN_RESERVED_LABEL_COUNT)


def make_reserved_folds(labeled_corpus: LabeledCorpus) -> list[Split]:
    """Return cross-validation folds that test each reserved label once, and train on nearly all other labels.

    Any other test label has influenced which documents a review selected: the selection avoids its neighborhood,
    so a fit without that label scores too low on it. The result is empty if there are too few reserved labels.
    """
    labels = labeled_corpus.labels
    text_hashes = compute_text_hashes(labeled_corpus.corpus)
    is_reserved = find_reserved_labels(text_hashes, labels)
    fold_indices = (RESERVED_FOLD_COUNT * hash_to_unit_interval(text_hashes, 0, "fold")).astype(int)
    is_trainable = labels.is_labeled & (labels.sources != LabelSource.MODEL)
    # Duplicates are not independent observations, so only the first is tested.
    is_first_copy = ~pd.DataFrame({"hash": text_hashes, "is_reserved": is_reserved}).duplicated().to_numpy()
    folds = []
    for fold_index in range(RESERVED_FOLD_COUNT):
        is_held_out = is_reserved & (fold_indices == fold_index)
        train = is_trainable & ~is_held_out
        visible_labels = labels.hide_rows(~train)
        tree = _extract_tree(labeled_corpus.taxonomy, visible_labels)
        folds.append(Split(0, train, np.zeros_like(train), is_held_out & is_first_copy, visible_labels, tree))
    return filter_evaluable_splits(folds)


def filter_evaluable_splits(splits: list[Split]) -> list[Split]:
    """Return the `splits` whose train and test partitions are both non-empty."""
    return [split for split in splits if split.train.any() and split.test.any()]


def make_evaluable_splits(labeled_corpus: LabeledCorpus, config: Config) -> list[Split]:
    """Return the evaluable results of `make_splits`, or raise InputError with the cause if there are none."""
    evaluable_splits = filter_evaluable_splits(make_splits(labeled_corpus, config))
    if not evaluable_splits:
        raise InputError(explain_missing_splits(labeled_corpus))
    return evaluable_splits


def explain_missing_splits(labeled_corpus: LabeledCorpus) -> str:
    """Return the cause and the fix, for a corpus in which no split has both a train and a test partition."""
    labels = labeled_corpus.labels
    is_model_selected = labels.sources == LabelSource.REVIEW
    is_sample = labels.is_labeled & ~is_model_selected & (labels.sources != LabelSource.MODEL)
    if is_model_selected.any() and not is_sample.any():
        return "A model selected every labeled document, and those only train. Label the random draws of a review."
    if "split" in labeled_corpus.corpus and is_sample.any():
        partitions = set(labeled_corpus.corpus["split"][is_sample])
        missing_partitions = [name for name in (TRAIN, TEST) if name not in partitions]
        if missing_partitions and UNASSIGNED not in partitions:
            return (
                f"The split column assigns no labeled document to {missing_partitions[-1]!r}. Assign some, or ignore "
                'the column (data.columns: {split: ""}).'
            )
    return "There are too few labels for a train and a test partition. Label more documents."


def _extract_tree(taxonomy: Taxonomy, labels: LabelMatrix) -> Taxonomy:
    """Return the value of `Split.tree`."""
    if set(labels.class_names) <= set(taxonomy.names):
        return Taxonomy()
    return Taxonomy(tuple(TaxonomyNode(node.name, parent_path=node.parent_path) for node in taxonomy.nodes))


def _read_predefined_partitions(corpus: pd.DataFrame, text_hashes: np.ndarray) -> np.ndarray:
    """Return the `split` column, in which an unassigned document inherits the partition of a duplicate."""
    if "split" not in corpus:
        return np.full(len(corpus), UNASSIGNED, dtype=object)
    partitions = corpus["split"].to_numpy(dtype=object, copy=True)
    is_assigned = partitions != UNASSIGNED
    if is_assigned.any() and not is_assigned.all():
        partition_by_hash = dict(zip(text_hashes[is_assigned].tolist(), partitions[is_assigned], strict=True))
        unassigned_hashes = text_hashes[~is_assigned].tolist()
        partitions[~is_assigned] = [partition_by_hash.get(text_hash, UNASSIGNED) for text_hash in unassigned_hashes]
    return partitions


def _assign_partitions(
    predefined: np.ndarray, is_labeled: np.ndarray, random_values: np.ndarray, split_config: SplitConfig
) -> np.ndarray:
    """Return a copy of `predefined` in which each unassigned labeled row is assigned by its random value."""

    def select_fraction(mask: np.ndarray, fraction: float) -> np.ndarray:
        """Return the mask of the `fraction` of rows in `mask` with the lowest random values."""
        threshold = fraction
        if split_config.exact:
            sorted_values = np.append(np.sort(random_values[mask]), 1.0)
            threshold = sorted_values[int(fraction * mask.sum() + ROUNDING_TOLERANCE)]
        return mask & (random_values < threshold)

    partitions = predefined.copy()
    is_assignable = (predefined == UNASSIGNED) & is_labeled
    partitions[is_assignable] = TEST
    partitions[select_fraction(is_assignable, 1 - split_config.test)] = VALIDATION
    partitions[select_fraction(is_assignable, 1 - split_config.test - split_config.validation)] = TRAIN
    if split_config.validation and (predefined == TEST).any() and not (predefined == VALIDATION).any():
        partitions[select_fraction(predefined == TRAIN, PREDEFINED_TRAIN_VALIDATION_FRACTION)] = VALIDATION
    return partitions


def _add_label_noise(
    labels: LabelMatrix, train: np.ndarray, text_hashes: np.ndarray, seed: int, ratio: float
) -> LabelMatrix:
    """In the fraction `ratio` of the rows in `train`, replace one class by another that occurs in `train`."""
    train_indices = np.flatnonzero(train)
    noisy_count = round(ratio * len(train_indices))
    if noisy_count == 0:
        return labels
    train_labels = labels.hide_rows(~train)
    class_names = sorted(train_labels.class_names)
    if len(class_names) < 2:
        return labels

    selection_values = hash_to_unit_interval(text_hashes[train_indices], seed, "noise")
    selection_order = np.argsort(selection_values, kind="stable")
    noisy_indices = train_indices[selection_order[:noisy_count]]
    replacement_values = hash_to_unit_interval(text_hashes[noisy_indices], seed, "replacement")

    rows = labels.to_rows()
    for row_index, random_value in zip(noisy_indices.tolist(), replacement_values.tolist(), strict=True):
        rows[row_index] = _replace_one_class(rows[row_index] or [], class_names, random_value)
    return LabelMatrix.from_rows(rows, labels.sources)


def _replace_one_class(row: list[str], class_names: list[str], random_value: float) -> list[str]:
    """Replace one class of `row`, if it has any, by one that it lacks. `random_value` in [0, 1) selects both."""
    other_count = len(class_names) - len(row)
    if other_count == 0:
        return row
    removed_index, added_index = divmod(int(random_value * max(len(row), 1) * other_count), other_count)
    start = class_names.index(row[removed_index]) if row else 0
    other_names = [name for name in class_names[start:] + class_names[:start] if name not in row]
    return [*row[:removed_index], *row[removed_index + 1 :], other_names[added_index]]
