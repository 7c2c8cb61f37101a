"""Build one graph. If the corpus lacks a column that the graph requires, write a placeholder file instead."""

import common

from taxograph.config.schema import Config
from taxograph.feature_store import save_graph
from taxograph.graphs.registry import find_missing_column
from taxograph.pipeline.runtime import paths, stage_io


def build_graph(config: Config, graph_type: str, *_options: str) -> None:
    """`_options` duplicate values of `config.graph`. They are in the command so that DVC detects a change."""
    feature_store = stage_io.load_feature_store(config)
    if column := find_missing_column(graph_type, feature_store.corpus):
        save_graph(None, graph_type, paths.DERIVED_DIRECTORY)
        print(f"omitted, because the documents have no {column}")
        return
    graph = feature_store.build_graph(graph_type)
    save_graph(graph, graph_type, paths.DERIVED_DIRECTORY)
    print(f"{graph.edge_count:,} edges")


common.run_stage(build_graph)
