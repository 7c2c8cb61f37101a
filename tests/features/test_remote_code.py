"""A pretrained model's custom code runs only with TAXOGRAPH_TRUST_REMOTE_CODE=1, and no loader prompts for it."""

import json
import os
import shutil
from unittest import mock

import pytest
from synthetic_data import make_corpus

from taxograph import InputError
from taxograph.features.pretrained import get_model_revision, load_sentence_encoder, load_tokenizer
from taxograph.models.llm.scorer import LikelihoodScorer
from taxograph.models.registry import make_model

MODEL_CODE = """
import os
from transformers import BertConfig, BertModel

os.environ["MODEL_CODE_HAS_RUN"] = "1"

class CustomConfig(BertConfig):
    model_type = "custom"

class CustomModel(BertModel):
    config_class = CustomConfig
"""
LOADERS = {
    "encoder": lambda name: load_sentence_encoder(name, None, "cpu"),
    "tokenizer": load_tokenizer,
    "llm": lambda name: LikelihoodScorer(name, get_model_revision(name), "float32"),
    "lm": lambda name: make_model("lm", {"lm.model": name}).fit(make_corpus(9)),
}


def update_json_file(path, **values):
    path.write_text(json.dumps(json.loads(path.read_text()) | values))


@pytest.fixture
def model_directory(tiny_encoder, tmp_path, monkeypatch):
    monkeypatch.setenv("MODEL_CODE_HAS_RUN", "0")
    monkeypatch.delenv("TAXOGRAPH_TRUST_REMOTE_CODE", raising=False)
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "modules"))
    monkeypatch.syspath_prepend(tmp_path / "modules")
    directory = shutil.copytree(tiny_encoder, tmp_path / "model")
    (directory / "custom.py").write_text(MODEL_CODE)
    return directory


def declare_custom_architecture(directory):
    auto_map = {"AutoConfig": "custom.CustomConfig", "AutoModel": "custom.CustomModel"}
    update_json_file(directory / "config.json", model_type="custom", auto_map=auto_map)


def check_load_is_refused(load, directory):
    with mock.patch("builtins.input") as prompt, pytest.raises(InputError, match="TAXOGRAPH_TRUST_REMOTE_CODE=1"):
        load(str(directory))
    assert prompt.call_count == 0
    assert os.environ["MODEL_CODE_HAS_RUN"] == "0"


@pytest.mark.parametrize("loader_name", LOADERS)
def test_custom_architecture_and_tokenizer_are_refused(model_directory, loader_name):
    declare_custom_architecture(model_directory)
    auto_map = {"AutoTokenizer": ["custom.CustomTokenizer", None]}
    update_json_file(model_directory / "tokenizer_config.json", tokenizer_class="CustomTokenizer", auto_map=auto_map)
    check_load_is_refused(LOADERS[loader_name], model_directory)


def test_custom_sentence_encoder_module_is_refused(model_directory):
    modules = [{"idx": 0, "name": "0", "path": "", "type": "custom.CustomModel"}]
    (model_directory / "modules.json").write_text(json.dumps(modules))
    check_load_is_refused(LOADERS["encoder"], model_directory)


def test_environment_variable_allows_custom_code(model_directory, monkeypatch):
    declare_custom_architecture(model_directory)
    monkeypatch.setenv("TAXOGRAPH_TRUST_REMOTE_CODE", "1")
    assert LOADERS["encoder"](str(model_directory)).encode(["wing"]).shape == (1, 32)
    assert os.environ["MODEL_CODE_HAS_RUN"] == "1"
