"""Python processes that run at the lowest priority."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

import psutil

LOWEST_PRIORITY = getattr(psutil, "IDLE_PRIORITY_CLASS", 19)


def start_background_process(
    module_name: str, arguments: list[str], environment: dict[str, str], *, stdin: int, stderr: int
) -> subprocess.Popen[str]:
    """Run `python -m module_name` with a pipe as standard output. `environment` is added to that of this process."""
    # The stages' commands start with `python`, which must be this interpreter.
    search_path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", module_name, *arguments],
        stdin=stdin,
        stdout=subprocess.PIPE,
        stderr=stderr,
        env=os.environ | environment | {"PATH": search_path},
        encoding="utf-8",
        errors="replace",
    )
    with contextlib.suppress(psutil.Error):
        psutil.Process(process.pid).nice(LOWEST_PRIORITY)
    return process
