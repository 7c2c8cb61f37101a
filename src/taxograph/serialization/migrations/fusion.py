"""Migration of the fusion model's state from format 3 to format 4."""

from typing import Any

import numpy as np

from taxograph.serialization.migrations.features import migrate_view_transformers

# Format 3 did not store the constants in this module. They must never change.
KERNEL_VIEW_NAMES = {"embedding, close": "embedding"}
KERNEL_GAMMAS = {"embedding": 1.0, "embedding, close": 3.0, "title": 1.0}
GRAPH_VIEW_NAMES = {"text": "words"}
METADATA_GRAPH_NAMES = ("authors", "categories", "keywords")
METADATA_PROPAGATION = {"type": "metadata", "smoothing": 1.0, "prior_smoothing": 1.0, "min_support": 0.5}
NEIGHBOR_PROPAGATION = {"type": "neighbors", "neighbor_count": 10, "similarity_exponent": 2, "degree_offset": 0.1}
LOG_SCORE_OFFSETS = {"log_score_offset": 0.05, "steep_log_score_offset": 0.01}
RIDGE_FEATURE_NAMES = ("score", "log score", "log prior")
PROBABILITY_EPSILON = 1e-6


def migrate_model_state(old_state: dict[str, Any]) -> dict[str, Any]:
    """Convert the `state_` of a format 3 fusion model to the input of `FusionClassifier._import_state`.

    Format 3 did not store the ridge hyperparameters, so the first `refit` of a migrated model optimizes them.
    """
    return {
        "hyperparameters": None,
        "kernel_weight_fractions": old_state["parts"],
        "view_transformers": migrate_view_transformers(old_state["recipes"]),
        "ridge": _migrate_ridge(old_state["ridge"]),
        "stacking": _migrate_stacking(old_state["stack"]),
        "matcher": None,
        "zero_shot": _migrate_zero_shot(old_state["zero_shot"]) if "zero_shot" in old_state else None,
        "fine_tuned_combiner": _migrate_combiner(old_state["fine_tuned"]) if "fine_tuned" in old_state else None,
    }


def _migrate_ridge(old: dict[str, Any]) -> dict[str, Any]:
    expansions = {
        name: {
            "view_name": KERNEL_VIEW_NAMES.get(name, name),
            "gamma": KERNEL_GAMMAS.get(name, 0.0),
            "coefficients": expansion["weights"],
            "basis": expansion.get("basis"),
        }
        for name, expansion in old["kernels"].items()
    }
    return {"intercept": old["intercept"], "expansions": expansions}


def _migrate_stacking(old: dict[str, Any]) -> dict[str, Any]:
    return {
        "features": {"class_log_prior": old["log_shares"], "statistics": None} | LOG_SCORE_OFFSETS,
        "feature_weights": {
            name: np.full(len(old["log_shares"]), weight)
            for name, weight in zip(RIDGE_FEATURE_NAMES, old["ridge_weights"], strict=True)
        },
        "graphs": {name: _migrate_graph_member(name, graph) for name, graph in old["graphs"].items()},
        "label_distributions": old["beliefs"],
    }


def _migrate_graph_member(name: str, old: dict[str, Any]) -> dict[str, Any]:
    constants = METADATA_PROPAGATION if name in METADATA_GRAPH_NAMES else NEIGHBOR_PROPAGATION
    return {
        "view_name": GRAPH_VIEW_NAMES.get(name, name),
        "weight": old["weight"],
        "propagation": constants | {"document_vectors": old["vectors"]},
    }


def _migrate_zero_shot(old: dict[str, Any]) -> dict[str, Any]:
    return {
        "mixture_weights": old["share"],
        "inverse_temperature": old["scale"],
        "ridge": _migrate_ridge(old["expanded"]),
    }


def _migrate_combiner(old: dict[str, Any]) -> dict[str, Any]:
    return {"class_names": old["classes"], "weights": old["weights"], "epsilon": PROBABILITY_EPSILON}
