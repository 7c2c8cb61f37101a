"""The sentence encoder and its cache."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import StaticEmbedding
from synthetic_data import make_corpus
from tiny_llm import build_tiny_tokenizer
from transformers import AutoTokenizer, BertJapaneseTokenizer

from taxograph import InputError
from taxograph.config.schema import parse_config
from taxograph.features.batching import BATCH_LIMITS
from taxograph.features.embedding_cache import EmbeddingCache
from taxograph.features.encoder import Encoder, _load_model

TEXTS = make_corpus(20)["text"].tolist()


def make_encoder(model_directory, **settings):
    config = parse_config({"features": {"encoder": str(model_directory), "precision": "float32"} | settings})
    return Encoder.from_config(config.features)


@pytest.fixture
def cache_misses(monkeypatch, tmp_path):
    """The texts that are passed to the model, starting from an empty cache."""
    monkeypatch.setenv("TAXOGRAPH_CACHE", str(tmp_path / "cache"))
    recorded_texts = []
    encode_chunk = Encoder._encode_chunk

    def record_and_encode(encoder, texts):
        recorded_texts.extend(texts)
        return encode_chunk(encoder, texts)

    monkeypatch.setattr(Encoder, "_encode_chunk", record_and_encode)
    return recorded_texts


def test_pooling_and_prefix_are_read_from_the_model(tiny_encoder, tmp_path):
    SentenceTransformer(tiny_encoder, prompts={"document": "review "}).save(str(tmp_path), create_model_card=False)
    pooling_path = tmp_path / "1_Pooling/config.json"
    pooling_path.write_text(json.dumps(json.loads(pooling_path.read_text()) | {"pooling_mode": "max"}))
    expected = SentenceTransformer(str(tmp_path)).encode(TEXTS, prompt="review ", normalize_embeddings=True)
    assert make_encoder(tmp_path).encode(TEXTS) == pytest.approx(expected, abs=1e-5)
    assert not np.allclose(make_encoder(tiny_encoder, prefix="review ").encode(TEXTS), expected, atol=1e-2)


def test_long_text_is_truncated_if_the_tokenizer_has_no_offsets(tiny_encoder, tmp_path):
    directory = shutil.copytree(tiny_encoder, tmp_path / "model", ignore=shutil.ignore_patterns("tokenizer*"))
    vocabulary = AutoTokenizer.from_pretrained(tiny_encoder).get_vocab()
    (tmp_path / "vocab.txt").write_text("\n".join(sorted(vocabulary, key=vocabulary.get)))
    BertJapaneseTokenizer(str(tmp_path / "vocab.txt"), word_tokenizer_type="basic").save_pretrained(directory)
    texts = ["wing hull", "wing " * 900 + "hull " * 900]
    expected = SentenceTransformer(str(directory)).encode(texts, normalize_embeddings=True)
    assert make_encoder(directory).encode(texts) == pytest.approx(expected, abs=1e-5)


def test_padded_cuda_batches_match_unbatched_encoding(tiny_encoder, cache_misses, monkeypatch):
    monkeypatch.setitem(BATCH_LIMITS, "cpu", BATCH_LIMITS["cuda"])
    texts = ["wing " * count + "hull" for count in range(40)]
    expected = SentenceTransformer(tiny_encoder).encode(texts, batch_size=1, normalize_embeddings=True)
    assert make_encoder(tiny_encoder).encode(texts) == pytest.approx(expected, abs=1e-5)
    assert len(cache_misses) == len(texts)


def test_only_uncached_texts_are_encoded(tiny_encoder, cache_misses):
    cached_vectors = make_encoder(tiny_encoder).encode(TEXTS[:10])
    cache_misses.clear()
    assert np.array_equal(make_encoder(tiny_encoder).encode(TEXTS)[:10], cached_vectors)
    assert sorted(cache_misses) == sorted(TEXTS[10:])


def test_changed_settings_or_revision_cause_a_cache_miss(tiny_encoder, cache_misses, tmp_path):
    directory = shutil.copytree(tiny_encoder, tmp_path / "model")
    original_encoder = make_encoder(directory)
    original_encoder.encode(["wing"])
    make_encoder(directory, prefix="new ").encode(["wing"])
    (directory / "config.json").write_text((directory / "config.json").read_text() + "\n")
    make_encoder(directory).encode(["wing"])
    assert cache_misses == ["wing"] * 3
    _load_model.cache_clear()
    with pytest.raises(InputError, match="has changed since training"):
        original_encoder.encode(["hull"])


def test_cache_key_is_compatible_with_existing_caches(cache_misses):
    cache = EmbeddingCache("(1, 'example/model', 'abc123', None, 256, 'auto')")
    cache.put_vectors({"wing": np.array([0.0, 1.0])})
    assert Encoder("example/model", "abc123", None, 256, "auto").encode(["wing"]).tolist() == [[0.0, 1.0]]
    assert cache_misses == []


def test_state_of_another_algorithm_version_is_rejected():
    state = Encoder("example/model", "abc123", None, 256, "auto").to_state()
    with pytest.raises(InputError, match="algorithm version 99"):
        Encoder.from_state(state | {"algorithm_version": 99})


def test_middle_and_end_of_a_long_text_affect_its_embedding(tiny_encoder):
    common_prefix = "study new large " * 200
    texts = [common_prefix + "wing " * 900, common_prefix + "hull " * 900, "wing " * 20, "hull " * 20, ""]
    long_wing, long_hull, wing, hull, empty = make_encoder(tiny_encoder).encode(texts)
    assert long_wing @ wing > long_wing @ hull
    assert long_hull @ hull > long_hull @ wing
    assert np.isfinite(empty).all()


def test_error_names_an_unknown_model():
    with pytest.raises(InputError, match="'no/such' could not be loaded"):
        make_encoder("no/such")


def test_command_that_loads_an_encoder_prints_no_library_warnings(tiny_encoder, tmp_path, monkeypatch):
    monkeypatch.setenv("TAXOGRAPH_CACHE", str(tmp_path / "cache"))
    corpus = make_corpus(20)[["title", "text"]]
    corpus.loc[0, "text"] = "wing " * 900
    corpus.to_csv(tmp_path / "data.csv", index=False)
    arguments = ["graph", tmp_path / "data.csv", "--kind", "knn", "-S", f"features.encoder={tiny_encoder}"]
    result = subprocess.run([sys.executable, "-m", "taxograph", *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "nanobind" not in result.stderr
    assert "Loading weights" not in result.stderr
    assert "sequence length" not in result.stderr


@pytest.mark.parametrize("has_modules_file", [True, False])
def test_static_encoder_averages_the_token_embeddings_of_the_whole_text(tmp_path, has_modules_file):
    tokenizer = build_tiny_tokenizer(append_eos=False).backend_tokenizer
    weights = np.random.default_rng(0).normal(size=(tokenizer.get_vocab_size(), 8)).astype(np.float32)
    SentenceTransformer(modules=[StaticEmbedding(tokenizer, weights)]).save(str(tmp_path), create_model_card=False)
    if not has_modules_file:
        (tmp_path / "modules.json").unlink()
        (tmp_path / "config.json").write_text('{"model_type": "model2vec"}')
    texts = ["wing sail", "wing " * 900 + "hull " * 100]
    means = np.array([weights[tokenizer.encode(text).ids].mean(axis=0) for text in texts])
    vectors = make_encoder(tmp_path).encode([*texts, ""])
    assert vectors[:2] == pytest.approx(means / np.linalg.norm(means, axis=1, keepdims=True), abs=1e-4)
    assert not vectors[2].any()
