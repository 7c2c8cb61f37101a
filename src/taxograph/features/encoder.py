"""A frozen sentence encoder with a persistent cache."""

import functools
import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from taxograph.config.sections import FeaturesConfig
from taxograph.features.batching import iter_length_batches, split_into_chunks
from taxograph.features.embedding_cache import EmbeddingCache
from taxograph.features.passages import split_into_passages
from taxograph.features.pretrained import (
    get_model_revision,
    is_static_encoder,
    load_sentence_encoder,
    resolve_model_id,
    silence_transformers,
)
from taxograph.utils.exceptions import InputError
from taxograph.utils.parallel import ResourceRequirements, map_parallel
from taxograph.utils.progress import track_progress
lazy from taxograph.utils.torch_device import disable_cudnn_attention, resolve_dtype, select_device

# Version of the text-to-vector computation, here and in `passages`. It is part of the cache key and of saved
# models: increment it when a change alters any vector.
ALGORITHM_VERSION = 1
MIN_NORM = 1e-6
MEMORY_BYTES_PER_PROCESS = 1.5e9
# Starting a process takes about as long as encoding a chunk, so fewer chunks use several threads per process.
MIN_CHUNKS_FOR_SINGLE_THREADED_WORKERS = 12


@dataclass(frozen=True)
class Encoder:
    """A sentence encoder at a fixed revision, with the pooling that its configuration files declare.

    Attributes
    ----------
    model_id : str
        Hugging Face id or absolute directory of the model.
    revision : str
        Commit hash, or digest of the files in the directory.
    prefix : str or None
        Prompt prepended to each text. None selects the model's default.
    max_tokens : int
        Maximum length of a passage (`features.window`).
    precision : {"auto", "float32", "bfloat16"}
        Data type of the forward pass.
    """

    model_id: str
    revision: str
    prefix: str | None
    max_tokens: int
    precision: str

    @classmethod
    def from_config(cls, features_config: FeaturesConfig) -> Self:
        """Resolve the model that `features_config` names and pin its current revision."""
        model_id = resolve_model_id(features_config.encoder)
        return cls(
            model_id=model_id,
            revision=get_model_revision(model_id),
            prefix=features_config.prefix,
            max_tokens=features_config.window,
            precision=features_config.precision,
        )

    @property
    def cache_key(self) -> str:
        """Key of the embedding cache. Any change to its format invalidates existing caches."""
        return repr((ALGORITHM_VERSION, self.model_id, self.revision, self.prefix, self.max_tokens, self.precision))

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        """Return L2-normalized embeddings of shape (len(texts), dimension). The model runs on cache misses only."""
        distinct_texts = set(texts)
        cache = EmbeddingCache(self.cache_key)
        vectors = cache.get_vectors(distinct_texts)
        missing_texts = sorted(distinct_texts - vectors.keys(), key=lambda text: (len(text), text))
        chunks = split_into_chunks(missing_texts, select_device().type) if missing_texts else []
        thread_count = 4 if len(chunks) < MIN_CHUNKS_FOR_SINGLE_THREADED_WORKERS else 1
        requirements = ResourceRequirements(MEMORY_BYTES_PER_PROCESS, uses_torch=True, thread_count=thread_count)
        with track_progress(description="embedding", total=len(missing_texts)) as progress_bar:
            for new_vectors in map_parallel(Encoder._encode_chunk, self, chunks, requirements):
                cache.put_vectors(new_vectors)
                vectors.update(new_vectors)
                progress_bar.update(len(new_vectors))
        return np.stack([vectors[text] for text in texts])

    def to_state(self) -> dict[str, Any]:
        """Return the serializable state."""
        return {
            "model_id": self.model_id,
            "revision": self.revision,
            "prefix": self.prefix,
            "max_tokens": self.max_tokens,
            "precision": self.precision,
            "algorithm_version": ALGORITHM_VERSION,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Restore an encoder from the result of `to_state`."""
        if state["algorithm_version"] != ALGORITHM_VERSION:
            raise InputError(
                f"The saved embeddings use algorithm version {state['algorithm_version']}, "
                f"but this release implements version {ALGORITHM_VERSION}. Train the model again."
            )
        return cls(state["model_id"], state["revision"], state["prefix"], state["max_tokens"], state["precision"])

    def _encode_chunk(self, texts: list[str]) -> dict[str, np.ndarray]:
        """Embed each of `texts` as the normalized mean of the embeddings of its passages."""
        with silence_transformers(), disable_cudnn_attention():
            model = _load_model(self)
            prefix = _get_default_prefix(model, self.model_id) if self.prefix is None else self.prefix
            if is_static_encoder(model):
                return _encode_whole_texts(model, texts, prefix)
            max_tokens = min(model.max_seq_length or self.max_tokens, self.max_tokens)
            # This count includes the special tokens.
            prefix_length = len(model.tokenizer(prefix)["input_ids"])
            passages, token_counts = split_into_passages(texts, model.tokenizer, max_tokens - prefix_length)
            distinct_passages = sorted(set(itertools.chain.from_iterable(passages.values())))
            lengths = [min(token_counts[passage] + prefix_length, max_tokens) for passage in distinct_passages]
            passage_vectors = _encode_passages(model, distinct_passages, lengths, prefix)
        means = [np.mean([passage_vectors[passage] for passage in passages[text]], axis=0) for text in texts]
        return dict(zip(texts, normalize_rows(np.stack(means)), strict=True))


def normalize_rows(vectors: np.ndarray, min_norm: float = MIN_NORM) -> np.ndarray:
    """Divide each row of `vectors` by its L2 norm or by `min_norm`, whichever is larger."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), min_norm)


def _encode_passages(model: Any, passages: list[str], lengths: list[int], prefix: str) -> dict[str, np.ndarray]:
    vectors: dict[str, np.ndarray] = {}
    batches = list(iter_length_batches(passages, lengths, model.device.type))
    for batch in track_progress(batches, description="batches"):
        output = model.encode(
            batch, prompt=prefix, batch_size=len(batch), convert_to_tensor=True, show_progress_bar=False
        )
        vectors.update(zip(batch, normalize_rows(output.float().cpu().numpy()), strict=True))
    return vectors


def _encode_whole_texts(model: Any, texts: list[str], prefix: str) -> dict[str, np.ndarray]:
    """Embed `texts` with a static encoder, which has no length limit and needs no padding."""
    output = model.encode(texts, prompt=prefix, convert_to_tensor=True, show_progress_bar=False)
    return dict(zip(texts, normalize_rows(output.float().cpu().numpy()), strict=True))


def _get_default_prefix(model: Any, model_id: str) -> str:
    for prompt_name in ("classification", "Classification", model.default_prompt_name, "document", "passage"):
        if model.prompts.get(prompt_name):
            return str(model.prompts[prompt_name])
    # The E5 models specify their prefix in their model cards only.
    return "query: " if re.search(r"(^|-)e5-(small|base|large)", Path(model_id).name) else ""


@functools.lru_cache(maxsize=1)
def _load_model(encoder: Encoder) -> Any:
    is_local = Path(encoder.model_id).is_absolute()
    if is_local and get_model_revision(encoder.model_id) != encoder.revision:
        raise InputError(f"The encoder in {encoder.model_id} has changed since training. Restore it, or train again.")
    device = select_device()
    hub_revision = None if is_local else encoder.revision
    model = load_sentence_encoder(encoder.model_id, hub_revision, str(device))
    return model.to(resolve_dtype(encoder.precision, device))
