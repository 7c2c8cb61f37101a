"""Rendering a report, and writing its page and figure files."""

import base64
import hashlib
import re
from pathlib import Path
from typing import Any

import jinja2

from taxograph.corpus.label_matrix import NO_CLASS_CELL
from taxograph.evaluation.leaderboard import describe_metrics, format_split_sizes, select_metric_headers
from taxograph.evaluation.metrics import METRIC_TITLES
from taxograph.evaluation.significance import SIGNIFICANCE_LEVEL
from taxograph.report.contents import Contents
from taxograph.report.figures.corpus import count_class_sizes, count_leaf_classes, iter_corpus_figures, sort_by_count
from taxograph.report.figures.figure_spec import FigureSpec
from taxograph.report.figures.graphs import iter_graph_figures
from taxograph.report.figures.scores import iter_score_figures
from taxograph.report.figures.screening import iter_screening_figures
from taxograph.report.output_files import write_report_files
from taxograph.report.tables import build_class_rows, build_document_rows, build_leaderboard_rows, list_filter_classes

TEMPLATE_DIRECTORY = Path(__file__).with_name("templates")
PIXELS_PER_POINT = 4 / 3


def write_report(contents: Contents, output_directory: Path, *, back_up_conflicts: bool = False) -> Path:
    """Write a self-contained `index.html`, and each of its figures as `figures/NAME.svg`.

    Parameters
    ----------
    contents : Contents
    output_directory : Path
        Unmodified figures of an earlier report that this report lacks are deleted from it. Other files are retained.
    back_up_conflicts : bool, default False
        Whether to rename a modified or foreign file that the report would replace, instead of raising InputError.

    Returns
    -------
    Path
        The path of `index.html`.
    """
    figures_by_section = {
        "scores": list(iter_score_figures(contents)),
        "screening": list(iter_screening_figures(contents)),
        "graphs": list(iter_graph_figures(contents)),
        "corpus": list(iter_corpus_figures(contents.collection, contents.filings)),
    }
    svg_by_name = {figure.name: figure.to_svg() for figures in figures_by_section.values() for figure in figures}
    embedded_figures = {
        section: [_embed_figure(figure, svg_by_name[figure.name]) for figure in figures]
        for section, figures in figures_by_section.items()
    }
    html = _render_page(contents, embedded_figures)
    return write_report_files(html, svg_by_name, output_directory, back_up_conflicts)


def _create_environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATE_DIRECTORY),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["metric_titles"] = METRIC_TITLES
    environment.filters["format_count"] = "{:,.0f}".format
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    return environment


def _render_page(contents: Contents, embedded_figures: dict[str, list[dict[str, Any]]]) -> str:
    results = contents.results
    labeled_corpus = contents.collection
    leaderboard = build_leaderboard_rows(results) if results.splits else []
    script = (TEMPLATE_DIRECTORY / "documents.js").read_text(encoding="utf-8")
    template = _create_environment().get_template("page.html")
    return template.render(
        notes=contents.notes,
        audit=contents.audit,
        screening=contents.screening,
        rare_class=results.rare_class,
        figures=embedded_figures,
        leaderboard=leaderboard,
        split_sizes=format_split_sizes(results) if results.splits else None,
        significance_level=SIGNIFICANCE_LEVEL,
        class_rows_by_model={row["model"]: build_class_rows(results, row["model"]) for row in leaderboard},
        metric_headers=select_metric_headers(results),
        metric_notes=describe_metrics(results),
        class_count=count_leaf_classes(labeled_corpus),
        filter_classes=list_filter_classes(sort_by_count(count_class_sizes(labeled_corpus)), labeled_corpus.taxonomy),
        no_class_cell=NO_CLASS_CELL,
        labeled_count=labeled_corpus.labels.labeled_count,
        documents=build_document_rows(labeled_corpus, contents.filings, is_screening=bool(contents.screening)),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _embed_figure(figure: FigureSpec, svg: str) -> dict[str, Any]:
    """Return the template values of an `<img>` with a data URL. Inline SVG would leak ids and styles into the page."""
    width, height = re.findall(r'viewBox="0 0 ([\d.]+) ([\d.]+)"', svg)[0]
    return {
        "name": figure.name,
        "title": figure.title,
        "caption": figure.caption,
        "source": "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode(),
        "width": round(float(width) * PIXELS_PER_POINT),
        "height": round(float(height) * PIXELS_PER_POINT),
    }
