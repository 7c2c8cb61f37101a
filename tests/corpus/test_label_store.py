"""The label store, and its synchronization with the labels sheet and the review workbook."""

import csv
import os
import time
from pathlib import Path

import pandas as pd
import pytest

from taxograph import InputError
from taxograph.config.schema import parse_config
from taxograph.corpus.label_matrix import LabelSource
from taxograph.corpus.label_store import LabelStore, make_answer, open_label_store
from taxograph.corpus.labels import apply_labels, record_labels
from taxograph.corpus.readers import as_corpus
from taxograph.corpus.splits import make_evaluable_splits, make_splits
from taxograph.corpus.table_io import read_sheet, write_sheet
from taxograph.pipeline.repository import set_up_answers_directory

TITLES = ["Swifts in flight", "Keel design", "Owls at night", "Nest building", "Anchor chains"]
CORPUS = as_corpus(
    pd.DataFrame({"id": [f"p{i}" for i in range(5)], "title": TITLES, "text": [f"About {title}." for title in TITLES]})
)
SHEET_PATH = Path("labels.csv")
CONFIG = parse_config({"data.labels": str(SHEET_PATH)})


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    """The store of an empty project in the working directory."""
    monkeypatch.chdir(tmp_path)
    Path("dvc.yaml").touch()
    set_up_answers_directory(tmp_path)
    SHEET_PATH.write_text("id,label\n")
    return open_label_store(SHEET_PATH)


def run_label_stage(corpus=CORPUS):
    """Record the answers, check that a second run modifies no file, and return the labels by id."""
    table = record_labels(corpus, CONFIG).corpus
    contents = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    assert record_labels(corpus, CONFIG).corpus.equals(table)
    assert {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()} == contents
    return {document_id: label for document_id, label in zip(table["id"], table["label"], strict=True) if label}


def append_text(text):
    SHEET_PATH.write_text(SHEET_PATH.read_text() + text)


def edit_row(document_id, **cells):
    sheet = read_sheet(SHEET_PATH)
    sheet.loc[sheet["id"] == document_id, list(cells)] = list(cells.values())
    write_sheet(sheet, SHEET_PATH)


def delete_row(document_id):
    sheet = read_sheet(SHEET_PATH)
    write_sheet(sheet[sheet["id"] != document_id], SHEET_PATH)


def test_answers_round_trip_in_order(store):
    answers = [
        make_answer(CORPUS, 0, ["Vögel", "Ships"], selection="random", source="web", note="a\nb #interrupted"),
        make_answer(CORPUS, 1),
        make_answer(CORPUS, 0, kind="unsure"),
    ]
    store.append(answers)
    assert LabelStore(store.directory).read_answers() == answers
    assert store.get_current_answers() == {"p0": answers[2], "p1": answers[1]}
    assert [answer.label_cell for answer in answers] == ["Vögel; Ships", "(no class)", ""]


def test_write_interrupted_at_any_byte_loses_no_other_answer(store):
    first, interrupted, last = (make_answer(CORPUS, index, "A") for index in range(3))
    store.append([first])
    start = store.log_path.stat().st_size
    store.append([interrupted])
    content = store.log_path.read_bytes()
    for length in range(start, len(content), 7):
        store.log_path.write_bytes(content[:length])
        assert store.read_answers()[0] == first
        store.append([last])
        assert [answer for answer in store.read_answers() if answer != interrupted] == [first, last]


def test_damaged_line_is_reported(store):
    store.append([make_answer(CORPUS, 0, "A")])
    store.log_path.write_text("{\n" + store.log_path.read_text())
    with pytest.raises(InputError, match="line 1 is damaged"):
        store.read_answers()


def test_append_does_not_read_the_log(store):
    store.append([make_answer(CORPUS, 0, "A")] * 20_000)
    start = time.process_time()
    store.append([make_answer(CORPUS, 1, "B")])
    append_seconds = time.process_time() - start
    assert len(store.read_answers()) == 20_001
    assert append_seconds < (time.process_time() - start) / 10


def test_project_without_answers_is_not_modified():
    assert run_label_stage() == {}
    assert [path.name for path in Path("answers").iterdir()] == [".gitignore"]
    assert SHEET_PATH.read_text() == "id,label\n"


def test_no_class_is_labeled_and_skip_keeps_the_label(store):
    store.append([make_answer(CORPUS, 0), make_answer(CORPUS, 1, "A"), make_answer(CORPUS, 1, kind="skip")])
    assert run_label_stage() == {"p1": "A"}
    assert apply_labels(CORPUS, CONFIG).labels.labeled_count == 2


