"""A RecBole `Config` from settings that are taken literally."""

import copy
from functools import cache
from pathlib import Path
from typing import Any

import yaml
from recbole.config import Config
from recbole.utils import ModelType
from recbole.utils.argument_list import dataset_arguments

from recbole_gencf.errors import UserError
from recbole_gencf.host.keys import refuse_idle_keys
from recbole_gencf.settings.options import keys_affecting

# How rows are merged and ordered before a split. A checkpoint keeps its version, and so its split.
DATA_VERSION_KEY, DATA_VERSION = "gencf_data_version", 2

# The settings that decide the data set, and the further ones that decide its split.
READING_KEYS = (*dataset_arguments, "data_path", "encoding", "clean_data", "repeatable", "split_by", DATA_VERSION_KEY)
SPLITTING_KEYS = tuple(dict.fromkeys([*keys_affecting("split"), "natural_noise"]))


def uses_own_parts(config: Any) -> bool:
    """Whether the settings are for one of our models, or for a run of our commands."""
    return DATA_VERSION_KEY in config


@cache
def _property_file(file: str, loader: Any) -> dict[str, Any]:
    """One of RecBole's own. Parsing them is most of the time that a `Config` takes."""
    return yaml.load(Path(file).read_text(encoding="utf-8"), loader) or {}


class LiteralConfig(Config):
    """The stock class reads `sys.argv`, and passes every string to `eval`."""

    def _load_cmd_line(self) -> dict[str, Any]:
        return {}

    def _convert_config_dict(self, config_dict: dict[str, Any]) -> dict[str, Any]:
        return config_dict

    def _update_internal_config_dict(self, file: str) -> dict[str, Any]:
        defaults = copy.deepcopy(_property_file(file, self.yaml_loader))
        self.internal_config_dict.update(defaults)
        return defaults

    def _get_final_config_dict(self) -> dict[str, Any]:
        self.internal_config_dict[DATA_VERSION_KEY] = DATA_VERSION
        if self.model_class.type is ModelType.TRADITIONAL:  # such as EASE, which has no use for negatives
            self.internal_config_dict["train_neg_sample_args"] = None
        return super()._get_final_config_dict()


def literal_config(model: str | type, dataset: str, settings: dict[str, Any]) -> Config:
    """The settings of one of our commands' runs. `model` is a name or a RecBole model class."""
    try:
        config = LiteralConfig(model, dataset, config_dict=settings)
    except (ValueError, TypeError, RuntimeError) as error:  # RecBole's own checks
        raise UserError(str(error)) from error
    config.__class__ = Config  # so that checkpoints hold the stock class
    if DATA_VERSION_KEY not in settings:  # a checkpoint's settings are as its run had them
        refuse_idle_keys(config)
    return config


def changed(config: Config, **settings: Any) -> Config:
    """A copy with some settings replaced."""
    other = copy.copy(config)
    other.final_config_dict = config.final_config_dict | settings
    return other
