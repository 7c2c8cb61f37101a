"""Loading of pretrained models, including partially cached ones, from a mock of the Hugging Face hub."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import transformers
from huggingface_hub.utils import are_progress_bars_disabled
from synthetic_data import ROOT
from transformers.utils import logging as transformers_logging

from taxograph import InputError
from taxograph.features.pretrained import load_sentence_encoder, load_tokenizer, silence_transformers

REVISION = "0123456789" * 4
# For each model on the mock hub, the patterns of the files that are absent from the local cache.
UNCACHED_FILES = {
    "complete": (),
    "no-tokenizer": ("tokenizer*",),
    "no-modules": ("modules.json", "1_Pooling"),
    "no-pooling": ("1_Pooling",),
    "no-vocabulary": ("tokenizer*",),
}
# huggingface_hub reads its endpoint and cache directory on import, so the models are loaded in a subprocess.
LOAD_SCRIPT = f"""
import json
from taxograph.features.pretrained import load_sentence_encoder, load_tokenizer

results = {{"no-tokenizer": load_tokenizer("example/no-tokenizer").tokenize("wing sail")}}
for name in ("complete", "no-modules", "no-pooling", "no-vocabulary"):
    model = load_sentence_encoder("example/" + name, "{REVISION}", "cpu")
    assert model.tokenizer.tokenize("wing") == ["wing"]
    results[name] = model[1].get_config_dict()["pooling_mode"]
print(json.dumps(results))
"""


class MockHubHandler(BaseHTTPRequestHandler):
    """Serves `server.model_directory` under every model id, and records `server.requested_paths`."""

    def do_HEAD(self):
        self._send_headers()

    def do_GET(self):
        self.wfile.write(self._send_headers())

    def log_message(self, *_):
        pass

    def _send_headers(self):
        """Send the response headers, and return the response body."""
        self.server.requested_paths.append(self.path)
        revision_and_file = self.path.partition("/resolve/")[2]
        file_path = self.server.model_directory / revision_and_file.partition("/")[2]
        if file_path.is_file():
            body = file_path.read_bytes()
            self.send_response(200)
            self.send_header("ETag", f'"{hashlib.sha1(body).hexdigest()}"')
        else:
            body = b""
            self.send_response(404)
            self.send_header("X-Error-Code", "EntryNotFound")
        self.send_header("X-Repo-Commit", REVISION)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return body


@pytest.fixture(scope="module")
def mock_hub(tmp_path_factory):
    """A hub on the loopback interface whose model declares max pooling, unlike the default mean pooling."""
    [snapshot] = (ROOT / "tests/saved/hub/models--example--tiny-bert/snapshots").iterdir()
    model_directory = shutil.copytree(snapshot, tmp_path_factory.mktemp("hub") / "model")
    pooling = {"embedding_dimension": 32, "pooling_mode": "max"}
    (model_directory / "1_Pooling/config.json").write_text(json.dumps(pooling))
    with ThreadingHTTPServer(("127.0.0.1", 0), MockHubHandler) as server:
        server.model_directory = model_directory
        server.requested_paths = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def load_results(mock_hub, tmp_path_factory):
    """The output of `LOAD_SCRIPT`, run with a cache that lacks `UNCACHED_FILES`."""
    home_directory = tmp_path_factory.mktemp("huggingface")
    for name, patterns in UNCACHED_FILES.items():
        repository = home_directory / "hub" / f"models--example--{name}"
        snapshot = repository / "snapshots" / REVISION
        shutil.copytree(mock_hub.model_directory, snapshot, ignore=shutil.ignore_patterns(*patterns))
        (repository / "refs").mkdir()
        (repository / "refs/main").write_text(REVISION)
        # A download records the files that the model lacks. These are requested unless they are recorded.
        (repository / ".no_exist" / REVISION).mkdir(parents=True)
        for file_name in ("adapter_config.json", "config_sentence_transformers.json", "sentence_bert_config.json"):
            (repository / ".no_exist" / REVISION / file_name).touch()
    environment = os.environ | {
        "HF_ENDPOINT": f"http://127.0.0.1:{mock_hub.server_port}",
        "HF_HOME": str(home_directory),
        "HF_HUB_CACHE": str(home_directory / "hub"),
        "HF_HUB_OFFLINE": "0",
        "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1",
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "no_proxy": "127.0.0.1",
    }
    result = subprocess.run([sys.executable, "-c", LOAD_SCRIPT], env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_uncached_tokenizer_is_downloaded(load_results):
    assert load_results["no-tokenizer"] == ["wing", "sail"]


@pytest.mark.parametrize("model_name", ["no-pooling", "no-modules"])
def test_interrupted_download_with_weights_but_no_pooling_configuration_is_completed(load_results, model_name):
    assert load_results[model_name] == "max"


def test_interrupted_download_raises_input_error_if_the_hub_is_offline():
    # conftest.py sets HF_HUB_OFFLINE, and HF_HUB_CACHE to a temporary copy of tests/saved/hub.
    hub_cache = Path(os.environ["HF_HUB_CACHE"])
    repository = hub_cache / "models--example--interrupted"
    shutil.copytree(hub_cache / "models--example--tiny-bert", repository, ignore=shutil.ignore_patterns("1_Pooling"))
    revision = (repository / "refs/main").read_text()
    with pytest.raises(InputError, match="download was interrupted, run this again online"):
        load_sentence_encoder("example/interrupted", revision, "cpu")


def test_fully_cached_encoder_loads_without_requests(load_results, mock_hub):
    assert load_results["complete"] == "max"
    assert [path for path in mock_hub.requested_paths if "example/complete" in path] == []


@pytest.mark.parametrize("model_type", ["bert", "roberta", "t5", "albert", "xlnet", "llama", "deberta", "mpnet"])
def test_directory_without_tokenizer_files_is_rejected(model_type, tmp_path):
    transformers.AutoConfig.for_model(model_type).save_pretrained(tmp_path)
    with pytest.raises(InputError, match="could not be loaded"):
        load_tokenizer(str(tmp_path))


def get_logging_settings():
    return (
        transformers_logging.get_verbosity(),
        transformers_logging.is_progress_bar_enabled(),
        are_progress_bars_disabled(),
    )


def test_silence_transformers_restores_the_settings_after_an_exception():
    expected = get_logging_settings()
    with pytest.raises(RuntimeError), silence_transformers():
        assert get_logging_settings() == (transformers_logging.ERROR, False, True)
        raise RuntimeError
    assert get_logging_settings() == expected
