"""Collective operations for data-parallel training under `accelerate launch`."""

from collections.abc import Callable, Iterable
from typing import cast

import torch
from torch import Tensor, distributed
lazy from accelerate import PartialState

from taxograph.utils.distributed import is_distributed
from taxograph.utils.torch_device import select_device


class ProcessGroup:
    """The processes among which each batch is sharded. Without a launcher, the group is the current process.

    Attributes
    ----------
    size : int
        Number of processes.
    rank : int
        Index of the current process.
    """

    def __init__(self) -> None:
        self.size = 1
        self.rank = 0
        if is_distributed():
            # This initializes torch.distributed and selects the GPU of the current process.
            state = PartialState(cpu=select_device().type == "cpu")
            self.size = state.num_processes
            self.rank = state.process_index

    def all_reduce_sum(self, tensors: Iterable[Tensor]) -> None:
        """Replace each of `tensors` in place with its sum over all processes."""
        if self.size == 1:
            return
        operations = [distributed.all_reduce(tensor, async_op=True) for tensor in tensors]
        for operation in operations:
            operation.wait()

    def broadcast_object[Value](self, compute_value: Callable[[], Value]) -> Value:
        """Call `compute_value` on rank 0 only, and return its result in every process."""
        objects = [compute_value() if self.rank == 0 else None]
        if self.size > 1:
            distributed.broadcast_object_list(objects)
        return cast(Value, objects[0])

    @torch.no_grad()
    def broadcast_tensors(self, tensors: Iterable[Tensor]) -> None:
        """Overwrite `tensors` with their values on rank 0, so that rounding cannot make the processes diverge."""
        if self.size == 1:
            return
        for tensor in tensors:
            distributed.broadcast(tensor, 0)
