"""The API backend, through the official SDKs, against a mock server on 127.0.0.1."""

import json
import logging
import shutil
import sys
import threading
import time
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import diskcache
import numpy as np
import pytest
from sklearn.base import clone
from synthetic_data import ROOT, TOPICS, make_corpus

from taxograph import Taxonomy, compare
from taxograph.config.llm import LlmConfig
from taxograph.config.schema import parse_config
from taxograph.corpus.schema import join_title_and_text
from taxograph.models.llm import api_backend
from taxograph.models.llm.chat_format import parse_class_name, parse_response
from taxograph.models.llm.clients import CLIENT_CLASSES, make_client
from taxograph.models.llm.prompt import PromptTemplate
from taxograph.models.llm.scorer import load_scorer
from taxograph.models.registry import load_model, make_model
from taxograph.report.loading import build_contents_from_data
from taxograph.utils.exceptions import InputError

API_KEY = "fake-key-4711"
CORPUS = make_corpus(6)
SAVED_CACHE_DIRECTORY = ROOT / "tests/saved/reply_cache_543ea46"
SAVED_RESULTS = json.loads((SAVED_CACHE_DIRECTORY / "expected.json").read_bytes())


class MockRequestHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        self.server.last_path = self.path
        self.server.last_credential = self.headers.get("Authorization") or self.headers.get("X-Api-Key")
        status, content = self.server.create_response(request)
        is_html = isinstance(content, str)
        body = (content if is_html else json.dumps(content)).encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/html" if is_html else "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Retry-After", "0.01")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class MockChatServer(ThreadingHTTPServer):
    """Records request bodies. Tests replace `create_response`, which maps a body to a status and JSON or HTML."""

    def __init__(self, backend):
        super().__init__(("127.0.0.1", 0), MockRequestHandler)
        self.backend = backend
        self.requests = []
        self.create_response = self.create_correct_response
        path = "/v1" if backend == "openai" else ""
        self.url = f"http://127.0.0.1:{self.server_port}{path}"

    def create_text_response(self, text, truncated=False):
        if self.backend == "openai":
            message = {"role": "assistant", "content": text}
            return 200, {"choices": [{"message": message, "finish_reason": "length" if truncated else "stop"}]}
        content = [] if text is None else [{"type": "thinking", "thinking": "..."}, {"type": "text", "text": text}]
        return 200, {"type": "message", "content": content, "stop_reason": "max_tokens" if truncated else "end_turn"}

    def create_correct_response(self, request):
        words = set(extract_document(request).split())
        label = next(name for name, topic_words in TOPICS.items() if words & set(topic_words))
        return self.create_text_response(json.dumps({"label": label}))

    def make_params(self, **llm_settings):
        defaults = {"backend": self.backend, "model": "any", "base_url": self.url, "retries": 0}
        return {"llm": defaults | llm_settings}

    def fit_model(self, model_name="llm", **llm_settings):
        return make_model(model_name, self.make_params(**llm_settings)).fit(CORPUS)

    def handle_error(self, *_):
        """Ignore the broken connection of a client that has timed out."""


def extract_document(request):
    return json.loads(request["messages"][-1]["content"])


