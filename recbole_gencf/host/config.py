"""A RecBole `Config` from settings that are taken literally."""

import copy
from typing import Any

from recbole.config import Config

from recbole_gencf.errors import UserError
from recbole_gencf.host.keys import refuse_idle_keys

# How rows are merged and ordered before a split. A checkpoint keeps its version, and so its split. It also marks
# the settings of our models and commands, whose data set is a `FastDataset`.
DATA_VERSION = 2


class _LiteralConfig(Config):
    """The stock class reads `sys.argv`, and passes every string to `eval`."""

    def _load_cmd_line(self) -> dict[str, Any]:
        return {}

    def _convert_config_dict(self, config_dict: dict[str, Any]) -> dict[str, Any]:
        return config_dict

    def _get_final_config_dict(self) -> dict[str, Any]:
        self.internal_config_dict["data_version"] = DATA_VERSION
        return super()._get_final_config_dict()


def literal_config(model: str | type, dataset: str, settings: dict[str, Any]) -> Config:
    """The settings of one of our commands' runs. `model` is a name or a RecBole model class."""
    try:
        config = _LiteralConfig(model, dataset, config_dict=settings)
    except (ValueError, TypeError, RuntimeError) as error:  # RecBole's own checks
        raise UserError(str(error)) from error
    config.__class__ = Config  # so that checkpoints hold the stock class
    refuse_idle_keys(config)
    return config


def changed(config: Config, **settings: Any) -> Config:
    """A copy with some settings replaced."""
    other = copy.copy(config)
    other.final_config_dict = config.final_config_dict | settings
    return other
