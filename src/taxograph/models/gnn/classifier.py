"""The GNN classifiers, named `ARCHITECTURE@GRAPH`."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch

from taxograph.feature_store import FeatureStore
from taxograph.features.baseline_features import BaselineVectorizer
from taxograph.graphs.graph import Graph
from taxograph.graphs.registry import WORD_GRAPH_TYPES, add_query_nodes
from taxograph.models.base import BaseDocumentClassifier, SelectedHyperparameters
from taxograph.models.gnn.adjacency_operator import NormalizedAdjacency
from taxograph.models.gnn.dgl_backend import DglGnn
from taxograph.models.gnn.layers import IdentityFeatures, NodeFeatures
from taxograph.models.gnn.network import GnnArchitecture, TwoLayerGnn
from taxograph.models.gnn.sparse_ops import DeviceMatrix
from taxograph.models.gnn.training import train_gnn
from taxograph.models.torch_utils import fork_torch_rng, initialize_output_bias, to_numpy
from taxograph.models.training_data import TrainingData
from taxograph.utils.parallel import ResourceRequirements
from taxograph.utils.torch_device import select_device


class GnnClassifier(BaseDocumentClassifier):
    """A two-layer graph neural network over a graph of the documents.

    On a word-document graph the node features are one-hot, as in TextGCN. On other graphs they are the
    baseline TF-IDF features. A new document is appended as a node with incoming edges only.

    Parameters
    ----------
    name : str, default "gcn@word_doc"
        The architecture (gcn, sage, gin, tagcn, gat or sgc) and the graph type.
    params, taxonomy, seed
        See `BaseDocumentClassifier`. The section `gnn` of `params` configures the network and its training.

    Attributes
    ----------
    graph_ : Graph
    network_ : TwoLayerGnn
        The trained network, on the CPU.
    feature_matrix_ : csr_array of shape (document_count, feature_count) or None
        Input features of the fitted documents. None on a word-document graph.
    vectorizer_ : BaselineVectorizer or None
        Maps new documents to the columns of `feature_matrix_`.
    """

    family = "gnn"
    default_name = "gcn@word_doc"
    is_transductive = True
    supports_multi_label = True

    graph_: Graph
    network_: TwoLayerGnn
    feature_matrix_: sp.csr_array | None
    vectorizer_: BaselineVectorizer | None

    def precompute_features(self, feature_store: FeatureStore) -> None:
        """Cache the graph in `feature_store`, and the baseline features if the nodes use them."""
        if feature_store.get_graph(self.spec.variant).graph_type not in WORD_GRAPH_TYPES:
            feature_store.get_baseline_features()

    def estimate_resources(self, feature_store: FeatureStore) -> ResourceRequirements:
        """Estimate the resources of one fit on `feature_store`."""
        return replace(super().estimate_resources(feature_store), uses_torch=True)

    @torch.no_grad()
    def hidden_layer(self) -> np.ndarray:
        """Return the hidden representations of the fitted documents, in the order of `content_hashes_`.

        Returns
        -------
        ndarray of shape (document_count, hidden_size)
            SGC has no hidden layer, so its logits are returned, of shape (document_count, class_count).
        """
        device = select_device()
        features: NodeFeatures = IdentityFeatures(self.graph_.node_count)
        if self.feature_matrix_ is not None:
            features = DeviceMatrix(self.feature_matrix_, device)
        hidden = self._copy_network(device).compute_hidden(NormalizedAdjacency(self.graph_, device), features)
        return to_numpy(hidden[: self.graph_.document_count])

    def _fit_once(self, data: TrainingData, hyperparameters: SelectedHyperparameters | None) -> SelectedHyperparameters:
        config = self.config.gnn
        feature_store = data.feature_store
        graph_type = self.spec.variant
        # The DGL wheels on PyPI have no CUDA support.
        device = torch.device("cpu") if config.engine == "dgl" else select_device()
        graph = feature_store.get_graph(graph_type)
        adjacency = feature_store.get_or_compute(
            ("normalized_adjacency", graph_type, device), lambda: NormalizedAdjacency(graph, device)
        )
        self.graph_ = graph

        features: NodeFeatures
        if graph_type in WORD_GRAPH_TYPES:
            self.feature_matrix_ = None
            self.vectorizer_ = None
            features = IdentityFeatures(graph.node_count)
            input_size = graph.node_count
            learning_rate = config.word_graph_lr
        else:
            baseline = feature_store.get_baseline_features()
            self.feature_matrix_ = baseline.matrix
            self.vectorizer_ = baseline.vectorizer
            features = feature_store.get_or_compute(
                ("device_features", device), lambda: DeviceMatrix(baseline.matrix, device)
            )
            input_size = baseline.matrix.shape[1]
            learning_rate = config.lr

        architecture = GnnArchitecture(
            self.spec.architecture, input_size, config.hidden, data.class_count, config.dropout
        )
        max_epochs = hyperparameters["epochs"] if hyperparameters else config.epochs
        with fork_torch_rng(self.seed, device):
            network = DglGnn(architecture, graph) if config.engine == "dgl" else TwoLayerGnn(architecture).to(device)
            initialize_output_bias(network.output_layer.bias, data)
            early_stopping = train_gnn(
                network,
                adjacency,
                features,
                data,
                learning_rate=learning_rate,
                max_epochs=max_epochs,
                patience=config.patience,
            )
        with torch.no_grad():
            self.transductive_logits_ = to_numpy(network(adjacency, features)[: graph.document_count])
        # The copy holds no gradients, no GPU memory and no DGL objects.
        self.network_ = TwoLayerGnn.from_state(network.to_state())
        if early_stopping.history:
            self.history_ = early_stopping.history
        return {"epochs": early_stopping.best_epoch or max_epochs}

    @torch.no_grad()
    def _compute_inductive_logits(self, corpus: pd.DataFrame) -> np.ndarray:
        device = select_device()
        graph = add_query_nodes(self.graph_, corpus)
        features: NodeFeatures = IdentityFeatures(graph.node_count)
        if self.feature_matrix_ is not None:
            assert self.vectorizer_ is not None, "The fitted features have no vectorizer for new documents."
            matrix = sp.vstack([self.feature_matrix_, self.vectorizer_.transform(corpus)], format="csr")
            features = DeviceMatrix(matrix, device)
        logits = self._copy_network(device)(NormalizedAdjacency(graph, device, symmetric=False), features)
        return to_numpy(logits[-len(corpus) :])

    def _export_state(self) -> dict[str, Any]:
        return {
            "graph": self.graph_.to_state(),
            "network": self.network_.to_state(),
            "feature_matrix": self.feature_matrix_,
            "vectorizer": None if self.vectorizer_ is None else self.vectorizer_.to_state(),
        }

    def _import_state(self, state: dict[str, Any]) -> None:
        self.graph_ = Graph.from_state(state["graph"])
        self.network_ = TwoLayerGnn.from_state(state["network"])
        self.feature_matrix_ = state["feature_matrix"]
        self.vectorizer_ = None if state["vectorizer"] is None else BaselineVectorizer.from_state(state["vectorizer"])

    def _copy_network(self, device: torch.device) -> TwoLayerGnn:
        return copy.deepcopy(self.network_).to(device)
