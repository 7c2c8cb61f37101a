"""The result types of an audit."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from taxograph.evaluation.significance import Estimate

type Verdict = Literal["helps", "hurts", "no evidence", "suspect"]


@dataclass(frozen=True)
class Finding:
    """A failed check.

    Attributes
    ----------
    check : str
        The name of the check, such as "row_order".
    message : str
        The observation and the fix.
    """

    check: str
    message: str

    def to_json(self) -> dict[str, Any]:
        """Return the attributes as JSON values."""
        return {"check": self.check, "message": self.message}


@dataclass(frozen=True)
class GraphAudit:
    """The verdict on one graph, and the measurements that determine it.

    Attributes
    ----------
    kind : str
        The graph type.
    verdict : {"helps", "hurts", "no evidence", "suspect"}
    message : str
        The reason for `verdict`.
    statistics : dict
        The result of `compute_graph_statistics`, and `neighbour_vote` if the random-features control ran.
    dense_values : list of dict
        The result of `find_dense_values`.
    controls : dict
        The GCN's `metric` by control experiment: "graph", "no edges", "rewired edges" and
        "random features". Empty if the controls did not run.
    gain : Estimate or None
        The paired difference "graph" minus "no edges". None if the controls did not run.
    metric : {"accuracy", "micro_f1"}
        The metric of `controls`, `gain` and the neighbor vote.
    """

    kind: str
    verdict: Verdict
    message: str
    statistics: dict[str, float]
    dense_values: list[dict[str, Any]]
    controls: dict[str, Estimate]
    gain: Estimate | None
    metric: str = "accuracy"

    def to_json(self) -> dict[str, Any]:
        """Return the attributes as JSON values."""
        return {
            "kind": self.kind,
            "verdict": self.verdict,
            "message": self.message,
            "statistics": dict(self.statistics),
            "dense_values": [dict(entry) for entry in self.dense_values],
            "controls": {control: _serialize_estimate(accuracy) for control, accuracy in self.controls.items()},
            "gain": None if self.gain is None else _serialize_estimate(self.gain),
            "metric": self.metric,
        }


@dataclass(frozen=True)
class Audit:
    """The result of an audit.

    Attributes
    ----------
    findings : list of Finding
        The failed checks, including one for each suspect graph. Empty if all checks pass.
    graphs : list of GraphAudit
    """

    findings: list[Finding]
    graphs: list[GraphAudit]

    def to_json(self) -> dict[str, Any]:
        """Return the attributes as JSON values. Estimates are rounded, so that diffs are stable."""
        return {
            "findings": [finding.to_json() for finding in self.findings],
            "graphs": [graph_audit.to_json() for graph_audit in self.graphs],
        }


def format_truncated_list(items: Iterable[str], max_count: int = 5) -> str:
    """Join the first `max_count` of `items` with commas, and append the number of omitted items."""
    all_items = list(items)
    text = ", ".join(all_items[:max_count])
    omitted_count = len(all_items) - max_count
    return f"{text} and {omitted_count:,} more" if omitted_count > 0 else text


def _serialize_estimate(estimate: Estimate) -> dict[str, float]:
    return {
        "mean": round(estimate.mean, 2),
        "low": round(estimate.low, 2),
        "high": round(estimate.high, 2),
        "p_value": round(estimate.p_value, 4),
    }
