"""Compatibility with the corpus tables, labels sheets and taxonomy that commit 543ea46 wrote."""

import json

import pytest
from synthetic_data import ROOT

from taxograph import Taxonomy
from taxograph.corpus.label_matrix import LabelSource
from taxograph.corpus.sources import load_collection
from taxograph.corpus.taxonomy import TaxonomyNode

FIXTURE_DIRECTORY = ROOT / "tests/saved/sheets_543ea46"
EXPECTED = json.loads((FIXTURE_DIRECTORY / "expected.json").read_text())


def test_taxonomy_has_the_recorded_leaves():
    expected_leaves = [
        TaxonomyNode(leaf["name"], leaf["description"], tuple(leaf["hints"]), parent_path=tuple(leaf["groups"]))
        for leaf in EXPECTED["leaves"]
    ]
    assert list(Taxonomy.read(FIXTURE_DIRECTORY / "taxonomy.yaml").leaves) == expected_leaves


@pytest.mark.parametrize("expected", EXPECTED["collections"], ids=lambda case: f"{case['corpus']}-{case['sheet']}")
def test_corpus_and_sheet_give_the_recorded_labels(expected):
    params = {"data.taxonomy": str(FIXTURE_DIRECTORY / "taxonomy.yaml")}
    if expected["sheet"]:
        params["data.labels"] = str(FIXTURE_DIRECTORY / expected["sheet"])
    labeled_corpus = load_collection(FIXTURE_DIRECTORY / expected["corpus"], params)
    assert labeled_corpus.corpus["id"].tolist() == expected["id"]
    assert labeled_corpus.corpus["label"].tolist() == expected["label"]
    assert labeled_corpus.labels.to_strings().tolist() == expected["label"]
    review_sources = (LabelSource.REVIEW, LabelSource.CORRECTION)
    assert [source in review_sources for source in labeled_corpus.labels.sources] == expected["reviewed"]
