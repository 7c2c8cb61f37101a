"""Fetching the papers that the `arxiv` config section selects, as a corpus table."""

import hashlib
import json
import logging
import math
import sqlite3
from collections.abc import Iterable
from contextlib import closing
from datetime import UTC, date, datetime, time
from pathlib import Path

import pandas as pd
from filelock import FileLock

from taxograph.config.arxiv import ArxivConfig
from taxograph.corpus.arxiv.cache import PaperCache
from taxograph.corpus.arxiv.client import ArxivClient
from taxograph.corpus.arxiv.feed import Paper
from taxograph.corpus.arxiv.search import SECONDS_PER_DAY, fetch_papers_by_id, fetch_papers_by_query
from taxograph.corpus.readers import as_corpus
from taxograph.utils.exceptions import InputError
from taxograph.utils.filesystem import get_cache_directory
from taxograph.utils.sqlite_files import delete_corrupt_database, is_corruption_error

logger = logging.getLogger(__name__)


def fetch_papers(arxiv_config: ArxivConfig) -> pd.DataFrame:
    """Fetch papers from the arXiv API or its local cache.

    Parameters
    ----------
    arxiv_config : ArxivConfig
        Selects the union of `query` and `ids`, submitted up to the end of the day `until` in UTC.

    Returns
    -------
    DataFrame
        A corpus table, sorted by submission time.

    Raises
    ------
    InputError
        If the result is empty or incomplete, or the cache is unusable.
    """
    if not arxiv_config.query and not arxiv_config.ids:
        raise InputError("No papers are selected. Set arxiv.query or arxiv.ids.")
    end_time = _compute_end_time(arxiv_config.until)
    query_results, id_results = _fetch_through_cache(arxiv_config, end_time)
    if excluded_ids := [paper.id for paper in id_results if paper.submitted_at >= end_time]:
        logger.warning(f"Excluded papers submitted after {arxiv_config.until}: {', '.join(excluded_ids)}.")
    paper_by_id = {paper.id: paper for paper in id_results + query_results if paper.submitted_at < end_time}
    if not paper_by_id:
        raise InputError("arXiv has no matching papers. Check the query or ids, and the date in arxiv.until (--until).")
    return _convert_to_corpus(paper_by_id.values())


def _compute_end_time(last_day: date | None) -> float:
    """Return the Unix timestamp at which `last_day` ends in UTC, or infinity for None."""
    if last_day is None:
        return math.inf
    return datetime.combine(last_day, time(), UTC).timestamp() + SECONDS_PER_DAY


def _fetch_through_cache(arxiv_config: ArxivConfig, end_time: float) -> tuple[list[Paper], list[Paper]]:
    """Update the endpoint's cache, and return the papers of `query` and the papers of `ids`."""
    url_hash = hashlib.sha256(arxiv_config.url.encode()).hexdigest()[:16]
    cache_path = get_cache_directory("arxiv") / f"{url_hash}.sqlite"
    try:
        # The lock serializes concurrent processes, because arXiv allows one connection per client.
        with FileLock(cache_path.with_suffix(".lock")):
            try:
                return _update_cache(cache_path, arxiv_config, end_time)
            except (sqlite3.DatabaseError, json.JSONDecodeError) as error:
                if isinstance(error, sqlite3.DatabaseError) and not is_corruption_error(error):
                    raise
                delete_corrupt_database(cache_path, error)
            return _update_cache(cache_path, arxiv_config, end_time)
    except sqlite3.DatabaseError as error:
        raise InputError(f"The cache {cache_path} cannot be used ({error}). Free disk space, or delete it.") from None


def _update_cache(cache_path: Path, arxiv_config: ArxivConfig, end_time: float) -> tuple[list[Paper], list[Paper]]:
    with (
        closing(PaperCache(cache_path)) as cache,
        ArxivClient(arxiv_config.url, timestamp_path=cache_path.with_suffix(".asked")) as client,
    ):
        query_results = fetch_papers_by_query(client, cache, arxiv_config, end_time) if arxiv_config.query else []
        id_results = fetch_papers_by_id(client, cache, arxiv_config) if arxiv_config.ids else []
    return query_results, id_results


def _convert_to_corpus(papers: Iterable[Paper]) -> pd.DataFrame:
    table = pd.DataFrame([paper.to_state() for paper in papers]).sort_values(["submitted", "id"])
    submission_times = pd.to_datetime(table.pop("submitted"), unit="s")
    return as_corpus(table.assign(date=submission_times.dt.strftime("%Y-%m-%d")))
