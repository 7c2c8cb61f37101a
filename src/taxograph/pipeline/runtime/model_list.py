"""The models that the pipeline evaluates."""

from taxograph.config.model_spec import ModelSpec
from taxograph.config.schema import Config
from taxograph.utils.exceptions import InputError


def get_model_names(config: Config, family: str, graph_type: str | None = None) -> list[str]:
    """Return the distinct model names in the setting `models.<family>`.

    Parameters
    ----------
    config : Config
        Only `models.<family>` is read, so the calling stage depends on no other family's list.
    family : str
        A key of `MODEL_FAMILIES`.
    graph_type : str, optional
        If given, `@<graph_type>` is appended to each name.

    Raises
    ------
    InputError
        If a name is unknown or belongs to another family.
    """
    model_names = list(dict.fromkeys(getattr(config.models, family)))
    if graph_type:
        model_names = [f"{name}@{graph_type}" for name in model_names]
    for name in model_names:
        actual_family = ModelSpec.parse(name).family
        if actual_family != family:
            raise InputError(f"models.{family} lists {name!r}, which belongs under models.{actual_family}.")
    return model_names
