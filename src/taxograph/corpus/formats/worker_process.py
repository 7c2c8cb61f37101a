"""Execution of a native parser in a subprocess, under limits on memory and time."""

import contextlib
import subprocess
import sys
import time
from pathlib import Path

lazy import psutil

from taxograph.corpus import limits

_POLL_SECONDS = 0.02


def run_worker(
    script_name: str, path: Path, *arguments: str, max_memory_bytes: int, timeout_seconds: float
) -> subprocess.CompletedProcess[bytes]:
    """Run the script `script_name` of this package on `path`. If it exceeds a limit, kill it and raise LimitError."""
    command = [sys.executable, "-P", str(Path(__file__).with_name(script_name)), str(path.absolute()), *arguments]
    deadline = time.monotonic() + timeout_seconds
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            while time.monotonic() < deadline:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    output, error_output = process.communicate(timeout=_POLL_SECONDS)
                    return subprocess.CompletedProcess(command, process.returncode, output, error_output)
                if _measure_resident_bytes(process.pid) > max_memory_bytes:
                    raise limits.make_decompression_error(path, max_memory_bytes)
        finally:
            process.kill()
    raise limits.LimitError(f"{path}: extracting its text exceeds {timeout_seconds} seconds. Split or remove it.")


def _measure_resident_bytes(process_id: int) -> int:
    with contextlib.suppress(psutil.Error):
        process = psutil.Process(process_id)
        # On Windows, the interpreter of a virtual environment is a launcher with a child process.
        processes = [process, *process.children()] if sys.platform == "win32" else [process]
        return sum(member.memory_info().rss for member in processes)
    return 0
