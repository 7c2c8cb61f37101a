"""Pagination, caching and retries of `fetch_papers`, against a mock server."""

import hashlib
import json
import random
import sqlite3
import threading
from contextlib import closing
from datetime import UTC, datetime
from itertools import pairwise

import pytest
from arxiv_server import Response, arxiv_fixture, format_feed, make_ids, make_paper  # noqa: F401

from taxograph.config.arxiv import ArxivConfig
from taxograph.corpus.arxiv import client, search
from taxograph.corpus.arxiv.fetch import fetch_papers
from taxograph.utils.exceptions import InputError

ALL_IDS = make_ids(*range(1, 11))
RETRYABLE_RESPONSES = {
    "service unavailable": Response(503),
    "too many requests": Response(429, b"Rate exceeded.", {"Retry-After": "soon"}),
    "throttling as not acceptable": Response(406),
    "HTML body": Response(200, b"<html><body>Down for maintenance</body></html>"),
    "empty page": Response(200, format_feed([], 10)),
    "empty result": Response(200, format_feed([], 0)),
    "truncated feed": Response(200, format_feed([make_paper(5), make_paper(6)], 10)[:-60]),
    "truncated body": Response(200, b"<feed", {"Content-Length": 999}),
    "closed connection": Response(None),
    "entry without a title": Response(200, format_feed([make_paper(5, title="")], 10)),
}


def fetch_corpus(arxiv, **settings):
    if "ids" not in settings:
        settings = {"query": "cat:cs.CL", "until": "2024-03-01"} | settings
    return fetch_papers(ArxivConfig(url=arxiv.url, **settings))


def fetch_ids(arxiv, **settings):
    return fetch_corpus(arxiv, **settings)["id"].tolist()


def compute_request_intervals(arxiv):
    return [later - earlier for earlier, later in pairwise(arxiv.request_times)]


def read_recorded_response(real_data, file_stem, status=200):
    return Response(status, (real_data / f"arxiv_api/{file_stem}.xml").read_bytes())


def test_rate_limit_applies_across_pages_and_runs(arxiv):
    assert fetch_ids(arxiv) == ALL_IDS
    assert [request["start"] for request in arxiv.requests] == ["0", "4", "8"]
    fetch_ids(arxiv, ids=make_ids(1))
    assert compute_request_intervals(arxiv) == [3, 3, 3]


