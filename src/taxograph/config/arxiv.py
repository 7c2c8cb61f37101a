"""The `arxiv` section of params.yaml."""

import datetime
import re
from typing import Any
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from taxograph.config.base import ConfigSection
from taxograph.utils.arxiv_ids import validate_arxiv_id


class ArxivConfig(ConfigSection):
    """The query or ids to fetch from the arXiv API, and the limits of a fetch."""

    query: str = ""
    ids: list[str] = []
    until: datetime.date | None = None
    url: str = "https://export.arxiv.org/api/query"
    recheck_days: int = Field(default=14, ge=0, le=36_500)
    max_papers: int = Field(default=50_000, ge=1)

    @field_validator("query", mode="before")
    @classmethod
    def _validate_query(cls, value: Any) -> str:
        # The query is parenthesized and combined with a date range, so its delimiters must be balanced.
        query = " ".join(str(value or "").split())
        delimiters = re.sub(r'"[^"]*"|[^"()]', "", query)
        while "()" in delimiters:
            delimiters = delimiters.replace("()", "")
        if delimiters:
            raise ValueError("Its brackets and double quotes must come in pairs")
        return query

    @field_validator("ids", mode="before")
    @classmethod
    def _normalize_ids(cls, value: Any) -> list[str]:
        if isinstance(value, str):
            value = value.split(",")
        items = value if isinstance(value, list | tuple) else [value]
        arxiv_ids = [validate_arxiv_id(item) for item in items if item not in (None, "")]
        return list(dict.fromkeys(arxiv_ids))

    @field_validator("until", mode="before")
    @classmethod
    def _parse_date(cls, value: Any) -> datetime.date | None:
        if value in (None, ""):
            return None
        try:
            return datetime.date.fromisoformat(str(value))
        except ValueError:
            raise ValueError('Write a date as "2025-01-31"') from None

    @field_validator("url")
    @classmethod
    def _validate_url(cls, url: str) -> str:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError("Write a URL that starts with https:// or http://")
        return url
