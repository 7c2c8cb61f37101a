"""The `llm` section of params.yaml."""

from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, model_validator

from taxograph.config.base import ConfigSection, Precision

DEFAULT_LOCAL_MODEL = "flan-t5-base"
ALLOW_ENDPOINT_VARIABLE = "TAXOGRAPH_ALLOW_ENDPOINT"


def check_endpoint_url(url: str, setting_name: str) -> None:
    """Raise ValueError, naming `setting_name`, unless `url` is an HTTP URL without credentials or a query."""
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError(f"{setting_name} must be a URL such as http://127.0.0.1:11434/v1")
    if "@" in parts.netloc or parts.query:
        raise ValueError(f"{setting_name} must hold no password or query. Put the key in the environment")


class LlmConfig(ConfigSection):
    """Classification by prompting. API keys come from the environment and never from a setting."""

    backend: Literal["local", "openai", "anthropic"] = "local"
    model: str = Field(default=DEFAULT_LOCAL_MODEL, min_length=1)
    max_tokens: int = Field(default=256, ge=8)
    examples: int = Field(default=1, ge=1)
    example_chars: int = Field(default=160, ge=16)

    # The local backend.
    calibrate: bool = True
    precision: Precision = "auto"

    # The API backends.
    base_url: str | None = None
    max_requests: int = Field(default=1000, ge=0)
    concurrency: int = Field(default=4, ge=1, le=256)
    retries: int = Field(default=3, ge=0)
    timeout: float = Field(default=120, gt=0)
    structured: bool = True
    reply_tokens: int | None = Field(default=None, ge=1)
    temperature: float | None = Field(default=None, ge=0, le=2)

    @model_validator(mode="after")
    def _check_endpoint(self) -> Self:
        # A field validator's error message would repeat a password in the URL.
        if self.base_url is not None:
            check_endpoint_url(self.base_url, "llm.base_url")
        if self.backend != "local" and self.model == DEFAULT_LOCAL_MODEL:
            raise ValueError(f"llm.backend={self.backend} needs llm.model. Set it to a model that the endpoint serves")
        if self.backend == "anthropic" and self.temperature is not None:
            raise ValueError("llm.backend=anthropic takes no llm.temperature. Set it to null")
        return self
