"""Classification with a local language model, by the likelihood of each class name as the answer."""

import json
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import logsumexp

from taxograph.config.llm import LlmConfig
from taxograph.models.llm.chat_template import get_chat_cache_context
from taxograph.models.llm.prompt import PromptTemplate
from taxograph.models.llm.response_cache import StoreResponse, get_responses
from taxograph.utils.exceptions import InputError
from taxograph.utils.progress import track_progress
lazy from taxograph.models.llm.scorer import load_scorer

# Part of the response cache key. Increment it when a code change alters the scores of an unchanged prompt.
SCORING_VERSION = 1


@dataclass(frozen=True)
class LocalBackend:
    """Computes log P(class name | document) with a local model.

    With `llm.calibrate`, the log-likelihoods for `content_free_input` are subtracted (contextual calibration).
    This removes the bias from a name's length, frequency and position in the list. For a multi-label template, the
    result is converted to the log-odds of each class, so a document needs one forward pass in either case.

    Attributes
    ----------
    model_id : str
        A Hugging Face model id or the absolute path of a directory.
    revision : str
        The model's commit hash, or the digest of the directory.
    content_free_input : str
        The document of the calibration prompt.
    """

    model_id: str
    revision: str
    content_free_input: str = "N/A"

    def compute_logits(self, template: PromptTemplate, documents: list[str], llm_config: LlmConfig) -> np.ndarray:
        """Return logits of shape (document_count, class_count). The model is loaded only on a cache miss."""

        def score_documents(missing_documents: list[str], store_response: StoreResponse) -> None:
            scorer = load_scorer(self.model_id, self.revision, llm_config.precision)
            answers = scorer.encode_answers(template)
            token_budget = scorer.compute_token_budget(template, answers, llm_config.max_tokens)
            # A batch size of 1 needs no padding, so even the rounding errors are independent of the other documents.
            for document in track_progress(missing_documents, description="prompting"):
                scores = scorer.score_answers(scorer.encode_prompt(template, document, token_budget), answers)
                if not np.isfinite(scores).all():
                    raise InputError(f"{self.model_id} returned scores that are not finite. Set llm.precision=float32.")
                store_response(document, json.dumps(scores))

        context = [
            SCORING_VERSION,
            self.revision,
            llm_config.precision,
            llm_config.max_tokens,
            template.format_prompt(""),
            template.class_names,
            *get_chat_cache_context(self.model_id, self.revision),
        ]
        responses = get_responses([context], [self.content_free_input, *documents], score_documents)
        log_likelihoods = np.array([json.loads(response) for response in responses])
        logits = log_likelihoods[1:] - log_likelihoods[0] if llm_config.calibrate else log_likelihoods[1:]
        return _to_log_odds(logits) if template.is_multi_label else logits

    def to_state(self) -> dict[str, Any]:
        """Return the stored representation."""
        return {
            "type": "local",
            "model_id": self.model_id,
            "revision": self.revision,
            "content_free_input": self.content_free_input,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Restore an instance from the result of `to_state`."""
        return cls(state["model_id"], state["revision"], state["content_free_input"])


def _to_log_odds(logits: np.ndarray) -> np.ndarray:
    """Return the log-odds of each softmax probability of `logits`, of shape (document_count, class_count)."""
    other_log_sums = [logsumexp(np.delete(logits, index, axis=1), axis=1) for index in range(logits.shape[1])]
    return logits - np.column_stack(other_log_sums)
