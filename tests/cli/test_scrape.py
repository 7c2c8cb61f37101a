"""The `scrape` command, against a mock server."""

import shutil

import pandas as pd
import pytest
from arxiv_server import Response, arxiv_fixture, make_ids, make_paper  # noqa: F401
from click.testing import CliRunner

from taxograph.cli.main import main
from taxograph.corpus.readers import read_corpus

QUERY_OPTIONS = ("--query", "cat:cs.CL")


def run_scrape(arxiv, output_path, *options):
    arguments = ["scrape", "--url", arxiv.url, "-o", output_path, *options]
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def read_raw_cells(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".jsonl", ".parquet"])
def test_incremental_fetch_equals_single_fetch(arxiv, tmp_path, suffix):
    arxiv.papers[7] = make_paper(8, title="=1+1 & <b>", authors=["Zoë Ünal", "Bo Li"], categories=["cs.CL", "cs.AI"])
    incremental_path = tmp_path / f"incremental{suffix}"
    single_path = tmp_path / f"single{suffix}"
    run_scrape(arxiv, incremental_path, *QUERY_OPTIONS, "--until", "2024-01-06")
    result = run_scrape(arxiv, incremental_path, *QUERY_OPTIONS)
    assert result.stdout == f"{incremental_path}: 10 found, 4 new, 10 documents in all\n"
    run_scrape(arxiv, single_path, *QUERY_OPTIONS)
    corpus = read_corpus(incremental_path)
    pd.testing.assert_frame_equal(corpus, read_corpus(single_path))
    assert corpus.loc[7, ["title", "authors"]].tolist() == ["=1+1 & <b>", ["Zoë Ünal", "Bo Li"]]
    assert "0 new, 10 documents" in run_scrape(arxiv, incremental_path, *QUERY_OPTIONS, "--until", "2024-01-02").stdout


def test_existing_rows_labels_and_columns_are_preserved(arxiv, tmp_path):
    output_path = tmp_path / "records.csv"
    output_path.write_text(
        "Notes,Paper ID,Title,Summary,Taxonomy,Release Date,Split\n"
        "007,2401.00002v3,Mine,,None,07 Mar 2023,Training\n"
        "read it,,Elsewhere,Not on arXiv.,B,,\n"
    )
    run_scrape(arxiv, output_path, *QUERY_OPTIONS, "--until", "2024-01-02")
    content_id = read_corpus(output_path)["id"][1]
    assert output_path.read_text() == (
        "Notes,Paper ID,Title,Summary,Taxonomy,Release Date,Split,authors,categories\n"
        "007,2401.00002,Mine,Abstract 2.,None,07 Mar 2023,Training,Ada Writer2,cs.CL\n"
        f"read it,{content_id},Elsewhere,Not on arXiv.,B,,,,\n"
        ",2401.00001,Title 1,Abstract 1.,,2024-01-01,,Ada Writer1,cs.CL\n"
    )


def test_content_id_is_preserved_when_its_record_is_filled(arxiv, tmp_path):
    output_path = tmp_path / "records.csv"
    output_path.write_text("title,label,url\nMine,A,https://arxiv.org/abs/2401.00001v2\n")
    [content_id] = read_corpus(output_path)["id"]
    run_scrape(arxiv, output_path, *QUERY_OPTIONS, "--until", "2024-01-02")
    assert "0 new" in run_scrape(arxiv, output_path, *QUERY_OPTIONS, "--until", "2024-01-02").stdout
    assert read_corpus(output_path)[["id", "label"]].to_numpy().tolist() == [[content_id, "A"], ["2401.00002", ""]]


def test_existing_parquet_values_are_preserved(arxiv, tmp_path):
    output_path = tmp_path / "records.parquet"
    record = {"id": 7, "text": "Mine.", "label": 1, "date": pd.Timestamp("2020-02-03"), "stars": 5}
    pd.DataFrame([record]).to_parquet(output_path)
    run_scrape(arxiv, output_path, *QUERY_OPTIONS, "--until", "2024-01-01")
    assert pd.read_parquet(output_path).loc[0, list(record)].tolist() == ["7", "Mine.", 1, "2020-02-03", 5]
    assert read_corpus(output_path)["id"].tolist() == ["7", "2401.00001"]


@pytest.mark.parametrize("relative_path", ["mirror/dcgsl/survey_data1.csv", "exports/zotero.csv"])
def test_cells_of_a_real_export_are_preserved(arxiv, tmp_path, real_data, relative_path):
    output_path = shutil.copyfile(real_data / relative_path, tmp_path / "records.csv")
    original_cells = read_raw_cells(output_path)
    original_ids = read_corpus(output_path)["id"].tolist()
    run_scrape(arxiv, output_path, *QUERY_OPTIONS)
    assert read_raw_cells(output_path).loc[original_cells.index, original_cells.columns].equals(original_cells)
    assert read_corpus(output_path)["id"].tolist() == original_ids + make_ids(*range(1, 11))


def test_failure_does_not_modify_the_output_and_next_run_resumes(arxiv, tmp_path):
    output_path = tmp_path / "papers.csv"
    run_scrape(arxiv, output_path, *QUERY_OPTIONS, "--until", "2024-01-02")
    original_content = output_path.read_bytes()
    arxiv.set_persistent_response(Response(503), first_request_number=3)
    result = run_scrape(arxiv, output_path, *QUERY_OPTIONS)
    assert result.exit_code == 1
    assert result.stdout == ""
    assert "run this again later" in result.stderr.splitlines()[-1]
    assert output_path.read_bytes() == original_content
    arxiv.reset_mock()
    assert "8 new" in run_scrape(arxiv, output_path, *QUERY_OPTIONS).stdout
    assert arxiv.sent_ids == make_ids(*range(6, 11))


def test_ids_option_fetches_each_listed_paper_once(arxiv, tmp_path):
    (tmp_path / "ids.txt").write_text("https://arxiv.org/abs/2401.00010v2\n2401.00003\n2401.00010\n")
    run_scrape(arxiv, tmp_path / "papers.csv", "--ids", tmp_path / "ids.txt")
    assert read_raw_cells(tmp_path / "papers.csv")["id"].tolist() == make_ids(3, 10)


def test_set_option_overrides_the_arxiv_config(arxiv, tmp_path):
    result = run_scrape(arxiv, tmp_path / "papers.csv", *QUERY_OPTIONS, "--set", "arxiv.max_papers=3")
    assert "arxiv.max_papers allows 3 more" in result.stderr


@pytest.mark.parametrize(
    ("output_name", "options", "message"),
    [
        ("new.csv", [], "either --query or --ids"),
        ("new.csv", [*QUERY_OPTIONS, "--ids", "ids.txt"], "either --query or --ids"),
        ("new.csv", ["--ids", "missing.txt"], "missing.txt"),
        ("new.csv", [*QUERY_OPTIONS, "--until", "2024-02-30"], "Write a date as"),
        ("new.csv", [*QUERY_OPTIONS, "--set", "arxiv.untill=2024-02-03"], "Did you mean 'arxiv.until'"),
        ("new.bib", QUERY_OPTIONS, "End its name in"),
        ("with_preamble.csv", QUERY_OPTIONS, "above its header"),
    ],
)
def test_invalid_arguments_fail_before_any_request(arxiv, tmp_path, output_name, options, message):
    (tmp_path / "with_preamble.csv").write_text("My reading list\nid,title,text\n1,A,B\n")
    result = run_scrape(arxiv, tmp_path / output_name, *options)
    assert result.exit_code != 0
    assert message in result.stderr
    assert not arxiv.requests
