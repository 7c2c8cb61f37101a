"""A pretrained transformer with a linear classification head."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from transformers import AutoConfig, AutoModel

from taxograph.config.sections import LmConfig
from taxograph.features.pretrained import is_remote_code_trusted, load_pretrained, load_tokenizer, silence_transformers
from taxograph.models.lm.dropout import enable_fast_dropout
from taxograph.models.lm.embedding_pruning import prune_embedding
from taxograph.models.lm.lora import LORA_ALPHA_PER_RANK, make_adapter_injector, split_state_dict
from taxograph.models.lm.process_group import ProcessGroup
from taxograph.models.torch_utils import export_state_dict, import_state_dict, to_numpy
from taxograph.serialization.state_codec import load_state, save_state
from taxograph.utils.exceptions import InputError
from taxograph.utils.progress import track_progress
from taxograph.utils.torch_device import disable_cudnn_attention, resolve_dtype, select_device

MAX_INFERENCE_BATCH_TOKENS_BY_DEVICE = {"cpu": 1024, "cuda": 32768}
DEFAULT_MAX_INFERENCE_BATCH_TOKENS = 4096

ENCODER_DIRECTORY_NAME = "encoder"
HEAD_FILE_NAME = "head.safetensors"
ADAPTERS_FILE_NAME = "adapters.safetensors"

type TokenIds = list[int]


class SequenceClassifier(nn.Module):
    """A transformer, a pooling step and a linear head, on the device that `select_device` returns.

    Parameters
    ----------
    model_name : str
        An encoder alias, a Hugging Face model id or a local directory.
    class_count : int
    config : LmConfig
    lora_alpha : int, optional
        Defaults to `LORA_ALPHA_PER_RANK * config.lora_rank`.

    Attributes
    ----------
    encoder : transformers.PreTrainedModel
    head : nn.Linear
        Maps document embeddings of size `head.in_features` to `class_count` logits.
    dtype : torch.dtype
        The dtype in which the encoder computes.
    """

    @silence_transformers()
    def __init__(self, model_name: str, class_count: int, config: LmConfig, lora_alpha: int | None = None) -> None:
        super().__init__()
        self.process_group = ProcessGroup()
        self.config = config
        self.device = select_device()
        self.lora_alpha = LORA_ALPHA_PER_RANK * config.lora_rank if lora_alpha is None else lora_alpha
        inject_adapters = make_adapter_injector(config.lora_rank, self.lora_alpha) if config.lora_rank else None
        model_type = load_pretrained(AutoConfig.from_pretrained, model_name).model_type
        # The attention mask value of DeBERTa v1 overflows bfloat16.
        self.dtype = torch.float32 if model_type == "deberta" else resolve_dtype(config.precision, self.device)
        weight_dtype = self.dtype if config.lora_rank else torch.float32
        self.encoder = load_pretrained(AutoModel.from_pretrained, model_name, dtype=weight_dtype)
        self.tokenizer = load_tokenizer(model_name)
        self.head = nn.Linear(self.encoder.config.hidden_size, class_count)
        self.encoder.requires_grad_(False)
        self._backbone.requires_grad_(True)
        self._backbone.config.use_cache = False
        # With causal attention only the last token attends to the whole document. XLNet appends its summary token.
        is_causal = any(getattr(module, "is_causal", False) for module in self._backbone.modules())
        self._is_summary_token_last = is_causal or model_type == "xlnet"
        if self.device.type == "cpu":
            enable_fast_dropout(self.encoder)
        if inject_adapters:
            inject_adapters(self._backbone)
        if config.checkpointing:
            if not self.encoder.supports_gradient_checkpointing:
                raise InputError(
                    f"{model_type} has no gradient checkpointing. Unset lm.checkpointing and increase lm.accumulate."
                )
            self.encoder.activation_checkpointing_enable({"use_reentrant": False})
        self.to(self.device)

    def get_parameter_groups(self, encoder_lr: float, head_lr: float) -> list[dict[str, Any]]:
        """Return the optimizer's parameter groups, with the learning rates `encoder_lr` and `head_lr`.

        Token embeddings have no weight decay, so a token that is absent from the training data keeps its
        pretrained embedding.
        """
        token_embeddings = self._backbone.get_input_embeddings().weight
        other_parameters = [
            parameter
            for parameter in self.encoder.parameters()
            if parameter.requires_grad and parameter is not token_embeddings
        ]
        return [
            {"params": [token_embeddings], "lr": encoder_lr, "weight_decay": 0.0},
            {"params": other_parameters, "lr": encoder_lr},
            {"params": self.head.parameters(), "lr": head_lr},
        ]

    def prune_vocabulary(self, documents: list[TokenIds]) -> AbstractContextManager[None]:
        """Return a context in which training is faster and only the tokens of `documents` are valid input."""
        return prune_embedding(self._backbone.get_input_embeddings(), [[self._padding_id], *documents])

    def tokenize_texts(self, texts: list[str]) -> list[TokenIds]:
        """Return the truncated token ids of each of `texts`. A text without tokens gets one padding token."""
        max_length = min(self.config.max_tokens, self.tokenizer.model_max_length)
        position_count = getattr(self.encoder.config, "max_position_embeddings", -1)
        if position_count > 0:
            max_length = min(max_length, position_count)
        documents = self.tokenizer(texts, truncation=True, max_length=max_length)["input_ids"]
        return [token_ids or [self._padding_id] for token_ids in documents]

    def embed_batch(self, batch: list[TokenIds]) -> Tensor:
        """Return the float32 embeddings of `batch`, of shape (batch_size, embedding_size), with gradients."""
        max_length = max(map(len, batch))
        padded_batch = [token_ids + [self._padding_id] * (max_length - len(token_ids)) for token_ids in batch]
        input_ids = torch.tensor(padded_batch, device=self.device)
        lengths = torch.tensor([len(token_ids) for token_ids in batch], device=self.device)
        mask = (torch.arange(max_length, device=self.device) < lengths[:, None]).long()
        with self._enable_autocast(), disable_cudnn_attention():
            hidden_states = self._backbone(input_ids=input_ids, attention_mask=mask).last_hidden_state.float()
        if self.config.pooling == "mean":
            return (hidden_states * mask[..., None]).sum(dim=1) / lengths[:, None]
        if self._is_summary_token_last:
            return hidden_states[torch.arange(len(batch)), lengths - 1]
        return hidden_states[:, 0]

    @torch.no_grad()
    @silence_transformers()
    def embed_documents(self, documents: list[TokenIds]) -> Tensor:
        """Embed `documents` in evaluation mode, in batches of similar length that are sharded among the processes.

        Returns
        -------
        Tensor of shape (document_count, embedding_size)
            The same in every process.
        """
        self.eval()
        max_tokens = MAX_INFERENCE_BATCH_TOKENS_BY_DEVICE.get(self.device.type, DEFAULT_MAX_INFERENCE_BATCH_TOKENS)
        embeddings = torch.zeros(len(documents), self.head.in_features, device=self.device)
        longest_first = np.argsort([-len(token_ids) for token_ids in documents], kind="stable")
        pending_indices = longest_first[self.process_group.rank :: self.process_group.size]
        # Autocast caches the converted weights until its outermost block ends, so all batches reuse them.
        with self._enable_autocast(), track_progress(description="encoding", total=len(pending_indices)) as progress:
            while len(pending_indices):
                max_length = len(documents[pending_indices[0]])
                batch_size = max(max_tokens // max_length, 1)
                batch_indices, pending_indices = np.split(pending_indices, [batch_size])
                batch = [documents[index] for index in batch_indices]
                embeddings[torch.from_numpy(batch_indices)] = self.embed_batch(batch)
                progress.update(len(batch))
        self.process_group.all_reduce_sum([embeddings])
        return embeddings

    def to_state(self) -> dict[str, Any]:
        """Return the settings that prediction needs. `save_weights` stores the weights."""
        return {
            "pooling": self.config.pooling,
            "max_tokens": self.config.max_tokens,
            "precision": self.config.precision,
            "lora_rank": self.config.lora_rank,
            "lora_alpha": self.lora_alpha,
        }

    def save_weights(self, directory: Path) -> None:
        """Write the encoder, its tokenizer, the head and any LoRA adapters to `directory`."""
        base_weights, adapter_weights = split_state_dict(self.encoder)
        with silence_transformers():
            self.encoder.save_pretrained(directory / ENCODER_DIRECTORY_NAME, state_dict=base_weights)
            self.tokenizer.save_pretrained(directory / ENCODER_DIRECTORY_NAME)
        save_state(export_state_dict(self.head), directory / HEAD_FILE_NAME)
        if adapter_weights:
            adapter_arrays = {name: to_numpy(tensor) for name, tensor in adapter_weights.items()}
            save_state(adapter_arrays, directory / ADAPTERS_FILE_NAME)

    @classmethod
    def from_state(cls, state: dict[str, Any], directory: Path) -> Self:
        """Restore a network from `state`, a result of `to_state`, and the `directory` that `save_weights` wrote."""
        config = LmConfig(
            pooling=state["pooling"],
            max_tokens=state["max_tokens"],
            precision=state["precision"],
            lora_rank=state["lora_rank"],
        )
        head_arrays = load_state(directory / HEAD_FILE_NAME)
        class_count = len(head_arrays["bias"])
        network = cls(str(directory / ENCODER_DIRECTORY_NAME), class_count, config, state["lora_alpha"])
        import_state_dict(network.head, head_arrays)
        if config.lora_rank:
            adapter_arrays = load_state(directory / ADAPTERS_FILE_NAME)
            _, adapter_weights = split_state_dict(network.encoder)
            for name, tensor in adapter_weights.items():
                tensor.copy_(torch.tensor(adapter_arrays[name]))
        return network

    def _enable_autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.dtype == torch.bfloat16)

    @property
    def _backbone(self) -> Any:
        """The module that encodes documents. For an encoder-decoder model, this excludes the decoder."""
        return self.encoder.get_encoder() if self.encoder.config.is_encoder_decoder else self.encoder

    @property
    def _padding_id(self) -> int:
        return self.tokenizer.pad_token_id or 0


def count_parameters(model_name: str) -> int:
    """Return the number of parameters of the pretrained model `model_name`, without loading its weights."""
    with silence_transformers(), torch.device("meta"):
        model_config = load_pretrained(AutoConfig.from_pretrained, model_name)
        return AutoModel.from_config(model_config, trust_remote_code=is_remote_code_trusted()).num_parameters()
