"""The `discover` command."""

import json
import shlex
from dataclasses import asdict
from pathlib import Path

import click

from taxograph.cli.options import add_config_options, add_json_option
from taxograph.cli.review import add_project_settings
lazy from taxograph.active_learning.class_discovery import ClassProposal, discover
lazy from taxograph.config.schema import Config
lazy from taxograph.corpus.label_store.location import is_project
lazy from taxograph.inference.predictor import load

DEFAULT_TAXONOMY_NAME = "taxonomy.yaml"


@click.command("discover")
@click.argument("model_directory", metavar="MODEL")
@click.argument("data")
@click.option(
    "--count", "-n", default=10, show_default=True, type=click.IntRange(1), help="The most proposals to print."
)
@add_json_option
@add_config_options
def discover_classes(model_directory: str, data: str, count: int, as_json: bool, config: Config) -> None:
    """Propose new classes for the documents in DATA that fit those of MODEL badly."""
    project_config = add_project_settings(config, ("data.labels", "data.taxonomy", "data.task"))
    proposals = discover(load(model_directory), data, project_config, count=count)
    target_options = []
    if config.data.taxonomy or not (is_project(Path.cwd()) and project_config.data.taxonomy):
        target_options = ["--taxonomy", config.data.taxonomy or DEFAULT_TAXONOMY_NAME, "--model", model_directory]
    commands = [_format_add_command(proposal, target_options) for proposal in proposals]
    if as_json:
        rows = [asdict(proposal) | {"command": command} for proposal, command in zip(proposals, commands, strict=True)]
        click.echo(json.dumps({"proposals": rows}, indent=2))
        return
    for number, (proposal, command) in enumerate(zip(proposals, commands, strict=True), 1):
        click.echo(f"{number}. {proposal.name}: {proposal.size:,} documents")
        click.echo(f"   terms: {', '.join(proposal.key_terms)}")
        for title in proposal.examples:
            click.echo(f"   - {''.join(character if character.isprintable() else ' ' for character in title)}")
        click.echo(f"   {command}\n")
    if proposals:
        click.echo("Run a command to adopt its class, under any name. It adds the hints, and labels no document.")
    else:
        click.echo("No cluster of unlabeled or (no class) documents is distinct from the labeled ones.")


def _format_add_command(proposal: ClassProposal, target_options: list[str]) -> str:
    hints = ",".join(proposal.key_terms)
    return shlex.join(["taxograph", "taxonomy", "add", proposal.name, "--hints", hints, *target_options])
