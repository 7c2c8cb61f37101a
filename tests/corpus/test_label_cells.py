"""Label cells with several classes, paths, inner nodes and former names."""

import numpy as np
import pandas as pd
import pytest

from taxograph import InputError, Taxonomy, make_model
from taxograph.config.schema import parse_config
from taxograph.corpus.label_cells import parse_label_cells
from taxograph.corpus.label_store import open_label_store
from taxograph.corpus.label_store.answer import make_answer
from taxograph.corpus.sources import load_collection
from taxograph.corpus.splits import make_splits
from taxograph.corpus.taxonomy_file import draft_taxonomy, format_taxonomy
from taxograph.pipeline.runtime import stage_io
from taxograph.utils.yaml_io import parse_yaml

TAXONOMY_TEXT = """\
classes:
  - {name: Animals, former_names: [Fauna], classes: [{name: Birds, former_names: [Aves]}, Other]}
  - {name: Vehicles, classes: [Ships, Other]}
  - Law; Policy
  - age > 50
removed: [Spam]
"""
TAXONOMY = Taxonomy.from_document(parse_yaml(TAXONOMY_TEXT, as_strings=True))


@pytest.mark.parametrize(
    ("cell", "expected_row"),
    [
        ("", None),
        ("birds;SHIPS", ["Birds", "Ships"]),
        ("Birds; Birds", ["Birds"]),
        ("Animals", ["Animals"]),
        ("Animals; Birds", ["Birds"]),
        ("animals>birds", ["Animals > Birds"]),
        ("Vehicles > Other; Animals > Other", ["Animals > Other", "Vehicles > Other"]),
        ("(No Class)", []),
        ("Aves", ["Birds"]),
        ("Fauna > Aves", ["Animals > Birds"]),
        ("Fauna > Other", ["Animals > Other"]),
        ("Law; Policy", ["Law; Policy"]),
        ("Ships; Law; Policy; age > 50", ["Law; Policy", "Ships", "age > 50"]),
        ("Spam", None),
        ("Spam; Ships", ["Ships"]),
        ("to read; Birds; Ships;", ["Birds", "Ships"]),
    ],
)
def test_cell_is_resolved(cell, expected_row):
    assert parse_label_cells([cell], TAXONOMY).to_rows() == [expected_row]


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("Other", "could be 'Animals > Other' or 'Vehicles > Other'"),
        ("Birds; Shps", r"'Shps' \(row 0\).*Did you mean 'Ships'"),
        ("Vehicles > Birds", "not in the taxonomy"),
        ("Birds; (no class)", "contradicts"),
    ],
)
def test_invalid_cell_raises(cell, message):
    with pytest.raises(InputError, match=message):
        parse_label_cells([cell], TAXONOMY)


def test_cells_define_the_classes_without_a_taxonomy():
    cells = ["A > x; B", "A > x", "a > y; A", "b", "B"]
    expected_rows = [["A > x", "B"], ["A > x"], ["A > y"], ["B"], ["B"]]
    assert parse_label_cells(cells, Taxonomy()).to_rows() == expected_rows
    assert parse_label_cells(["a; b"], Taxonomy(), "single_label").to_rows() == [["a; b"]]


def test_class_has_the_spelling_of_most_cells():
    labels = parse_label_cells(["Animals > Birds", "Vehicles > Ships", "Birds"], TAXONOMY)
    assert labels.class_names == ("Animals > Birds", "Vehicles > Ships")


@pytest.mark.parametrize("suffix", [".parquet", ".csv", ".jsonl"])
def test_list_column_is_read(tmp_path, suffix):
    table = pd.DataFrame({"id": list("123"), "text": list("abc"), "labels": [["x", "y"], ["p; q"], []]})
    path = tmp_path / f"documents{suffix}"
    if suffix == ".jsonl":
        table.to_json(path, orient="records", lines=True)
    else:
        getattr(table, f"to_{suffix[1:]}")(path, index=False)
    collection = load_collection(path)
    rows_by_id = dict(zip(collection.corpus["id"], collection.labels.to_rows(), strict=True))
    assert rows_by_id == {"1": ["x", "y"], "2": ["p; q"], "3": None}


@pytest.mark.parametrize("cell", [["Birds", "Ships"], "['Birds', 'Ships']"])
def test_single_label_task_rejects_a_list_of_two_classes(cell):
    table = pd.DataFrame({"id": ["1"], "text": ["a"], "label": [cell]})
    with pytest.raises(InputError, match=r"'Birds; Ships' \(the label of document 1\) is several classes"):
        load_collection(table, {"data.task": "single_label"})


def test_single_label_task_rejects_two_classes_of_a_taxonomy():
    assert parse_label_cells(["Law; Policy"], TAXONOMY, "single_label").to_rows() == [["Law; Policy"]]
    with pytest.raises(InputError, match="is several classes"):
        parse_label_cells(["Birds; Ships"], TAXONOMY, "single_label")


def test_sheet_and_store_labels_survive_the_stored_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "taxonomy.yaml").write_text(TAXONOMY_TEXT)
    (tmp_path / "labels.csv").write_text("id,label\n1,Aves; Ships\n2,(no class)\n")
    documents = pd.DataFrame({"id": list("1234"), "title": "", "text": list("abcd")})
    open_label_store("labels.csv").append([make_answer(documents, 2, ["Law; Policy", "Vehicles > Other"])])
    stage_io.save_labeled_corpus(
        load_collection(documents, {"data.labels": "labels.csv", "data.taxonomy": "taxonomy.yaml"})
    )
    collection = stage_io.load_labeled_corpus()
    rows_by_id = dict(zip(collection.corpus["id"], collection.labels.to_rows(), strict=True))
    assert rows_by_id == {"1": ["Birds", "Ships"], "2": [], "3": ["Law; Policy", "Vehicles > Other"], "4": None}
    assert collection.taxonomy == TAXONOMY


def test_label_noise_replaces_one_class_per_noisy_row():
    cells = ["a; b", "b", "c; d", "(no class)"] * 25
    collection = load_collection(pd.DataFrame({"text": [f"text {index}" for index in range(100)], "label": cells}))
    [split] = make_splits(collection, parse_config({"noise.ratio": 0.5, "split.seeds": 1}))
    row_pairs = list(zip(collection.labels.to_rows(), split.labels.to_rows(), strict=True))
    changed_pairs = [
        row_pairs[index] for index in np.flatnonzero(split.train) if len(set(map(str, row_pairs[index]))) > 1
    ]
    assert len(changed_pairs) == round(0.5 * split.train.sum())
    assert all(len(set(new) - set(old)) == 1 and len(new) == max(len(old), 1) for old, new in changed_pairs)
    assert (split.labels.is_labeled == (split.train | split.validation)).all()


def test_drafted_taxonomy_nests_paths(tmp_path):
    class_names = ["A", "A > Other", "B > C > null", "B > Other", "D"]
    path = tmp_path / "taxonomy.yaml"
    path.write_text(format_taxonomy(draft_taxonomy(class_names, Taxonomy())))
    taxonomy = Taxonomy.read(path)
    assert taxonomy.names == ["A > Other", "null", "B > Other", "D"]
    assert list(parse_label_cells(class_names, taxonomy).class_names) == class_names


def test_estimator_splits_the_label_column():
    table = pd.DataFrame({"text": ["wing beak", "hull mast", "wing mast"] * 4})
    table["label"] = [["Birds"], ["Ships"], ["Birds", "Ships"]] * 4
    model = make_model("fusion", {"fusion.parts": ["words"], "fusion.graphs": []}).fit(table)
    assert model.classes_.tolist() == ["Birds", "Ships"]
