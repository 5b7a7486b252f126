"""Making RecBole find our models by name: their classes, defaults, trainer, data set and loaders."""

import os
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from pathlib import Path
from typing import Any

import recbole.data.utils
import recbole.trainer
from recbole.config import Config
from recbole.data.dataset import Dataset

from recbole_gencf.errors import UserError
from recbole_gencf.host import loaders
from recbole_gencf.host.compat.repairs import apply_repairs
from recbole_gencf.host.dataset import FastDataset
from recbole_gencf.host.names import REGISTERED, recbole_models
from recbole_gencf.host.patching import around
from recbole_gencf.host.trainer import GenCFTrainer
from recbole_gencf.models.adapters import ADAPTERS, adapter_for
from recbole_gencf.models.base import HistoryRecommender
from recbole_gencf.models.ials import iALS
from recbole_gencf.models.properties import add_properties, model_defaults


def install() -> None:
    apply_repairs()
    around(Config, "_load_internal_config_dict", _add_defaults)
    around(Config, "_set_default_parameters", _pin_data_path)
    for module in (recbole.data.utils, recbole.data):
        around(module, "get_dataloader", _get_dataloader)
    around(recbole.data.utils, "create_samplers", _create_samplers)
    Dataset.__new__ = staticmethod(_new_dataset)
    for model_class in ADAPTERS.values():
        register_model(model_class)
    publish(iALS)


def register_model(model_class: type, properties: str | Path | None = None) -> None:
    model_class = adapter_for(model_class)
    name = model_class.__name__
    if name.lower() in (other.lower() for other in recbole_models()):
        raise UserError(f"RecBole has a model named {name}. Give the class another name.")
    if properties is not None:
        add_properties(model_class, properties)
    publish(model_class)
    if not hasattr(recbole.trainer, f"{name}Trainer"):
        setattr(recbole.trainer, f"{name}Trainer", GenCFTrainer)


def publish(model_class: type) -> None:
    """Make any model class findable by name, with RecBole's stock trainer and loaders."""
    name = model_class.__name__
    REGISTERED[name] = model_class
    # `get_model` imports this path. Finding it here also spares the import of all of RecBole's own models.
    path = f"recbole.model.general_recommender.{name.lower()}"
    setattr(sys.modules.setdefault(path, module_from_spec(ModuleSpec(path, None))), name, model_class)


def _is_ours(config: Config) -> bool:
    return issubclass(config.model_class, HistoryRecommender)


def _takes_fast_path(config: Any) -> bool:
    """True for our models, and for RecBole's own when one of our commands runs them."""
    return isinstance(config, Config) and (_is_ours(config) or bool(config["clean_data"]))


def _add_defaults(stock: Callable[..., None], config: Config, model: str, model_class: type, dataset: str) -> None:
    stock(config, model, model_class, dataset)
    if _is_ours(config) and REGISTERED.get(model) is not model_class:  # given as a class
        register_model(model_class)
    if REGISTERED.get(model) is model_class:
        config.internal_config_dict |= model_defaults(model_class, config.external_config_dict.get("model_settings"))


def _pin_data_path(stock: Callable[..., None], config: Config) -> None:
    """A checkpoint stores this path, and may be opened from another folder."""
    stock(config)
    if _takes_fast_path(config):
        config["data_path"] = os.path.abspath(config["data_path"])


def _new_dataset(cls: type, config: Any = None, *args: Any, **kwargs: Any) -> Any:
    return object.__new__(FastDataset if cls is Dataset and _takes_fast_path(config) else cls)


def _create_samplers(stock: Callable[..., Any], config: Config, dataset: Any, parts: list[Any]) -> Any:
    fast = _takes_fast_path(config) and loaders.needs_no_negatives(config, _is_ours(config))
    return loaders.seen_parts(parts) if fast else stock(config, dataset, parts)


def _get_dataloader(stock: Callable[..., Any], config: Config, phase: str) -> Any:
    loader = stock(config, phase)
    if phase == "train":
        return loaders.UserLoader if _is_ours(config) else loader
    return loaders.evaluation_loader(loader, config, phase) if _takes_fast_path(config) else loader
