"""The interface between a model and the mini-batch training loop."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from taxograph.models.lm.network import SequenceClassifier, TokenIds
from taxograph.models.torch_utils import get_trainable_parameters
from taxograph.models.training_data import TrainingData


class TrainingModule(nn.Module):
    """A `SequenceClassifier` bound to a tokenized corpus. BertGCN's subclass adds a GNN.

    Every `indices` argument holds row indices of the corpus.

    Parameters
    ----------
    sequence_classifier : SequenceClassifier
    documents : list of list of int
        Token ids of each row of the corpus.

    Attributes
    ----------
    warm_start : bool
        Whether the module is already trained. If so, its initial state is a candidate for the best epoch.
    """

    def __init__(self, sequence_classifier: SequenceClassifier, documents: list[TokenIds]) -> None:
        super().__init__()
        self.sequence_classifier = sequence_classifier
        self.documents = documents
        self.warm_start = False

    @property
    def schedule_epoch_count(self) -> int:
        """The length of the learning rate schedule in epochs, regardless of early stopping."""
        return self.sequence_classifier.config.epochs

    def forward(self, indices: np.ndarray) -> Tensor:
        """Return the logits of one training batch, of shape (len(indices), class_count), with gradients."""
        embeddings = self.sequence_classifier.embed_batch(self.get_documents(indices))
        return self.sequence_classifier.head(embeddings)

    @torch.no_grad()
    def compute_logits(self, indices: np.ndarray) -> Tensor:
        """Return logits of shape (len(indices), class_count), without dropout or gradients."""
        embeddings = self.sequence_classifier.embed_documents(self.get_documents(indices))
        return self.sequence_classifier.head(embeddings)

    def get_documents(self, indices: np.ndarray) -> list[TokenIds]:
        """Return the token ids of the rows at `indices`."""
        return [self.documents[index] for index in indices]

    def get_encoded_indices(self, data: TrainingData) -> np.ndarray:
        """Return the indices of the documents that are encoded during training on `data`."""
        return np.concatenate([data.train_indices, data.validation_indices])

    def build_optimizer(self) -> torch.optim.Optimizer:
        """Create an AdamW optimizer. Each parameter group stores its peak learning rate as `base_lr`."""
        groups = [group | {"base_lr": group["lr"]} for group in self._get_parameter_groups()]
        return torch.optim.AdamW(groups, fused=True)

    def on_epoch_end(self) -> None:
        """Update any state that is derived from the parameters. Called after each epoch, before validation."""

    def get_training_state(self) -> dict[str, Tensor]:
        """Return the trainable parameters and any derived state that is slow to recompute, without copying them."""
        return get_trainable_parameters(self)

    def load_training_state(self, state: dict[str, Tensor]) -> None:
        """Restore `state`, a result of `get_training_state`."""
        self.load_state_dict(state, strict=False)

    def _get_parameter_groups(self) -> list[dict[str, Any]]:
        config = self.sequence_classifier.config
        return self.sequence_classifier.get_parameter_groups(config.lr, config.head_lr)
