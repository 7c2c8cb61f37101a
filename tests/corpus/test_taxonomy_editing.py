"""Changes to a taxonomy file keep its comments and every label."""

import contextlib
import random

import pytest

from taxograph import InputError, Taxonomy, add_class, merge_classes, remove_class, rename_class, split_class
from taxograph.corpus.label_cells import parse_label_cells

TEXT = """\
# header
classes:
  # about animals
  - name: Animals  # alive
    description:
    classes:
      - name: Birds
        hints: [wing, 1.50, True]

      # about fish
      - Fish  # wet
      - Other
  - name: Vehicles
    classes: [Ships, Other]
  # about numbers
  - 007
# footer
"""
COMMENTS = ["# header", "# about animals", "# alive", "# about fish", "# about numbers", "# footer"]


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "taxonomy.yaml"
    path.write_text(TEXT)
    return path


def resolve_cells(path, *cells):
    return parse_label_cells(cells, Taxonomy.read(path)).to_strings().tolist()


def test_rename_changes_only_its_item(path):
    assert rename_class(path, "birds", "Aves: #1") == Taxonomy.read(path)
    expected_text = TEXT.replace("Birds", "'Aves: #1'").replace("True]\n", "True]\n        former_names: [Birds]\n")
    assert path.read_text() == expected_text
    rename_class(path, "Animals", "Fauna")
    assert resolve_cells(path, "Animals > Birds", "Animals > Other") == ["Fauna > Aves: #1", "Fauna > Other"]


def test_removed_class_is_restored_with_its_labels(path):
    remove_class(path, "Fish")
    remove_class(path, "007")
    assert resolve_cells(path, "Fish", "007", "007; Ships") == ["Animals", "", "Ships"]
    add_class(path, "Animals > Fish")
    add_class(path, "007")
    assert resolve_cells(path, "Fish", "007") == ["Fish", "007"]
    assert "former_names" not in path.read_text()
    assert "removed" not in path.read_text()
    assert all(comment in path.read_text() for comment in COMMENTS)


def test_merge_moves_labels_hints_and_subclasses(path):
    merge_classes(path, ["Fish", "Birds"], "Pets")
    taxonomy = merge_classes(path, ["Animals"], "Vehicles")
    assert taxonomy.names == ["Ships", "Other", "Pets", "007"]
    assert taxonomy.get_node("Pets").hints == ("wing", "1.50", "True")
    assert resolve_cells(path, "Animals > Birds", "Animals > Other") == ["Vehicles > Pets", "Vehicles > Other"]


def test_second_class_with_a_name_does_not_take_the_labels_of_the_first(path):
    split_class(path, "Fish", ["Ships", "Eels"])
    assert resolve_cells(path, "Ships", "Fish") == ["Vehicles > Ships", "Fish"]


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda path: add_class(path, "animals"), "already exists"),
        (lambda path: add_class(path, "(no class)"), "cannot be a class name"),
        (lambda path: add_class(path, "Birds"), "labels 'Birds' to another class"),
        (lambda path: rename_class(path, "Brids", "x"), "Did you mean 'Birds'"),
        (lambda path: remove_class(path, "Other"), "could be"),
        (lambda path: merge_classes(path, ["Animals"], "Birds"), "is a subclass"),
        (lambda path: merge_classes(path, ["Birds"], "Birds"), "nothing to merge"),
        (lambda path: split_class(path, "Birds", ["Owls"]), "at least two"),
    ],
)
def test_invalid_edit_leaves_the_file_unchanged(path, edit, message):
    with pytest.raises(InputError, match=message):
        edit(path)
    assert path.read_text() == TEXT


@pytest.mark.parametrize(
    "text",
    ["", "# note\n", "classes: []  # note\n", "classes: [A, B]", "\ufeffclasses:\r\n- A\r\n", '{"classes": ["A"]}'],
)
def test_class_is_added_to_any_layout(path, text):
    path.write_bytes(text.encode())
    names = Taxonomy.read(path).names
    add_class(path, "null", description="a: b", hints=["x, y", "#z"])
    taxonomy = Taxonomy.read(path)
    assert taxonomy.names == [*names, "null"]
    assert (taxonomy.nodes[-1].description, taxonomy.nodes[-1].hints) == ("a: b", ("x, y", "#z"))
    assert ("# note" in path.read_text()) == ("# note" in text)


@pytest.mark.parametrize("seed", [0, 1, 8, 23, 36, 42])
def test_random_edits_keep_every_label_and_comment(path, seed):
    rng = random.Random(seed)
    labels = set()
    for step in range(8):
        taxonomy = Taxonomy.read(path)
        labels |= {taxonomy.get_label(node, as_path=as_path) for node in taxonomy.nodes for as_path in (False, True)}
        first, second = (taxonomy.get_label(node) for node in rng.choices(taxonomy.nodes, k=2))
        edit, *arguments = rng.choice(
            [
                (rename_class, first, f"renamed {step}"),
                (merge_classes, [first], second),
                (split_class, first, [f"part {step}", "Other"]),
                (remove_class, first),
            ]
        )
        with contextlib.suppress(InputError):
            assert edit(path, *arguments) == Taxonomy.read(path)
        assert len(resolve_cells(path, *labels)) == len(labels)
        assert all(comment in path.read_text() for comment in COMMENTS if comment != "# alive")
