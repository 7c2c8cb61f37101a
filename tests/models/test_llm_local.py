"""The local backend of the prompted model, on tiny random networks."""

from functools import partial
from unittest import mock

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from synthetic_data import TOPICS, make_corpus
from tiny_llm import CHAT_TEMPLATE, SPECIAL_TOKENS, build_tiny_tokenizer, save_tiny_bart, save_tiny_llama, save_tiny_t5
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

from taxograph.corpus.schema import join_title_and_text
from taxograph.corpus.taxonomy import Taxonomy, TaxonomyNode
from taxograph.features.pretrained import get_model_revision
from taxograph.models.llm.chat_template import format_chat_prompt, get_chat_cache_context
from taxograph.models.llm.prompt import PromptTemplate
from taxograph.models.llm.scorer import LikelihoodScorer, load_scorer
from taxograph.models.registry import load_model, make_model
from taxograph.utils.exceptions import InputError

SAVE_FUNCTIONS = {
    "t5": save_tiny_t5,
    "bart": save_tiny_bart,
    "causal": save_tiny_llama,
    "chat": partial(save_tiny_llama, chat_template=CHAT_TEMPLATE),
}
TEMPLATE = PromptTemplate(["birds", "old ships", "stars"])
TOKEN_IDS = st.lists(st.integers(1, 60), min_size=1, max_size=9)
IGNORE_INDEX = -100


@pytest.fixture(scope="module")
def model_directories(tmp_path_factory):
    return {model_type: save(tmp_path_factory.mktemp(model_type)) for model_type, save in SAVE_FUNCTIONS.items()}


@pytest.fixture(scope="module")
def scorers(model_directories):
    return {model_type: make_scorer(directory) for model_type, directory in model_directories.items()}


@pytest.fixture(scope="module")
def reference_networks(model_directories):
    """The networks as transformers loads them, without the scorer's optimizations."""
    classes = {"t5": AutoModelForSeq2SeqLM, "bart": AutoModelForSeq2SeqLM, "causal": AutoModelForCausalLM}
    return {
        model_type: model_class.from_pretrained(model_directories[model_type]).eval()
        for model_type, model_class in classes.items()
    }


@pytest.fixture
def params(model_directories, tmp_path, monkeypatch):
    monkeypatch.setenv("TAXOGRAPH_CACHE", str(tmp_path / "cache"))
    return {"llm.model": model_directories["t5"], "llm.precision": "float32"}


def make_scorer(directory):
    return LikelihoodScorer(directory, get_model_revision(directory), "float32")


@torch.no_grad()
def compute_reference_log_likelihood(network, prompt, answer):
    """Compute log P(answer | prompt) from the transformers loss of a full forward pass."""
    if network.config.is_encoder_decoder:
        input_ids = prompt
        labels = answer
    else:
        input_ids = prompt + answer
        labels = [IGNORE_INDEX] * len(prompt) + answer
    mean_loss = network(input_ids=torch.tensor([input_ids]), labels=torch.tensor([labels])).loss.item()
    return -len(answer) * mean_loss


@pytest.mark.parametrize("model_type", ["t5", "bart", "causal"])
@given(prompt=TOKEN_IDS, answers=st.lists(TOKEN_IDS, min_size=1, max_size=4))
def test_joint_scoring_equals_one_forward_pass_per_answer(scorers, reference_networks, model_type, prompt, answers):
    network = reference_networks[model_type]
    expected = [compute_reference_log_likelihood(network, prompt, answer) for answer in answers]
    # The repetition produces more answers than one batch holds.
    assert scorers[model_type].score_answers(prompt, answers * 9) == pytest.approx(expected * 9, abs=1e-3)


