import contextlib
import importlib.util
import shutil
import sys

import numpy as np
import pytest
import torch
from synthetic_data import make_corpus, make_test_params
from transformers import AutoConfig, AutoModel, AutoTokenizer

from taxograph.config.sections import LmConfig
from taxograph.corpus.schema import sort_by_content_hash
from taxograph.models.calibration import compute_log_loss
from taxograph.models.lm import checkpoints, dropout, training
from taxograph.models.lm.network import SequenceClassifier
from taxograph.models.lm.training import run_epoch
from taxograph.models.registry import load_model, make_model
from taxograph.utils.exceptions import InputError

requires_peft = pytest.mark.skipif(not importlib.util.find_spec("peft"), reason="peft is not installed")

BERT_SIZES = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
ARCHITECTURE_CONFIGS = {
    "bert": BERT_SIZES,
    "roberta": BERT_SIZES,
    "distilbert": {"dim": 16, "n_layers": 1, "n_heads": 2, "hidden_dim": 16},
    "xlnet": {"d_model": 16, "n_layer": 1, "n_head": 2, "d_inner": 16},
    "electra": BERT_SIZES | {"embedding_size": 8},
    "albert": BERT_SIZES | {"embedding_size": 8},
    "bart": {
        "d_model": 16,
        "encoder_layers": 1,
        "encoder_attention_heads": 2,
        "encoder_ffn_dim": 16,
        "decoder_layers": 1,
        "decoder_attention_heads": 2,
        "decoder_ffn_dim": 16,
    },
    "deberta": BERT_SIZES | {"relative_attention": True, "pos_att_type": ["c2p", "p2c"]},
    "llama": BERT_SIZES,
}
CORPUS = sort_by_content_hash(make_corpus(30))
NEW_DOCUMENTS = make_corpus(6, seed=1)
IS_VALIDATION = np.arange(30) < 9


@pytest.fixture(autouse=True)
def cpu_and_empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TAXOGRAPH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("TAXOGRAPH_DEVICE", "cpu")


@pytest.fixture
def encoder_factory(tiny_encoder, tmp_path):
    """A function that saves a small randomly initialized model of an architecture and returns its directory."""

    def save_encoder(architecture, **config_overrides):
        tokenizer = AutoTokenizer.from_pretrained(tiny_encoder)
        directory = tmp_path / architecture
        options = ARCHITECTURE_CONFIGS[architecture] | config_overrides
        config = AutoConfig.for_model(architecture, vocab_size=len(tokenizer), pad_token_id=0, **options)
        torch.manual_seed(0)
        AutoModel.from_config(config).save_pretrained(directory)
        tokenizer.save_pretrained(directory)
        return str(directory)

    return save_encoder


def fit_model(encoder, model_name="lm", corpus=CORPUS, labels=None, seed=0, **lm_settings):
    params = make_test_params(encoder) | {
        "graph.similarity": "tfidf",
        "lm.epochs": 3,
        "bertgcn.epochs": 3,
        "lm.batch_size": 7,
    }
    params |= {f"lm.{key}": value for key, value in lm_settings.items()}
    return make_model(model_name, params, seed=seed).fit(corpus, labels, validation=IS_VALIDATION)


