"""Plain-text tables of model metrics and graph statistics."""

from typing import Any

from tabulate import tabulate

from taxograph.corpus.splits import NO_SPLIT_MESSAGE
from taxograph.evaluation.metrics import METRIC_TITLES
from taxograph.evaluation.results import Results
from taxograph.evaluation.significance import SIGNIFICANCE_LEVEL

RARE_CLASS_HEADERS = {
    "average_precision": "average precision",
    "recall_at_10": "recall in top 10%",
    "recall_at_20": "recall in top 20%",
}


def select_metric_headers(results: Results) -> dict[str, str]:
    """Return the header of each metric that a leaderboard shows, starting with the one that ranks the models."""
    if results.rare_class:
        return RARE_CLASS_HEADERS
    names = ["micro_f1", "macro_f1", "accuracy"] if results.is_multi_label else ["accuracy", "weighted_f1", "macro_f1"]
    if results.has_tree:
        names += ["hierarchical_micro_f1", "hierarchical_macro_f1"]
    headers = {name: METRIC_TITLES[name] for name in names}
    return headers | {"accuracy": "exact match"} if results.is_multi_label else headers


def describe_metrics(results: Results) -> list[str]:
    """Return the footnotes that multi-label, hierarchical and rare-class `results` need."""
    notes = []
    if results.is_multi_label:
        notes.append("Documents have several labels, so models are ranked and tested by micro F1.")
    if results.rare_class:
        notes.append("Recall is measured in the top 10% and 20% of the test documents, ranked by probability.")
    elif results.has_tree:
        notes.append("Tree F1 is hierarchical: it counts each label and its ancestors.")
    return notes


def format_leaderboard(results: Results) -> str:
    """Format `results` as a table with one row per model, best first, followed by footnotes."""
    if not results.splits:
        return f"No scores. {NO_SPLIT_MESSAGE}"
    summary = results.summary()
    ranking = results.ranking()
    metric_headers = select_metric_headers(results)
    rows = []
    for model_name in ranking:
        metrics = summary[model_name]
        metric_cells = [f"{metrics[name]:.1f} ± {metrics[f'{name}_std']:4.1f}" for name in metric_headers]
        significance_cell = _format_significance(results, model_name, ranking[0])
        rows.append([model_name, *metric_cells, significance_cell, metrics["setting"]])
    headers = ["model", *metric_headers.values(), "against the top", "setting"]
    table = tabulate(rows, headers, colalign=["left", *["right"] * len(metric_headers), "left", "left"])

    footnotes = [f"Percent, mean ± standard deviation over {format_split_sizes(results)}.", *describe_metrics(results)]
    if results.rare_class:
        footnotes.append(f"The metrics are those of the class {results.rare_class!r}.")
    for model_name, metrics in summary.items():
        if "unanswered" in metrics:
            footnotes.append(f"{model_name} abstained on {metrics['unanswered']:.1f}% of the test documents.")
    return "\n".join([table, "", *footnotes])


def format_split_sizes(results: Results) -> str:
    """Format the split count and the mean test size of `results`: "5 splits of about 22 test documents"."""
    split_count = len(results.splits)
    mean_test_count = round(sum(map(len, results.true_labels)) / split_count)
    if split_count == 1:
        return f"one split of {mean_test_count:,} test documents"
    return f"{split_count} splits of about {mean_test_count:,} test documents"


def format_graph_table(statistics_by_graph: dict[str, dict[str, Any]]) -> str:
    """Format `statistics_by_graph`, the results of `compute_graph_statistics` by graph type, as a table."""
    rows = [
        [
            graph_type,
            f"{statistics['edges']:,}",
            f"{statistics['isolated']:,}",
            _format_percent(statistics.get("same_class")),
            _format_percent(statistics.get("chance")),
        ]
        for graph_type, statistics in statistics_by_graph.items()
    ]
    headers = ["graph", "edges", "isolated", "same class", "chance"]
    return tabulate(rows, headers, colalign=["left", "right", "right", "right", "right"], disable_numparse=True)


def _format_significance(results: Results, model_name: str, best_model_name: str) -> str:
    if model_name == best_model_name:
        return ""
    p_value = results.estimate_ranking_difference(model_name, best_model_name).p_value
    conclusion = "worse" if p_value < SIGNIFICANCE_LEVEL else "unclear"
    return f"{conclusion} (p={p_value:.3f})"


def _format_percent(value: float | None) -> str:
    return "-" if value is None else f"{value:.1f}%"
