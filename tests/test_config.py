"""Parsing and validation of settings."""

import pytest

import taxograph
from taxograph.config.model_spec import ModelSpec
from taxograph.config.overrides import parse_assignments
from taxograph.config.schema import parse_config
from taxograph.utils.exceptions import InputError


def test_nested_and_dotted_keys_are_equivalent():
    assert parse_config({"bertgcn": {"lambda": "2e-1"}}) == parse_config({"bertgcn.lambda": 0.2})
    assert parse_config({"bertgcn.lambda": 0.2}).bertgcn.gcn_weight == 0.2


def test_overrides_and_selection_retain_only_explicit_keys():
    config = parse_config({"gnn.epochs": 3, "data.columns": {"label": "Topic"}, "data.labels": "labels.csv"})
    selected = config.with_overrides({"gnn.epochs": 4}).select_keys("gnn", "data.columns")
    assert selected.to_params() == {"gnn.epochs": 4, "data.columns": {"label": "Topic"}}


def test_assignments_keep_trailing_zeros_of_ids():
    params = parse_assignments(["arxiv.ids=[2307.10700]", "llm.base_url=null"])
    assert params == {"arxiv.ids": ["2307.10700"], "llm.base_url": None}


@pytest.mark.parametrize("function", [taxograph.load_corpus, taxograph.audit])
def test_a_misspelled_key_is_refused_with_the_closest_key(function):
    with pytest.raises(InputError, match=r"no setting 'gnn\.epohcs'\. Did you mean 'gnn\.epochs'"):
        function(["one text"], {"gnn.epohcs": 3})


def test_an_invalid_value_is_named():
    with pytest.raises(InputError, match=r"graph\.window=1 is not allowed"):
        parse_config({"graph.window": 1})


@pytest.mark.parametrize("name", ["svm", "gcn@knn", "lm@org/model", "llm@hints"])
def test_a_model_name_round_trips(name):
    assert ModelSpec.parse(name).name == name


@pytest.mark.parametrize("name", ["mine", "gcn", "gcn@typo", "svm@knn", "llm@typo"])
def test_an_invalid_model_name_is_refused(name):
    with pytest.raises(InputError):
        ModelSpec.parse(name)
