"""A `dvc repro` in the background."""

import contextlib
import subprocess
import threading
from collections import deque
from typing import Literal

import psutil

from taxograph.pipeline.background_process import start_background_process

type RunStatus = Literal["running", "succeeded", "failed"]

LOG_LINE_COUNT = 12


class PipelineRun:
    """Runs the pipeline of the working directory, starting at once.

    Attributes
    ----------
    status : {"running", "succeeded", "failed"}
    log_lines : deque of str
        The end of the output.
    """

    def __init__(self) -> None:
        self.status: RunStatus = "running"
        self.log_lines: deque[str] = deque(maxlen=LOG_LINE_COUNT)
        self._process = start_background_process(
            "dvc", ["repro"], {}, stdin=subprocess.DEVNULL, stderr=subprocess.STDOUT
        )
        threading.Thread(target=self._read_output, daemon=True).start()

    def stop_process(self) -> None:
        """End the run and its current stage, if it is still running."""
        if self.status == "running":
            with contextlib.suppress(psutil.Error):
                parent = psutil.Process(self._process.pid)
                for process in [*parent.children(recursive=True), parent]:
                    process.terminate()

    def _read_output(self) -> None:
        with self._process as process:
            assert process.stdout
            for line in filter(str.strip, process.stdout):
                self.log_lines.append(line.rstrip())
        self.status = "failed" if process.returncode else "succeeded"
