"""Parquet files."""

from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd
lazy import pyarrow as pa
lazy import pyarrow.compute as pc
lazy import pyarrow.parquet as pq

from taxograph.corpus import limits
from taxograph.utils.exceptions import InputError


def read_parquet(path: Path, column_aliases: Collection[str], chunk_size: int | None) -> Iterator[pd.DataFrame]:
    """Read `path` as raw tables of `chunk_size` rows. `column_aliases` is ignored."""
    try:
        with pq.ParquetFile(path) as file:
            if chunk_size is None:
                _check_limits(file.metadata, path)
            _check_decoded_size(file.schema, path, chunk_size)
            batches = file.iter_batches(chunk_size) if chunk_size and file.metadata.num_rows else [file.read()]
            start = 1
            for batch in batches:
                table = batch.to_pandas(ignore_metadata=True, integer_object_nulls=True)
                stop = start + len(table)
                yield table.set_axis(pd.RangeIndex(start, stop, name="record"))
                start = stop
    except (pa.ArrowException, OSError) as error:
        reason = " ".join(str(error).split())
        raise InputError(f"{path} cannot be read as Parquet ({reason}). Export it again.") from None


def write_parquet(tables: Iterable[pd.DataFrame], path: Path) -> None:
    """Write `tables` to `path`, casting each to the schema of the first."""
    arrow_tables = (pa.Table.from_pandas(table, preserve_index=False) for table in tables)
    first_table = next(arrow_tables)
    with pq.ParquetWriter(path, first_table.schema) as writer:
        for arrow_table in chain([first_table], arrow_tables):
            writer.write_table(arrow_table.cast(first_table.schema))


def _check_limits(metadata: Any, path: Path) -> None:
    limits.check_document_count(metadata.num_rows, path)
    uncompressed_bytes = sum(metadata.row_group(index).total_byte_size for index in range(metadata.num_row_groups))
    limits.check_byte_count(uncompressed_bytes, path)


def _check_decoded_size(schema: Any, path: Path, chunk_size: int | None) -> None:
    """Check the size of the file, or of each chunk, without expanding the strings that a dictionary stores once."""
    string_columns = [column.path for column in schema if column.physical_type == "BYTE_ARRAY"]
    byte_count = 0
    with pq.ParquetFile(path, read_dictionary=string_columns) as file:
        for batch in file.iter_batches(chunk_size or limits.MAX_DOCUMENTS):
            batch_byte_count = sum(map(_count_decoded_bytes, batch.columns))
            byte_count = batch_byte_count + (0 if chunk_size else byte_count)
            # A streamed file can have any size, so only its compression ratio identifies a decompression bomb.
            if chunk_size is None or byte_count > limits.MAX_COMPRESSION_RATIO * path.stat().st_size:
                limits.check_byte_count(byte_count, path)


def _count_decoded_bytes(array: Any) -> int:
    if pa.types.is_struct(array.type):
        return sum(map(_count_decoded_bytes, array.flatten()))
    if isinstance(array, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray):
        return _count_decoded_bytes(array.values)
    if pa.types.is_dictionary(array.type) and not pa.types.is_primitive(array.type.value_type):
        lengths = pc.binary_length(array.dictionary).take(array.indices)
        return pc.sum(lengths).as_py() or 0
    return array.nbytes
