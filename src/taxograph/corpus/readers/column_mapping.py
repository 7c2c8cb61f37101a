"""Mapping of a raw table's columns to corpus columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from taxograph.corpus.formats.cells import normalize_column_name
from taxograph.corpus.readers.column_names import (
    BIBLIOGRAPHIC_ALIASES,
    BIBLIOGRAPHIC_NAMES,
    COLUMN_ALIASES,
    ID_HASH_ALIASES,
    PUBLISHER_CLASS_NAMES,
    Database,
    detect_database,
    parse_names,
)
from taxograph.corpus.readers.near_spellings import match_near_spelling
from taxograph.corpus.schema import LIST_COLUMNS
from taxograph.utils.exceptions import InputError, find_closest_match

_NORMALIZED_ALIASES = {corpus_column: parse_names(aliases) for corpus_column, aliases in COLUMN_ALIASES.items()}
# An empty id or label is meaningful, so these columns never fall back to a lower-priority alias.
_SINGLE_SOURCE_COLUMNS = ("id", "label")
# Columns of a user-defined table. Their values are read verbatim, and a repeated id remains a prefix of the new ids.
_VERBATIM_TEXT_NAMES = parse_names("text, body, content, full text, document, sentence")
_USER_ID_NAMES = parse_names("id, paper id, doc id, document id")
_KEYWORD_TAGS = parse_names("KW, K1, %K")
_MIN_BIBLIOGRAPHIC_NAMES = 4
_MAX_DISPLAYED_COLUMNS = 12
_MAX_DISPLAYED_NAME_LENGTH = 40

type ColumnOverrides = Mapping[str, str] | None  # corpus column -> source column name, or "" to ignore it


@dataclass(frozen=True)
class ColumnMapping:
    """The interpretation of a raw table's header.

    Attributes
    ----------
    names : list of str
        The normalized header.
    source_indices : dict of str to list of int
        For each corpus column that has a source, its indices into the header in priority order.
    overridden_columns : frozenset of str
        The corpus columns whose source the user specified.
    database : Database or None
        The exporter, if the header identifies it.
    is_bibliographic : bool
        Whether the table is an export of a database or a reference manager.
    publisher_class_columns : list of str
        Unread columns that would be the label in a user-defined table.
    """

    names: list[str]
    source_indices: dict[str, list[int]]
    overridden_columns: frozenset[str]
    database: Database | None
    is_bibliographic: bool
    publisher_class_columns: list[str]

    @property
    def is_verbatim(self) -> bool:
        """Whether markup in the title and text is content, as in a corpus table, and not an artifact of an export."""
        return self._get_primary_name("text") in _VERBATIM_TEXT_NAMES

    @property
    def has_user_ids(self) -> bool:
        """Whether the ids are user-defined, and not keys or identifiers from an exporter."""
        is_user_column = "id" in self.overridden_columns or self._get_primary_name("id") in _USER_ID_NAMES
        return is_user_column and not self.is_bibliographic

    def get_id_hash_indices(self, corpus_column: str) -> list[int]:
        """Return the sources of "title" or "text" that a generated id depends on."""
        indices = self.source_indices.get(corpus_column, [])
        aliases = parse_names(ID_HASH_ALIASES[corpus_column])
        return [index for index in indices if corpus_column in self.overridden_columns or self.names[index] in aliases]

    def _get_primary_name(self, corpus_column: str) -> str:
        return self.names[self.source_indices[corpus_column][0]] if corpus_column in self.source_indices else ""


def get_column_aliases(overrides: ColumnOverrides) -> set[str]:
    """Return the normalized names that identify a header: the built-in aliases and the values of `overrides`."""
    override_names = {normalize_column_name(name) for name in (overrides or {}).values() if name}
    return override_names.union(*_NORMALIZED_ALIASES.values())


def is_corpus_column(name: Any) -> bool:
    """Return whether `name` is a column that `write_corpus` writes."""
    normalized_name = normalize_column_name(name)
    return normalized_name in COLUMN_ALIASES or _is_source_record_part(normalized_name)


def is_keyword_column(name: Any) -> bool:
    """Return whether the source column `name` is an alias of `keywords`."""
    return normalize_column_name(name) in _NORMALIZED_ALIASES["keywords"]


def map_columns(
    header: Sequence[Any], overrides: ColumnOverrides, source: str, *, optional: bool = False
) -> dict[str, list[int]]:
    """Return the `source_indices` of `infer_column_mapping`, which documents the parameters."""
    return infer_column_mapping(header, overrides, source, optional=optional).source_indices


def infer_column_mapping(
    header: Sequence[Any], overrides: ColumnOverrides, source: str, *, optional: bool = False
) -> ColumnMapping:
    """Find the source columns of each corpus column.

    Parameters
    ----------
    header : sequence
        The column names of the raw table.
    overrides : mapping of str to str, or None
        Maps a corpus column to a name in `header`, or to "" to ignore it. Takes precedence over COLUMN_ALIASES.
    source : str
        The origin of the table, for error messages.
    optional : bool, default False
        Whether to ignore overrides whose name is not in `header`, instead of raising InputError.

    Returns
    -------
    ColumnMapping
    """
    names = [normalize_column_name(name) for name in header]
    resolved_overrides = _resolve_overrides(header, overrides or {}, source, optional=optional)
    has_source_record = "sourcerecord" in names
    database = None if has_source_record else detect_database(names)
    has_bibliographic_names = len(set(names).intersection(BIBLIOGRAPHIC_NAMES)) >= _MIN_BIBLIOGRAPHIC_NAMES
    is_bibliographic = has_source_record or database is not None or has_bibliographic_names
    # The known databases, except OpenAlex, export no such column, so there it is the user's addition.
    is_unknown_export = has_bibliographic_names and database is None and not has_source_record
    has_publisher_classes = is_unknown_export or (database is not None and database.name == "OpenAlex")
    excluded_names = {*resolved_overrides.values(), *(PUBLISHER_CLASS_NAMES if has_publisher_classes else ())}
    source_indices = {}
    for corpus_column in COLUMN_ALIASES:
        if corpus_column in resolved_overrides:
            candidates = [resolved_overrides[corpus_column]]
        else:
            aliases = _list_aliases(corpus_column, database, is_bibliographic=is_bibliographic)
            is_shareable = corpus_column in ("doi", "identifiers", "url")  # with an override such as id=DOI
            candidates = [alias for alias in aliases if is_shareable or alias not in excluded_names]
        matches = [name for name in candidates if name and name in names]
        if corpus_column in _SINGLE_SOURCE_COLUMNS:
            matches = matches[:1]
        if matches:
            source_indices[corpus_column] = [
                index for match in matches for index, name in enumerate(names) if name == match
            ]
    if "source_record" in source_indices:
        source_indices["source_record"] = [index for index, name in enumerate(names) if _is_source_record_part(name)]
    source_indices = _add_near_spellings(source_indices, header, resolved_overrides)
    if len(header) > 0 and "text" not in source_indices and "title" not in source_indices:
        raise InputError(
            f"{source} has no text column among {_format_header(header)}. Rename one to `text`, or specify it in "
            "data.columns or with `import --column text=NAME`."
        )
    lacks_label = has_publisher_classes and "label" not in source_indices and "label" not in resolved_overrides
    class_columns = [str(header[index]) for index, name in enumerate(names) if name in PUBLISHER_CLASS_NAMES]
    return ColumnMapping(
        names=names,
        source_indices=source_indices,
        overridden_columns=frozenset(resolved_overrides),
        database=database,
        is_bibliographic=is_bibliographic,
        publisher_class_columns=class_columns if lacks_label else [],
    )


def _is_source_record_part(normalized_name: str) -> bool:
    return normalized_name.rstrip("0123456789") == "sourcerecord"


def _list_aliases(corpus_column: str, database: Database | None, *, is_bibliographic: bool) -> list[str]:
    """Return the normalized names of the sources of `corpus_column`, in priority order."""
    database_aliases = database.aliases if database else {}
    aliases = parse_names(database_aliases.get(corpus_column, "")) + _NORMALIZED_ALIASES[corpus_column]
    if is_bibliographic:
        aliases += parse_names(BIBLIOGRAPHIC_ALIASES.get(corpus_column, ""))
    # A name that the database uses for one column, such as ID for keywords, is no alias of another.
    reserved_names = parse_names(",".join(names for name, names in database_aliases.items() if name != corpus_column))
    reserved_names += parse_names(database.ignored_names if database else "")
    return [alias for alias in dict.fromkeys(aliases) if alias not in reserved_names]


def _add_near_spellings(
    source_indices: dict[str, list[int]], header: Sequence[Any], overrides: Mapping[str, str]
) -> dict[str, list[int]]:
    """Give the corpus columns that have no source and no override the unread columns with a similar name."""
    read_indices = {index for indices in source_indices.values() for index in indices}
    additions: dict[str, list[int]] = {}
    aliases = get_column_aliases(None)
    for index, name in enumerate(header):
        if index in read_indices or normalize_column_name(name) in aliases:
            continue
        corpus_column = match_near_spelling(str(name))
        if corpus_column is None or corpus_column in source_indices or corpus_column in overrides:
            continue
        if corpus_column in LIST_COLUMNS or corpus_column not in additions:
            additions.setdefault(corpus_column, []).append(index)
    all_indices = source_indices | additions
    return {name: all_indices[name] for name in COLUMN_ALIASES if name in all_indices}


def _resolve_overrides(
    header: Sequence[Any], overrides: Mapping[str, str], source: str, *, optional: bool
) -> dict[str, str]:
    """Validate `overrides` against `header`, and return them with normalized keys and values."""
    normalized_header = {normalize_column_name(name) for name in header}
    resolved_overrides = {}
    for corpus_column, source_column in overrides.items():
        normalized_corpus_column = normalize_column_name(corpus_column)
        normalized_source_column = normalize_column_name(source_column or "")
        if normalized_corpus_column == "sourcerecord":
            normalized_corpus_column = "source_record"
        if normalized_corpus_column not in COLUMN_ALIASES:
            raise InputError(
                f"{corpus_column!r} is not a column of the corpus. "
                f"Use FIELD=COLUMN, where FIELD is one of {', '.join(COLUMN_ALIASES)}."
            )
        if not source_column or normalized_source_column in normalized_header:
            resolved_overrides[normalized_corpus_column] = normalized_source_column
        elif normalized_source_column in _KEYWORD_TAGS and "keywords" in normalized_header:
            # The readers of tagged formats rename these tags to "keywords".
            resolved_overrides[normalized_corpus_column] = "keywords"
        elif len(header) > 0 and not optional:
            closest_name = find_closest_match(source_column, map(str, header))
            raise InputError(
                f"{source} has no column {source_column!r} to read as {corpus_column}. "
                f"Did you mean {closest_name!r}? Its columns are {_format_header(header)}."
            )
    return resolved_overrides


def _format_header(header: Sequence[Any]) -> str:
    names = ", ".join(repr(str(name)[:_MAX_DISPLAYED_NAME_LENGTH]) for name in header[:_MAX_DISPLAYED_COLUMNS])
    return f"{names} and more" if len(header) > _MAX_DISPLAYED_COLUMNS else names
