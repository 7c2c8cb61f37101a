"""The published settings of each built-in dataset."""

from typing import Any

from taxograph.utils.exceptions import InputError

# Nakajima and Sasaki, Table II.
COSINE_THRESHOLDS = {"20ng": 0.99, "r8": 0.975, "r52": 0.96, "ohsumed": 0.965, "mr": 0.97}


def get_paper_preset(dataset: str | None) -> dict[str, Any]:
    """Return the settings of the paper that used `dataset`, by dotted key."""
    word_graph_params = {"graph.recipe": "paper", "graph.min_count": 5}
    if dataset == "llm-surveys":
        return word_graph_params | {"graph.min_df": 1, "split.exact": True, "classic.search": "paper"}
    if dataset not in COSINE_THRESHOLDS:
        raise InputError(f"--preset paper needs a built-in dataset: llm-surveys, {', '.join(COSINE_THRESHOLDS)}.")
    if dataset == "mr":
        word_graph_params |= {"graph.min_count": 1, "graph.stop_words": False}
    return word_graph_params | {
        "graph.cosine_threshold": COSINE_THRESHOLDS[dataset],
        "lm.model": "roberta-base",
        "lm.pooling": "first",
        "lm.lr": 2e-5,
        "lm.head_lr": 1e-3,
        "lm.batch_size": 32,
    }
