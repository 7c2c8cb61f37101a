"""Synchronizing the paper cache with the result of a query or an id list."""

import logging
import re
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import batched

from taxograph.config.arxiv import ArxivConfig
from taxograph.corpus.arxiv.cache import ID_LOOKUP_QUERY, PaperCache, SyncCursor
from taxograph.corpus.arxiv.client import ArxivClient
from taxograph.corpus.arxiv.feed import Page, Paper
from taxograph.utils.exceptions import InputError
from taxograph.utils.progress import track_progress

logger = logging.getLogger(__name__)

SECONDS_PER_MINUTE = 60
SECONDS_PER_HOUR = 3600
SECONDS_PER_DAY = 86_400

PAGE_SIZE = 500
ID_BATCH_SIZE = 100
MAX_OFFSET = 10_000  # the API rejects pages beyond this index of a result
MAX_EMPTY_RESPONSES = 3  # the API sometimes returns an empty result in error, so one is accepted only if repeated
MAX_RESTARTS = 3
# An older interrupted fetch restarts at `complete_until`, because its recent pages may have changed.
MAX_RESUME_AGE_SECONDS = 6 * SECONDS_PER_HOUR


class PaginationChangedError(Exception):
    """The result changed between two page requests, so a paper may have been skipped."""


def fetch_papers_by_query(
    client: ArxivClient, cache: PaperCache, arxiv_config: ArxivConfig, end_time: float
) -> list[Paper]:
    """Fetch the papers of a query that `cache` lacks.

    Parameters
    ----------
    client : ArxivClient
    cache : PaperCache
        Updated after each page, so that an interrupted fetch can resume.
    arxiv_config : ArxivConfig
        `query`, `recheck_days` and `max_papers` are used.
    end_time : float
        A Unix timestamp, or infinity.

    Returns
    -------
    list of Paper
        All cached papers of the query: every paper submitted before `end_time`, and possibly later ones.
    """
    query = _quote_author_names(arxiv_config.query)
    now = time.time()
    end_time = min(end_time, now + SECONDS_PER_DAY)
    cursor = cache.get_cursor(query)
    if now - cursor.started_at > MAX_RESUME_AGE_SECONDS:
        cursor = SyncCursor(cursor.complete_until, fetched_until=cursor.complete_until, started_at=now)
    # Papers are announced days after submission, so the result can still change after `recheck_time`.
    recheck_time = cursor.started_at - arxiv_config.recheck_days * SECONDS_PER_DAY

    if cursor.fetched_until < end_time:
        start_minute = cursor.fetched_until // SECONDS_PER_MINUTE * SECONDS_PER_MINUTE
        max_count = arxiv_config.max_papers - cache.count_papers(query, submitted_before=start_minute)
        complete_until = cursor.complete_until
        has_results = False
        for papers, fetched_until in _iter_date_range(client, query, cursor.fetched_until, end_time, max_count):
            has_results = True
            complete_until = max(complete_until, min(fetched_until, recheck_time))
            cache.add_papers(query, papers, SyncCursor(complete_until, fetched_until, cursor.started_at))
        if has_results:
            complete_until = max(complete_until, min(end_time, recheck_time))
        cache.add_papers(query, [], SyncCursor(complete_until, fetched_until=complete_until))

    if end_time > recheck_time:
        logger.warning(
            f"arXiv may still announce papers submitted in the last {arxiv_config.recheck_days} days. "
            "The next fetch adds them."
        )
    return list(cache.get_papers(query).values())


def _quote_author_names(query: str) -> str:
    """Rewrite `au:del_maestro` as `au:"del maestro"`. The server does so only for the first term of a request."""

    def quote_name(match: re.Match[str]) -> str:
        name = match["name"] or ""
        return f'au:"{name.strip('"').replace("_", " ")}"' if "_" in name else match[0]

    # The second alternative consumes the phrases of other fields.
    return re.sub(r'\bau: ?(?P<name>"[^"]*"|[^\s()"]+)|"[^"]*"', quote_name, query)


def _iter_date_range(
    client: ArxivClient, query: str, start_time: float, end_time: float, max_count: int
) -> Iterator[tuple[list[Paper], float]]:
    """Yield each page's papers, oldest first, with the timestamp before which all papers have been yielded.

    A result longer than `MAX_OFFSET` is continued with a later `start_time`. An incomplete result
    raises InputError.
    """
    restart_count = 0
    with track_progress(description="arXiv") as progress_bar:
        while True:
            range_query = f"({query}) AND submittedDate:[{_format_minute(start_time)} TO {_format_minute(end_time)}]"
            fetched_until = start_time
            is_sorted = True
            received_count = 0
            total_count = 0
            try:
                for page in _iter_pages(client, range_query):
                    total_count = page.total_count
                    _check_paper_count(total_count, max_count)
                    received_count += len(page.papers)
                    submission_times = [paper.submitted_at for paper in page.papers]
                    is_sorted = is_sorted and submission_times == sorted(submission_times)
                    if is_sorted:
                        fetched_until = max(fetched_until, submission_times[-1])
                    yield page.papers, fetched_until
                    progress_bar.update(len(page.papers))
            except PaginationChangedError:
                restart_count += 1
                if restart_count > MAX_RESTARTS:
                    raise client.make_incomplete_result_error("it changed repeatedly between pages") from None
                continue
            if received_count >= total_count:
                return
            if _format_minute(fetched_until) == _format_minute(start_time):
                raise client.make_incomplete_result_error("it cannot be divided into shorter date ranges")
            start_time = fetched_until


