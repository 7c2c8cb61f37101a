"""The `init` command."""

import shlex
from pathlib import Path

import click

from taxograph.cli.options import add_config_options
lazy from taxograph.config.schema import Config
lazy from taxograph.pipeline.scaffold import init_project
lazy from taxograph.pipeline.upgrade import upgrade_project

NO_LABELS_HINT = """\
If a column contains your labels, set it in params.yaml: data.columns: {label: NAME}. For Zotero's tags, NAME is
`Manual Tags` in CSV and `keywords` in RIS or BibTeX; list the tags that are classes in taxonomy.yaml.
If you have no labels yet, list your classes in taxonomy.yaml, and label documents in labels.csv."""


@click.command("init")
@click.argument("directory", metavar="DIR", type=Path)
@click.option("--data", metavar="FILE", help="Your documents, or a built-in dataset.  [default: the sample]")
@click.option("--upgrade", is_flag=True, help="Update an existing project's pipeline to the installed version.")
@add_config_options
def set_up_project(directory: Path, data: str | None, upgrade: bool, config: Config) -> None:
    """Create a Git and DVC project in DIR, with an initial taxonomy from your labels."""
    if upgrade:
        if data or config.to_params():
            raise click.UsageError("--upgrade preserves the project's settings. Change them in params.yaml.")
        upgrade_project(directory)
        click.echo(f"Upgraded {directory}. `git diff` shows the changes.")
        return

    labeled_corpus = init_project(directory, data, config)
    if labeled_corpus is not None:
        labels = labeled_corpus.labels
        class_count = len(labels.class_names)
        click.echo(f"Read {len(labels):,} documents, with {labels.labeled_count:,} labels in {class_count:,} classes.")
        if not labels.labeled_count:
            click.echo(NO_LABELS_HINT)
    click.echo(f"Created a project in {directory}. Describe your classes in taxonomy.yaml, then run `dvc repro` there.")
    click.echo(f"To label documents in your browser, run `taxograph serve {shlex.quote(str(directory))}`.")
