"""Synthetic corpora of any size, and an encoder without transformer layers."""

import math
from pathlib import Path

import numpy as np
lazy from sentence_transformers import SentenceTransformer

from taxograph.features.pretrained import resolve_model_id, silence_transformers

# The fraction of spliced documents that have categories from both source documents.
MIXED_CATEGORY_FRACTION = 0.1


def make_corpus_of_size(corpus, size):
    """Return a random sample of `size` documents, or spliced documents if `corpus` has fewer."""
    if size > len(corpus):
        return make_spliced_documents(corpus, size)
    permutation = np.random.default_rng(0).permutation(len(corpus))
    return corpus.iloc[permutation[:size]]


def make_spliced_documents(corpus, size, seed=0):
    """Return `size` documents, each of which concatenates halves of two documents with the same label.

    The number of distinct authors grows in proportion to `size`.
    """
    rng = np.random.default_rng(seed)
    first_sources = corpus.iloc[rng.integers(len(corpus), size=size)].reset_index(drop=True)
    indices_by_label = corpus.groupby("label").indices
    second_sources = corpus.iloc[[rng.choice(indices_by_label[label]) for label in first_sources["label"]]]
    result = first_sources.assign(id=first_sources.index.astype(str))
    for column in {"title", "text"} & set(corpus):
        text_pairs = zip(first_sources[column], second_sources[column], strict=True)
        result[column] = [first[: len(first) // 2] + second[len(second) // 2 :] for first, second in text_pairs]
    if "authors" in result:
        suffixes = rng.integers(math.ceil(size / len(corpus)), size=size)
        author_rows = zip(first_sources["authors"], suffixes, strict=True)
        result["authors"] = [[f"{name}{suffix}" for name in names] for names, suffix in author_rows]
    if "categories" in result:
        is_mixed = rng.random(size) < MIXED_CATEGORY_FRACTION
        category_rows = zip(first_sources["categories"], second_sources["categories"], is_mixed, strict=True)
        result["categories"] = [_merge_categories(*row) for row in category_rows]
    return result


def save_stub_encoder(encoder_name, parent_directory):
    """Save `encoder_name` without its layers, so that it averages token embeddings. Returns the model directory."""
    directory = parent_directory / f"stub-{Path(encoder_name).name}"
    if not directory.exists():
        with silence_transformers():
            model = SentenceTransformer(resolve_model_id(encoder_name), config_kwargs={"num_hidden_layers": 0})
            model.save(str(directory))
    return directory


def _merge_categories(first_categories, second_categories, is_mixed):
    categories = list(first_categories)
    if is_mixed:
        categories.extend(second_categories[-1:])
    return list(dict.fromkeys(categories))
