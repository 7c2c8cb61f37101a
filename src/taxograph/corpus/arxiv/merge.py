"""Merging fetched papers into an existing corpus table."""

import logging
import re
from collections import Counter, defaultdict
from typing import Any

import pandas as pd

from taxograph.corpus.schema import LIST_VALUED_COLUMNS
from taxograph.utils.arxiv_ids import parse_arxiv_id

logger = logging.getLogger(__name__)

type Row = dict[str, Any]


def merge_papers(records: pd.DataFrame, papers: pd.DataFrame, linked_ids: list[str]) -> pd.DataFrame:
    """Fill the empty cells of `records` from matching `papers`, and append the unmatched papers.

    Parameters
    ----------
    records : DataFrame
        The existing corpus table. Its row order and non-empty cells are preserved, except that an
        arXiv id in `id` is normalized.
    papers : DataFrame
        The corpus table that `fetch_papers` returned.
    linked_ids : list of str, length record_count
        The arXiv id in each record's URL or DOI, or an empty string.

    Returns
    -------
    DataFrame
        A corpus table with the columns of both inputs.
    """
    rows: list[Row] = records.to_dict("records")
    paper_by_id: dict[str, Row] = {paper["id"]: paper for paper in papers.to_dict("records")}
    arxiv_ids = _resolve_arxiv_ids(rows, linked_ids, paper_by_id)
    id_counts = Counter(arxiv_ids)
    for row, arxiv_id in zip(rows, arxiv_ids, strict=True):
        paper = paper_by_id.get(arxiv_id, {})
        row.update({column: cell for column, cell in paper.items() if not row.get(column)})
        # Other ids are preserved because the labels sheet refers to them, and duplicates' ids to stay unique.
        if parse_arxiv_id(row["id"]) and id_counts[arxiv_id] == 1:
            row["id"] = arxiv_id
    if duplicate_ids := [arxiv_id for arxiv_id, count in id_counts.items() if arxiv_id and count > 1]:
        logger.warning(
            f"These papers occur more than once in the records; all copies are retained: {', '.join(duplicate_ids)}."
        )
    rows += [paper for arxiv_id, paper in paper_by_id.items() if arxiv_id not in id_counts]
    columns = dict.fromkeys([*records.columns, *papers.columns])
    return pd.DataFrame({column: _collect_column(rows, column) for column in columns})


def _collect_column(rows: list[Row], column: str) -> list[Any]:
    """Return each row's cell in `column`, with an empty list or string where it is missing."""
    if column in LIST_VALUED_COLUMNS:
        return [row.get(column, []) for row in rows]
    return [row.get(column, "") for row in rows]


def _resolve_arxiv_ids(rows: list[Row], linked_ids: list[str], paper_by_id: dict[str, Row]) -> list[str]:
    """Return each row's arXiv id, from its `id`, its link or a unique content match; otherwise an empty string."""
    papers_by_title = defaultdict(list)
    for paper in paper_by_id.values():
        papers_by_title[_normalize_text(paper["title"])].append(paper)

    def match_content(row: Row) -> str:
        candidates = papers_by_title.get(_normalize_text(row["title"]), [])
        matches = [paper["id"] for paper in candidates if _is_same_paper(row, paper)]
        return matches[0] if len(matches) == 1 else ""

    return [
        parse_arxiv_id(row["id"]) or linked_id or match_content(row)
        for row, linked_id in zip(rows, linked_ids, strict=True)
    ]


def _is_same_paper(row: Row, paper: Row) -> bool:
    """Confirm a title match by the abstract or one author. A `row` with neither matches by title alone."""
    authors = {_normalize_text(author) for author in row.get("authors", [])}
    if not row["text"] and not authors:
        return True
    has_same_text = _normalize_text(row["text"]) == _normalize_text(paper["text"])
    return has_same_text or not authors.isdisjoint(map(_normalize_text, paper["authors"]))


def _normalize_text(text: str) -> str:
    """Case-fold `text` and remove its non-word characters."""
    return re.sub(r"\W", "", text.casefold())
