"""Word tokenizers and the stop word list."""

import functools
import re
import unicodedata
from pathlib import Path

import regex

_ASCII_WORD_PATTERN = re.compile(r"[a-z0-9]+")
# Scripts that are written without spaces between words.
_UNSEGMENTED_SCRIPTS = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー"
_UNICODE_TOKEN_PATTERN = regex.compile(
    rf"([{_UNSEGMENTED_SCRIPTS}]+)|([[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSEGMENTED_SCRIPTS}]]+)", regex.V1
)

_TEXTGCN_REMOVED_PATTERN = re.compile(r"[^A-Za-z0-9(),!?'` ]")
_TEXTGCN_REPLACEMENTS = {suffix: f" {suffix}" for suffix in ("'s", "'ve", "n't", "'re", "'d", "'ll")} | {
    ",": " , ",
    "!": " ! ",
    "(": r" \( ",
    ")": r" \) ",
    "?": r" \? ",
}


def tokenize_text(text: str) -> list[str]:
    """Split `text` into case-folded words. Scripts written without spaces yield overlapping character bigrams."""
    if text.isascii():
        return _ASCII_WORD_PATTERN.findall(text.lower())
    tokens = []
    normalized = unicodedata.normalize("NFKC", text).casefold()
    for unsegmented, word in _UNICODE_TOKEN_PATTERN.findall(normalized):
        if word:
            tokens.append(word)
        else:
            bigram_count = max(len(unsegmented) - 1, 1)
            tokens += [unsegmented[start : start + 2] for start in range(bigram_count)]
    return tokens


def tokenize_as_textgcn(text: str) -> list[str]:
    """Tokenize `text` as TextGCN does, which removes non-ASCII letters. This reproduces the published graphs."""
    text = _TEXTGCN_REMOVED_PATTERN.sub(" ", text)
    for substring, replacement in _TEXTGCN_REPLACEMENTS.items():
        text = text.replace(substring, replacement)
    return text.lower().split()


def remove_stop_words(tokens: list[str]) -> list[str]:
    """Return the `tokens` that are not in `get_stop_words()`."""
    stop_words = get_stop_words()
    return [token for token in tokens if token not in stop_words]


@functools.cache
def get_stop_words() -> frozenset[str]:
    """Return NLTK's English stop word list."""
    return frozenset(Path(__file__).with_name("stopwords_en.txt").read_text(encoding="utf-8").split())
