"""Refusal of small tables that expand in memory."""

import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from taxograph.corpus import limits
from taxograph.corpus.readers import read_corpus, read_corpus_chunks

ODS_CELL = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'


def write_sparse_spreadsheet(path, empty_count):
    """Write an OpenDocument table whose last cell follows `empty_count` empty rows and as many empty columns."""
    empty_cells = f'<table:table-cell table:number-columns-repeated="{empty_count}"/>'
    rows = (
        f"<table:table-row>{ODS_CELL.format('text')}</table:table-row>"
        f'<table:table-row table:number-rows-repeated="{empty_count}"><table:table-cell/></table:table-row>'
        f"<table:table-row>{ODS_CELL.format('Swifts')}{empty_cells}{ODS_CELL.format('note')}</table:table-row>"
    )
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", f'<document><table:table table:name="a">{rows}</table:table></document>')
    return path


def test_sparse_spreadsheet_is_refused_above_the_memory_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_WORKBOOK_MEMORY_BYTES", 100_000_000)
    assert read_corpus(write_sparse_spreadsheet(tmp_path / "a.ods", 10))["text"].tolist() == ["Swifts"]
    with pytest.raises(limits.LimitError, match="100 MB"):
        read_corpus(write_sparse_spreadsheet(tmp_path / "b.ods", 7_000))


@pytest.mark.parametrize("is_nested", [False, True])
@pytest.mark.parametrize("chunk_size", [None, 10_000])
def test_parquet_dictionary_is_measured_before_it_is_expanded(tmp_path, is_nested, chunk_size):
    values = pa.DictionaryArray.from_arrays([0] * 2_000, ["x" * 600_000])
    column = pa.ListArray.from_arrays(range(2_001), values) if is_nested else values
    pq.write_table(pa.table({"text": column}), tmp_path / "a.parquet", store_schema=False)
    with pytest.raises(limits.LimitError, match="contains 1,200 MB"):
        next(read_corpus_chunks(tmp_path / "a.parquet", rows=chunk_size))
