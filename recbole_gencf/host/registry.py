"""Making RecBole find our models by name: their classes, defaults, trainer, data set and loaders.

Every other model gets what it would get without the plugin.
"""

import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import recbole.data.dataset
import recbole.data.utils
import recbole.trainer
from recbole.config import Config

from recbole_gencf.errors import UserError
from recbole_gencf.host import caches, loaders
from recbole_gencf.host.compat.repairs import apply_repairs
from recbole_gencf.host.config import DATA_VERSION, DATA_VERSION_KEY, LiteralConfig, uses_own_parts
from recbole_gencf.host.keys import warn_of_idle_keys
from recbole_gencf.host.model_trainers import GenCFTrainer
from recbole_gencf.host.names import REGISTERED, is_ours, recbole_models
from recbole_gencf.host.patching import Stock, around, stand_in_module
from recbole_gencf.models.adapters import ADAPTERS, adapter_for
from recbole_gencf.models.ials import iALS
from recbole_gencf.models.properties import add_properties, model_defaults
from recbole_gencf.models.rules import BuyAgain, Trending


def install() -> None:
    apply_repairs()
    around(Config, "_load_internal_config_dict", _add_defaults)
    around(Config, "_set_eval_neg_sample_args", _complete_settings)
    own_parts: dict[str, Callable[..., Any]] = {
        "create_dataset": _create_dataset,
        "create_samplers": loaders.create_samplers,
        "get_dataloader": loaders.get_dataloader,
        "save_split_dataloaders": caches.save_loaders,
        "load_split_dataloaders": caches.load_loaders,
    }
    for name, part in own_parts.items():
        around(recbole.data.utils, name, partial(_own_or_stock, part))
    for model_class in (*ADAPTERS.values(), iALS, Trending, BuyAgain):
        publish(model_class)


def register_model(model_class: type, properties: str | Path | None = None) -> None:
    model_class = adapter_for(model_class)
    if model_class not in ADAPTERS.values() and _is_taken(model_class.__name__):
        raise UserError(f"RecBole has a model named {model_class.__name__}. Give the class another name.")
    if properties is not None:
        add_properties(model_class, properties)
    publish(model_class)


def publish(model_class: type) -> None:
    """Make a model class findable by name. Under RecBole's entry points, a project's model of that name comes first."""
    name = model_class.__name__
    earlier, REGISTERED[name] = REGISTERED.get(name), model_class
    # `get_model` imports this path. Finding it here also spares the import of all of RecBole's own models.
    path = f"recbole.model.general_recommender.{name.lower()}"
    if not _is_taken(name) and getattr(sys.modules.get(path), name, earlier) is earlier:
        setattr(stand_in_module(path), name, model_class)
    if hasattr(model_class, "core_class") and not hasattr(recbole.trainer, f"{name}Trainer"):
        setattr(recbole.trainer, f"{name}Trainer", GenCFTrainer)


def _is_taken(name: str) -> bool:
    return name.lower() in (other.lower() for other in recbole_models())


def _add_defaults(stock: Stock, config: Config, model: str, model_class: type, dataset: str) -> None:
    stock(config, model, model_class, dataset)
    if is_ours(config):
        config.internal_config_dict[DATA_VERSION_KEY] = DATA_VERSION
        if REGISTERED.get(model) is not model_class:  # given as a class
            register_model(model_class)
    if REGISTERED.get(model) is model_class:
        config.internal_config_dict |= model_defaults(model_class, config.external_config_dict.get("model_settings"))


def _complete_settings(stock: Stock, config: Config, phase: str) -> None:
    """The last step of making a `Config`."""
    stock(config, phase)
    if phase == "test" and uses_own_parts(config):
        config["data_path"] = os.path.abspath(config["data_path"])  # its checkpoint may be opened from another folder
        if not isinstance(config, LiteralConfig):
            warn_of_idle_keys(config)


def _own_or_stock(own: Callable[..., Any], stock: Stock, config: Config, *args: Any, **kwargs: Any) -> Any:
    return (partial(own, stock) if uses_own_parts(config) else stock)(config, *args, **kwargs)


def _create_dataset(stock: Stock, config: Config) -> Any:
    has_its_own = hasattr(recbole.data.dataset, f"{config['model']}Dataset")
    return stock(config) if has_its_own else caches.cached_dataset(config)
