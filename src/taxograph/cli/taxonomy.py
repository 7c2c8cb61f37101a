"""The `taxonomy` commands."""

import json
from collections.abc import Callable
from pathlib import Path

import click

from taxograph.cli.options import add_config_options, add_json_option
from taxograph.cli.review import add_project_settings
from taxograph.utils.exceptions import InputError
lazy from taxograph.config.schema import Config
lazy from taxograph.corpus import taxonomy_editing
lazy from taxograph.corpus.label_cells import count_labels_per_node
lazy from taxograph.corpus.label_matrix import LabelMatrix
lazy from taxograph.corpus.label_store.location import is_project
lazy from taxograph.corpus.labels import LabeledCorpus, apply_labels
lazy from taxograph.corpus.schema import load_table
lazy from taxograph.corpus.sources import get_dataset_name, load_collection, load_source
lazy from taxograph.corpus.taxonomy import SURVEY_TAXONOMY_PATH, Taxonomy
lazy from taxograph.corpus.taxonomy_file import draft_taxonomy, format_taxonomy, initialize_taxonomy_file
lazy from taxograph.inference.predictor import load
lazy from taxograph.pipeline.runtime.paths import SOURCE_PATH

add_file_option = click.option(
    "--taxonomy", "taxonomy_path", metavar="FILE", help="The file to edit.  [default: data.taxonomy of the project]"
)


@click.group("taxonomy")
def manage_taxonomy() -> None:
    """Show or change the classes. No label is lost, and your documents are not modified."""


@manage_taxonomy.command("show")
@click.argument("data", required=False)
@add_json_option
@add_config_options
def show_taxonomy(data: str | None, as_json: bool, config: Config) -> None:
    """Print the tree of classes, with the number of labeled documents in DATA or in the project."""
    config = add_project_settings(config, ("data",))
    if data or is_project(Path.cwd()):
        collection = load_collection(data, config) if data else _load_project_collection(config)
        labels = collection.labels
        taxonomy = draft_taxonomy(labels.class_names, collection.taxonomy)
    else:
        labels = LabelMatrix.from_rows([])
        taxonomy = Taxonomy.read(_get_taxonomy_path(config))
    counts = count_labels_per_node(labels, taxonomy)
    if as_json:
        rows = [node.to_state() | {"count": total, "own_count": direct} for node, (direct, total) in counts.items()]
        click.echo(json.dumps(rows, indent=2))
        return
    for node, (direct_count, total_count) in counts.items():
        count_column = f"{total_count:>7,}  " if len(labels) else ""
        suffix = f"  ({direct_count:,} in no subclass)" if direct_count and not taxonomy.is_leaf(node) else ""
        click.echo(f"{count_column}{'  ' * len(node.parent_path)}{node.name}{suffix}")
    if no_class_count := labels.to_rows().count([]):
        click.echo(f"{no_class_count:>7,}  (no class)")
    if unlabeled_count := len(labels) - labels.labeled_count:
        click.echo(f"{unlabeled_count:>7,}  (unlabeled)")


@manage_taxonomy.command("add")
@click.argument("name")
@click.option("--parent", metavar="CLASS", help="The class to add it under.  [default: the top level]")
@click.option("--description", default="", help="A definition of the class.")
@click.option("--hints", "hint_lists", multiple=True, metavar="A,B", help="Keywords of the class.")
@click.option(
    "--model", "model_directory", metavar="DIR", help="Start a missing or empty file with this model's classes."
)
@add_file_option
def add_class(
    name: str,
    parent: str | None,
    description: str,
    hint_lists: tuple[str, ...],
    model_directory: str | None,
    taxonomy_path: str | None,
) -> None:
    """Add the class NAME, or restore a removed or merged one with its labels."""
    hints = [hint.strip() for hint_list in hint_lists for hint in hint_list.split(",") if hint.strip()]
    if model_directory and taxonomy_path:
        model = load(model_directory).model
        initialize_taxonomy_file(Path(taxonomy_path), draft_taxonomy(model.class_names_, model.taxonomy or Taxonomy()))
    _apply_edit(
        taxonomy_path,
        lambda path: taxonomy_editing.add_class(path, name, parent=parent, description=description, hints=hints),
        f"Added {name!r}.",
    )


