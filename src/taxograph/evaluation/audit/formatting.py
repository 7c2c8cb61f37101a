"""The plain-text format of an audit."""

import textwrap

from taxograph.evaluation.audit.findings import Audit, GraphAudit

LINE_WIDTH = 110


def format_audit(audit: Audit) -> str:
    """Format `audit` as its findings, followed by one section per graph."""
    finding_paragraphs = [_wrap_paragraph(f"{finding.check}: {finding.message}") for finding in audit.findings]
    heading = f"Alarms: {len(audit.findings)}" if audit.findings else "No alarms."
    findings_section = "\n".join([heading, *finding_paragraphs])
    return "\n\n".join([findings_section, *map(_format_graph_audit, audit.graphs)])


def _format_graph_audit(graph_audit: GraphAudit) -> str:
    statistics = graph_audit.statistics
    rows = {
        "edges": f"{statistics['edges']:,}",
        "isolated": f"{statistics['isolated']:,} of {statistics['documents']:,} documents",
    }
    if "same_class" in statistics:
        rows["same class"] = f"{statistics['same_class']:.1f}% (chance {statistics['chance']:.1f}%)"
    if graph_audit.dense_values:
        edge_percentages = [f"{entry['value']!r} {entry['edge_share']:.0f}%" for entry in graph_audit.dense_values]
        rows["most edges from"] = ", ".join(edge_percentages)
    for control, accuracy in graph_audit.controls.items():
        rows[f"GCN, {control}"] = f"{accuracy.mean:.1f}% ({max(accuracy.low, 0):.1f} to {min(accuracy.high, 100):.1f})"
    if "neighbour_vote" in statistics:
        rows["neighbour vote"] = f"{statistics['neighbour_vote']:.1f}%"
    lines = [f"    {name:<22}{value}" for name, value in rows.items()]
    message = "See its alarm above." if graph_audit.verdict == "suspect" else graph_audit.message
    return "\n".join([f"{graph_audit.kind}: {graph_audit.verdict}", _wrap_paragraph(message), *lines])


def _wrap_paragraph(text: str) -> str:
    return textwrap.fill(text, LINE_WIDTH, initial_indent="  ", subsequent_indent="    ", break_on_hyphens=False)
