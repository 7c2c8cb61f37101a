"""The Python interface for auditing a corpus without DVC."""

import logging
from collections.abc import Sequence
from pathlib import Path

from taxograph.config.model_spec import check_graph_type
from taxograph.config.schema import Params, parse_config
from taxograph.corpus.labels import apply_labels
from taxograph.corpus.sources import Data, get_dataset_name, load_corpus
from taxograph.corpus.splits import make_splits
from taxograph.evaluation.audit.assembly import build_audit_result
from taxograph.evaluation.audit.controls import run_controls
from taxograph.evaluation.audit.findings import Audit
from taxograph.feature_store import FeatureStore
from taxograph.graphs.edge_list import EDGE_LIST, read_edge_list
from taxograph.graphs.registry import GRAPH_COLUMNS, find_missing_column

logger = logging.getLogger(__name__)


def audit(
    data: Data, params: Params = None, *, graphs: Sequence[str] | None = None, edges: str | Path | None = None
) -> Audit:
    """Check the data for leakage, and evaluate graphs against their control experiments.

    If `graphs` and `edges` are both None, the result has the statistics of the co-author and
    co-category graphs that the corpus supports, and the controls run for `audit.controls`.

    Parameters
    ----------
    data : path, dataset name or DataFrame
    params : mapping, optional
        Settings by dotted key, as in params.yaml.
    graphs : sequence of str, optional
        The graph types to evaluate.
    edges : path, optional
        A CSV edge list to evaluate.

    Returns
    -------
    Audit

    Raises
    ------
    InputError
        If a setting, a graph type or the edge list is invalid.
    """
    config = parse_config(params)
    graph_types = [check_graph_type(graph_type) for graph_type in graphs or []]
    controlled_types = graph_types
    corpus = load_corpus(data, config)
    if graphs is None and edges is None:
        controlled_types = config.audit.controls
        default_types = (*GRAPH_COLUMNS, *controlled_types)
        graph_types = [graph_type for graph_type in default_types if not find_missing_column(graph_type, corpus)]
        if not graph_types:
            logger.warning(
                "Without authors or categories, no graph is audited by default. Try --graph word_doc or --graph knn."
            )
    custom_graphs = {} if edges is None else {EDGE_LIST: read_edge_list(edges, corpus, data)}
    labeled_corpus = apply_labels(corpus, config, get_dataset_name(data))
    if not labeled_corpus.labels.labeled_count:
        logger.warning("No document has a label, so most checks are skipped. Add a label column, or pass --labels.")

    feature_store = FeatureStore(labeled_corpus.corpus, config).copy_with_overrides(custom_graphs)
    built_graphs = {graph_type: feature_store.get_graph(graph_type) for graph_type in (*graph_types, *custom_graphs)}
    splits = make_splits(labeled_corpus, config)
    evaluated_types = [graph_type for graph_type in built_graphs if graph_type in (*controlled_types, *custom_graphs)]
    predictions = run_controls(feature_store, evaluated_types, splits, config, with_graph=evaluated_types)
    return build_audit_result(labeled_corpus, corpus["id"], splits, built_graphs, predictions)
