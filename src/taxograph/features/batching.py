"""Division of the encoder's input into worker chunks and forward-pass batches."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np


class BatchLimits(NamedTuple):
    """A batch has at most `max_tokens` tokens, and its texts' lengths lie in one bucket of `bucket_width`."""

    max_tokens: int
    bucket_width: int


# By device type. On CUDA, additional batches take longer than a few padding tokens.
BATCH_LIMITS = {"cpu": BatchLimits(1024, 1), "cuda": BatchLimits(65536, 16), "mps": BatchLimits(8192, 1)}
# A chunk is one worker task and one cache transaction.
CHARACTERS_PER_CPU_CHUNK = 250_000
CHARACTERS_PER_GPU_CHUNK = 8_000_000
# Long texts are sampled, so the encoding time of a text stops growing at about this length.
MAX_COUNTED_CHARACTERS = 2000


def split_into_chunks(texts: list[str], device_type: str) -> list[list[str]]:
    """Split a non-empty list of `texts` into contiguous chunks of similar encoding time on `device_type`."""
    cumulative_sizes = np.cumsum([min(len(text), MAX_COUNTED_CHARACTERS) + 1 for text in texts])
    total_size = cumulative_sizes[-1]
    chunk_size = CHARACTERS_PER_CPU_CHUNK if device_type == "cpu" else CHARACTERS_PER_GPU_CHUNK
    chunk_count = math.ceil(total_size / chunk_size)
    inner_boundaries = np.searchsorted(cumulative_sizes, np.arange(1, chunk_count) * total_size / chunk_count)
    boundaries = [0, *inner_boundaries, len(texts)]
    return [texts[start:end] for start, end in itertools.pairwise(boundaries)]


def iter_length_batches(texts: list[str], lengths: list[int], device_type: str) -> Iterator[list[str]]:
    """Yield batches of texts with similar token counts.

    This minimizes padding, which saves computation and makes a text's embedding nearly independent of its batch.

    Parameters
    ----------
    texts : list of str
        Texts to batch.
    lengths : list of int
        Token count of each text.
    device_type : str
        Key of `BATCH_LIMITS`. Other devices use the limits of the CPU.
    """
    limits = BATCH_LIMITS.get(device_type, BATCH_LIMITS["cpu"])
    buckets = defaultdict(list)
    for text, length in zip(texts, lengths, strict=True):
        padded_length = math.ceil(length / limits.bucket_width) * limits.bucket_width
        buckets[padded_length].append(text)
    for padded_length, bucket in sorted(buckets.items()):
        batch_size = max(limits.max_tokens // max(padded_length, 1), 1)
        for start in range(0, len(bucket), batch_size):
            yield bucket[start : start + batch_size]
