"""The mini-batch training loop of `lm` and `bertgcn`."""

import math
import time
from typing import Any

import numpy as np
import torch
from torch import nn

from taxograph.features.pretrained import silence_transformers
from taxograph.models.early_stopping import EarlyStopping
from taxograph.models.lm.checkpoints import Checkpoint
from taxograph.models.lm.training_module import TrainingModule
from taxograph.models.torch_utils import clone_state_dict, compute_cross_entropy, fork_torch_rng, to_numpy
from taxograph.models.training_data import TrainingData
from taxograph.utils.progress import track_progress
from taxograph.utils.torch_device import disable_cudnn_attention

CHECKPOINT_INTERVAL_SECONDS = 60.0
MAX_WARMUP_STEPS = 100
MAX_GRADIENT_NORM = 1.0
# Relative noise applied to document lengths before sorting, so that the batches differ between epochs.
LENGTH_JITTER = 0.1


def train_module(
    module: TrainingModule, data: TrainingData, checkpoint: Checkpoint, *, max_epochs: int, patience: int, seed: int
) -> EarlyStopping:
    """Train `module` in place, resuming from `checkpoint` if its file exists.

    If `data` has validation rows, stop early and restore the state of the best epoch.
    Otherwise, train for exactly `max_epochs` epochs.

    Parameters
    ----------
    module : TrainingModule
    data : TrainingData
    checkpoint : Checkpoint
        Written at most every `CHECKPOINT_INTERVAL_SECONDS` during training, and once at the end.
    max_epochs : int
    patience : int
        See `EarlyStopping`.
    seed : int
        Determines the batches and the dropout masks.

    Returns
    -------
    EarlyStopping
        The validation history, which is empty without validation rows, and the best epoch.
    """
    encoded_documents = module.get_documents(module.get_encoded_indices(data))
    with silence_transformers(), module.sequence_classifier.prune_vocabulary(encoded_documents):
        return _run_training_loop(module, data, checkpoint, max_epochs, patience, seed)


def _run_training_loop(
    module: TrainingModule, data: TrainingData, checkpoint: Checkpoint, max_epochs: int, patience: int, seed: int
) -> EarlyStopping:
    optimizer = module.build_optimizer()
    process_group = module.sequence_classifier.process_group
    process_group.broadcast_tensors(module.parameters())
    validation_targets = data.get_targets(data.validation_indices)
    has_validation = len(validation_targets) > 0
    early_stopping = EarlyStopping(patience)
    best_state = {}
    epoch = 0

    def compute_validation_logits() -> np.ndarray:
        logits = module.compute_logits(data.validation_indices).contiguous()
        process_group.broadcast_tensors([logits])
        return to_numpy(logits)

    def write_checkpoint(**entries: Any) -> None:
        if process_group.rank == 0:
            checkpoint.write_state({"epoch": epoch, "early_stopping": early_stopping.to_state(), **entries})

    if saved := process_group.broadcast_object(checkpoint.read_state):
        early_stopping = EarlyStopping.from_state(saved["early_stopping"])
        module.load_training_state(saved["module"])
        if saved["is_finished"]:
            return early_stopping
        best_state = saved["best_state"]
        epoch = saved["epoch"]
        optimizer.load_state_dict(saved["optimizer"])
        saved.clear()  # Releases several times the memory of the model.
    elif module.warm_start and has_validation:
        early_stopping.record_baseline(compute_validation_logits(), validation_targets)
        best_state = clone_state_dict(module.get_training_state())

    last_checkpoint_time = time.monotonic()
    with track_progress(description="epochs") as progress:
        while epoch < max_epochs and not early_stopping.should_stop:
            loss = run_epoch(module, optimizer, data, epoch, seed)
            epoch += 1
            module.on_epoch_end()
            if has_validation and early_stopping.record_epoch(loss, compute_validation_logits(), validation_targets):
                best_state.clear()  # Releases the previous copy before the next one is allocated.
                best_state = clone_state_dict(module.get_training_state())
            if time.monotonic() - last_checkpoint_time >= CHECKPOINT_INTERVAL_SECONDS:
                write_checkpoint(
                    is_finished=False,
                    module=module.get_training_state(),
                    optimizer=optimizer.state_dict(),
                    best_state=best_state,
                )
                last_checkpoint_time = time.monotonic()
            progress.update()
    if best_state and early_stopping.best_epoch != epoch:
        module.load_training_state(best_state)
    write_checkpoint(is_finished=True, module=module.get_training_state())
    return early_stopping


