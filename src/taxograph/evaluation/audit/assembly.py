"""Building the audit result from existing predictions. This module reads all labels and fits no model."""

from collections.abc import Iterable

import numpy as np

from taxograph.corpus.labels import LabeledCorpus
from taxograph.corpus.splits import Split
from taxograph.evaluation.audit.data_checks import check_data
from taxograph.evaluation.audit.findings import Audit, Finding
from taxograph.evaluation.audit.graph_audit import audit_graph
from taxograph.evaluation.results import Results
from taxograph.evaluation.runner import SplitPredictions
from taxograph.graphs.graph import Graph


def build_audit_result(
    labeled_corpus: LabeledCorpus,
    file_order_ids: Iterable[str],
    splits: list[Split],
    graphs: dict[str, Graph],
    predictions: list[SplitPredictions],
) -> Audit:
    """Run the data checks, and determine the verdict on each graph.

    Parameters
    ----------
    labeled_corpus : LabeledCorpus
    file_order_ids : iterable of str
        The document ids in the order of the input file, as `load_corpus` returns them.
    splits : list of Split
    graphs : dict
        The graphs to audit, by graph type.
    predictions : list of SplitPredictions
        The result of `run_controls`, and the predictions of `gcn@GRAPH_TYPE`. Others are ignored.

    Returns
    -------
    Audit
    """
    row_numbers = _find_row_numbers(labeled_corpus.corpus["id"], file_order_ids)
    results = Results(predictions, splits, labeled_corpus.labels, labeled_corpus.taxonomy, include_controls=True)
    graph_audits = [
        audit_graph(graph_type, graph, labeled_corpus, row_numbers, results) for graph_type, graph in graphs.items()
    ]
    findings = check_data(labeled_corpus, row_numbers, splits)
    for graph_audit in graph_audits:
        if graph_audit.verdict == "suspect":
            findings.append(Finding("suspect_graph", f"The {graph_audit.kind} graph is suspect. {graph_audit.message}"))
    return Audit(findings, graph_audits)


def _find_row_numbers(ids: Iterable[str], file_order_ids: Iterable[str]) -> np.ndarray:
    """Return the index of each of `ids` in `file_order_ids`. Matching by sort rank supports duplicate ids."""
    corpus_sort_order = np.array(list(ids), dtype=object).argsort(kind="stable")
    file_sort_order = np.array(list(file_order_ids), dtype=object).argsort(kind="stable")
    return file_sort_order[corpus_sort_order.argsort()]
