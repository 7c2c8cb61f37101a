"""Partition assignment and label noise of `make_splits`."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from taxograph import InputError, Taxonomy, load_corpus
from taxograph.config.schema import parse_config
from taxograph.corpus.label_matrix import LabelMatrix, LabelSource
from taxograph.corpus.labels import LabeledCorpus
from taxograph.corpus.splits import Split, make_splits


def make_numbered_corpus(document_count, **columns):
    """Return a corpus of distinct texts whose labels cycle through a, b, c and d."""
    texts = [f"text {index}" for index in range(document_count)]
    labels = ["abcd"[index % 4] for index in range(document_count)]
    return load_corpus(pd.DataFrame({"text": texts, "label": labels} | columns))


def make_split(corpus, params=None, seed=0, sources=None):
    """Return the split of `seed`, in the row order of `corpus`."""
    labeled_corpus = LabeledCorpus(corpus, Taxonomy(), LabelMatrix.from_strings(corpus["label"], sources=sources))
    config = parse_config(params).with_overrides({"split.seeds": seed + 1})
    return make_splits(labeled_corpus, config)[seed]


def compute_partitions(corpus, params=None, seed=0, sources=None):
    split = make_split(corpus, params, seed, sources)
    return np.select([split.train, split.validation, split.test], ["train", "val", "test"], "")


@given(st.lists(st.text(min_size=1), min_size=2, max_size=30), st.integers(0, 4), st.randoms())
def test_partition_is_independent_of_other_documents(texts, seed, rng):
    corpus = load_corpus(pd.DataFrame({"text": texts, "label": "a"}))
    subset_indices = rng.sample(range(len(texts)), len(texts) // 2)
    expected = compute_partitions(corpus, seed=seed)[subset_indices]
    assert compute_partitions(corpus.iloc[subset_indices], seed=seed).tolist() == expected.tolist()


def test_duplicates_are_in_the_same_partition():
    corpus = make_numbered_corpus(200)
    duplicates = corpus.assign(text=corpus["text"].str.upper().str.replace(" ", "  "))
    partitions = compute_partitions(pd.concat([corpus, duplicates]))
    assert partitions[:200].tolist() == partitions[200:].tolist()


def test_duplicate_inherits_a_predefined_partition():
    corpus = make_numbered_corpus(100)
    assert set(compute_partitions(pd.concat([corpus.assign(split="train"), corpus.assign(split="")]))) == {"train"}


def test_partition_fractions_are_approximate_by_default():
    fractions = pd.Series(compute_partitions(make_numbered_corpus(8000))).value_counts(normalize=True)
    assert fractions.to_dict() == pytest.approx({"train": 0.6, "val": 0.2, "test": 0.2}, abs=0.02)


def test_partition_sizes_are_fixed_by_split_exact():
    sizes = pd.Series(compute_partitions(make_numbered_corpus(112), {"split.exact": True})).value_counts()
    assert sizes.to_dict() == {"train": 67, "val": 22, "test": 23}


def test_partitions_depend_on_the_seed():
    corpus = make_numbered_corpus(200)
    assert (compute_partitions(corpus, seed=0) != compute_partitions(corpus, seed=1)).mean() > 0.4


def test_split_column_takes_precedence_and_a_tenth_of_train_is_held_out():
    partitions = compute_partitions(make_numbered_corpus(4000, split=["train"] * 3000 + ["test"] * 1000))
    assert (partitions[3000:] == "test").all()
    assert (partitions[:3000] == "val").mean() == pytest.approx(0.1, abs=0.02)
    assert "test" not in partitions[:3000]


def test_reviewed_documents_are_in_train_and_unlabeled_documents_are_in_no_partition():
    corpus = make_numbered_corpus(100)
    corpus.loc[90:, "label"] = ""
    sources = np.where(np.arange(100) < 40, LabelSource.REVIEW, LabelSource.CORPUS)
    partitions = compute_partitions(corpus, sources=sources)
    assert (partitions[:40] == "train").all()
    assert (partitions[90:] == "").all()


def test_class_that_occurs_only_in_test_is_hidden():
    corpus = make_numbered_corpus(8, split=["train", "train", "val", "test"] * 2)
    assert make_split(corpus).labels.class_names == ("a", "b", "c")


@given(st.floats(0, 1))
def test_noise_replaces_exactly_its_ratio_of_train_labels(ratio):
    corpus = make_numbered_corpus(200)
    split = make_split(corpus, {"noise.ratio": ratio})
    is_changed = split.labels.to_strings() != corpus["label"].to_numpy()
    assert is_changed[split.train].sum() == round(ratio * split.train.sum())
    assert not is_changed[split.validation].any()
    assert split.labels.is_labeled.tolist() == (split.train | split.validation).tolist()


def test_split_matches_the_output_of_543ea46():
    split = make_split(make_numbered_corpus(24), {"noise.ratio": 0.5}, seed=1)
    assert np.flatnonzero(split.validation).tolist() == [11, 14, 23]
    assert "".join(label or "-" for label in split.labels.to_strings()) == "dbadadccd-cd-ac-bb--abdd"


def test_state_round_trip_preserves_the_split():
    split = make_split(make_numbered_corpus(40), seed=2)
    restored = Split.from_state(split.to_state())
    assert restored.seed == 2
    np.testing.assert_array_equal(restored.train, split.train)
    np.testing.assert_array_equal(restored.validation, split.validation)
    np.testing.assert_array_equal(restored.test, split.test)
    np.testing.assert_array_equal(restored.labels.to_strings(), split.labels.to_strings())


def test_fractions_without_a_train_partition_raise():
    with pytest.raises(InputError, match="add up to less than 1"):
        make_split(make_numbered_corpus(8), {"split.test": 0.5, "split.validation": 0.5})
