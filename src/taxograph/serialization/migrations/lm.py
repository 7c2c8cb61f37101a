"""Migration of the fine-tuned encoder's state from format 3 to format 4. Its weight files are unchanged."""

from typing import Any

FORMAT_3_DEFAULTS: dict[str, Any] = {"pooling": "mean", "max_tokens": 128, "precision": "auto", "lora_rank": 0}


def migrate_model_state(old_state: dict[str, Any]) -> dict[str, Any]:
    """Convert the format 3 state of an `LmClassifier`, keeping only the settings that prediction needs."""
    settings = FORMAT_3_DEFAULTS | old_state["lm"]
    return {
        "sequence_classifier": {
            "pooling": settings["pooling"],
            "max_tokens": settings["max_tokens"],
            "precision": settings["precision"],
            "lora_rank": settings["lora_rank"],
            "lora_alpha": 2 * settings["lora_rank"],
        }
    }
