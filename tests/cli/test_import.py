"""The `import` command."""

import subprocess
import sys
from itertools import chain
from pathlib import Path

import openpyxl
import pytest
from click.testing import CliRunner

from taxograph.cli.main import main
from taxograph.corpus.readers import read_corpus
from taxograph.corpus.sources import load_collection


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_import(arguments, **tables):
    """Write each of `tables` to `<name>.csv`, and invoke `taxograph import` with `arguments`."""
    for name, text in tables.items():
        Path(f"{name}.csv").write_text(text)
    return CliRunner().invoke(main, ["import", *arguments.split()], catch_exceptions=False)


@pytest.mark.parametrize("output_path", ["out.csv", "out.jsonl", "out.parquet"])
def test_second_import_adds_documents_and_preserves_labels(output_path):
    run_import(f"a.csv -o {output_path}", a="id,title,text,label\n1,A,a,x\n2,B,b,y\n3,C,c,\n4,D,d,z\n")
    second_table = 'id,title,text,label,author\n1,A,a,,"King, Ada"\n2,B,new,w,\n3,C,c,x,\n5,E,e,,\n'
    summary = run_import(f"b.csv -o {output_path}", b=second_table).stdout
    corpus = read_corpus(output_path).set_index("id")
    assert corpus["label"].to_dict() == {"1": "x", "2": "y", "3": "x", "4": "z", "5": ""}
    assert corpus["authors"].tolist() == [["Ada King"], [], [], [], []]
    assert corpus["text"]["2"] == "b"
    for line in ("4 read, 1 new, 3 merged", "labels added: 1", "texts ignored: 1", "'2' keeps 'y', not 'w'"):
        assert line in summary

    expected_bytes = Path(output_path).read_bytes()
    assert run_import(f"a.csv b.csv {output_path} -o {output_path}").exit_code == 0
    assert Path(output_path).read_bytes() == expected_bytes


def test_documents_match_by_text_across_files_but_not_within_a_file():
    first_table = "id,title,text\n1,A,a  b\n2,Editorial,\n"
    second_table = "id,title,text,label\n7,a,A b,x\n8,a,A b,y\n9,Editorial,,\n"
    run_import("a.csv b.csv -o out.csv", a=first_table, b=second_table)
    assert read_corpus("out.csv").set_index("id")["label"].to_dict() == {"1": "x", "2": "", "8": "y", "9": ""}


def test_column_option_maps_and_ignores_columns():
    run_import("a.csv -o out.csv --column text=Words -c label=Kind -c date=", a="Words,Kind,date\na,b,01/02/2024\n")
    assert read_corpus("out.csv").drop(columns="id").to_dict("records") == [{"title": "", "text": "a", "label": "b"}]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a.csv -o out.csv", "the id '1' already belongs to a different document"),
        ("out.csv missing.csv -o out.csv", "missing.csv does not exist"),
        ("a.csv -o out.csv -c text", "FIELD=COLUMN"),
        ("a.csv -o out.bib", "End its name in"),
    ],
)
def test_input_error_modifies_no_file(arguments, message):
    tables = {"a": "id,text,notes\n1,new,mine\n", "out": "id,text,label\n1,old,x\n"}
    result = run_import(arguments, **tables)
    assert result.exit_code == 1
    [error] = result.stderr.splitlines()
    assert message in error
    assert {path.stem: path.read_text() for path in Path().iterdir()} == tables


def test_csv_and_ris_exports_of_one_library_are_merged(real_data):
    for name in ("zotero.csv", "zotero.ris"):
        Path(name).write_bytes((real_data / "exports" / name).read_bytes())
    assert "zotero.ris: 10 read, 0 new, 10 merged" in run_import("zotero.csv zotero.ris -o out.csv").stdout


SWIFTS_RIS = "TY  - JOUR\nAU  - King, Ada\nTI  - Swifts that sleep aloft\nPY  - 2021\nDO  - 10.5555/a1\n{}ER  - \n"


