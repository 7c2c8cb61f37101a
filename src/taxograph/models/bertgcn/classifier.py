"""BertGCN and BertGAT (Lin et al., 2021) on the word-reduced graph of Nakajima and Sasaki."""

import copy
from typing import Any

import numpy as np
import pandas as pd
import torch

from taxograph.feature_store import FeatureStore
from taxograph.graphs.graph import Graph
from taxograph.graphs.registry import add_query_nodes
from taxograph.models.base import SelectedHyperparameters
from taxograph.models.bertgcn.memory_bank import MEMORY_BANK_CLASSES, build_node_features
from taxograph.models.bertgcn.training import JointTrainingModule, interpolate_predictions
from taxograph.models.gnn.adjacency_operator import NormalizedAdjacency
from taxograph.models.gnn.network import GnnArchitecture, TwoLayerGnn
from taxograph.models.lm.checkpoints import Checkpoint, compute_code_digest
from taxograph.models.lm.classifier import LmClassifier
from taxograph.models.lm.training import train_module
from taxograph.models.torch_utils import fork_torch_rng, initialize_output_bias, to_numpy
from taxograph.models.training_data import TrainingData

GRAPH_TYPE = "word_doc_sim"


class BertGcnClassifier(LmClassifier):
    """An interpolation of the predictions of a fine-tuned encoder and of a GNN over the encoder's embeddings.

    Training has three phases: the encoder only, exactly as in `LmClassifier`; the GNN only; and both jointly.

    Parameters
    ----------
    name : str, default "bertgcn"
        `bertgcn` or `bertgat`. An optional suffix `@MODEL` overrides `lm.model`.
    params, taxonomy, seed
        See `BaseDocumentClassifier`. The section `lm` of `params` configures the first phase, and the section
        `bertgcn` the other two.

    Attributes
    ----------
    network_ : SequenceClassifier
    gnn_ : TwoLayerGnn
        The trained GNN, on the CPU.
    graph_ : Graph
        The word-document graph without its word-word edges.
    document_embeddings_ : ndarray of shape (document_count, embedding_size)
    gcn_weight_ : float
        Weight of the GNN's probabilities in the interpolation.
    best_params_ : dict
        The selected epoch counts of the three phases (`epochs`, `warm_epochs` and `joint_epochs`), and
        `gnn_refit_epochs`, the number of GNN-only epochs after each joint epoch.
    """

    family = "bertgcn"
    default_name = "bertgcn"
    is_transductive = True

    gnn_: TwoLayerGnn
    graph_: Graph
    document_embeddings_: np.ndarray
    gcn_weight_: float

    def precompute_features(self, feature_store: FeatureStore) -> None:
        """Cache the word-document graph in `feature_store`."""
        feature_store.get_graph(GRAPH_TYPE)

    def _fit_once(self, data: TrainingData, hyperparameters: SelectedHyperparameters | None) -> SelectedHyperparameters:
        config = self.config.bertgcn
        graph = data.feature_store.get_graph(GRAPH_TYPE)
        max_warm_epochs = hyperparameters["warm_epochs"] if hyperparameters else config.warm_epochs
        max_joint_epochs = hyperparameters["joint_epochs"] if hyperparameters else config.epochs
        scheduled_refit_epochs = hyperparameters["gnn_refit_epochs"] if hyperparameters else []

        fine_tuning = self._fine_tune_encoder(data, hyperparameters)

        device = self.network_.device
        layer_type = self.spec.architecture.removeprefix("bert")
        embedding_size = self.network_.head.in_features
        architecture = GnnArchitecture(layer_type, embedding_size, config.hidden, data.class_count, config.dropout)
        with fork_torch_rng(self.seed, device):
            gnn = TwoLayerGnn(architecture).to(device)
            initialize_output_bias(gnn.output_layer.bias, data)
            memory_bank = MEMORY_BANK_CLASSES[layer_type](graph, device)
            module = JointTrainingModule(fine_tuning.module, gnn, memory_bank, data, config, scheduled_refit_epochs)
            warm_epochs = module.train_gnn_only(max_warm_epochs)

        adjacency = graph.group_adjacency
        checkpoint = Checkpoint(
            fine_tuning.checkpoint_key,
            compute_code_digest("gnn", "bertgcn"),
            architecture.to_state(),
            config.model_dump(),
            [fine_tuning.epoch_count, warm_epochs, max_joint_epochs, scheduled_refit_epochs],
            [adjacency.indptr, adjacency.indices, adjacency.data],
            [module.documents, data.train_indices, data.validation_indices],
        )
        early_stopping = train_module(
            module, data, checkpoint, max_epochs=max_joint_epochs, patience=config.patience, seed=self.seed
        )

        self.history_ = self.history_ + early_stopping.history
        self.transductive_logits_ = to_numpy(module.compute_logits(np.arange(graph.document_count)))
        self.gnn_ = TwoLayerGnn.from_state(gnn.to_state())
        self.graph_ = memory_bank.graph
        self.document_embeddings_ = to_numpy(memory_bank.embeddings)
        self.gcn_weight_ = config.gcn_weight
        return {
            "epochs": fine_tuning.epoch_count,
            "warm_epochs": warm_epochs,
            "joint_epochs": early_stopping.best_epoch if early_stopping.history else max_joint_epochs,
            "gnn_refit_epochs": module.gnn_refit_epochs,
        }

    @torch.no_grad()
    def _compute_inductive_logits(self, corpus: pd.DataFrame) -> np.ndarray:
        device = self.network_.device
        query_embeddings = self._embed_corpus(corpus)
        node_features = build_node_features(torch.tensor(self.document_embeddings_, device=device), self.graph_)
        adjacency = NormalizedAdjacency(add_query_nodes(self.graph_, corpus), device, symmetric=False)
        gnn = copy.deepcopy(self.gnn_).to(device)
        node_logits = gnn(adjacency, torch.cat([node_features, query_embeddings]))
        gnn_logits = node_logits[self.graph_.node_count :]
        encoder_logits = self.network_.head(query_embeddings)
        return to_numpy(interpolate_predictions(gnn_logits, encoder_logits, self.gcn_weight_, self.is_multi_label_))

    def _export_state(self) -> dict[str, Any]:
        return super()._export_state() | {
            "graph": self.graph_.to_state(),
            "document_embeddings": self.document_embeddings_,
            "gnn": self.gnn_.to_state(),
            "gcn_weight": self.gcn_weight_,
        }

    def _import_state(self, state: dict[str, Any]) -> None:
        super()._import_state(state)
        self.graph_ = Graph.from_state(state["graph"])
        self.document_embeddings_ = state["document_embeddings"]
        self.gnn_ = TwoLayerGnn.from_state(state["gnn"])
        self.gcn_weight_ = state["gcn_weight"]
