"""Prompt templates: the class names, with optional hints or few-shot examples.

The prompt text is part of the response cache key. Changing it invalidates every cached response.
"""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from taxograph.corpus.label_matrix import NO_CLASS_CELL
from taxograph.corpus.schema import join_title_and_text
from taxograph.corpus.taxonomy import Taxonomy
from taxograph.features.tokenization import remove_stop_words, tokenize_text
from taxograph.models.training_data import TrainingData
from taxograph.utils.exceptions import InputError

MAX_DERIVED_HINTS = 5
NO_CLASS_HINT = "none of the other topics"


@dataclass(frozen=True)
class PromptTemplate:
    """The part of a prompt that does not depend on the document.

    Attributes
    ----------
    class_names : list of str
        The candidate answers.
    hints : dict of str to str
        By class name, keywords or a description. Classes may be absent.
    examples : list of (str, str)
        Few-shot examples, as pairs of a text and its class name. Several names are joined by `LABEL_SEPARATOR`.
    is_multi_label : bool
        Whether a chat API is asked for every class that applies.
    """

    class_names: list[str]
    hints: dict[str, str] = field(default_factory=dict)
    examples: list[tuple[str, str]] = field(default_factory=list)
    is_multi_label: bool = False

    def format_options(self) -> str:
        """Return the classes and their hints as a bulleted list, with a line break before each item."""
        options = [f"{name} ({self.hints[name]})" if name in self.hints else name for name in self.class_names]
        return "".join(f"\n- {option}" for option in options)

    def format_prompt(self, document: str) -> str:
        """Return a local model's prompt for `document`, in the format of FLAN's instruction tuning data."""
        examples = "".join(f"Text: {text}\nTopic: {name}\n\n" for text, name in self.examples)
        prefix = f"{examples}Text: " if examples else ""
        return f"{prefix}{document}\n\nWhich topic is this text about?\nOPTIONS:{self.format_options()}"

    def to_state(self) -> dict[str, Any]:
        """Return the stored representation."""
        return {
            "class_names": self.class_names,
            "hints": self.hints,
            "examples": self.examples,
            "is_multi_label": self.is_multi_label,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Restore an instance from the result of `to_state`."""
        examples = [(text, name) for text, name in state["examples"]]
        return cls(state["class_names"], state["hints"], examples, state.get("is_multi_label", False))


def build_hint_template(data: TrainingData, taxonomy: Taxonomy) -> PromptTemplate:
    """Build the template of `llm@hints`.

    A class's hint is the first that is not empty of: its hints in `taxonomy`, its description in `taxonomy`, and the
    most discriminative words of its training documents in `data`.
    """
    hints = {}
    for name in data.class_names:
        node = taxonomy.get_node(name)
        hints[name] = NO_CLASS_HINT if name == NO_CLASS_CELL else ", ".join(node.hints) or node.description
    if not all(hints.values()):
        derived_words = _find_discriminative_words(data)
        hints = {name: hint or ", ".join(derived_words.get(name, [])) for name, hint in hints.items()}
    return PromptTemplate(data.class_names, hints={name: hint for name, hint in hints.items() if hint})


def build_example_template(
    data: TrainingData, examples_per_class: int, max_characters: int, seed: int
) -> PromptTemplate:
    """Build the template of `llm@examples`.

    Parameters
    ----------
    data : TrainingData
        The examples are training documents.
    examples_per_class : int
        The maximum number of examples of each class.
    max_characters : int
        Each example is truncated to this length.
    seed : int
        Seeds the hash that selects the examples.
    """
    if not len(data.train_indices):
        raise InputError("llm@examples has no labeled document to use. Label some documents, or use llm or llm@hints.")
    indices = data.train_indices[data.rank_within_class(seed) < examples_per_class]
    texts = join_title_and_text(data.feature_store.corpus.iloc[indices])
    answers = data.labels.select_rows(indices).to_strings()
    examples = [(text[:max_characters], answer or NO_CLASS_CELL) for text, answer in zip(texts, answers, strict=True)]
    return PromptTemplate(data.class_names, examples=list(dict.fromkeys(examples)))


def _find_discriminative_words(data: TrainingData) -> dict[str, list[str]]:
    """Return, by class name, the words with the largest excess of mean TF-IDF over the other training documents."""
    texts = join_title_and_text(data.feature_store.corpus.iloc[data.train_indices])
    token_lists = [[word for word in remove_stop_words(tokenize_text(text)) if not word.isdigit()] for text in texts]
    if not any(token_lists):
        return {}
    vectorizer = TfidfVectorizer(analyzer=list, sublinear_tf=True)
    weights = vectorizer.fit_transform(token_lists)
    vocabulary = vectorizer.get_feature_names_out()
    is_member = data.get_indicator(data.train_indices) > 0
    total_weights = np.ravel(weights.sum(axis=0))
    words_by_class = {}
    for target in np.flatnonzero(is_member.any(axis=0)):
        class_size = is_member[:, target].sum()
        class_weights = np.ravel(weights[is_member[:, target]].sum(axis=0))
        complement_size = max(len(texts) - class_size, 1)
        differences = class_weights / class_size - (total_weights - class_weights) / complement_size
        top_indices = np.argsort(-differences, kind="stable")[:MAX_DERIVED_HINTS]
        positive_indices = top_indices[differences[top_indices] > 0]
        words_by_class[data.class_names[target]] = vocabulary[positive_indices].tolist()
    return words_by_class
