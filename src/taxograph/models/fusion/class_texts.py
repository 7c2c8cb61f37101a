"""Class texts: pseudo-documents built from each class's name, description and hints."""

from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import regex

from taxograph.corpus.label_matrix import NO_CLASS_CELL
from taxograph.corpus.schema import join_title_and_text
from taxograph.corpus.taxonomy import Taxonomy
from taxograph.features.neighbors import compute_inner_products
from taxograph.features.tokenization import remove_stop_words, tokenize_text
from taxograph.features.views import ViewTransformers, transform_views
from taxograph.models.fusion.training_set import KernelTrainingSet
from taxograph.models.training_data import TrainingData

# Class texts are validated on the labeled documents if there are at least MIN_VALIDATION_SIZE of them.
MIN_VALIDATION_SIZE = 20
MAX_VALIDATION_SIZE = 20_000
# The limit on the mean normalized rank of a document's true class: 0 is perfect and 0.5 is chance level.
MAX_MEAN_RANK = 0.4
MAX_CONTEXT_WORDS = 5
CONTEXT_SAMPLE_SIZE = 500
# Two consecutive letters or one Han character. Codes such as "C07" and "1" do not match.
WORD_PATTERN = regex.compile(r"\p{L}\p{M}*\p{L}|\p{Han}")


def add_class_texts(
    training_set: KernelTrainingSet, data: TrainingData, transformers: ViewTransformers, taxonomy: Taxonomy
) -> KernelTrainingSet:
    """Append the class texts to `training_set`, unless the labels show that they are uninformative.

    Parameters
    ----------
    training_set : KernelTrainingSet
        The labeled documents, without class texts.
    data : TrainingData
        Supplies the class names and the feature store.
    transformers : ViewTransformers
        Includes a transformer for each view of `training_set`.
    taxonomy : Taxonomy
        Supplies descriptions and hints. If it is empty, only the class names are used.
    """
    store = data.feature_store
    context = store.get_or_compute("context words", partial(_find_context_words, store.corpus))
    texts = _build_class_texts(data.class_names, taxonomy, context)
    if texts.empty:
        return training_set
    kernel_transformers = {name: transformers[name] for name in training_set.corpus_views}
    cache_key = ("class texts", *kernel_transformers, *texts["title"], *texts["text"])
    views = store.get_or_compute(cache_key, partial(transform_views, texts, kernel_transformers, recenter=True))
    extended_set = replace(training_set, class_text_views=views, class_text_targets=texts.index.to_numpy())
    return extended_set if _has_informative_class_texts(extended_set) else training_set


def _build_class_texts(class_names: list[str], taxonomy: Taxonomy, default_text: str) -> pd.DataFrame:
    """Return a table of `title` and `text`, indexed by class index. Classes without any word are omitted."""
    titles = []
    texts = []
    for name in class_names:
        node = taxonomy.get_node(name)
        text = " ".join([node.description, ", ".join(node.hints)]).strip()
        titles.append(name.replace("_", " ") if WORD_PATTERN.search(name) else text)
        texts.append(text or default_text)
    table = pd.DataFrame({"title": titles, "text": texts})
    return table[~table["title"].isin(["", NO_CLASS_CELL])]


def _find_context_words(corpus: pd.DataFrame) -> str:
    """Return words that occur in over half of the documents. They disambiguate a bare class name such as "Law"."""
    texts = join_title_and_text(corpus.iloc[:CONTEXT_SAMPLE_SIZE])
    document_frequencies: Counter[str] = Counter()
    for text in texts:
        document_frequencies.update(sorted(set(remove_stop_words(tokenize_text(text)))))
    candidates = document_frequencies.most_common(MAX_CONTEXT_WORDS)
    return " ".join(word for word, frequency in candidates if frequency > len(texts) / 2)


def _has_informative_class_texts(training_set: KernelTrainingSet) -> bool:
    """Test whether labeled documents are closer to their class's text than chance. With few labels, assume so."""
    class_indices = training_set.class_text_targets
    has_class_text = np.isin(training_set.document_targets, class_indices)
    sample = training_set.select_rows(np.flatnonzero(has_class_text)[:MAX_VALIDATION_SIZE])
    targets = sample.document_targets
    min_class_count = max(len(class_indices) / 2, 2)
    if len(targets) < MIN_VALIDATION_SIZE or len(set(targets)) < min_class_count:
        return True
    view_similarities = [
        compute_inner_products(vectors[sample.corpus_indices], sample.class_text_views[name])
        for name, vectors in sample.corpus_views.items()
    ]
    similarities = np.sum(view_similarities, axis=0)
    true_columns = np.searchsorted(class_indices, targets)
    true_similarities = np.take_along_axis(similarities, true_columns[:, None], axis=1)
    higher_counts = (similarities > true_similarities).sum(axis=1)
    tie_counts = (similarities == true_similarities).sum(axis=1) - 1
    ranks = higher_counts + tie_counts / 2
    return bool(ranks.mean() / (len(class_indices) - 1) < MAX_MEAN_RANK)
