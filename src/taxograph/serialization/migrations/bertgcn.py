"""Migration of the BertGCN and BertGAT state from format 3 to format 4."""

from typing import Any

from taxograph.serialization.migrations import lm
from taxograph.serialization.migrations.features import migrate_graph
from taxograph.serialization.migrations.gnn import migrate_network

HYPERPARAMETER_RENAMES = {"catch_up_epochs": "gnn_refit_epochs"}


def migrate_model_state(old_state: dict[str, Any]) -> dict[str, Any]:
    """Convert the format 3 state of a `BertGcnClassifier`."""
    return lm.migrate_model_state(old_state) | {
        "graph": migrate_graph(old_state["graph"]),
        "document_embeddings": old_state["vectors"],
        "gnn": migrate_network(old_state["shape"], old_state["weights"]),
        "gcn_weight": old_state["lambda"],
    }


def migrate_best_params(old_hyperparameters: dict[str, Any]) -> dict[str, Any]:
    """Rename the keys of the hyperparameters that validation selected."""
    return {HYPERPARAMETER_RENAMES.get(name, name): value for name, value in old_hyperparameters.items()}
