"""The `graph` command."""

import json
from pathlib import Path

import click

from taxograph.cli.options import add_config_options, add_json_option, check_output_is_not_input
from taxograph.utils.owned_outputs import write_owned_output
lazy from taxograph.config.schema import Config
lazy from taxograph.evaluation.comparison import build_labeled_graph
lazy from taxograph.graphs.export import check_graph_format, write_graph
lazy from taxograph.graphs.statistics import compute_graph_statistics


@click.command("graph")
@click.argument("data")
@click.option("--kind", "graph_type", required=True, help="co_author, co_category, word_doc, word_doc_sim or knn.")
@click.option(
    "--output", "-o", "output_path", metavar="FILE", help="Also write the graph: .graphml, or .csv for an edge list."
)
@add_json_option
@add_config_options
def describe_graph(data: str, graph_type: str, output_path: str | None, as_json: bool, config: Config) -> None:
    """Build a graph of DATA, and print its statistics."""
    if output_path:
        check_graph_format(output_path)
        check_output_is_not_input(Path(output_path), data)
    graph, labeled_corpus = build_labeled_graph(data, graph_type, config)
    if output_path:
        with write_owned_output(output_path) as temporary_path:
            write_graph(graph, labeled_corpus.corpus, temporary_path)
    statistics = compute_graph_statistics(graph, labeled_corpus.labels, labeled_corpus.taxonomy)
    if as_json:
        click.echo(json.dumps(statistics, indent=2))
        return
    for name, value in statistics.items():
        unit = "%" if isinstance(value, float) else ""
        click.echo(f"{name.replace('_', ' '):<20}{value:>12,}{unit}")