def test_merge_by_doi_is_counted_and_listed_and_former_id_keeps_its_label():
    Path("wos.ris").write_text(SWIFTS_RIS.format("AN  - WOS:000000000000001\n"))
    Path("scopus.ris").write_text(SWIFTS_RIS.format("AB  - We tracked forty swifts.\n"))
    summary = run_import("wos.ris scopus.ris -o out.csv --merge-log log.csv").stdout
    assert "title <- TI" in summary
    assert "PRISMA: 2 records identified, 1 duplicates removed, 1 to screen" in summary
    assert "scopus.ris,WOS:000000000000001,10.5555/a1,doi," in Path("log.csv").read_text()

    Path("labels.csv").write_text("id,label\n10.5555/a1,Birds\n")
    corpus = load_collection("out.csv", {"data.labels": "labels.csv"}).corpus
    assert corpus[["text", "label"]].to_numpy().tolist() == [["We tracked forty swifts.", "Birds"]]


def test_key_of_another_work_in_a_database_table_is_renamed():
    header = "key,title,journal,pubmed_id\n"
    run_import("a.csv b.csv -o keys.csv", a=f"{header}rayyan-1,Swifts,Sky,\n", b=f"{header}rayyan-1,Keels,Sea,\n")
    assert read_corpus("keys.csv")["id"].tolist() == ["rayyan-1", "rayyan-1~2"]


def test_duplicates_within_a_file_are_counted_and_merged_on_request():
    Path("a.ris").write_text(SWIFTS_RIS.format("") + SWIFTS_RIS.format("AN  - 7\nKW  - swifts\n"))
    assert "duplicates within one file retained: 1" in run_import("a.ris -o all.csv").stdout
    assert "merged '7' into '10.5555/a1' by doi" in run_import("a.ris -o out.csv --deduplicate").stdout
    assert read_corpus("out.csv")["keywords"].tolist() == [["swifts"]]


def test_cells_of_existing_rows_stay_as_typed():
    lines = [
        "id;Title;Abstract;date;authors;label;notes",
        "x1;Wrens;;in press;King, Ada;;=1+1",
        "x2;-5 °C;Rowing.;Spring 2021;Food and Drug Administration;Ships;",
    ]
    Path("own.csv").write_bytes("".join(f"{line}\r\n" for line in lines).encode("cp1252"))
    run_import("a.csv -o own.csv", a="id,title,text,date,label\nx1,Wrens,Small birds.,2020,Birds\nq1,=Gulls,,,\n")
    lines[1] = "x1;Wrens;Small birds.;in press;King, Ada;Birds;=1+1"
    assert Path("own.csv").read_bytes().decode("utf-8-sig").split("\r\n") == [*lines, "q1;'=Gulls;;;;;", ""]


def test_formulas_and_comments_of_a_workbook_are_preserved():
    workbook = openpyxl.Workbook()
    workbook.active.title = "Mine"
    for row in (["id", "title", "text", "total"], ["x1", "Wrens", None, "=1+1"]):
        workbook.active.append(row)
    workbook.active["B2"].comment = openpyxl.comments.Comment("Check this.", "Ada")
    workbook.save("own.xlsx")
    run_import("a.csv -o own.xlsx", a="id,title,text\nx1,Wrens,Small birds.\nq1,=Gulls,\n")
    worksheet = openpyxl.load_workbook("own.xlsx")["Mine"]
    assert list(worksheet.values)[1:] == [("x1", "Wrens", "Small birds.", "=1+1"), ("q1", "=Gulls", None, None)]
    assert (worksheet["B2"].comment.text, worksheet["B3"].data_type) == ("Check this.", "s")


def test_concurrent_processes_lose_no_document():
    # Each process waits for a line on standard input after its imports, so that the writes overlap.
    program = (
        "import sys, pathlib; from taxograph.corpus.importing import import_files; print(flush=True); input()\n"
        "for path in sys.argv[1:]: import_files([path], pathlib.Path('out.csv'))"
    )
    names = [[f"{prefix}{number}" for number in range(15)] for prefix in "ab"]
    for name in chain.from_iterable(names):
        Path(f"{name}.csv").write_text(f"id,text\n{name},{name}\n")
    commands = [[sys.executable, "-c", program, *(f"{name}.csv" for name in batch)] for batch in names]
    processes = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) for command in commands]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        process.stdin.write(b"\n")
        process.stdin.flush()
    for process in processes:
        process.communicate(timeout=120)
        assert process.returncode == 0
    assert sorted(read_corpus("out.csv")["id"]) == sorted(chain.from_iterable(names))
