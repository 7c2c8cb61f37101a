"""BertGCN's memory bank of document embeddings, and the GNN logits of one mini-batch computed from it."""

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from taxograph.graphs.builders.word_document import drop_word_word_edges
from taxograph.graphs.graph import Graph
from taxograph.models.gnn.adjacency_operator import NormalizedAdjacency
from taxograph.models.gnn.attention import AttentionEdges
from taxograph.models.gnn.layers import GatLayer
from taxograph.models.gnn.network import TwoLayerGnn


def build_node_features(document_embeddings: Tensor, graph: Graph) -> Tensor:
    """Append a zero row for each word node of `graph`, which gives shape (node_count, embedding_size)."""
    word_count = graph.node_count - len(document_embeddings)
    return torch.nn.functional.pad(document_embeddings, (0, 0, 0, word_count))


class MemoryBank:
    """The latest embedding of every document.

    Batch logits are computed without word-word edges and only on the neighborhood of the batch.
    They equal the logits of a forward pass on the full graph.

    Parameters
    ----------
    graph : Graph
        A word-document graph.
    device : torch.device

    Attributes
    ----------
    graph : Graph
        The graph without its word-word edges.
    adjacency : NormalizedAdjacency
    embeddings : Tensor of shape (document_count, embedding_size)
        Available after `set_embeddings`.
    """

    def __init__(self, graph: Graph, device: torch.device) -> None:
        self.graph = drop_word_word_edges(graph)
        self.adjacency = NormalizedAdjacency(self.graph, device)

    def set_embeddings(self, embeddings: Tensor) -> None:
        """Replace all stored embeddings. `compute_batch_logits` modifies `embeddings` in place."""
        self.embeddings = embeddings

    def compute_batch_logits(self, gnn: TwoLayerGnn, batch_indices: np.ndarray, batch_embeddings: Tensor) -> Tensor:
        """Store the embeddings of a batch, and compute its GNN logits with dropout and gradients.

        Parameters
        ----------
        gnn : TwoLayerGnn
        batch_indices : ndarray of shape (batch_size,)
            Document indices, without repetitions.
        batch_embeddings : Tensor of shape (batch_size, embedding_size)

        Returns
        -------
        Tensor of shape (batch_size, class_count)
        """
        raise NotImplementedError


class GcnMemoryBank(MemoryBank):
    """The memory bank for GCN layers. It caches `S X`, the product of the normalized adjacency and the node features.

    New batch embeddings change `S X` only in the rows of the batch's neighbors, and the second layer reads only
    those rows.
    """

    def __init__(self, graph: Graph, device: torch.device) -> None:
        super().__init__(graph, device)
        self._adjacency_matrix = self.adjacency.to_csr()

    def set_embeddings(self, embeddings: Tensor) -> None:
        super().set_embeddings(embeddings)
        self._propagated = self.adjacency.propagate_features(build_node_features(embeddings, self.graph))

    def compute_batch_logits(self, gnn: TwoLayerGnn, batch_indices: np.ndarray, batch_embeddings: Tensor) -> Tensor:
        assert gnn.second_layer is not None
        batch_rows = self._adjacency_matrix[batch_indices]
        neighbor_indices = np.unique(batch_rows.indices)
        edge_weights = torch.tensor(batch_rows[:, neighbor_indices].toarray(), device=batch_embeddings.device)
        neighbors = torch.tensor(neighbor_indices)
        batch = torch.tensor(batch_indices)
        propagated = self._propagated[neighbors] + edge_weights.T @ (batch_embeddings - self.embeddings[batch])
        self._propagated[neighbors] = propagated.detach()
        self.embeddings[batch] = batch_embeddings.detach()
        hidden = gnn.apply_dropout((propagated @ gnn.first_layer.weight + gnn.first_layer.bias).relu())
        return edge_weights @ hidden @ gnn.second_layer.weight + gnn.second_layer.bias


class GatMemoryBank(MemoryBank):
    """The memory bank for GAT layers.

    In the first layer every word node has zero features, so all word neighbors of a node get the same attention
    weight. Their edges are merged into one edge from a single zero node, with their count as its multiplicity.
    """

    def __init__(self, graph: Graph, device: torch.device) -> None:
        super().__init__(graph.to_unweighted(), device)
        self._edges = self.adjacency.attention_edges.multiplicities
        document_edges = self._edges[:, : graph.document_count]
        word_edge_counts = self._edges[:, graph.document_count :].sum(axis=1)[:, None]
        self._first_layer_edges = sp.hstack([document_edges, sp.csr_array(word_edge_counts)], format="csr")

    def compute_batch_logits(self, gnn: TwoLayerGnn, batch_indices: np.ndarray, batch_embeddings: Tensor) -> Tensor:
        first_layer = gnn.first_layer
        second_layer = gnn.second_layer
        assert isinstance(first_layer, GatLayer) and isinstance(second_layer, GatLayer)
        device = batch_embeddings.device
        batch_rows = self._edges[batch_indices]
        neighbor_indices = np.unique(batch_rows.indices)
        self.embeddings[batch_indices] = batch_embeddings.detach()

        # The appended zero row represents every word node.
        word_row_index = len(self.embeddings)
        sources = torch.nn.functional.pad(self.embeddings @ first_layer.weight, (0, 0, 0, 1))
        sources[batch_indices] = batch_embeddings @ first_layer.weight
        target_indices = np.minimum(neighbor_indices, word_row_index)
        neighbor_edges = AttentionEdges(self._first_layer_edges[neighbor_indices], device)
        hidden = first_layer.apply_attention(neighbor_edges, sources, sources[target_indices]) + first_layer.bias

        projected = gnn.apply_dropout(hidden.relu()) @ second_layer.weight
        batch_positions = np.searchsorted(neighbor_indices, batch_indices)
        batch_edges = AttentionEdges(batch_rows[:, neighbor_indices], device)
        return second_layer.apply_attention(batch_edges, projected, projected[batch_positions]) + second_layer.bias


MEMORY_BANK_CLASSES: dict[str, type[MemoryBank]] = {"gcn": GcnMemoryBank, "gat": GatMemoryBank}
