"""Proposals of new classes for the documents with a high novelty."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
import scipy.sparse as sp

from taxograph.active_learning.novel_clusters import MIN_CLUSTER_SIZE, find_novel_clusters
from taxograph.config.schema import Params, parse_config
from taxograph.corpus.schema import compute_content_hashes
from taxograph.corpus.taxonomy import Taxonomy, normalize_label
from taxograph.corpus.taxonomy_file import draft_taxonomy
from taxograph.features.neighbors import Vectors
from taxograph.features.tfidf import Tfidf, count_terms
from taxograph.features.tokenization import get_stop_words, tokenize_text
from taxograph.inference.example_index import get_display_titles
from taxograph.inference.status import find_rows_with_text
lazy from taxograph.active_learning.model_labels import load_current_labels
lazy from taxograph.corpus.sources import Data
lazy from taxograph.inference.predictor import Filer

MAX_PROPOSAL_COUNT = 10
KEY_TERM_COUNT = 8
EXAMPLE_COUNT = 3
MAX_TERM_COUNT = 100_000
MAX_DOCUMENT_CHARACTERS = 5000
# A phrase is more specific than a word of equal frequency, and makes a better name.
PHRASE_WEIGHT = 1.5
# Title terms are more specific to the topic than those of the body.
TITLE_WEIGHT = 2.0
# A key term is at least this many times as frequent in its cluster as in the other documents.
MIN_FREQUENCY_RATIO = 2.0
# A name has a second term if that scores at least this fraction of the first.
MIN_SECOND_TERM_RATIO = 0.7


@dataclass(frozen=True)
class ClassProposal:
    """A class that the taxonomy may lack.

    Attributes
    ----------
    name : str
        Made of the best key terms. It is neither a current nor a former name in the taxonomy.
    key_terms : tuple of str
        The words and phrases that best distinguish the documents. They serve as the class's hints.
    size : int
        The number of documents in the cluster. It has only the most novel ones, so the class may be larger.
    examples : tuple of str
        The titles of the most central documents.
    document_ids : tuple of str
        The documents, most central first. They are not labeled with the class.
    novelty : float
        Their mean novelty.
    """

    name: str
    key_terms: tuple[str, ...]
    size: int
    examples: tuple[str, ...]
    document_ids: tuple[str, ...]
    novelty: float


def discover(
    filer: Filer, data: Data, params: Params = None, *, count: int = MAX_PROPOSAL_COUNT
) -> list[ClassProposal]:
    """Propose classes for the documents that are unlabeled, or labeled "fits no class".

    Parameters
    ----------
    filer : Filer
        The trained model. Its training labels apply to the documents that are unlabeled in `data`.
    data : str, Path, DataFrame or list of str
        A file, a built-in dataset, a table or a list of texts.
    params : mapping or Config, optional
        Settings, as in `review`.
    count : int, default=10
        The maximum number of proposals.

    Returns
    -------
    list of ClassProposal
        Best first. `add_class(path, proposal.name, hints=proposal.key_terms)` adopts one.
    """
    collection, training_labels = load_current_labels(filer, data, parse_config(params))
    labels = collection.labels
    has_class = labels.indicator.sum(axis=1) > 0
    is_duplicate = pd.Index(compute_content_hashes(collection.corpus)).duplicated()
    is_candidate = ~has_class & ~is_duplicate & find_rows_with_text(collection.corpus)
    corpus = collection.corpus[is_candidate]
    if len(corpus) < MIN_CLUSTER_SIZE:
        return []

    index = filer.example_index
    labeled_vectors = index.vectors[np.flatnonzero(index.has_class)]
    if (is_new_example := has_class & ~training_labels.is_labeled).any():
        new_vectors = index.compute_vectors(collection.corpus[is_new_example])
        stack = np.vstack if isinstance(new_vectors, np.ndarray) else sp.vstack
        labeled_vectors = stack([labeled_vectors, new_vectors])
    return propose_classes(
        corpus,
        index.compute_vectors(corpus),
        filer.compute_novelty(corpus),
        labeled_vectors,
        fits_no_class=labels.is_labeled[is_candidate],
        taxonomy=draft_taxonomy([*filer.model.class_names_, *labels.class_names], collection.taxonomy),
        background=collection.corpus[has_class],
    )[:count]


def propose_classes(
    corpus: pd.DataFrame,
    vectors: Vectors,
    novelty: np.ndarray,
    labeled_vectors: Vectors | None = None,
    *,
    fits_no_class: np.ndarray | None = None,
    taxonomy: Taxonomy | None = None,
    background: pd.DataFrame | None = None,
) -> list[ClassProposal]:
    """Cluster documents with `find_novel_clusters`, and describe each cluster.

    Parameters
    ----------
    corpus : DataFrame
        A corpus table of the documents without a class.
    vectors, novelty, labeled_vectors, fits_no_class
        As in `find_novel_clusters`.
    taxonomy : Taxonomy, optional
        Its names are not proposed.
    background : DataFrame, optional
        Further documents, such as the labeled ones, against which key terms are scored.
    """
    documents = corpus if background is None else pd.concat([corpus, background])
    texts = (documents["title"] + ". " + documents["text"]).str[:MAX_DOCUMENT_CHARACTERS].tolist()
    counts = count_terms(map(_extract_terms, texts))
    tfidf = Tfidf.fit(counts, MAX_TERM_COUNT, min_df=2)
    term_vectors = tfidf.transform(counts)
    title_vectors = tfidf.transform(count_terms(map(_extract_terms, documents["title"].tolist())))
    term_weights = np.array([PHRASE_WEIGHT if " " in term else 1 for term in tfidf.terms])
    clusters = find_novel_clusters(
        vectors, novelty, labeled_vectors, fits_no_class=fits_no_class, term_vectors=term_vectors[: len(corpus)]
    )

    proposals: list[ClassProposal] = []
    for row_indices in clusters:
        text_scores = _score_terms(term_vectors, row_indices)
        scores = np.where(text_scores > 0, text_scores + TITLE_WEIGHT * _score_terms(title_vectors, row_indices), 0)
        scores_by_term = _select_key_terms(tfidf.terms, term_weights * scores)
        if not scores_by_term:
            continue
        name = _format_name(scores_by_term, " ".join(texts[index] for index in row_indices))
        members = corpus.iloc[row_indices]
        proposal = ClassProposal(
            name=_make_unique_name(name, taxonomy or Taxonomy(), proposals),
            key_terms=tuple(scores_by_term),
            size=len(members),
            examples=tuple(get_display_titles(members[:EXAMPLE_COUNT])),
            document_ids=tuple(members["id"]),
            novelty=round(float(novelty[row_indices].mean()), 3),
        )
        proposals.append(proposal)
    return proposals


def _extract_terms(text: str) -> list[str]:
    """Return the content words of `text`, and each adjacent pair of them within a clause."""
    stop_words = get_stop_words()
    terms: list[str] = []
    for clause in re.split(r"[.,;:!?()@<>]", text):
        words = [
            "" if token in stop_words or token.isdigit() or (len(token) < 2 and token.isascii()) else token
            for token in tokenize_text(clause)
        ]
        terms += filter(None, words)
        terms += (f"{first} {second}" for first, second in pairwise(words) if first and second)
    return terms


def _score_terms(term_vectors: sp.csr_array, row_indices: np.ndarray) -> np.ndarray:
    """Return each term's contribution to the KL divergence of the cluster's document frequencies from the others'."""
    row_count, term_count = term_vectors.shape
    cluster_counts = np.bincount(term_vectors[row_indices].indices, minlength=term_count)
    other_counts = np.bincount(term_vectors.indices, minlength=term_count) - cluster_counts
    cluster_rates = np.maximum(cluster_counts - 1, 0) / len(row_indices)
    other_rates = (other_counts + 1) / (row_count - len(row_indices) + 2)
    ratios = cluster_rates / other_rates
    return np.asarray(cluster_rates * np.log(np.where(ratios >= MIN_FREQUENCY_RATIO, ratios, 1)))


