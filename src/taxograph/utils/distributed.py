"""The rank of this process under `accelerate launch`, which runs one command in several processes."""

import os


def is_distributed() -> bool:
    """Return whether this process is one of several in a distributed launch."""
    return "LOCAL_RANK" in os.environ and int(os.environ.get("WORLD_SIZE", 1)) > 1


def is_main_process() -> bool:
    """Return whether this process has rank 0. Only that process prints results and saves the model."""
    return not is_distributed() or os.environ.get("RANK", "0") == "0"
