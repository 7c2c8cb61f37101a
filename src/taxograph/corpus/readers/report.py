"""The record of how a file was read: its column mapping and the number of repaired values."""

from collections import Counter
from dataclasses import dataclass, field

import pandas as pd

from taxograph.corpus.formats.references import FIELD_NAMES_KEY, REPAIR_COUNTS_KEY


@dataclass
class ReadReport:
    """The column mapping and the repairs of one read.

    Attributes
    ----------
    source_columns : dict of str to list of str
        For each corpus column that has a source, the file's columns, fields or tags, in priority order.
    repair_counts : Counter of str
        The number of repaired values, by a description such as "invalid dates ignored".
    """

    source_columns: dict[str, list[str]] = field(default_factory=dict)
    repair_counts: Counter[str] = field(default_factory=Counter)

    def record_table(self, table: pd.DataFrame, source_indices: dict[str, list[int]]) -> None:
        """Record the mapping `source_indices` of the raw `table`, and the repairs that its reader made."""
        self.repair_counts.update(table.attrs.get(REPAIR_COUNTS_KEY, {}))
        field_names = table.attrs.get(FIELD_NAMES_KEY, {})
        for column, indices in source_indices.items():
            raw_names = [str(table.columns[index]) for index in indices]
            names = [name for raw_name in raw_names for name in field_names.get(raw_name, [raw_name])]
            if names and column != "source_record":
                self.source_columns[column] = list(dict.fromkeys(names))

    def format_columns(self) -> str:
        """Return the mapping as one line, such as "title <- Item Title; date <- Date, Year"."""
        return "; ".join(f"{column} <- {', '.join(names)}" for column, names in self.source_columns.items())

    def format_repairs(self) -> str:
        """Return the repairs as one line, such as "invalid dates ignored: 2". It is empty if there are none."""
        return "; ".join(f"{kind}: {count:,}" for kind, count in self.repair_counts.items() if count)
