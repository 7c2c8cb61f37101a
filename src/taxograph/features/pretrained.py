"""Loading of pretrained models from the Hugging Face hub or a local directory."""

import functools
import hashlib
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

lazy from huggingface_hub import hf_hub_download, try_to_load_from_cache
lazy from huggingface_hub.errors import EntryNotFoundError
lazy from huggingface_hub.utils import are_progress_bars_disabled, disable_progress_bars, enable_progress_bars
lazy from tokenizers import Tokenizer
lazy from transformers.utils import logging as transformers_logging

from taxograph.utils.exceptions import InputError
from taxograph.utils.process import set_default_environment_variable

# Not a setting, because a saved model restores its settings.
TRUST_REMOTE_CODE_VARIABLE = "TAXOGRAPH_TRUST_REMOTE_CODE"

MODEL_ALIASES = {
    "minilm": "sentence-transformers/all-MiniLM-L6-v2",
    "mpnet": "sentence-transformers/all-mpnet-base-v2",
    "bert": "google-bert/bert-base-uncased",
    "bert-base": "google-bert/bert-base-uncased",
    "roberta": "FacebookAI/roberta-base",
    "roberta-base": "FacebookAI/roberta-base",
    "roberta-large": "FacebookAI/roberta-large",
    "distilbert": "distilbert/distilbert-base-uncased",
    "xlnet": "xlnet/xlnet-base-cased",
    "electra": "google/electra-base-discriminator",
    "albert": "albert/albert-base-v2",
    "bart": "facebook/bart-base",
    "deberta": "microsoft/deberta-base",
    "llama2": "meta-llama/Llama-2-7b-hf",
    "flan-t5-small": "google/flan-t5-small",
    "flan-t5-base": "google/flan-t5-base",
}


def resolve_model_id(name: str) -> str:
    """Return the hub id if `name` is an alias, the absolute path if it is a directory, and `name` otherwise."""
    if name in MODEL_ALIASES:
        return MODEL_ALIASES[name]
    directory = Path(name).expanduser()
    return str(directory.resolve()) if directory.is_dir() else name


def get_model_revision(name: str) -> str:
    """Return the commit hash of the hub model `name`, or a digest of the files if `name` is a directory."""
    directory = Path(resolve_model_id(name))
    if directory.is_dir():
        return _hash_directory(directory)
    if directory.is_absolute():
        raise InputError(f"The model directory {directory} does not exist. Restore it, or correct the path.")
    return load_pretrained(_download_config_file, name).parent.name


def read_model_config(model_id: str, revision: str) -> dict[str, Any]:
    """Return the config.json of a hub model at `revision`, or of a directory, without importing transformers."""
    if Path(model_id).is_absolute():
        path = Path(model_id) / "config.json"
    else:
        path = load_pretrained(_download_config_file, model_id, revision=revision)
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError) as error:
        raise _make_load_error(model_id, error) from error


def is_remote_code_trusted() -> bool:
    """Return whether the user allows the custom Python code of a pretrained model to run."""
    return os.environ.get(TRUST_REMOTE_CODE_VARIABLE) == "1"


def load_pretrained[Loaded](load: Callable[..., Loaded], name: str, **options: Any) -> Loaded:
    """Load from local files if possible, so that a rerun needs no network and uses the same revision.

    Parameters
    ----------
    load : callable
        A loader such as `AutoModel.from_pretrained`, which accepts a model id, `local_files_only` and
        `trust_remote_code`.
    name : str
        Alias, Hugging Face id or directory.
    **options
        Keyword arguments of `load`.

    Raises
    ------
    InputError
        If the model can be neither read from disk nor downloaded.
    """
    model_id = resolve_model_id(name)
    # If `trust_remote_code` is unset, transformers prompts on the terminal.
    options["trust_remote_code"] = is_remote_code_trusted()
    # For a model with only .bin weights, transformers would also download a safetensors conversion.
    with set_default_environment_variable("DISABLE_SAFETENSORS_CONVERSION", "1"):
        # Missing and truncated files raise TypeError, KeyError, SafetensorError and even the base class Exception.
        with suppress(Exception):
            return load(model_id, local_files_only=True, **options)
        try:
            return load(model_id, **options)
        except Exception as error:
            raise _make_load_error(name, error) from error


def load_tokenizer(name: str, **options: Any) -> Any:
    """Load the tokenizer of the model `name`, passing `options` to `AutoTokenizer.from_pretrained`."""
    # A lazy import would resolve inside `load_pretrained`, which would report its failure as a missing model.
    from transformers import AutoTokenizer

    def load_with_vocabulary(model_id: str, **options: Any) -> Any:
        tokenizer = AutoTokenizer.from_pretrained(model_id, **options)
        _check_vocabulary(tokenizer)
        return tokenizer

    return load_pretrained(load_with_vocabulary, name, **options)


