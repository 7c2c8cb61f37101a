"""Joint training of an encoder and a GNN."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from taxograph.config.sections import BertGcnConfig
from taxograph.models.bertgcn.memory_bank import MemoryBank, build_node_features
from taxograph.models.gnn.network import TwoLayerGnn
from taxograph.models.gnn.training import train_gnn
from taxograph.models.lm.training_module import TrainingModule
from taxograph.models.torch_utils import fork_torch_rng
from taxograph.models.training_data import TrainingData

# Settings for training the GNN while the encoder is frozen.
GNN_ONLY_LEARNING_RATE = 0.01
GNN_ONLY_PATIENCE = 30
MAX_GNN_REFIT_EPOCHS = 30


def interpolate_predictions(
    gnn_logits: Tensor, encoder_logits: Tensor, gcn_weight: float, is_multi_label: bool = False
) -> Tensor:
    """Compute `log(gcn_weight * softmax(gnn_logits) + (1 - gcn_weight) * softmax(encoder_logits))` in log space.

    Parameters
    ----------
    gnn_logits, encoder_logits : Tensor of shape (document_count, class_count)
    gcn_weight : float
        The setting `bertgcn.lambda`, from 0 to 1.
    is_multi_label : bool, default=False
        If True, the sigmoid probabilities of each class are interpolated instead.

    Returns
    -------
    Tensor of shape (document_count, class_count)
        Log probabilities or, if `is_multi_label`, log-odds.
    """
    log_weights = torch.tensor([gcn_weight, 1 - gcn_weight], device=encoder_logits.device).log()
    logits = torch.stack([gnn_logits, encoder_logits])

    def compute_log_mixture(log_probabilities: Tensor) -> Tensor:
        return (log_probabilities + log_weights[:, None, None]).logsumexp(dim=0)

    if is_multi_label:
        return compute_log_mixture(logsigmoid(logits)) - compute_log_mixture(logsigmoid(-logits))
    return compute_log_mixture(logits.log_softmax(dim=2))


class JointTrainingModule(TrainingModule):
    """A fine-tuned encoder and a GNN whose document features are the encoder's embeddings.

    Parameters
    ----------
    encoder_module : TrainingModule
        Supplies the encoder and the tokenized documents.
    gnn : TwoLayerGnn
    memory_bank : MemoryBank
        The constructor sets its embeddings.
    data : TrainingData
    config : BertGcnConfig
    scheduled_refit_epochs : list of int
        For a fit without validation rows, the `gnn_refit_epochs` of the validated fit. Otherwise empty.

    Attributes
    ----------
    gnn_refit_epochs : list of int
        Element i is the number of GNN-only epochs selected after joint epoch i.
    """

    def __init__(
        self,
        encoder_module: TrainingModule,
        gnn: TwoLayerGnn,
        memory_bank: MemoryBank,
        data: TrainingData,
        config: BertGcnConfig,
        scheduled_refit_epochs: list[int],
    ) -> None:
        super().__init__(encoder_module.sequence_classifier, encoder_module.documents)
        self.gnn = gnn
        self.memory_bank = memory_bank
        self.data = data
        self.config = config
        self.scheduled_refit_epochs = scheduled_refit_epochs
        self.gnn_refit_epochs: list[int] = []
        self._refresh_memory_bank()

    @property
    def schedule_epoch_count(self) -> int:
        return self.config.epochs

    def train_gnn_only(self, max_epochs: int) -> int:
        """Train the GNN on the stored embeddings for up to `max_epochs`, and return the selected count.

        A randomly initialized GNN needs thousands of joint steps, each of which includes an encoder pass.
        GNN-only epochs need no encoder pass.
        """
        early_stopping = train_gnn(
            self.gnn,
            self.memory_bank.adjacency,
            build_node_features(self.memory_bank.embeddings, self.memory_bank.graph),
            self.data,
            learning_rate=GNN_ONLY_LEARNING_RATE,
            max_epochs=max_epochs,
            patience=GNN_ONLY_PATIENCE,
            warm_start=self.warm_start,
        )
        self.gnn.zero_grad()
        if max_epochs > 0:
            self.warm_start = True
        return early_stopping.best_epoch if early_stopping.history else max_epochs

    def forward(self, indices: np.ndarray) -> Tensor:
        embeddings = self.sequence_classifier.embed_batch(self.get_documents(indices))
        gnn_logits = self.memory_bank.compute_batch_logits(self.gnn, indices, embeddings)
        encoder_logits = self.sequence_classifier.head(embeddings)
        return interpolate_predictions(gnn_logits, encoder_logits, self.config.gcn_weight, self.data.is_multi_label)

    @torch.no_grad()
    def compute_logits(self, indices: np.ndarray) -> Tensor:
        embeddings = self.memory_bank.embeddings
        node_logits = self.gnn(self.memory_bank.adjacency, build_node_features(embeddings, self.memory_bank.graph))
        encoder_logits = self.sequence_classifier.head(embeddings[indices])
        return interpolate_predictions(
            node_logits[indices], encoder_logits, self.config.gcn_weight, self.data.is_multi_label
        )

    def get_encoded_indices(self, data: TrainingData) -> np.ndarray:
        return np.arange(len(self.documents))

    def on_epoch_end(self) -> None:
        """Re-encode every document, and refit a warm-started GNN to the new embeddings.

        During the epoch the GNN was trained mainly on stale embeddings, so it is inaccurate on the new ones.
        """
        self._refresh_memory_bank()
        if not self.warm_start:
            return
        max_epochs = MAX_GNN_REFIT_EPOCHS
        if self.scheduled_refit_epochs:
            max_epochs = self.scheduled_refit_epochs[len(self.gnn_refit_epochs)]
        with fork_torch_rng(0, self.sequence_classifier.device):
            self.gnn_refit_epochs.append(self.train_gnn_only(max_epochs))
        self.sequence_classifier.process_group.broadcast_tensors(self.gnn.parameters())

    def get_training_state(self) -> dict[str, Tensor]:
        return super().get_training_state() | {
            "document_embeddings": self.memory_bank.embeddings,
            "gnn_refit_epochs": torch.tensor(self.gnn_refit_epochs),
        }

    def load_training_state(self, state: dict[str, Tensor]) -> None:
        super().load_training_state(state)
        self.memory_bank.set_embeddings(state["document_embeddings"].to(self.sequence_classifier.device))
        self.gnn_refit_epochs = state["gnn_refit_epochs"].tolist()

    def _get_parameter_groups(self) -> list[dict[str, Any]]:
        return [
            *self.sequence_classifier.get_parameter_groups(self.config.encoder_lr, self.config.encoder_lr),
            {"params": self.gnn.parameters(), "lr": self.config.graph_lr},
        ]

    def _refresh_memory_bank(self) -> None:
        self.memory_bank.set_embeddings(self.sequence_classifier.embed_documents(self.documents))
