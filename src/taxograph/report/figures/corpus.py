"""Figures of the distributions of classes, dates, categories and words."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain

import pandas as pd

from taxograph.corpus.label_matrix import split_predicted_labels
from taxograph.corpus.label_sets import find_parent_classes
from taxograph.corpus.labels import LabeledCorpus
from taxograph.corpus.schema import get_list_column, join_title_and_text
from taxograph.corpus.taxonomy import Taxonomy
from taxograph.features.tokenization import get_stop_words, remove_stop_words, tokenize_text
from taxograph.report.figures.figure_spec import FigureSpec
from taxograph.report.plotting.plot_type import PlotType

MAX_CLASS_COUNT = 60
MAX_CATEGORY_COUNT = 25
MAX_LEAF_COUNT = 200
MAX_MONTH_COUNT = 120
MAX_TEXT_COUNT = 400
MAX_TEXT_LENGTH = 1200
MAX_WORD_COUNT = 30
# Texts with a larger fraction of English stop words are treated as English.
ENGLISH_STOP_WORD_THRESHOLD = 0.2


def iter_corpus_figures(labeled_corpus: LabeledCorpus, predictions: pd.DataFrame | None = None) -> Iterator[FigureSpec]:
    """Yield each figure for which `labeled_corpus` has data. `predictions` has the columns of `Contents.filings`."""
    corpus = labeled_corpus.corpus
    class_sizes = count_class_sizes(labeled_corpus)
    category_sizes = Counter(chain.from_iterable(map(set, get_list_column(corpus, "categories"))))
    category_caption = "A document counts in each of its categories."
    labels = labeled_corpus.labels
    class_caption = "Labelled documents only."
    if labels.is_multi_label:
        class_caption += " A document counts in each of its classes."
    if no_class_count := labels.to_rows().count([]):
        class_caption += f" Documents that fit no class: {no_class_count:,}."
    figures = [
        _build_count_figure("classes", "Documents per class", class_caption, class_sizes, MAX_CLASS_COUNT),
        _build_taxonomy_figure(labeled_corpus.taxonomy, class_sizes, _count_predictions(labeled_corpus, predictions)),
        _build_date_figure(corpus),
        _build_count_figure(
            "categories", "Documents per category", category_caption, category_sizes, MAX_CATEGORY_COUNT
        ),
        _build_word_figure(corpus),
    ]
    yield from (figure for figure in figures if figure is not None)


def count_class_sizes(labeled_corpus: LabeledCorpus) -> Counter[str]:
    """Count the labeled documents of each class. Taxonomy classes without documents have the count 0."""
    labels = labeled_corpus.labels
    class_sizes = Counter(dict.fromkeys(labeled_corpus.taxonomy.names, 0))
    class_sizes.update(dict(zip(labels.class_names, labels.count_per_class().tolist(), strict=True)))
    return class_sizes


def count_leaf_classes(labeled_corpus: LabeledCorpus) -> int:
    """Count the classes of the taxonomy and of the labels, without those that are above another."""
    parent_count = find_parent_classes(labeled_corpus.labels, labeled_corpus.taxonomy).sum()
    return len(count_class_sizes(labeled_corpus)) - int(parent_count)


def sort_by_count(counts: Counter[str]) -> list[str]:
    """Return the keys of `counts` by descending count, with ties in alphabetical order."""
    return sorted(counts, key=lambda key: (-counts[key], key))


def _build_count_figure(name: str, title: str, caption: str, counts: Counter[str], max_bars: int) -> FigureSpec | None:
    if not counts.total():
        return None
    if len(counts) > max_bars:
        caption += f" The {max_bars} largest of {len(counts):,}."
    top_counts = [(key, counts[key]) for key in sort_by_count(counts)[:max_bars]]
    return FigureSpec(name, title, caption, PlotType.BARS, {"counts": top_counts})


def _count_predictions(labeled_corpus: LabeledCorpus, predictions: pd.DataFrame | None) -> Counter[str]:
    """Count the unlabeled documents by predicted class. A document that fits no class is not counted."""
    if predictions is None:
        return Counter()
    unlabeled_ids = labeled_corpus.corpus["id"][~labeled_corpus.labels.is_labeled]
    predictions = predictions[predictions["id"].isin(unlabeled_ids)]
    if "status" in predictions:
        predictions = predictions[predictions["status"] != "out_of_taxonomy"]
    class_names = set(count_class_sizes(labeled_corpus))
    cells = predictions.get("labels", predictions["label"]).fillna("")
    return Counter(name for cell in cells for name in split_predicted_labels(cell, class_names))


def _build_taxonomy_figure(
    taxonomy: Taxonomy, class_sizes: Counter[str], predicted_sizes: Counter[str]
) -> FigureSpec | None:
    paths = {name: taxonomy.get_label_path(name) for name in [*taxonomy.names, *sorted(class_sizes | predicted_sizes)]}
    inner_paths = {path[:depth] for path in paths.values() for depth in range(1, len(path))}
    if taxonomy.is_empty and not inner_paths:
        return None
    caption = "Each class with its number of labelled documents."
    if predicted_sizes:
        caption = "Each class with its number of labelled documents, and of unlabelled ones predicted to be in it."
    leaves: list[tuple[tuple[str, ...], int, int]] = []
    parents: list[tuple[tuple[str, ...], int, int]] = []
    for name, path in paths.items():
        is_parent = path in inner_paths and path not in taxonomy.leaf_paths
        (parents if is_parent else leaves).append((path, class_sizes[name], predicted_sizes[name]))
    if parents:
        caption += " The counts of a parent exclude the classes below it."
    if len(leaves) > MAX_LEAF_COUNT:
        caption += f" The first {MAX_LEAF_COUNT} of {len(leaves):,} classes."
    data = {"leaves": leaves[:MAX_LEAF_COUNT], "parents": parents}
    return FigureSpec("taxonomy", "The taxonomy", caption, PlotType.TAXONOMY_TREE, data)


def _build_date_figure(corpus: pd.DataFrame) -> FigureSpec | None:
    if "date" not in corpus:
        return None
    dates = pd.to_datetime(corpus["date"], errors="coerce", format="ISO8601", utc=True).dropna()
    if dates.empty:
        return None
    month_indices = dates.dt.year * 12 + dates.dt.month - 1
    # A date without a month is parsed as January, which would distort the monthly counts.
    has_year_only_dates = (corpus["date"][dates.index].str.len() == 4).any()
    if not has_year_only_dates and month_indices.max() - month_indices.min() < MAX_MONTH_COUNT:
        title = "Documents per month"
        counts = [(f"{index // 12}-{index % 12 + 1:02}", count) for index, count in _count_periods(month_indices)]
    else:
        title = "Documents per year"
        counts = [(str(year), count) for year, count in _count_periods(dates.dt.year)]
    caption = "" if len(dates) == len(corpus) else f"The {len(dates):,} of {len(corpus):,} documents that have a date."
    return FigureSpec("dates", title, caption, PlotType.TIMELINE, {"counts": counts})


def _count_periods(periods: pd.Series) -> list[tuple[int, int]]:
    """Return (period, count) for every integer from the minimum to the maximum of `periods`."""
    counts = Counter(periods.tolist())
    return [(period, counts[period]) for period in range(min(counts), max(counts) + 1)]


def _build_word_figure(corpus: pd.DataFrame) -> FigureSpec | None:
    # The corpus is sorted by content hash, so its first rows are an unbiased sample.
    full_texts = join_title_and_text(corpus[:MAX_TEXT_COUNT])
    texts = [_truncate_at_word_boundary(text) for text in full_texts]
    source = f"a sample of {MAX_TEXT_COUNT} documents" if len(corpus) > MAX_TEXT_COUNT else "the titles and texts"
    truncation_note = "" if texts == full_texts else f", each truncated at {MAX_TEXT_LENGTH:,} characters"
    caption = f"Occurrences in {source}{truncation_note}."
    tokens = [token for text in texts for token in tokenize_text(text)]
    stop_word_count = sum(token in get_stop_words() for token in tokens)
    if stop_word_count > ENGLISH_STOP_WORD_THRESHOLD * len(tokens):
        caption += " Parts of speech are tagged automatically, and words are counted by lemma."
        data = {"texts": texts, "max_word_count": MAX_WORD_COUNT}
        return FigureSpec("words", "Most frequent nouns and verbs", caption, PlotType.NOUNS_AND_VERBS, data)
    word_counts = Counter(token for token in remove_stop_words(tokens) if not token.isdigit())
    if not word_counts:
        return None
    caption += " Parts of speech are tagged only in English text."
    top_counts = [(word, word_counts[word]) for word in sort_by_count(word_counts)[:MAX_WORD_COUNT]]
    return FigureSpec("words", "Most frequent words", caption, PlotType.BARS, {"counts": top_counts})


def _truncate_at_word_boundary(text: str) -> str:
    return text if len(text) <= MAX_TEXT_LENGTH else text[:MAX_TEXT_LENGTH].rsplit(" ", 1)[0]
