"""`taxograph screen` and its Python interface, on a synthetic review."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rispy
from click.testing import CliRunner
from sklearn.metrics import roc_auc_score
from synthetic_data import make_corpus

import taxograph
from taxograph.active_learning.screening_learner import ScreeningLearner
from taxograph.cli.main import main
from taxograph.corpus.label_matrix import LabelMatrix
from taxograph.corpus.label_store import open_label_store
from taxograph.corpus.table_io import read_sheet, write_sheet
from taxograph.feature_store import FeatureStore

LEXICAL = {"screening.encoder": None}
CRITERIA = "Studies of a wing, feather, nest, beak, song or egg"


def make_review():
    """Return 115 records, of which the 15 about birds are relevant."""
    corpus = make_corpus(150)[["id", "title", "text", "label"]]
    corpus = corpus[(corpus["label"] != "birds") | (corpus.index < 45)]
    return corpus.assign(label=np.where(corpus["label"] == "birds", "include", "exclude"))


REVIEW = make_review()
TRUTH = dict(zip(REVIEW["id"], REVIEW["label"], strict=True))
ONE_PRIOR = REVIEW.assign(label=np.where(REVIEW.index == 0, "include", ""))


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ONE_PRIOR.to_csv("records.csv", index=False)


def run_screen(*arguments, exit_code=0):
    result = CliRunner().invoke(main, ["screen", *arguments, "-S", "screening.encoder=null"], catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result.output if exit_code else result.stdout


def fill_sheet(path, decisions):
    sheet = read_sheet(path)
    write_sheet(sheet.assign(label=sheet["id"].map(decisions).fillna("")), path)


@pytest.mark.parametrize("sheet_path", ["next.xlsx", "next.csv", "labels.csv"])
def test_rounds_find_every_include_and_then_stop(sheet_path):
    pd.DataFrame(columns=["id", "label"]).to_csv("labels.csv", index=False)
    arguments = ["records.csv", "--labels", "labels.csv", "-o", sheet_path, "-n", "37", "--json"]
    asked_ids = []
    for round_index in range(4):
        output = json.loads(run_screen(*arguments, "-S", "screening.recall=0.85"))
        assert output["prisma"]["screened"] == 1 + 37 * round_index
        assert output["stopping"]["can_stop"] == (round_index == 3)
        asked_ids += output["next_ids"]
        fill_sheet(sheet_path, TRUTH)
    assert {TRUTH[record_id] for record_id in asked_ids[:5]} == {"include"}
    assert len(set(asked_ids)) == 114
    assert output["prisma"]["included"] == 15


def test_decisions_entered_in_the_labels_sheet_count_if_they_were_presented():
    asked_ids = json.loads(run_screen("records.csv", "-n", "100", "--json"))["next_ids"]
    write_sheet(pd.DataFrame({"id": asked_ids, "label": map(TRUTH.get, asked_ids)}), "records.decisions.csv")
    assert "You can stop" in run_screen("records.csv", "-S", "screening.recall=0.85")


@pytest.mark.parametrize("sheet_path", ["next.xlsx", "labels.csv"])
def test_stopping_rule_ignores_the_row_order_and_counts_empty_rows_as_missed(sheet_path):
    statuses = []
    for index, step in enumerate([1, -1]):
        Path(str(index)).mkdir()
        Path(f"{index}/labels.csv").write_text("id,label\n")
        path = f"{index}/{sheet_path}"
        arguments = ["records.csv", "--labels", f"{index}/labels.csv", "-o", path, "-n", "100", "--json"]
        arguments += ["-S", "screening.recall=0.85"]
        presented_ids = json.loads(run_screen(*arguments))["next_ids"]
        write_sheet(read_sheet(path)[::step], path)
        fill_sheet(path, {record_id: TRUTH[record_id] for record_id in presented_ids[3:]})
        status = json.loads(run_screen(*arguments, "-n", "3"))["stopping"]
        assert (status["can_stop"], status["skipped_count"]) == (False, 3)
        fill_sheet(path, TRUTH)
        statuses.append(json.loads(run_screen(*arguments))["stopping"])
    assert statuses[0] == statuses[1]


def test_python_session_restores_the_order_of_a_batch():
    session = taxograph.screen(ONE_PRIOR, LEXICAL)
    presented_ids = session.select_next(20)["id"].tolist()
    for record_id in presented_ids[:0:-1]:
        session.record_decision(record_id, TRUTH[record_id])
    assert session.evaluate_stopping_rule().skipped_count == 1
    session.record_decision(presented_ids[0], "include")
    assert session.evaluate_stopping_rule().skipped_count == 0
    assert session.state.corpus["id"].iloc[session.state.get_reading_order()].tolist() == presented_ids


def test_later_manual_excludes_do_not_lower_the_p_value():
    session = taxograph.screen(ONE_PRIOR, LEXICAL)
    for record_id in session.select_next(40)["id"]:
        session.record_decision(record_id, TRUTH[record_id])
    p_value = session.evaluate_stopping_rule().p_value
    for record_id in session.state.corpus["id"][session.state.decisions == ""][:70]:
        session.record_decision(record_id, "exclude")
    assert session.evaluate_stopping_rule().p_value == pytest.approx(p_value)


def test_decisions_of_unknown_order_are_no_evidence_for_stopping():
    REVIEW.assign(label=REVIEW["label"].where(REVIEW.index < 130, "")).to_csv("records.csv", index=False)
    assert "no evidence for stopping" in run_screen("records.csv")


def test_unsure_and_note_are_stored_and_exported():
    run_screen("records.csv", "-n", "3")
    sheet = read_sheet("records.next.xlsx")
    write_sheet(sheet.assign(label=["Yes", "unsure", "0"], note=["", "=ask a colleague", ""]), "records.next.xlsx")
    output = json.loads(run_screen("records.csv", "--json"))
    assert [output["prisma"][name] for name in ("included", "unsure", "excluded")] == [2, 1, 1]
    assert set(sheet["id"]).isdisjoint(output["next_ids"])
    for path in ("out.csv", "out.ris"):
        run_screen("records.csv", "--export", path)
        assert taxograph.load_corpus(path)["label"].value_counts().to_dict() == {"": 112, "include": 2, "exclude": 1}
    with Path("out.ris").open() as file:
        assert rispy.load(file)[2]["notes"] == ["ASReview_not_seen", "unsure", "=ask a colleague"]


def test_ris_export_replaces_the_decision_of_asreview():
    taxograph.screen(ONE_PRIOR, LEXICAL).export_decisions("first.ris")
    session = taxograph.screen("first.ris", LEXICAL)
    session.record_decision(session.select_next(1)["id"][0], "include")
    session.export_decisions("second.ris")
    with Path("second.ris").open() as file:
        notes = [record["notes"] for record in rispy.load(file)]
    assert notes == [["ASReview_relevant"]] * 2 + [["ASReview_not_seen"]] * 113


def test_invalid_decision_names_its_row_and_records_nothing():
    run_screen("records.csv", "-n", "2")
    write_sheet(read_sheet("records.next.xlsx").assign(label=["include", "inclde"]), "records.next.xlsx")
    assert "'inclde' (records.next.xlsx, row 3)" in run_screen("records.csv", exit_code=1)
    assert not open_label_store("records.decisions.csv").read_answers()


def test_criteria_replace_the_first_include():
    records = REVIEW.assign(label="")
    with pytest.raises(taxograph.InputError, match="--criteria"):
        taxograph.screen(records, LEXICAL).select_next()
    assert set(taxograph.screen(records, LEXICAL, criteria=CRITERIA).select_next(10)["id"].map(TRUTH)) == {"include"}


def test_python_session_resumes_from_the_label_store():
    pd.DataFrame(columns=["id", "label"]).to_csv("labels.csv", index=False)
    params = LEXICAL | {"data.labels": "labels.csv"}
    session = taxograph.screen(ONE_PRIOR, params)
    for _ in range(30):
        [record_id] = session.select_next(1)["id"]
        session.record_decision(record_id, TRUTH[record_id])
    session.record_decision(record_id, "unsure", "no abstract")
    resumed = taxograph.screen(ONE_PRIOR, params)
    assert resumed.evaluate_stopping_rule() == session.evaluate_stopping_rule()
    assert resumed.state.decisions.tolist() == session.state.decisions.tolist()
    assert list(resumed.state.notes.values()) == ["no abstract"]


def test_include_without_an_abstract_is_read_early():
    records = REVIEW.assign(text=REVIEW["text"].mask(REVIEW.index % 4 == 0, ""))
    [run] = taxograph.simulate_screening(records, LEXICAL, seeds=1)
    assert run.include_positions[-1] < 45


def test_simulation_metrics_match_their_definitions():
    noisy_review = REVIEW.assign(label=REVIEW["label"].mask(REVIEW.index.isin([1, 2]), "include"))
    noisy_review.to_csv("records.csv", index=False)
    include_ids = set(noisy_review["id"][noisy_review["label"] == "include"])
    runs = json.loads(run_screen("records.csv", "--simulate", "--seeds", "2", "--json"))["runs"]
    assert runs[0]["prior_ids"] != runs[1]["prior_ids"]
    for run in runs:
        hits = np.zeros(113, bool)
        hits[: len(run["order"])] = [record_id in include_ids for record_id in run["order"]]
        assert hits.sum() == 16
        assert run["stop_index"] <= len(run["order"])
        assert run["loss"] == pytest.approx(1 - roc_auc_score(hits, -np.arange(113)))
        assert run["wss95"] == pytest.approx(0.95 - (np.argmax(hits.cumsum() >= 0.95 * 16) + 1) / 113)


def test_simulation_needs_every_label():
    assert "114 of 115 have none" in run_screen("records.csv", "--simulate", exit_code=1)


def test_updates_with_criteria_and_embeddings_equal_a_refit(tiny_encoder):
    store = FeatureStore(REVIEW, {"screening.encoder": tiny_encoder, "screening.criteria": CRITERIA})
    learner = ScreeningLearner(store, LabelMatrix.from_strings([""] * len(REVIEW)))
    for row, label in enumerate(REVIEW["label"][:40]):
        learner.set_label(row, label)
    learner.set_label(1, "include")
    learner.remove_label(2)
    scores = learner.scores.copy()
    learner.refit()
    assert scores == pytest.approx(learner.scores, abs=1e-4)
    assert learner.find_suspect_labels(3).tolist() == [1]
