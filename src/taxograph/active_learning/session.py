"""One round of active learning: the documents to label next, and the labels to check."""

import numpy as np
import pandas as pd

from taxograph.active_learning.model_labels import load_current_labels, map_labels, map_probabilities
from taxograph.active_learning.query_strategies import (
    select_informative_rows,
    select_review_rows,
    select_suspected_mislabels,
)
from taxograph.config.schema import Config, Params, parse_config
from taxograph.corpus.label_cells import find_branch_rows, map_class_names
from taxograph.corpus.label_matrix import NO_CLASS_CELL, LabelMatrix, LabelSource
from taxograph.corpus.label_sheet import REASON_CHECK_LABEL, REASON_LABEL_NEXT, REVIEW_COLUMNS
from taxograph.corpus.label_store import open_label_store
from taxograph.corpus.label_store.answer import compute_content_hash
from taxograph.corpus.labels import LabeledCorpus
from taxograph.corpus.schema import compute_text_hashes, get_document_links
from taxograph.corpus.sources import Data
from taxograph.corpus.splits import find_reserved_labels
from taxograph.corpus.taxonomy import Taxonomy
from taxograph.feature_store import FeatureStore
from taxograph.inference.example_index import get_display_titles
from taxograph.inference.predictor import Filer
from taxograph.inference.status import find_rows_with_text
lazy from taxograph.active_learning.incremental import IncrementalLearner

VOTING_NEIGHBOR_COUNT = 10
VOTE_SMOOTHING = 1e-6
# Labels from these sources are not candidates for a check.
REVIEWED_SOURCES = (LabelSource.REVIEW, LabelSource.RANDOM_DRAW, LabelSource.CORRECTION)


def review(filer: Filer, data: Data, params: Params = None, *, count: int = 20, doubts: int = 10) -> pd.DataFrame:
    """Select the unlabeled documents to label next, and the labels that are probably wrong.

    Parameters
    ----------
    filer : Filer
        The trained model. Its training labels apply to the documents that are unlabeled in `data`. If there are
        answers that it was not trained on, an `IncrementalLearner` of all labels makes the suggestions. Such a
        learner also selects the documents to label, without the labels that are reserved for scoring.
    data : str, Path, DataFrame or list of str
        A file, a built-in dataset, a table or a list of texts.
    params : mapping or Config, optional
        Settings, such as `data.labels` and `data.taxonomy`. Unless they include `data.columns`, the column names
        used in training apply where `data` has those columns.
    count : int, default=20
        The maximum number of documents to label. Those labeled with an inner node of the taxonomy, as after a
        split, come first. A quarter of the others are a random draw, which can be scored.
    doubts : int, default=10
        The maximum number of labels to check.

    Returns
    -------
    DataFrame
        One row per selected document, with an empty `label` column for the user's answer.
    """
    config = parse_config(params)
    collection, training_labels = load_current_labels(filer, data, config)
    branch_indices, confirmed_indices = _find_branch_labels(collection, config.data.labels)
    branch_indices = branch_indices[:count]
    remaining_count = count - len(branch_indices)
    learner = _fit_unseen_answers(filer, collection, training_labels) if remaining_count else None
    labels_to_check = _select_labels_to_check(filer, collection, training_labels.is_labeled, doubts)
    parts = [
        _build_branch_rows(filer, collection, branch_indices),
        _select_documents_to_label(filer, learner, collection, remaining_count),
        labels_to_check,
        _build_branch_rows(filer, collection, confirmed_indices[: doubts - len(labels_to_check)]),
    ]
    return pd.concat([part for part in parts if part is not None], ignore_index=True)


def list_answer_classes(filer: Filer, config: Config) -> list[str]:
    """Return the answers to offer: the classes of `data.taxonomy` or else of the model, and "fits no class"."""
    taxonomy = Taxonomy.read(config.data.taxonomy) if config.data.taxonomy else Taxonomy()
    class_names = [name for name in filer.model.class_names_ if name != NO_CLASS_CELL]
    is_applicable = any(map(taxonomy.has_label, class_names))
    return [*(taxonomy.names if is_applicable else class_names), NO_CLASS_CELL]


