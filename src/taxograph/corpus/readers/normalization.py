"""Conversion of a raw table to corpus columns, preserving the number and order of rows."""

import functools
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from string import digits
from typing import Any

import pandas as pd

from taxograph.corpus import limits
from taxograph.corpus.formats.cells import format_cell, normalize_column_name
from taxograph.corpus.formats.references import serialize_source_record
from taxograph.corpus.readers import cell_parsing
from taxograph.corpus.readers.author_names import insert_name_delimiters
from taxograph.corpus.readers.column_mapping import ColumnMapping, is_keyword_column
from taxograph.corpus.readers.column_names import SCREENING_LABEL_ALIASES, get_identifier_scheme, parse_names
from taxograph.corpus.readers.dates import (
    AmbiguousDateError,
    extract_partial_date,
    format_date_cell,
    infer_day_first,
    parse_date,
)
from taxograph.corpus.readers.identifiers import (
    find_embedded_identifiers,
    make_identifier_parser,
    parse_doi,
    parse_url,
)
from taxograph.corpus.readers.ids import ID_HASH_COLUMNS
from taxograph.corpus.readers.label_tags import split_label_tags
from taxograph.corpus.readers.list_parsing import parse_list_cell
from taxograph.corpus.readers.text_cleaning import is_placeholder, remove_export_artifacts
from taxograph.corpus.schema import CORPUS_COLUMNS, LIST_VALUED_COLUMNS, REQUIRED_COLUMNS
from taxograph.utils.exceptions import InputError

_UNION_COLUMNS = ("categories", "keywords", "identifiers")  # combine the values of all their source columns
_UNAMBIGUOUS_COLUMNS = (*REQUIRED_COLUMNS, "split")  # two source columns of the same name must agree
_MAX_DATE_CHARACTERS = 200

type CellParser = Callable[[Any], Any]
type DayFirstResolver = Callable[[Any], bool | None]  # source column name -> whether the day precedes the month


def normalize_table(
    table: pd.DataFrame,
    mapping: ColumnMapping,
    source: str,
    repair_counts: Counter[str],
    resolve_day_first: DayFirstResolver | None = None,
) -> pd.DataFrame:
    """Convert a raw table to corpus columns.

    Parameters
    ----------
    table : DataFrame
        The raw table, indexed by each row's location in the source.
    mapping : ColumnMapping
        The interpretation of the header of `table`.
    source : str
        The origin of the table, for error messages.
    repair_counts : Counter of str
        Receives the number of repaired values, by kind.
    resolve_day_first : callable, optional
        Returns the order of day and month for a source column name. Required if `table` is one chunk of a file;
        by default, the order is inferred from `table`.

    Returns
    -------
    DataFrame
        The corpus table, with one row per row of `table`. Missing ids are empty strings. It can have the
        ID_HASH_COLUMNS, which `fill_missing_ids` removes.
    """
    column_parser = _ColumnParser(table, mapping, source, repair_counts, resolve_day_first)
    columns: dict[str, list[Any]] = {name: [""] * len(table) for name in REQUIRED_COLUMNS}
    try:
        for name, column_indices in mapping.source_indices.items():
            columns[name] = column_parser.parse_column(name, column_indices)
        for row_index, (title, text) in enumerate(zip(columns["title"], columns["text"], strict=True)):
            if len(title) + len(text) > limits.MAX_CHARACTERS:
                raise limits.make_document_length_error(column_parser.format_location(row_index))
        _move_label_tags(columns, mapping, repair_counts)
        if mapping.is_bibliographic or not {"doi", "identifiers", "url"}.isdisjoint(columns):
            columns |= _combine_identifiers(columns)
        if mapping.is_bibliographic and "source_record" not in {*columns, *mapping.overridden_columns}:
            columns["source_record"] = _serialize_rows(table)
        columns = {name: columns[name] for name in CORPUS_COLUMNS if name in columns}
        columns |= column_parser.parse_id_hash_columns(columns)
        return pd.DataFrame(
            {
                name: pd.Series(values, dtype=object if name in LIST_VALUED_COLUMNS else str)
                for name, values in columns.items()
            }
        )
    except UnicodeError as error:
        raise InputError(f"{source} contains text that is not valid Unicode ({error}). Export it again.") from None


def infer_column_day_first(tables: Iterable[pd.DataFrame], column_name: Any) -> bool | None:
    """Apply `infer_day_first` to the cells of every column named `column_name` in the raw `tables`."""
    columns = (column for table in tables for name, column in table.items() if name == column_name)
    return infer_day_first(format_date_cell(cell) for column in columns for cell in column.tolist())


