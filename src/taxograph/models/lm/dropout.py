"""Faster dropout for CPUs, where torch's implementation generates one random number per element."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

# The attention of these model types is exactly softmax(Q K^T) V with a padding mask.
STANDARD_ATTENTION_MODEL_TYPES = ("bert", "roberta", "xlm-roberta", "distilbert", "electra", "albert")
ATTENTION_IMPLEMENTATION_NAME = "taxograph"


def enable_fast_dropout(encoder: Any) -> None:
    """Modify `encoder`, a transformers model, to use `apply_dropout` in its dropout modules and its attention."""
    for name, module in list(encoder.named_modules()):
        if type(module) is nn.Dropout:
            encoder.set_submodule(name, FastDropout(module.p).train(module.training))
    is_decoder = getattr(encoder.config, "is_decoder", False)
    if encoder.config.model_type in STANDARD_ATTENTION_MODEL_TYPES and not is_decoder:
        AttentionInterface.register(ATTENTION_IMPLEMENTATION_NAME, _compute_attention)
        AttentionMaskInterface.register(ATTENTION_IMPLEMENTATION_NAME, sdpa_mask)
        encoder.set_attn_implementation(ATTENTION_IMPLEMENTATION_NAME)


class FastDropout(nn.Dropout):
    """`nn.Dropout` implemented with `apply_dropout`."""

    def forward(self, values: Tensor) -> Tensor:
        return apply_dropout(values, self.p) if self.training and self.p else values


def apply_dropout(values: Tensor, probability: float) -> Tensor:
    """Apply inverted dropout to `values`, with one 64-bit random number for every four elements.

    Each element uses 16 bits, so `probability` is rounded to a multiple of 1/65,536.
    """
    element_count = values.numel()
    random_bits = torch.empty(math.ceil(element_count / 4), dtype=torch.int64, device=values.device)
    random_bits.random_(torch.iinfo(torch.int64).min, None)
    samples = random_bits.view(torch.int16)[:element_count].view(values.shape)
    keep_mask = samples >= round((probability - 0.5) * (1 << 16))
    return values * keep_mask.to(values.dtype).div_(1 - probability)


def _compute_attention(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, **options: Any
) -> tuple[Tensor, None]:
    """Compute attention for transformers' `AttentionInterface`.

    With dropout, torch's CPU attention falls back from its fused bfloat16 kernel to a slow generic implementation.
    """
    if not options.get("dropout"):
        return sdpa_attention_forward(module, query, key, value, mask, **options)
    scaling = options.get("scaling") or query.shape[-1] ** -0.5
    scores = (query * scaling) @ key.mT
    if mask is not None:
        scores = scores.masked_fill(~mask, -torch.inf)
    weights = apply_dropout(scores.softmax(dim=-1), options["dropout"])
    return (weights @ value).transpose(1, 2).contiguous(), None
