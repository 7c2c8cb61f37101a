"""The commands of `taxograph`, except `import` and `scrape`."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from synthetic_data import make_corpus

from taxograph.active_learning.query_strategies import select_informative_rows
from taxograph.cli.main import main
from taxograph.config.overrides import parse_assignments
from taxograph.config.presets import get_paper_preset
from taxograph.config.schema import parse_config
from taxograph.corpus.label_matrix import LabelSource
from taxograph.corpus.readers import write_corpus
from taxograph.corpus.sources import load_collection
from taxograph.corpus.table_io import read_sheet, write_sheet

TRUE_LABELS = make_corpus(90).set_index("id")["label"]


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    """A directory with documents.csv: 60 labeled documents, the first of them mislabeled, and 30 unlabeled ones."""
    monkeypatch.chdir(tmp_path)
    write_corpus(make_corpus(90).assign(label=["stars", *TRUE_LABELS[1:60], *[""] * 30]), "documents.csv")


def run_command(arguments):
    """Invoke `taxograph`, assert that it succeeds, and return its standard output."""
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def get_error_message(arguments):
    """Invoke `taxograph`, assert that it fails with one line on standard error, and return that line."""
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == 1, result.output
    [message] = result.stderr.splitlines()
    return message


def test_compare_reports_metrics_and_significance():
    output = run_command("compare documents.csv --model svm --model gcn@co_author --seeds 2 --json")
    models = json.loads(output)["models"]
    assert models["svm"]["accuracy"] > 85
    assert models["majority"]["accuracy"] < 50
    assert models["svm"]["setting"] == "inductive"
    assert models["gcn@co_author"]["setting"] == "transductive"
    assert "worse (p=" in run_command("compare documents.csv -m nb")


def test_graph_has_fewer_edges_with_a_category_removed():
    command = "graph documents.csv --kind co_category --json"
    full_statistics = json.loads(run_command(command))
    reduced_statistics = json.loads(run_command(f"{command} -S graph.remove=[cs.CL]"))
    assert reduced_statistics["edges"] < full_statistics["edges"]


@pytest.mark.parametrize("model_name", ["fusion", "gcn@word_doc"])
def test_trained_model_predicts_new_documents(model_name, tiny_encoder):
    run_command(f"train documents.csv -o model --model {model_name} -S features.encoder={tiny_encoder}")
    new_corpus = make_corpus(9, seed=1)
    write_corpus(new_corpus.drop(columns="label"), "new.csv")
    run_command("predict model new.csv -o predictions.csv")
    assert "Classified 9 documents" in run_command("predict model new.csv -o predictions.csv")
    predictions = pd.read_csv("predictions.csv")
    expected_columns = ["id", "label", "confidence", "label_2", "confidence_2", "label_3", "confidence_3"]
    assert predictions.columns[:7].tolist() == expected_columns
    assert predictions[["id", "label"]].values.tolist() == new_corpus[["id", "label"]].values.tolist()
    assert (predictions["confidence"] >= predictions["confidence_2"]).all()
    assert (TRUE_LABELS[predictions["similar_id"]].to_numpy() == new_corpus["label"]).mean() > 0.7


@pytest.mark.parametrize("model_name", ["fusion", "svm"])
@pytest.mark.parametrize("sheet_path", ["labels.csv", "labels.xlsx"])
def test_second_review_preserves_answers_and_notes(model_name, sheet_path, tiny_encoder):
    run_command(f"train documents.csv -o model --model {model_name} -S features.encoder={tiny_encoder}")
    run_command(f"review model documents.csv -o {sheet_path} --count 5")
    questions = read_sheet(sheet_path)
    assert questions["reason"].tolist() == ["label next"] * 5 + ["check label"]
    assert questions.iloc[-1][["id", "current", "suggested", "label"]].tolist() == ["0-0", "stars", "birds", ""]

    answers = {document_id: TRUE_LABELS[document_id] for document_id in [*questions["id"][:2], "0-0"]}
    notes = ["", "", "=later", "", "", ""]
    write_sheet(questions.assign(label=questions["id"].map(answers).fillna(""), note=notes), sheet_path)
    run_command(f"review model documents.csv -o {sheet_path} --count 5")
    updated_sheet = read_sheet(sheet_path)
    assert updated_sheet["id"].is_unique
    assert "=later" in updated_sheet["note"].tolist()
    labeled_corpus = load_collection("documents.csv", {"data.labels": sheet_path})
    is_reviewed = labeled_corpus.labels.sources > LabelSource.SHEET
    assert labeled_corpus.corpus[is_reviewed].set_index("id")["label"].to_dict() == answers


def test_query_strategy_selects_uncertain_rows_and_skips_duplicates():
    probabilities = np.array([[0.5, 0.5], [0.5, 0.5], [0.6, 0.4], [0.99, 0.01]])
    vectors = np.eye(3)[[0, 0, 1, 2]]
    assert select_informative_rows(probabilities, vectors, 2).tolist() == [0, 2]


def test_outputs_do_not_overwrite_input_files():
    run_command("train documents.csv -o model --model nb")
    write_sheet(pd.DataFrame({"id": ["0-1"], "label": ["birds"]}), "labels.csv")
    assert "would be overwritten" in get_error_message("predict model documents.csv -o documents.csv")
    assert "no record of writing it" in get_error_message("predict model documents.csv -o labels.csv")
    assert "would destroy" in get_error_message("train documents.csv -o . --model nb")


@pytest.mark.parametrize(
    ("command", "content", "message"),
    [
        ("review model", "id,label,Abstract\n0-1,ships,a\n", "the column 'Abstract'"),
        ("review model", "id,label,similar_id\n0-1,ships,0-2\n", "the column 'similar_id'"),
        ("review model", "id,label,\n0-1,ships,mine\n", "without a header"),
        ("review model", "id,label,note,Note\n0-1,ships,a,b\n", "two columns called 'Note'"),
        ("review model", "My labels\nid,label\n0-1,ships\n", "above its header"),
        ("review model", "id,label\n0-1,shpis\n", "Did you mean 'ships'"),
        ("import", "My library\nid,text\n1,a\n", "above its header"),
        ("predict model", "id,label,similar_id,note\n0-1,ships,0-2,a\n", "no record of writing it"),
        ("predict --labels out.csv model", "id,label,similar_id\n0-1,ships,0-2\n", "your labels sheet"),
        ("graph --kind co_author", "id,label\n0-1,ships\n", "no record of writing it"),
    ],
)
def test_output_file_is_rejected_if_writing_would_lose_data(command, content, message):
    Path("taxonomy.yaml").write_text("classes: [birds, ships, stars]")
    if "model" in command:
        run_command("train documents.csv -o model --model nb --taxonomy taxonomy.yaml")
    Path("out.csv").write_text(content)
    assert message in get_error_message(f"{command} documents.csv -o out.csv")
    assert Path("out.csv").read_text() == content


@pytest.mark.parametrize("command", ["review model", "import"])
def test_output_workbook_with_several_worksheets_is_rejected(command):
    with pd.ExcelWriter("out.xlsx", engine="xlsxwriter") as writer:
        for name in ("labels", "notes"):
            pd.DataFrame({"id": ["0-1"], "label": ["ships"]}).to_excel(writer, sheet_name=name, index=False)
    assert "several worksheets" in get_error_message(f"{command} documents.csv -o out.xlsx")


def test_review_preserves_the_delimiter_and_the_byte_order_mark():
    run_command("train documents.csv -o model --model nb")
    Path("labels.csv").write_text("id;label\n0-1;ships\n", encoding="utf-8-sig")
    run_command("review model documents.csv -o labels.csv")
    content = Path("labels.csv").read_bytes()
    assert content.startswith(b"\xef\xbb\xbfid;label;reason;")
    assert b"\n0-1;ships;" in content


@pytest.mark.parametrize("output_path", ["graph.csv", "graph.graphml"])
def test_graph_overwrites_an_exported_graph(output_path):
    run_command(f"graph documents.csv --kind co_author -o {output_path}")
    previous_content = Path(output_path).read_bytes()
    run_command(f"graph documents.csv --kind co_category -o {output_path}")
    assert Path(output_path).read_bytes() != previous_content


def test_init_prints_label_counts_and_a_hint_if_there_are_no_labels():
    output = run_command("init labeled --data documents.csv")
    assert "90 documents, with 60 labels in 3 classes" in output
    assert "Manual Tags" not in output
    Path("unlabeled.csv").write_text("text\na\nb\n")
    output = run_command("init unlabeled --data unlabeled.csv")
    assert "2 documents, with 0 labels" in output
    assert "Manual Tags" in output


@pytest.mark.parametrize(("content", "message"), [("a: [\n", "cannot be parsed"), ("- a\n", "was not created by")])
def test_upgrade_rejects_an_invalid_params_file(content, message):
    Path("params.yaml").write_text(content)
    assert message in get_error_message("init . --upgrade")


def test_report_from_data_includes_graph_models_and_sweeps():
    run_command("report documents.csv -m svm -o out -S split.seeds=2 -S gnn.epochs=5 --noise --teach nb")
    page = Path("out/index.html").read_text()
    assert "gcn@co_author" in page
    assert "control:" not in page
    assert any("noise" in path.name for path in Path("out/figures").iterdir())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("compare missing.csv", "missing.csv is neither a file nor a built-in dataset"),
        ("compare documents.csv -m svn", "no model 'svn'"),
        ("compare documents.csv -S gnn.epoch=3", "Did you mean 'gnn.epochs'"),
        ("compare documents.csv -S bertgcn.lambda=1.5", "bertgcn.lambda=1.5 is not allowed"),
        ("compare documents.csv -S noise.ratio=nan", "noise.ratio=nan is not allowed"),
        ("compare documents.csv --preset paper", "needs a built-in dataset"),
        ("graph documents.csv --kind co_editor", "no graph kind 'co_editor'"),
        ("report", "no params.yaml here"),
    ],
)
def test_input_error_is_reported_on_one_line(arguments, message):
    assert message in get_error_message(arguments)


def test_jobs_option_does_not_modify_the_environment():
    previous_value = os.environ.get("TAXOGRAPH_JOBS")
    run_command("graph documents.csv --kind co_author --jobs 7")
    assert os.environ.get("TAXOGRAPH_JOBS") == previous_value


def test_preset_prints_valid_dvc_options():
    arguments = run_command("preset mr").split()
    assert set(arguments[::2]) == {"-S"}
    config = parse_config(parse_assignments(arguments[1::2]))
    assert config.to_params() == {"data.source": "mr"} | get_paper_preset("mr")


def test_linear_model_trains_and_predicts_without_importing_torch():
    for arguments in ("train documents.csv -m svm -o model", "predict model documents.csv -o predictions.csv"):
        command = [sys.executable, "-X", "importtime", "-m", "taxograph", *arguments.split()]
        imported_modules = subprocess.run(command, capture_output=True, text=True, check=True).stderr.split()
        assert {"sklearn", "torch", "matplotlib"} & set(imported_modules) == {"sklearn"}


def test_help_imports_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "taxograph", "--help"]
    imported_modules = subprocess.run(command, capture_output=True, text=True, check=True).stderr.split()
    assert "click" in imported_modules
    assert {"numpy", "pandas", "pydantic", "torch"}.isdisjoint(imported_modules)