def load_sentence_encoder(name: str, revision: str | None, device: str) -> Any:
    """Load the `SentenceTransformer` `name` onto `device`. `revision` is None for a local directory."""
    # Not a lazy import, for the same reason as in `load_tokenizer`.
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import StaticEmbedding

    def load_complete_model(model_id: str, local_files_only: bool = False, **options: Any) -> Any:
        if _is_model2vec_model(model_id, revision, local_files_only):
            # Its modules.json is optional, and sentence-transformers would otherwise expect a transformer.
            embedding = StaticEmbedding.load(model_id, revision=revision, local_files_only=local_files_only)
            return SentenceTransformer(modules=[embedding], device=device)
        if local_files_only and revision:
            _check_encoder_configuration_cached(model_id, revision)
        model = SentenceTransformer(
            model_id, revision=revision, device=device, local_files_only=local_files_only, **options
        )
        if not is_static_encoder(model):
            _check_vocabulary(model.tokenizer)
        return model

    return load_pretrained(load_complete_model, name)


def is_static_encoder(model: Any) -> bool:
    """Return whether the `SentenceTransformer` `model` averages token embeddings, as a model2vec model does."""
    return isinstance(model.tokenizer, Tokenizer)


@contextmanager
def silence_transformers() -> Iterator[None]:
    """Suppress the warnings and progress bars of transformers, and restore the previous settings on exit."""
    verbosity = transformers_logging.get_verbosity()
    had_progress_bars = transformers_logging.is_progress_bar_enabled()
    had_hub_progress_bars = not are_progress_bars_disabled()
    transformers_logging.set_verbosity_error()
    # This call and its inverse also switch the progress bars of huggingface_hub.
    transformers_logging.disable_progress_bar()
    try:
        yield
    finally:
        transformers_logging.set_verbosity(verbosity)
        if had_progress_bars:
            transformers_logging.enable_progress_bar()
        if had_hub_progress_bars:
            enable_progress_bars()
        else:
            disable_progress_bars()


def _download_config_file(model_id: str, revision: str | None = None, local_files_only: bool = False, **_: Any) -> Path:
    """Return the cached config.json. A static encoder may have modules.json instead."""
    download = functools.partial(hf_hub_download, model_id, revision=revision, local_files_only=local_files_only)
    try:
        return Path(download(filename="config.json"))
    except EntryNotFoundError:
        if try_to_load_from_cache(model_id, "config.json", revision=revision) is None:
            raise
        return Path(download(filename="modules.json"))


def _is_model2vec_model(model_id: str, revision: str | None, local_files_only: bool) -> bool:
    if Path(model_id).is_absolute():
        path = Path(model_id) / "config.json"
    else:
        path = _download_config_file(model_id, revision, local_files_only)
    if path.name != "config.json" or not path.is_file():
        return False
    return bool(json.loads(path.read_bytes()).get("model_type") == "model2vec")


def _check_encoder_configuration_cached(model_id: str, revision: str) -> None:
    """Raise OSError for an uncached file in whose absence sentence-transformers would silently use defaults."""
    modules_path = try_to_load_from_cache(model_id, "modules.json", revision=revision)
    file_names = ["modules.json"]
    if isinstance(modules_path, str):
        file_names.append("config_sentence_transformers.json")
        first_module = json.loads(Path(modules_path).read_bytes())[0]
        if first_module["type"].endswith(".Transformer") and not first_module["path"]:
            file_names.append("sentence_bert_config.json")
    for file_name in file_names:
        # The result is None only if the hub has not been asked for the file.
        if try_to_load_from_cache(model_id, file_name, revision=revision) is None:
            raise OSError(f"{file_name} is not cached")


def _check_vocabulary(tokenizer: Any) -> None:
    # If only config.json exists, transformers returns a tokenizer that has special tokens only.
    if len(tokenizer) <= len(tokenizer.added_tokens_decoder) + 1:
        raise OSError("its tokenizer files are missing")


def _make_load_error(name: str, error: Exception) -> InputError:
    if "trust_remote_code" in str(error) and not is_remote_code_trusted():
        return InputError(
            f"The model {name!r} requires running custom Python code. "
            f"Choose another model, or set {TRUST_REMOTE_CODE_VARIABLE}=1 if you trust its author."
        )
    cause = str(error).strip().partition("\n")[0] or type(error).__name__
    return InputError(
        f"The model {name!r} could not be loaded ({cause}). If its download was interrupted, run this again online. "
        f"Otherwise specify a Hugging Face id, a directory, or one of: {', '.join(MODEL_ALIASES)}."
    )


def _hash_directory(directory: Path) -> str:
    """Return a SHA-256 digest of the contents of all files under `directory`, except hidden ones."""
    digest = hashlib.sha256()
    for path in sorted(directory.rglob("*")):
        is_hidden = any(part.startswith(".") for part in path.relative_to(directory).parts)
        if path.is_file() and not is_hidden:
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