def _move_label_tags(columns: dict[str, list[Any]], mapping: ColumnMapping, repair_counts: Counter[str]) -> None:
    """Remove the label tags from `keywords`, and use them for each empty `label` unless the user mapped that column."""
    for row_index, keywords in enumerate(columns.get("keywords", [])):
        class_names, columns["keywords"][row_index] = split_label_tags(keywords)
        if class_names and not columns["label"][row_index] and "label" not in mapping.overridden_columns:
            columns["label"][row_index] = cell_parsing.parse_label(class_names)
            repair_counts["labels read from exported tags"] += 1


def _combine_identifiers(columns: dict[str, list[Any]]) -> dict[str, list[Any]]:
    """Return `identifiers` with those in the DOI, id, URL and venue, and `doi` completed from `identifiers`."""
    dois = []
    identifier_lists = []
    for row_index, document_id in enumerate(columns["id"]):
        doi, url, venue = (columns[name][row_index] if name in columns else "" for name in ("doi", "url", "venue"))
        identifiers = list(columns["identifiers"][row_index]) if "identifiers" in columns else []
        if doi:
            identifiers.append(f"doi:{doi}")
        for text in (doi, document_id, url, venue):
            # An id or a URL can contain another DOI, such as that of the book or a truncated one.
            identifiers += (item for item in find_embedded_identifiers(text) if not (doi and item.startswith("doi:")))
        dois.append(doi or next((item.removeprefix("doi:") for item in identifiers if item.startswith("doi:")), ""))
        identifier_lists.append(list(dict.fromkeys(identifiers)))
    return {"doi": dois, "identifiers": identifier_lists}


def _serialize_rows(table: pd.DataFrame) -> list[str]:
    """Return the `source_record` of each row of `table`, with its non-empty cells."""
    header = [str(name) for name in table.columns]
    rows = (zip(header, map(format_cell, cells), strict=True) for cells in table.to_numpy(dtype=object))
    return [serialize_source_record("table", (field for field in fields if field[1])) for fields in rows]


