"""The `scrape` command."""

from pathlib import Path

import click

from taxograph.utils.exceptions import InputError, find_closest_match
lazy from taxograph.config.overrides import parse_assignments
lazy from taxograph.config.schema import get_setting_keys, parse_config
lazy from taxograph.corpus.arxiv.fetch import fetch_papers
lazy from taxograph.corpus.arxiv.file_update import merge_papers_into_file
lazy from taxograph.corpus.arxiv.ids import read_ids
lazy from taxograph.corpus.corpus_file import CorpusFile


@click.command("scrape")
@click.option("--query", metavar="Q", help="An arXiv search, such as 'cat:cs.CL AND ti:survey'.")
@click.option("--ids", "ids_path", metavar="FILE", help="A file with one arXiv id or URL per line.")
@click.option(
    "--output",
    "-o",
    "output_path",
    required=True,
    metavar="OUT",
    help="A .parquet, .csv or .jsonl file to create or extend.",
)
@click.option("--until", metavar="DATE", help="The last submission date, as 2025-01-31.  [default: today]")
@click.option("--url", metavar="URL", help="The URL of the arXiv API.")
@click.option("--set", "-S", "assignments", multiple=True, metavar="KEY=VALUE", help="Set an arxiv key of params.yaml.")
def scrape_papers(
    query: str | None,
    ids_path: str | None,
    output_path: str,
    until: str | None,
    url: str | None,
    assignments: tuple[str, ...],
) -> None:
    """Fetch papers from arXiv.

    The existing rows, labels and columns of OUT are preserved. After a failure OUT is unchanged,
    and the same command resumes the download.
    """
    if bool(query) == bool(ids_path):
        raise click.UsageError("Specify either --query or --ids.")

    params = parse_assignments(assignments)
    arxiv_keys = [key for key in get_setting_keys() if key.startswith("arxiv.")]
    for key in params:
        if key not in arxiv_keys:
            raise InputError(f"scrape has no setting {key!r}. Did you mean {find_closest_match(key, arxiv_keys)!r}?")
    arxiv_ids = read_ids(ids_path) if ids_path else None
    options = {"arxiv.query": query, "arxiv.ids": arxiv_ids, "arxiv.until": until, "arxiv.url": url}
    config = parse_config(params | {key: value for key, value in options.items() if value is not None})

    # Validate OUT before the download. It is read again afterwards, because it may be edited in the meantime.
    CorpusFile.read(Path(output_path))
    papers = fetch_papers(config.arxiv)
    added_count, row_count = merge_papers_into_file(papers, Path(output_path))
    click.echo(f"{output_path}: {len(papers):,} found, {added_count:,} new, {row_count:,} documents in all")
