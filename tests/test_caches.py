"""Recovery of the caches from corrupt files and full disks, and the `cache` command."""

import hashlib
import resource
from contextlib import contextmanager

import numpy as np
import pytest
from click.testing import CliRunner

from taxograph.cli.main import main
from taxograph.features.embedding_cache import EmbeddingCache
from taxograph.models.llm.response_cache import find_missing_keys, get_responses
from taxograph.models.lm.checkpoints import Checkpoint
from taxograph.report.figures.figure_spec import FigureSpec
from taxograph.report.plotting.plot_type import PlotType

VECTORS = {f"text {index}": np.full(384, index + 1, np.float32) for index in range(100)}
RESPONSES = {text: hashlib.sha256(text.encode()).hexdigest() for text in map(str, range(400))}
FIGURE = FigureSpec("classes", "Title", "Caption", PlotType.BARS, {"counts": [("birds", 2)]})


@pytest.fixture(autouse=True)
def cache_root(tmp_path, monkeypatch):
    monkeypatch.setenv("TAXOGRAPH_CACHE", str(tmp_path))
    return tmp_path


@contextmanager
def limit_file_size(byte_count):
    """Make writes beyond `byte_count` fail, as on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (byte_count, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def truncate_file(path, size):
    path.write_bytes(path.read_bytes()[:size])


def store_responses(documents, store_response):
    for document in documents:
        store_response(document, RESPONSES[document])


@pytest.mark.parametrize("size", [50, 4096, 20_480, 50_000, -100])
def test_truncated_embedding_cache_is_rebuilt(cache_root, size):
    EmbeddingCache("key").put_vectors(VECTORS)
    truncate_file(*cache_root.glob("embeddings/*"), size)
    cache = EmbeddingCache("key")
    assert cache.get_vectors(VECTORS) == {}
    cache.put_vectors(VECTORS)
    np.testing.assert_equal(cache.get_vectors(VECTORS), VECTORS)


def test_full_disk_keeps_earlier_embeddings_and_checkpoints(caplog):
    cache = EmbeddingCache("key")
    cache.put_vectors({"first": VECTORS["text 0"]})
    checkpoint = Checkpoint("key")
    checkpoint.write_state({"epoch": 1})
    with limit_file_size(50_000):
        cache.put_vectors(VECTORS)
        checkpoint.write_state({"epoch": 2, "padding": "x" * 100_000})
    assert "not cached" in caplog.text
    assert list(EmbeddingCache("key").get_vectors(["first", *VECTORS])) == ["first"]
    assert checkpoint.read_state() == {"epoch": 1}


@pytest.mark.parametrize("size", [0, 2, 100, -10])
def test_truncated_checkpoint_is_discarded(size):
    checkpoint = Checkpoint("key")
    checkpoint.write_state({"epoch": 1})
    truncate_file(checkpoint.path, size)
    assert checkpoint.read_state() is None


def test_truncated_figure_is_rendered_again(cache_root):
    expected = FIGURE.to_svg()
    truncate_file(*cache_root.glob("figures/*"), 500)
    assert FIGURE.to_svg() == expected


@pytest.mark.parametrize(("size", "max_missing_count"), [(-100, 50), (-16_384, 100), (50, 400)])
def test_readable_responses_of_a_truncated_cache_are_recovered(cache_root, size, max_missing_count):
    documents = list(RESPONSES)
    get_responses(["context"], documents, store_responses)
    truncate_file(cache_root / "replies/cache.db", size)
    corrupt_content = (cache_root / "replies/cache.db").read_bytes()
    assert len(find_missing_keys(["context"], documents)) <= max_missing_count
    assert get_responses(["context"], documents, store_responses) == list(RESPONSES.values())
    assert [path.read_bytes() for path in cache_root.glob("replies/corrupt-*/cache.db")] == [corrupt_content]


def test_pruning_deletes_only_cache_files_and_replies_only_by_name(cache_root):
    EmbeddingCache("key").put_vectors(VECTORS)
    FIGURE.to_svg()
    get_responses(["context"], ["1"], store_responses)
    user_path = cache_root / "figures/custom.svg"
    user_path.write_text("custom")
    assert ["embeddings", "0.2"] in [line.split()[:2] for line in CliRunner().invoke(main, "cache").stdout.splitlines()]

    assert CliRunner().invoke(main, "cache --prune").exit_code == 0
    assert [*cache_root.glob("figures/*"), *cache_root.glob("embeddings/*")] == [user_path]
    assert not find_missing_keys(["context"], ["1"])
    assert CliRunner().invoke(main, "cache --prune replies").exit_code == 0
    assert find_missing_keys(["context"], ["1"])
