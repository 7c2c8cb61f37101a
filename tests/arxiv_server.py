"""A mock of the arXiv API on the loopback interface, and a fake clock."""

import re
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit
from xml.sax.saxutils import escape

import pytest
import requests

from taxograph.corpus.arxiv import client, search

FIRST_SUBMISSION_TIME = datetime(2024, 1, 1, 12, tzinfo=UTC)
PAGE_SIZE = 4
MAX_OFFSET = 12
QUERY_PATTERN = re.compile(r"\((?:cat:)?(.*?)(?: AND ti:survey)?\) AND submittedDate:\[(\d{12}) TO (\d{12})\]")


class Response(NamedTuple):
    """An HTTP response. If `status` is None, the server closes the connection without responding."""

    status: int | None
    body: bytes = b""
    headers: dict | None = None


def make_paper(number, day=None, **overrides):
    """Return the paper 2401.`number`, submitted at noon on day `day` of 2024 (default: day `number`)."""
    paper = {
        "id": f"2401.{number:05d}",
        "version": 1,
        "title": f"Title {number}",
        "text": f"Abstract {number}.",
        "authors": [f"Ada Writer{number}"],
        "categories": ["cs.CL"],
        "submitted": FIRST_SUBMISSION_TIME + timedelta(days=(day or number) - 1),
    }
    return paper | overrides


def make_ids(*numbers):
    return [f"2401.{number:05d}" for number in numbers]


def format_entry(paper):
    authors = "".join(f"<author><name>{name}</name></author>" for name in paper["authors"])
    categories = "".join(f'<category term="{term}"/>' for term in paper["categories"])
    return (
        f"<entry><id>http://arxiv.org/abs/{paper['id']}v{paper['version']}</id>"
        f"<title>{escape(paper['title'])}</title><summary>{escape(paper['text'])}</summary>"
        f"<published>{paper['submitted']:%Y-%m-%dT%H:%M:%SZ}</published>{authors}{categories}</entry>"
    )


def format_feed(papers, total_count):
    entries = "".join(map(format_entry, papers))
    return (
        '<feed xmlns="http://www.w3.org/2005/Atom" xmlns:o="http://a9.com/-/spec/opensearch/1.1/">'
        f"<o:totalResults>{total_count}</o:totalResults>{entries}</feed>"
    ).encode()


class FakeClock:
    """A replacement for the `time` module, whose `sleep` advances `now` without blocking."""

    def __init__(self):
        self.set_date("2024-06-01")

    def set_date(self, iso_date):
        self.now = datetime.fromisoformat(iso_date).replace(tzinfo=UTC).timestamp()

    def time(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds


class MockArxivServer(ThreadingHTTPServer):
    """Serves `papers`, and records each request.

    Attributes
    ----------
    override_response : callable
        Called with the 1-based request number. A returned `Response` replaces the normal one.
    requests : list of dict
        The query parameters of each request.
    request_times : list of float
        The value of `clock` at each request.
    sent_ids : list of str
        The ids in the normal responses.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), RequestHandler)
        self.url = f"http://127.0.0.1:{self.server_port}/api/query"
        self.clock = FakeClock()
        self.papers = [make_paper(number) for number in range(1, 11)]
        self.reset_mock()

    def reset_mock(self):
        """Clear the recorded requests and `override_response`."""
        self.requests = []
        self.request_times = []
        self.sent_ids = []
        self.override_response = lambda request_number: None

    def set_persistent_response(self, response, first_request_number=1):
        """Send `response` for every request from `first_request_number` onward."""
        self.override_response = lambda request_number: response if request_number >= first_request_number else None

    def build_response(self, parameters):
        self.requests.append(parameters)
        self.request_times.append(self.clock.now)
        if response := self.override_response(len(self.requests)):
            return response
        start = int(parameters["start"])
        stop = start + int(parameters["max_results"])
        if "id_list" in parameters:
            matches = [paper for paper in self.papers if paper["id"] in parameters["id_list"].split(",")]
        elif stop > MAX_OFFSET:
            return Response(400)
        else:
            matches = self.search_papers(parameters)
        self.sent_ids += [paper["id"] for paper in matches[start:stop]]
        return Response(200, format_feed(matches[start:stop], len(matches)))

    def search_papers(self, parameters):
        category, first_minute, last_minute = QUERY_PATTERN.fullmatch(parameters["search_query"]).groups()
        matches = [
            paper
            for paper in self.papers
            if category in paper["categories"] and first_minute <= f"{paper['submitted']:%Y%m%d%H%M}" <= last_minute
        ]
        is_ascending = parameters["sortBy"] == "submittedDate" and parameters["sortOrder"] == "ascending"
        return sorted(matches, key=lambda paper: paper["submitted"], reverse=not is_ascending)


class RequestHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        parameters = dict(parse_qsl(urlsplit(self.path).query))
        response = self.server.build_response(parameters)
        if response.status is None:
            return
        self.send_response(response.status)
        headers = {"Content-Length": len(response.body)} | (response.headers or {})
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(response.body)

    def log_message(self, *_):
        pass


@pytest.fixture(name="arxiv")
def arxiv_fixture(monkeypatch, tmp_path):
    """A running `MockArxivServer`, with an empty cache and small pages. A request to another host fails the test."""
    original_send = requests.Session.send

    def send_to_loopback(session, request, **options):
        assert urlsplit(request.url).hostname == "127.0.0.1"
        return original_send(session, request, **options | {"proxies": {}})

    with MockArxivServer() as server:
        monkeypatch.setattr(requests.Session, "send", send_to_loopback)
        monkeypatch.setenv("TAXOGRAPH_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(client, "time", server.clock)
        monkeypatch.setattr(search, "time", server.clock)
        monkeypatch.setattr(search, "PAGE_SIZE", PAGE_SIZE)
        monkeypatch.setattr(search, "MAX_OFFSET", MAX_OFFSET)
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
        yield server
        server.shutdown()
