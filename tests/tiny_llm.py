"""Tiny randomly initialized language models, so that the prompting tests need no download."""

import string

from synthetic_data import NOISE_WORDS, TOPICS

CORPUS_WORDS = [*TOPICS, *(word for topic_words in TOPICS.values() for word in topic_words), *NOISE_WORDS]
PROMPT_WORDS = ["which", "topic", "is", "this", "text", "about", "options"]
SPECIAL_TOKENS = ["<pad>", "</s>", "<unk>", "<turn>"]
CHAT_TEMPLATE = "{% for turn in messages %}<turn> {{ turn.content }} </s> {% endfor %}<turn>"


def build_tiny_tokenizer(append_eos=True, chat_template=None):
    """Build a WordPiece tokenizer with a token for each synthetic corpus word and each ASCII character."""
    from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors
    from transformers import PreTrainedTokenizerFast

    characters = string.ascii_lowercase + string.digits
    continuations = [f"##{character}" for character in characters]
    tokens = [*SPECIAL_TOKENS, *CORPUS_WORDS, *PROMPT_WORDS, *characters, *string.punctuation, *continuations]
    vocabulary = {token: index for index, token in enumerate(dict.fromkeys(tokens))}
    tokenizer = Tokenizer(models.WordPiece(vocabulary, unk_token="<unk>"))
    tokenizer.normalizer = normalizers.Lowercase()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.add_special_tokens(SPECIAL_TOKENS)
    if append_eos:
        tokenizer.post_processor = processors.TemplateProcessing(single="$A </s>", special_tokens=[("</s>", 1)])
    return PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, pad_token="<pad>", eos_token="</s>", unk_token="<unk>", chat_template=chat_template
    )


def save_tiny_t5(directory):
    """Save an encoder-decoder model with relative positions to `directory`, and return the path as a string."""
    from transformers import T5Config, T5ForConditionalGeneration

    config = T5Config(
        d_model=16, d_kv=8, d_ff=32, num_layers=2, num_heads=2, feed_forward_proj="gated-gelu", decoder_start_token_id=0
    )
    return _save_model(directory, T5ForConditionalGeneration, config, build_tiny_tokenizer())


def save_tiny_bart(directory):
    """Save an encoder-decoder model with absolute positions to `directory`, and return the path as a string."""
    from transformers import BartConfig, BartForConditionalGeneration

    config = BartConfig(
        d_model=16,
        encoder_layers=1,
        encoder_attention_heads=2,
        encoder_ffn_dim=32,
        decoder_layers=1,
        decoder_attention_heads=2,
        decoder_ffn_dim=32,
        max_position_embeddings=96,
        init_std=0.3,
        pad_token_id=0,
    )
    return _save_model(directory, BartForConditionalGeneration, config, build_tiny_tokenizer())


def save_tiny_llama(directory, chat_template=None):
    """Save a causal model, with an optional `chat_template`, to `directory`, and return the path as a string."""
    from transformers import LlamaConfig, LlamaForCausalLM

    config = LlamaConfig(
        hidden_size=16,
        intermediate_size=32,
        num_hidden_layers=2,
        num_attention_heads=2,
        max_position_embeddings=96,
        initializer_range=0.3,
    )
    tokenizer = build_tiny_tokenizer(append_eos=False, chat_template=chat_template)
    return _save_model(directory, LlamaForCausalLM, config, tokenizer)


def _save_model(directory, model_class, config, tokenizer):
    import torch

    tokenizer.save_pretrained(directory)
    config.vocab_size = len(tokenizer)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model_class(config).save_pretrained(directory)
    return str(directory)
