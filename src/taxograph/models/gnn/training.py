"""Full-batch training of a `TwoLayerGnn`."""

import numpy as np
import torch
from torch import Tensor

from taxograph.models.early_stopping import EarlyStopping
from taxograph.models.gnn.adjacency_operator import NormalizedAdjacency
from taxograph.models.gnn.layers import NodeFeatures
from taxograph.models.gnn.network import TwoLayerGnn
from taxograph.models.torch_utils import clone_state_dict, compute_cross_entropy, get_trainable_parameters, to_numpy
from taxograph.models.training_data import TrainingData
from taxograph.utils.progress import track_progress

# On a dense graph, the validation metrics are constant for many initial epochs. The early stopping patience is
# multiplied by this factor while the training loss exceeds half of its initial value.
UNDERFIT_PATIENCE_FACTOR = 3


def train_gnn(
    network: TwoLayerGnn,
    adjacency: NormalizedAdjacency,
    features: NodeFeatures,
    data: TrainingData,
    *,
    learning_rate: float,
    max_epochs: int,
    patience: int,
    warm_start: bool = False,
) -> EarlyStopping:
    """Train `network` in place with full-batch Adam.

    If `data` has validation rows, stop early and restore the parameters of the best epoch.
    Otherwise, train for exactly `max_epochs` epochs.

    Parameters
    ----------
    network : TwoLayerGnn
    adjacency : NormalizedAdjacency
    features : NodeFeatures of shape (node_count, input_size)
    data : TrainingData
        Its row indices are node indices.
    learning_rate : float
    max_epochs : int
    patience : int
        See `EarlyStopping`.
    warm_start : bool
        Whether `network` is already trained. If so, its initial parameters are a candidate for the best epoch.

    Returns
    -------
    EarlyStopping
        The validation history, which is empty without validation rows, and the best epoch.
    """
    train_indices = torch.tensor(data.train_indices, device=adjacency.device)
    train_targets = torch.tensor(data.get_targets(data.train_indices), device=adjacency.device)
    validation_indices = torch.tensor(data.validation_indices, device=adjacency.device)
    validation_targets = data.get_targets(data.validation_indices)
    has_validation = len(validation_indices) > 0
    optimizer = torch.optim.Adam(network.parameters(), lr=learning_rate, fused=True)
    early_stopping = EarlyStopping(patience)

    @torch.no_grad()
    def compute_validation_logits(hidden: Tensor) -> np.ndarray:
        return to_numpy(network.compute_logits(adjacency, hidden)[validation_indices])

    best_parameters = {}
    hidden = network.compute_hidden(adjacency, features)
    if warm_start and has_validation:
        early_stopping.record_baseline(compute_validation_logits(hidden), validation_targets)
        best_parameters = clone_state_dict(get_trainable_parameters(network))
    for _ in track_progress(range(max_epochs), description="epochs"):
        train_logits = network.compute_logits(adjacency, hidden, training=True)[train_indices]
        loss = compute_cross_entropy(train_logits, train_targets)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        hidden = network.compute_hidden(adjacency, features)
        if not has_validation:
            continue
        train_loss = loss.item()
        if early_stopping.record_epoch(train_loss, compute_validation_logits(hidden), validation_targets):
            best_parameters = clone_state_dict(get_trainable_parameters(network))
        is_underfit = train_loss > early_stopping.history[0]["train_loss"] / 2
        effective_patience = UNDERFIT_PATIENCE_FACTOR * patience if is_underfit else patience
        if early_stopping.epochs_since_improvement >= effective_patience:
            break
    network.load_state_dict(best_parameters, strict=False)
    return early_stopping
