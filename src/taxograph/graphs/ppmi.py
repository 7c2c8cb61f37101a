"""Positive pointwise mutual information (PPMI) between words that co-occur in a sliding window.

The windows are not materialized. Each is identified by the position of its first token. The windows that contain
a token form an interval, and two tokens co-occur in the intersection of their intervals.
"""

import numpy as np
import scipy.sparse as sp
from numpy.lib.stride_tricks import sliding_window_view

from taxograph.features.tfidf import TermSequences
from taxograph.graphs.graph import WORD_GRAPH_SIZE_HINT, check_edge_count
from taxograph.utils.progress import track_progress

MIN_TOKENS_PER_CHUNK = 250_000
# Each chunk copies the accumulated counts, so the number of chunks is bounded.
MAX_CHUNK_COUNT = 25


def compute_ppmi(sequences: TermSequences, window_size: int, count_repeats: bool) -> sp.csr_array:
    """Compute max(0, ln(C(i, j) N / (W(i) W(j)))) for all pairs of distinct words i and j.

    N is the number of windows, W(i) the number that contain i, and C(i, j) the number that contain both.

    Parameters
    ----------
    sequences : TermSequences
        Tokenized documents.
    window_size : int
        Tokens per window. A shorter document is one window.
    count_repeats : bool
        If true, a window adds count(i) * count(j) to C(i, j) instead of 1, as in the TextGCN implementation.

    Returns
    -------
    csr_array of shape (term_count, term_count)
        Symmetric matrix with a zero diagonal.
    """
    term_count = len(sequences.terms)
    term_ids = sequences.term_ids
    document_starts = sequences.offsets[:-1]
    document_lengths = np.diff(sequences.offsets)
    window_counts = np.maximum(document_lengths - window_size + 1, 1)

    # Token t is in the windows [interval_starts[t], interval_ends[t]).
    positions = np.arange(len(term_ids), dtype=np.int32)
    interval_starts = np.maximum(positions - window_size + 1, document_starts.repeat(document_lengths))
    interval_ends = np.minimum(positions + 1, (document_starts + window_counts).repeat(document_lengths))
    # From this window on, token t is the first occurrence of its term in the window.
    first_occurrence_starts = np.maximum(interval_starts, _find_previous_occurrences(term_ids, term_count) + 1)
    window_frequencies = np.bincount(
        term_ids, weights=(interval_ends - first_occurrence_starts).clip(min=0), minlength=term_count
    ).astype(float)
    if not count_repeats:
        interval_starts = first_occurrence_starts

    upper_triangle = _count_cooccurrences(term_ids, interval_starts, interval_ends, window_size, term_count)
    del positions, interval_starts, first_occurrence_starts, interval_ends
    upper_triangle.data = _compute_ppmi_values(upper_triangle, window_frequencies, window_counts.sum())
    upper_triangle.eliminate_zeros()
    return (upper_triangle + upper_triangle.T).tocsr()


def _compute_ppmi_values(counts: sp.csr_array, window_frequencies: np.ndarray, window_count: int) -> np.ndarray:
    """Return the PPMI of each entry of `counts`, whose data is overwritten."""
    # The operations are in-place, because each temporary array is as large as the graph.
    ratios = np.repeat(window_frequencies, np.diff(counts.indptr))
    ratios *= window_frequencies[counts.indices]
    counts.data *= window_count
    np.divide(counts.data, ratios, out=ratios)
    ratios.clip(min=1, out=ratios)
    return np.log(ratios, out=ratios).astype(np.float32)


def _find_previous_occurrences(term_ids: np.ndarray, term_count: int) -> np.ndarray:
    """Return, for each token, the position of the previous token of the same term, or -1."""
    positions_by_term = _build_term_token_matrix(term_ids, term_count).indices
    earlier = positions_by_term[:-1]
    later = positions_by_term[1:]
    is_same_term = term_ids[later] == term_ids[earlier]
    previous_positions = np.full(len(term_ids), -1, np.int32)
    previous_positions[later] = np.where(is_same_term, earlier, -1)
    return previous_positions


def _count_cooccurrences(
    term_ids: np.ndarray, interval_starts: np.ndarray, interval_ends: np.ndarray, window_size: int, term_count: int
) -> sp.csr_array:
    """Return the strict upper triangle of C, of shape (term_count, term_count)."""
    token_count = len(term_ids)
    lookahead = window_size - 1
    next_term_ids = _make_lookahead_view(term_ids, lookahead, fill_value=0)
    next_interval_starts = _make_lookahead_view(interval_starts, lookahead, fill_value=token_count)
    counts = sp.csr_array((term_count, term_count), dtype=np.float64)
    chunk_size = max(MIN_TOKENS_PER_CHUNK, token_count // MAX_CHUNK_COUNT)
    for start in track_progress(range(0, token_count, chunk_size), description="word pairs"):
        chunk = slice(start, start + chunk_size)
        chunk_starts = interval_starts[chunk, None]
        chunk_ends = interval_ends[chunk, None]
        overlap_starts = np.maximum(chunk_starts, next_interval_starts[chunk])
        overlaps = (chunk_ends - overlap_starts).clip(min=0)
        indptr = np.arange(len(overlaps) + 1, dtype=np.int32) * lookahead
        token_term_counts = sp.csr_array(
            (overlaps.ravel(), next_term_ids[chunk].ravel(), indptr), shape=(len(overlaps), term_count)
        )
        ordered_counts = _build_term_token_matrix(term_ids[chunk], term_count) @ token_term_counts
        # Transposing sorts the column indices, which makes the addition faster.
        transposed_counts = ordered_counts.T.tocsr()
        counts += sp.triu(transposed_counts + transposed_counts.T.tocsr(), k=1, format="csr")
        check_edge_count(2 * counts.nnz, "The word graph", WORD_GRAPH_SIZE_HINT)
    return counts


def _make_lookahead_view(values: np.ndarray, lookahead: int, fill_value: int) -> np.ndarray:
    """Return a view of shape (len(values), lookahead) whose row i holds the elements after `values[i]`."""
    padded = np.pad(values, (0, lookahead + 1), constant_values=fill_value)
    return sliding_window_view(padded[1:], lookahead)[: len(values)]


def _build_term_token_matrix(term_ids: np.ndarray, term_count: int) -> sp.csr_array:
    """Return the indicator matrix of shape (term_count, token_count)."""
    data = np.ones(len(term_ids), np.int32)
    indptr = np.arange(len(term_ids) + 1, dtype=np.int32)
    return sp.csc_array((data, term_ids, indptr), shape=(term_count, len(term_ids))).tocsr()
