"""The turn delimiters of a local chat model, derived from its tokenizer's chat template."""

import functools
from typing import Any

from taxograph.features.pretrained import load_tokenizer, read_model_config, silence_transformers

ANSWER_PLACEHOLDER = "ANSWER-PLACEHOLDER"
REASONING_START = "<think>"
REASONING_END = "</think>"


def format_chat_prompt(tokenizer: Any, text: str) -> str:
    """Return the user turn `text`, followed by the start of an assistant turn that answers without reasoning."""
    prompt = _apply_template(tokenizer, text)
    return f"{prompt}\n{REASONING_END}\n\n" if _is_reasoning_forced(prompt) else prompt


def find_end_of_turn_id(tokenizer: Any) -> int:
    """Return the id of the token that ends an assistant turn. It need not be `eos_token`: Gemma's is not."""
    messages = [{"role": "user", "content": "?"}, {"role": "assistant", "content": ANSWER_PLACEHOLDER}]
    _, _, suffix = str(tokenizer.apply_chat_template(messages, tokenize=False)).partition(ANSWER_PLACEHOLDER)
    added_tokens = tokenizer.added_tokens_decoder
    for token_id in tokenizer(suffix, add_special_tokens=False)["input_ids"]:
        if token_id in added_tokens and added_tokens[token_id].content.strip():
            return int(token_id)
    return int(tokenizer.eos_token_id)


@functools.cache
def get_chat_cache_context(model_id: str, revision: str) -> tuple[Any, ...]:
    """Return additional components of the response cache key.

    It is empty unless the template ends a turn with a token other than `eos_token` or forces reasoning. Earlier
    releases cached wrong scores for exactly those models.
    """
    if read_model_config(model_id, revision).get("is_encoder_decoder"):
        return ()
    with silence_transformers():
        tokenizer = load_tokenizer(model_id, revision=revision)
    if not tokenizer.chat_template:
        return ()
    delimiters = (find_end_of_turn_id(tokenizer), _is_reasoning_forced(_apply_template(tokenizer, "?")))
    return () if delimiters == (tokenizer.eos_token_id, False) else delimiters


def _apply_template(tokenizer: Any, text: str) -> str:
    messages = [{"role": "user", "content": text}]
    options = {"add_generation_prompt": True, "tokenize": False, "enable_thinking": False}
    return str(tokenizer.apply_chat_template(messages, **options))


def _is_reasoning_forced(prompt: str) -> bool:
    """Return whether the template ignored `enable_thinking`, as that of DeepSeek-R1 does."""
    return prompt.rstrip().endswith(REASONING_START)