def test_every_earlier_sheet_is_restored_without_losing_an_answer(store):
    versions = []
    steps = [
        lambda: append_text("p0,A\np1,A\n"),
        lambda: edit_row("p0", label="B"),
        lambda: append_text("p2,A\n"),
        lambda: delete_row("p2"),
        lambda: store.append([make_answer(CORPUS, 3, "C"), make_answer(CORPUS, 0, "C")]),
        lambda: edit_row("p1", label=""),
        lambda: append_text("p4,A\n"),
    ]
    for step in steps:
        versions.append(SHEET_PATH.read_bytes())
        step()
        versions.append(SHEET_PATH.read_bytes())
        run_label_stage()
    for version in versions:
        SHEET_PATH.write_bytes(version)
        assert run_label_stage() == {"p0": "C", "p3": "C", "p4": "A"}


def test_deleting_the_newest_row_differs_from_reverting_it():
    append_text("p0,A\n")
    run_label_stage()
    append_text("p1,B\n")
    assert run_label_stage() == {"p0": "A", "p1": "B"}
    delete_row("p1")
    assert run_label_stage() == {"p0": "A"}
    append_text("p1,B\n")
    assert run_label_stage() == {"p0": "A", "p1": "B"}
    delete_row("p0")
    delete_row("p1")
    assert run_label_stage() == {}


@pytest.mark.parametrize(("deleted_id", "retained_id"), [("p0", "p1"), ("p1", "p0")])
def test_edit_of_a_reverted_sheet_retracts_only_the_deleted_row(store, deleted_id, retained_id):
    append_text("p0,A\np1,A\n")
    run_label_stage()
    committed = SHEET_PATH.read_bytes()
    store.append([make_answer(CORPUS, 2, "B")])
    run_label_stage()
    SHEET_PATH.write_bytes(committed)
    delete_row(deleted_id)
    assert run_label_stage() == {retained_id: "A", "p2": "B"}


@pytest.mark.parametrize(
    "content",
    [
        b"id,label,suggested\np0,V\xf6gel,V\xc3\xb6gel\np1,V\xc3\xb6gel,\n",
        b"id,label,note\np0,V\xf6gel,\xfcber K\xf6ln \xe4ndern\np1,V\xc3\xb6gel,\n",
        "id,label\np0,Vögel\np1,VÃ¶gel\n".encode("utf-8-sig"),
    ],
)
def test_entered_and_copied_labels_survive_a_utf8_sheet_opened_as_cp1252(content):
    SHEET_PATH.write_bytes(content)
    assert run_label_stage() == {"p0": "Vögel", "p1": "Vögel"}


def test_class_name_of_the_corpus_is_never_repaired():
    append_text("p0,VÃ¶gel\n")
    assert set(run_label_stage(CORPUS.assign(label="VÃ¶gel")).values()) == {"VÃ¶gel"}


def test_stored_answer_overrides_a_row_that_was_entered_before_it(store):
    append_text("p0,A\n")
    os.utime(SHEET_PATH, (time.time() - 60,) * 2)
    store.append([make_answer(CORPUS, 0, "B", source="web")])
    assert run_label_stage() == {"p0": "B"}


def test_copied_row_labels_the_id_that_was_entered():
    append_text("p0,A\n")
    run_label_stage()
    append_text(SHEET_PATH.read_text().splitlines()[1].replace("p0", "p1") + "\n")
    assert run_label_stage() == {"p0": "A", "p1": "A"}


def test_user_columns_are_preserved_and_review_titles_are_removed():
    SHEET_PATH.write_text(
        "id;label;reason;title;Who\n"
        "p0;B;check label;Swifts in flight;\np0;A;;;Bo\np1;A;label next;Keel design;\np2;;;;ask Al\np4;A;mine;;\n"
    )
    assert run_label_stage() == {"p0": "B", "p1": "A", "p4": "A"}
    rows = list(csv.DictReader(SHEET_PATH.read_text().splitlines(), delimiter=";"))
    assert [[row[name] for name in ("id", "label", "reason", "title", "Who", "selection")] for row in rows] == [
        ["p0", "B", "check label", "", "", "correction"],
        ["p0", "", "", "", "Bo", ""],
        ["p1", "A", "label next", "", "", "model"],
        ["p2", "", "", "", "ask Al", ""],
        ["p4", "A", "mine", "", "", "manual"],
    ]


