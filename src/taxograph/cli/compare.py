"""The `compare` command."""

import json

import click

from taxograph.cli.options import DEFAULT_MODEL_NAMES, add_config_options, add_json_option
lazy from taxograph.config.schema import Config
lazy from taxograph.evaluation.comparison import compare
lazy from taxograph.evaluation.leaderboard import format_leaderboard


@click.command("compare")
@click.argument("data")
@click.option(
    "--model", "-m", "model_names", multiple=True, help="A model, such as svm or gcn@co_category. Repeatable."
)
@click.option("--seeds", "split_count", type=click.IntRange(min=1), help="The number of splits.  [default: 5]")
@add_json_option
@add_config_options
def compare_models(
    data: str, model_names: tuple[str, ...], split_count: int | None, as_json: bool, config: Config
) -> None:
    """Evaluate models on the same splits of DATA: by default fusion, svm and nb."""
    if split_count:
        config = config.with_overrides({"split.seeds": split_count})
    results = compare(data, model_names or DEFAULT_MODEL_NAMES, config)
    click.echo(json.dumps({"models": results.summary()}, indent=2) if as_json else format_leaderboard(results))