def _find_branch_labels(collection: LabeledCorpus, sheet_path: str | None) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows labeled with an inner node, as after a split: the unchecked ones, and the checked ones."""
    is_branch = find_branch_rows(collection.labels, collection.taxonomy)
    is_checked = collection.labels.sources == LabelSource.CORRECTION
    if sheet_path and is_branch.any():
        # The source of a document that a model once selected stays REVIEW.
        answers = open_label_store(sheet_path).get_current_answers(collection.corpus)
        checked_ids = [document_id for document_id, answer in answers.items() if answer.selection == "correction"]
        is_checked |= collection.corpus["id"].isin(checked_ids).to_numpy()
    return np.flatnonzero(is_branch & ~is_checked), np.flatnonzero(is_branch & is_checked)


def _build_branch_rows(filer: Filer, collection: LabeledCorpus, row_indices: np.ndarray) -> pd.DataFrame | None:
    """Ask which subclass each of `row_indices` belongs to. A model that predates the subclasses suggests none."""
    if not len(row_indices):
        return None
    corpus = collection.corpus.iloc[row_indices]
    labels = collection.labels.select_rows(row_indices)
    model_probabilities = filer.model.compute_probabilities(corpus)
    probabilities, class_names = map_probabilities(model_probabilities, filer.model.class_names_, collection)
    class_paths = [collection.taxonomy.get_label_path(name) for name in class_names]
    label_paths = [collection.taxonomy.get_label_path(name) for name in labels.class_names]
    is_descendant = np.array([[path[:-1][: len(top)] == top for path in class_paths] for top in label_paths])
    is_eligible = labels.indicator @ is_descendant
    rows = _build_review_rows(corpus, labels, probabilities * is_eligible, class_names)
    eligible_counts = is_eligible.sum(axis=1)
    rows.loc[eligible_counts < 2, "alternative"] = ""
    rows.loc[eligible_counts < 1, ["suggested", "confidence"]] = ["", np.nan]
    return rows.assign(reason=REASON_CHECK_LABEL, selection="correction")


def _fit_unseen_answers(
    filer: Filer, labeled_corpus: LabeledCorpus, training_labels: LabelMatrix
) -> IncrementalLearner | None:
    """Return a learner of all labels if the model was trained without some answers, and otherwise None."""
    labels = labeled_corpus.labels
    is_answer = labels.is_labeled & (labels.sources != LabelSource.CORPUS)
    has_unseen_answer = (is_answer & (labels.to_strings() != training_labels.to_strings())).any()
    return _fit_learner(filer, labeled_corpus, labels) if has_unseen_answer and _has_all_labels(filer, labels) else None


def _has_all_labels(filer: Filer, labels: LabelMatrix) -> bool:
    """A learner sees only one corpus, so it cannot replace a model that was trained on more than its `labels`."""
    return labels.labeled_count >= filer.example_index.labels.labeled_count


def _fit_learner(filer: Filer, labeled_corpus: LabeledCorpus, labels: LabelMatrix) -> IncrementalLearner:
    model = filer.model
    model_names = map_class_names(model.class_names_, labeled_corpus.taxonomy, labels.class_names)
    return IncrementalLearner(
        FeatureStore(labeled_corpus.corpus, model.config),
        labels.reindex_classes(sorted({*labels.class_names, *model_names} - {""})),
        is_multi_label=model.is_multi_label_,
        taxonomy=labeled_corpus.taxonomy,
        use_embeddings=getattr(model, "uses_embeddings", False),
    )


def _select_documents_to_label(
    filer: Filer, learner: IncrementalLearner | None, labeled_corpus: LabeledCorpus, count: int
) -> pd.DataFrame:
    labels = labeled_corpus.labels
    corpus = labeled_corpus.corpus
    text_hashes = compute_text_hashes(corpus)
    candidate_indices = np.flatnonzero(~labels.is_labeled & find_rows_with_text(corpus))
    candidates = corpus.iloc[candidate_indices]
    class_names = learner.class_names if learner else filer.model.class_names_
    if learner:
        probabilities = learner.compute_probabilities(candidate_indices)
    else:
        model_probabilities = filer.model.compute_probabilities(candidates)
        probabilities, class_names = map_probabilities(model_probabilities, class_names, labeled_corpus)

    def select_by_model(pool_indices: np.ndarray, model_count: int) -> np.ndarray:
        vectors = filer.example_index.compute_vectors(candidates.iloc[pool_indices])
        pool_probabilities = probabilities[pool_indices]
        # A selector avoids the neighborhood of its training labels, which would bias the score on a reserved label.
        is_reserved = find_reserved_labels(text_hashes, labels)
        if is_reserved.any() and _has_all_labels(filer, labels):
            visible_labels = labels.hide_rows(is_reserved)
            selector = learner or _fit_learner(filer, labeled_corpus, visible_labels)
            selector.update_labels(visible_labels)
            pool_probabilities = selector.compute_probabilities(candidate_indices[pool_indices])
        if filer.model.is_multi_label_:
            pool_probabilities = _to_binary_distribution(np.minimum(pool_probabilities, 1 - pool_probabilities))
        return select_informative_rows(pool_probabilities, vectors, model_count)

    positions, is_random = select_review_rows(text_hashes[candidate_indices], count, select_by_model)
    current_labels = labels.select_rows(candidate_indices[positions])
    rows = _build_review_rows(candidates.iloc[positions], current_labels, probabilities[positions], class_names)
    return rows.assign(reason=REASON_LABEL_NEXT, selection=np.where(is_random, "random", "model"))


def _select_labels_to_check(
    filer: Filer, collection: LabeledCorpus, is_training_example: np.ndarray, count: int
) -> pd.DataFrame:
    corpus, labels = collection.corpus, collection.labels
    # Without another example of its class, a label is always a suspected mislabel.
    example_labels = map_labels(filer.example_index.labels, collection)
    example_counts = example_labels.reindex_classes(labels.class_names).count_per_class()
    model_names = map_class_names(filer.model.class_names_, collection.taxonomy, labels.class_names)
    example_counts[~np.isin(labels.class_names, model_names)] = 0
    lacks_example = np.where(
        is_training_example, labels.indicator @ (example_counts < 2), labels.indicator @ (example_counts < 1)
    )
    has_leaf_labels = (labels.indicator.sum(axis=1) > 0) & ~find_branch_rows(labels, collection.taxonomy)
    is_checkable = has_leaf_labels & ~lacks_example & ~np.isin(labels.sources, REVIEWED_SOURCES)
    candidate_indices = np.flatnonzero(is_checkable & find_rows_with_text(corpus))
    candidates = corpus.iloc[candidate_indices]
    model_probabilities = _compute_held_out_probabilities(filer, candidates, is_training_example[candidate_indices])
    probabilities, class_names = map_probabilities(model_probabilities, filer.model.class_names_, collection)
    indicator = labels.select_rows(candidate_indices).reindex_classes(class_names).indicator.toarray()
    if filer.model.is_multi_label_:
        distributions = _to_binary_distribution(np.abs(probabilities - indicator))
        positions = select_suspected_mislabels(distributions, np.zeros(len(indicator), int), count)
    else:
        positions = select_suspected_mislabels(probabilities, (indicator * (1 + probabilities)).argmax(axis=1), count)
    current_labels = labels.select_rows(candidate_indices[positions])
    rows = _build_review_rows(candidates.iloc[positions], current_labels, probabilities[positions], class_names)
    return rows.assign(reason=REASON_CHECK_LABEL, selection="correction")


def _compute_held_out_probabilities(filer: Filer, corpus: pd.DataFrame, is_training_example: np.ndarray) -> np.ndarray:
    """Compute probabilities that do not depend on each document's label, which a model tends to memorize.

    If the model has no out-of-fold logits, a training example gets the similarity-weighted vote of its neighbors.
    """
    probabilities = filer.model.compute_out_of_fold_probabilities(corpus)
    if filer.model.out_of_fold_logits_ is not None or not is_training_example.any():
        return probabilities
    class_names = filer.model.class_names_
    example_index = filer.example_index
    neighbor_indices, similarities = example_index.find_nearest_examples(
        corpus[is_training_example], VOTING_NEIGHBOR_COUNT
    )
    example_classes = example_index.labels.reindex_classes(class_names).indicator.toarray()
    votes = np.einsum("nk,nkc->nc", similarities, example_classes[neighbor_indices]) + VOTE_SMOOTHING
    if filer.model.is_multi_label_:
        totals = similarities.sum(axis=1, keepdims=True) + 2 * VOTE_SMOOTHING
    else:
        totals = votes.sum(axis=1, keepdims=True)
    probabilities[is_training_example] = votes / totals
    return probabilities


def _to_binary_distribution(error_probabilities: np.ndarray) -> np.ndarray:
    """Reduce each multi-label row to (1 - p, p), where p is the maximum of its `error_probabilities`."""
    max_error_probabilities = error_probabilities.max(axis=1)
    return np.column_stack([1 - max_error_probabilities, max_error_probabilities])


def _build_review_rows(
    corpus: pd.DataFrame, current_labels: LabelMatrix, probabilities: np.ndarray, class_names: list[str]
) -> pd.DataFrame:
    classes = pd.Index(class_names)
    ranked_classes = np.argsort(-probabilities, axis=1, kind="stable")
    columns = {
        "id": corpus["id"].to_numpy(dtype=object),
        "label": "",
        "current": current_labels.to_strings(),
        "suggested": classes[ranked_classes[:, 0]],
        "confidence": probabilities.max(axis=1).round(2),
        "alternative": classes[ranked_classes[:, 1]] if len(classes) > 1 else "",
        "title": get_display_titles(corpus),
        "abstract": corpus["text"].to_numpy(dtype=object),
        "link": get_document_links(corpus),
        "content_hash": list(map(compute_content_hash, corpus["title"], corpus["text"], strict=True)),
    }
    return pd.DataFrame(columns, columns=REVIEW_COLUMNS)
