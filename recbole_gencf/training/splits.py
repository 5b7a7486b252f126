"""Preparing a data set once, and loaders for any model on it."""

import logging
from typing import Any

import recbole.data.utils
from recbole.config import Config
from recbole.utils import init_seed
from recbole.utils.argument_list import dataset_arguments

from recbole_gencf.host.config import changed
from recbole_gencf.host.dataset import FastDataset
from recbole_gencf.host.loaders import PHASES
from recbole_gencf.host.parts import merge_first, subset
from recbole_gencf.settings.options import keys_affecting
from recbole_gencf.training.protocol import check_rows, check_split, describe
from recbole_gencf.training.sources import GivenData, download_if_missing

log = logging.getLogger(__name__)

_READING = list(dict.fromkeys([*dataset_arguments, "data_path", *keys_affecting("rows")]))


def data_key(config: Config) -> str:
    """Equal for two runs just when they get the same split."""
    return repr([config[key] for key in (*_READING, *keys_affecting("split"))])


class Splits:
    """Keeps the last data set that was read, and its last split."""

    def __init__(self, data: GivenData | None = None) -> None:
        self.data = data
        self._read: tuple[str, FastDataset] | None = None
        self._split: tuple[str, list[FastDataset]] | None = None
        self._announced: set[str] = set()

    def dataset(self, config: Config) -> FastDataset:
        """All the rows that pass the filters, and no added noise."""
        key = repr([config[key] for key in _READING])
        if self._read is None or self._read[0] != key:
            download_if_missing(config)
            dataset = FastDataset(config)
            dataset._change_feat_format()
            self._read = key, dataset
        return self._read[1]

    def parts(self, config: Config) -> list[FastDataset]:
        """`[train, valid, test]`, as `init_seed`, `create_dataset` and `data_preparation` would give them."""
        check_rows(config, self.dataset(config))
        if self._split is None or self._split[0] != data_key(config):
            dataset = subset(self.dataset(config), slice(None))  # splitting shuffles in place
            dataset.config = changed(config, merged_parts=None)
            if (banner := describe(config, dataset)) not in self._announced:
                self._announced.add(banner)
                log.info(banner)
            init_seed(config["seed"], config["reproducibility"])
            self._split = data_key(config), dataset.build()
        # Some loaders sort their part in place.
        return [subset(part, slice(None)) for part in self._split[1]]

    def loaders(self, config: Config) -> list[Any]:
        """The first `merged_parts` parts train, and a part with no rows has no loader."""
        parts = merge_first(self.parts(config), config["merged_parts"] or 1)
        check_split(config, parts)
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
