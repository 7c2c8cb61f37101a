"""The `import` command."""

from pathlib import Path

import click

from taxograph.utils.exceptions import InputError
from taxograph.utils.owned_outputs import check_output_replaceable, write_owned_output
lazy from taxograph.corpus.importing import FileImport, ImportResult, import_files
lazy from taxograph.corpus.table_io import check_table_suffix, write_sheet

MAX_LISTED_ITEMS = 10
MAX_LISTED_TITLE_LENGTH = 60


@click.command("import")
@click.argument("input_paths", nargs=-1, required=True, metavar="FILE...")
@click.option(
    "--output",
    "-o",
    "output_path",
    required=True,
    metavar="OUT",
    type=Path,
    help="A .parquet, .csv, .xlsx or .jsonl file to create or extend.",
)
@click.option(
    "--column",
    "-c",
    "assignments",
    multiple=True,
    metavar="FIELD=COLUMN",
    help="Read FIELD from the input's COLUMN, as in label=Topic. An empty COLUMN ignores the field.",
)
@click.option("--deduplicate", is_flag=True, help="Merge the duplicates within each FILE too.")
@click.option("--merge-log", "log_path", metavar="LOG", type=Path, help="Write a table of the merged records.")
def import_documents(
    input_paths: tuple[str, ...],
    output_path: Path,
    assignments: tuple[str, ...],
    deduplicate: bool,
    log_path: Path | None,
) -> None:
    """Merge tables, reference libraries or directories of documents into one corpus table.

    A work that occurs in several files becomes one document. In the rows that OUT already has, only blank cells
    are filled.
    """
    columns = _parse_column_assignments(assignments)
    check_table_suffix(output_path)
    if log_path is not None:
        _check_log_path(log_path, output_path)
    result = import_files(input_paths, output_path, columns, deduplicate=deduplicate)
    if log_path is not None:
        with write_owned_output(log_path) as temporary_path:
            write_sheet(result.build_merge_table(), temporary_path)
    for file_import in result.file_imports:
        click.echo("\n".join(_format_file_import(file_import, lists_merges=log_path is None)))
    click.echo("\n".join(_format_totals(result, output_path)))


def _parse_column_assignments(assignments: tuple[str, ...]) -> dict[str, str]:
    columns = {}
    for assignment in assignments:
        field, separator, source_column = assignment.partition("=")
        if not separator:
            raise InputError(f"--column {assignment} must have the form FIELD=COLUMN, as in label=Topic.")
        columns[field] = source_column.strip()
    return columns


def _check_log_path(log_path: Path, output_path: Path) -> None:
    check_table_suffix(log_path)
    if log_path.resolve() == output_path.resolve():
        raise InputError(f"--merge-log and --output are both {log_path}. Specify another file.")
    check_output_replaceable(log_path)


def _format_file_import(file_import: FileImport, *, lists_merges: bool) -> list[str]:
    result = file_import.merge_result
    lines = [f"columns: {file_import.read_report.format_columns()}"]
    if repairs := file_import.read_report.format_repairs():
        lines.append(f"repaired: {repairs}")
    if file_import.empty_count:
        lines.append(f"imported with neither title nor text: {file_import.empty_count:,}")
    if result.renamed_ids:
        original_id, new_id = next(iter(result.renamed_ids.items()))
        lines.append(f"ids of other works replaced: {len(result.renamed_ids):,}, as {original_id!r} by {new_id!r}")
    if result.added_label_count:
        lines.append(f"labels added: {result.added_label_count:,}")
    if conflict_ids := result.text_conflict_ids:
        lines.append(f"changed titles or texts ignored: {len(conflict_ids):,}, as for {conflict_ids[0]!r}")
    if result.label_conflicts:
        lines.append(f"conflicting labels ignored: {len(result.label_conflicts):,}")
        for document_id, retained_label, discarded_label in result.label_conflicts[:MAX_LISTED_ITEMS]:
            lines.append(f"  {document_id!r} keeps {retained_label!r}, not {discarded_label!r}")
    if lists_merges:
        for record in result.merged_records[:MAX_LISTED_ITEMS]:
            title = record.merged_title[:MAX_LISTED_TITLE_LENGTH]
            lines.append(f"merged {record.merged_id!r} into {record.retained_id!r} by {record.reason}: {title!r}")
        if len(result.merged_records) > MAX_LISTED_ITEMS:
            lines.append(f"and {len(result.merged_records) - MAX_LISTED_ITEMS:,} more; --merge-log LOG lists all")
    counts = f"{file_import.record_count:,} read, {result.added_count:,} new, {len(result.merged_records):,} merged"
    return [f"{file_import.path}: {counts}", *(f"  {line}" for line in lines)]


def _format_totals(result: ImportResult, output_path: Path) -> list[str]:
    corpus = result.corpus
    identified_count = sum(file_import.record_count for file_import in result.file_imports)
    added_count = len(corpus) - result.previous_count
    prisma_counts = [
        f"{identified_count:,} records identified",
        f"{identified_count - added_count:,} duplicates removed",
        f"{len(corpus):,} to screen",
    ]
    if result.previous_count:
        prisma_counts.insert(0, f"{result.previous_count:,} from earlier imports")
    lines = [f"PRISMA: {', '.join(prisma_counts)}"]
    if result.remaining_duplicate_count:
        lines.append(
            f"  duplicates within one file retained: {result.remaining_duplicate_count:,}. "
            "To merge them, import into a new file with --deduplicate."
        )
    labeled_count = int((corpus["label"] != "").sum())
    column_names = ", ".join(name for name in corpus.columns if any(corpus[name]))
    return [*lines, f"{output_path}: {len(corpus):,} documents, {labeled_count:,} labeled; columns {column_names}"]
