"""Process-wide settings. Only entry points apply them; importing the library changes none."""

import atexit
import gc
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

lazy from tqdm import tqdm


class _StderrHandler(logging.Handler):
    """Writes each record to the current standard error, above any progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        tqdm.write(self.format(record), file=sys.stderr)


def configure_process() -> None:
    """Configure logging, memory pages and interpreter exit for a command or a pipeline stage."""
    logger = logging.getLogger("taxograph")
    if any(isinstance(handler, _StderrHandler) for handler in logger.handlers):
        return
    logger.addHandler(_StderrHandler())
    logger.setLevel(logging.INFO)
    # torch reads this at its first allocation. With small pages, page faults take a third of an epoch on a large graph.
    if Path("/sys/kernel/mm/transparent_hugepage").exists():
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    atexit.register(_skip_final_garbage_collection)


@contextmanager
def set_default_environment_variable(name: str, value: str) -> Iterator[None]:
    """Set the environment variable `name` to `value` for the duration of the block, unless it is already defined."""
    if name in os.environ:
        yield
        return
    os.environ[name] = value
    try:
        yield
    finally:
        os.environ.pop(name, None)


def _skip_final_garbage_collection() -> None:
    """Exclude all objects from the collection at exit, which takes over a second with torch and transformers."""
    # If the objects of triton (imported by CUDA builds of torch) are not collected, nanobind prints a leak report.
    if "triton" not in sys.modules:
        gc.freeze()
