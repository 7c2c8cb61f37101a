"""The `export` command."""

from pathlib import Path

import click

from taxograph.cli.options import add_config_options
lazy from taxograph.config.schema import Config
lazy from taxograph.corpus.table_io import TABLE_WRITERS
lazy from taxograph.inference.export import export
lazy from taxograph.inference.predictor import load

UNTAGGED_REASONS = {
    "uncertain": "uncertain",
    "out_of_taxonomy": "unlike every class",
    "no_text": "without title or text",
    "no_class": "in no class",
}


@click.command("export")
@click.argument("model_directory", metavar="MODEL")
@click.argument("data")
@click.option(
    "--output",
    "-o",
    "output_path",
    required=True,
    metavar="OUT",
    type=Path,
    help="A .ris or .bib library, a .csv or .xlsx table, or a .md reading list.",
)
@click.option("--include-uncertain", is_flag=True, help="Tag uncertain predictions as well as accepted ones.")
@add_config_options
def export_documents(
    model_directory: str, data: str, output_path: Path, include_uncertain: bool, config: Config
) -> None:
    """Write the documents in DATA with their classes: the given ones, or else those that MODEL predicts."""
    summary = export(load(model_directory), data, output_path, config, include_uncertain=include_uncertain)
    is_table = output_path.suffix.lower() in TABLE_WRITERS
    prediction_kind = "an accepted or uncertain" if include_uncertain else "an accepted"
    click.echo(f"{output_path}: {summary.document_count:,} documents")
    prefix = "with" if is_table else "tagged with"
    click.echo(f"  {prefix} a given label: {summary.labeled_count:,}")
    click.echo(f"  {prefix} {prediction_kind} prediction: {summary.predicted_count:,}")
    for reason, document_count in summary.untagged_counts.items():
        hint = " (--include-uncertain tags them)" if reason == "uncertain" and not is_table else ""
        click.echo(f"  {'' if is_table else 'not tagged, '}{UNTAGGED_REASONS[reason]}: {document_count:,}{hint}")
