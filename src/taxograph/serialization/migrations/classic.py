"""Migration of the classic family's state from format 3 to format 4."""

from typing import Any

from taxograph.serialization.migrations.features import migrate_baseline_vectorizer

FOREST_PROBABILITY_SMOOTHING = 1e-3


def migrate_model_state(old_state: dict[str, Any]) -> dict[str, Any]:
    """Convert the format 3 `state_` of a classic model, extended by its `architecture` from model.json."""
    architecture = old_state["architecture"]
    tree_ensemble = None
    if architecture in ("rf", "gb"):
        trees = old_state["trees"]
        tree_ensemble = {
            "root_indices": trees["roots"],
            "child_indices": trees["children"],
            "feature_indices": trees["features"],
            "thresholds": trees["thresholds"],
        }
    elif "trees" in old_state:
        raise ValueError(f"the state contains decision trees, but the architecture is {architecture!r}")
    return {
        "vectorizer": migrate_baseline_vectorizer(old_state["vocabularies"]),
        "tree_ensemble": tree_ensemble,
        "coefficients": old_state["weights"],
        "intercepts": old_state["bias"],
        "probability_smoothing": FOREST_PROBABILITY_SMOOTHING if architecture == "rf" else None,
    }
