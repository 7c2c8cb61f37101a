"""A reference implementation of PPMI that enumerates every window and word pair."""

import itertools
import math
from collections import Counter


def compute_reference_ppmi(documents, window_size, count_repeats):
    """Return the positive PMI of each ordered pair of distinct words in the tokenized `documents`."""
    windows = []
    for tokens in documents:
        window_count = max(len(tokens) - window_size + 1, 1)
        windows += [tokens[start : start + window_size] for start in range(window_count)]
    window_frequencies = Counter(word for window in windows for word in set(window))
    pair_counts = Counter()
    for window in windows:
        for first, second in itertools.permutations(window if count_repeats else set(window), 2):
            if first != second:
                pair_counts[first, second] += 1
    ppmi = {}
    for (first, second), count in pair_counts.items():
        ratio = count * len(windows) / (window_frequencies[first] * window_frequencies[second])
        if ratio > 1:
            ppmi[first, second] = math.log(ratio)
    return ppmi
