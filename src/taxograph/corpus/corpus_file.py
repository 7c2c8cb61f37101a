"""A table file that `import` and `scrape` extend. Its column names, other columns and non-empty cells are preserved."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pandas as pd

from taxograph.corpus.cell_updates import CellUpdates, apply_cell_updates
from taxograph.corpus.formats.cells import format_cell, normalize_column_name
from taxograph.corpus.formats.registry import FORMATS_BY_SUFFIX
from taxograph.corpus.readers import as_corpus, read_corpus, write_corpus
from taxograph.corpus.readers.column_mapping import get_column_aliases, map_columns
from taxograph.corpus.readers.list_parsing import format_list_cell
from taxograph.corpus.table_io import check_header_is_first_row, check_table_suffix, iter_raw_tables
from taxograph.utils.locking import lock_output_file

# Source columns that serve as the id, but cannot store the id of a record from another database.
_IDENTIFIER_COLUMNS = ("doi", "pmid", "eid")
# Corpus columns in which a cell that yields no value is a placeholder, such as "[No abstract available]".
# In another column, such as `date`, it is user-entered text.
_PLACEHOLDER_COLUMNS = ("title", "text")


@dataclass(frozen=True)
class CorpusFile:
    """The content of a file at the time it was read.

    Attributes
    ----------
    path : Path
    corpus : DataFrame
        The corpus table, which has no rows if the file is missing or empty.
    table : DataFrame or None
        The raw table, with the rows of `corpus`; None if the file is missing or empty.
    """

    path: Path
    corpus: pd.DataFrame
    table: pd.DataFrame | None

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read `path`. Raises InputError if its format is not writable, or its header is not its first row."""
        check_table_suffix(path)
        if not path.exists() or path.stat().st_size == 0:
            return cls(path, as_corpus([]), None)
        column_aliases = get_column_aliases(None)
        check_header_is_first_row(path, column_aliases)
        [table] = iter_raw_tables(path, column_aliases)
        return cls(path, read_corpus(path), table)

    def write(self, merged: pd.DataFrame) -> None:
        """Atomically store the corpus table `merged`, whose leading rows correspond to those of `corpus`."""
        if self.table is None:
            write_corpus(merged, self.path)
            return
        header = list(self.table.columns)
        column_indices = self._map_column_indices(header)
        changes = {name: self._find_changes(name, merged[name].tolist()) for name in merged.columns if name != "id"}
        for name in (changes.keys() & column_indices.keys()) - {*_PLACEHOLDER_COLUMNS, "identifiers"}:
            changes[name] = _select_blank_cells(self.table, column_indices[name], changes[name])
        id_changes = self._find_changes("id", merged["id"].tolist())
        if not id_changes and not any(changes.values()):
            return
        # An id that is derived from the content is stored, because it must outlast a change of that content.
        ids = dict(enumerate(merged["id"].tolist()))
        if "id" in column_indices:
            ids = _select_blank_cells(self.table, column_indices["id"], ids) | id_changes
        updates: CellUpdates = {}
        for name, values in {"id": ids, **changes}.items():
            if values and name not in column_indices:
                column_indices[name] = len(header)
                header.append(name)
            if values:
                updates[column_indices[name]] = self._serialize_values(name, values, column_indices[name])
        apply_cell_updates(self.path, self.table, header, updates)

    def _map_column_indices(self, header: list[str]) -> dict[str, int]:
        """Map each corpus column to the index of the column of `header` that stores it."""
        column_indices = {name: indices[0] for name, indices in map_columns(header, None, str(self.path)).items()}
        if "id" in column_indices and normalize_column_name(header[column_indices["id"]]) in _IDENTIFIER_COLUMNS:
            del column_indices["id"]
        return column_indices

    def _find_changes(self, name: str, values: list[Any]) -> dict[int, Any]:
        """Return the non-empty items of `values` that differ from the column `name` of `corpus`, by row index."""
        old_values = dict(enumerate(self.corpus[name].tolist())) if name in self.corpus else {}
        return {index: value for index, value in enumerate(values) if value and value != old_values.get(index)}

    def _serialize_values(self, name: str, values: dict[int, Any], column_index: int) -> dict[int, Any]:
        """Convert lists to text, unless the format supports lists and the column has no text."""
        cells = [] if self.table is None else self.table.iloc[:, column_index : column_index + 1].to_numpy().flat
        has_text = any(isinstance(cell, str) for cell in cells)
        if FORMATS_BY_SUFFIX[self.path.suffix.lower()].supports_list_cells and not has_text:
            return values
        return {
            index: format_list_cell(value, name) if isinstance(value, list) else value
            for index, value in values.items()
        }


@contextmanager
def open_corpus_file(path: Path) -> Iterator[CorpusFile]:
    """Read `path`, and exclude other processes that extend it until the block ends."""
    with lock_output_file(path):
        yield CorpusFile.read(path)


def _select_blank_cells(table: pd.DataFrame, column_index: int, values: dict[int, Any]) -> dict[int, Any]:
    """Return the items of `values` whose row index denotes a new row, or a blank cell in `column_index`."""
    cells = table.iloc[:, column_index].tolist()
    return {
        index: value for index, value in values.items() if index >= len(cells) or not format_cell(cells[index]).strip()
    }
