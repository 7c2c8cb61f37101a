"""JSON and JSON Lines files."""

import json
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from taxograph.corpus.formats.cells import normalize_column_name
from taxograph.corpus.formats.rows import batch_rows, flatten_tables
from taxograph.corpus.formats.text_io import iter_lines, read_text
from taxograph.utils.exceptions import InputError

# Floats are decoded as strings, so that an id such as 2307.10700 keeps its trailing zeros.
_DECODER = json.JSONDecoder(parse_float=lambda literal: literal.removesuffix(".0"), strict=False)
_OPENALEX_PATHS = ("ids.pmid", "ids.pmcid", "primary_location.landing_page_url", "primary_location.source.display_name")


def read_json(path: Path, column_aliases: Collection[str], chunk_size: int | None) -> Iterator[pd.DataFrame]:
    """Read `path` as one raw table. `column_aliases` identify the JSON layout, and `chunk_size` is ignored."""
    text = read_text(path)
    try:
        root = _DECODER.decode(text)
    except (ValueError, RecursionError) as error:
        if getattr(error, "msg", "") == "Extra data":  # JSON Lines content with the suffix .json
            return read_json_lines(path, column_aliases, None)
        raise _make_syntax_error(error, path, getattr(error, "lineno", 1)) from None
    numbered_records = (
        (record_number, _to_record(item, f"{path}, record {record_number}"))
        for record_number, item in enumerate(_extract_records(root, path, column_aliases), 1)
        if item is not None
    )
    return batch_rows(numbered_records, path, "record")


def read_json_lines(path: Path, column_aliases: Collection[str], chunk_size: int | None) -> Iterator[pd.DataFrame]:
    """Read `path` as raw tables of `chunk_size` rows. `column_aliases` is ignored."""
    header = None
    if chunk_size:
        # Records can omit keys. An extra pass collects all keys, so that every chunk has the same columns.
        header = list(dict.fromkeys(key for _, record in _iter_line_records(path) for key in record))
    return batch_rows(_iter_line_records(path), path, "line", chunk_size, header)


def write_json_lines(tables: Iterable[pd.DataFrame], path: Path) -> None:
    """Write each row of `tables`, which have identical columns, as one JSON object per line of `path`."""
    header, rows = flatten_tables(tables)
    with path.open("w", encoding="utf-8", newline="") as file:
        for row in rows:
            record = dict(zip(header, row, strict=True))
            file.write(json.dumps(record, ensure_ascii=False, default=str) + "\n")


def _iter_line_records(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    for line_number, line in enumerate(iter_lines(path), 1):
        if not line.strip():
            continue
        try:
            value = _DECODER.decode(line)
        except (ValueError, RecursionError) as error:
            raise _make_syntax_error(error, path, line_number) from None
        yield line_number, _to_record(value, f"{path}, line {line_number}")


def _extract_records(root: Any, path: Path, column_aliases: Collection[str]) -> list[Any]:
    """Return the records of an array, a column-oriented object, an object that wraps one array, or a single record."""
    if isinstance(root, list):
        return root
    if isinstance(root, dict):
        if isinstance(root.get("message"), dict) and isinstance(root["message"].get("items"), list):  # Crossref
            return root["message"]["items"]
        keys = {normalize_column_name(key) for key in root}
        has_column_key = not keys.isdisjoint(column_aliases)
        if has_column_key and all(isinstance(value, list | dict) for value in root.values()):
            try:
                return pd.DataFrame(root, dtype=object).to_dict("records")
            except ValueError:
                raise InputError(
                    f"{path}: the columns differ in length. Each column requires one value per document."
                ) from None
        arrays = [value for value in root.values() if isinstance(value, list) and value]
        has_text_key = "text" in keys or "abstract" in keys
        if len(arrays) == 1 and not has_text_key and (not has_column_key or isinstance(arrays[0][0], dict)):
            return arrays[0]
        if has_column_key:
            return [root]
    raise InputError(f'{path} is not a list of documents. Write it as [{{"text": "...", "label": "..."}}, ...].')


def _to_record(value: Any, location: str) -> dict[str, Any]:
    if isinstance(value, str):
        return {"text": value}
    if not isinstance(value, dict):
        raise InputError(f'{location} is not a document. Write it as {{"text": "...", "label": "..."}}.')
    if "primary_location" in value:  # OpenAlex, whose CSV files name a nested value by its path
        return value | {path: _get_nested_value(value, path) for path in _OPENALEX_PATHS}
    return value


def _get_nested_value(value: Any, path: str) -> Any:
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _make_syntax_error(error: Exception, path: Path, line_number: int) -> InputError:
    return InputError(f"{path}, line {line_number} is not valid JSON ({getattr(error, 'msg', error)}). Correct it.")