def test_result_beyond_max_offset_is_divided_by_date(arxiv):
    arxiv.papers = [make_paper(number, day=1 + number // 3) for number in range(1, 41)]
    assert fetch_ids(arxiv) == make_ids(*range(1, 41))


def test_result_beyond_max_offset_within_one_minute_raises(arxiv):
    arxiv.papers = [make_paper(number, day=1) for number in range(1, 41)]
    with pytest.raises(InputError, match="shorter date ranges"):
        fetch_ids(arxiv)


def test_changing_until_requests_only_uncached_papers(arxiv):
    first_corpus = fetch_corpus(arxiv, until="2024-01-06")
    assert first_corpus["id"].tolist() == ALL_IDS[:6]
    arxiv.reset_mock()
    assert fetch_ids(arxiv) == ALL_IDS
    assert arxiv.sent_ids == ALL_IDS[6:]
    arxiv.reset_mock()
    assert fetch_corpus(arxiv, until="2024-01-06").equals(first_corpus)
    assert fetch_ids(arxiv) == ALL_IDS
    assert not arxiv.requests


@pytest.mark.parametrize("until", ["2024-01-10", "2030-01-01", None])
def test_dates_within_recheck_days_are_requested_again(arxiv, until, caplog):
    arxiv.clock.set_date("2024-01-20")
    fetch_ids(arxiv, until=until)
    assert "may still announce" in caplog.text
    arxiv.reset_mock()
    arxiv.papers[8] = make_paper(9, version=2, text="Reworded.")
    arxiv.papers.append(make_paper(11, day=7))
    corpus = fetch_corpus(arxiv, until=until).set_index("id")
    assert sorted(corpus.index) == make_ids(*range(1, 12))
    assert sorted(arxiv.sent_ids) == make_ids(*range(6, 12))
    assert corpus.loc["2401.00009", "text"] == "Abstract 9."


def test_cache_is_keyed_by_query_and_endpoint(arxiv):
    arxiv.papers.append(make_paper(11, categories=["cs.AI"]))
    fetch_ids(arxiv)
    assert fetch_ids(arxiv, query="cat:cs.AI") == make_ids(11)
    arxiv.url += "2"
    arxiv.papers = [make_paper(12)]
    assert fetch_ids(arxiv) == make_ids(12)


def test_cache_in_the_schema_of_543ea46_is_read_without_requests(arxiv, tmp_path):
    submitted = datetime(2024, 1, 1, tzinfo=UTC).timestamp()
    record = {"id": "2401.00001", "title": "T", "text": "A", "authors": [], "categories": [], "submitted": submitted}
    cache_path = tmp_path / "cache/arxiv" / f"{hashlib.sha256(arxiv.url.encode()).hexdigest()[:16]}.sqlite"
    cache_path.parent.mkdir(parents=True)
    with closing(sqlite3.connect(cache_path)) as connection, connection:
        connection.execute("CREATE TABLE papers (query TEXT, id TEXT, submitted REAL, record TEXT)")
        connection.execute("CREATE TABLE bookmarks (query TEXT PRIMARY KEY, settled REAL, reached REAL, began REAL)")
        connection.execute(
            "INSERT INTO papers VALUES ('cat:cs.CL', '2401.00001', ?, ?)", [submitted, json.dumps(record)]
        )
        connection.execute("INSERT INTO bookmarks VALUES ('cat:cs.CL', ?, ?, 0)", [arxiv.clock.now] * 2)
    assert fetch_corpus(arxiv)[["id", "title", "date"]].to_numpy().tolist() == [["2401.00001", "T", "2024-01-01"]]
    assert not arxiv.requests


@pytest.mark.parametrize("request_number", [1, 2])
@pytest.mark.parametrize("failure", RETRYABLE_RESPONSES)
def test_transient_failure_is_retried(arxiv, failure, request_number):
    arxiv.override_response = {request_number: RETRYABLE_RESPONSES[failure]}.get
    assert fetch_ids(arxiv) == ALL_IDS


@pytest.mark.parametrize("today", ["2024-01-11", "2024-06-01"])
@pytest.mark.parametrize("failure", RETRYABLE_RESPONSES)
def test_persistent_failure_raises_and_next_run_resumes(arxiv, failure, today):
    arxiv.clock.set_date(today)
    arxiv.set_persistent_response(RETRYABLE_RESPONSES[failure], first_request_number=2)
    with pytest.raises(InputError, match="returned an incomplete result"):
        fetch_ids(arxiv)
    assert compute_request_intervals(arxiv) == [3, 3, 6, 12, 24, 48]
    arxiv.reset_mock()
    assert fetch_ids(arxiv) == ALL_IDS
    assert arxiv.sent_ids == ALL_IDS[3:]


def test_expired_cursor_restarts_at_the_last_complete_date(arxiv):
    arxiv.clock.set_date("2024-01-11")
    arxiv.set_persistent_response(Response(503), first_request_number=2)
    with pytest.raises(InputError):
        fetch_ids(arxiv)
    arxiv.reset_mock()
    arxiv.clock.set_date("2024-06-01")
    arxiv.papers.append(make_paper(11, day=2))
    assert sorted(fetch_ids(arxiv)) == make_ids(*range(1, 12))


def test_read_timeout_is_retried(arxiv, monkeypatch):
    monkeypatch.setattr(client, "READ_TIMEOUT_SECONDS", 0.5)
    retry_received = threading.Event()

    def block_first_request(request_number):
        if request_number > 1:
            retry_received.set()
            return None
        retry_received.wait(30)
        return Response(None)

    arxiv.override_response = block_first_request
    assert fetch_ids(arxiv) == ALL_IDS
    assert arxiv.requests[0] == arxiv.requests[1]


def test_retry_after_header_is_applied_up_to_max_retry_duration(arxiv):
    arxiv.override_response = {
        1: Response(429, headers={"Retry-After": 120}),
        3: Response(429, headers={"Retry-After": 7200}),
    }.get
    with pytest.raises(InputError, match="status 429"):
        fetch_ids(arxiv)
    assert compute_request_intervals(arxiv) == [120, 3]


@pytest.mark.parametrize("status", [400, 403, 404])
def test_client_error_is_not_retried(arxiv, status):
    arxiv.set_persistent_response(Response(status, b"No."))
    with pytest.raises(InputError, match=f"status {status}"):
        fetch_ids(arxiv)
    assert len(arxiv.requests) == 1


@pytest.mark.parametrize(
    "modify_papers",
    [lambda papers: papers.append(make_paper(11, day=1)), lambda papers: papers.pop(0)],
    ids=["insertion", "deletion"],
)
def test_result_modified_between_pages_skips_no_paper(arxiv, modify_papers):
    def modify_before_second_page(request_number):
        if request_number == 2:
            modify_papers(arxiv.papers)

    arxiv.override_response = modify_before_second_page
    assert set(fetch_ids(arxiv)) >= {paper["id"] for paper in arxiv.papers}


def test_repeated_page_raises(arxiv):
    arxiv.set_persistent_response(Response(200, format_feed(arxiv.papers[:4], 10)))
    with pytest.raises(InputError, match="changed repeatedly between pages"):
        fetch_ids(arxiv)


def test_empty_result_is_not_cached(arxiv):
    arxiv.set_persistent_response(RETRYABLE_RESPONSES["empty result"])
    with pytest.raises(InputError, match="no matching papers"):
        fetch_ids(arxiv)
    arxiv.reset_mock()
    assert fetch_ids(arxiv) == ALL_IDS


def test_max_papers_is_checked_after_the_first_page(arxiv):
    with pytest.raises(InputError, match=r"10 papers.*arxiv\.max_papers"):
        fetch_ids(arxiv, max_papers=9)
    assert len(arxiv.requests) == 1
    assert fetch_ids(arxiv, max_papers=10) == ALL_IDS


@pytest.mark.parametrize("seed", range(5))
def test_random_sequence_of_dates_and_failures_returns_all_announced_papers(arxiv, seed):
    rng = random.Random(seed)
    all_papers = [make_paper(number, day=rng.randint(1, 50)) for number in range(2, 40)] + [make_paper(1)]
    announcement_times = {
        paper["id"]: paper["submitted"].timestamp() + rng.randint(0, 13) * search.SECONDS_PER_DAY
        for paper in all_papers
    }

    def sample_failure(request_number):
        return rng.choice(list(RETRYABLE_RESPONSES.values())) if rng.random() < 0.2 else None

    arxiv.override_response = sample_failure
    arxiv.clock.set_date("2024-01-16")
    for _ in range(8):
        arxiv.clock.sleep(rng.randint(1, 9) * search.SECONDS_PER_DAY)
        arxiv.papers = [paper for paper in all_papers if announcement_times[paper["id"]] < arxiv.clock.now]
        until = rng.choice(all_papers)["submitted"].date()
        expected_ids = [paper["id"] for paper in arxiv.papers if paper["submitted"].date() <= until]
        assert sorted(fetch_ids(arxiv, until=until)) == sorted(expected_ids)


def test_ids_are_cached_and_unknown_ids_are_logged(arxiv, caplog):
    assert fetch_ids(arxiv, ids=["2401.00002v3", "arXiv:2401.00001", "2401.00077"]) == make_ids(1, 2)
    assert "no record of 1 of the 3 ids: 2401.00077" in caplog.text
    arxiv.reset_mock()
    assert fetch_ids(arxiv, ids=make_ids(2, 3, 9), until="2024-01-03") == make_ids(2, 3)
    assert arxiv.sent_ids == make_ids(3, 9)
    assert "after 2024-01-03: 2401.00009" in caplog.text


def test_ids_missing_from_partial_or_empty_responses_are_requested_again(arxiv):
    arxiv.papers = [make_paper(number, day=1) for number in range(1, 251)]
    arxiv.override_response = {
        1: Response(200, format_feed(arxiv.papers[:7], 100)),
        3: RETRYABLE_RESPONSES["empty result"],
    }.get
    requested_ids = make_ids(*range(1, 251))
    assert fetch_ids(arxiv, ids=requested_ids) == requested_ids


def test_response_without_requested_ids_raises(arxiv):
    arxiv.set_persistent_response(Response(200, format_feed([make_paper(2)], 1)))
    with pytest.raises(InputError, match="none of the requested ids"):
        fetch_ids(arxiv, ids=make_ids(1))


def test_query_and_ids_return_their_union(arxiv):
    arxiv.papers.append(make_paper(11, categories=["cs.AI"]))
    assert fetch_ids(arxiv, query="cat:cs.AI", ids=make_ids(1, 11)) == make_ids(1, 11)


def test_category_aliases_are_resolved_and_other_schemes_are_dropped(arxiv):
    terms = ["cs.IT", "math.IT", "I.2.6", "68T50, 68T07", "stat.TH", "cond-mat.str-el"]
    arxiv.papers = [make_paper(1, categories=terms)]
    assert fetch_corpus(arxiv, ids=make_ids(1))["categories"][0] == ["cs.IT", "math.ST", "cond-mat.str-el"]


@pytest.mark.parametrize("size", [100, 5000, -50])
def test_truncated_cache_is_fetched_again(arxiv, tmp_path, size):
    fetch_ids(arxiv)
    [cache_path] = tmp_path.glob("cache/arxiv/*.sqlite")
    cache_path.write_bytes(cache_path.read_bytes()[:size])
    assert fetch_ids(arxiv) == ALL_IDS


def test_underscores_in_author_names_are_sent_as_phrases(arxiv):
    with pytest.raises(InputError, match="no matching papers"):
        fetch_ids(arxiv, query='au:del_maestro AND (au:"de_la_cruz" OR au:li) AND ti:"au:a_b" AND abs:c_d')
    expected = '(au:"del maestro" AND (au:"de la cruz" OR au:li) AND ti:"au:a_b" AND abs:c_d) AND submittedDate'
    assert arxiv.requests[0]["search_query"].startswith(expected)


@pytest.mark.parametrize(
    ("file_stem", "arxiv_id", "date", "first_author", "categories"),
    [
        ("single", "1605.08386", "2016-05-26", "Caprice Stanley", ["math.CO", "math.ST"]),
        ("old_id_quant_ph", "quant-ph/0201082", "2002-01-18", "Stephen Blaha", ["quant-ph", "cs.PL"]),
        (
            "legacy_2016_layout",
            "cond-mat/0603029",
            "2006-03-02",
            "Adrian Del Maestro",
            ["cond-mat.str-el", "cond-mat.supr-con"],
        ),
    ],
)
def test_recorded_entries_are_parsed(arxiv, real_data, file_stem, arxiv_id, date, first_author, categories):
    arxiv.set_persistent_response(read_recorded_response(real_data, file_stem))
    [row] = fetch_corpus(arxiv, ids=[arxiv_id]).to_dict("records")
    assert row["id"] == arxiv_id
    assert row["date"] == date
    assert row["authors"][0] == first_author
    assert row["categories"] == categories
    assert row["text"]
    assert "\n" not in row["title"] + row["text"]


def test_recorded_response_with_a_missing_id_is_logged(arxiv, real_data, caplog):
    arxiv.override_response = lambda request_number: read_recorded_response(
        real_data, "two_ids_one_missing" if request_number == 1 else "empty"
    )
    assert fetch_ids(arxiv, ids=["0808.05394", "1707.08567"]) == ["1707.08567"]
    assert "0808.05394" in caplog.text


def test_recorded_error_feed_raises_with_its_message(arxiv, real_data):
    arxiv.set_persistent_response(read_recorded_response(real_data, "error_400", status=400))
    with pytest.raises(InputError, match="incorrect id format for abc"):
        fetch_ids(arxiv)


def test_recorded_pages_are_concatenated(arxiv, real_data, monkeypatch):
    monkeypatch.setattr(search, "MAX_OFFSET", 10_000)
    pages = {number: read_recorded_response(real_data, f"page{number}") for number in (1, 2)}
    arxiv.set_persistent_response(pages[1])
    with pytest.raises(InputError, match="214,881 papers"):
        fetch_ids(arxiv)
    arxiv.reset_mock()
    responses = {number: Response(200, page.body.replace(b">214881<", b">20<")) for number, page in pages.items()}
    arxiv.override_response = responses.get
    actual_ids = fetch_ids(arxiv, until="2025-12-31")
    assert len(actual_ids) == 20
    assert actual_ids[0] == "1202.4527"
    assert actual_ids[-1] == "2503.05378"
