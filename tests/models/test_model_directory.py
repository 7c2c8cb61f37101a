"""Checksums, determinism and atomic replacement of model directories."""

import hashlib
import json
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from synthetic_data import ROOT, make_corpus

from taxograph import InputError, load, load_model, train

CORPUS = make_corpus()
LEGACY_DIRECTORY = ROOT / "tests/saved/format_1/svm"
INTERRUPT_SCRIPT = Path(__file__).with_name("interrupted_saves.py")


@pytest.fixture(scope="module")
def filer():
    return train(CORPUS, "nb")


@pytest.fixture(scope="module")
def other_filer():
    return train(make_corpus(seed=1), "logreg")


@pytest.fixture
def directory(filer, tmp_path):
    filer.save(tmp_path / "model")
    return tmp_path / "model"


@pytest.fixture
def nested_directory(tmp_path):
    """A model in the current format that contains another model and its encoder."""
    load(ROOT / "tests/saved/format_3_encoders/fusion_fine_tune").save(tmp_path / "nested")
    return tmp_path / "nested"


def read_tree(directory):
    """Map the relative path of each entry to its bytes, or to None for a directory."""
    return {path.relative_to(directory): path.read_bytes() if path.is_file() else None for path in directory.rglob("*")}


def read_manifest(directory):
    return json.loads((directory / "model.json").read_text())


def get_data_directory(directory):
    return directory / read_manifest(directory)["data_directory"]


def test_manifest_lists_the_sha256_of_every_file(nested_directory):
    files = read_tree(get_data_directory(nested_directory))
    expected = {path.as_posix(): hashlib.sha256(content).hexdigest() for path, content in files.items() if content}
    assert read_manifest(nested_directory)["files"] == expected
    assert any(name.endswith("encoder/model.safetensors") for name in expected)


