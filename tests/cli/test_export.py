"""`taxograph.export` and the `export` command."""

from pathlib import Path
from types import SimpleNamespace

import pytest
import rispy
from click.testing import CliRunner
from synthetic_data import make_corpus

import taxograph
from taxograph.cli.main import main
from taxograph.corpus.readers import read_corpus, write_corpus
from taxograph.corpus.table_io import read_sheet

# Document id -> the `labels` and the `status` of its prediction.
PREDICTIONS = {
    "sheet": ("stars", "accepted"),
    "sure": ("birds; ships", "accepted"),
    "unsure": ("stars", "uncertain"),
    "novel": ("stars", "out_of_taxonomy"),
}
PARAMS = {"data.labels": "labels.csv"}


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    records = [f"TY  - JOUR\nAN  - {name}\nTI  - Paper {name}\nVL  - 7\nER  - \n" for name in PREDICTIONS]
    Path("library.ris").write_text("".join(records))
    Path("labels.csv").write_text("id,label\nsheet,birds\n")


@pytest.fixture(scope="module")
def filer():
    return taxograph.train(make_corpus(), "nb")


@pytest.fixture
def scripted_filer(filer):
    """A filer whose predictions are `PREDICTIONS`, so that every status occurs."""

    def predict_corpus(corpus):
        labels, statuses = zip(*map(PREDICTIONS.get, corpus["id"]), strict=True)
        return corpus[["id"]].assign(labels=labels, status=statuses, confidence=0.5)

    return SimpleNamespace(model=filer.model, predict_corpus=predict_corpus)


@pytest.mark.parametrize("include_uncertain", [False, True])
def test_given_labels_and_selected_predictions_are_tagged(scripted_filer, include_uncertain):
    summary = taxograph.export(scripted_filer, "library.ris", "out.ris", PARAMS, include_uncertain=include_uncertain)
    records = rispy.loads(Path("out.ris").read_text())
    uncertain_tags = ["predicted: stars"] if include_uncertain else None
    expected_tags = [["label: birds"], ["predicted: birds", "predicted: ships"], uncertain_tags, None]
    assert [record.get("keywords") for record in records] == expected_tags
    assert {record["volume"] for record in records} == {"7"}
    assert (summary.labeled_count, summary.predicted_count) == (1, 2 if include_uncertain else 1)
    assert summary.untagged_counts == {"out_of_taxonomy": 1} | ({} if include_uncertain else {"uncertain": 1})


@pytest.mark.parametrize(
    ("path", "columns"),
    [
        ("out.ris", {"label": "KW"}),
        ("out.bib", {"label": "keywords"}),
        *((f"out.{suffix}", None) for suffix in ("ris", "bib", "csv", "xlsx")),
    ],
)
def test_imported_export_has_only_the_given_labels(scripted_filer, path, columns):
    taxograph.export(scripted_filer, "library.ris", path, PARAMS, include_uncertain=True)
    corpus = read_corpus(path, columns)
    assert [label.rstrip(";") for label in corpus["label"]] == ["birds", "", "", ""]
    assert not any(corpus.get("keywords", []))


@pytest.mark.parametrize(("path", "message"), [("library.ris", "no record of writing it"), ("out.pdf", "End its name")])
def test_invalid_output_is_rejected(scripted_filer, path, message):
    expected_text = Path("library.ris").read_text()
    with pytest.raises(taxograph.InputError, match=message):
        taxograph.export(scripted_filer, "library.ris", path)
    assert Path("library.ris").read_text() == expected_text


def test_command_exports_the_predictions_of_a_saved_model(filer):
    corpus = make_corpus(9, seed=1)
    corpus.loc[3:, "label"] = ""
    corpus.loc[8, ["title", "text"]] = ""
    write_corpus(corpus, "documents.csv")
    filer.save("model")
    result = CliRunner().invoke(main, ["export", "model", "documents.csv", "-o", "out.csv"], catch_exceptions=False)
    assert "with a given label: 3" in result.stdout
    assert "without title or text: 1" in result.stdout
    table = read_sheet("out.csv")
    assert table["label"].tolist() == corpus["label"].tolist()
    assert table["prediction"].tolist() == ["", "", "", *filer.predict(corpus[3:])["labels"]]
