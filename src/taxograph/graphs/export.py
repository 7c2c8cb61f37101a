"""Export of a graph to DGL, PyTorch Geometric, GraphML and CSV."""

import re
import sysconfig
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
lazy import networkx as nx
lazy import torch
lazy from torch import Tensor

from taxograph.graphs.graph import Graph
from taxograph.utils.exceptions import InputError
from taxograph.utils.filesystem import write_atomically
from taxograph.utils.process import set_default_environment_variable
lazy from taxograph.corpus.table_io import write_sheet

# Limits on `Graph.edge_count`, because both formats are assembled in memory.
MAX_EDGES_BY_SUFFIX = {".csv": 30_000_000, ".graphml": 4_000_000}
# The last usable DGL wheel targets Python 3.11. On later Python versions it falls back to ctypes.
DGL_INSTALL_ARGUMENTS = "dgl==1.1.3 --python-version 3.11 --no-deps --upgrade"
INVALID_XML_PATTERN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def import_dgl() -> ModuleType:
    """Import DGL, or raise `InputError` with the installation command."""
    try:
        # Without DGLBACKEND, importing DGL writes a configuration file to the home directory.
        with set_default_environment_variable("DGLBACKEND", "pytorch"):
            import dgl
    except (ImportError, OSError) as error:
        command = f'pip install {DGL_INSTALL_ARGUMENTS} --target "{sysconfig.get_path("platlib")}"'
        raise InputError(f"DGL cannot be loaded ({error}). Run `{command}`, or keep gnn.engine=torch.") from None
    return dgl


def to_dgl(graph: Graph) -> Any:
    """Convert `graph` to a `DGLGraph` with edges in both directions, no self-loops, and `edata["weight"]`."""
    dgl = import_dgl()
    edge_index, weights = _to_edge_tensors(graph)
    dgl_graph = dgl.graph(tuple(edge_index), num_nodes=graph.node_count)
    dgl_graph.edata["weight"] = weights
    return dgl_graph


def to_pyg(graph: Graph) -> Any:
    """Convert `graph` to PyTorch Geometric's `Data` with edges in both directions, no self-loops, and `edge_weight`."""
    try:
        from torch_geometric.data import Data
    except (ImportError, AttributeError) as error:
        # PyG 2.8 raises AttributeError on import with torch 2.16, which removed `torch.jit.script`.
        raise InputError(f"PyG cannot be loaded ({error}). Run `pip install 'taxograph[pyg]'`.") from None
    edge_index, weights = _to_edge_tensors(graph)
    return Data(edge_index=edge_index, edge_weight=weights, num_nodes=graph.node_count)


def check_graph_format(path: str | Path) -> str:
    """Return the lowercase suffix of `path`, or raise `InputError` if it is not a supported graph format."""
    suffix = Path(path).suffix.lower()
    if suffix not in MAX_EDGES_BY_SUFFIX:
        raise InputError(f"A graph cannot be written as {path}. Use the suffix {' or '.join(MAX_EDGES_BY_SUFFIX)}.")
    return suffix


def write_graph(graph: Graph, corpus: pd.DataFrame, path: str | Path) -> None:
    """Write each undirected edge of a graph once.

    Parameters
    ----------
    graph : Graph
    corpus : DataFrame
        Corpus table whose rows are the document nodes of `graph`.
    path : str or Path
        Output file. Its suffix, `.csv` or `.graphml`, selects the format.
    """
    suffix = check_graph_format(path)
    _check_export_size(graph, suffix)
    edges = sp.triu(graph.to_adjacency_matrix(), format="coo")
    if suffix == ".graphml":
        _write_graphml(graph, corpus, edges, path)
    else:
        _write_csv(graph, corpus, edges, path)


def _check_export_size(graph: Graph, suffix: str) -> None:
    edge_count = graph.edge_count
    max_edge_count = MAX_EDGES_BY_SUFFIX[suffix]
    if edge_count <= max_edge_count:
        return
    hint = graph.format_size_hint()
    if edge_count <= MAX_EDGES_BY_SUFFIX[".csv"]:
        hint += " Or write .csv."
    raise InputError(
        f"The {graph.graph_type} graph has {edge_count:,} edges, and the limit for {suffix} is {max_edge_count:,}. "
        f"{hint}"
    )


def _write_csv(graph: Graph, corpus: pd.DataFrame, edges: sp.coo_array, path: str | Path) -> None:
    document_ids = set(corpus["id"])
    # A word such as "2024" can equal a document id.
    word_names = [f"word:{word}" if word in document_ids else word for word in graph.words]
    node_names = np.array([*corpus["id"], *word_names], object)
    table = pd.DataFrame({"source": node_names[edges.row], "target": node_names[edges.col], "weight": edges.data})
    write_sheet(table, path)


def _write_graphml(graph: Graph, corpus: pd.DataFrame, edges: sp.coo_array, path: str | Path) -> None:
    # Graph viewers display the attribute `label` as the node caption, so the document label is stored as `class`.
    documents = corpus[["id", "title", "label"]].set_axis(["name", "title", "class"], axis=1)
    nodes = [{"kind": "document", **row} for row in documents.to_dict("records")]
    nodes += [{"kind": "word", "name": word} for word in graph.words]
    networkx_graph = nx.Graph()
    for index, node in enumerate(nodes):
        attributes = {key: INVALID_XML_PATTERN.sub(" ", value) for key, value in node.items() if value}
        networkx_graph.add_node(index, **attributes)
    weighted_edges = zip(edges.row.tolist(), edges.col.tolist(), edges.data.tolist(), strict=True)
    networkx_graph.add_weighted_edges_from(weighted_edges)
    with write_atomically(path) as temporary_path:
        nx.write_graphml_xml(networkx_graph, temporary_path)


def _to_edge_tensors(graph: Graph) -> tuple[Tensor, Tensor]:
    """Return the source and target indices, of shape (2, edge_count), and the weights, of shape (edge_count,)."""
    edges = graph.to_adjacency_matrix().tocoo()
    edge_index = torch.tensor(np.stack([edges.col, edges.row]), dtype=torch.int64)
    return edge_index, torch.tensor(edges.data, dtype=torch.float32)