def _iter_pages(client: ArxivClient, query: str) -> Iterator[Page]:
    """Yield the non-empty pages of `query`, up to `MAX_OFFSET` papers."""
    page = _fetch_first_page(client, query)
    if page is None:
        return
    total_count = page.total_count
    received_ids: list[str] = []
    while True:
        yield page
        received_ids += [paper.id for paper in page.papers]
        offset = len(received_ids)
        if offset >= total_count or offset + PAGE_SIZE > MAX_OFFSET:
            return
        page = _fetch_sorted_page(client, query, offset)
        page_ids = {paper.id for paper in page.papers}
        if page.total_count != total_count or not page_ids.isdisjoint(received_ids):
            raise PaginationChangedError


def _fetch_first_page(client: ArxivClient, query: str) -> Page | None:
    """Return the first page of `query`, or None after `MAX_EMPTY_RESPONSES` empty responses."""
    for _ in range(MAX_EMPTY_RESPONSES):
        page = _fetch_sorted_page(client, query, offset=0)
        if page.papers:
            return page
    return None


def _fetch_sorted_page(client: ArxivClient, query: str, offset: int) -> Page:
    return client.fetch_page(
        offset, search_query=query, max_results=PAGE_SIZE, sortBy="submittedDate", sortOrder="ascending"
    )


def _format_minute(timestamp: float) -> str:
    return f"{datetime.fromtimestamp(timestamp, UTC):%Y%m%d%H%M}"


def _check_paper_count(paper_count: int, max_count: int) -> None:
    if paper_count > max_count:
        raise InputError(
            f"The request matches {paper_count:,} papers, but arxiv.max_papers allows {max(max_count, 0):,} more. "
            "Request fewer papers, or increase arxiv.max_papers."
        )


def fetch_papers_by_id(client: ArxivClient, cache: PaperCache, arxiv_config: ArxivConfig) -> list[Paper]:
    """Fetch the papers of an id list that `cache` lacks.

    Parameters
    ----------
    client : ArxivClient
    cache : PaperCache
    arxiv_config : ArxivConfig
        `ids` and `max_papers` are used.

    Returns
    -------
    list of Paper
        The papers in the order of `ids`. Unknown ids are logged, and requested again by the next call.
    """
    requested_ids = arxiv_config.ids
    _check_paper_count(len(requested_ids), arxiv_config.max_papers)
    paper_by_id = cache.get_papers(ID_LOOKUP_QUERY)
    uncached_ids = [arxiv_id for arxiv_id in requested_ids if arxiv_id not in paper_by_id]
    batches = list(batched(uncached_ids, ID_BATCH_SIZE, strict=False))
    for batch in track_progress(batches, description="arXiv"):
        for received_papers in _iter_id_responses(client, list(batch)):
            cache.add_papers(ID_LOOKUP_QUERY, received_papers.values())
            paper_by_id |= received_papers
    if unknown_ids := [arxiv_id for arxiv_id in requested_ids if arxiv_id not in paper_by_id]:
        logger.warning(
            f"arXiv has no record of {len(unknown_ids)} of the {len(requested_ids)} ids: {', '.join(unknown_ids)}."
        )
    return [paper_by_id[arxiv_id] for arxiv_id in requested_ids if arxiv_id in paper_by_id]


def _iter_id_responses(client: ArxivClient, pending_ids: list[str]) -> Iterator[dict[str, Paper]]:
    """Yield each response's papers by id, until all are received or `MAX_EMPTY_RESPONSES` responses were empty."""
    empty_response_count = 0
    while pending_ids and empty_response_count < MAX_EMPTY_RESPONSES:
        page = client.fetch_page(0, id_list=",".join(pending_ids), max_results=len(pending_ids))
        if not page.papers:
            empty_response_count += 1
            continue
        received_papers = {paper.id: paper for paper in page.papers if paper.id in pending_ids}
        if not received_papers:
            raise client.make_incomplete_result_error("it contains none of the requested ids")
        yield received_papers
        pending_ids = [arxiv_id for arxiv_id in pending_ids if arxiv_id not in received_papers]
