"""The `report` command."""

from pathlib import Path

import click

from taxograph.cli.options import DEFAULT_MODEL_NAMES, add_config_options
lazy from taxograph.config.schema import Config
lazy from taxograph.pipeline.artifacts import check_pipeline_outputs, load_project_contents
lazy from taxograph.pipeline.runtime.project_config import load_project_config
lazy from taxograph.report.loading import add_sweeps, build_contents_from_data
lazy from taxograph.report.output_files import check_report_directory
lazy from taxograph.report.page import write_report


@click.command("report")
@click.argument("data", required=False)
@click.option(
    "--model",
    "-m",
    "model_names",
    multiple=True,
    help="With DATA: a model to evaluate. The first one classifies the unlabeled documents.",
)
@click.option(
    "--output",
    "-o",
    "output_directory",
    default="outputs/report",
    show_default=True,
    metavar="DIR",
    type=Path,
    help="The output directory.",
)
@click.option("--edges", metavar="FILE", help="With DATA: an edge list to evaluate, as for audit.")
@click.option("--noise", is_flag=True, help="With DATA: also plot accuracy against label noise.")
@click.option(
    "--teach", "students", multiple=True, metavar="MODEL", help="With DATA: also train MODEL on a GCN's predictions."
)
@add_config_options
def build_report(
    data: str | None,
    model_names: tuple[str, ...],
    output_directory: Path,
    edges: str | None,
    noise: bool,
    students: tuple[str, ...],
    config: Config,
) -> None:
    """Write the HTML report and its figures, for this project's last `dvc repro` or for DATA."""
    check_report_directory(output_directory)
    if data is None:
        if model_names or edges or noise or students or config.to_params():
            raise click.UsageError("Models and settings apply to DATA. In a project, set them in params.yaml.")
        project_config = load_project_config()
        check_pipeline_outputs()
        contents = load_project_contents(project_config)
    else:
        contents = build_contents_from_data(data, model_names or DEFAULT_MODEL_NAMES, config, edges)
        contents = add_sweeps(contents, config, noise, students)
    click.echo(write_report(contents, output_directory))