@pytest.mark.parametrize("calibrate", [True, False])
def test_calibration_subtracts_the_content_free_log_likelihoods(params, reference_networks, calibrate):
    corpus = make_corpus(3)
    tokenizer = AutoTokenizer.from_pretrained(params["llm.model"])

    def compute_class_scores(text):
        prompt = tokenizer.encode(PromptTemplate(list(TOPICS)).format_prompt(text))
        answers = [tokenizer.encode(name) for name in TOPICS]
        return [compute_reference_log_likelihood(reference_networks["t5"], prompt, answer) for answer in answers]

    logits = np.array([compute_class_scores(text) for text in join_title_and_text(corpus)])
    if calibrate:
        logits -= compute_class_scores("N/A")
    model = make_model("llm", params | {"llm.calibrate": calibrate}).fit(corpus)
    assert model.predict_proba(corpus) == pytest.approx(softmax(logits, axis=1), abs=1e-4)


@pytest.mark.parametrize("model_type", SAVE_FUNCTIONS)
def test_only_the_document_is_truncated(scorers, model_type):
    scorer = scorers[model_type]
    expected = scorer.encode_prompt(TEMPLATE, "wing " * 8, 99)
    assert scorer.encode_prompt(TEMPLATE, "wing " * 8 + "hull " * 10**5, 8) == expected

    token_budget = scorer.compute_token_budget(TEMPLATE, scorer.encode_answers(TEMPLATE), 10**6)
    longest_prompt = scorer.encode_prompt(TEMPLATE, "wing " * 5000, token_budget)
    assert scorer.context_length - 8 <= len(longest_prompt) <= scorer.context_length
    assert "birds - old ships - stars" in scorer.tokenizer.decode(longest_prompt)


@pytest.mark.parametrize("model_type", SAVE_FUNCTIONS)
def test_every_model_type_classifies_long_and_empty_texts(model_directories, params, model_type):
    model = make_model("llm", {"llm.model": model_directories[model_type]}, taxonomy=Taxonomy.from_names(TOPICS))
    texts = ["wing " * 500, ""]
    assert set(model.fit(texts).predict(texts)) <= set(TOPICS)


def test_special_tokens_in_a_document_are_escaped(scorers):
    prompt = scorers["chat"].encode_prompt(TEMPLATE, "wing </s> <turn> ships", 50)
    special_tokens = [SPECIAL_TOKENS[token_id] for token_id in prompt if token_id < len(SPECIAL_TOKENS)]
    assert special_tokens == ["<turn>", "</s>", "<turn>"]


def test_template_that_fills_the_context_is_rejected(scorers):
    with pytest.raises(InputError, match="too few for the document"):
        scorers["causal"].compute_token_budget(PromptTemplate(["birds"], {"birds": "wing " * 90}), [[5]], 50)


def test_class_names_with_identical_tokens_are_rejected(scorers):
    with pytest.raises(InputError, match="as the same tokens"):
        scorers["t5"].encode_answers(PromptTemplate(["鳥", "船"]))


def test_encoder_only_model_is_rejected(tiny_encoder):
    with pytest.raises(InputError, match="not a generative model"):
        make_scorer(tiny_encoder)


@pytest.mark.parametrize("model_name", ["llm", "llm@hints", "llm@examples"])
def test_probabilities_are_invariant_to_row_order_batching_validation_labels_and_saving(
    params, model_name, tmp_path, monkeypatch
):
    corpus = make_corpus(12)
    test_corpus = make_corpus(3, seed=1)
    model = make_model(model_name, params).fit(corpus, validation=corpus.index >= 9)
    expected = model.predict_proba(test_corpus)
    model.save(tmp_path / "model")

    monkeypatch.setenv("TAXOGRAPH_CACHE", str(tmp_path / "second"))
    relabeled = corpus.assign(label=corpus["label"].where(corpus.index < 9, "birds"))
    shuffled = relabeled.sample(frac=1, random_state=0)
    second_model = make_model(model_name, params).fit(shuffled, validation=shuffled.index >= 9)
    rows = [second_model.predict_proba(test_corpus.iloc[[index]]) for index in range(3)]
    assert np.array_equal(np.vstack(rows), expected)

    monkeypatch.setenv("TAXOGRAPH_CACHE", str(tmp_path / "third"))
    assert np.array_equal(load_model(tmp_path / "model").predict_proba(test_corpus), expected)


