"""The Python interface for comparing models and building graphs without DVC."""

from collections.abc import Sequence

import pandas as pd

from taxograph.config.model_spec import ModelSpec, check_graph_type
from taxograph.config.schema import Config, Params, parse_config
from taxograph.corpus.labels import LabeledCorpus
from taxograph.corpus.sources import Data, load_collection
from taxograph.corpus.splits import make_evaluable_splits
from taxograph.evaluation.results import Results
from taxograph.evaluation.runner import run_models
from taxograph.feature_store import FeatureStore
from taxograph.graphs.graph import Graph


def build_graph(data: Data, kind: str, params: Params = None) -> tuple[Graph, pd.DataFrame]:
    """Build one graph over the documents in `data`.

    Parameters
    ----------
    data : path, dataset name or DataFrame
    kind : str
        The graph type, such as "co_author".
    params : mapping, optional
        Settings by dotted key, as in params.yaml.

    Returns
    -------
    graph : Graph
    corpus : DataFrame
        Row i is node i of `graph`.
    """
    graph, labeled_corpus = build_labeled_graph(data, kind, parse_config(params))
    return graph, labeled_corpus.corpus


def build_labeled_graph(data: Data, graph_type: str, config: Config) -> tuple[Graph, LabeledCorpus]:
    """Like `build_graph`, but return the labels and the taxonomy with the corpus table."""
    check_graph_type(graph_type)
    labeled_corpus = load_collection(data, config)
    return FeatureStore(labeled_corpus.corpus, config).get_graph(graph_type), labeled_corpus


def compare(data: Data, models: Sequence[str], params: Params = None) -> Results:
    """Evaluate several models on the same splits.

    Parameters
    ----------
    data : path, dataset name or DataFrame
    models : str or sequence of str
        Model names, such as "svm" or "gcn@co_author".
    params : mapping, optional
        Settings by dotted key, as in params.yaml.

    Returns
    -------
    Results

    Raises
    ------
    InputError
        If a model name or a setting is invalid, or if no split has training and test documents.
    """
    config = parse_config(params)
    model_names = [models] if isinstance(models, str) else list(dict.fromkeys(models))
    for model_name in model_names:
        ModelSpec.parse(model_name)  # raises InputError before the data is loaded
    labeled_corpus = load_collection(data, config)
    splits = make_evaluable_splits(labeled_corpus, config)
    feature_store = FeatureStore(labeled_corpus.corpus, config)
    predictions = run_models(model_names, feature_store, splits, config, labeled_corpus.taxonomy)
    return Results(predictions, splits, labeled_corpus.labels, labeled_corpus.taxonomy)
