"""Every repair to RecBole. Each may be applied twice.

RECBOLE_GENCF_SKIP_REPAIRS names repairs to leave out, separated by commas, or is `all`.
"""

import importlib
import itertools
import os
import sys
from importlib.util import find_spec
from multiprocessing import get_start_method
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
import recbole.trainer.trainer
import torch
import wrapt
from recbole.config import Config
from recbole.data.dataloader import AbstractDataLoader
from recbole.data.dataset import Dataset
from recbole.trainer import hyper_tuning
from scipy import sparse

from recbole_gencf.data.downloads.download import SOURCES, download
from recbole_gencf.errors import unknown
from recbole_gencf.host import distributed
from recbole_gencf.host.checkpoints import note_as_written, read_checkpoint, restore
from recbole_gencf.host.compat.baselines import diffrec_predict, ngcf_dropout
from recbole_gencf.host.config import uses_own_parts
from recbole_gencf.host.names import REGISTERED, recbole_models
from recbole_gencf.host.patching import Stock, around, replace, replaced, stand_in_module

_READ_CHECKPOINTS = [
    "recbole.trainer.trainer",
    *(f"recbole.model.general_recommender.{name}" for name in ("convncf", "nais", "neumf", "ract")),
    "recbole.model.context_aware_recommender.kd_dagfm",
    "recbole.model.sequential_recommender.s3rec",
]


def numpy_aliases() -> None:
    """RecBole uses `np.float` and its like, and restores them from names that NumPy 2 has dropped too."""
    aliases = {"bool": np.bool_, "int": np.int_, "long": np.int_, "float": np.float64, "complex": np.complex128}
    for name, kind in (aliases | {"object": np.object_, "str": np.str_, "unicode": np.str_}).items():
        vars(np).setdefault(name, kind)
    around(Config, "compatibility_settings", lambda stock, config: None)


def ray_import() -> None:
    """`quick_start` imports Ray, which may be absent or broken, only to report to a trial that may not exist."""

    def report(**metrics: float) -> None:
        if tune := sys.modules.get("ray.tune"):
            tune.report(metrics)

    stand_in = SimpleNamespace(tune=SimpleNamespace(report=report))
    sys.modules.setdefault("ray", stand_in)  # type: ignore[arg-type]
    try:
        vars(importlib.import_module("recbole.quick_start.quick_start"))["tune"] = stand_in.tune
    finally:
        if sys.modules["ray"] is stand_in:
            del sys.modules["ray"]


def kmeans_import() -> None:
    """RecBole imports `kmeans_pytorch` along with all its general models. Only LDiffRec uses it."""

    def kmeans(*args: Any, **kwargs: Any) -> None:
        raise ImportError("LDiffRec needs a library that RecBole does not install: pip install kmeans-pytorch")

    if not find_spec("kmeans_pytorch"):
        vars(stand_in_module("kmeans_pytorch"))["kmeans"] = kmeans


class _TorchForCheckpoints(wrapt.ObjectProxy):
    @staticmethod
    def load(f: Any, map_location: Any = None, *args: Any, **options: Any) -> Any:
        return read_checkpoint(f, map_location)

    @staticmethod
    def save(obj: Any, f: Any, *args: Any, **options: Any) -> None:
        torch.save(obj, f, *args, **options)
        if isinstance(f, str | os.PathLike):
            note_as_written(os.fspath(f))


def checkpoint_loading() -> None:
    """torch refuses RecBole's checkpoints. Ours also need their data found and checked."""

    def give_proxy(module: ModuleType) -> None:
        vars(module)["torch"] = _TorchForCheckpoints(torch)

    for module in _READ_CHECKPOINTS:
        wrapt.register_post_import_hook(give_proxy, module)
    if quick_start := sys.modules.get("recbole.quick_start.quick_start"):
        replace(quick_start, "load_data_and_model", restore)


def dok_update() -> None:
    """LightGCN, NGCF and others call a private method that SciPy 1.13 removed."""
    sparse.dok_matrix._update = lambda matrix, entries: matrix._dict.update(entries)


def pandas_3() -> None:
    """On pandas 3, sequence columns crash, and missing values stay unfilled."""

    def fill_nan(stock: Stock, dataset: Dataset) -> None:
        for feat in (getattr(dataset, name) for name in dataset.feat_name_list):
            for field in feat:
                kind = dataset.field2type[field].value
                if kind.endswith("seq"):
                    nothing = np.array([], dtype=np.int64 if kind == "token_seq" else np.float64)
                    feat[field] = [nothing if isinstance(cell, float) else cell for cell in feat[field]]
                else:
                    feat[field] = feat[field].fillna(0 if kind == "token" else feat[field].mean())

    def read_csv(*args: Any, **kwargs: Any) -> pd.DataFrame:
        table = pd.read_csv(*args, **kwargs)
        return table.fillna({cell: "" for cell in table if cell.endswith("_seq")})

    def load_feat(stock: Stock, *args: Any, **kwargs: Any) -> Any:
        with replaced(recbole.data.dataset.dataset, "pd", SimpleNamespace(read_csv=read_csv)):
            return stock(*args, **kwargs)

    def agg(column: pd.Series, function: Any) -> Any:
        return column.map(len) if function is len else function(list(column))

    def with_old_agg(stock: Stock, *args: Any, **kwargs: Any) -> Any:
        with replaced(pd.Series, "agg", agg):
            return stock(*args, **kwargs)

    around(Dataset, "_load_feat", load_feat)
    for method in ("_remap", "_normalize", "_discretization"):
        around(Dataset, method, with_old_agg)
    around(Dataset, "_fill_nan", fill_nan)


