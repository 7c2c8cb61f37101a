import base64
import hashlib
import json
import re
from dataclasses import replace
from html.parser import HTMLParser
from unittest.mock import Mock
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from synthetic_data import make_corpus

from taxograph.config.schema import Config, parse_config
from taxograph.corpus.labels import apply_labels
from taxograph.corpus.taxonomy import Taxonomy, TaxonomyNode
from taxograph.evaluation.audit.findings import Audit, Finding, GraphAudit
from taxograph.evaluation.significance import Estimate
from taxograph.feature_store import FeatureStore
from taxograph.report.contents import Contents
from taxograph.report.page import write_report
from taxograph.report.plotting.plot_type import PlotType
from taxograph.report.plotting.render import render_svg

MARKUP_TEXT = '</script><blink a="1">$x^$'
CHINESE_TEXT = "_语言模型"


class ParsedPage(HTMLParser):
    """The elements, scripts, visible text and document records of the HTML file at `path`."""

    def __init__(self, path):
        super().__init__()
        self.elements = []
        self.text_nodes = []
        self.scripts = []
        self.feed(path.read_text(encoding="utf-8"))
        self.text = " ".join(" ".join(self.text_nodes).split())
        self.documents = json.loads(self.scripts[0])

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        if self.cdata_elem == "script":
            self.scripts.append(data)
        elif self.cdata_elem != "style":
            self.text_nodes.append(data)

    def get_attribute_values(self, name):
        return [attributes[name] for _, attributes in self.elements if name in attributes]


