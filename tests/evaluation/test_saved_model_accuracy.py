"""The estimate of the saved model's accuracy from the reserved labels."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from synthetic_data import make_corpus

from taxograph import InputError
from taxograph.corpus.label_matrix import LabelSource
from taxograph.corpus.schema import compute_text_hashes
from taxograph.corpus.sources import load_collection
from taxograph.corpus.splits import compute_draw_values, make_reserved_folds
from taxograph.evaluation.saved_model_accuracy import estimate_saved_model_accuracy


def test_folds_test_each_reserved_text_once_and_train_on_the_other_labels():
    corpus = make_corpus(100)
    collection = load_collection(pd.concat([corpus, corpus.assign(id="copy-" + corpus["id"])]), {})
    hashes = compute_text_hashes(collection.corpus)
    is_selected = np.isin(hashes, hashes[:30])
    sources = np.where(is_selected, LabelSource.REVIEW, LabelSource.CORPUS).astype(np.uint8)
    folds = make_reserved_folds(replace(collection, labels=replace(collection.labels, sources=sources)))

    tested_hashes = np.concatenate([hashes[fold.test] for fold in folds]).tolist()
    assert sorted(tested_hashes) == sorted(set(hashes[(compute_draw_values(hashes) < 0.25) & ~is_selected].tolist()))
    for fold in folds:
        assert fold.train.tolist() == (~np.isin(hashes, hashes[fold.test])).tolist()
        assert fold.labels.is_labeled.tolist() == fold.train.tolist()


def test_interval_of_a_perfect_model_has_the_wilson_bound():
    estimate = estimate_saved_model_accuracy(make_corpus(120), "svm")
    assert (estimate.accuracy, estimate.high) == (100, 100)
    assert estimate.low == pytest.approx(100 / (1 + 1.96**2 / estimate.test_count), abs=0.01)


def test_few_labels_give_no_estimate():
    with pytest.raises(InputError, match="Answer the random draws"):
        estimate_saved_model_accuracy(make_corpus(9), "svm")
