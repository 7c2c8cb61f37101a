"""Parallel execution of independent tasks on local cores or a Dask cluster, with the same results on either."""

import contextlib
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any

lazy import joblib
lazy import psutil
lazy import torch
lazy from threadpoolctl import threadpool_limits

from taxograph.utils.distributed import is_distributed
from taxograph.utils.exceptions import InputError
lazy from taxograph.utils.cluster import run_on_cluster
lazy from taxograph.utils.process_pool import run_locally
lazy from taxograph.utils.torch_device import select_device

MAX_MEMORY_FRACTION = 1 / 3
CGROUP_MEMORY_LIMIT_PATHS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))

_is_inside_task = ContextVar("is_inside_task", default=False)
_job_count: ContextVar[int | None] = ContextVar("job_count", default=None)
_cluster_address: ContextVar[str | None] = ContextVar("cluster_address", default=None)
# The torch generator and the thread limits are per process, and a Dask worker may have several threads.
_task_lock = threading.Lock()


@dataclass(frozen=True)
class ResourceRequirements:
    """The resources that one task needs.

    Attributes
    ----------
    memory_bytes : float
        An estimate of the peak memory.
    uses_torch : bool
        Whether the task runs torch, and therefore the accelerator if there is one.
    thread_count : int
        The number of threads up to which the task speeds up linearly.
    """

    memory_bytes: float
    uses_torch: bool = False
    thread_count: int = 1


@contextlib.contextmanager
def configure_parallelism(jobs: int | None = None, cluster: str | None = None) -> Iterator[None]:
    """Override `TAXOGRAPH_JOBS` with `jobs` and `TAXOGRAPH_CLUSTER` with `cluster` within the block."""
    with _job_count.set(jobs or _job_count.get()), _cluster_address.set(cluster or _cluster_address.get()):
        yield


def map_parallel[Result](
    function: Callable[[Any, Any], Result], shared: Any, tasks: Sequence[Any], requirements: ResourceRequirements
) -> Iterator[Result]:
    """Yield `function(shared, task)` for each task, in order.

    Floating-point rounding depends on the thread count. That count is therefore derived from the tasks and
    this machine only, and never from the number of jobs or from the cluster.

    Parameters
    ----------
    function : callable
        A picklable function of `shared` and one task.
    shared : object
        The input that all tasks have in common. Each worker process deserializes it once.
    tasks : sequence
    requirements : ResourceRequirements
        The resources that one task needs.
    """
    if _is_inside_task.get() or not tasks or is_distributed():
        return (function(shared, task) for task in tasks)
    core_count = _count_cores()
    max_process_count = min(len(tasks), _compute_max_concurrency(requirements))
    process_count = min(max(core_count // requirements.thread_count, 1), max_process_count)
    runner = _TaskRunner(function, core_count // process_count, requirements.uses_torch)
    if address := _cluster_address.get() or os.environ.get("TAXOGRAPH_CLUSTER"):
        return run_on_cluster(runner, shared, tasks, address)
    return run_locally(runner, shared, tasks, min(_get_job_count() or process_count, max_process_count))


def get_memory_limit() -> int:
    """Return the physical memory in bytes, or the container's memory limit if that is lower."""
    limits = [psutil.virtual_memory().total]
    for path in CGROUP_MEMORY_LIMIT_PATHS:
        # The file is absent outside a container, and holds "max" if there is no limit.
        with contextlib.suppress(OSError, ValueError):
            limits.append(int(path.read_text(encoding="ascii")))
    return min(limits)


@dataclass(frozen=True)
class _TaskRunner:
    """Calls `function` with a fixed number of BLAS, OpenMP and torch threads."""

    function: Callable[[Any, Any], Any]
    thread_count: int
    uses_torch: bool

    def __call__(self, shared: Any, task: Any) -> Any:
        with _task_lock, _is_inside_task.set(True), contextlib.ExitStack() as cleanup:
            if self.uses_torch:
                cleanup.callback(torch.set_num_threads, torch.get_num_threads())
                torch.set_num_threads(self.thread_count)
            with threadpool_limits(self.thread_count):
                return self.function(shared, task)


def _count_cores() -> int:
    thread_limit = os.environ.get("OMP_NUM_THREADS", "")
    if thread_limit.isdecimal() and int(thread_limit):
        return int(thread_limit)
    return joblib.cpu_count(only_physical_cores=True)


def _compute_max_concurrency(requirements: ResourceRequirements) -> int:
    if requirements.uses_torch and select_device().type != "cpu":
        return 1
    return max(int(get_memory_limit() * MAX_MEMORY_FRACTION // requirements.memory_bytes), 1)


def _get_job_count() -> int | None:
    if job_count := _job_count.get():
        return job_count
    value = os.environ.get("TAXOGRAPH_JOBS")
    if not value:
        return None
    if not (value.isdecimal() and int(value)):
        raise InputError(f"TAXOGRAPH_JOBS={value} is not allowed. Give a positive integer.")
    return int(value)
