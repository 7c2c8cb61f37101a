"""`-o` replaces only a file that Taxograph wrote and nobody has modified."""

import base64
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner
from synthetic_data import make_corpus

from taxograph.cli.main import main
from taxograph.corpus.table_io import read_sheet, write_sheet
from taxograph.report.figures.figure_spec import format_creator
from taxograph.report.output_files import write_report_files
from taxograph.utils.exceptions import InputError
from taxograph.utils.filesystem import write_text
from taxograph.utils.owned_outputs import RECORD_DIRECTORY_NAME


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_corpus(30)[["id", "text", "label"]].to_csv("documents.csv", index=False)


def run_command(arguments, exit_code=0):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == exit_code, result.output


def check_output_is_refused(command, path):
    content = Path(path).read_bytes()
    run_command(command, exit_code=1)
    assert Path(path).read_bytes() == content


def edit_first_label(path):
    table = read_sheet(path)
    table.loc[table.index[0], "label"] = "corrected"
    write_sheet(table, path)


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "jsonl", "parquet"])
def test_moved_predictions_are_replaced_until_a_cell_is_edited(suffix):
    run_command("train documents.csv -m nb -o model")
    run_command(f"predict model documents.csv -o first/out.{suffix}")
    Path("first").rename("moved")
    make_corpus(5)[["id", "text"]].to_csv("documents.csv", index=False)
    path = f"moved/out.{suffix}"
    run_command(f"predict model documents.csv -o {path}")
    assert len(read_sheet(path)) == 5
    edit_first_label(path)
    check_output_is_refused(f"predict model documents.csv -o {path}", path)


def test_unrecorded_predictions_are_replaced_only_if_no_cell_is_lost():
    run_command("train documents.csv -m nb -o model")
    run_command("predict model documents.csv -o new.csv")
    for path in ("unedited.csv", "edited.csv"):
        write_sheet(read_sheet("new.csv")[["id", "label", "confidence", "similar_id"]], path)
    edit_first_label("edited.csv")
    run_command("predict model documents.csv -o unedited.csv")
    assert Path("unedited.csv").read_bytes() == Path("new.csv").read_bytes()
    check_output_is_refused("predict model documents.csv -o edited.csv", "edited.csv")


def test_graph_replaces_an_unrecorded_edge_list_only_if_it_is_identical():
    command = "graph documents.csv --kind word_doc -o edges.csv"
    run_command(command)
    shutil.rmtree(RECORD_DIRECTORY_NAME)
    run_command(command)
    shutil.rmtree(RECORD_DIRECTORY_NAME)
    Path("edges.csv").write_text("source,target,weight\np0,p1,5\n")
    check_output_is_refused(command, "edges.csv")


def test_report_does_not_replace_another_page():
    Path("index.html").write_text("<title>Home</title>")
    check_output_is_refused("report documents.csv -m nb -o .", "index.html")


def test_edited_figure_stops_the_report_before_any_file_is_written(tmp_path):
    write_report_files("first", {"classes": "first", "words": "first"}, tmp_path, back_up_conflicts=False)
    Path("figures/words.svg").write_text("edited")
    with pytest.raises(InputError, match=r"words\.svg was modified"):
        write_report_files("second", {"classes": "second", "words": "second"}, tmp_path, back_up_conflicts=False)
    assert Path("figures/classes.svg").read_text() == Path("index.html").read_text() == "first"
    write_report_files("second", {}, tmp_path, back_up_conflicts=False)
    assert [path.name for path in Path("figures").glob("*.svg")] == ["words.svg"]


def test_report_of_an_earlier_release_is_replaced_and_its_page_is_kept(tmp_path):
    svg = format_creator("words")
    page = f'<title>Taxograph report</title><img src="data:;base64,{base64.b64encode(svg.encode()).decode()}">'
    write_text("figures/words.svg", svg)
    write_text("index.html", page)
    write_report_files("new", {"words": "new"}, tmp_path, back_up_conflicts=False)
    assert Path("figures/words.svg").read_text() == Path("index.html").read_text() == "new"
    assert Path("index.kept-1.html").read_text() == page
