"""A baseline for the accuracy that homophily explains: a majority vote of the neighboring training documents."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from taxograph.corpus.label_matrix import LabelMatrix
from taxograph.corpus.splits import Split
from taxograph.evaluation.metrics import add_no_class_column
from taxograph.evaluation.results import Results
from taxograph.graphs.graph import Graph

# The weight of the class prior in each vote. It is small enough to affect ties only.
TIE_BREAK_WEIGHT = 1e-9
# On multi-label data, a rule selects the classes with at least one of these fractions of the highest score.
RELATIVE_THRESHOLDS = (0.75, 0.5, 0.25)


def evaluate_neighbor_baseline(graph: Graph, results: Results) -> list[np.ndarray]:
    """Evaluate several voting rules on the splits of `results`, and return the document scores of the best one.

    The rule is selected on the test labels, so its score is biased upward. A graph is suspect only
    if a GCN exceeds that score, so the bias reduces false positives.

    Returns
    -------
    list of ndarray of shape (test_count,)
        See `Results.compute_document_scores`.
    """
    predictions_by_split = [_predict_by_voting(graph, split, results.is_multi_label) for split in results.splits]
    predictions_by_rule = map(list, zip(*predictions_by_split, strict=True))
    scores_by_rule = map(results.compute_document_scores, predictions_by_rule)
    return max(scores_by_rule, key=lambda arrays: sum(array.mean() for array in arrays))


def _predict_by_voting(graph: Graph, split: Split, is_multi_label: bool) -> list[LabelMatrix]:
    """Return the predictions of each voting rule for the test partition."""
    train_labels = add_no_class_column(split.labels.hide_rows(~split.train))
    class_sizes = train_labels.count_per_class()
    one_hot = np.zeros((graph.node_count, len(class_sizes)), np.float32)
    one_hot[train_labels.indicator.nonzero()] = 1
    one_hop_votes = graph.propagate(one_hot)
    vote_matrices = [
        np.zeros_like(one_hot),  # no votes: the class prior decides
        one_hop_votes,
        graph.propagate(one_hop_votes),  # two hops, for heterophilous edges
    ]
    if graph.groups is not None:
        group_votes = graph.to_membership_matrix().T @ one_hot  # documents with identical sets of values
        vote_matrices.append(group_votes[graph.groups])

    test_indices = np.flatnonzero(split.test)
    tie_break = TIE_BREAK_WEIGHT * class_sizes / class_sizes.sum()
    predictions = []
    for votes in vote_matrices:
        # Dividing by the class size prevents the largest class from dominating at high-degree nodes.
        for divisor in (1, class_sizes):
            scores = votes[test_indices] / divisor + tie_break
            best_classes = LabelMatrix.from_class_indices(scores.argmax(axis=1), train_labels.class_names)
            predictions.append(best_classes)
            for threshold in RELATIVE_THRESHOLDS if is_multi_label else ():
                is_selected = scores >= threshold * scores.max(axis=1, keepdims=True)
                predictions.append(replace(best_classes, indicator=csr_array(is_selected)))
    return predictions
