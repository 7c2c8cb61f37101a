"""Classification through a chat API, with a limit on the number of requests and on their concurrency."""

import logging
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from taxograph.config.llm import ALLOW_ENDPOINT_VARIABLE, LlmConfig
from taxograph.models.llm.chat_format import parse_response
from taxograph.models.llm.clients import ChatClient, make_client
from taxograph.models.llm.prompt import PromptTemplate
from taxograph.models.llm.response_cache import StoreResponse, find_missing_keys, get_responses
from taxograph.utils.exceptions import InputError
from taxograph.utils.progress import track_progress

logger = logging.getLogger(__name__)

# By backend and base URL. `llm.max_requests` is defined per process, so that it bounds the cost of all models together.
request_counts: Counter[tuple[str, str | None]] = Counter()
_request_counts_lock = threading.Lock()


@dataclass(frozen=True)
class ApiBackend:
    """Computes logits from the class that each response of a chat API names.

    Attributes
    ----------
    characters_per_token : int
        Converts `llm.max_tokens` to a length in characters, because the endpoint's tokenizer is unavailable.
    selected_class_logit : float
        The logit of a class in the response. The others get 0, or its negative if the template is multi-label.
    """

    characters_per_token: int = 4
    selected_class_logit: float = 30.0

    def compute_logits(self, template: PromptTemplate, documents: list[str], llm_config: LlmConfig) -> np.ndarray:
        """Return logits of shape (document_count, class_count). A response without a class gives a constant row."""
        client = make_client(llm_config)
        contexts = _build_cache_contexts(llm_config, template)
        truncated_documents = self._truncate_documents(documents, llm_config)
        responses = get_responses(contexts, truncated_documents, partial(_send_requests, client, template))
        predictions = [parse_response(response, template) for response in responses]
        if invalid_count := predictions.count(None):
            logger.warning(
                "%d of %d responses from %s named no class.", invalid_count, len(responses), llm_config.model
            )
        is_selected = np.array([[name in (names or []) for name in template.class_names] for names in predictions])
        other_class_logit = -self.selected_class_logit if template.is_multi_label else 0.0
        return np.where(is_selected, self.selected_class_logit, other_class_logit)

    def find_uncached_requests(self, template: PromptTemplate, documents: list[str], llm_config: LlmConfig) -> set[str]:
        """Return the cache key of each request that `compute_logits` would send for the same arguments."""
        contexts = _build_cache_contexts(llm_config, template)
        return find_missing_keys(contexts, self._truncate_documents(documents, llm_config))

    def to_state(self) -> dict[str, Any]:
        """Return the stored representation."""
        return {
            "type": "api",
            "characters_per_token": self.characters_per_token,
            "selected_class_logit": self.selected_class_logit,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Restore an instance from the result of `to_state`."""
        return cls(state["characters_per_token"], state["selected_class_logit"])

    def _truncate_documents(self, documents: list[str], llm_config: LlmConfig) -> list[str]:
        max_characters = llm_config.max_tokens * self.characters_per_token
        return [document[:max_characters] for document in documents]


def check_request_budget(client: ChatClient, request_count: int) -> None:
    """Raise InputError if `request_count` more requests to the endpoint of `client` would exceed `llm.max_requests`."""
    sent_count = request_counts[client.backend, client.base_url]
    max_requests = client.llm_config.max_requests
    if request_count and sent_count + request_count > max_requests:
        sent_clause = f" after the {sent_count} already sent" if sent_count else ""
        approval_hint = "" if max_requests else f" A model that was saved elsewhere needs {ALLOW_ENDPOINT_VARIABLE}."
        raise InputError(
            f"{request_count} documents need a request{sent_clause}, and llm.max_requests is {max_requests}. "
            f"Raise it, or classify fewer documents.{approval_hint}"
        )


def _build_cache_contexts(llm_config: LlmConfig, template: PromptTemplate) -> list[Any]:
    """Add the context of the default `llm.reply_tokens`, so that raising the limit repeats no completed request."""
    configs = [llm_config]
    if llm_config.reply_tokens is not None:
        configs.append(llm_config.model_copy(update={"reply_tokens": None}))
    return [make_client(config).build_cache_context(template) for config in configs]


def _send_requests(
    client: ChatClient, template: PromptTemplate, documents: list[str], store_response: StoreResponse
) -> None:
    """Send one request per document, `llm.concurrency` at a time. No request starts after one has failed."""
    check_request_budget(client, len(documents))
    stop_event = threading.Event()

    def send_document(document: str) -> None:
        if stop_event.is_set():
            return
        with _request_counts_lock:
            request_counts[client.backend, client.base_url] += 1
        try:
            # The worker thread stores the response, so it is cached even after Ctrl-C or another request's failure.
            store_response(document, client.send_request(client.build_request(template, document)))
        except Exception:
            stop_event.set()
            raise

    client.open_session()
    with closing(client), ThreadPoolExecutor(client.llm_config.concurrency) as executor:
        try:
            results = executor.map(send_document, documents)
            for _ in track_progress(results, description="prompting", total=len(documents)):
                pass
        finally:
            stop_event.set()
