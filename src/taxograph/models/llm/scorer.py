"""Loading of a local sequence-to-sequence, causal or chat model, and tokenization of its prompts and answers."""

import functools
import re
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM
from transformers.activations import NewGELUActivation

from taxograph.features.pretrained import get_model_revision, load_pretrained, load_tokenizer, silence_transformers
from taxograph.models.llm.chat_template import find_end_of_turn_id, format_chat_prompt
from taxograph.models.llm.likelihood import RELATIVE_POSITION_MODEL_TYPES, compute_log_likelihoods
from taxograph.models.llm.prompt import PromptTemplate
from taxograph.utils.exceptions import InputError
from taxograph.utils.torch_device import resolve_dtype, select_device

# For a model without a declared limit, such as T5. The memory of attention is quadratic in the length.
DEFAULT_CONTEXT_LENGTH = 4096
MIN_DOCUMENT_TOKENS = 8
# Tokenization can differ at the two boundaries between the document and the template.
BOUNDARY_TOKEN_COUNT = 2
# An upper bound that truncates a long document before tokenization without affecting the retained tokens.
MAX_CHARACTERS_PER_TOKEN = 32


class LikelihoodScorer:
    """A local language model and its tokenizer.

    Parameters
    ----------
    model_id : str
        A Hugging Face model id or the absolute path of a directory.
    revision : str
        The expected result of `get_model_revision(model_id)`.
    precision : str
        The value of `llm.precision`.
    """

    @silence_transformers()
    def __init__(self, model_id: str, revision: str, precision: str) -> None:
        is_directory = Path(model_id).is_absolute()
        if is_directory and get_model_revision(model_id) != revision:
            raise InputError(f"The model in {model_id} has changed since training. Restore it, or train again.")
        hub_revision = None if is_directory else revision
        self.network = _load_network(model_id, hub_revision, precision)
        self.tokenizer = load_tokenizer(model_id, revision=hub_revision)
        self.is_seq2seq = self.network.config.is_encoder_decoder
        self.is_chat_model = not self.is_seq2seq and bool(self.tokenizer.chat_template)
        text_config = self.network.config.get_text_config()
        self.context_length = getattr(text_config, "max_position_embeddings", None) or DEFAULT_CONTEXT_LENGTH
        special_tokens = [token.content for token in self.tokenizer.added_tokens_decoder.values() if token.special]
        # The fallback pattern never matches.
        self._special_token_pattern = re.compile("|".join(map(re.escape, special_tokens)) or "(?!)")

    def encode_answers(self, template: PromptTemplate) -> list[list[int]]:
        """Return the token ids of each class name and a terminator, so that no answer is a prefix of another."""
        names = [self._escape_special_tokens(name) for name in template.class_names]
        if self.is_seq2seq:
            answers = self.tokenizer(text_target=names)["input_ids"]
        elif self.is_chat_model:
            end_of_turn_id = find_end_of_turn_id(self.tokenizer)
            answers = [[*self._encode_text(name), end_of_turn_id] for name in names]
        else:
            answers = [self._encode_text(f" {name}\n") for name in names]
        for name, answer in zip(template.class_names, answers, strict=True):
            first_name = template.class_names[answers.index(answer)]
            if first_name != name:
                raise InputError(
                    f"llm.model encodes the classes {first_name!r} and {name!r} as the same tokens. "
                    "Rename one, or choose a model whose tokenizer supports their script."
                )
        return list(answers)

    def compute_token_budget(self, template: PromptTemplate, answers: list[list[int]], max_tokens: int) -> int:
        """Return the number of document tokens, at most `max_tokens`, that fit beside `template` and `answers`."""
        reserved_count = len(self.encode_prompt(template, "", 1)) + BOUNDARY_TOKEN_COUNT
        if not self.is_seq2seq:
            reserved_count += max(map(len, answers))
        available_count = self.context_length - reserved_count
        if available_count < MIN_DOCUMENT_TOKENS:
            raise InputError(
                f"The classes, hints and examples use {reserved_count} of llm.model's {self.context_length} tokens, "
                "which leaves too few for the document. "
                "Use fewer hints or llm.examples, or a model with a longer context."
            )
        return min(max_tokens, available_count)

    @silence_transformers()
    def encode_prompt(self, template: PromptTemplate, document: str, token_budget: int) -> list[int]:
        """Return the token ids of the prompt. Only `document` is truncated, to `token_budget` tokens."""
        document = self._escape_special_tokens(document[: token_budget * MAX_CHARACTERS_PER_TOKEN])
        offsets = self.tokenizer(document, add_special_tokens=False, return_offsets_mapping=True)["offset_mapping"]
        if len(offsets) > token_budget:
            end, _ = offsets[token_budget]
            document = document[:end]
        text = self._escape_special_tokens(template.format_prompt(document))
        if self.is_chat_model:
            return self._encode_text(format_chat_prompt(self.tokenizer, text))
        if not self.is_seq2seq:
            # A base causal model only completes text, so the prompt must end with the answer's prefix.
            text += "\nTopic:"
        return list(self.tokenizer(text)["input_ids"])

    def score_answers(self, prompt: list[int], answers: list[list[int]]) -> list[float]:
        """Return log P(answer | prompt) for each of `answers`. Both arguments hold token ids."""
        return compute_log_likelihoods(self.network, prompt, answers)

    def _encode_text(self, text: str) -> list[int]:
        return list(self.tokenizer(text, add_special_tokens=False)["input_ids"])

    def _escape_special_tokens(self, text: str) -> str:
        """Insert a space into strings such as `</s>`, which would otherwise end the prompt or start a chat turn."""
        return self._special_token_pattern.sub(lambda match: f"{match[0][0]} {match[0][1:]}", text)


