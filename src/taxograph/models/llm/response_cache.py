"""A persistent cache of model responses, so that no prompt is sent or scored twice.

A key is the digest of the request context followed by the digest of the document. Existing caches hold paid
responses, so the key derivation and the directory name must not change.
"""

import hashlib
import json
import sqlite3
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import diskcache

from taxograph.models.llm.cache_recovery import open_response_cache
from taxograph.utils.exceptions import InputError
from taxograph.utils.filesystem import get_cache_directory

# Represents a refusal. Earlier releases stored "" for truncated responses too, so "" is a cache miss.
EMPTY_RESPONSE = " "

# A thread-safe callback that writes a document's response to the cache immediately.
type StoreResponse = Callable[[str, str], None]


def get_responses(
    contexts: Sequence[Any], documents: Sequence[str], fetch_missing: Callable[[list[str], StoreResponse], None]
) -> list[str]:
    """Return one response per document, from the cache if possible.

    Parameters
    ----------
    contexts : sequence of JSON values
        Equivalent descriptions of everything except the document that determines a response. A response is stored
        under all of them, and found under any.
    documents : sequence of str
        The document texts.
    fetch_missing : callable
        Called with the distinct uncached documents, if there are any, and a callback `store(document, response)`,
        which it must call for each of them.
    """
    keys = _compute_keys(contexts, documents)
    with _open_cache() as cache:
        responses = {document: _read_response(cache, keys[document]) for document in keys}

        def store_response(document: str, response: str) -> None:
            for key in keys[document]:
                cache[key] = response or EMPTY_RESPONSE
            responses[document] = response or EMPTY_RESPONSE

        if missing_documents := [document for document, response in responses.items() if not response]:
            fetch_missing(missing_documents, store_response)
    return [responses[document] for document in documents]


def find_missing_keys(contexts: Sequence[Any], documents: Sequence[str]) -> set[str]:
    """Return one cache key for each response that `get_responses(contexts, documents, ...)` would fetch."""
    with _open_cache() as cache:
        return {keys[0] for keys in _compute_keys(contexts, documents).values() if not _read_response(cache, keys)}


def _read_response(cache: diskcache.Cache, keys: list[str]) -> str:
    """Return the first readable response stored under `keys`, or an empty string."""
    for key in keys:
        with suppress(zlib.error, ValueError, TypeError):
            if response := cache.get(key, retry=True):
                return str(response)
    return ""


def _compute_keys(contexts: Sequence[Any], documents: Sequence[str]) -> dict[str, list[str]]:
    prefixes = [_compute_digest(json.dumps(context, sort_keys=True)) for context in contexts]
    return {document: [prefix + _compute_digest(document) for prefix in prefixes] for document in documents}


def _compute_digest(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()


@contextmanager
def _open_cache() -> Iterator[diskcache.Cache]:
    directory = get_cache_directory("replies")
    try:
        with open_response_cache(directory) as cache:
            yield cache
    except sqlite3.DatabaseError as error:
        raise InputError(f"The cache {directory} cannot be used ({error}). Free disk space, and retry.") from None