def run_epoch(
    module: TrainingModule, optimizer: torch.optim.Optimizer, data: TrainingData, epoch: int, seed: int
) -> float:
    """Train `module` for one pass over `data.train_indices`, and return the mean training loss.

    `optimizer` is a result of `module.build_optimizer`. The RNGs depend only on `seed` and the zero-based `epoch`,
    so a resumed run reproduces an uninterrupted run exactly.
    """
    config = module.sequence_classifier.config
    device = module.sequence_classifier.device
    process_group = module.sequence_classifier.process_group
    rng = np.random.default_rng([seed, epoch])
    lengths = np.array([len(token_ids) for token_ids in module.get_documents(data.train_indices)])
    batches = _make_length_batches(lengths, config.batch_size, rng)
    torch_seed = int(rng.integers(1 << 31)) + process_group.rank
    first_step = epoch * len(batches) + 1
    total_loss = torch.zeros((), device=device)
    module.train()
    # Gradient checkpointing repeats the forward pass during the backward pass, which must use the same kernels.
    with fork_torch_rng(torch_seed, device), disable_cudnn_attention():
        for step, batch in enumerate(track_progress(batches, description="batches"), start=first_step):
            lr_factor = _compute_lr_factor(step, len(batches), module.schedule_epoch_count, config.schedule)
            for group in optimizer.param_groups:
                group["lr"] = group["base_lr"] * lr_factor
            if process_group.rank < len(batch):
                shard = batch[process_group.rank :: process_group.size]
                loss_weight = 1
            else:
                # The shard is empty, but the all-reduce needs gradient tensors from every process.
                shard = batch[:1]
                loss_weight = 0
            micro_batch_count = min(config.accumulate, len(shard))
            for indices in np.array_split(data.train_indices[shard], micro_batch_count):
                targets = torch.tensor(data.get_targets(indices), device=device)
                loss = loss_weight * compute_cross_entropy(module(indices), targets, reduction="sum")
                (loss / len(batch)).backward()
                total_loss += loss.detach()
            process_group.all_reduce_sum(
                parameter.grad for parameter in module.parameters() if parameter.grad is not None
            )
            nn.utils.clip_grad_norm_(module.parameters(), MAX_GRADIENT_NORM, foreach=True)
            optimizer.step()
            optimizer.zero_grad()
    process_group.all_reduce_sum([total_loss])
    return total_loss.item() / len(data.train_indices)


def _make_length_batches(lengths: np.ndarray, batch_size: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Group the indices of `lengths` into shuffled batches of similar length, which minimizes padding."""
    jitter = rng.uniform(1 - LENGTH_JITTER, 1 + LENGTH_JITTER, len(lengths))
    order = np.argsort(lengths * jitter)
    batches = np.array_split(order, math.ceil(len(order) / batch_size))
    return [batches[index] for index in rng.permutation(len(batches))]


def _compute_lr_factor(step: int, steps_per_epoch: int, epoch_count: int, schedule: str) -> float:
    """Return the fraction of the peak learning rate at the one-based `step`: linear warmup, then `schedule`."""
    warmup_steps = min(steps_per_epoch, MAX_WARMUP_STEPS)
    total_steps = steps_per_epoch * epoch_count
    decay_factor = (total_steps + 1 - step) / (total_steps + 1 - warmup_steps) if schedule == "linear" else 1
    return min(step / warmup_steps, decay_factor)
