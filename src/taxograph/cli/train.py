"""The `train` command."""

from pathlib import Path

import click

from taxograph.cli.options import add_config_options
lazy from taxograph.config.schema import Config
lazy from taxograph.inference.predictor import train
lazy from taxograph.serialization.model_io import check_model_directory


@click.command("train")
@click.argument("data")
@click.option(
    "--model", "-m", "model_name", default="fusion", show_default=True, help="A model, such as svm or gcn@word_doc."
)
@click.option("--output", "-o", "model_directory", required=True, metavar="DIR", type=Path, help="The model directory.")
@add_config_options
def train_model(data: str, model_name: str, model_directory: Path, config: Config) -> None:
    """Train a model on all labels in DATA, and save it."""
    check_model_directory(model_directory)
    predictor = train(data, model_name, config)
    predictor.save(model_directory)
    label_count = len(predictor.example_index.ids)
    class_count = len(predictor.model.classes_)
    click.echo(
        f"Trained {model_name} on {label_count:,} labels in {class_count:,} classes, and saved it in {model_directory}."
    )
