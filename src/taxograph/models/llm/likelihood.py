"""Log-likelihoods of several answers to one prompt, with a single forward pass over the prompt."""

import copy
import inspect
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence

from taxograph.utils.torch_device import disable_cudnn_attention

# These decoders use only relative positions, so an answer's likelihood does not depend on its offset in a sequence.
RELATIVE_POSITION_MODEL_TYPES = ("t5", "mt5")
ANSWERS_PER_BATCH = 16


@torch.inference_mode()
def compute_log_likelihoods(network: Any, prompt: list[int], answers: list[list[int]]) -> list[float]:
    """Return log P(answer | prompt), summed over the answer's tokens, for each answer.

    Parameters
    ----------
    network : transformers.PreTrainedModel
        A sequence-to-sequence or causal language model.
    prompt : list of int
        The token ids of the prompt.
    answers : list of list of int
        The token ids of each answer.
    """
    prompt_ids = torch.tensor([prompt], device=network.device)
    answer_ids = [torch.tensor(answer, device=network.device) for answer in answers]
    with disable_cudnn_attention():
        if network.config.model_type in RELATIVE_POSITION_MODEL_TYPES:
            totals = _score_packed_answers(network, prompt_ids, answer_ids)
        else:
            totals = _score_batched_answers(network, prompt_ids, answer_ids)
    return [float(total) for total in totals]


def _score_packed_answers(network: Any, prompt_ids: torch.Tensor, answers: list[torch.Tensor]) -> list[torch.Tensor]:
    """Pack all answers into one decoder sequence, with a block-diagonal causal attention mask."""
    start_token = prompt_ids.new_tensor([network.config.decoder_start_token_id])
    decoder_ids = torch.cat([part for answer in answers for part in (start_token, answer[:-1])])
    lengths = [len(answer) for answer in answers]
    is_attended = torch.block_diag(*(prompt_ids.new_ones(length, length) for length in lengths)).tril().bool()
    mask = torch.where(is_attended, 0.0, torch.finfo(network.dtype).min).to(network.dtype)
    output = network(
        input_ids=prompt_ids,
        decoder_input_ids=decoder_ids[None],
        decoder_attention_mask=mask[None, None],
        use_cache=False,
    )
    log_probabilities = _compute_token_log_probabilities(output.logits[0], torch.cat(answers))
    return [part.sum() for part in log_probabilities.split(lengths)]


def _score_batched_answers(network: Any, prompt_ids: torch.Tensor, answers: list[torch.Tensor]) -> list[torch.Tensor]:
    """Decode batches of answers from copies of the prompt's key-value cache. This supports every architecture."""
    if network.config.is_encoder_decoder:
        encoder_states = network.get_encoder()(input_ids=prompt_ids).last_hidden_state
        start_token = prompt_ids.new_tensor([[network.config.decoder_start_token_id]])
        prompt_output = network(encoder_outputs=(encoder_states,), decoder_input_ids=start_token, use_cache=True)
    else:
        prompt_output = network(input_ids=prompt_ids, use_cache=True, logits_to_keep=1)
    first_token_logits = prompt_output.logits[0, -1:]
    # transformers is renaming past_key_values to cache, and silently ignores an unknown keyword argument.
    cache_name = "cache" if "cache" in inspect.signature(network.forward).parameters else "past_key_values"
    totals = []
    for start in range(0, len(answers), ANSWERS_PER_BATCH):
        batch = answers[start : start + ANSWERS_PER_BATCH]
        # Right padding needs no mask, because causal attention excludes later positions.
        batch_ids = pad_sequence(batch, batch_first=True)
        cache = copy.deepcopy(getattr(prompt_output, cache_name))
        cache.reorder_cache(prompt_ids.new_zeros(len(batch)))
        if network.config.is_encoder_decoder:
            inputs = {"encoder_outputs": (encoder_states.expand(len(batch), -1, -1),), "decoder_input_ids": batch_ids}
        else:
            inputs = {"input_ids": batch_ids}
        batch_logits = network(**inputs, **{cache_name: cache}, use_cache=True).logits
        for answer, logits in zip(batch, batch_logits, strict=True):
            answer_logits = torch.cat([first_token_logits, logits[: len(answer) - 1]])
            totals.append(_compute_token_log_probabilities(answer_logits, answer).sum())
    return totals


def _compute_token_log_probabilities(logits: torch.Tensor, token_ids: torch.Tensor) -> torch.Tensor:
    return -torch.nn.functional.cross_entropy(logits.float(), token_ids, reduction="none")
