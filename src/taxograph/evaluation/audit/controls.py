"""Control experiments: one GCN with its edges or features ablated. This module has no access to test labels."""

from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import scipy.sparse as sp

from taxograph.config.schema import Config
from taxograph.corpus.splits import Split, filter_evaluable_splits
from taxograph.corpus.taxonomy import Taxonomy
from taxograph.evaluation.runner import CONTROL_PREFIX, FitJob, SplitPredictions, run_fit_jobs
from taxograph.feature_store import FeatureStore
from taxograph.features.baseline_features import BaselineFeatures
from taxograph.graphs.graph import Graph

ORIGINAL_GRAPH = "graph"
NO_EDGES = "no edges"
REWIRED_EDGES = "rewired edges"
RANDOM_FEATURES = "random features"
CONTROLS = (ORIGINAL_GRAPH, NO_EDGES, REWIRED_EDGES, RANDOM_FEATURES)
RANDOM_FEATURE_COUNT = 128


def format_control_name(graph_type: str, control: str) -> str:
    """Return the `SplitPredictions.model_name` of the experiment `control` on `graph_type`."""
    return f"{CONTROL_PREFIX}{graph_type}:{control}"


def run_controls(
    feature_store: FeatureStore,
    graph_types: Sequence[str],
    splits: list[Split],
    config: Config,
    *,
    with_graph: Container[str] = (),
) -> list[SplitPredictions]:
    """Run the control experiments of each graph on each evaluable split.

    The nodes of a word graph have no input features, and its edges encode the documents' words.
    It therefore has no random-features control, and its no-edges control uses TF-IDF features.

    Parameters
    ----------
    feature_store : FeatureStore
    graph_types : sequence of str
    splits : list of Split
    config : Config
    with_graph : container of str
        The graph types for which to fit the GCN without ablation too, because the caller has no
        predictions of `gcn@GRAPH_TYPE`.

    Returns
    -------
    list of SplitPredictions
        Named by `format_control_name`.
    """
    names_by_experiment: dict[tuple[str, str], list[str]] = defaultdict(list)
    for graph_type in graph_types:
        for control in _select_controls(feature_store.get_graph(graph_type), graph_type in with_graph):
            # The no-edges control is independent of the graph, so all graphs reuse the fits of the first one.
            fitted_graph_type = graph_types[0] if control == NO_EDGES else graph_type
            names_by_experiment[control, fitted_graph_type].append(format_control_name(graph_type, control))

    jobs = []
    names_by_job = []
    for (control, graph_type), control_names in names_by_experiment.items():
        model_name = f"gcn@{_get_override_key(control, feature_store.get_graph(graph_type))}"
        for split in filter_evaluable_splits(splits):
            jobs.append(FitJob(model_name, split, partial(_apply_ablation, control, graph_type, split.seed)))
            names_by_job.append(control_names)
    if jobs:
        feature_store.get_baseline_features()  # computed once here instead of in each worker process
    predictions = run_fit_jobs(jobs, feature_store, config, Taxonomy())
    return [
        replace(split_predictions, model_name=control_name, history=[])
        for split_predictions, control_names in zip(predictions, names_by_job, strict=True)
        for control_name in control_names
    ]


def permute_document_nodes(graph: Graph, rng: np.random.Generator) -> Graph:
    """Return an isomorphic copy of `graph` whose document nodes are permuted by `rng`."""
    document_order = rng.permutation(graph.document_count)
    node_order = np.append(document_order, np.arange(graph.document_count, graph.node_count))
    if graph.groups is not None:
        return replace(graph, groups=graph.groups[node_order])
    permuted_rows = graph.group_adjacency[node_order]
    return replace(graph, group_adjacency=permuted_rows[:, node_order].sorted_indices())


def _select_controls(graph: Graph, include_original: bool) -> list[str]:
    controls = list(CONTROLS)
    if not include_original:
        controls.remove(ORIGINAL_GRAPH)
    if graph.words:
        controls.remove(RANDOM_FEATURES)
    return controls


def _get_override_key(control: str, graph: Graph) -> str:
    """Return the built-in graph type under which the ablated graph is stored.

    A GNN uses the graph type only to determine whether there are word nodes, so two keys cover all graphs.
    """
    return "word_doc" if graph.words and control != NO_EDGES else "knn"


def _apply_ablation(control: str, graph_type: str, seed: int, feature_store: FeatureStore) -> FeatureStore:
    graph = feature_store.get_graph(graph_type)
    rng = np.random.default_rng(seed)
    override_key = _get_override_key(control, graph)
    document_count = graph.document_count
    if control == RANDOM_FEATURES:
        random_matrix = sp.csr_array(rng.standard_normal((document_count, RANDOM_FEATURE_COUNT), np.float32))
        return feature_store.copy_with_overrides({override_key: graph}, BaselineFeatures(random_matrix, None))
    if control == NO_EDGES:
        empty_adjacency = sp.csr_array((document_count, document_count), dtype=np.float32)
        graph = Graph(graph.graph_type, document_count, empty_adjacency)
    elif control == REWIRED_EDGES:
        graph = permute_document_nodes(graph, rng)
    baseline_features = None if graph.words else feature_store.get_baseline_features()
    return feature_store.copy_with_overrides({override_key: graph}, baseline_features)
