"""Property tests of `LabelMatrix`, against a reference of one Python set per row (None if unlabeled)."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from taxograph.corpus.label_matrix import LabelMatrix, LabelSource

CLASS_NAMES = ["b", "a", "None", "1", "Vögel"]
ROW_COUNT = 8

class_name_lists = st.lists(st.sampled_from(CLASS_NAMES), unique=True)
masks = st.lists(st.booleans(), min_size=ROW_COUNT, max_size=ROW_COUNT).map(np.array)
label_lists = st.lists(st.sampled_from(["", *CLASS_NAMES]))
labeled_sources = st.sampled_from([source for source in LabelSource if source != LabelSource.NONE])


@st.composite
def label_matrices(draw):
    """Multi-label matrices of `ROW_COUNT` rows, with unsorted and unused classes and rows without an entry."""
    class_names = draw(class_name_lists)
    is_labeled = draw(masks)
    entries = np.zeros((ROW_COUNT, len(class_names)), dtype=bool)
    for column_index in range(len(class_names)):
        entries[:, column_index] = draw(masks) & is_labeled
    sources = [draw(labeled_sources) if is_row_labeled else LabelSource.NONE for is_row_labeled in is_labeled]
    return LabelMatrix(tuple(class_names), csr_array(entries), is_labeled, np.array(sources, dtype=np.uint8))


def convert_to_sets(labels):
    """Return the reference representation of `labels`, and assert the class's invariants."""
    assert labels.indicator.dtype == bool
    assert labels.indicator.data.all()
    assert labels.sources.dtype == np.uint8
    assert (labels.sources != LabelSource.NONE).tolist() == labels.is_labeled.tolist()
    rows = []
    for entries, is_labeled in zip(labels.indicator.toarray(), labels.is_labeled, strict=True):
        assert is_labeled or not entries.any()
        names = {labels.class_names[index] for index in np.flatnonzero(entries)}
        rows.append(names if is_labeled else None)
    return rows


@given(label_lists)
def test_from_strings_uses_sorted_distinct_names(strings):
    labels = LabelMatrix.from_strings(strings)
    assert list(labels.class_names) == sorted(set(strings) - {""})
    assert convert_to_sets(labels) == [{name} if name else None for name in strings]
    assert labels.to_strings().tolist() == strings
    assert set(labels.sources[labels.is_labeled]) <= {LabelSource.CORPUS}


@given(label_lists, class_name_lists)
def test_from_strings_leaves_other_classes_labeled_without_an_entry(strings, class_names):
    labels = LabelMatrix.from_strings(strings, class_names)
    assert list(labels.class_names) == class_names
    assert convert_to_sets(labels) == [{name} & set(class_names) if name else None for name in strings]


@given(st.lists(st.integers(-2, len(CLASS_NAMES) - 1)))
def test_class_indices_round_trip(indices):
    labels = LabelMatrix.from_class_indices(indices, CLASS_NAMES, LabelSource.MODEL)
    assert convert_to_sets(labels) == [{CLASS_NAMES[index]} if index >= 0 else None for index in indices]
    assert labels.get_class_indices().tolist() == [max(index, -1) for index in indices]
    assert set(labels.sources[labels.is_labeled]) <= {LabelSource.MODEL}


@given(label_matrices())
def test_counts_and_strings_match_the_reference(labels):
    labeled_rows = [row for row in convert_to_sets(labels) if row is not None]
    assert len(labels) == ROW_COUNT
    assert labels.labeled_count == len(labeled_rows)
    assert labels.count_per_class().tolist() == [
        sum(name in row for row in labeled_rows) for name in labels.class_names
    ]
    assert [set(text.split("; ")) - {""} for text in labels.to_strings()[labels.is_labeled]] == labeled_rows


@given(label_matrices(), masks, st.lists(st.integers(0, ROW_COUNT - 1)))
def test_select_rows_accepts_a_mask_or_indices(labels, mask, indices):
    rows = convert_to_sets(labels)
    assert convert_to_sets(labels.select_rows(mask)) == [rows[index] for index in np.flatnonzero(mask)]
    selected = labels.select_rows(indices)
    assert convert_to_sets(selected) == [rows[index] for index in indices]
    assert selected.sources.tolist() == [labels.sources[index] for index in indices]
    assert selected.class_names == labels.class_names


@given(label_matrices(), masks)
def test_hide_rows_removes_entries_and_unused_classes(labels, mask):
    rows = convert_to_sets(labels)
    expected_rows = [None if is_hidden else row for row, is_hidden in zip(rows, mask, strict=True)]
    visible_names = set().union(*filter(None, expected_rows))
    hidden = labels.hide_rows(mask)
    assert convert_to_sets(hidden) == expected_rows
    assert list(hidden.class_names) == [name for name in labels.class_names if name in visible_names]
    assert hidden.sources[~mask].tolist() == labels.sources[~mask].tolist()
    assert convert_to_sets(labels) == rows


@given(label_matrices(), class_name_lists)
def test_reindex_classes_intersects_each_row(labels, class_names):
    expected_rows = [None if row is None else row & set(class_names) for row in convert_to_sets(labels)]
    reindexed = labels.reindex_classes(class_names)
    assert convert_to_sets(reindexed) == expected_rows
    assert list(reindexed.class_names) == class_names


@given(label_matrices(), masks, label_matrices())
def test_replace_rows_takes_masked_rows_from_other(labels, mask, other):
    rows = convert_to_sets(labels)
    other_rows = convert_to_sets(other)
    replaced = labels.replace_rows(mask, other)
    assert convert_to_sets(replaced) == [
        other_rows[index] if mask[index] else rows[index] for index in range(ROW_COUNT)
    ]
    assert list(replaced.class_names) == sorted({*labels.class_names, *other.class_names})
    assert replaced.sources[mask].tolist() == other.sources[mask].tolist()
    assert replaced.sources[~mask].tolist() == labels.sources[~mask].tolist()


@given(label_matrices(), masks, label_matrices())
def test_match_rows_requires_equal_nonempty_sets(labels, mask, other):
    partial_copy = other.replace_rows(mask, labels)
    row_pairs = zip(convert_to_sets(labels), convert_to_sets(partial_copy), strict=True)
    assert labels.match_rows(partial_copy).tolist() == [bool(left) and left == right for left, right in row_pairs]


@given(label_matrices())
def test_state_round_trip_preserves_the_matrix(labels):
    restored = LabelMatrix.from_state(labels.to_state())
    assert convert_to_sets(restored) == convert_to_sets(labels)
    assert restored.class_names == labels.class_names
    assert restored.sources.tolist() == labels.sources.tolist()


def test_get_class_indices_rejects_a_multi_label_row():
    labels = LabelMatrix(("a", "b"), csr_array([[True, True]]), np.array([True]), np.array([1], dtype=np.uint8))
    with pytest.raises(ValueError, match="Row 0 has 2 classes"):
        labels.get_class_indices()


def test_inconsistent_shapes_and_duplicate_classes_raise():
    labels = LabelMatrix.from_strings(["a", "b"])
    with pytest.raises(ValueError, match="indicator has shape"):
        LabelMatrix(("a",), labels.indicator, labels.is_labeled, labels.sources)
    with pytest.raises(ValueError, match="duplicates"):
        labels.reindex_classes(["a", "a"])
    with pytest.raises(ValueError, match="2 and 1 rows"):
        labels.match_rows(labels.select_rows([0]))
