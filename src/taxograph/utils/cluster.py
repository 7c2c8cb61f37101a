"""Task execution on a Dask cluster, through joblib's Dask backend."""

import pickle
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import joblib

from taxograph.utils.exceptions import InputError

CONNECT_TIMEOUT_SECONDS = 20


def run_on_cluster(
    function: Callable[[Any, Any], Any], shared: Any, tasks: Sequence[Any], address: str
) -> Iterator[Any]:
    """Yield `function(shared, task)` for each task, in order, computed by the workers of the scheduler at `address`."""
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError("A cluster needs Dask. Install taxograph[dask], here and on the workers.") from None
    try:
        client = Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except OSError, ValueError:
        raise InputError(f"No Dask scheduler answers at {address}. Start one, or correct the address.") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=CONNECT_TIMEOUT_SECONDS)
        except TimeoutError:
            raise InputError(f"The scheduler at {address} has no workers. Start some with `dask worker`.") from None
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            # Dask recomputes a task's result after its worker dies, but it cannot restore scattered data.
            shared_future = client.submit(bytes, pickle.dumps(shared), pure=False)
        # joblib scatters large arguments, except bytes.
        calls = (joblib.delayed(_run_pickled_task)(function, shared_future, pickle.dumps(task)) for task in tasks)
        try:
            yield from _create_parallel(client)(calls)
        except KilledWorker:
            raise InputError(f"One task killed several workers of {address}. Give them more memory.") from None


def _create_parallel(client: Any) -> joblib.Parallel:
    with joblib.parallel_config(backend="dask", client=client):
        backend, _ = joblib.parallel.get_active_backend()
    # With one job, joblib would run the tasks in this process, and not on a cluster's only worker.
    job_count = max(sum(client.nthreads().values()), 2)
    backend.effective_n_jobs = lambda n_jobs: job_count
    return joblib.Parallel(job_count, backend=backend, return_as="generator", batch_size=1)


def _run_pickled_task(function: Callable[[Any, Any], Any], shared: bytes, task: bytes) -> Any:
    return function(pickle.loads(shared), pickle.loads(task))
