"""The base class and shared field types of the configuration sections."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict


def _parse_name_list(value: Any) -> list[str]:
    # `-S graph.remove=cs.CL` gives a string, and YAML parses a name such as 2024 as a number.
    if value is None:
        return []
    items = value if isinstance(value, list | tuple) else str(value).split(",")
    return [name for item in items if (name := str(item).strip())]


NAME_LIST_VALIDATOR = BeforeValidator(_parse_name_list)
NameList = Annotated[list[str], NAME_LIST_VALIDATOR]
Precision = Literal["auto", "float32", "bfloat16"]


class ConfigSection(BaseModel):
    """One immutable section of params.yaml."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)
