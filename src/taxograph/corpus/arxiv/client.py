"""An HTTP client for the arXiv API, with rate limiting and retries."""

import logging
import os
import time
from http import HTTPStatus
from importlib.metadata import version
from pathlib import Path

import requests
import tenacity
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from taxograph.corpus.arxiv.feed import Page, RetryableResponseError, parse_page
from taxograph.utils.exceptions import InputError

logger = logging.getLogger(__name__)

REQUEST_INTERVAL_SECONDS = 3  # required by arXiv's terms of use
CONNECT_TIMEOUT_SECONDS = 10
READ_TIMEOUT_SECONDS = 90
MAX_ATTEMPTS = 6
MAX_RETRY_DURATION_SECONDS = 600
# arXiv also signals throttling with 406.
RETRYABLE_CLIENT_ERRORS = (HTTPStatus.NOT_ACCEPTABLE, HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)


class ServerUnavailableError(RetryableResponseError):
    """A response with HTTP status 406, 408, 429 or 5xx.

    Attributes
    ----------
    retry_after_seconds : float
        The delay in the Retry-After header; 0 if the header is missing or invalid.
    """

    def __init__(self, response: requests.Response) -> None:
        super().__init__(f"HTTP status {response.status_code}")
        try:
            self.retry_after_seconds = Retry().parse_retry_after(response.headers.get("Retry-After", "0"))
        except InvalidHeader:
            self.retry_after_seconds = 0


class ArxivClient(requests.Session):
    """A session with one arXiv API endpoint.

    Parameters
    ----------
    url : str
        The endpoint.
    timestamp_path : Path
        A file whose modification time records the last request, so that the rate limit applies
        across processes.
    """

    def __init__(self, url: str, timestamp_path: Path) -> None:
        super().__init__()
        self.url = url
        self.timestamp_path = timestamp_path
        self.headers["User-Agent"] = f"taxograph/{version('taxograph')}"

    def fetch_page(self, offset: int, **query_parameters: str | int) -> Page:
        """Request one page of a result, retrying transient failures with exponential backoff.

        Parameters
        ----------
        offset : int
            The index of the page's first paper in the result.
        **query_parameters
            The other parameters of the API, such as `search_query` and `max_results`.

        Raises
        ------
        InputError
            If the request is rejected, or every attempt fails.
        """
        retry_controller = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(RetryableResponseError),
            wait=_compute_retry_delay,
            stop=tenacity.stop_after_attempt(MAX_ATTEMPTS) | tenacity.stop_before_delay(MAX_RETRY_DURATION_SECONDS),
            sleep=time.sleep,
            before_sleep=_log_retry,
            reraise=True,
        )
        try:
            return retry_controller(self._request_page, offset, query_parameters)
        except RetryableResponseError as error:
            raise self.make_incomplete_result_error(str(error)) from None

    def make_incomplete_result_error(self, reason: str) -> InputError:
        """Return the error for a resumable fetch that failed because of `reason`."""
        return InputError(
            f"{self.url} returned an incomplete result: {reason}. "
            "The received papers are cached: run this again later to resume."
        )

    def _request_page(self, offset: int, query_parameters: dict[str, str | int]) -> Page:
        response = self._send_rate_limited_request({**query_parameters, "start": offset})
        status = response.status_code
        if status in RETRYABLE_CLIENT_ERRORS or status >= HTTPStatus.INTERNAL_SERVER_ERROR:
            raise ServerUnavailableError(response)
        if status == HTTPStatus.BAD_REQUEST:
            raise _make_rejection_error(_extract_error_message(response) or f"HTTP status {status}")
        if status != HTTPStatus.OK:
            raise InputError(f"{self.url} responded with HTTP status {status}. Check arxiv.url and your network.")
        page = parse_page(response.content)
        if page.error_message:
            raise _make_rejection_error(page.error_message)
        # A positive offset is requested only if an earlier page reported more papers.
        if not page.papers and (offset > 0 or page.total_count):
            raise RetryableResponseError("a page before the end of the result is empty")
        return page

    def _send_rate_limited_request(self, query_parameters: dict[str, str | int]) -> requests.Response:
        if self.timestamp_path.exists():
            remaining_seconds = self.timestamp_path.stat().st_mtime + REQUEST_INTERVAL_SECONDS - time.time()
            time.sleep(min(REQUEST_INTERVAL_SECONDS, max(0, remaining_seconds)))
        try:
            return self.get(self.url, params=query_parameters, timeout=(CONNECT_TIMEOUT_SECONDS, READ_TIMEOUT_SECONDS))
        except requests.RequestException as error:
            raise RetryableResponseError(f"the connection failed ({type(error).__name__})") from None
        finally:
            # Set the time explicitly: the file system's clock may differ from the one that it is compared with.
            now = time.time()
            self.timestamp_path.touch()
            os.utime(self.timestamp_path, (now, now))


def _extract_error_message(response: requests.Response) -> str:
    """Return the message of an error feed, or an empty string for any other body."""
    try:
        return parse_page(response.content).error_message
    except RetryableResponseError:
        return ""


def _make_rejection_error(reason: str) -> InputError:
    return InputError(f"arXiv rejected the request: {reason}. Correct the query or ids.")


def _get_last_exception(retry_state: tenacity.RetryCallState) -> BaseException | None:
    return retry_state.outcome.exception() if retry_state.outcome else None


def _compute_retry_delay(retry_state: tenacity.RetryCallState) -> float:
    """Return the exponential backoff in seconds, or the Retry-After delay if that is longer."""
    backoff_seconds = tenacity.wait_exponential(REQUEST_INTERVAL_SECONDS)(retry_state)
    error = _get_last_exception(retry_state)
    if isinstance(error, ServerUnavailableError):
        return max(backoff_seconds, error.retry_after_seconds)
    return backoff_seconds


def _log_retry(retry_state: tenacity.RetryCallState) -> None:
    logger.warning(f"arXiv: {_get_last_exception(retry_state)}. Retrying in {retry_state.upcoming_sleep:.0f} s.")
