"""The `screen` command."""

import json
from pathlib import Path

import click
lazy from tabulate import tabulate

from taxograph.cli.options import add_config_options, add_json_option, check_output_table
from taxograph.cli.review import add_project_settings
from taxograph.utils.exceptions import InputError
lazy from taxograph.active_learning.review_sheet import update_review_sheet
lazy from taxograph.active_learning.screening_session import ScreeningSession
lazy from taxograph.active_learning.screening_sheet import record_sheet_decisions
lazy from taxograph.active_learning.screening_simulation import simulate_screening, summarize_runs
lazy from taxograph.active_learning.screening_state import ScreeningState, format_record_counts
lazy from taxograph.config.schema import Config
lazy from taxograph.corpus.label_store.location import find_project_directory, open_label_store
lazy from taxograph.corpus.screening_labels import DECISIONS
lazy from taxograph.corpus.sources import load_corpus
lazy from taxograph.utils.filesystem import write_text

PROJECT_KEYS = ("data.labels", "data.columns", "screening")


@click.command("screen")
@click.argument("data")
@click.option(
    "--output",
    "-o",
    "output_path",
    metavar="OUT",
    type=Path,
    help="The sheet of records to read. Decisions in it are recorded first.  [default: NAME.next.xlsx]",
)
@click.option(
    "--count", "-n", default=20, show_default=True, type=click.IntRange(0, 5000), help="The number of records to read."
)
@click.option("--criteria", metavar="TEXT", help="A description of the relevant records (screening.criteria).")
@click.option(
    "--export", "export_path", metavar="FILE", type=Path, help="Write all decisions for ASReview: .csv, .ris."
)
@click.option("--simulate", is_flag=True, help="Simulate the screening of a fully labeled review.")
@click.option("--seeds", default=5, show_default=True, type=click.IntRange(1, 1000), help="The number of simulations.")
@add_json_option
@add_config_options
def screen_records(
    data: str,
    output_path: Path | None,
    count: int,
    criteria: str | None,
    export_path: Path | None,
    simulate: bool,
    seeds: int,
    as_json: bool,
    config: Config,
) -> None:
    """Rank records for a systematic review, and test whether reading can stop.

    Enter include, exclude or unsure in the label column of OUT, and repeat the command. The decisions are stored in
    --labels, by default NAME.decisions.csv, where NAME is that of DATA.
    """
    if criteria is not None:
        config = config.with_overrides({"screening.criteria": criteria})
    if simulate:
        if output_path or export_path:
            raise InputError("--simulate writes no file. Omit --output and --export, or redirect --json.")
        _print_simulation(data, config, seeds, as_json)
        return
    config = add_project_settings(config, PROJECT_KEYS)
    sheet_path = output_path or _get_default_sheet_path(data, config.data.labels)
    check_output_table(sheet_path, data)
    source = load_corpus(data, config)
    if not config.data.labels:
        labels_path = sheet_path.with_name(f"{Path(data).stem}.decisions.csv")
        if not labels_path.exists():
            write_text(labels_path, "id,label\n")
        config = config.with_overrides({"data.labels": str(labels_path)})
    store = record_sheet_decisions(source, config, sheet_path)
    session = ScreeningSession(ScreeningState.load(source, config))
    if export_path:
        session.export_decisions(export_path)
        click.echo(f"Wrote {len(source):,} records with their decisions to {export_path}.", err=as_json)
        _print_status(session.state, [], sheet_path, as_json)
        return
    questions = session.select_next(count)
    update_review_sheet(questions, sheet_path, classes=DECISIONS, store=store, is_ranked=True)
    _print_status(session.state, questions["id"].tolist(), sheet_path, as_json)


def _get_default_sheet_path(data: str, labels_path: str | None) -> Path:
    if labels_path and find_project_directory(labels_path):
        return open_label_store(labels_path).workbook_path
    return Path(f"{Path(data).stem}.next.xlsx")


def _print_status(state: ScreeningState, next_ids: list[str], sheet_path: Path, as_json: bool) -> None:
    counts = state.count_records()
    status = state.evaluate_stopping_rule()
    if as_json:
        click.echo(json.dumps({"prisma": counts, "stopping": vars(status), "next_ids": next_ids}))
        return
    click.echo(format_record_counts(counts))
    click.echo(status.format_message())
    prior_count = counts["screened"] - len(state.get_reading_order())
    if prior_count > counts["included"] + 1 and not status.can_stop:
        click.echo(f"{prior_count:,} decisions were not made in ranked order, so they are no evidence for stopping.")
    if next_ids:
        click.echo(f"{sheet_path} has the next {len(next_ids):,} records, most relevant first.")
        click.echo("Enter include, exclude or unsure in its label column, save it, and repeat this command.")
    click.echo(f"The decisions are stored in {state.config.data.labels}.")


def _print_simulation(data: str, config: Config, seeds: int, as_json: bool) -> None:
    runs = simulate_screening(data, config, seeds=seeds)
    means = summarize_runs(runs)
    if as_json:
        click.echo(json.dumps({"runs": list(map(vars, runs)), "mean": means}))
        return
    rows = [[seed, *(getattr(run, name) for name in means)] for seed, run in enumerate(runs)]
    headers = ["seed", "WSS@95", "loss", "read at the stop", "recall at the stop"]
    click.echo(tabulate([*rows, ["mean", *means.values()]], headers, floatfmt=["", ".1%", ".4f", ",.0f", ".1%"]))
