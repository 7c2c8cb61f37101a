"""Migration of the prompted model's state from format 3 to format 4."""

from typing import Any

# Format 3 did not store the constants in this module. They must never change.
CHARACTERS_PER_TOKEN = 4
SELECTED_CLASS_LOGIT = 30.0
CONTENT_FREE_INPUT = "N/A"


def migrate_model_state(old_state: dict[str, Any]) -> dict[str, Any]:
    """Convert the `state_` of a format 3 `llm` model to the input of `LlmClassifier._import_state`."""
    old_template = old_state["question"]
    template = {
        "class_names": old_template["classes"],
        "hints": old_template["hints"],
        "examples": old_template["examples"],
    }
    return {"template": template, "backend": _migrate_backend(old_state.get("model"))}


def _migrate_backend(local_model: dict[str, Any] | None) -> dict[str, Any]:
    if local_model is None:
        return {
            "type": "api",
            "characters_per_token": CHARACTERS_PER_TOKEN,
            "selected_class_logit": SELECTED_CLASS_LOGIT,
        }
    return {
        "type": "local",
        "model_id": local_model["name"],
        "revision": local_model["revision"],
        "content_free_input": CONTENT_FREE_INPUT,
    }
