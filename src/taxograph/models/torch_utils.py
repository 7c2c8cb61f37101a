"""Seeding, the training loss, and conversions between torch modules and NumPy arrays."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

lazy from taxograph.models.training_data import TrainingData


@contextmanager
def fork_torch_rng(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch with `seed` inside the block, then restore the RNG states of the CPU and of `device`."""
    devices = [] if device.type == "cpu" else [device]
    with torch.random.fork_rng(devices, device_type=device.type):
        torch.manual_seed(seed)
        yield


def compute_cross_entropy(logits: torch.Tensor, targets: torch.Tensor, reduction: str = "mean") -> torch.Tensor:
    """Return the "mean" or the "sum" of the rows' losses, given a result of `TrainingData.get_targets`.

    With multi-label `targets`, a row's loss is the binary cross-entropy summed over the classes.
    """
    if targets.ndim == 1:
        return torch.nn.functional.cross_entropy(logits, targets, reduction=reduction)
    total_loss = torch.nn.functional.binary_cross_entropy_with_logits(logits.float(), targets, reduction="sum")
    return total_loss / len(targets) if reduction == "mean" else total_loss


@torch.no_grad()
def initialize_output_bias(bias: torch.Tensor, data: TrainingData) -> None:
    """For multi-label `data`, set `bias` to the class priors, which would otherwise take many steps to learn."""
    if data.is_multi_label:
        bias.copy_(torch.tensor(data.compute_prior_log_odds()))


def to_numpy(tensor: torch.Tensor) -> np.ndarray:
    """Convert `tensor`, on any device, to a float32 array."""
    return tensor.detach().float().cpu().numpy()


def export_state_dict(module: torch.nn.Module) -> dict[str, np.ndarray]:
    """Return the state dict of `module` as float32 arrays."""
    return {name: to_numpy(tensor) for name, tensor in module.state_dict().items()}


def import_state_dict(module: torch.nn.Module, arrays: dict[str, np.ndarray]) -> None:
    """Load `arrays`, a result of `export_state_dict`, into `module`."""
    module.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})


def get_trainable_parameters(module: torch.nn.Module) -> dict[str, torch.Tensor]:
    """Return detached views of the parameters that require gradients, for `load_state_dict(strict=False)`."""
    return {name: parameter.detach() for name, parameter in module.named_parameters() if parameter.requires_grad}


def clone_state_dict(state_dict: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """Copy the tensors of `state_dict`, so that later optimizer steps do not modify them."""
    return {name: tensor.clone() for name, tensor in state_dict.items()}
