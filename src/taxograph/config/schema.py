"""The typed configuration, and its conversion from and to params with dotted keys."""

import functools
from collections.abc import Mapping
from typing import Any

from pydantic import Field, ValidationError

from taxograph.config.arxiv import ArxivConfig
from taxograph.config.base import ConfigSection
from taxograph.config.llm import LlmConfig
from taxograph.config.sections import (
    AuditConfig,
    BertGcnConfig,
    ClassicConfig,
    DataConfig,
    FeaturesConfig,
    FusionConfig,
    GnnConfig,
    GraphConfig,
    LmConfig,
    ModelsConfig,
    NoiseConfig,
    PredictConfig,
    ScreeningConfig,
    SplitConfig,
)
from taxograph.utils.exceptions import InputError, find_closest_match


class Config(ConfigSection):
    """All settings, with one attribute for each section of params.yaml. `parse_config` creates one."""

    data: DataConfig = Field(default_factory=DataConfig)
    arxiv: ArxivConfig = Field(default_factory=ArxivConfig)
    models: ModelsConfig = Field(default_factory=ModelsConfig)
    split: SplitConfig = Field(default_factory=SplitConfig)
    noise: NoiseConfig = Field(default_factory=NoiseConfig)
    features: FeaturesConfig = Field(default_factory=FeaturesConfig)
    graph: GraphConfig = Field(default_factory=GraphConfig)
    fusion: FusionConfig = Field(default_factory=FusionConfig)
    predict: PredictConfig = Field(default_factory=PredictConfig)
    screening: ScreeningConfig = Field(default_factory=ScreeningConfig)
    classic: ClassicConfig = Field(default_factory=ClassicConfig)
    gnn: GnnConfig = Field(default_factory=GnnConfig)
    lm: LmConfig = Field(default_factory=LmConfig)
    bertgcn: BertGcnConfig = Field(default_factory=BertGcnConfig)
    llm: LlmConfig = Field(default_factory=LlmConfig)
    audit: AuditConfig = Field(default_factory=AuditConfig)

    def to_params(self, *, include_defaults: bool = False) -> dict[str, Any]:
        """Return JSON values by dotted key: of the explicitly set keys, or with `include_defaults` of all keys."""
        return flatten_params(self.model_dump(mode="json", by_alias=True, exclude_unset=not include_defaults))

    def with_overrides(self, overrides: Mapping[str, Any]) -> Config:
        """Return a validated copy in which `overrides` replace the current values."""
        return parse_config(self.to_params() | flatten_params(overrides))

    def select_keys(self, *names: str) -> Config:
        """Return a copy that retains the sections and dotted keys in `names`, and has defaults for the others."""
        params = self.to_params()
        return parse_config({key: params[key] for key in params if key in names or key.partition(".")[0] in names})


type Params = Mapping[str, Any] | Config | None


def parse_config(params: Params = None) -> Config:
    """Validate user settings.

    Parameters
    ----------
    params : mapping, Config or None
        Values by dotted key (`{"gnn.epochs": 9}`) or by section (`{"gnn": {"epochs": 9}}`).

    Returns
    -------
    Config
        `params` itself if it is a Config.

    Raises
    ------
    InputError
        If a key is unknown or a value is invalid.
    """
    if isinstance(params, Config):
        return params
    if not isinstance(params, Mapping | None):
        raise InputError(f"params must be a dict such as {{'gnn.epochs': 100}}, not a {type(params).__name__}.")
    sections: dict[str, dict[str, Any]] = {}
    for key, value in flatten_params(params or {}).items():
        if key not in get_setting_keys():
            suggestion = find_closest_match(key, get_setting_keys())
            raise InputError(f"There is no setting {key!r}. Did you mean {suggestion!r}?")
        section_name, _, field_name = key.partition(".")
        sections.setdefault(section_name, {})[field_name] = value
    try:
        return Config.model_validate(sections)
    except ValidationError as error:
        raise InputError(_format_validation_error(error)) from None


@functools.cache
def get_setting_keys() -> tuple[str, ...]:
    """Return the dotted key of every setting."""
    keys = []
    for section_name, section in Config.model_fields.items():
        section_type: Any = section.annotation
        keys += [f"{section_name}.{field.alias or name}" for name, field in section_type.model_fields.items()]
    return tuple(keys)


def flatten_params(params: Mapping[str, Any]) -> dict[str, Any]:
    """Convert `{"gnn": {"epochs": 9}}` to `{"gnn.epochs": 9}`. Dotted keys are unchanged."""
    flat_params: dict[str, Any] = {}
    for key, value in params.items():
        if isinstance(value, Mapping) and "." not in str(key):
            flat_params |= {f"{key}.{name}": item for name, item in value.items()}
        else:
            flat_params[str(key)] = value
    return flat_params


def _format_validation_error(error: ValidationError) -> str:
    details = error.errors()[0]
    reason = details["msg"].removeprefix("Value error, ").removesuffix(".")
    if len(details["loc"]) < 2:
        return f"{reason}."
    section_name, field_name = details["loc"][:2]
    return f"{section_name}.{field_name}={details['input']} is not allowed. {reason}."
