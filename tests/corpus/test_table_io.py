"""Reading and writing of tables with arbitrary columns."""

import csv
import errno
import json
import zipfile

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from hypothesis import example, given
from hypothesis import strategies as st

from taxograph.corpus.table_io import TABLE_WRITERS, read_rewritable_table, read_sheet, write_sheet
from taxograph.utils.exceptions import InputError

FORMULAS = ["=1+1", "+SUM(A1)", "-2+3", "@cmd", "\t=1", " =1", "\r=1", '=HYPERLINK("x","y")']
ARRAY_FORMULA = "{=1}"  # evaluated in workbooks only
EDGE_CASE_CELLS = ["'=1", "''=1", "'", "None", "NA", "007", "2307.10700", "_x000D_", "", " "]
CELL_STRATEGY = st.text("'=+-@ \t\r\n,;|\"a1.é") | st.text(st.characters(exclude_categories=["Cs"]), max_size=20)


def read_worksheet_xml(path):
    with zipfile.ZipFile(path) as archive:
        return archive.read("xl/worksheets/sheet1.xml").decode()


@pytest.mark.parametrize("suffix", TABLE_WRITERS)
@given(labels=st.lists(CELL_STRATEGY, max_size=6))
@example(labels=[*FORMULAS, ARRAY_FORMULA, *EDGE_CASE_CELLS])
def test_arbitrary_text_round_trips(tmp_path_factory, suffix, labels):
    path = tmp_path_factory.getbasetemp() / f"round_trip{suffix}"
    table = pd.DataFrame({"id": [f"={index}" for index in range(len(labels))], "label": labels})
    write_sheet(table, path)
    assert read_sheet(path).to_numpy().tolist() == table.to_numpy().tolist()


def test_csv_escapes_formulas(tmp_path):
    path = tmp_path / "a.csv"
    write_sheet(pd.DataFrame({"=name": FORMULAS, "list": [["=1", "b"]] * len(FORMULAS)}), path)
    with path.open(newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["'=name", "list"]
    assert rows == [[f"'{formula}", "'=1; b"] for formula in FORMULAS]


def test_workbook_stores_formulas_as_strings(tmp_path):
    path = tmp_path / "a.xlsx"
    table = pd.DataFrame({"text": [*FORMULAS, ARRAY_FORMULA]})
    write_sheet(table, path)
    xml = read_worksheet_xml(path)
    assert xml.count('t="s"') == len(table) + 1  # includes the header
    assert "<f" not in xml


def test_numeric_cells_are_written_as_numbers(tmp_path):
    table = pd.DataFrame({"id": ["a", "é"], "label": ["-1", "+"], "score": np.float32([-0.9, np.nan]), "n": [1, 2]})
    for suffix in TABLE_WRITERS:
        write_sheet(table, tmp_path / f"a{suffix}")
    assert (tmp_path / "a.csv").read_bytes().decode() == "\ufeffid,label,score,n\na,-1,-0.9,1\né,+,,2\n"
    records = [json.loads(line) for line in (tmp_path / "a.jsonl").read_bytes().splitlines()]
    assert [(record["score"], record["n"]) for record in records] == [(-0.9, 1), (None, 2)]
    assert "<v>-0.9</v>" in read_worksheet_xml(tmp_path / "a.xlsx")


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_table_without_rows_round_trips(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    write_sheet(pd.DataFrame(columns=["id", "label"]), path)
    table = read_sheet(path)
    assert list(table.columns) == ["id", "label"]
    assert table["id"].str.strip().tolist() == []


def test_index_equals_spreadsheet_row_numbers(tmp_path):
    (tmp_path / "a.csv").write_text('\nMy labels\nid;label\n1;"two\nlines"\n;\n2;b\n')
    rows_by_index = {1: ["My labels"], 2: ["id", "label"], 3: [1, "two\nlines"], 5: [2, "b"]}
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as workbook:
        workbook.add_worksheet("Empty")
        workbook.add_worksheet("Notes").write(0, 0, "Unrelated text")
        worksheet = workbook.add_worksheet("Labels")
        for row_index, row in rows_by_index.items():
            worksheet.write_row(row_index, 1, row)
    expected = {4: {"id": "1", "label": "two\nlines"}, 6: {"id": "2", "label": "b"}}
    assert read_sheet(tmp_path / "a.csv").to_dict("index") == expected
    assert read_sheet(tmp_path / "a.xlsx").to_dict("index") == expected


def test_preserve_style_retains_delimiter_and_byte_order_mark(tmp_path):
    path = tmp_path / "a.csv"
    path.write_bytes("\ufeffid;label\n1;a\n".encode())
    write_sheet(pd.DataFrame({"id": ["2"], "label": ["b"]}), path, preserve_style=True)
    assert path.read_bytes().decode() == "\ufeffid;label\n2;b\n"


def test_workbook_with_several_worksheets_is_not_rewritable(tmp_path):
    path = tmp_path / "a.xlsx"
    with xlsxwriter.Workbook(path) as workbook:
        workbook.add_worksheet("Labels").write_row(0, 0, ["id", "label"])
        workbook.add_worksheet("Notes")
    with pytest.raises(InputError, match=r"several worksheets \(Labels, Notes\)"):
        read_rewritable_table(path)


@pytest.mark.parametrize("suffix", TABLE_WRITERS)
def test_error_after_first_chunk_preserves_existing_file(tmp_path, suffix):
    def generate_chunks():
        yield pd.DataFrame({"text": ["first chunk"]})
        raise OSError(errno.EIO, "Input/output error")

    path = tmp_path / f"a{suffix}"
    path.write_text("original")
    with pytest.raises(OSError, match="Input/output error"):
        write_sheet(generate_chunks(), path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "original"


@pytest.mark.parametrize(
    ("file_name", "message"), [("a.xlsx", "32,767 characters per cell"), ("a.docx", "not in a writable table format")]
)
def test_input_error_preserves_existing_file(tmp_path, file_name, message):
    path = tmp_path / file_name
    path.write_text("original")
    with pytest.raises(InputError, match=message):
        write_sheet(pd.DataFrame({"text": ["x" * 40_000]}), path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "original"


def test_workbook_timestamps_are_constant(tmp_path):
    write_sheet(pd.DataFrame({"id": ["a"]}), tmp_path / "a.xlsx")
    with zipfile.ZipFile(tmp_path / "a.xlsx") as archive:
        assert {member.date_time[0] for member in archive.infolist()} == {1980}
        assert archive.read("docProps/core.xml").count(b"2000-01-01T00:00:00Z") == 2
