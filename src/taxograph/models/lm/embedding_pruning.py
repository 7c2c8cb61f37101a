"""Temporary removal of the embedding rows whose tokens occur in no training document."""

import itertools
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import torch
from torch import nn


@contextmanager
def prune_embedding(embedding: nn.Embedding, documents: Iterable[list[int]]) -> Iterator[None]:
    """Restrict `embedding` to the tokens of `documents` inside the block, and write the trained rows back after it.

    The other rows would receive no gradient, but in a small encoder they are half of the parameters that each step
    zeroes, clips, updates and copies.

    Parameters
    ----------
    embedding : nn.Embedding
        Still takes the original token ids inside the block. A frozen embedding is not modified.
    documents : iterable of list of int
        Token ids of every document that is encoded inside the block.
    """
    weight = embedding.weight
    if not weight.requires_grad:
        yield
        return
    full_weight = weight.data
    padding_id = embedding.padding_idx
    device = full_weight.device
    token_ids = sorted({padding_id or 0, *itertools.chain.from_iterable(documents)})
    used_ids = torch.tensor(token_ids, device=device)
    pruned_index_by_id = torch.full((len(full_weight),), -1, device=device)
    pruned_index_by_id[used_ids] = torch.arange(len(used_ids), device=device)
    weight.data = full_weight[used_ids]
    embedding.padding_idx = None if padding_id is None else token_ids.index(padding_id)
    hook = embedding.register_forward_pre_hook(lambda _, inputs: (pruned_index_by_id[inputs[0]], *inputs[1:]))
    try:
        yield
    finally:
        hook.remove()
        full_weight[used_ids] = weight.data
        weight.data = full_weight
        weight.grad = None
        embedding.padding_idx = padding_id
