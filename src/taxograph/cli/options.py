"""Options and argument checks that several commands have in common."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from taxograph.utils.exceptions import InputError
lazy from taxograph.config.overrides import parse_assignments
lazy from taxograph.config.presets import get_paper_preset
lazy from taxograph.config.schema import parse_config
lazy from taxograph.corpus.sources import get_dataset_name
lazy from taxograph.corpus.table_io import check_table_suffix
lazy from taxograph.utils.parallel import configure_parallelism

type Command = Callable[..., None]

DEFAULT_MODEL_NAMES = ("fusion", "svm", "nb")

add_json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")


def add_config_options(command: Command) -> Command:
    """Add the options for settings and parallelism to `command`, which receives the settings as `config`."""

    @click.option("--set", "-S", "assignments", multiple=True, metavar="KEY=VALUE", help="Set a key of params.yaml.")
    @click.option("--preset", type=click.Choice(["paper"]), help="Use a built-in dataset's published settings.")
    @click.option("--labels", metavar="FILE", help="A sheet of ids and labels, which override those in DATA.")
    @click.option("--taxonomy", metavar="FILE", help="The classes, with descriptions and hints.")
    @click.option("--jobs", type=click.IntRange(1), metavar="N", help="The maximum number of processes.")
    @click.option("--cluster", metavar="ADDRESS", help="A Dask scheduler for model fits and embeddings.")
    @functools.wraps(command)
    def run_command(
        assignments: tuple[str, ...],
        preset: str | None,
        labels: str | None,
        taxonomy: str | None,
        jobs: int | None,
        cluster: str | None,
        **arguments: Any,
    ) -> None:
        params = get_paper_preset(get_dataset_name(arguments["data"] or "")) if preset else {}
        if labels:
            params["data.labels"] = labels
        if taxonomy:
            params["data.taxonomy"] = taxonomy
        config = parse_config(params | parse_assignments(assignments))
        with configure_parallelism(jobs, cluster):
            command(config=config, **arguments)

    return run_command


def check_output_table(output_path: Path, data: str) -> None:
    """Raise InputError if `output_path` has no writable table format, or is the input file `data`."""
    check_table_suffix(output_path)
    check_output_is_not_input(output_path, data)


def check_output_is_not_input(output_path: Path, data: str) -> None:
    """Raise InputError if `output_path` is the input file `data`."""
    if output_path.exists() and Path(data).exists() and output_path.samefile(data):
        raise InputError(f"{output_path} contains your documents, and would be overwritten. Specify another file.")
