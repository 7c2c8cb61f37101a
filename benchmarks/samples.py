"""Subsamples of the built-in datasets, and models that are trained on some of their labels."""

from dataclasses import replace

import numpy as np

from taxograph import Filer, Taxonomy
from taxograph.corpus.sources import load_collection


def load_sample(dataset, config, train_size, test_size):
    """Return the first documents of each partition in canonical order, which is random, and a mask of the test rows."""
    labeled_corpus = load_collection(dataset, config)
    is_test = (labeled_corpus.corpus["split"] == "test").to_numpy()
    rows = np.union1d(np.flatnonzero(~is_test)[:train_size], np.flatnonzero(is_test)[:test_size])
    return select_documents(labeled_corpus, rows), is_test[rows]


def select_documents(labeled_corpus, rows):
    """Return the documents at the ascending indices `rows`."""
    corpus = labeled_corpus.corpus.iloc[rows].reset_index(drop=True)
    return replace(labeled_corpus, corpus=corpus, labels=labeled_corpus.labels.select_rows(rows))


def train_on_labels(labeled_corpus, rows, model_name, config, feature_store=None):
    """Train with the labels of `rows`. The other documents are unlabeled, and their class names are unknown."""
    labels = labeled_corpus.labels.hide_rows(~np.isin(np.arange(len(labeled_corpus.corpus)), rows))
    visible_corpus = replace(labeled_corpus, labels=labels, taxonomy=Taxonomy.from_names(labels.class_names))
    return Filer.fit(visible_corpus, model_name, config, feature_store)
