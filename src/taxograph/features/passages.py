"""Sampling of passages from texts that exceed the encoder's input length."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

# Longer texts are tokenized one at a time, to bound memory use.
MAX_BATCHED_TEXT_LENGTH = 6000
# A text gets one more passage each time its token count grows by this factor.
LENGTH_FACTOR_PER_PASSAGE = 4


def split_into_passages(
    texts: list[str], tokenizer: Any, token_budget: int
) -> tuple[dict[str, list[str]], dict[str, int]]:
    """Select the passages that represent each text.

    Parameters
    ----------
    texts : list of str
        Distinct texts.
    tokenizer : PreTrainedTokenizerBase
        The encoder's tokenizer. If it provides no character offsets, no text is split, and the model truncates.
    token_budget : int
        Maximum token count of a passage, excluding the prefix and special tokens.

    Returns
    -------
    passages : dict of str to list of str
        Passages of each text. A text within `token_budget` is a single passage.
    token_counts : dict of str to int
        Token count of each text and each passage.
    """
    passages = {}
    token_counts = {}
    for text, token_count, encoding in _tokenize_texts(texts, tokenizer):
        token_counts[text] = token_count
        if token_count <= token_budget or encoding is None:
            passages[text] = [text]
        else:
            passages[text] = _sample_passages(text, encoding.offsets, token_budget)
    uncounted_passages = sorted(set(itertools.chain.from_iterable(passages.values())) - token_counts.keys())
    for passage, token_count, _ in _tokenize_texts(uncounted_passages, tokenizer):
        token_counts[passage] = token_count
    return passages, token_counts


def _tokenize_texts(texts: list[str], tokenizer: Any) -> Iterator[tuple[str, int, Any]]:
    """Yield each text, its token count, and its `Encoding` (None for a tokenizer implemented in Python)."""
    short_texts = [text for text in texts if len(text) <= MAX_BATCHED_TEXT_LENGTH]
    batches = [short_texts] if short_texts else []
    batches += [[text] for text in texts if len(text) > MAX_BATCHED_TEXT_LENGTH]
    for batch in batches:
        output = tokenizer(batch, add_special_tokens=False, return_attention_mask=False, return_token_type_ids=False)
        encodings = output.encodings or itertools.repeat(None, len(batch))
        yield from zip(batch, map(len, output["input_ids"]), encodings, strict=True)


def _sample_passages(text: str, offsets: list[tuple[int, int]], token_budget: int) -> list[str]:
    """Divide `text`, whose tokens have the character `offsets`, into equal segments and sample one passage from each.

    A passage takes half of `token_budget` from the start of its segment, a quarter from the middle,
    and a quarter from the end.
    """
    passage_count = 1 + int(math.log(len(offsets) / token_budget, LENGTH_FACTOR_PER_PASSAGE))
    quarter = max(token_budget // 4, 1)
    passages = []
    for start, end in itertools.pairwise(np.linspace(0, len(offsets), passage_count + 1, dtype=int)):
        middle = (start + end) // 2
        token_ranges = [(start, start + 2 * quarter), (middle, middle + quarter), (end - quarter, end)]
        excerpts = [text[offsets[first][0] : offsets[stop - 1][1]] for first, stop in token_ranges]
        passages.append(" ".join(excerpts))
    return passages
