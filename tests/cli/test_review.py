"""The `review` command: its random draws, its sheets, and its use in a project."""

import subprocess
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from click.testing import CliRunner
from synthetic_data import make_corpus

from taxograph import review, train
from taxograph.active_learning.query_strategies import select_review_rows
from taxograph.cli.main import main
from taxograph.config.schema import parse_config
from taxograph.corpus.labels import record_labels
from taxograph.corpus.schema import compute_text_hashes, hash_strings
from taxograph.corpus.sources import load_collection, load_corpus
from taxograph.corpus.splits import find_reserved_labels
from taxograph.corpus.table_io import read_sheet
from taxograph.pipeline.repository import set_up_answers_directory

WORKBOOK_PATH = Path("answers/review.xlsx")


@pytest.fixture(autouse=True)
def documents(tmp_path, monkeypatch):
    """documents.csv with 30 labeled and 30 unlabeled documents, and a model that was trained on it."""
    monkeypatch.chdir(tmp_path)
    table = make_corpus(60)[["id", "title", "text", "label"]].replace({"label": {"birds": "Vögel"}})
    table["url"] = "https://example.org/" + table["id"]
    table.loc[30:, "label"] = ""
    table.to_csv("documents.csv", index=False)
    run_command("train documents.csv -o model -m nb")
    return table


@pytest.fixture
def project_config(tmp_path):
    subprocess.run(["git", "init", "--quiet"], check=True)
    set_up_answers_directory(tmp_path)
    Path("dvc.yaml").touch()
    Path("params.yaml").write_text("data: {labels: labels.csv}\n")
    Path("labels.csv").write_text("id,label\n")
    return parse_config({"data.labels": "labels.csv"})


def run_command(arguments):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_random_draws_do_not_depend_on_the_model():
    hashes = hash_strings(map(str, range(2000)))

    def simulate_draws(difficulties):
        remaining = np.arange(len(hashes))
        drawn = []
        for _ in range(12):
            rows, is_random = select_review_rows(
                hashes[remaining],
                100,
                lambda pool, count, rows=remaining: np.argsort(-difficulties[rows[pool]])[:count],
            )
            assert (is_random.sum(), is_random[:20].sum()) == (25, 5)
            drawn += remaining[rows[is_random]].tolist()
            remaining = np.delete(remaining, rows)
        return drawn

    difficulties = np.random.default_rng(0).random(len(hashes))
    drawn = simulate_draws(difficulties)
    assert drawn == simulate_draws(-difficulties)
    assert difficulties[drawn].mean() == pytest.approx(0.5, abs=0.05)


def test_review_can_cover_every_unlabeled_document(documents):
    run_command("review model documents.csv -n 100 --doubts 0")
    assert sorted(read_sheet("review.xlsx")["id"]) == sorted(documents["id"][30:])


def test_default_workbook_reaches_the_tracked_sheet_without_titles(documents, project_config):
    assert "answers/review.xlsx has 8 documents" in run_command("review model documents.csv -n 8")
    workbook = openpyxl.load_workbook(WORKBOOK_PATH)
    worksheet = workbook.worksheets[0]
    cells = {header.value: cell for header, cell in zip(worksheet[1], worksheet[2], strict=True)}
    document = documents.set_index("id").loc[cells["id"].value]
    assert (cells["abstract"].value, cells["link"].hyperlink.target) == (document["text"], document["url"])
    [validation] = worksheet.data_validations.dataValidation
    assert "B2" in validation.sqref
    assert [cell.value for cell in workbook.worksheets[1]["A"]] == ["Vögel", "ships", "stars", "(no class)"]
    cells["label"].value = "Vögel"
    workbook.save(WORKBOOK_PATH)

    run_command("review model documents.csv -n 8")
    assert read_sheet(WORKBOOK_PATH).set_index("id")["label"][document.name] == "Vögel"
    record_labels(load_corpus("documents.csv"), project_config)
    run_command("review model documents.csv -n 8")
    assert document.name not in read_sheet(WORKBOOK_PATH)["id"].tolist()
    assert read_sheet("labels.csv")[["id", "label"]].to_numpy().tolist() == [[document.name, "Vögel"]]
    assert document["title"] not in Path("labels.csv").read_text()
    assert "review.xlsx" not in subprocess.check_output(["git", "status", "--short", "-uall"], text=True)


