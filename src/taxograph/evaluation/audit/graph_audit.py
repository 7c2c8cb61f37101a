"""Determining the verdict on one graph from its statistics and control experiments."""

import numpy as np

from taxograph.corpus.labels import LabeledCorpus
from taxograph.corpus.splits import NO_SPLIT_MESSAGE
from taxograph.evaluation.audit.controls import (
    CONTROLS,
    NO_EDGES,
    ORIGINAL_GRAPH,
    RANDOM_FEATURES,
    REWIRED_EDGES,
    format_control_name,
)
from taxograph.evaluation.audit.density import find_dense_values
from taxograph.evaluation.audit.findings import GraphAudit, Verdict
from taxograph.evaluation.audit.neighbor_baseline import evaluate_neighbor_baseline
from taxograph.evaluation.audit.row_order_leakage import detect_row_order_leakage
from taxograph.evaluation.metrics import METRIC_TITLES
from taxograph.evaluation.results import Results
from taxograph.evaluation.significance import Estimate, estimate_difference, estimate_mean
from taxograph.graphs.edge_list import EDGE_LIST
from taxograph.graphs.graph import Graph
from taxograph.graphs.statistics import compute_graph_statistics

# A graph is suspect if its random-features control exceeds the neighbor baseline by this many percentage points.
MIN_UNEXPLAINED_ACCURACY = 15
SUSPECT_GRAPH_HINT = "Shuffle the rows, rebuild the edges, and check that they connect the same documents."


def audit_graph(
    graph_type: str, graph: Graph, labeled_corpus: LabeledCorpus, row_numbers: np.ndarray, results: Results
) -> GraphAudit:
    """Test one graph for leakage, and determine its effect on a GCN's accuracy or micro-F1.

    Parameters
    ----------
    graph_type : str
        The name under which the graph's control experiments ran.
    graph : Graph
    labeled_corpus : LabeledCorpus
    row_numbers : ndarray of int, shape (document_count,)
        The row of each document in the input file.
    results : Results
        Created with `include_controls=True`.

    Returns
    -------
    GraphAudit
    """
    statistics = compute_graph_statistics(graph, labeled_corpus.labels, labeled_corpus.taxonomy)
    model_names = _find_control_names(graph_type, results)
    controls = {control: results.estimate_score(model_name) for control, model_name in model_names.items()}
    gain = results.difference(model_names[ORIGINAL_GRAPH], model_names[NO_EDGES]) if controls else None

    metric_title = METRIC_TITLES[results.score_metric]
    leakage_messages = []
    # Built-in graphs depend on the documents' content only, so the file's row order cannot affect them.
    if graph.graph_type == EDGE_LIST and (description := detect_row_order_leakage(graph, labeled_corpus, row_numbers)):
        leakage_messages.append(f"The edges follow row position: {description}.")
    if RANDOM_FEATURES in controls:
        baseline_scores = evaluate_neighbor_baseline(graph, results)
        statistics["neighbour_vote"] = round(estimate_mean(baseline_scores, results.splits).mean, 2)
        control_scores = results.get_document_scores(model_names[RANDOM_FEATURES])
        excess = estimate_difference(control_scores, baseline_scores, results.splits)
        if excess.mean >= MIN_UNEXPLAINED_ACCURACY and excess.low > 0:
            leakage_messages.append(
                "The edges are more predictive than their same-class fraction explains: with random features the "
                f"GCN's {metric_title} is {controls[RANDOM_FEATURES].mean:.1f}%, {_format_difference(excess)} against "
                "the neighbour vote."
            )

    verdict, message = _select_verdict(graph_type, gain, controls, metric_title, is_evaluable=bool(results.splits))
    if leakage_messages:
        verdict = "suspect"
        if controls:
            leakage_messages.append(message)
        message = " ".join([*leakage_messages, SUSPECT_GRAPH_HINT])
    dense_values = find_dense_values(graph, labeled_corpus.corpus["id"].tolist())
    return GraphAudit(graph_type, verdict, message, statistics, dense_values, controls, gain, results.score_metric)


def _find_control_names(graph_type: str, results: Results) -> dict[str, str]:
    """Return the model name of each control in `results`; empty unless both terms of the gain are present."""
    model_names = {control: format_control_name(graph_type, control) for control in CONTROLS}
    if model_names[ORIGINAL_GRAPH] not in results.predictions:
        model_names[ORIGINAL_GRAPH] = f"gcn@{graph_type}"
    available_names = {control: name for control, name in model_names.items() if name in results.predictions}
    return available_names if ORIGINAL_GRAPH in available_names and NO_EDGES in available_names else {}


def _select_verdict(
    graph_type: str, gain: Estimate | None, controls: dict[str, Estimate], metric_title: str, *, is_evaluable: bool
) -> tuple[Verdict, str]:
    if not is_evaluable:
        return "no evidence", NO_SPLIT_MESSAGE
    if gain is None:
        return "no evidence", f"Its controls were not run. List {graph_type} in audit.controls, and run a GCN on it."
    description = f"Against no edges, the graph changes the GCN's {metric_title} by {_format_difference(gain)}"
    if gain.low > 0 and controls[REWIRED_EDGES].mean >= controls[ORIGINAL_GRAPH].mean:
        return "no evidence", f"{description}, but the {metric_title} with rewired edges is at least as high."
    if gain.low > 0:
        return "helps", f"{description}."
    if gain.high < 0:
        return "hurts", f"{description}."
    return "no evidence", f"{description}."


def _format_difference(difference: Estimate) -> str:
    return f"{difference.mean:+.1f} points (95% interval {difference.low:+.1f} to {difference.high:+.1f})"
