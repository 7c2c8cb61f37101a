"""Parsing and traversal of the taxonomy tree."""

import itertools
import json
import random

import pytest

from taxograph import InputError, Taxonomy
from taxograph.corpus.taxonomy import TaxonomyNode

MAX_DEPTH = 4


def read_taxonomy(directory, text):
    path = directory / "taxonomy.yaml"
    path.write_text(text)
    return Taxonomy.read(path)


def generate_random_tree(seed):
    """Return a random `classes:` list with distinct names, and the paths of its nodes in pre-order."""
    rng = random.Random(seed)
    counter = itertools.count()
    paths = []

    def generate_children(parent_path):
        items = []
        for _ in range(rng.randint(1, 3)):
            name = f"node {next(counter)}"
            path = (*parent_path, name)
            paths.append(path)
            item = {"name": name, "description": f"Description of {name}.", "hints": [f"hint of {name}"]}
            if len(path) < MAX_DEPTH and rng.random() < 0.6:
                item["classes"] = generate_children(path)
            items.append(item)
        return items

    return generate_children(()), paths


@pytest.mark.parametrize("seed", range(10))
def test_tree_matches_the_reference_set_of_paths(tmp_path, seed):
    items, paths = generate_random_tree(seed)
    taxonomy = read_taxonomy(tmp_path, json.dumps({"classes": items}))
    parent_paths = {path[:-1] for path in paths}

    assert [node.path for node in taxonomy.nodes] == paths
    assert taxonomy.names == [path[-1] for path in paths if path not in parent_paths]
    for node in taxonomy.nodes:
        assert taxonomy.get_node(node.name) == node
        assert node.description == f"Description of {node.name}."
        assert node.hints == (f"hint of {node.name}",)
    assert Taxonomy.from_state(json.loads(json.dumps(taxonomy.to_state()))) == taxonomy


def test_scalars_are_read_as_strings(tmp_path):
    taxonomy = read_taxonomy(tmp_path, "classes:\n- name: Top\n  classes: [1, No, {name: null, hints: 'a, b'}]\n")
    assert taxonomy.names == ["1", "No", "null"]
    assert taxonomy.get_node("null") == TaxonomyNode("null", hints=("a", "b"), parent_path=("Top",))


@pytest.mark.parametrize("items", ["A, {name: A, classes: [B]}", "{name: A, classes: [B]}, A"])
def test_leaf_may_have_the_name_of_a_sibling_inner_node(tmp_path, items):
    assert sorted(read_taxonomy(tmp_path, f"classes: [{items}]").names) == ["A", "B"]


def test_get_node_prefers_a_leaf_and_defaults_to_a_bare_node(tmp_path):
    taxonomy = read_taxonomy(tmp_path, "classes: [{name: A, classes: [A]}]")
    assert taxonomy.get_node("A").path == ("A", "A")
    assert taxonomy.get_node("missing") == TaxonomyNode("missing")


@pytest.mark.parametrize("text", ["", "# comment\n", "classes:\n", "classes: []"])
def test_file_without_classes_is_an_empty_taxonomy(tmp_path, text):
    assert read_taxonomy(tmp_path, text).is_empty


def test_state_has_the_stored_keys():
    node = TaxonomyNode("B", "Description.", hints=("hint",), former_names=("C",))
    node_state = {
        "name": "B",
        "description": "Description.",
        "hints": ["hint"],
        "former_names": ["C"],
        "parent_path": [],
    }
    assert Taxonomy((node,)).to_state() == {"nodes": [node_state], "removed_names": []}
    assert Taxonomy.from_state({"nodes": [node_state]}).nodes == (node,)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("classes: [Law, law]", "'Law' twice"),
        ("classes: [{name: Law, hint: x}]", "unknown key 'hint'"),
        ("classes: [{description: x}]", "needs a `name:`"),
        ("classes: Law", "must be a list"),
        ("topics: [Law]", "only top-level key"),
        ("classes: [", "cannot be read"),
    ],
)
def test_invalid_file_raises(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_taxonomy(tmp_path, text)
