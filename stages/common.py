"""Set-up and error handling of every stage. Import this module before any module of taxograph."""

import sys
from collections.abc import Callable
from pathlib import Path

# Otherwise, with an editable install, a `--temp` experiment would import the workspace's code instead of its copy.
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "src"))

try:
    from taxograph.pipeline.runtime.project_config import load_project_config
    from taxograph.utils.exceptions import InputError
    from taxograph.utils.process import configure_process
except ImportError as error:
    if str(error.name).startswith("taxograph."):
        sys.exit("Error: These stages are from another version of Taxograph. Run `taxograph init . --upgrade`.")
    sys.exit(f"{sys.executable} lacks {error.name}. Activate the environment in which Taxograph is installed.")

configure_process()

# This also compares the code digests, so it must precede the stage's imports, which fail with another version.
try:
    CONFIG = load_project_config()
except (InputError, OSError) as error:
    sys.exit(f"Error: {error}")


def run_stage(stage: Callable[..., None]) -> None:
    """Call `stage(config, *command_line_arguments)`. An InputError or OSError exits with a one-line message."""
    try:
        stage(CONFIG, *sys.argv[1:])
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")
