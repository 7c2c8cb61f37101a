"""The `preset` command."""

import shlex

import click

lazy from taxograph.config.presets import get_paper_preset


@click.command("preset")
@click.argument("dataset")
def print_preset(dataset: str) -> None:
    """Print a built-in dataset's published settings as DVC options, as in: dvc exp run $(taxograph preset r8)"""
    dataset_name = dataset.lower()
    params = {"data.source": dataset_name} | get_paper_preset(dataset_name)
    arguments = []
    for key, value in params.items():
        arguments += ["-S", f"{key}={value}"]
    click.echo(shlex.join(arguments))
