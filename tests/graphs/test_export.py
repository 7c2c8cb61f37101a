"""Export of graphs to other libraries and to files."""

import importlib.util
import itertools
import json
import sys

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
from click.testing import CliRunner
from dense_reference import make_graph_case
from synthetic_data import make_corpus

from taxograph.cli.main import main
from taxograph.graphs import export
from taxograph.graphs.graph import Graph
from taxograph.utils.exceptions import InputError

CORPUS = pd.DataFrame({"id": ["2024", "b"], "title": ['<b>"Ünï" & 中\x0c', ""], "label": ["birds", ""]})
ADJACENCY = np.array([[0, 0, 0.5, 2], [0, 0, 0, 0], [0.5, 0, 0, 1.25], [2, 0, 1.25, 0]], np.float32)
WORD_GRAPH = Graph("word_doc", 2, sp.csr_array(ADJACENCY), words=["wing", "2024"])
GRAPH_CASES = ["weighted", "factored", "edgeless"]


def assert_edges_match_adjacency(edge_index, weights, node_count, adjacency):
    coordinates = [indices.numpy() for indices in edge_index]
    actual = sp.coo_array((weights.numpy(), coordinates), shape=(node_count, node_count))
    assert len(weights) == np.count_nonzero(adjacency)
    np.testing.assert_array_equal(actual.toarray(), adjacency)


@pytest.mark.skipif(not importlib.util.find_spec("dgl"), reason="dgl is not installed")
@pytest.mark.parametrize("case", GRAPH_CASES)
def test_dgl_graph_has_the_same_adjacency(case):
    graph, adjacency = make_graph_case(case)
    exported = export.to_dgl(graph)
    assert_edges_match_adjacency(exported.edges(), exported.edata["weight"], exported.num_nodes(), adjacency)


@pytest.mark.skipif(not importlib.util.find_spec("torch_geometric"), reason="torch_geometric is not installed")
@pytest.mark.skipif(
    not hasattr(torch.jit, "script"),
    reason=f"importing torch_geometric requires torch.jit.script, which torch {torch.__version__} lacks",
)
@pytest.mark.parametrize("case", GRAPH_CASES)
def test_pyg_data_has_the_same_adjacency(case):
    graph, adjacency = make_graph_case(case)
    exported = export.to_pyg(graph)
    assert_edges_match_adjacency(exported.edge_index, exported.edge_weight, exported.num_nodes, adjacency)


@pytest.mark.parametrize("case", GRAPH_CASES)
def test_edge_tensors_have_the_same_adjacency(case):
    graph, adjacency = make_graph_case(case)
    edge_index, weights = export._to_edge_tensors(graph)
    assert_edges_match_adjacency(edge_index, weights, graph.node_count, adjacency)


def test_missing_pyg_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch_geometric.data", None)
    with pytest.raises(InputError, match=r"taxograph\[pyg\]"):
        export.to_pyg(WORD_GRAPH)


@pytest.mark.skipif(hasattr(torch.jit, "script"), reason="torch_geometric is compatible with this torch version")
def test_incompatible_pyg_error_names_the_extra():
    with pytest.raises(InputError, match=r"taxograph\[pyg\]"):
        export.to_pyg(WORD_GRAPH)


def test_graphml_preserves_isolated_nodes_and_special_characters(tmp_path):
    export.write_graph(WORD_GRAPH, CORPUS, tmp_path / "graph.graphml")
    actual = nx.read_graphml(tmp_path / "graph.graphml")
    np.testing.assert_array_equal(nx.to_numpy_array(actual), ADJACENCY)
    assert actual.nodes["0"] == {"kind": "document", "name": "2024", "title": '<b>"Ünï" & 中 ', "class": "birds"}
    assert actual.nodes["3"] == {"kind": "word", "name": "2024"}


def test_csv_prefixes_a_word_that_equals_a_document_id(tmp_path):
    export.write_graph(WORD_GRAPH, CORPUS, tmp_path / "edges.csv")
    lines = (tmp_path / "edges.csv").read_text(encoding="utf-8-sig").splitlines()
    assert lines == ["source,target,weight", "2024,wing,0.5", "2024,word:2024,2.0", "wing,word:2024,1.25"]


def test_graph_above_the_edge_limit_is_rejected(tmp_path, monkeypatch):
    monkeypatch.setitem(export.MAX_EDGES_BY_SUFFIX, ".graphml", 5)
    with pytest.raises(InputError, match=r"has 6 edges.*Or write \.csv"):
        export.write_graph(WORD_GRAPH, CORPUS, tmp_path / "graph.graphml")


@pytest.fixture
def data_path(tmp_path):
    corpus = make_corpus(20).drop(columns="categories")
    corpus["authors"] = corpus["authors"].str.join("; ")
    corpus.to_csv(tmp_path / "data.csv", index=False)
    return tmp_path / "data.csv"


def run_graph_command(data_path, output_path):
    return CliRunner().invoke(main, ["graph", str(data_path), "--kind", "co_author", "--json", "-o", str(output_path)])


def test_command_writes_the_pairs_with_a_common_author(data_path, tmp_path):
    pairs = itertools.combinations(make_corpus(20).itertuples(), 2)
    expected = [sorted([left.id, right.id]) for left, right in pairs if set(left.authors) & set(right.authors)]
    result = run_graph_command(data_path, tmp_path / "edges.csv")
    assert json.loads(result.stdout)["edges"] == 2 * len(expected)
    endpoints = pd.read_csv(tmp_path / "edges.csv")[["source", "target"]].to_numpy()
    assert sorted(map(sorted, endpoints)) == sorted(expected)


@pytest.mark.parametrize(
    ("output_name", "message"), [("graph.png", ".csv or .graphml"), ("data.csv", "would be overwritten")]
)
def test_command_rejects_an_invalid_output_path(data_path, output_name, message):
    original_bytes = data_path.read_bytes()
    result = run_graph_command(data_path, data_path.parent / output_name)
    assert result.exit_code == 1
    assert message in result.stderr
    assert data_path.read_bytes() == original_bytes