class _ColumnParser:
    """Parses the columns of one raw table, counts repairs, and prefixes errors with the location of the row."""

    def __init__(
        self,
        table: pd.DataFrame,
        mapping: ColumnMapping,
        source: str,
        repair_counts: Counter[str],
        resolve_day_first: DayFirstResolver | None,
    ) -> None:
        self._table = table
        self._mapping = mapping
        self._source = source
        self._repair_counts = repair_counts
        if resolve_day_first is None:
            resolve_day_first = functools.cache(functools.partial(infer_column_day_first, [table]))
        self._resolve_day_first = resolve_day_first

    def format_location(self, row_index: int) -> str:
        """Return the location of a row for an error message, such as "a.csv, row 3"."""
        return f"{self._source}, {self._table.index.name} {self._table.index[row_index]}"

    def parse_column(self, corpus_column: str, column_indices: list[int]) -> list[Any]:
        """Return each row's first non-empty value among `column_indices`, or their union for _UNION_COLUMNS."""
        if corpus_column == "source_record":
            return [
                "".join(map(format_cell, parts)) for parts in zip(*map(self._get_cells, column_indices), strict=True)
            ]
        primary_index, *other_indices = column_indices
        parse_cell = self._make_cell_parser(corpus_column, primary_index)
        cells = self._get_cells(primary_index)
        values = [self._apply_parser(parse_cell, cell, row_index) for row_index, cell in enumerate(cells)]
        primary_name = self._mapping.names[primary_index]
        for column_index in other_indices:
            parse_cell = self._make_cell_parser(corpus_column, column_index)
            name = self._mapping.names[column_index]
            is_author_series = corpus_column == "authors" and name.rstrip(digits) == primary_name.rstrip(digits)
            must_agree = (
                name == primary_name and corpus_column in _UNAMBIGUOUS_COLUMNS and not self._mapping.is_bibliographic
            )
            for row_index, cell in enumerate(self._get_cells(column_index)):
                if not values[row_index]:
                    values[row_index] = self._apply_parser(parse_cell, cell, row_index)
                elif corpus_column in _UNION_COLUMNS or is_author_series:
                    additions = self._apply_parser(parse_cell, cell, row_index)
                    values[row_index] = list(dict.fromkeys(values[row_index] + additions))
                elif must_agree and self._apply_parser(parse_cell, cell, row_index) not in ("", values[row_index]):
                    raise InputError(
                        f"{self.format_location(row_index)}: two columns called "
                        f"{self._table.columns[column_index]!r} have different values. Rename or remove one."
                    )
        return values

    def parse_id_hash_columns(self, columns: dict[str, list[Any]]) -> dict[str, list[str]]:
        """Return the ID_HASH_COLUMNS that differ from `columns`: the title and text as the file spells them.

        Hashing these keeps a generated id independent of the rules for cleaning text and recognizing columns.
        """
        indices_by_name = {name: self._mapping.get_id_hash_indices(name) for name in ID_HASH_COLUMNS}
        if not any(indices_by_name.values()):
            return {}
        hash_columns = {}
        for name, column_indices in indices_by_name.items():
            values = [""] * len(self._table)
            for cells in map(self._get_cells, column_indices):
                values = [value or cell_parsing.parse_text(cell) for value, cell in zip(values, cells, strict=True)]
            if values != columns[name]:
                hash_columns[ID_HASH_COLUMNS[name]] = values
        return hash_columns

    def _get_cells(self, column_index: int) -> list[Any]:
        return self._table.iloc[:, column_index].tolist()

    def _apply_parser(self, parse_cell: CellParser, cell: Any, row_index: int) -> Any:
        if type(cell) is str and len(cell) > limits.MAX_CHARACTERS:
            raise limits.make_document_length_error(self.format_location(row_index))
        try:
            return parse_cell(cell)
        except InputError as error:
            raise InputError(f"{self.format_location(row_index)}: {error}") from None

    def _make_cell_parser(self, corpus_column: str, column_index: int) -> CellParser:
        source_column = self._table.columns[column_index]
        name = normalize_column_name(source_column)
        database = self._mapping.database
        match corpus_column:
            case "identifiers":
                return make_identifier_parser(get_identifier_scheme(name))
            case "authors" if database is not None and database.name == "Springer":
                return lambda cell: parse_list_cell(insert_name_delimiters(format_cell(cell)), "authors")
            case "authors" | "categories" | "keywords":
                return lambda cell: parse_list_cell(cell, corpus_column)
            case "label" if is_keyword_column(source_column):
                return lambda cell: cell_parsing.parse_label_tags(cell, source_column)
            case "label" if name in parse_names(SCREENING_LABEL_ALIASES):
                return cell_parsing.parse_screening_label
            case "date":
                return self._make_date_parser(source_column)
            case "text" if name == "abstractinvertedindex":
                return cell_parsing.parse_inverted_index
            case "title" | "text" | "venue":
                return self._make_content_parser()
        scalar_parsers: dict[str, CellParser] = {
            "id": cell_parsing.parse_nullable_text,
            "label": cell_parsing.parse_label,
            "split": cell_parsing.parse_partition,
            "doi": parse_doi,
            "url": parse_url,
        }
        return scalar_parsers[corpus_column]

    def _make_content_parser(self) -> CellParser:
        is_verbatim = self._mapping.is_verbatim

        def parse_content(cell: Any) -> str:
            text = cell_parsing.parse_text(cell)
            plain_text = text if is_verbatim else remove_export_artifacts(text)
            if text and is_placeholder(plain_text):
                self._repair_counts["placeholders such as NA removed"] += 1
                return ""
            if plain_text is not text:
                self._repair_counts["values cleaned of markup"] += 1
            if self._mapping.is_bibliographic and not is_verbatim:
                return unicodedata.normalize("NFC", plain_text).replace("\u00a0", " ")
            return plain_text

        return parse_content

    def _make_date_parser(self, source_column: Any) -> CellParser:
        @functools.cache
        def parse_date_text(text: str) -> tuple[str, str | None]:
            """Return the date and the description of its repair, if it needs one."""
            try:
                try:
                    return parse_date(text), None
                except AmbiguousDateError:
                    return parse_date(text, self._resolve_day_first(source_column)), None
            except AmbiguousDateError:
                return extract_partial_date(text), "dates with an ambiguous day and month reduced to the year"
            except ValueError, OverflowError:
                return extract_partial_date(text), "invalid dates reduced to their valid part"

        def parse_date_cell(cell: Any) -> str:
            date, repair = parse_date_text(format_date_cell(cell)[:_MAX_DATE_CHARACTERS])
            if repair is not None:
                self._repair_counts[repair] += 1
            return date

        return parse_date_cell