@pytest.mark.parametrize("damage", ["deleted", "one bit flipped"])
def test_damaged_file_is_rejected_by_name(nested_directory, damage):
    for path in sorted(nested_directory.rglob("*.*")):
        content = bytearray(path.read_bytes())
        original_content = bytes(content)
        content[len(content) // 2] ^= 1
        path.unlink()
        if damage == "one bit flipped":
            path.write_bytes(content)
        with pytest.raises(InputError, match=re.escape(path.name)):
            load(nested_directory)
        path.write_bytes(original_content)


@pytest.mark.parametrize("edit", [{"name": "svm"}, {"classes": ["a", "b", "c"]}, {"files": {}}, {"format_version": 3}])
def test_edited_manifest_is_rejected(directory, edit):
    (directory / "model.json").write_text(json.dumps(read_manifest(directory) | edit))
    with pytest.raises(InputError, match=r"model\.json is damaged or was edited"):
        load(directory)


def test_manifest_checksum_ignores_line_endings(directory):
    path = directory / "model.json"
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert load(directory).model.name == "nb"


def test_later_format_is_rejected(directory):
    (directory / "model.json").write_text(json.dumps(read_manifest(directory) | {"format_version": 99}))
    with pytest.raises(InputError, match="format 99"):
        load_model(directory)


@pytest.mark.parametrize("file_name", ["state.safetensors", "example_index.safetensors"])
def test_file_of_another_model_is_rejected_by_name(directory, other_filer, file_name, tmp_path):
    other_filer.save(tmp_path / "other")
    shutil.copy(get_data_directory(tmp_path / "other") / file_name, get_data_directory(directory))
    with pytest.raises(InputError, match=f"{re.escape(file_name)} is damaged or belongs to another model"):
        load(directory)


def test_unlisted_data_file_is_rejected_by_name(directory):
    (get_data_directory(directory) / "adapter_config.json").write_text("{}")
    with pytest.raises(InputError, match=r"adapter_config\.json is not part of this model"):
        load(directory)


def test_equal_models_give_equal_names_and_bytes(directory, other_filer, tmp_path):
    other_filer.save(tmp_path / "retrained")
    train(CORPUS[::-1], "nb").save(tmp_path / "retrained")
    load(directory).save(tmp_path / "reloaded")
    assert read_tree(tmp_path / "retrained") == read_tree(directory)
    assert read_tree(tmp_path / "reloaded") == read_tree(directory)


def test_saving_repairs_a_damaged_copy_of_the_same_model(directory, filer):
    expected = read_tree(directory)
    (get_data_directory(directory) / "state.safetensors").write_text("truncated")
    filer.save(directory)
    assert read_tree(directory) == expected


@pytest.mark.parametrize("is_in_data_directory", [False, True])
def test_saving_refuses_to_delete_a_user_file(directory, other_filer, is_in_data_directory):
    parent = get_data_directory(directory) if is_in_data_directory else directory
    (parent / "notes.txt").write_text("user content")
    expected = read_tree(directory)
    with pytest.raises(InputError, match=r"would destroy .*notes\.txt"):
        other_filer.save(directory)
    assert read_tree(directory) == expected


def test_saving_refuses_to_replace_a_regular_file(filer, tmp_path):
    (tmp_path / "notes.txt").write_text("user content")
    with pytest.raises(InputError, match=r"would destroy notes\.txt"):
        filer.save(tmp_path / "notes.txt")


@pytest.mark.parametrize("file_name", [".DS_Store", "Thumbs.db", "desktop.ini", "._model.json"])
def test_os_metadata_blocks_neither_loading_nor_saving(directory, other_filer, file_name):
    (directory / file_name).write_text("metadata")
    (get_data_directory(directory) / file_name).write_text("metadata")
    assert load(directory).model.name == "nb"
    other_filer.save(directory)
    assert load(directory).model.name == "logreg"


@pytest.mark.skipif(sys.platform == "win32", reason="requires directory locks")
def test_concurrent_saves_leave_one_complete_model(filer, other_filer, tmp_path):
    with ThreadPoolExecutor(4) as executor:
        list(executor.map(lambda model: model.save(tmp_path), [filer, other_filer] * 6))
    assert load(tmp_path).model.name in ("nb", "logreg")
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.skipif(sys.platform == "win32", reason="requires fork and SIGKILL")
@pytest.mark.parametrize(
    ("initial_content", "signal_name"),
    [
        ("other model", "SIGKILL"),
        ("other model", "SIGINT"),
        ("legacy model", "SIGKILL"),
        ("legacy model", "SIGINT"),
        ("equal model", "SIGKILL"),
        ("empty", "SIGKILL"),
    ],
)
def test_interrupted_save_leaves_a_loadable_model_and_the_next_save_succeeds(
    initial_content, signal_name, directory, filer, other_filer, tmp_path
):
    other_filer.save(tmp_path / "other")
    (tmp_path / "empty").mkdir()
    initial_directory, initial_name = {
        "other model": (tmp_path / "other", "logreg"),
        "legacy model": (LEGACY_DIRECTORY, "svm"),
        "equal model": (directory, "nb"),
        "empty": (tmp_path / "empty", None),
    }[initial_content]
    output_directory = tmp_path / "interrupted"
    command = [sys.executable, INTERRUPT_SCRIPT, directory, initial_directory, output_directory, signal_name]
    subprocess.run(command, check=True, timeout=600)

    step_directories = sorted(output_directory.iterdir(), key=lambda path: int(path.name))
    assert len(step_directories) > 20
    loaded_names = []
    for step_index, step_directory in enumerate(step_directories):
        has_manifest = (step_directory / "model.json").exists()
        loaded_names.append(load(step_directory).model.name if has_manifest else None)
        # Alternate between retrying the interrupted save and saving a different model.
        next_filer, expected_directory = (filer, directory) if step_index % 2 else (other_filer, tmp_path / "other")
        next_filer.save(step_directory)
        assert read_tree(step_directory) == read_tree(expected_directory)
    commit_index = loaded_names.index("nb")
    assert loaded_names[0] == initial_name
    assert set(loaded_names[:commit_index]) <= {initial_name}
    assert set(loaded_names[commit_index:]) == {"nb"}
