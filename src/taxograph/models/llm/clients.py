"""Adapters that give the OpenAI and Anthropic SDKs a common interface."""

import os
from abc import ABC, abstractmethod
from typing import Any, ClassVar

from taxograph.config.llm import LlmConfig, check_endpoint_url
from taxograph.models.llm.chat_format import build_messages, build_response_schema, format_system_message
from taxograph.models.llm.prompt import PromptTemplate
from taxograph.utils.exceptions import InputError

# Anthropic's API requires max_tokens, which includes reasoning tokens.
DEFAULT_ANTHROPIC_MAX_TOKENS = 8192
# The default of earlier releases, which remains in the cache key so that their paid responses are found.
CACHE_KEY_ANTHROPIC_MAX_TOKENS = 1024
MAX_ERROR_DETAIL_LENGTH = 300


class ChatClient(ABC):
    """A client of one chat API endpoint. Only `open_session` imports the SDK and reads the API key.

    Parameters
    ----------
    llm_config : LlmConfig
        The endpoint, model and request settings.

    Attributes
    ----------
    base_url : str or None
        `llm.base_url`, or else the value of the SDK's environment variable. None selects the vendor's service.
    """

    # The value of `llm.backend`, which is also the name of the SDK's package.
    backend: ClassVar[str]

    def __init__(self, llm_config: LlmConfig) -> None:
        self.llm_config = llm_config
        self.api_key_variable = f"{self.backend.upper()}_API_KEY"
        self.base_url_variable = f"{self.backend.upper()}_BASE_URL"
        self.base_url = llm_config.base_url or os.environ.get(self.base_url_variable) or None

    @abstractmethod
    def build_request(self, template: PromptTemplate, document: str) -> dict[str, Any]:
        """Return the request body for `document`. Unset fields are omitted, because some models reject them."""

    def build_cache_context(self, template: PromptTemplate) -> list[Any]:
        """Return the part of the response cache key that does not depend on the document."""
        return [self.backend, self.base_url, self.build_request(template, "")]

    @abstractmethod
    def _import_sdk(self) -> tuple[Any, Any]:
        """Return the SDK's module and its client class."""

    @abstractmethod
    def _fetch_response_text(self, request: dict[str, Any]) -> str | None:
        """Send `request` through the SDK, and return the text of the response, or None if it is truncated."""

    def open_session(self) -> None:
        """Create the SDK's client. Raises InputError if the SDK is missing, or the URL or API key is unusable."""
        try:
            self._sdk, session_class = self._import_sdk()
        except ImportError:
            raise InputError(
                f"llm.backend={self.backend} needs its SDK. Run: pip install 'taxograph[{self.backend}]'"
            ) from None
        if self.base_url and not self.llm_config.base_url:
            try:
                check_endpoint_url(self.base_url, "its value")
            except ValueError as error:
                raise InputError(f"{self.base_url_variable} cannot be used: {error}.") from None
        self._api_key = self._read_api_key()
        self._session = session_class(
            api_key=self._api_key or "none",  # The SDKs require a key even if the server does not.
            base_url=self.base_url,
            max_retries=self.llm_config.retries,
            timeout=self.llm_config.timeout,
        )

    def close(self) -> None:
        """Close the connections of the SDK's client."""
        self._session.close()

    def send_request(self, request: dict[str, Any]) -> str:
        """Return the text of the response to `request`, or an empty string if it is a refusal.

        Raises InputError if the request fails or the response is truncated.
        """
        try:
            if (text := self._fetch_response_text(request)) is not None:
                return text
            detail = "the response reached its token limit before the answer, as a reasoning model's can"
            fix = "Raise llm.reply_tokens, or the server's context length"
        except self._sdk.APIStatusError as error:
            detail = f"status {error.status_code}: {error.body}"
            fix = self._suggest_fix(error.status_code)
        except self._sdk.APIConnectionError as error:
            detail = str(error)
            fix = "Check llm.base_url and that the server is running, or raise llm.timeout"
        except self._sdk.APIError, AttributeError, LookupError, TypeError, ValueError:
            # The SDKs return any body with status 200 without validation, including an HTML page.
            detail = "the response is not a chat completion"
            fix = "Check llm.base_url and llm.backend"
        # A server may echo a rejected key. Raising outside the handlers omits the SDK's exception from the traceback.
        if self._api_key:
            detail = detail.replace(self._api_key, "[key]")
        detail = " ".join(detail.split())[:MAX_ERROR_DETAIL_LENGTH]
        raise InputError(f"The {self.backend} endpoint failed ({detail}). {fix}. Earlier responses are cached.")

    def _read_api_key(self) -> str:
        api_key = os.environ.get(self.api_key_variable, "").strip()
        if not api_key and not self.base_url:
            raise InputError(f"{self.api_key_variable} is not set. Export it, or set llm.base_url to another server.")
        if not (api_key.isascii() and api_key.isprintable()):
            raise InputError(f"{self.api_key_variable} contains a non-ASCII or control character. Export it again.")
        return api_key

    def _suggest_fix(self, status_code: int) -> str:
        match status_code:
            case 401 | 403:
                return f"Check {self.api_key_variable}"
            case 404:
                return "Check llm.model and llm.base_url"
            case 429:
                return "Lower llm.concurrency, or check your quota"
            case 400 | 422:
                return "Check llm.model; it may need llm.structured=false, or llm.temperature and llm.reply_tokens null"
        return "Try again later"


