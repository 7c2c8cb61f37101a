"""Query strategies: which documents to label, and which labels to check."""

from collections.abc import Callable

import numpy as np

from taxograph.corpus.splits import RESERVED_FRACTION, compute_draw_values
from taxograph.features.neighbors import Vectors, compute_inner_products

# The fraction of each review that is a random draw, and of all documents that is reserved for such draws.
RANDOM_FRACTION = RESERVED_FRACTION
CANDIDATES_PER_SELECTION = 5
MAX_POOL_SIZE = 4000
MIN_UNCERTAINTY = 1e-6
SIMILARITY_EXPONENT = 3
# The difference between the highest probability and that of the assigned class at which a label is suspected.
MIN_MISLABEL_MARGIN = 0.5


def select_review_rows(
    text_hashes: np.ndarray, count: int, select_by_model: Callable[[np.ndarray, int], np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Select unlabeled rows: `RANDOM_FRACTION` of them at random, and the others with a model.

    A draw from the rows that a model has not selected would be biased, because the model selects the uncertain ones.
    A hash of the text therefore reserves `RANDOM_FRACTION` of all documents for the draws, in a fixed order, and the
    model selects only among the others. If either pool is exhausted, the other fills the review.

    Parameters
    ----------
    text_hashes : ndarray of uint64, shape (row_count,)
        The result of `compute_text_hashes` for the unlabeled documents.
    count : int
        The maximum number of rows to select.
    select_by_model : callable
        `select_by_model(row_indices, count)` returns `count` positions in `row_indices`, best first.

    Returns
    -------
    row_indices : ndarray of shape (min(count, row_count),)
        The draws are evenly spaced, so that a partly answered review has its share of them.
    is_random : ndarray of bool, of the same shape
    """
    draw_values = compute_draw_values(text_hashes)
    draw_order = np.argsort(draw_values, kind="stable")
    reserved_indices = draw_order[draw_values[draw_order] < RANDOM_FRACTION]
    pool_indices = np.flatnonzero(draw_values >= RANDOM_FRACTION)
    random_count = max(int(RANDOM_FRACTION * count + 0.5), count - len(pool_indices))
    random_indices = reserved_indices[:random_count]
    model_count = min(count - len(random_indices), len(pool_indices))
    model_indices = pool_indices[select_by_model(pool_indices, model_count)] if model_count else pool_indices[:0]

    relative_ranks = [np.linspace(0, 1, len(rows), endpoint=False) for rows in (model_indices, random_indices)]
    order = np.argsort(np.concatenate(relative_ranks), kind="stable")
    return np.concatenate([model_indices, random_indices])[order], order >= model_count


def select_informative_rows(probabilities: np.ndarray, vectors: Vectors, count: int) -> np.ndarray:
    """Select uncertain and diverse rows by greedy maximization of uncertainty-weighted coverage.

    The uncertainty of a row is 1 minus the margin between its two highest probabilities. The pool is
    the `MAX_POOL_SIZE` most uncertain rows. A selected row covers each pool row in proportion to their
    similarity, and each step selects the candidate that adds the most coverage.

    Parameters
    ----------
    probabilities : ndarray of shape (row_count, class_count)
    vectors : ndarray or csr_array of shape (row_count, feature_count)
        Rows of unit length.
    count : int
        The maximum number of rows to select.

    Returns
    -------
    ndarray of shape (min(count, row_count),)
        Row indices in the order of selection.
    """
    pool_indices = select_uncertain_rows(probabilities, max(MAX_POOL_SIZE, count))
    candidate_indices = pool_indices[: CANDIDATES_PER_SELECTION * count]
    similarities = compute_inner_products(vectors[candidate_indices], vectors[pool_indices]).clip(0, 1)
    # residual_coverage[i, j] is the uncertainty of pool row j that candidate i covers and no selected row does.
    residual_coverage = similarities**SIMILARITY_EXPONENT * _compute_uncertainties(probabilities[pool_indices])
    gains = residual_coverage.sum(axis=1)
    selected_positions: list[int] = []
    for _ in range(min(count, len(candidate_indices))):
        position = int(gains.argmax())
        selected_positions.append(position)
        covered_columns = np.flatnonzero(residual_coverage[position])
        overlap = np.minimum(residual_coverage[:, covered_columns], residual_coverage[position, covered_columns])
        residual_coverage[:, covered_columns] -= overlap
        gains -= overlap.sum(axis=1)
        gains[position] = -np.inf
    return candidate_indices[selected_positions]


def select_uncertain_rows(probabilities: np.ndarray, count: int) -> np.ndarray:
    """Return the indices of the `count` rows with the smallest margin between their two highest `probabilities`."""
    return np.argsort(-_compute_uncertainties(probabilities), kind="stable")[:count]


def select_suspected_mislabels(probabilities: np.ndarray, class_indices: np.ndarray, count: int) -> np.ndarray:
    """Select rows in which another class is more probable than the assigned one by at least `MIN_MISLABEL_MARGIN`.

    Parameters
    ----------
    probabilities : ndarray of shape (row_count, class_count)
        Probabilities that were computed without the row's label.
    class_indices : ndarray of shape (row_count,)
        The assigned class of each row.
    count : int
        The maximum number of rows to select.

    Returns
    -------
    ndarray
        Row indices in descending order of that margin.
    """
    assigned_probabilities = probabilities[np.arange(len(class_indices)), class_indices]
    margins = probabilities.max(axis=1) - assigned_probabilities
    row_indices = np.argsort(-margins, kind="stable")[:count]
    return row_indices[margins[row_indices] >= MIN_MISLABEL_MARGIN]


def _compute_uncertainties(probabilities: np.ndarray) -> np.ndarray:
    # The zero column is the second-highest probability when there is only one class.
    sorted_probabilities = np.sort(np.pad(probabilities, ((0, 0), (1, 0))), axis=1)
    margins = sorted_probabilities[:, -1] - sorted_probabilities[:, -2]
    return 1 - margins + MIN_UNCERTAINTY