def read_files(directory):
    return {path.relative_to(directory): path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def list_figure_names(directory):
    return {path.stem for path in directory.glob("figures/*.svg")}


@pytest.fixture(scope="module")
def contents(results_factory):
    corpus = make_corpus(45).replace({"label": {"birds": MARKUP_TEXT, "ships": CHINESE_TEXT}})
    corpus["date"] = [f"2024-0{1 + row % 4}-15" for row in range(45)]
    corpus.loc[0, ["title", "label"]] = [MARKUP_TEXT, ""]
    parent = TaxonomyNode("A\x00group")
    leaves = [TaxonomyNode(name, parent_path=parent.path) for name in (MARKUP_TEXT, CHINESE_TEXT, "stars")]
    labeled_corpus = replace(apply_labels(corpus, Config()), taxonomy=Taxonomy((parent, *leaves)))
    feature_store = FeatureStore(labeled_corpus.corpus, parse_config({"graph.remove": ["cs.CL"]}))
    estimate = Estimate(61.0, 52.0, 104.0, 0.0001)
    graph_audit = GraphAudit(
        kind="co_category",
        verdict="suspect",
        message=MARKUP_TEXT,
        statistics={"edges": 1234},
        dense_values=[{"value": MARKUP_TEXT, "documents": 30, "edge_share": 75.0}],
        controls={"no edges": estimate},
        gain=estimate,
    )
    prediction = {
        "id": "0-0",
        "label": CHINESE_TEXT,
        "confidence": 0.7,
        "label_2": "stars",
        "confidence_2": 0.2,
        "label_3": None,
        "confidence_3": np.nan,
        "similar_id": "0-3",
        "similar_title": "",
    }
    return Contents(
        labeled_corpus,
        results_factory(labeled_corpus, svm=1.0, nb=0.1),
        graphs={"co_category": feature_store.get_graph("co_category")},
        removed=["cs.CL"],
        audit=Audit([Finding("duplicates", MARKUP_TEXT)], [graph_audit]),
        filings=pd.DataFrame([prediction]),
        hidden={"co_category": np.random.default_rng(0).normal(size=(45, 4))},
        noise=pd.DataFrame({"model": "gcn@knn", "ratio": [0.2, 0.0], "accuracy": [50, 70], "accuracy_std": [4, 3]}),
        notes=[f"A note on {MARKUP_TEXT}"],
        teaching=pd.DataFrame(
            {"model": "lm", "labels": [MARKUP_TEXT, CHINESE_TEXT], "accuracy": [60, 55], "accuracy_std": [4, 3]}
        ),
    )


@pytest.fixture(scope="module")
def page_path(contents, tmp_path_factory):
    return write_report(contents, tmp_path_factory.mktemp("report"))


def test_every_figure_is_embedded_and_written_to_a_file(page_path):
    assert list_figure_names(page_path.parent) == {
        *("classes", "categories", "taxonomy", "dates", "words", "confusion", "noise", "teaching"),
        *("graph_co_category", "graph_co_category_removed", "hidden_co_category"),
    }
    embedded_svgs = {base64.b64decode(url.split(",")[1]) for url in ParsedPage(page_path).get_attribute_values("src")}
    assert embedded_svgs == {path.read_bytes() for path in page_path.parent.glob("figures/*.svg")}


def test_page_has_no_external_urls_and_its_security_policy_allows_only_its_script(page_path):
    page = ParsedPage(page_path)
    urls = page.get_attribute_values("src") + page.get_attribute_values("href")
    assert all(url.startswith(("data:", "#")) for url in urls)
    assert {url.removeprefix("#") for url in urls if url.startswith("#")} <= set(page.get_attribute_values("id"))
    (policy,) = [attributes["content"] for _, attributes in page.elements if "http-equiv" in attributes]
    assert "default-src 'none'" in policy
    assert base64.b64encode(hashlib.sha256(page.scripts[1].encode()).digest()).decode() in policy


def test_markup_is_escaped_in_the_page(page_path):
    page = ParsedPage(page_path)
    tags = [tag for tag, _ in page.elements]
    assert "blink" not in tags
    assert tags.count("script") == 2
    assert f"A note on {MARKUP_TEXT}" in page.text
    assert f"Duplicates. {MARKUP_TEXT}" in page.text
    assert page.documents[0]["title"] == MARKUP_TEXT


@pytest.mark.parametrize("name", ["classes", "taxonomy", "confusion", "graph_co_category", "hidden_co_category"])
def test_class_names_are_text_elements_in_figures(page_path, name):
    svg = ElementTree.parse(page_path.parent / "figures" / f"{name}.svg")
    text = "\n".join(element.text for element in svg.findall(".//{*}text"))
    assert MARKUP_TEXT in text
    assert CHINESE_TEXT in text


def test_page_contains_metrics_verdicts_and_predictions(page_path):
    page = ParsedPage(page_path)
    assert "svm inductive 100.0 100.0 to 100.0 best" in page.text
    assert re.search(r"nb inductive [\d.]+ [\d.]+ to [\d.]+ worse −", page.text)
    assert "co_category suspect" in page.text
    assert "no edges 61.0 52.0 to 100.0" in page.text
    assert len(page.documents) == 45
    expected = {
        "id": "0-0",
        "label": CHINESE_TEXT,
        "confidence": 0.7,
        "alternatives": [["stars", 0.2]],
        "similar": "0-3",
    }
    assert page.documents[0].items() >= expected.items()


def test_rendering_with_an_empty_cache_is_byte_identical(contents, page_path, tmp_path, monkeypatch):
    monkeypatch.setenv("TAXOGRAPH_CACHE", str(tmp_path / "cache"))
    assert read_files(write_report(contents, tmp_path / "report").parent) == read_files(page_path.parent)


def test_only_changed_figures_are_rendered_again(contents, page_path, tmp_path, monkeypatch):
    render_spy = Mock(wraps=render_svg)
    monkeypatch.setattr("taxograph.report.figures.figure_spec.render_svg", render_spy)
    write_report(replace(contents, noise=contents.noise.assign(accuracy=[51, 70])), tmp_path)
    assert [call.args[0] for call in render_spy.call_args_list] == [PlotType.NOISE_CURVES]


def test_obsolete_figures_are_deleted_and_user_files_are_retained(contents, page_path, tmp_path):
    write_report(contents, tmp_path)
    (tmp_path / "figures/noise.svg").copy(tmp_path / "figures/user_copy.svg")
    write_report(replace(contents, noise=None), tmp_path)
    assert list_figure_names(tmp_path) == (list_figure_names(page_path.parent) - {"noise"}) | {"user_copy"}


def test_report_renders_for_unlabeled_texts_without_metadata(results_factory, tmp_path):
    labeled_corpus = apply_labels(make_corpus(2)[["id", "text"]].assign(title="", label="", date="invalid"), Config())
    contents = Contents(labeled_corpus, results_factory(labeled_corpus), hidden={"knn": np.eye(2)})
    page = ParsedPage(write_report(contents, tmp_path))
    assert list_figure_names(tmp_path) == {"words"}
    assert "No scores" in page.text
    assert "Audit" not in page.text
    assert {record["title"] for record in page.documents} == set(labeled_corpus.corpus["text"])