@functools.lru_cache(maxsize=1)
def load_scorer(model_id: str, revision: str, precision: str) -> LikelihoodScorer:
    """Return a memoized `LikelihoodScorer`, so that the classifiers of all seeds and variants load one model."""
    return LikelihoodScorer(model_id, revision, precision)


def _load_network(model_id: str, revision: str | None, precision: str) -> Any:
    model_config = load_pretrained(AutoConfig.from_pretrained, model_id, revision=revision)
    model_class: Any = AutoModelForSeq2SeqLM if model_config.is_encoder_decoder else AutoModelForCausalLM
    device = select_device()
    # On a CPU, fused attention with T5's position bias is slower than the eager implementation.
    needs_eager_attention = device.type == "cpu" and model_config.model_type in RELATIVE_POSITION_MODEL_TYPES
    network, loading_info = load_pretrained(
        model_class.from_pretrained,
        model_id,
        revision=revision,
        dtype=resolve_dtype(precision, device),
        attn_implementation="eager" if needs_eager_attention else None,
        output_loading_info=True,
    )
    has_decoder = model_config.is_encoder_decoder or getattr(model_config, "is_decoder", True)
    if loading_info["missing_keys"] or not has_decoder:
        raise InputError(f"{model_id} is not a generative model. Set llm.model to one, such as flan-t5-base.")
    network = network.to(device).eval()
    _optimize_t5_modules(network)
    return network


def _optimize_t5_modules(network: torch.nn.Module) -> None:
    """Replace T5's activation and position bias with faster, mathematically equivalent implementations."""
    for name, module in list(network.named_modules()):
        if isinstance(module, NewGELUActivation):
            network.set_submodule(name, torch.nn.GELU(approximate="tanh"))
        elif name.endswith("relative_attention_bias"):
            module.register_forward_hook(_convert_to_head_major_layout)


def _convert_to_head_major_layout(module: torch.nn.Module, inputs: Any, bias: torch.Tensor) -> torch.Tensor:
    """A forward hook that makes each head's bias contiguous once, which saves a copy in every attention layer."""
    return bias.movedim(-1, 0).contiguous().movedim(0, -1)
