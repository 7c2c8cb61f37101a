"""Construction of models by name. A family's module is imported only when it is used."""

from collections.abc import Callable
from pathlib import Path

from taxograph.config.model_spec import ModelSpec
from taxograph.config.schema import Params, parse_config
from taxograph.corpus.taxonomy import Taxonomy
lazy from taxograph.models.base import BaseDocumentClassifier
lazy from taxograph.models.bertgcn.classifier import BertGcnClassifier
lazy from taxograph.models.classic.classifier import ClassicClassifier
lazy from taxograph.models.fusion.classifier import FusionClassifier
lazy from taxograph.models.gnn.classifier import GnnClassifier
lazy from taxograph.models.llm.classifier import LlmClassifier
lazy from taxograph.models.lm.classifier import LmClassifier
lazy from taxograph.models.persistence import restore_model
lazy from taxograph.serialization.model_io import read_model_directory

# The lambdas defer each lazy import until its family is requested.
_CLASS_LOADERS: dict[str, Callable[[], type[BaseDocumentClassifier]]] = {
    "fusion": lambda: FusionClassifier,
    "classic": lambda: ClassicClassifier,
    "gnn": lambda: GnnClassifier,
    "lm": lambda: LmClassifier,
    "bertgcn": lambda: BertGcnClassifier,
    "llm": lambda: LlmClassifier,
}


def get_model_class(name: str) -> type[BaseDocumentClassifier]:
    """Return the estimator class that implements the model `name`."""
    return _CLASS_LOADERS[ModelSpec.parse(name).family]()


def make_model(
    name: str = "fusion", params: Params = None, *, taxonomy: Taxonomy | None = None, seed: int = 0
) -> BaseDocumentClassifier:
    """Create an unfitted estimator.

    Parameters
    ----------
    name : str, default="fusion"
        A model name, such as "svm" or "gcn@co_author".
    params : mapping or Config, optional
        Settings, with the keys of params.yaml.
    taxonomy : Taxonomy, optional
        The spelling and description of each class.
    seed : int, default=0
        The random seed.

    Raises
    ------
    InputError
        If `name` or a setting is invalid.
    """
    parse_config(params)
    return get_model_class(name)(name, params=params, taxonomy=taxonomy, seed=seed)


def load_model(folder: str | Path) -> BaseDocumentClassifier:
    """Load the estimator that `save` wrote to the directory `folder`, in any format version.

    Raises
    ------
    InputError
        If a file is missing, damaged, or belongs to another model.
    """
    stored_model = read_model_directory(Path(folder))
    return restore_model(get_model_class(stored_model.metadata["name"]), stored_model)
