"""Fit the GNNs of one graph on each split, and run the audit's controls for that graph."""

import common

from taxograph.config.schema import Config
from taxograph.corpus.taxonomy import Taxonomy
from taxograph.evaluation.audit.controls import run_controls
from taxograph.evaluation.runner import run_models, save_split_predictions
from taxograph.graphs.registry import find_missing_column
from taxograph.pipeline.runtime import paths, stage_io
from taxograph.pipeline.runtime.model_list import get_model_names


def train_gnns(config: Config, graph_type: str) -> None:
    model_names = get_model_names(config, "gnn", graph_type)
    feature_store = stage_io.load_feature_store(config)
    splits = stage_io.load_splits()
    predictions = []
    if model_names and not find_missing_column(graph_type, feature_store.corpus):
        predictions = run_models(model_names, feature_store, splits, config, Taxonomy(), keep_hidden=True)
        if graph_type in config.audit.controls:
            # The controls are compared with a GCN on the unmodified graph, so fit one unless models.gnn lists it.
            with_graph = [] if f"gcn@{graph_type}" in model_names else [graph_type]
            predictions += run_controls(feature_store, [graph_type], splits, config, with_graph=with_graph)
    save_split_predictions(predictions, paths.get_split_predictions_path("gnn", graph_type))


common.run_stage(train_gnns)
