"""Task functions and plugins that the worker processes of test_parallel.py import."""

import contextlib
import os
import threading
import time
from pathlib import Path

from distributed import WorkerPlugin

from taxograph.utils import process_pool
from taxograph.utils.exceptions import InputError
from taxograph.utils.parallel import ResourceRequirements, map_parallel

TIMEOUT_SECONDS = 90


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def wait_for_two_processes(barrier_directory):
    wait_until(lambda: len(list(barrier_directory.iterdir())) >= 2)


def wait_at_barrier(barrier_directory):
    (barrier_directory / str(os.getpid())).touch()
    wait_for_two_processes(barrier_directory)


def sleep_after_barrier(barrier_directory, task):
    wait_at_barrier(barrier_directory)
    time.sleep(200)


def sleep_in_two_processes(barrier_directory):
    list(map_parallel(sleep_after_barrier, Path(barrier_directory), range(2), ResourceRequirements(1)))


def get_pid_after_barrier(barrier_directory, task):
    wait_at_barrier(barrier_directory)
    return task, os.getpid()


def kill_worker_process(shared, task):
    parent_pid, barrier_directory = shared
    wait_at_barrier(barrier_directory)
    if os.getpid() != parent_pid:
        os._exit(1)
    return task


def raise_worker_error(shared, task):
    parent_pid, barrier_directory = shared
    wait_at_barrier(barrier_directory)
    if os.getpid() != parent_pid:
        raise InputError("raised in a worker")


class WorkerOnlyPool(process_pool._WorkerPool):
    """A pool that assigns no task to the calling process."""

    def acquire_task_index(self):
        if threading.current_thread() is not threading.main_thread():
            return super().acquire_task_index()
        wait_until(lambda: len(self.futures) == len(self._tasks))
        return None


class WorkerKillPlugin(WorkerPlugin):
    """Sends `signal_number` to the first Dask worker that starts its `task_count`-th task."""

    def __init__(self, task_count, marker_path, signal_number):
        self.remaining_task_count = task_count
        self.marker_path = marker_path
        self.signal_number = signal_number

    def transition(self, key, start, finish, **_):
        if finish == "executing":
            self.remaining_task_count -= 1
        if self.remaining_task_count == 0:
            with contextlib.suppress(FileExistsError):
                self.marker_path.touch(exist_ok=False)
                os.kill(os.getpid(), self.signal_number)
