"""The most frequent nouns and verbs of English texts."""

import re
from collections import Counter
from pathlib import Path

from matplotlib.figure import Figure
lazy from HanTa import HanoverTagger

from taxograph.report.plotting.charts import draw_bars
from taxograph.report.plotting.style import FIGURE_WIDTH, ROW_HEIGHT, get_color

# The CLAWS5 tag prefixes of common nouns, and of verbs other than be, do, have and the modals.
PART_OF_SPEECH_BY_TAG = {"NN": "Nouns", "VV": "Verbs"}
# The tagger's running time increases steeply with the length of an unknown word.
MAX_TOKEN_LENGTH = 30


def count_nouns_and_verbs(texts: list[str]) -> dict[str, Counter[str]]:
    """Count the lemmas in `texts`, under the keys "Nouns" and "Verbs"."""
    # The tagger resolves a relative path against the working directory first and unpickles the file.
    model_path = Path(HanoverTagger.__file__).with_name("morphmodel_en.pgz")
    tagger = HanoverTagger.HanoverTagger(str(model_path))
    lemma_counts: dict[str, Counter[str]] = {name: Counter() for name in PART_OF_SPEECH_BY_TAG.values()}
    for text in texts:
        for tokens in _tokenize_sentences(text):
            for _, lemma, tag in tagger.tag_sent(tokens, casesensitive=False):
                part_of_speech = PART_OF_SPEECH_BY_TAG.get(tag[:2])
                if part_of_speech and lemma.isalpha() and len(lemma) > 1:
                    lemma_counts[part_of_speech][lemma.lower()] += 1
    return lemma_counts


def plot_nouns_and_verbs(texts: list[str], max_word_count: int) -> Figure:
    """Plot the `max_word_count` most frequent nouns and verbs in `texts`, as two adjacent bar charts."""
    top_lemmas = {name: counts.most_common(max_word_count) for name, counts in count_nouns_and_verbs(texts).items()}
    row_count = max(1, *map(len, top_lemmas.values()))
    figure = Figure(figsize=(FIGURE_WIDTH, ROW_HEIGHT * row_count))
    for column, (part_of_speech, counts) in enumerate(top_lemmas.items()):
        axes = figure.add_axes((0.2 + column / 2, 0, 0.3, 1), title=part_of_speech)
        draw_bars(axes, counts, row_count, get_color(column))
    return figure


def _tokenize_sentences(text: str) -> list[list[str]]:
    """Split `text` into non-empty sentences of word and punctuation tokens."""
    sentences = []
    for sentence in re.split(r"(?<=[.!?])\s", text):
        tokens = [token for token in re.findall(r"\w[\w'-]*|[.,;:!?]", sentence) if len(token) <= MAX_TOKEN_LENGTH]
        if tokens:
            sentences.append(tokens)
    return sentences
