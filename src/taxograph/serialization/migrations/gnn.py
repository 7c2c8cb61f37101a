"""Migration of the GNN classifiers' state from format 3 to format 4."""

from typing import Any

from taxograph.serialization.migrations.features import migrate_baseline_vectorizer, migrate_graph

LAYER_RENAMES = {"first": "first_layer", "second": "second_layer"}
PARAMETER_RENAMES = {"sending": "attention_source", "receiving": "attention_target"}


def migrate_model_state(old_state: dict[str, Any]) -> dict[str, Any]:
    """Convert the format 3 state of a `GnnClassifier`. On a word-document graph, it has no feature matrix."""
    vocabularies = old_state.get("vocabularies")
    return {
        "graph": migrate_graph(old_state["graph"]),
        "network": migrate_network(old_state["shape"], old_state["weights"]),
        "feature_matrix": old_state.get("matrix"),
        "vectorizer": migrate_baseline_vectorizer(vocabularies) if vocabularies else None,
    }


def migrate_network(constructor_arguments: list[Any], old_parameters: dict[str, Any]) -> dict[str, Any]:
    """Build the state of a `TwoLayerGnn` from the format 3 entries `shape` and `weights`."""
    layer_type, input_size, hidden_size, class_count, dropout = constructor_arguments
    return {
        "architecture": {
            "layer_type": layer_type,
            "input_size": input_size,
            "hidden_size": hidden_size,
            "class_count": class_count,
            "dropout": dropout,
            "gat_head_count": 8,
            "gat_negative_slope": 0.2,
            "sgc_hop_count": 2,
            "tagcn_hop_count": 3,
        },
        "parameters": {_rename_parameter(name): array for name, array in old_parameters.items()},
    }


def _rename_parameter(old_name: str) -> str:
    layer_name, parameter_name = old_name.split(".")
    return f"{LAYER_RENAMES[layer_name]}.{PARAMETER_RENAMES.get(parameter_name, parameter_name)}"