@manage_taxonomy.command("rename")
@click.argument("label", metavar="CLASS")
@click.argument("new_name")
@add_file_option
def rename_class(label: str, new_name: str, taxonomy_path: str | None) -> None:
    """Rename CLASS. Labels with its old name stay valid."""
    message = f"Renamed {label!r} to {new_name!r}."
    _apply_edit(taxonomy_path, lambda path: taxonomy_editing.rename_class(path, label, new_name), message)


@manage_taxonomy.command("merge")
@click.argument("labels", metavar="CLASS...", nargs=-1, required=True)
@click.option("--into", "target", metavar="NAME", help="An existing or a new class.  [default: the last CLASS]")
@add_file_option
def merge_classes(labels: tuple[str, ...], target: str | None, taxonomy_path: str | None) -> None:
    """Merge classes, with their labels, hints and subclasses."""
    into = target or labels[-1]
    message = f"Merged {', '.join(repr(label) for label in labels if label != into)} into {into!r}."
    _apply_edit(taxonomy_path, lambda path: taxonomy_editing.merge_classes(path, labels, into), message)


@manage_taxonomy.command("split")
@click.argument("label", metavar="CLASS")
@click.argument("new_names", metavar="NEW_NAME...", nargs=-1, required=True)
@add_file_option
def split_class(label: str, new_names: tuple[str, ...], taxonomy_path: str | None) -> None:
    """Give CLASS the subclasses NEW_NAME. Its labels stay on it until you review them."""
    message = f"Split {label!r}. `taxograph review` asks about its documents first."
    _apply_edit(taxonomy_path, lambda path: taxonomy_editing.split_class(path, label, new_names), message)


@manage_taxonomy.command("remove")
@click.argument("label", metavar="CLASS")
@add_file_option
def remove_class(label: str, taxonomy_path: str | None) -> None:
    """Remove CLASS. Its labels and subclasses go to its parent; without one, its labels are ignored."""
    message = f"Removed {label!r}. Adding it again restores its labels."
    _apply_edit(taxonomy_path, lambda path: taxonomy_editing.remove_class(path, label), message)


@manage_taxonomy.command("import")
@click.argument("skos_path", metavar="FILE")
@click.option("--language", default="en", show_default=True, help="The preferred language of the names.")
def convert_taxonomy(skos_path: str, language: str) -> None:
    """Print the SKOS vocabulary FILE as a YAML taxonomy, which can be edited."""
    click.echo(format_taxonomy(Taxonomy.read(skos_path, language)).encode(), nl=False)


def _apply_edit(taxonomy_path: str | None, edit: Callable[[Path], Taxonomy], message: str) -> None:
    path = Path(taxonomy_path) if taxonomy_path else _prepare_project_taxonomy()
    edit(path)
    next_step = "Run `dvc repro`" if is_project(Path.cwd()) else f"Train with --taxonomy {path}"
    click.echo(f"{message} {next_step} to update the model.")


def _prepare_project_taxonomy() -> Path:
    """Return the project's taxonomy file. If the pipeline ignores its content, list the labels' classes in it."""
    config = add_project_settings(Config(), ("data",))
    path = _get_taxonomy_path(config)
    taxonomy = Taxonomy.read(path)
    if taxonomy.is_empty or taxonomy == Taxonomy.read(SURVEY_TAXONOMY_PATH):
        collection = _load_project_collection(config)
        if collection.taxonomy.is_empty:
            draft = draft_taxonomy(collection.labels.class_names, collection.taxonomy)
            initialize_taxonomy_file(path, draft, replaces_classes=True)
    return path


def _get_taxonomy_path(config: Config) -> Path:
    if not config.data.taxonomy:
        raise InputError("No taxonomy is set. Run this in a project with data.taxonomy, or pass --taxonomy FILE.")
    return Path(config.data.taxonomy)


def _load_project_collection(config: Config) -> LabeledCorpus:
    """Load the project's documents and current labels, without a request to arXiv."""
    if config.data.source != "arxiv":
        return apply_labels(load_source(config), config, get_dataset_name(config.data.source))
    if not SOURCE_PATH.exists():
        raise InputError("The papers have not been fetched. Run `dvc repro scrape` first.")
    return apply_labels(load_table(SOURCE_PATH), config)
