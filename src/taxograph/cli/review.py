"""The `review` command."""

from pathlib import Path

import click

from taxograph.cli.options import add_config_options, check_output_table
lazy from taxograph.active_learning.review_sheet import check_review_sheet, update_review_sheet
lazy from taxograph.active_learning.session import list_answer_classes, review
lazy from taxograph.config.schema import Config, flatten_params
lazy from taxograph.corpus.label_sheet import REASON_LABEL_NEXT
lazy from taxograph.corpus.label_store.location import find_project_directory, is_project, open_label_store
lazy from taxograph.corpus.label_store.store import REVIEW_WORKBOOK_NAME, LabelStore
lazy from taxograph.inference.predictor import load
lazy from taxograph.pipeline.repository import is_visible_to_git
lazy from taxograph.pipeline.runtime.project_config import read_params_file


@click.command("review")
@click.argument("model_directory", metavar="DIR")
@click.argument("data")
@click.option(
    "--output",
    "-o",
    "output_path",
    metavar="OUT",
    type=Path,
    help="The review sheet. Existing answers are preserved.  [default: review.xlsx, in answers/ of a project]",
)
@click.option(
    "--count",
    "-n",
    "query_count",
    default=20,
    show_default=True,
    type=click.IntRange(0, 5000),
    help="The number of documents to label. A quarter of them are drawn at random.",
)
@click.option(
    "--doubts",
    "max_mislabel_count",
    default=10,
    show_default=True,
    type=click.IntRange(0),
    help="The maximum number of labels to check.",
)
@add_config_options
def write_review_sheet(
    model_directory: str, data: str, output_path: Path | None, query_count: int, max_mislabel_count: int, config: Config
) -> None:
    """Write a sheet of the most informative unlabeled documents, and of the labels most likely to be wrong."""
    project_config = add_project_settings(config, ("data.labels", "data.taxonomy", "data.task"))
    store = _find_workbook_store(project_config.data.labels, output_path)
    sheet_path = output_path or (store.workbook_path if store else Path(REVIEW_WORKBOOK_NAME))
    check_output_table(sheet_path, data)
    if sheet_path.exists():
        check_review_sheet(sheet_path)
    if store:
        config = project_config
    elif sheet_path.exists() and "data.labels" not in config.to_params():
        config = config.with_overrides({"data.labels": str(sheet_path)})

    filer = load(model_directory)
    questions = review(filer, data, config, count=query_count, doubts=max_mislabel_count)
    is_tracked = is_visible_to_git(sheet_path)
    classes = list_answer_classes(filer, config)
    questions = update_review_sheet(
        questions, sheet_path, classes=classes, include_documents=not is_tracked, store=store
    )

    unlabeled_count = int((questions["reason"] == REASON_LABEL_NEXT).sum())
    mislabel_count = len(questions) - unlabeled_count
    shown_path = sheet_path.relative_to(Path.cwd()) if sheet_path.is_relative_to(Path.cwd()) else sheet_path
    click.echo(f"{shown_path} has {unlabeled_count} documents to label and {mislabel_count} labels to check.")
    next_step = "run `dvc repro`" if store else "pass it as --labels or data.labels"
    click.echo(f"Enter your answers in its label column, then {next_step}. Rows with an empty label are ignored.")
    if is_tracked:
        click.echo("It has no titles, because Git does not ignore it. The default sheet of a project shows them.")


def add_project_settings(config: Config, names: tuple[str, ...]) -> Config:
    """If the working directory is a project, take the keys and sections `names` from it unless they are set."""
    if not is_project(Path.cwd()):
        return config
    params = flatten_params(read_params_file())
    project_params = {key: params[key] for key in params if key in names or key.partition(".")[0] in names}
    return config.with_overrides(project_params | config.to_params())


def _find_workbook_store(labels_path: str | None, output_path: Path | None) -> LabelStore | None:
    """Return the project's store of `labels_path` if the review is written to that store's workbook."""
    if not labels_path or find_project_directory(labels_path) is None:
        return None
    store = open_label_store(labels_path)
    return store if output_path is None or output_path.resolve() == store.workbook_path else None
