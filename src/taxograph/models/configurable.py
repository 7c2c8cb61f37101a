"""Access to individual settings through scikit-learn's `get_params` and `set_params`."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from taxograph.config.schema import Config, Params, flatten_params, parse_config

SETTING_PREFIX = "params__"


class ConfigurableEstimator(BaseEstimator):
    """An estimator that exposes each setting in its `params` argument as a nested parameter.

    The setting `gnn.epochs` is the parameter `params__gnn__epochs`, or `gnn__epochs` for short, so
    `GridSearchCV` can vary one setting and keep the others.
    """

    params: Params

    @property
    def config(self) -> Config:
        """The validated `params`. Raises `InputError` for an unknown key or an invalid value."""
        return parse_config(self.params)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor arguments and, with `deep`, each setting that `params` contains."""
        parameters = super().get_params(deep=False)
        if deep:
            for key, value in self._copy_settings().items():
                parameters[SETTING_PREFIX + key.replace(".", "__")] = value
        return parameters

    def set_params(self, **parameters: Any) -> Self:
        """Set constructor arguments and individual settings.

        Parameters
        ----------
        **parameters
            Constructor arguments, such as `seed=1`, and settings, such as `gnn__epochs=100`. A setting
            is applied to a copy of `params`.

        Returns
        -------
        self

        Raises
        ------
        InputError
            If a setting is unknown or its value is invalid.
        """
        arguments = {}
        overrides = {}
        for name, value in parameters.items():
            if "__" in name:
                key = name.removeprefix(SETTING_PREFIX).replace("__", ".")
                overrides[key] = value.item() if isinstance(value, np.generic) else value
            else:
                arguments[name] = value
        super().set_params(**arguments)
        if overrides:
            settings = self._copy_settings() | flatten_params(overrides)
            parse_config(settings)
            self.params = settings
        return self

    def _copy_settings(self) -> dict[str, Any]:
        if isinstance(self.params, Config):
            return self.params.to_params()
        return flatten_params(self.params or {})