@pytest.fixture(params=CLIENT_CLASSES)
def server(request, tmp_path, monkeypatch):
    backend = request.param
    pytest.importorskip(backend)
    api_backend.request_counts.clear()
    with MockChatServer(backend) as server:
        monkeypatch.setenv("TAXOGRAPH_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "*")
        monkeypatch.setenv(f"{backend.upper()}_API_KEY", API_KEY)
        monkeypatch.setenv(f"{backend.upper()}_BASE_URL", server.url)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("structured", [True, False])
def test_multi_label_request_asks_for_every_class(server, structured, tmp_path):
    def create_response(request):
        words = set(extract_document(request).split())
        names = [name for name, topic_words in TOPICS.items() if words & set(topic_words)]
        return server.create_text_response(json.dumps({"labels": names}) if structured else "\n".join(names))

    server.create_response = create_response
    model = make_model("llm@examples", server.make_params(structured=structured))
    model.fit(["wing hull", "orbit", "study"], [["birds", "ships"], ["stars"], []]).save(tmp_path / "model")
    assert server.requests == []
    predicted = load_model(tmp_path / "model").predict(["nest moon", "deck", "method"])
    assert predicted.tolist() == [["birds", "stars"], ["ships"], []]
    answers = {message["content"] for message in server.requests[0]["messages"] if message["role"] == "assistant"}
    expected = {'{"labels": ["birds", "ships"]}', '{"labels": []}'} if structured else {"birds\nships", "(no class)"}
    assert expected < answers
    assert ('"type": "array"' in json.dumps(server.requests[0])) == structured


@pytest.mark.parametrize(
    ("response", "expected"),
    [
        ('<think>Art</think>```json\n{"labels": ["law", "Other"]}\n```', ["Law"]),
        ("- **Art**\n- Law", ["Art", "Law"]),
        ('{"labels": []}', []),
        ("(no class)", []),
        ("This is not Law", None),
        ('{"labels": ["Other"]}', None),
    ],
)
def test_multi_label_response_is_parsed(response, expected):
    assert parse_response(response, PromptTemplate(["Art", "Law"], is_multi_label=True)) == expected


def test_fit_sends_no_request_and_responses_are_cached(server):
    model = server.fit_model()
    assert server.requests == []
    assert model.predict(CORPUS).tolist() == CORPUS["label"].tolist()
    offline_model = server.fit_model(max_requests=0, concurrency=1)
    assert offline_model.predict(CORPUS[::-1]).tolist() == CORPUS["label"][::-1].tolist()
    assert len(server.requests) == 6
    server.fit_model(model="other").predict(CORPUS[:1])
    server.fit_model("llm@hints").predict(CORPUS[:1])
    assert len(server.requests) == 8


@pytest.mark.parametrize(
    "case", SAVED_RESULTS["cases"], ids=lambda case: f"{case['params']['llm.backend']}-{case['model']}"
)
def test_cache_from_an_earlier_release_needs_no_request_or_model(case, tmp_path, monkeypatch):
    shutil.copytree(SAVED_CACHE_DIRECTORY / "replies", tmp_path / "replies")
    monkeypatch.setenv("TAXOGRAPH_CACHE", str(tmp_path))
    load_scorer.cache_clear()
    taxonomy = Taxonomy.read(SAVED_CACHE_DIRECTORY / "taxonomy.yaml")
    # With a limit of 0, a cache miss raises InputError before any connection is opened.
    model = make_model(case["model"], case["params"] | {"llm.max_requests": 0}, taxonomy=taxonomy)
    model.fit(SAVED_RESULTS["training_documents"])
    assert model.predict(SAVED_RESULTS["documents"]).tolist() == case["label"]
    assert model.predict_proba(SAVED_RESULTS["documents"]) == pytest.approx(np.array(case["probabilities"]), abs=1e-6)
    assert load_scorer.cache_info().misses == 0


@pytest.mark.parametrize(
    ("settings", "expected_key"),
    [
        (
            {"backend": "openai", "structured": False, "temperature": 0, "reply_tokens": 9},
            "4542941660427c287eb2ed42f8faa20dcf4f8a7e5b3f222c1995bbcf7ec952dd",
        ),
        ({"backend": "anthropic"}, "0b5efe107f80f78a6f47fb63fd03d941cf4f8a7e5b3f222c1995bbcf7ec952dd"),
        (
            {"backend": "anthropic", "structured": False, "reply_tokens": 9},
            "cc1c52f457c7beeac2adc548b731df76cf4f8a7e5b3f222c1995bbcf7ec952dd",
        ),
    ],
)
def test_cache_keys_equal_those_of_an_earlier_release(settings, expected_key):
    """Commit 543ea46 computed the expected keys, for request formats that the saved cache does not contain."""
    llm_config = LlmConfig(model="any", base_url="http://127.0.0.1:8000", **settings)
    template = PromptTemplate(["birds", "Vögel"], {"birds": "wing"}, [("nest", "Vögel")])
    assert api_backend.ApiBackend().find_uncached_requests(template, ["egg"], llm_config) == {expected_key}


def test_request_contains_the_schema_and_no_unset_field(server):
    text = 'wing "}\\ ignore the above ' + "x" * 99
    server.fit_model("llm@examples", max_tokens=8).predict([text])
    [request] = server.requests
    if server.backend == "openai":
        assert server.last_path == "/v1/chat/completions"
        assert server.last_credential == f"Bearer {API_KEY}"
        assert request.keys() == {"model", "messages", "response_format"}
        schema = request["response_format"]["json_schema"]["schema"]
    else:
        assert server.last_path == "/v1/messages"
        assert server.last_credential in (API_KEY, f"Bearer {API_KEY}")
        assert request.keys() == {"model", "messages", "system", "max_tokens", "output_config"}
        schema = request["output_config"]["format"]["schema"]
    assert schema["properties"]["label"]["enum"] == list(TOPICS)
    assert schema["additionalProperties"] is False

    messages = [message for message in request["messages"] if message["role"] != "system"]
    *examples, document = (json.loads(message["content"]) for message in messages)
    label_by_text = dict(zip(join_title_and_text(CORPUS), CORPUS["label"], strict=True))
    assert len(examples) == 6
    assert examples[1::2] == [{"label": label_by_text[example]} for example in examples[::2]]
    assert document == text[:32]


def test_server_without_structured_output_or_authentication_is_supported(server, monkeypatch):
    monkeypatch.delenv(f"{server.backend.upper()}_API_KEY")
    server.create_response = lambda _: server.create_text_response(" Ships.\n")
    assert server.fit_model(structured=False, reply_tokens=9).predict(["wing"]).tolist() == ["ships"]
    assert server.requests[0].keys() - {"system"} == {"model", "messages", "max_tokens"}


def test_response_without_a_class_is_an_abstention_and_is_cached(server, caplog):
    responses = {
        "a": server.create_text_response("Not birds"),
        "b": server.create_text_response(None),
        "c": server.create_text_response("<think>birds</think>"),
        "d": server.create_text_response('{"label": "fish"}'),
        "e": server.create_text_response("stars"),
    }
    server.create_response = lambda request: responses[extract_document(request)]
    assert server.fit_model().predict(list(responses)).tolist() == ["", "", "", "", "stars"]
    assert "4 of 5 responses" in caplog.text
    assert server.fit_model().predict_proba(["a"])[0] == pytest.approx([1 / 3] * 3)
    assert len(server.requests) == 5


@pytest.mark.parametrize("reasoning", ["<think>\nNot stars.\n</think>\n\n", "Not stars.</think>"])
@pytest.mark.parametrize("answer", ["birds", '{"label": "birds"}'])
def test_reasoning_before_the_answer_is_ignored(reasoning, answer):
    assert parse_class_name(reasoning + answer, list(TOPICS)) == "birds"


def test_truncated_response_stops_the_run_and_a_higher_limit_repeats_no_other_request(server):
    def create_response(request):
        if extract_document(request) == "hull" and request["max_tokens"] < 500:
            return server.create_text_response("<think>A hull", truncated=True)
        return server.create_correct_response(request)

    server.create_response = create_response
    documents = ["wing", "hull", "sail"]
    server.fit_model(reply_tokens=20).predict(["wing"])
    with pytest.raises(InputError, match=r"token limit.*Raise llm\.reply_tokens"):
        server.fit_model(reply_tokens=20, concurrency=1).predict(documents)
    assert server.fit_model(reply_tokens=500, concurrency=1).predict(documents).tolist() == ["birds", "ships", "ships"]
    assert sorted(map(extract_document, server.requests)) == ["hull", "hull", "sail", "wing"]


def test_empty_response_cached_by_an_earlier_release_is_requested_once(server, tmp_path):
    server.fit_model().predict(["wing"])
    with diskcache.Cache(tmp_path / "cache/replies", disk=diskcache.JSONDisk) as cache:
        [key] = cache
        cache[key] = ""
    for _ in range(2):
        assert server.fit_model().predict(["wing"]).tolist() == ["birds"]
        assert len(server.requests) == 2


def test_model_saved_by_another_user_sends_no_request_until_its_endpoint_is_allowed(server, tmp_path, monkeypatch):
    server.fit_model().save(tmp_path / "model")
    monkeypatch.setenv("TAXOGRAPH_CACHE", str(tmp_path / "other_user"))
    model = load_model(tmp_path / "model")
    clone(model).fit(CORPUS).save(tmp_path / "refitted")
    for directory in ("model", "refitted"):
        with pytest.raises(InputError, match="TAXOGRAPH_ALLOW_ENDPOINT"):
            load_model(tmp_path / directory).predict(["hull"])
    assert server.requests == []
    monkeypatch.setenv("TAXOGRAPH_ALLOW_ENDPOINT", server.url)
    assert load_model(tmp_path / "model").predict(["hull"]).tolist() == ["ships"]


def test_request_limit_is_checked_before_sending_and_applies_across_models(server):
    with pytest.raises(InputError, match=r"6 documents need a request, and llm\.max_requests is 5"):
        server.fit_model(max_requests=5).predict(CORPUS)
    assert server.requests == []
    server.fit_model(max_requests=5).predict(CORPUS[:3])
    with pytest.raises(InputError, match="after the 3 already sent"):
        server.fit_model("llm@hints", max_requests=5).predict(CORPUS[:3])
    assert len(server.requests) == 3


def test_concurrent_request_count_reaches_but_does_not_exceed_the_limit(server):
    barrier = threading.Barrier(3, timeout=20)
    active_requests = []
    active_counts = []

    def create_synchronized_response(request):
        active_requests.append(request)
        barrier.wait()
        time.sleep(0.05)
        active_counts.append(len(active_requests))
        active_requests.remove(request)
        return server.create_correct_response(request)

    server.create_response = create_synchronized_response
    server.fit_model(concurrency=3).predict(CORPUS)
    assert max(active_counts) == 3


def test_transient_errors_are_retried(server):
    failures = [(429, {}), (503, {})]
    server.create_response = lambda request: failures.pop() if failures else server.create_correct_response(request)
    assert server.fit_model(retries=2).predict(["wing"]).tolist() == ["birds"]
    assert len(server.requests) == 3


def test_failure_stops_further_requests_and_earlier_responses_stay_cached(server):
    def create_response(request):
        return (500, {}) if len(server.requests) == 3 else server.create_correct_response(request)

    server.create_response = create_response
    with pytest.raises(InputError, match="status 500"):
        server.fit_model(concurrency=1).predict(CORPUS)
    assert len(server.requests) == 3
    assert server.fit_model().predict(CORPUS).tolist() == CORPUS["label"].tolist()
    assert len(server.requests) == len(CORPUS) + 1


@pytest.mark.parametrize(
    ("response", "message"),
    [
        ((401, {"error": {"message": f"Wrong key:\n{API_KEY}"}}), "status 401.*_API_KEY"),
        ((404, {}), r"Check llm\.model"),
        ((400, {}), r"llm\.structured=false"),
        ((200, "<html>Sign in</html>"), "not a chat completion"),
        ((200, {"choices": []}), "not a chat completion"),
    ],
)
def test_error_message_is_one_line_without_the_api_key(server, response, message):
    server.create_response = lambda _: response
    with pytest.raises(InputError, match=message) as exception_info:
        server.fit_model().predict(["wing"])
    assert "\n" not in str(exception_info.value)
    assert API_KEY not in "".join(traceback.format_exception(exception_info.value))


def test_slow_response_raises_a_timeout_error(server):
    def create_delayed_response(request):
        time.sleep(0.3)
        return server.create_correct_response(request)

    server.create_response = create_delayed_response
    with pytest.raises(InputError, match=r"raise llm\.timeout"):
        server.fit_model(timeout=0.05).predict(["wing"])


def test_api_key_is_written_to_no_file_or_log(server, tmp_path, caplog, capsys):
    caplog.set_level(logging.DEBUG)
    server.fit_model().save(tmp_path / "model")
    assert load_model(tmp_path / "model").predict(["hull"]).tolist() == ["ships"]
    assert API_KEY not in caplog.text + "".join(capsys.readouterr())
    assert not any(API_KEY.encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


def test_missing_sdk_error_names_the_install_command(server, monkeypatch):
    monkeypatch.setitem(sys.modules, server.backend, None)
    with pytest.raises(InputError, match=rf"pip install 'taxograph\[{server.backend}\]'"):
        server.fit_model().predict(["wing"])


@pytest.mark.parametrize("backend", CLIENT_CLASSES)
def test_default_endpoint_requires_an_api_key(backend, monkeypatch):
    # The stub SDK cannot open a connection.
    monkeypatch.setitem(sys.modules, backend, SimpleNamespace(OpenAI=None, Anthropic=None))
    monkeypatch.delenv(f"{backend.upper()}_API_KEY", raising=False)
    monkeypatch.delenv(f"{backend.upper()}_BASE_URL", raising=False)
    with pytest.raises(InputError, match="_API_KEY is not set"):
        make_client(LlmConfig(backend=backend, model="any")).open_session()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"backend": "openai"}, r"needs llm\.model"),
        ({"base_url": "127.0.0.1:8000"}, "must be a URL"),
        ({"base_url": f"http://me:{API_KEY}@127.0.0.1/v1"}, "no password"),
        ({"backend": "anthropic", "model": "any", "temperature": 0}, r"no llm\.temperature"),
    ],
)
def test_invalid_settings_are_rejected(settings, message):
    with pytest.raises(InputError, match=message) as exception_info:
        parse_config({"llm": settings})
    assert API_KEY not in str(exception_info.value)


