"""Execution of shell commands in a project directory."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from synthetic_data import ROOT

GIT_IDENTITY = {f"GIT_{role}_{field}": "test" for role in ("AUTHOR", "COMMITTER") for field in ("NAME", "EMAIL")}


def run_shell(directory, command, *, expect_success=True, tools=Path(sys.executable).parent, **environment):
    """Run `command` with the directory `tools` first on PATH, and assert that its success equals `expect_success`.

    Returns standard output, followed by standard error if the command failed.
    """
    variables = os.environ | GIT_IDENTITY
    variables["PATH"] = f"{tools}{os.pathsep}{os.environ['PATH']}"
    variables["DVC_SITE_CACHE_DIR"] = str(Path(os.environ["TAXOGRAPH_CACHE"]) / "dvc")
    result = subprocess.run(
        ["bash", "-ec", command], cwd=directory, env=variables | environment, capture_output=True, text=True
    )
    assert (result.returncode == 0) == expect_success, result.stdout[-3000:] + result.stderr[-3000:]
    return result.stdout if expect_success else result.stdout + result.stderr


def parse_executed_stages(output):
    """Return the names of the stages that DVC's `output` reports as executed."""
    return set(re.findall(r"Running stage '([^']+)'", output))


def copy_checkout(directory):
    """Copy the working tree's files to `directory`, and commit them in a new repository."""
    for name in run_shell(ROOT, "git ls-files --cached --others --exclude-standard").splitlines():
        if (ROOT / name).is_file():
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, directory / name)
    run_shell(directory, "git init --quiet && git add --all && git commit --quiet --message copy")
    return directory