def assert_weights_close(model, expected_model, tolerance=0.0):
    expected = expected_model.network_.state_dict()
    torch.testing.assert_close(model.network_.state_dict(), expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize("lora_rank", [0, pytest.param(2, marks=requires_peft)])
@pytest.mark.parametrize("architecture", ARCHITECTURE_CONFIGS)
def test_architecture_trains_saves_and_loads(architecture, lora_rank, encoder_factory, tmp_path):
    encoder = encoder_factory(architecture)
    model = fit_model(encoder, epochs=1, batch_size=11, precision="bfloat16", lora_rank=lora_rank)
    untrained_network = SequenceClassifier(encoder, 3, model.network_.config)
    documents = untrained_network.tokenize_texts(NEW_DOCUMENTS["text"].tolist())
    assert not torch.equal(model.network_.embed_documents(documents), untrained_network.embed_documents(documents))
    model.save(tmp_path / "model")
    loaded_model = load_model(tmp_path / "model")
    np.testing.assert_array_equal(loaded_model.predict_proba(NEW_DOCUMENTS), model.predict_proba(NEW_DOCUMENTS))


@pytest.mark.parametrize("architecture", ARCHITECTURE_CONFIGS)
def test_summary_token_embedding_depends_on_text_and_not_on_padding(architecture, encoder_factory):
    encoder = encoder_factory(architecture)
    network = SequenceClassifier(encoder, 3, LmConfig(pooling="first", precision="float32"))
    documents = network.tokenize_texts(["wing nest", "hull sail anchor deck mast keel"])
    embeddings = network.embed_documents(documents)

    reference_model = AutoModel.from_pretrained(encoder)
    if architecture == "bart":
        reference_model = reference_model.get_encoder()
    hidden_states = reference_model(torch.tensor(documents[:1])).last_hidden_state
    summary_index = -1 if architecture in ("xlnet", "llama") else 0
    torch.testing.assert_close(embeddings[0], hidden_states[0, summary_index])
    assert not torch.equal(embeddings[0], embeddings[1])


@requires_peft
def test_lora_trains_float32_adapters_and_freezes_bfloat16_base_weights(encoder_factory):
    encoder = encoder_factory("llama")
    model = fit_model(encoder, epochs=1, lora_rank=2, precision="bfloat16", checkpointing=True)
    trained_encoder = model.network_.encoder
    projection = trained_encoder.layers[0].self_attn.q_proj
    pretrained_weight = AutoModel.from_pretrained(encoder).layers[0].self_attn.q_proj.weight
    torch.testing.assert_close(projection.base_layer.weight, pretrained_weight.bfloat16(), rtol=0, atol=0)
    assert projection.lora_B["default"].weight.any()
    trainable = {name: parameter for name, parameter in trained_encoder.named_parameters() if parameter.requires_grad}
    assert all(".lora_" in name for name in trainable)
    assert {parameter.dtype for parameter in trainable.values()} == {torch.float32}


def test_unsupported_gradient_checkpointing_raises_input_error(encoder_factory):
    with pytest.raises(InputError, match="albert has no gradient checkpointing"):
        fit_model(encoder_factory("albert"), checkpointing=True)


def test_missing_peft_is_reported_before_the_model_is_loaded(monkeypatch):
    monkeypatch.setitem(sys.modules, "peft", None)
    with pytest.raises(InputError, match=r"taxograph\[lora\]"):
        fit_model("nonexistent-model", lora_rank=4)


def test_gradient_accumulation_matches_single_batch(encoder_factory):
    encoder = encoder_factory("bert", hidden_dropout_prob=0, attention_probs_dropout_prob=0)
    assert_weights_close(fit_model(encoder, accumulate=3), fit_model(encoder), tolerance=1e-4)


def test_gradient_checkpointing_does_not_change_weights(tiny_encoder):
    assert_weights_close(fit_model(tiny_encoder, checkpointing=True), fit_model(tiny_encoder), tolerance=1e-6)


@pytest.mark.parametrize("architecture", ["roberta", "bart"])
def test_vocabulary_pruning_does_not_change_weights(architecture, encoder_factory, tmp_path, monkeypatch):
    encoder = encoder_factory(architecture)
    pruned_model = fit_model(encoder)
    monkeypatch.setenv("TAXOGRAPH_CACHE", str(tmp_path / "second_cache"))
    monkeypatch.setattr(SequenceClassifier, "prune_vocabulary", lambda *_: contextlib.nullcontext())
    assert_weights_close(pruned_model, fit_model(encoder), tolerance=1e-4)


def test_dropout_zeroes_expected_fraction_and_preserves_mean():
    torch.manual_seed(0)
    output = dropout.apply_dropout(torch.ones(50_001, 4), 0.1)
    np.testing.assert_allclose((output == 0).float().mean(dim=0), 0.1, atol=0.005)
    assert output.mean().item() == pytest.approx(1, abs=0.005)


@pytest.mark.parametrize("architecture", ["bert", "roberta", "distilbert", "electra", "albert"])
def test_training_attention_matches_transformers_implementation(architecture, encoder_factory, monkeypatch):
    dropout_probabilities = []

    def record_dropout_probability(values, probability):
        dropout_probabilities.append(probability)
        return values

    monkeypatch.setattr(dropout, "apply_dropout", record_dropout_probability)
    dropout_key = "attention_dropout" if architecture == "distilbert" else "attention_probs_dropout_prob"
    encoder = encoder_factory(architecture, initializer_range=0.5, **{dropout_key: 0.25})
    input_ids = torch.tensor([[2, 9, 12, 7, 3], [2, 8, 3, 0, 0]])
    mask = input_ids > 0

    actual = SequenceClassifier(encoder, 3, LmConfig()).train().encoder(input_ids, attention_mask=mask)[0]

    expected = AutoModel.from_pretrained(encoder)(input_ids, attention_mask=mask)[0]
    torch.testing.assert_close(actual[mask], expected[mask])
    assert 0.25 in dropout_probabilities


def test_early_stopping_restores_best_epoch(tiny_encoder):
    targets = np.random.default_rng(0).integers(0, 3, 30)
    model = fit_model(tiny_encoder, labels=targets, epochs=50, patience=2)
    best_epoch = model.best_params_["epochs"]
    assert best_epoch < len(model.history_) < 50
    loss = compute_log_loss(model.decision_function(CORPUS[IS_VALIDATION]), targets[IS_VALIDATION])
    assert loss == pytest.approx(model.history_[best_epoch - 1]["validation_loss"], abs=1e-5)


class EpochCounter:
    """Wraps `run_epoch` to count its calls, and enables a checkpoint after every epoch."""

    def __init__(self, monkeypatch):
        self.count = 0
        self._max_count = None
        monkeypatch.setattr(training, "CHECKPOINT_INTERVAL_SECONDS", 0)
        monkeypatch.setattr(training, "run_epoch", self)

    def __call__(self, *arguments):
        if self.count == self._max_count:
            raise KeyboardInterrupt
        self.count += 1
        return run_epoch(*arguments)

    def interrupt_training(self, start_training, *, after_epochs):
        """Call `start_training`, interrupt it after `after_epochs` epochs, and reset `count`."""
        self.count = 0
        self._max_count = after_epochs
        with pytest.raises(KeyboardInterrupt):
            start_training()
        self.count = 0
        self._max_count = None


@pytest.mark.parametrize(("model_name", "total_epochs"), [("lm", 3), ("bertgcn", 6)])
def test_resumed_run_matches_uninterrupted_run(model_name, total_epochs, tiny_encoder, tmp_path, monkeypatch):
    expected_model = fit_model(tiny_encoder, model_name)
    epoch_counter = EpochCounter(monkeypatch)
    monkeypatch.setenv("TAXOGRAPH_CACHE", str(tmp_path / "second_cache"))
    epoch_counter.interrupt_training(lambda: fit_model(tiny_encoder, model_name), after_epochs=total_epochs - 2)

    model = fit_model(tiny_encoder, model_name)

    assert epoch_counter.count == 2
    assert model.history_ == expected_model.history_
    assert_weights_close(model, expected_model)
    np.testing.assert_array_equal(model.predict_proba(NEW_DOCUMENTS), expected_model.predict_proba(NEW_DOCUMENTS))


@pytest.mark.parametrize("changed_input", ["params", "seed", "labels", "text", "encoder"])
def test_changed_input_invalidates_checkpoint(changed_input, encoder_factory, monkeypatch):
    encoder = encoder_factory("bert")
    epoch_counter = EpochCounter(monkeypatch)
    epoch_counter.interrupt_training(lambda: fit_model(encoder, epochs=2), after_epochs=1)
    if changed_input == "encoder":
        encoder_factory("bert", initializer_range=0.03)
    overrides = {
        "params": {"lr": 1e-3},
        "seed": {"seed": 1},
        "labels": {"labels": np.roll(CORPUS["label"], 1)},
        "text": {"corpus": CORPUS.assign(text=CORPUS["text"].str.replace("wing", "nest"))},
    }
    fit_model(encoder, epochs=2, **overrides.get(changed_input, {}))
    assert epoch_counter.count == 2


@pytest.mark.parametrize(
    ("changed_file", "affects_digest"),
    [
        ("early_stopping.py", True),
        ("torch_utils.py", True),
        ("calibration.py", True),
        ("lm/training_module.py", True),
        ("gnn/training.py", False),
    ],
)
def test_code_digest_covers_common_modules_and_requested_family(changed_file, affects_digest, tmp_path, monkeypatch):
    models_directory = shutil.copytree(checkpoints.MODELS_DIRECTORY, tmp_path / "models")
    monkeypatch.setattr(checkpoints, "MODELS_DIRECTORY", models_directory)
    compute_uncached_digest = checkpoints.compute_code_digest.__wrapped__
    original_digest = compute_uncached_digest("lm")
    path = models_directory / changed_file
    path.write_bytes(path.read_bytes() + b"\n")
    assert (compute_uncached_digest("lm") != original_digest) == affects_digest


def test_bertgcn_reuses_lm_checkpoint_and_reruns_joint_phase_for_different_gnn_or_graph(tiny_encoder, monkeypatch):
    params = fit_model(tiny_encoder, epochs=1).params | {"bertgcn.epochs": 1}
    epoch_counter = EpochCounter(monkeypatch)
    for model_name, overrides in [("bertgcn", {}), ("bertgat", {}), ("bertgcn", {"graph.window": 3})]:
        epoch_counter.count = 0
        make_model(model_name, params | overrides).fit(CORPUS, validation=IS_VALIDATION)
        assert epoch_counter.count == 1
