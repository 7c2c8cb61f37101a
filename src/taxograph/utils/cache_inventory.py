"""Listing and deletion of the files in Taxograph's caches."""

import re
from pathlib import Path
from typing import NamedTuple

from taxograph.utils.filesystem import get_cache_root


class CacheType(NamedTuple):
    """The description of a cache, and a regular expression for the relative paths of its files."""

    description: str
    path_pattern: str


# `TAXOGRAPH_CACHE` may be a directory in which the user has a `figures` or `datasets` subdirectory, so a file
# belongs to a cache only if its path matches.
CACHE_TYPES = {
    "embeddings": CacheType("sentence embeddings", r"[0-9a-f]{32}\.sqlite(-journal)?"),
    "checkpoints": CacheType("states of fine-tuning runs", r"(\.writing-\w+/)?[0-9a-f]{64}\.pt"),
    "figures": CacheType("rendered report figures", r"(\.writing-\w+/)?[0-9a-f]{64}\.svg"),
    "datasets": CacheType("downloaded built-in datasets", r"dcgsl/survey_data1\.csv|text_gcn/(corpus/)?\w+\.txt"),
    "arxiv": CacheType("fetched arXiv papers", r"[0-9a-f]{16}\.sqlite(-journal)?"),
    "replies": CacheType(
        "LLM responses, including paid ones",
        r"(corrupt-\w+/)?cache\.db(-wal|-shm|-journal)?|([0-9a-f]{2}/){2}[0-9a-f]{28}\.val",
    ),
}
# Refilling `replies` costs money.
DEFAULT_PRUNED_CACHES = tuple(name for name in CACHE_TYPES if name != "replies")


def list_cache_files(name: str) -> list[Path]:
    """Return the files of the cache `name`, a key of `CACHE_TYPES`."""
    directory = get_cache_root() / name
    pattern = re.compile(CACHE_TYPES[name].path_pattern)
    paths = (path for path in directory.rglob("*") if path.is_file(follow_symlinks=False))
    return [path for path in paths if pattern.fullmatch(path.relative_to(directory).as_posix())]


def compute_cache_size(name: str) -> int:
    """Return the size of the cache `name` in bytes."""
    return sum(path.stat().st_size for path in list_cache_files(name))


def prune_cache(name: str) -> int:
    """Delete the files of the cache `name`, and return their size in bytes."""
    byte_count = compute_cache_size(name)
    for path in list_cache_files(name):
        path.unlink(missing_ok=True)
    return byte_count
