"""Testing on the future: validation and test are the last stretches of time, for all users alike."""

from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import pairwise
from typing import Any

import torch
from recbole.data.dataset import Dataset
from recbole.utils import FeatureType
from torch import Tensor

from recbole_gencf.errors import UserError
from recbole_gencf.host.parts import subset


@dataclass(frozen=True)
class Known:
    """The users and items that have a row in an earlier part, as masks over their ids."""

    users: Tensor
    items: Tensor

    def rows_of(self, part: Dataset, new_users: bool = False) -> Dataset:
        """The rows of known items, by users with a history or else by those with none."""
        rows = part.inter_feat
        return subset(part, (self.users[rows[part.uid_field]] != new_users) & self.items[rows[part.iid_field]])


def wants_times(config: Any) -> bool:
    return config["split_by"] in ("auto", "time")


def has_times(dataset: Dataset) -> bool:
    """A column that RecBole has rescaled as a feature holds times no more."""
    config, field = dataset.config, dataset.time_field
    rescaled = config["normalize_all"] or field in [*(config["normalize_field"] or ()), *config["numerical_features"]]
    return dataset.field2type.get(field) is FeatureType.FLOAT and field in dataset.inter_feat and not rescaled


def split_by_time(dataset: Dataset) -> tuple[list[Dataset] | None, str]:
    """`[train, valid, test]` or, where `split_by=auto` has to do without, None and the reason."""
    if not wants_times(dataset.config):
        return None, ""
    if not has_times(dataset):
        split, obstacle = [], f"the data has no column of times, such as {dataset.time_field}:float"
    else:
        split = _marked(_cut(dataset))
        obstacle = _obstacle(split)
    if not obstacle:
        return split, ""
    if dataset.config["split_by"] == "time" or dataset.config["test_from"] is not None:
        raise UserError(f"Cannot split by time: {obstacle}. See test_from, valid_ratio and split_by.")
    return None, obstacle if split else ""


def _cut(dataset: Dataset) -> list[Dataset]:
    config, times = dataset.config, dataset.inter_feat[dataset.time_field]
    if dataset.benchmark_filename_list:
        if config["test_from"] is not None:
            raise UserError("This data set comes with its test rows, so test_from cannot choose them. Leave it out.")
        part_of_row = torch.repeat_interleave(torch.tensor(dataset.file_size_list))
        if len(dataset.file_size_list) != 2:
            return [subset(dataset, part_of_row == part) for part in range(len(dataset.file_size_list))]
        tested = part_of_row == 1
    else:
        tested = times >= _test_start(times, 0.9 if config["test_from"] is None else config["test_from"])
    validated = ~tested & (times >= _time_at(times[~tested], 1 - config["valid_ratio"]))
    return [subset(dataset, rows) for rows in (~tested & ~validated, validated, tested)]


def _test_start(times: Tensor, test_from: float | str) -> float:
    if isinstance(test_from, str):
        date = datetime.fromisoformat(test_from)
        return date.replace(tzinfo=date.tzinfo or UTC).timestamp()
    return _time_at(times, test_from) if test_from < 1 else test_from


def _time_at(times: Tensor, share: float) -> float:
    """The time before which about this share of the rows lie. Rows of one time, such as a basket's, stay together."""
    distinct, counts = times.unique(return_counts=True)
    if share == 1 or len(distinct) < 2:
        return torch.inf
    return float(distinct[1:][(counts.cumsum(0)[:-1] - share * len(times)).abs().argmin()])


def _marked(split: list[Dataset]) -> list[Dataset]:
    """Models get the times only if no part reaches into the next. Else a trend would know of the test's own days."""
    times = [part.inter_feat[part.time_field] for part in split if len(part)]
    in_order = all(before.max() <= after.min() for before, after in pairwise(times))
    users, items = (torch.zeros(count, dtype=torch.bool) for count in (split[0].user_num, split[0].item_num))
    for index, part in enumerate(split):
        part.timed, part.known = in_order, Known(users, items) if index else None
        users = users.index_fill(0, part.inter_feat[part.uid_field], True)
        items = items.index_fill(0, part.inter_feat[part.iid_field], True)
    return split


def _obstacle(split: list[Dataset]) -> str:
    train, config, given = split[0], split[0].config, split[0].benchmark_filename_list
    if given and len(given) != 2 and not (len(given) == 3 and train.timed):
        return "the given parts do not follow one another in time"
    if not len(train):
        return "no row is earlier than the test"
    for part, name, needed in (
        (split[2], "test", not given or len(split[2])),
        (split[1], "validation", config["valid_ratio"] > 0),
    ):
        if needed and not len(part):
            return f"no row is late enough for the {name}"
        if needed and not len(part.known.rows_of(part)):
            return f"no user with a history takes a known item in the {name} rows"
    return ""
