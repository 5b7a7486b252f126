"""Preparing a data set once, and loaders for any model on it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from recbole.config import Config

from recbole_gencf.errors import UserError
from recbole_gencf.host import pipeline
from recbole_gencf.host.config import READING_KEYS, SPLITTING_KEYS, changed
from recbole_gencf.host.dataset import FastDataset
from recbole_gencf.host.parts import merge_first
from recbole_gencf.training.protocol import check_cutoffs, check_split, describe, describe_parts
from recbole_gencf.training.sources import GivenData, download_if_missing

log = logging.getLogger(__name__)


def data_key(config: Config) -> str:
    """Equal for two runs just when they get the same split."""
    return repr([config[key] for key in (*READING_KEYS, *SPLITTING_KEYS)])


class Splits:
    """Keeps the last data set that was read, and its last split."""

    def __init__(self, data: GivenData | None = None) -> None:
        self.data = data
        self._read: tuple[str, FastDataset] | None = None
        self._split: tuple[str, list[FastDataset]] | None = None
        self._announced: set[str] = set()

    def dataset(self, config: Config) -> FastDataset:
        """All the rows that pass the filters, and no added noise."""
        key = repr([config[key] for key in READING_KEYS])
        if self._read is None or self._read[0] != key:
            if self.data is None:
                download_if_missing(config)
            with _settings_must_suit(config):
                self._read = key, pipeline.read_dataset(config, self.data and self.data.rows(config["repeatable"]))
        return self._read[1]

    def parts(self, config: Config) -> list[FastDataset]:
        """`[train, valid, test]`, as `init_seed`, `create_dataset` and `data_preparation` would give them."""
        dataset = self.dataset(config)
        check_cutoffs(config, dataset)
        if self._split is None or self._split[0] != data_key(config):
            with _settings_must_suit(config):
                self._split = data_key(config), pipeline.split_dataset(changed(config, merged_parts=None), dataset)
                banner = describe(config, dataset)
            if banner not in self._announced:
                self._announced.add(banner)
                log.info(f"{banner}\n{describe_parts(self._split[1])}")
        return self._split[1]

    def loaders(self, config: Config) -> list[Any]:
        """The first `merged_parts` parts train, and a part with no rows has no loader."""
        parts = merge_first(self.parts(config), config["merged_parts"] or 1)
        check_split(config, parts)
        with _settings_must_suit(config):
            return pipeline.build_loaders(config, parts)


@contextmanager
def _settings_must_suit(config: Config) -> Iterator[None]:
    """RecBole meets a data setting that does not suit the files with one of Python's own errors."""
    try:
        yield
    except UserError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError, NotImplementedError) as error:
        cause = f"{type(error).__name__}: {' '.join(str(error).split())}"
        raise UserError(f"Cannot prepare the data set {config['dataset']} with these settings. {cause}") from error