def test_misspelled_label_is_not_recorded(store):
    Path("taxonomy.yaml").write_text("classes: [Birds]")
    append_text("p0,Brids\n")
    with pytest.raises(InputError, match=r"labels\.csv, row 2"):
        record_labels(CORPUS, CONFIG.with_overrides({"data.taxonomy": "taxonomy.yaml"}))
    assert store.read_answers() == []


def test_workbook_label_can_be_changed_back_and_cleared(store):
    for label in ["A", "B", "A", "", "B"]:
        write_sheet(pd.DataFrame({"id": ["p0"], "label": [label]}), store.workbook_path)
        assert run_label_stage() == ({"p0": label} if label else {})
    edit_row("p0", label="C")
    assert run_label_stage() == {"p0": "C"}


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"id": ["p1", "p2", "p3", "p4", "p0"]}, {"p1": "A"}),
        ({"text": "Edited."}, {"p0": "A"}),
        ({"title": "Edited"}, {"p0": "A"}),
        ({"id": ["p1", "p2", "p3", "p4", "p0"], "text": "Edited."}, {"p1": "A"}),
        ({"id": list("abcde"), "title": "x", "text": "y", "identifiers": [[], ["id:p0"], [], [], []]}, {"b": "A"}),
        ({"title": "Another", "text": "document"}, {}),
    ],
)
@pytest.mark.parametrize("has_store", [True, False])
def test_answer_follows_its_document(store, changes, expected, has_store, caplog):
    append_text("p0,A\n")
    run_label_stage()
    if not has_store:
        store.log_path.unlink()
    assert run_label_stage(CORPUS.assign(**changes)) == expected
    assert ("labels.csv, row 2" in caplog.text) == (not expected)
    if "identifiers" not in changes:
        assert run_label_stage() == {"p0": "A"}


def test_untitled_document_keeps_its_label_through_a_renumbering_and_an_edit():
    corpus = CORPUS.assign(title="")
    append_text("p0,A\n")
    run_label_stage(corpus)
    corpus["id"] = ["p1", "p2", "p3", "p4", "p0"]
    assert run_label_stage(corpus) == {"p1": "A"}
    corpus.loc[0, "text"] = "Edited."
    assert run_label_stage(corpus) == {"p1": "A"}


def test_outdated_sheet_follows_the_title_or_is_refused():
    SHEET_PATH.write_text("id,label,reason,title\np4,Birds,label next,Nest building\n")
    assert apply_labels(CORPUS, CONFIG).corpus.set_index("label")["id"]["Birds"] == "p3"
    with pytest.raises(InputError, match="row 2: 'p4' is now the id of another document"):
        apply_labels(CORPUS.drop(index=3), CONFIG)


def test_reading_a_sheet_outside_a_project_creates_no_file():
    Path("dvc.yaml").unlink()
    append_text("p0,A\n")
    paths = set(Path().rglob("*"))
    assert apply_labels(CORPUS, CONFIG).labels.labeled_count == 1
    assert set(Path().rglob("*")) == paths


def test_only_model_selection_changes_a_partition(store):
    corpus = as_corpus(pd.DataFrame({"text": [f"document {index}" for index in range(90)], "label": "A"}))
    [expected, *_] = make_splits(apply_labels(corpus, CONFIG), CONFIG)
    selections = ["model", "random", "correction"] * 30
    store.append(make_answer(corpus, index, "B", selection=name) for index, name in enumerate(selections))
    store.append(make_answer(corpus, index, "C", selection="correction") for index in range(45))
    labeled_corpus = record_labels(corpus, CONFIG)
    is_model_selected = labeled_corpus.corpus["id"].isin(corpus["id"][::3]).to_numpy()
    [split, *_] = make_splits(labeled_corpus, CONFIG)
    assert (labeled_corpus.labels.sources == LabelSource.REVIEW).tolist() == is_model_selected.tolist()
    assert split.train[is_model_selected].all()
    assert split.test.tolist() == (expected.test & ~is_model_selected).tolist()


def test_accepted_suggestions_are_not_counted_as_a_sample(store):
    store.append([make_answer(CORPUS, 0, "A", selection="model"), make_answer(CORPUS, 1, "A", source="suggestion")])
    with pytest.raises(InputError, match="Label the random draws"):
        make_evaluable_splits(apply_labels(CORPUS, CONFIG), CONFIG)


def test_split_column_without_test_rows_is_named_as_the_cause():
    with pytest.raises(InputError, match="split column assigns no labeled document to 'test'"):
        make_evaluable_splits(apply_labels(CORPUS.assign(label="A", split="train"), CONFIG), CONFIG)
