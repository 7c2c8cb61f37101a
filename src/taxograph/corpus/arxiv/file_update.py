"""Adding papers to an existing file, preserving its column names, extra columns and cell values."""

from pathlib import Path

import pandas as pd

from taxograph.corpus.arxiv.merge import merge_papers
from taxograph.corpus.corpus_file import open_corpus_file
from taxograph.corpus.formats.cells import format_cell, normalize_column_name
from taxograph.corpus.readers.column_mapping import get_column_aliases
from taxograph.corpus.table_io import TABLE_READERS, iter_raw_tables
from taxograph.utils.arxiv_ids import parse_arxiv_id

LINK_COLUMNS = {"url", "link", "links", "doi", "eprint", "arxiv", "arxivid", "archiveid"}


def read_linked_ids(path: Path, record_count: int) -> list[str]:
    """Return the arXiv id in each record's `LINK_COLUMNS`, or an empty string.

    All ids are empty unless `path` is a table file with `record_count` rows.
    """
    if path.is_file() and path.suffix.lower() in TABLE_READERS:
        [table] = iter_raw_tables(path, get_column_aliases(None))
        if len(table) == record_count:
            return _extract_linked_ids(table)
    return [""] * record_count


def merge_papers_into_file(papers: pd.DataFrame, path: Path) -> tuple[int, int]:
    """Merge `papers` into the file at `path`, atomically and under a lock.

    Parameters
    ----------
    papers : DataFrame
        The corpus table that `fetch_papers` returned.
    path : Path
        Created if it does not exist, and not rewritten if the merge changes nothing.

    Returns
    -------
    added_count : int
        The number of new rows.
    row_count : int
        The number of rows in the file afterwards.
    """
    with open_corpus_file(path) as corpus_file:
        records = corpus_file.corpus
        table = corpus_file.table
        merged = papers if table is None else merge_papers(records, papers, _extract_linked_ids(table))
        corpus_file.write(merged)
    return len(merged) - len(records), len(merged)


def _extract_linked_ids(table: pd.DataFrame) -> list[str]:
    """Return the first arXiv id in the `LINK_COLUMNS` of each row, or an empty string."""
    is_link_column = [normalize_column_name(name) in LINK_COLUMNS for name in table.columns]
    linked_ids = []
    for cells in table.loc[:, is_link_column].to_numpy():
        arxiv_ids = (parse_arxiv_id(format_cell(cell)) for cell in cells)
        linked_ids.append(next(filter(None, arxiv_ids), ""))
    return linked_ids
