"""RecBole's steps from settings to a trainer, as our commands take them for any general model.

They give what `create_dataset`, `data_preparation`, `get_model` and `get_trainer` give our own models.
"""

from inspect import unwrap
from typing import Any

import pandas as pd
from recbole.config import Config
from recbole.data import utils as recbole_data
from recbole.utils import init_seed

from recbole_gencf.host import loaders
from recbole_gencf.host.caches import cached_dataset
from recbole_gencf.host.dataset import FastDataset
from recbole_gencf.host.model_trainers import trainer_for
from recbole_gencf.host.parts import merge_first, subset
from recbole_gencf.host.trainer import CheckpointingTrainer
from recbole_gencf.models.base import HistoryRecommender, interaction_rows
from recbole_gencf.models.provenance import Provenance


def read_dataset(config: Config, table: pd.DataFrame | None = None) -> FastDataset:
    """The filtered and numbered rows of the data set's files, or of `table`."""
    dataset = cached_dataset(config) if table is None else FastDataset(config, table)
    dataset._change_feat_format()
    return dataset


def split_dataset(config: Config, dataset: FastDataset) -> list[FastDataset]:
    """`[train, valid, test]`. The data set stays as it is, so it can be split again."""
    dataset = subset(dataset, slice(None))
    dataset.config = config
    init_seed(config["seed"], config["reproducibility"])
    return dataset.build()


def build_loaders(config: Config, parts: list[FastDataset]) -> list[Any]:
    """A loader for each part, or None for an empty one."""
    parts = [subset(part, slice(None)) for part in parts]  # some loaders sort their part in place
    whole = merge_first(parts, 3)[0] if config["repeatable"] else parts[0]
    samplers = loaders.create_samplers(unwrap(recbole_data.create_samplers), config, whole, parts)
    return [
        loaders.get_dataloader(unwrap(recbole_data.get_dataloader), config, phase)(
            config, part, sampler, phase == "train" and config["shuffle"]
        )
        if len(part)
        else None
        for phase, part, sampler in zip(loaders.PHASES, parts, samplers, strict=True)
    ]


def build_model(config: Config, train: FastDataset) -> Any:
    init_seed(config["seed"], config["reproducibility"])
    model = config.model_class(config, train).to(config["device"])
    if not isinstance(model, HistoryRecommender):  # ours take note of their data themselves
        model.provenance = Provenance.of(train, interaction_rows(train))
    return model


def build_trainer(config: Config, model: Any, files: bool = True) -> Any:
    """Without `files`, the trainer makes no folder, TensorBoard log or checkpoint."""
    return trainer_for(config, model, files)


def evaluated_like(trainer: Any, model: Any, data: Any) -> dict[str, float]:
    """The figures of another model, by this trainer's settings and with what it knows of the training rows."""
    other = type("Trainer", (CheckpointingTrainer,), {"files": False})(trainer.config, model)
    other.eval_collector.data_struct = trainer.eval_collector.data_struct
    return other.evaluate(data, load_best_model=False)
