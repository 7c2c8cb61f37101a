"""The graph type shared by all builders and models."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from taxograph.utils.exceptions import InputError

MAX_EXPLICIT_EDGES = 200_000_000
WORD_GRAPH_SIZE_HINT = "Lower graph.max_words or graph.window."
KNN_GRAPH_SIZE_HINT = "Lower graph.neighbours."


@dataclass(frozen=True)
class Graph:
    """A weighted graph without self-loops. Its first nodes are the documents, in corpus order.

    Attributes
    ----------
    graph_type : str
        Name of the builder, such as `word_doc`.
    document_count : int
        Number of document nodes.
    group_adjacency : csr_array of shape (group_count, group_count)
        Edge weights between groups. If `groups` is None, this is the adjacency matrix of the nodes.
    groups : ndarray of shape (node_count,) or None
        Group index of each node. Distinct nodes i and j have the edge weight
        `group_adjacency[groups[i], groups[j]]`, so a clique takes one entry instead of a quadratic number.
    words : list of str
        Names of the word nodes, which follow the document nodes.
    statistics : dict of str to int
        Counts that the builder reports.
    builder_state : dict
        Serializable state with which the builder computes the edges of new documents.
    dropped_degree : ndarray of shape (node_count,) or None
        Total weight of each node's removed edges, which `compute_degrees` still includes.
    """

    graph_type: str
    document_count: int
    group_adjacency: sp.csr_array
    groups: np.ndarray | None = None
    words: list[str] = field(default_factory=list)
    statistics: dict[str, int] = field(default_factory=dict)
    builder_state: dict[str, Any] = field(default_factory=dict)
    dropped_degree: np.ndarray | None = None

    @property
    def node_count(self) -> int:
        """Number of document and word nodes."""
        return int(self.group_adjacency.shape[0]) if self.groups is None else len(self.groups)

    @property
    def edge_count(self) -> int:
        """Number of directed edges: an undirected edge counts twice."""
        neighbor_counts = self.to_unweighted().propagate(np.ones((self.node_count, 1)))
        return round(neighbor_counts.sum())

    def propagate(self, values: Any) -> Any:
        """Multiply the adjacency matrix by `values`, a dense or sparse matrix of shape (node_count, width)."""
        if self.groups is None:
            return self.group_adjacency @ values
        membership = self.to_membership_matrix()
        group_messages = self.group_adjacency @ (membership.T @ values)
        self_loops = sp.diags_array(self.get_group_self_loops())
        return membership @ group_messages - self_loops @ values

    def to_membership_matrix(self) -> sp.csr_array:
        """Return the one-hot encoding of `groups`, of shape (node_count, group_count)."""
        data = np.ones(self.node_count, np.float32)
        indptr = np.arange(self.node_count + 1, dtype=np.int32)
        return sp.csr_array((data, self.groups, indptr), shape=(self.node_count, self.group_adjacency.shape[0]))

    def get_group_self_loops(self) -> np.ndarray:
        """Return the self-loop weight of each node's group, of shape (node_count,). `propagate` subtracts it."""
        return self.group_adjacency.diagonal()[self.groups]

    def compute_degrees(self) -> np.ndarray:
        """Return the weighted degrees, including `dropped_degree`, of shape (node_count,)."""
        degrees = self.propagate(np.ones((self.node_count, 1)))[:, 0]
        return degrees if self.dropped_degree is None else degrees + self.dropped_degree

    def to_unweighted(self) -> Graph:
        """Return a copy in which every edge has weight 1."""
        return replace(self, group_adjacency=self.group_adjacency.sign())

    def to_adjacency_matrix(self) -> sp.csr_array:
        """Materialize the adjacency matrix, of shape (node_count, node_count).

        Raises
        ------
        InputError
            If expanding `groups` would produce more than `MAX_EXPLICIT_EDGES` edges.
        """
        if self.groups is None:
            return self.group_adjacency
        check_edge_count(self.edge_count, f"The {self.graph_type} graph", self.format_size_hint())
        identity = sp.eye_array(self.node_count, dtype=np.float32, format="csr")
        adjacency = self.propagate(identity).tocsr()
        adjacency.eliminate_zeros()
        adjacency.sort_indices()
        return adjacency

    def format_size_hint(self) -> str:
        """Return the sentence of an error message that explains how to reduce `edge_count`."""
        if "frequent_values" in self.builder_state:
            return format_frequent_values_hint(self.builder_state["frequent_values"])
        return WORD_GRAPH_SIZE_HINT if self.words else KNN_GRAPH_SIZE_HINT

    def append_sink_nodes(self, incoming: sp.csr_array) -> Graph:
        """Return a copy with additional nodes that have incoming edges only, and so affect no existing node.

        Parameters
        ----------
        incoming : csr_array of shape (new_node_count, group_count)
            Weights of the edges from the existing groups to each new node.
        """
        group_count = self.group_adjacency.shape[0]
        new_node_count = incoming.shape[0]
        total_count = group_count + new_node_count
        group_adjacency = sp.vstack([self.group_adjacency, incoming], format="csr")
        group_adjacency.resize((total_count, total_count))
        groups = self.groups
        if groups is not None:
            groups = np.append(groups, np.arange(group_count, total_count, dtype=np.int32))
        dropped_degree = self.dropped_degree
        if dropped_degree is not None:
            dropped_degree = np.append(dropped_degree, np.zeros(new_node_count))
        return replace(self, group_adjacency=group_adjacency, groups=groups, dropped_degree=dropped_degree)

    def to_state(self) -> dict[str, Any]:
        """Return the serializable state."""
        return {
            "graph_type": self.graph_type,
            "document_count": self.document_count,
            "group_adjacency": self.group_adjacency,
            "groups": self.groups,
            "words": self.words,
            "statistics": self.statistics,
            "builder_state": self.builder_state,
            "dropped_degree": self.dropped_degree,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Restore a graph from the result of `to_state`."""
        return cls(
            graph_type=state["graph_type"],
            document_count=state["document_count"],
            group_adjacency=state["group_adjacency"],
            groups=state["groups"],
            words=state["words"],
            statistics=state["statistics"],
            builder_state=state["builder_state"],
            dropped_degree=state["dropped_degree"],
        )


def check_edge_count(edge_count: float, description: str, hint: str, limit: int | None = None) -> None:
    """Raise `InputError` if `edge_count` exceeds `limit`. Call this before allocating the edges.

    Parameters
    ----------
    edge_count : float
        Exact or estimated number of directed edges.
    description : str
        Subject of the error message, such as "The knn graph".
    hint : str
        Sentence that explains how to reduce `edge_count`.
    limit : int, default `MAX_EXPLICIT_EDGES`
        Maximum number of directed edges.
    """
    limit = limit or MAX_EXPLICIT_EDGES
    if edge_count > limit:
        raise InputError(f"{description} needs about {edge_count:,.0f} edges, and the limit is {limit:,}. {hint}")


def format_frequent_values_hint(frequent_values: list[str]) -> str:
    """Return the size hint of a co-occurrence graph in which `frequent_values` produce the most edges."""
    return (
        f"Its most frequent values are {', '.join(frequent_values)}: "
        "remove some from the data, or list categories in graph.remove."
    )
