"""Download, checksum verification and parsing of the built-in datasets."""

import functools
import hashlib
import http.server
import json
import threading

import pytest

from taxograph import InputError, load_corpus
from taxograph.corpus import datasets


@pytest.mark.parametrize("name", datasets.BENCHMARK_FILES)
def test_benchmark_has_published_partition_sizes_and_class_count(real_data, name):
    expected = json.loads((real_data / "expected_counts.json").read_text())[name]
    corpus = load_corpus(name)
    assert corpus["split"].value_counts().to_dict() == {"train": expected["train"], "test": expected["test"]}
    assert corpus["label"].nunique() == expected["classes"]


def test_missing_or_modified_mirror_file_raises(tmp_path, monkeypatch):
    monkeypatch.setenv("TAXOGRAPH_MIRROR", str(tmp_path))
    with pytest.raises(InputError, match=r"is missing\. Save https://.* and set TAXOGRAPH_MIRROR"):
        load_corpus("llm-surveys")
    (tmp_path / "dcgsl").mkdir()
    (tmp_path / "dcgsl/survey_data1.csv").write_text("text\nmodified\n")
    with pytest.raises(InputError, match="SHA-256"):
        load_corpus("llm-surveys")


def test_download_is_verified_and_cached(tmp_path, monkeypatch):
    content = b"complete content"
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setitem(datasets.BASE_URLS, "local", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setitem(datasets.SHA256_CHECKSUMS, "local/file.csv", hashlib.sha256(content).hexdigest())
        with pytest.raises(InputError, match="TAXOGRAPH_MIRROR"):
            datasets.fetch_dataset_file("local/file.csv")
        (tmp_path / "file.csv").write_bytes(content[:3])
        with pytest.raises(InputError, match="failed or is incomplete"):
            datasets.fetch_dataset_file("local/file.csv")
        (tmp_path / "file.csv").write_bytes(content)
        datasets.fetch_dataset_file("local/file.csv")
        server.shutdown()
    assert datasets.fetch_dataset_file("local/file.csv").read_bytes() == content