def downloads() -> None:
    """RecBole's download site is closed, and its code waits for other processes when there are none."""

    def fetch(stock: Stock, dataset: Dataset) -> None:
        folder = Path(dataset.dataset_path)
        if dataset.dataset_name not in SOURCES:
            try:
                stock(dataset)
            except (RuntimeError, ValueError) as error:
                if "process group" not in str(error):
                    raise
            return
        if dataset.config["local_rank"] == 0:
            download(dataset.dataset_name, folder.parent)
        distributed.gather(None)

    def load_data(stock: Stock, dataset: Dataset, name: str, folder: str) -> None:
        # RecBole takes any folder for a finished download, even one with only the publisher's own file.
        if name in SOURCES and os.path.isdir(folder) and not any(Path(folder).glob("*.inter")):
            dataset._download()
        stock(dataset, name, folder)

    around(Dataset, "_download", fetch)
    around(Dataset, "_load_data", load_data)


def unknown_model() -> None:
    """A mistyped model name is reported as a missing `lightgbm`."""

    def get_model_and_dataset(stock: Stock, config: Config, model: Any, dataset: Any) -> Any:
        try:
            return stock(config, model, dataset)
        except ModuleNotFoundError as error:
            name, known = model or config.external_config_dict["model"], [*REGISTERED, *recbole_models()]
            if name in known:
                raise
            raise unknown("model", name, known) from error

    around(Config, "_get_model_and_dataset", get_model_and_dataset)


def devices() -> None:
    """RecBole overwrites CUDA_VISIBLE_DEVICES, ignores `use_gpu=False`, and knows only NCCL."""

    def init_device(stock: Stock, config: Config) -> None:
        if not uses_own_parts(config):  # a project may count on that
            stock(config)
        elif "local_rank" not in config:
            config["single_spec"], config["local_rank"] = True, 0
            config["device"] = distributed.choose_device(config)
        else:
            rank, address = config["local_rank"] + config["offset"], f"tcp://{config['ip']}:{config['port']}"
            where = {"rank": rank, "world_size": config["world_size"], "init_method": address}
            distributed.join_group(config, config["local_rank"], **where)

    around(Config, "_init_device", init_device)


def loader_workers() -> None:
    """Python 3.14 starts workers with `forkserver`, where RecBole's loaders crash and a script runs again."""

    def init(stock: Stock, loader: AbstractDataLoader, *args: Any, **kwargs: Any) -> None:
        stock(loader, *args, **kwargs)
        if loader.num_workers and sys.platform == "linux" and get_start_method(allow_none=True) != "spawn":
            loader.multiprocessing_context = "fork"

    around(AbstractDataLoader, "__init__", init)


def hyper_tuning_search() -> None:
    """Exhaustive search fails on current hyperopt and on list choices, and lists reach a trial as tuples."""

    def parameters(stock: Stock, space: Any) -> dict[str, range]:
        nodes = hyper_tuning._recursiveFindNodes(space, "switch")
        return {node.pos_args[0].pos_args[0].obj: range(len(node.pos_args) - 1) for node in nodes}

    def search(stock: Stock, new_ids: list[int], domain: Any, trials: Any, seed: int, **options: Any) -> Any:
        from hyperopt import rand

        hyper_tuning._validate_space_exhaustive_search(domain.expr)
        tried = [trial["misc"]["vals"] for trial in trials.trials]
        seeds = itertools.islice(itertools.count(seed), max(1000, 20 * len(tried)))
        draws = (rand.suggest(new_ids[:1], domain, trials, each) for each in seeds)
        return next((draw for draw in draws if draw[0]["misc"]["vals"] not in tried), [])

    def trial(stock: Stock, tuner: Any, params: dict[str, Any]) -> Any:
        return stock(tuner, {key: list(value) if isinstance(value, tuple) else value for key, value in params.items()})

    around(hyper_tuning, "_parameters", parameters)
    around(hyper_tuning, "exhaustive_search", search)
    around(hyper_tuning.HyperTuning, "trial", trial)


REPAIRS = [
    numpy_aliases,
    ray_import,
    kmeans_import,
    checkpoint_loading,
    dok_update,
    diffrec_predict,
    ngcf_dropout,
    pandas_3,
    downloads,
    unknown_model,
    devices,
    loader_workers,
    hyper_tuning_search,
]


def apply_repairs() -> None:
    skipped = {name.strip() for name in os.environ.get("RECBOLE_GENCF_SKIP_REPAIRS", "").split(",")} - {""}
    names = ["all", *(repair.__name__ for repair in REPAIRS)]
    for name in skipped.difference(names):
        raise unknown("repair", name, names)
    for repair in REPAIRS:
        if not skipped & {"all", repair.__name__}:
            repair()
