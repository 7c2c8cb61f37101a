"""Local task execution in which the calling process works while the worker processes start.

`joblib.Parallel` leaves the calling process idle and waits for every worker's imports.
benchmarks/process_pool.py measures the difference.
"""

import contextlib
import itertools
import multiprocessing
import os
import pickle
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future
from typing import Any

lazy import psutil
lazy from loky import ProcessPoolExecutor
lazy from tqdm import tqdm

type TaskFunction = Callable[[Any, Any], Any]

# A worker spends seconds on imports, so none is started for a job that ends within this delay.
WORKER_START_DELAY_SECONDS = 1.0
# Workers show no progress bars, and loky must not restart one because a loaded model looks like a memory leak.
WORKER_ENVIRONMENT = {"TQDM_DISABLE": "1", "LOKY_MAX_MEMORY_LEAK_SIZE": str(1 << 50)}

# The task function and the shared input. It is filled in worker processes only.
_worker_context: dict[str, Any] = {}


def run_locally(function: TaskFunction, shared: Any, tasks: Sequence[Any], process_count: int) -> Iterator[Any]:
    """Yield `function(shared, task)` for each task, in order, using `process_count` processes including this one."""
    # A daemonic process may not have children.
    worker_count = 0 if multiprocessing.current_process().daemon else process_count - 1
    local_results: dict[int, Any] = {}
    with contextlib.closing(_WorkerPool(function, shared, tasks, worker_count)) as pool:
        for index, task in enumerate(tasks):
            while index not in local_results and not pool.is_finished(index):
                next_index = pool.acquire_task_index()
                if next_index is None:
                    break
                local_results[next_index] = function(shared, tasks[next_index])
            try:
                result = local_results.pop(index) if index in local_results else pool.futures[index].result()
            except BrokenExecutor:
                # The worker was killed, for example by the out-of-memory killer.
                result = function(shared, task)
            yield result


class _WorkerPool:
    """Worker processes, each with a thread that starts it and submits one task at a time to it."""

    def __init__(self, function: TaskFunction, shared: Any, tasks: Sequence[Any], worker_count: int) -> None:
        self.futures: dict[int, Future[Any]] = {}
        self._tasks = tasks
        self._task_indices = itertools.count()
        self._lock = threading.RLock()
        self._is_closed = False
        self._executors: list[Any] = []
        # Serialized before any local task runs, because those tasks add cached values to `shared`.
        self._payload = pickle.dumps((function, shared)) if worker_count else b""
        self._timers = [threading.Timer(WORKER_START_DELAY_SECONDS, self._dispatch_tasks) for _ in range(worker_count)]
        for timer in self._timers:
            timer.start()

    def acquire_task_index(self) -> int | None:
        """Return the index of the next unassigned task, or None if there is none."""
        with self._lock:
            index = next(self._task_indices)
            return index if index < len(self._tasks) and not self._is_closed else None

    def is_finished(self, index: int) -> bool:
        """Return whether a worker has finished the task at `index`."""
        return index in self.futures and self.futures[index].done()

    def close(self) -> None:
        """Kill the workers, and cancel those that have not started."""
        with self._lock:
            self._is_closed = True
        for timer in self._timers:
            timer.cancel()
        for executor in self._executors:
            executor.shutdown(kill_workers=True)

    def _dispatch_tasks(self) -> None:
        with self._lock:
            if self._is_closed:
                return
            executor = ProcessPoolExecutor(
                1, initializer=_initialize_worker, initargs=(self._payload, os.getpid()), env=WORKER_ENVIRONMENT
            )
            self._executors.append(executor)
            # This empty task finishes once the worker is initialized.
            future = executor.submit(int)
        while not future.exception():
            with self._lock:
                index = self.acquire_task_index()
                if index is None:
                    return
                future = _submit_task(executor, self._tasks[index])
                self.futures[index] = future


def _submit_task(executor: Any, task: Any) -> Future[Any]:
    try:
        return executor.submit(_run_worker_task, task)
    except BrokenExecutor as error:
        failed_future: Future[Any] = Future()
        failed_future.set_exception(error)
        return failed_future


def _initialize_worker(payload: bytes, parent_pid: int) -> None:
    # tqdm's default lock is a semaphore, which Python reports as leaked when a worker is killed.
    tqdm.set_lock(threading.RLock())
    threading.Thread(target=_wait_for_parent_exit, args=(parent_pid,), daemon=True).start()
    _worker_context["function"], _worker_context["shared"] = pickle.loads(payload)


def _wait_for_parent_exit(parent_pid: int) -> None:
    """Terminate this worker when the process `parent_pid` has exited."""
    with contextlib.suppress(psutil.NoSuchProcess):
        parent = psutil.Process(parent_pid)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(1)
    os._exit(1)


def _run_worker_task(task: Any) -> Any:
    return _worker_context["function"](_worker_context["shared"], task)