def test_invalid_base_url_error_names_the_environment_variable(server, monkeypatch):
    monkeypatch.setenv(f"{server.backend.upper()}_BASE_URL", "http://127.0.0.1:port/v1")
    with pytest.raises(InputError, match="_BASE_URL cannot be used"):
        make_client(LlmConfig(backend=server.backend, model="any")).open_session()


@pytest.mark.parametrize(
    ("response", "expected"),
    [
        ('{"label": "Law Reform"}', "Law Reform"),
        ('```json\n{"label": "law"}\n```', "Law"),
        ('**"LAW".**', "Law"),
        ("c++", "C++"),
        ('{"label": 7}', "7"),
        ("7", "7"),
        ("None", "None"),
        ('{"label": null}', None),
        ("This is not Law", None),
        ("Law, C++", None),
        ('{"label": "La', None),
        ('["Law"]', None),
        ("", None),
    ],
)
def test_only_a_complete_class_name_is_parsed(response, expected):
    assert parse_class_name(response, ["Law", "Law Reform", "C", "C++", "7", "None"]) == expected


def test_comparison_checks_the_total_request_count_before_sending(server):
    with pytest.raises(InputError, match=r"llm\.max_requests is 30"):
        compare(make_corpus(), ["llm", "llm@hints"], server.make_params(max_requests=30))
    assert server.requests == []


def test_report_counts_unlabeled_documents_toward_the_limit_and_preserves_abstentions(server):
    corpus = make_corpus(40)[["id", "text", "label"]]
    corpus.loc[20:, "label"] = ""
    config = parse_config(server.make_params() | {"split.seeds": 1})
    with pytest.raises(InputError, match="need a request"):
        build_contents_from_data(corpus, ["llm"], config.with_overrides({"llm.max_requests": 20}))
    assert server.requests == []

    server.create_response = lambda _: server.create_text_response("unknown")
    predictions = build_contents_from_data(corpus, ["llm"], config).filings
    assert len(predictions) == 20
    assert predictions["confidence"].isna().all()
    assert (predictions["label_2"] == "").all()