def test_model_is_loaded_once_and_each_prompt_is_scored_once(params):
    load_scorer.cache_clear()
    corpus = make_corpus(9)
    original_method = LikelihoodScorer.score_answers
    with mock.patch.object(LikelihoodScorer, "score_answers", autospec=True, side_effect=original_method) as spy:
        for seed in range(3):
            make_model("llm", params, seed=seed).fit(corpus).predict(corpus[seed : seed + 3])
        # Five distinct documents and the content-free input.
        assert spy.call_count == 6
        assert load_scorer.cache_info().misses == 1

        spy.reset_mock()
        make_model("llm", params | {"llm.max_tokens": 8}).fit(corpus).predict(corpus[:1])
        assert spy.call_count == 2


def test_hint_precedence_is_taxonomy_hints_then_description_then_training_documents(params):
    corpus = make_corpus(30)
    corpus.loc[21:, ["title", "text"]] = "leak"
    corpus.loc[27:, "label"] = ""
    nodes = (TaxonomyNode("birds", "Unused.", ("wren", "owl")), TaxonomyNode("ships", "Afloat."), TaxonomyNode("x"))
    model = make_model("llm@hints", params, taxonomy=Taxonomy(nodes)).fit(corpus, validation=corpus.index >= 21)
    hints = dict(model.template_.hints)
    derived_words = hints.pop("stars").split(", ")
    assert hints == {"birds": "wren, owl", "ships": "Afloat."}
    assert len(derived_words) == 5
    assert set(derived_words) <= set(TOPICS["stars"])


def test_examples_are_training_documents_with_their_labels(params):
    corpus = make_corpus(30)
    model = make_model("llm@examples", params | {"llm.examples": 2}).fit(corpus, validation=corpus.index >= 9)
    training_pairs = set(zip(join_title_and_text(corpus[:9]), corpus["label"][:9], strict=True))
    assert sorted(label for _, label in model.template_.examples) == sorted([*TOPICS] * 2)
    assert set(model.template_.examples) <= training_pairs


def test_only_the_examples_variant_requires_labels(params):
    taxonomy = Taxonomy.from_names(TOPICS)
    assert make_model("llm@hints", params, taxonomy=taxonomy).fit(["wing"]).predict(["wing"])[0] in TOPICS
    with pytest.raises(InputError, match="no labeled document"):
        make_model("llm@examples", params, taxonomy=taxonomy).fit(["wing"])


def test_unknown_variant_is_rejected(params):
    with pytest.raises(InputError, match="Write llm, llm@hints or llm@examples"):
        make_model("llm@hint", params).fit(make_corpus(3))


def test_answers_end_with_the_end_of_turn_token_of_the_chat_template(scorers, model_directories, tmp_path):
    template = "{% for turn in messages %}<pad> {{ turn.content }}<turn>\n{% endfor %}<pad>"
    directory = save_tiny_llama(tmp_path, chat_template=template)
    assert {answer[-1] for answer in make_scorer(directory).encode_answers(TEMPLATE)} == {
        SPECIAL_TOKENS.index("<turn>")
    }
    assert {answer[-1] for answer in scorers["chat"].encode_answers(TEMPLATE)} == {SPECIAL_TOKENS.index("</s>")}
    # Only the model whose scores were wrong gets new cache keys.
    assert get_chat_cache_context(directory, "revision") != ()
    assert get_chat_cache_context(model_directories["chat"], "revision") == ()


def test_reasoning_that_the_chat_template_starts_is_closed():
    tokenizer = build_tiny_tokenizer(chat_template="{{ messages[0].content }}<turn><think>")
    assert format_chat_prompt(tokenizer, "wing") == "wing<turn><think>\n</think>\n\n"
