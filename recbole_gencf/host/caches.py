"""RecBole's `save_dataset` and `save_dataloaders`, for our data sets. A cache serves only the files and settings that
made it, where RecBole's own would outlive a changed file or batch size.
"""

import os
import pickle
from contextlib import suppress
from logging import getLogger
from pathlib import Path
from typing import Any

from recbole.config import Config

from recbole_gencf.files import writing_to
from recbole_gencf.host.config import READING_KEYS, SPLITTING_KEYS, changed, uses_own_parts
from recbole_gencf.host.dataset import FastDataset
from recbole_gencf.host.patching import Stock

_LOADING_KEYS = ("merged_parts", "valid_users", "train_batch_size", "eval_batch_size", "shuffle", "worker")
_UNREADABLE = (OSError, EOFError, ImportError, AttributeError, pickle.UnpicklingError)  # absent, cut or old


def _origin(config: Config) -> tuple[Any, ...]:
    files = sorted(Path(config["data_path"]).glob("*.*"))
    versions = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.suffix != ".pth"]
    return [config[key] for key in READING_KEYS], versions


def cached_dataset(config: Config) -> FastDataset:
    """RecBole's `create_dataset`."""
    if not (config["save_dataset"] or config["dataset_save_path"]):
        return FastDataset(config)
    file = config["dataset_save_path"] or Path(config["checkpoint_dir"], f"{config['dataset']}-FastDataset.pth")
    with suppress(*_UNREADABLE), open(file, "rb") as stream:
        dataset = pickle.load(stream)
        if not os.path.isdir(config["data_path"]) or dataset.origin == _origin(config):
            getLogger().info(f"Load filtered dataset from: [{file}]")
            dataset.config = config
            return dataset
    dataset = FastDataset(config)
    dataset.origin = _origin(config)
    if config["save_dataset"]:
        with writing_to(config["checkpoint_dir"]):
            dataset.save()
    return dataset


def save_loaders(stock: Stock, config: Config, dataloaders: Any) -> None:
    """RecBole's `save_split_dataloaders`."""
    dataloaders[0].origin = _origin_of_loaders(config)
    stock(config, dataloaders)


def load_loaders(stock: Stock, config: Config) -> Any:
    """RecBole's `load_split_dataloaders`."""
    if not (config["save_dataloaders"] or config["dataloaders_save_path"]):
        return None
    with suppress(*_UNREADABLE):
        if (loaders := stock(config)) and loaders[0].origin == _origin_of_loaders(config):
            return loaders
    return None


def _origin_of_loaders(config: Config) -> tuple[Any, ...]:
    return _origin(config), [config[key] for key in (*SPLITTING_KEYS, *_LOADING_KEYS)]


def without_caches(config: Config) -> Config:
    """Caches are pickles, so settings from someone else's checkpoint must not lead to one."""
    nowhere = os.path.join(os.devnull, "nothing")  # RecBole looks in checkpoint_dir, unless it is given a path
    paths = dict.fromkeys(["dataset_save_path", "dataloaders_save_path"], None if uses_own_parts(config) else nowhere)
    return changed(config, save_dataset=False, save_dataloaders=False, **paths)
