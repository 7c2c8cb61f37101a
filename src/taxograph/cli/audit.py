"""The `audit` command."""

import json

import click

from taxograph.cli.options import add_config_options, add_json_option
lazy from taxograph.config.schema import Config
lazy from taxograph.evaluation.audit.formatting import format_audit
lazy from taxograph.evaluation.audit.run import audit


@click.command("audit")
@click.argument("data")
@click.option("--graph", "graph_types", multiple=True, metavar="KIND", help="A graph, such as word_doc. Repeatable.")
@click.option("--edges", metavar="FILE", help="An edge list to evaluate: source,target or source_row,target_row.")
@add_json_option
@add_config_options
def audit_corpus(data: str, graph_types: tuple[str, ...], edges: str | None, as_json: bool, config: Config) -> None:
    """Check DATA for leakage, and test whether graphs improve accuracy: by default co_author and co_category."""
    result = audit(data, config, graphs=graph_types or None, edges=edges)
    click.echo(json.dumps(result.to_json(), indent=2) if as_json else format_audit(result))
