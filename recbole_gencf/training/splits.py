"""Preparing a data set once, and loaders for any model on it."""

import logging
from pathlib import Path
from typing import Any

import recbole.data.utils
from recbole.config import Config
from recbole.utils import init_seed
from recbole.utils.argument_list import dataset_arguments

from recbole_gencf.data.downloads.download import SOURCES, download
from recbole_gencf.errors import UserError
from recbole_gencf.host import distributed
from recbole_gencf.host.dataset import FastDataset
from recbole_gencf.host.loaders import PHASES
from recbole_gencf.host.parts import merge_first, subset

log = logging.getLogger(__name__)

_READING = [*dataset_arguments, "data_path", "encoding", "rm_dup_inter", "clean_data", "natural_noise"]
_SPLITTING = ["seed", "eval_args", "valid_ratio", "random_noise"]


def data_key(config: Config) -> str:
    """Equal for two runs just when they get the same split."""
    return repr([config[key] for key in (*_READING, *_SPLITTING)])


class Splits:
    """Keeps the last data set that was read, and its last split."""

    def __init__(self) -> None:
        self._read: tuple[str, FastDataset] | None = None
        self._split: tuple[str, list[FastDataset]] | None = None

    def parts(self, config: Config) -> list[FastDataset]:
        """`[train, valid, test]`, as `init_seed`, `create_dataset` and `data_preparation` would give them."""
        if self._split is None or self._split[0] != data_key(config):
            dataset = subset(self._dataset(config), slice(None))  # splitting shuffles in place
            dataset.config = config
            if config["eval_args"]["order"] == "TO" and dataset.time_field not in dataset.inter_feat:
                raise UserError(f"eval_args.order=TO needs the column {dataset.time_field!r}. List it in load_col.")
            init_seed(config["seed"], config["reproducibility"])
            self._split = data_key(config), dataset.build()
        # Some loaders sort their part in place.
        return [subset(part, slice(None)) for part in self._split[1]]

    def _dataset(self, config: Config) -> FastDataset:
        key = repr([config[key] for key in _READING])
        if self._read is None or self._read[0] != key:
            _fetch_if_missing(config)
            dataset = FastDataset(config)
            dataset._change_feat_format()
            log.info(f"{dataset.user_num - 1:,} users, {dataset.item_num - 1:,} items, {len(dataset):,} interactions")
            self._read = key, dataset
        return self._read[1]

    def loaders(self, config: Config, merged_parts: int = 1) -> list[Any]:
        parts = merge_first(self.parts(config), merged_parts)
        whole = merge_first(parts, 3)[0] if config["repeatable"] else parts[0]
        samplers = recbole.data.utils.create_samplers(config, whole, parts)
        return [
            recbole.data.utils.get_dataloader(config, phase)(
                config, part, sampler, phase == "train" and config["shuffle"]
            )
            if len(part)
            else None
            for phase, part, sampler in zip(PHASES, parts, samplers, strict=True)
        ]


def _fetch_if_missing(config: Config) -> None:
    name, folder = config["dataset"], Path(config["data_path"])
    parts = config["benchmark_filename"]
    files = [folder / f"{name}.{part}.inter" for part in parts] if parts else [folder / f"{name}.inter"]
    if name in SOURCES and config["local_rank"] == 0 and not any(file.is_file() for file in files):
        download(name, folder.parent)
    distributed.gather(None)
    for file in files:
        if not file.is_file():
            raise UserError(f"{file} is missing. A data set is NAME.inter, or NAME.train.inter and NAME.test.inter.")