class OpenAiClient(ChatClient):
    """A client of OpenAI's Chat Completions API or of a compatible server."""

    backend = "openai"

    def build_request(self, template: PromptTemplate, document: str) -> dict[str, Any]:
        config = self.llm_config
        system_message = {"role": "system", "content": format_system_message(template, config.structured)}
        request: dict[str, Any] = {
            "model": config.model,
            "messages": [system_message, *build_messages(template, document, config.structured)],
        }
        if config.structured:
            # The schema's name is part of the response cache key.
            schema = {"name": "filing", "strict": True, "schema": build_response_schema(template)}
            request["response_format"] = {"type": "json_schema", "json_schema": schema}
        if config.temperature is not None:
            request["temperature"] = config.temperature
        if config.reply_tokens is not None:
            # OpenAI's reasoning models reject max_tokens, and Ollama ignores max_completion_tokens.
            limit_field = "max_tokens" if self.base_url else "max_completion_tokens"
            request[limit_field] = config.reply_tokens
        return request

    def _import_sdk(self) -> tuple[Any, Any]:
        import openai

        return openai, openai.OpenAI

    def _fetch_response_text(self, request: dict[str, Any]) -> str | None:
        choice = self._session.chat.completions.create(**request).choices[0]
        if choice.finish_reason == "length":
            return None
        if choice.finish_reason == "content_filter":
            return ""
        return (choice.message.content or "").strip()


class AnthropicClient(ChatClient):
    """A client of Anthropic's Messages API."""

    backend = "anthropic"

    def build_request(self, template: PromptTemplate, document: str) -> dict[str, Any]:
        config = self.llm_config
        request: dict[str, Any] = {
            "model": config.model,
            "system": format_system_message(template, config.structured),
            "messages": build_messages(template, document, config.structured),
            "max_tokens": config.reply_tokens or DEFAULT_ANTHROPIC_MAX_TOKENS,
        }
        if config.structured:
            request["output_config"] = {"format": {"type": "json_schema", "schema": build_response_schema(template)}}
        return request

    def build_cache_context(self, template: PromptTemplate) -> list[Any]:
        backend, base_url, request = super().build_cache_context(template)
        max_tokens = self.llm_config.reply_tokens or CACHE_KEY_ANTHROPIC_MAX_TOKENS
        return [backend, base_url, request | {"max_tokens": max_tokens}]

    def _import_sdk(self) -> tuple[Any, Any]:
        import anthropic

        return anthropic, anthropic.Anthropic

    def _fetch_response_text(self, request: dict[str, Any]) -> str | None:
        message = self._session.messages.create(**request)
        if message.stop_reason in ("max_tokens", "model_context_window_exceeded"):
            return None
        text = "".join(block.text for block in message.content if block.type == "text")
        return "" if message.stop_reason == "refusal" else text.strip()


CLIENT_CLASSES: dict[str, type[ChatClient]] = {"openai": OpenAiClient, "anthropic": AnthropicClient}


def make_client(llm_config: LlmConfig) -> ChatClient:
    """Return a client for `llm.backend`, without an open session."""
    return CLIENT_CLASSES[llm_config.backend](llm_config)
