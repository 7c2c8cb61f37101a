"""Graphs from user-supplied edge lists."""

from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp

from taxograph.corpus.readers.column_mapping import get_column_aliases
from taxograph.corpus.schema import compute_canonical_order
from taxograph.corpus.table_io import TABLE_READERS, iter_raw_tables, read_sheet
from taxograph.graphs.graph import Graph
from taxograph.utils.exceptions import InputError

EDGE_LIST = "edge_list"
# The header distinguishes ids from row numbers, because an id can be numeric.
ID_COLUMNS = ("source", "target")
ROW_COLUMNS = ("source_row", "target_row")
_EXPECTED_HEADER = "source,target for document ids, or source_row,target_row for row numbers from 0"


def read_edge_list(path: str | Path, corpus: pd.DataFrame, source: object = None) -> Graph:
    """Read an undirected graph from a table of edges.

    Parameters
    ----------
    path : str or Path
        Table with the columns `ID_COLUMNS` or `ROW_COLUMNS`, and optionally `weight`.
    corpus : DataFrame
        Corpus table, in the row order of `source`.
    source : object, optional
        Data from which `corpus` was loaded. If it is a table file with empty rows, row numbers are
        rejected as ambiguous.

    Returns
    -------
    Graph
        Its nodes are in canonical order.
    """
    if not Path(path).is_file():
        raise InputError(f"The edge list {path} does not exist. Create it with the header {_EXPECTED_HEADER}.")
    table = read_sheet(path).rename(columns=lambda name: name.strip().lower())
    if set(ID_COLUMNS) <= set(table.columns):
        sources, targets = (_resolve_ids(table[name].str.strip(), corpus["id"], path) for name in ID_COLUMNS)
    elif set(ROW_COLUMNS) <= set(table.columns):
        if isinstance(source, str | Path) and _is_table_file(Path(source)):
            _check_no_empty_rows(Path(source), path)
        sources, targets = (_parse_row_numbers(table[name], len(corpus), path) for name in ROW_COLUMNS)
    else:
        raise InputError(f"{path} needs the header {_EXPECTED_HEADER}; it has {','.join(table.columns)}.")
    weights = _parse_weights(table["weight"], path) if "weight" in table else None
    return build_graph_from_rows(corpus, sources, targets, weights)


def build_graph_from_rows(
    corpus: pd.DataFrame, sources: np.ndarray, targets: np.ndarray, weights: np.ndarray | None = None
) -> Graph:
    """Build an undirected graph. Self-loops are dropped, and a repeated edge keeps its maximum weight.

    Parameters
    ----------
    corpus : DataFrame
        Corpus table in any order. The nodes of the graph are in canonical order.
    sources, targets : ndarray of shape (edge_count,)
        Row indices in `corpus` of the endpoints.
    weights : ndarray of shape (edge_count,), optional
        Edge weights, 1 by default.
    """
    document_count = len(corpus)
    node_by_row = np.argsort(compute_canonical_order(corpus)).astype(np.int32)
    source_nodes = node_by_row[sources]
    target_nodes = node_by_row[targets]
    edges = pd.DataFrame(
        {
            "row": np.minimum(source_nodes, target_nodes),
            "column": np.maximum(source_nodes, target_nodes),
            "weight": 1.0 if weights is None else weights,
        }
    )
    edges = edges[source_nodes != target_nodes].groupby(["row", "column"], as_index=False).max()
    upper_triangle = sp.csr_array(
        (edges["weight"], (edges["row"], edges["column"])), shape=(document_count, document_count), dtype=np.float32
    )
    return Graph(EDGE_LIST, document_count, (upper_triangle + upper_triangle.T).tocsr())


def _resolve_ids(cells: pd.Series, ids: pd.Series, path: str | Path) -> np.ndarray:
    """Return the position in `ids` of each of `cells`."""
    _check_cells(cells.isin(ids), cells, path, f"is not a document id. The header is {_EXPECTED_HEADER}")
    is_duplicated = ids.duplicated(keep=False)
    is_ambiguous = cells.isin(ids[is_duplicated])
    _check_cells(~is_ambiguous, cells, path, "is the id of several documents. Make the ids unique")
    positions = pd.Index(ids[~is_duplicated]).get_indexer(pd.Index(cells))
    return np.flatnonzero(~is_duplicated)[positions]


def _is_table_file(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() in TABLE_READERS


def _check_no_empty_rows(source_path: Path, edge_list_path: str | Path) -> None:
    row_numbers = next(iter_raw_tables(source_path, get_column_aliases(None))).index
    gaps = np.flatnonzero(np.diff(row_numbers) > 1)
    if len(gaps):
        raise InputError(
            f"{source_path}, {row_numbers.name} {row_numbers[gaps[0]] + 1} is empty, so the row numbers in "
            f"{edge_list_path} are ambiguous. Remove the empty rows and renumber the edges, or use document ids."
        )


def _parse_row_numbers(cells: pd.Series, document_count: int, path: str | Path) -> np.ndarray:
    rows = pd.to_numeric(cells, errors="coerce")
    is_valid = rows.between(0, document_count - 1) & (rows == rows.round())
    message = f"is not a row number. The documents are numbered from 0 to {document_count - 1}"
    _check_cells(is_valid, cells, path, message)
    return rows.to_numpy(dtype=int)


def _parse_weights(cells: pd.Series, path: str | Path) -> np.ndarray:
    weights = pd.to_numeric(cells, errors="coerce")
    _check_cells(weights.between(0, 1e12), cells, path, "is not a valid weight. Use a number from 0 to 1e12")
    return weights.to_numpy(dtype=float)


def _check_cells(is_valid: pd.Series, cells: pd.Series, path: str | Path, message: str) -> None:
    """Raise `InputError` with the row and value of the first invalid cell, followed by `message`."""
    if not is_valid.all():
        invalid_cells = cells[~is_valid]
        raise InputError(f"{path}, row {invalid_cells.index[0]}: {invalid_cells.iloc[0]!r} {message}.")
