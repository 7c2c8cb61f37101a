"""Models that a release has saved must load in every later release. Never regenerate the files in tests/saved."""

import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from huggingface_hub import constants as hub_constants
from synthetic_data import ROOT

from taxograph import InputError, load, load_model

SAVED_DIRECTORY = ROOT / "tests/saved"
MODEL_DIRECTORIES = sorted(path.parent for path in SAVED_DIRECTORY.glob("format_*/*/model.json"))
ESTIMATOR_DIRECTORIES = sorted(path.parent for path in SAVED_DIRECTORY.glob("estimators_*/models/*/model.json"))


@pytest.fixture(autouse=True)
def offline_hub(tmp_path, monkeypatch):
    """Use a copy of the Hugging Face cache that contains the fixtures' pretrained models."""
    cache_directory = shutil.copytree(SAVED_DIRECTORY / "hub", tmp_path / "hub")
    monkeypatch.setenv("TAXOGRAPH_CACHE", str(tmp_path / "cache"))
    # huggingface_hub reads the environment variables of the same names only at import time.
    monkeypatch.setattr(hub_constants, "HF_HUB_CACHE", str(cache_directory))
    monkeypatch.setattr(hub_constants, "HF_HUB_OFFLINE", True)


def read_json(path):
    return json.loads(path.read_text(encoding="utf-8"))


def copy_fixture(relative_path, tmp_path):
    return shutil.copytree(SAVED_DIRECTORY / relative_path, tmp_path / "model")


def update_manifest(directory, **values):
    path = directory / "model.json"
    path.write_text(json.dumps(read_json(path) | values))


def assert_expected_predictions(filer, directory, documents_key="documents"):
    recorded = read_json(directory.parent / "expected.json")
    expected = recorded["filings"][directory.name]
    actual = filer.predict(recorded[documents_key])
    assert actual["label"].tolist() == expected["label"]
    assert actual["similar_id"].tolist() == expected["similar_id"]
    assert actual["confidence"].tolist() == pytest.approx(expected["confidence"], abs=1e-3)


@pytest.mark.parametrize("directory", MODEL_DIRECTORIES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_saved_model_gives_recorded_predictions_before_and_after_saving_again(directory, tmp_path):
    filer = load(directory)
    assert_expected_predictions(filer, directory)
    filer.save(tmp_path / "model")
    assert_expected_predictions(load(tmp_path / "model"), directory)


@pytest.mark.parametrize("directory", ESTIMATOR_DIRECTORIES, ids=lambda path: path.name)
def test_saved_estimator_gives_recorded_predictions_before_and_after_saving_again(directory, tmp_path):
    recorded = read_json(directory.parents[1] / "expected.json")
    expected = recorded["estimators"][directory.name]
    documents = pd.DataFrame(recorded["documents"])
    load_model(directory).save(tmp_path / "model")
    for model in (load_model(directory), load_model(tmp_path / "model")):
        assert model.classes_.tolist() == expected["classes"]
        assert model.predict(documents).tolist() == expected["label"]
        assert model.predict_proba(documents) == pytest.approx(np.array(expected["probabilities"]), abs=1e-5)
    with pytest.raises(InputError, match="Open it with load_model"):
        load(directory)


def test_saved_column_names_apply_to_new_documents():
    directory = SAVED_DIRECTORY / "format_3_encoders/logreg_columns"
    assert_expected_predictions(load(directory), directory, "renamed_documents")


def test_saved_taxonomy_is_migrated_to_a_tree():
    taxonomy = load_model(SAVED_DIRECTORY / "format_3_encoders/fusion_zero_shot").taxonomy
    assert [node.name for node in taxonomy.nodes] == ["nature", "animals", "birds", "stars", "transport", "ships"]
    assert taxonomy.names == ["birds", "stars", "ships"]
    assert taxonomy.get_node("birds").parent_path == ("nature", "animals")
    assert taxonomy.get_node("birds").hints == ("feather", "nest", "song")


def test_saved_params_that_are_not_settings_are_dropped(tmp_path):
    directory = copy_fixture("format_2/svm", tmp_path)
    update_manifest(directory, params={"project.package": "src/taxograph", "classic.search": "paper"})
    filer = load(directory)
    assert filer.model.params == {"classic.search": "paper"}
    assert_expected_predictions(filer, SAVED_DIRECTORY / "format_2/svm")


@pytest.mark.parametrize("fixture_path", ["format_2_trees/rf", "format_3_encoders/fusion_fine_tune"])
@pytest.mark.parametrize("damage", ["deleted", "truncated"])
def test_damaged_file_in_a_legacy_format_is_rejected_by_name(fixture_path, damage, tmp_path):
    directory = copy_fixture(fixture_path, tmp_path)
    for path in sorted(directory.rglob("*.*")):
        content = path.read_bytes()
        path.unlink()
        if damage == "truncated":
            path.write_bytes(content[: len(content) // 2])
        with pytest.raises(InputError, match=re.escape(path.name)):
            load(directory)
        path.write_bytes(content)


@pytest.mark.parametrize(
    ("fixture_path", "foreign_file"),
    [
        ("format_2_trees/gb", "format_2_trees/gb_two_classes/state.safetensors"),
        ("format_2_trees/gb_two_classes", "format_2_trees/gb/evidence.safetensors"),
        ("format_2/svm", "format_3/rf/state.safetensors"),
        ("format_1/fusion", "format_1/gcn@word_doc/state.safetensors"),
    ],
)
def test_file_of_another_model_in_a_legacy_format_is_rejected_by_name(fixture_path, foreign_file, tmp_path):
    directory = copy_fixture(fixture_path, tmp_path)
    shutil.copy(SAVED_DIRECTORY / foreign_file, directory)
    with pytest.raises(InputError, match=re.escape(foreign_file.rpartition("/")[2])):
        load(directory)


def test_legacy_manifest_with_other_classes_is_rejected(tmp_path):
    directory = copy_fixture("format_3/rf", tmp_path)
    update_manifest(directory, classes=["birds", "ships"])
    with pytest.raises(InputError, match=r"state\.safetensors belongs to another model"):
        load(directory)