def _select_key_terms(terms: list[str], scores: np.ndarray) -> dict[str, float]:
    """Return the best terms with their scores. Each has a word that no better one has, ignoring a plural ending."""
    scores_by_term: dict[str, float] = {}
    seen_words: set[str] = set()
    for index in np.argsort(-scores, kind="stable"):
        if scores[index] <= 0 or len(scores_by_term) == KEY_TERM_COUNT:
            break
        if not (words := _get_word_stems(terms[index])) <= seen_words:
            scores_by_term[terms[index]] = float(scores[index])
            seen_words |= words
    return scores_by_term


def _get_word_stems(term: str) -> set[str]:
    return {word.removesuffix("s") for word in term.split()}


def _format_name(scores_by_term: dict[str, float], text: str) -> str:
    """Join the best one or two terms, or chain them if they overlap. Words have their most frequent case in `text`."""
    (first_term, first_score), *other_items = scores_by_term.items()
    terms = [first_term]
    for term, score in other_items[:1]:
        if _get_word_stems(first_term) <= _get_word_stems(term):
            terms = [term]
        elif first_term.split()[1:] == term.split()[:1] or term.split()[1:] == first_term.split()[:1]:
            overlapping_terms = (first_term, term) if first_term.endswith(term.split()[0]) else (term, first_term)
            terms = [" ".join(dict.fromkeys(" ".join(overlapping_terms).split()))]
        elif score >= MIN_SECOND_TERM_RATIO * first_score and not _get_word_stems(first_term) & _get_word_stems(term):
            terms.append(term)

    def restore_case(word: str) -> str:
        spellings = Counter(re.findall(rf"\b{re.escape(word)}\b", text, re.IGNORECASE) or [word])
        [(spelling, _)] = spellings.most_common(1)
        return str(spelling[0].upper() + spelling[1:])

    return " & ".join(" ".join(map(restore_case, term.split())) for term in terms)


def _make_unique_name(name: str, taxonomy: Taxonomy, proposals: list[ClassProposal]) -> str:
    used_keys = {normalize_label(proposal.name) for proposal in proposals}
    unique_name = name
    number = 1
    while taxonomy.has_label(unique_name) or normalize_label(unique_name) in used_keys:
        number += 1
        unique_name = f"{name} {number}"
    return unique_name
