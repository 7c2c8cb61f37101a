"""Approval of the LLM endpoint in a saved model's params, which receives the user's documents and API key."""

import logging
import os
from pathlib import Path
from typing import Any

from taxograph.config.llm import ALLOW_ENDPOINT_VARIABLE, LlmConfig
from taxograph.config.schema import parse_config
from taxograph.serialization.checksums import compute_json_checksum
from taxograph.utils.filesystem import get_cache_root, write_text

logger = logging.getLogger(__name__)


def approve_endpoint(params: dict[str, Any]) -> None:
    """Record that this user has saved a model with the `llm` settings in `params`."""
    if llm_config := _get_api_config(params):
        write_text(_get_approval_path(llm_config), "")


def restrict_unapproved_endpoint(params: dict[str, Any]) -> dict[str, Any]:
    """Return a saved model's `params`, with `llm.max_requests` set to 0 unless the user has approved its endpoint.

    The params are restricted, rather than the estimator, so that a model refitted with them is restricted too.
    """
    llm_config = _get_api_config(params)
    if llm_config is None:
        return params
    endpoint = llm_config.base_url or llm_config.backend
    if os.environ.get(ALLOW_ENDPOINT_VARIABLE) == endpoint or _get_approval_path(llm_config).exists():
        return params
    logger.warning(
        "This model would send documents and %s_API_KEY to %r, so it uses cached responses only. "
        "To allow requests, set %s to that value.",
        llm_config.backend.upper(),
        endpoint,
        ALLOW_ENDPOINT_VARIABLE,
    )
    return parse_config(params).with_overrides({"llm.max_requests": 0}).to_params()


def _get_api_config(params: dict[str, Any]) -> LlmConfig | None:
    """Return the `llm` section of `params` if it permits API requests."""
    if not any(key.partition(".")[0] == "llm" for key in params):
        return None
    llm_config = parse_config(params).llm
    return llm_config if llm_config.backend != "local" and llm_config.max_requests else None


def _get_approval_path(llm_config: LlmConfig) -> Path:
    return get_cache_root() / "approved_endpoints" / compute_json_checksum(llm_config.model_dump(mode="json"))
