"""The `predict` command."""

import re
from collections.abc import Iterator
from pathlib import Path

import click
lazy import pandas as pd

from taxograph.cli.options import add_config_options, check_output_table
from taxograph.utils.exceptions import InputError
from taxograph.utils.owned_outputs import OutputStatus, check_output_replaceable, get_output_status, write_owned_output
lazy from taxograph.config.schema import Config
lazy from taxograph.corpus.formats.cells import format_cell
lazy from taxograph.corpus.screening_labels import sort_by_relevance
lazy from taxograph.corpus.table_io import read_rewritable_table, write_sheet
lazy from taxograph.inference.predictor import load

MAX_INSPECTED_ROWS = 1000
# The prediction columns of the release that recorded no checksums.
UNRECORDED_COLUMN_PATTERN = re.compile(r"(confidence|(similar_)?(id|label|title))(_[23])?")


@click.command("predict")
@click.argument("model_directory", metavar="DIR")
@click.argument("data")
@click.option(
    "--output",
    "-o",
    "output_path",
    required=True,
    metavar="OUT",
    type=Path,
    help="A .csv, .tsv, .xlsx, .jsonl or .parquet file.",
)
@add_config_options
def predict_labels(model_directory: str, data: str, output_path: Path, config: Config) -> None:
    """Classify every document in DATA with the model saved in DIR."""
    check_output_table(output_path, data)
    if config.data.labels and output_path.resolve() == Path(config.data.labels).resolve():
        raise InputError(f"{output_path} is your labels sheet, and would be overwritten. Specify another file.")
    if not _is_unrecorded_prediction_table(output_path):
        check_output_replaceable(output_path)
    predictor = load(model_directory)
    batches = predictor.predict_batches(data, config)
    if "screening" in (config.data.task, predictor.model.config.data.task):
        batches = iter([sort_by_relevance(pd.concat(batches))])
    document_count = 0

    def iter_counted_batches() -> Iterator[pd.DataFrame]:
        nonlocal document_count
        for batch in batches:
            document_count += len(batch)
            yield batch

    with write_owned_output(output_path, is_redundant=_has_only_predicted_cells) as temporary_path:
        write_sheet(iter_counted_batches(), temporary_path)
    click.echo(f"Classified {document_count:,} documents, and wrote the predictions to {output_path}.")


def _is_unrecorded_prediction_table(path: Path) -> bool:
    """Return whether `path` may be the output of an earlier release, which only the new predictions can confirm."""
    # A workbook can contain comments and formatting, which a comparison of the cells would miss.
    if get_output_status(path) is not OutputStatus.UNRECORDED or path.suffix.lower() == ".xlsx":
        return False
    column_names = read_rewritable_table(path, rows=MAX_INSPECTED_ROWS).columns
    return "similar_id" in column_names and all(map(UNRECORDED_COLUMN_PATTERN.fullmatch, column_names))


def _has_only_predicted_cells(existing_path: Path, new_path: Path) -> bool:
    """Return whether each column of the table `existing_path` equals the same column of `new_path`."""
    if not _is_unrecorded_prediction_table(existing_path):
        return False
    existing_table = read_rewritable_table(existing_path).astype(object).map(format_cell)
    new_table = read_rewritable_table(new_path).astype(object).map(format_cell)
    return existing_table.equals(new_table.reindex(columns=existing_table.columns))