def test_review_into_the_tracked_sheet_writes_no_title(documents, project_config):
    run_command("review model documents.csv -n 8 --doubts 0 -o labels.csv")
    sheet = read_sheet("labels.csv")
    assert not any(title in Path("labels.csv").read_text() for title in documents["title"])
    sheet.assign(label="ships").to_csv("labels.csv", index=False)
    assert record_labels(load_corpus("documents.csv"), project_config).labels.labeled_count == 38
    assert read_sheet("labels.csv")["selection"].tolist() == sheet["selection"].tolist()


def test_workbook_keeps_comments_links_formulas_and_its_name(documents):
    workbook = openpyxl.Workbook()
    worksheet = workbook.active
    worksheet.title = "My labels"
    for row in [
        ["id", "label", "note"],
        [documents["id"][40], "ships", "source"],
        [documents["id"][0], "ships", "=1+1"],
    ]:
        worksheet.append(row)
    worksheet["B2"].comment = openpyxl.comments.Comment("ask Bo", "Al")
    worksheet["C2"].hyperlink = "https://example.org/x"
    workbook.save("commented.xlsx")
    for _ in range(2):
        run_command("review model documents.csv -n 4 --doubts 0 -o commented.xlsx")
    worksheet = openpyxl.load_workbook("commented.xlsx")["My labels"]
    assert worksheet["B2"].comment.text == "ask Bo"
    assert worksheet["C2"].hyperlink.target == "https://example.org/x"
    assert (worksheet["C3"].value, worksheet["C3"].data_type) == ("=1+1", "f")
    assert len(read_sheet("commented.xlsx")) == 6


def test_csv_sheet_survives_excel_on_windows():
    run_command("review model documents.csv -n 30 -o sheet.csv")
    content = Path("sheet.csv").read_bytes()
    # Excel decodes a file without a byte-order mark as Windows-1252, and saves "CSV" in that encoding.
    Path("sheet.csv").write_text(content.decode("utf-8-sig" if content.startswith(b"\xef\xbb\xbf") else "cp1252"))
    sheet = pd.read_csv("sheet.csv", dtype=str)
    sheet.assign(label=sheet["suggested"]).to_csv("sheet.csv", index=False, encoding="cp1252")
    labels = load_collection("documents.csv", {"data.labels": "sheet.csv"}).labels
    assert (labels.class_names, labels.labeled_count) == (("Vögel", "ships", "stars"), 60)


def test_review_uses_the_training_columns(documents):
    documents.rename(columns={"label": "Theme"}).to_csv("documents.csv", index=False)
    run_command("train documents.csv -o model -m nb -S 'data.columns={label: Theme}'")
    documents.assign(label="ships").rename(columns={"label": "Theme"}).to_csv("documents.csv", index=False)
    assert "has 0 documents to label" in run_command("review model documents.csv")


def test_only_member_of_a_class_is_not_doubted(documents):
    documents.loc[0, "label"] = "unique"
    documents.loc[1, "label"] = documents["label"][2]
    documents.to_csv("documents.csv", index=False)
    run_command("train documents.csv -o model -m nb")
    run_command("review model documents.csv -n 0")
    assert read_sheet("review.xlsx")["id"].tolist() == [documents["id"][1]]


def test_selection_does_not_depend_on_reserved_labels():
    corpus = make_corpus(200)[["id", "title", "text", "label"]]
    corpus.loc[100:, "label"] = ""
    collection = load_collection(corpus, {})
    is_reserved = find_reserved_labels(compute_text_hashes(collection.corpus), collection.labels)
    reserved_rows = corpus["id"].isin(collection.corpus["id"][is_reserved])
    relabeled = corpus.assign(label=corpus["label"].mask(reserved_rows, "birds"))
    assert not relabeled.equals(corpus)
    first, second = (review(train(table, "nb"), table, doubts=0)["id"].tolist() for table in (corpus, relabeled))
    assert first == second
