"""Batches of users, for training and for ranking all items, with no per-user work in Python."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from logging import getLogger
from typing import Any

import numpy as np
import torch
from recbole.data.dataloader import AbstractDataLoader, FullSortEvalDataLoader, UserDataLoader
from recbole.data.interaction import Interaction
from torch import Tensor

from recbole_gencf.errors import UserError
from recbole_gencf.host import distributed
from recbole_gencf.host.future import wants_times
from recbole_gencf.host.names import is_ours
from recbole_gencf.host.parts import seeded, subset
from recbole_gencf.host.patching import Stock
from recbole_gencf.models.base import interaction_rows, training_batch_size
from recbole_gencf.ops.rows import Rows
from recbole_gencf.ops.tensors import batch_cells, spans

PHASES = ("train", "valid", "test")
RankingBatch = tuple[Interaction, tuple[Tensor, Tensor], Tensor, Tensor]  # users, their seen cells, their positives


@dataclass
class SeenParts:
    """Stands in for RecBole's sampler, which keeps Python sets for each user, when no negatives are drawn."""

    phase: str
    datasets: list[Any]


def needs_no_negatives(config: Any, trains_without: bool) -> bool:
    trains_without = trains_without or config["train_neg_sample_args"]["distribution"] == "none"
    return trains_without and set(config["eval_args"]["mode"].values()) == {"full"}


def seen_parts(parts: list[Any]) -> list[SeenParts]:
    return [SeenParts(phase, parts) for phase in PHASES]


class UserLoader(UserDataLoader):
    """Shuffled batches of the users who have training rows. RecBole's own also trains on the padding user."""

    def __init__(self, config: Any, dataset: Any, sampler: Any, shuffle: bool = True) -> None:
        self.logger, self.uid_field = getLogger(), dataset.uid_field
        self.user_list = Interaction({self.uid_field: dataset.inter_feat[self.uid_field].bincount().nonzero()[:, 0]})
        self.sample_size = len(self.user_list)
        AbstractDataLoader.__init__(self, config, dataset, sampler, shuffle=shuffle)

    def _init_batch_size_and_step(self) -> None:
        self.step = training_batch_size(self.config, self.sample_size)
        self.set_batch_size(self.step)

    def collate_fn(self, index: list[int]) -> Interaction:
        return Interaction({self.uid_field: self.user_list[self.uid_field][np.array(index)]})


class RankingLoader(FullSortEvalDataLoader):
    """The stock loader's batches, cut from sparse rows. With several processes, each takes its share of the users."""

    def __init__(self, config: Any, dataset: Any, sampler: Any, shuffle: bool = False) -> None:
        self.logger, self.uid_field, self.iid_field = getLogger(), dataset.uid_field, dataset.iid_field
        self.positives = interaction_rows(dataset, padding=True)
        earlier = (
            [subset(dataset, slice(0))] if config["repeatable"] else sampler.datasets[: PHASES.index(sampler.phase)]
        )
        seen = interaction_rows(*earlier, padding=True)
        self.history = seen.where(~self.positives.contains(seen.users, seen.items))
        self.uid_list = distributed.own_share(self.positives.sizes.nonzero()[:, 0])
        self.user_df = dataset.join(Interaction({self.uid_field: self.uid_list}))
        self.sample_size = len(self.uid_list)
        AbstractDataLoader.__init__(self, distributed.as_single(config), dataset, sampler, shuffle=False)

    def __bool__(self) -> bool:
        """RecBole skips an empty loader. A process with no share must still take part in gathering the metrics."""
        return len(self._dataset) > 0

    def _init_batch_size_and_step(self) -> None:
        """RecBole's default `eval_batch_size` would mean one user a batch."""
        cells = max(self.config["eval_batch_size"], batch_cells(self.config["device"]))
        self.step = max(cells // self._dataset.item_num, 1)
        self.set_batch_size(self.step * self._dataset.item_num)

    def collate_fn(self, index: list[int]) -> RankingBatch:
        return self._batch(self.user_df[index[0] : index[-1] + 1], self.history, self.positives)

    def _batch(self, users: Interaction, history: Rows, positives: Rows) -> RankingBatch:
        history, positives = history[users[self.uid_field]], positives[users[self.uid_field]]
        return users, (history.users, history.items), positives.users, positives.items

    def on(self, device: torch.device) -> "PlacedLoader":
        """All the batches, cut on `device`."""
        users, rows = self.user_df.to(device), (self.history.to(device), self.positives.to(device))
        return PlacedLoader(self._dataset, [self._batch(users[part], *rows) for part in spans(len(users), self.step)])

    # RecBole's case_study, and users' code, read the stock loader's per-user tables.
    @cached_property
    def uid2history_item(self) -> np.ndarray:
        return _per_user(self.history)

    @cached_property
    def uid2positive_item(self) -> np.ndarray:
        return _per_user(self.positives)

    @property
    def uid2items_num(self) -> np.ndarray:
        return self.positives.sizes.numpy()


class PlacedLoader(FullSortEvalDataLoader):
    """Ready batches, with as much of a loader as `Trainer.evaluate` reads."""

    def __init__(self, dataset: Any, batches: list[RankingBatch]) -> None:
        self._dataset, self.batches = dataset, batches

    def __iter__(self) -> Iterator[RankingBatch]:
        return iter(self.batches)

    def __len__(self) -> int:
        return len(self.batches)

    def __bool__(self) -> bool:
        return True  # as for RankingLoader


def _per_user(rows: Rows) -> np.ndarray:
    return np.fromiter(rows.items.split(rows.sizes.tolist()), dtype=object, count=len(rows))


def create_samplers(stock: Stock, config: Any, dataset: Any, parts: list[Any]) -> Any:
    """RecBole's `create_samplers`, which is spared where no negatives are drawn."""
    if needs_no_negatives(config, is_ours(config)):
        return seen_parts(parts)
    try:
        return stock(config, dataset, parts)
    except ValueError as error:
        if "interacted with all items" not in str(error):
            raise
        raise UserError(
            "A user has every item, so no negative can be drawn for them. Leave such users out with "
            f"user_inter_num_interval='[1,{dataset.item_num - 1})', or rank with eval_args.mode=full."
        ) from error


def get_dataloader(stock: Stock, config: Any, phase: str) -> Any:
    """RecBole's `get_dataloader`, with our loaders where they apply."""
    loader = stock(config, phase)
    if phase == "train":
        return UserLoader if is_ours(config) else loader
    return evaluation_loader(loader, config, phase)


def evaluation_loader(stock: type, config: Any, phase: str) -> Callable[..., Any]:
    """What `get_dataloader` returns in place of `stock`. Validation keeps only `valid_users` users, if that is set.

    A split by time is scored as a saved model would be: on the users and items that an earlier part has.
    """
    loader = RankingLoader if stock is FullSortEvalDataLoader else stock
    limit = config["valid_users"] if phase == "valid" else None
    if not limit and config["single_spec"] and not wants_times(config):
        return loader

    def build(config: Any, dataset: Any, sampler: Any, shuffle: bool = False) -> Any:
        if known := getattr(dataset, "known", None):
            dataset = known.rows_of(dataset)
        users = dataset.inter_feat[dataset.uid_field]
        present = users.unique()
        chosen = present[torch.randperm(len(present), generator=seeded(config))[:limit]]
        return loader(distributed.as_single(config), subset(dataset, torch.isin(users, chosen)), sampler, shuffle)

    return build
