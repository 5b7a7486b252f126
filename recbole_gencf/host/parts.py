"""Changes to a split `[train, valid, test]`: drawing validation rows, adding noise, and merging parts to refit."""

from typing import Any

import pandas as pd
import torch
from recbole.data.dataset import Dataset
from recbole.data.interaction import Interaction, cat_interactions
from torch import Tensor

from recbole_gencf.errors import UserError
from recbole_gencf.models.base import interaction_rows


def subset(dataset: Dataset, index: Tensor | slice) -> Dataset:
    """RecBole's own indexing goes through a Python list."""
    return dataset.copy(Interaction({name: column[index] for name, column in dataset.inter_feat.interaction.items()}))


def seeded(config: Any) -> torch.Generator:
    return torch.Generator().manual_seed(config["seed"])


def with_validation(split: list[Dataset], config: Any) -> list[Dataset]:
    """Given only training and test parts, move `valid_ratio` of the training rows to validation."""
    if len(split) == 3:
        return split
    if len(split) != 2:
        raise UserError(f"A split needs two parts (train, test) or three (train, valid, test), not {len(split)}.")
    train, test = split
    ratio = 0.1 if config["valid_ratio"] is None else config["valid_ratio"]
    if config["valid_rows"] == "last":
        users = train.inter_feat[train.uid_field]
        later = torch.tensor(pd.Series(users.numpy()).groupby(users.numpy()).cumcount(ascending=False).to_numpy())
        held_out = later + 0.5 < ratio * users.bincount()[users]
    else:
        held_out = torch.randperm(len(train), generator=seeded(config)) < round(ratio * len(train))
    return [subset(train, ~held_out), subset(train, held_out), test]


def merge_first(split: list[Dataset], count: int) -> list[Dataset]:
    """Train on the first `count` parts, and leave the others of them empty."""
    if count == 1:
        return split
    train = split[0].copy(cat_interactions([part.inter_feat for part in split[:count]]))
    return [train, *(subset(part, slice(0)) for part in split[1:count]), *split[count:]]


def with_noise(split: list[Dataset], rejected: pd.DataFrame, config: Any) -> list[Dataset]:
    """Add false positives, as in Section 4.2 of the FlowCF paper. No added pair is in any part already."""
    train, valid, test = split
    generator = seeded(config)
    if config["natural_noise"]:
        if rejected.empty:
            raise UserError("natural_noise adds the rows that val_interval removes, and it removed none. Set both.")
        fields = {"user_id": train.uid_field, "item_id": train.iid_field}
        ids = pd.DataFrame({name: rejected[name].map(train.field2token_id[field]) for name, field in fields.items()})
        users, items = torch.tensor(ids.dropna().drop_duplicates().to_numpy(dtype="int64")).T.contiguous()
        new = ~interaction_rows(*split, padding=True).contains(users, items)
        to_valid = torch.rand(len(users), generator=generator) < len(valid) / (len(train) + len(valid))
        train = _extended(train, users[new & ~to_valid], items[new & ~to_valid])
        valid = _extended(valid, users[new & to_valid], items[new & to_valid])
    if config["random_noise"]:
        # Each chosen training row brings one random item to its user. Draws that hit a known pair are made again.
        chosen = torch.randperm(len(train), generator=generator)[: round(config["random_noise"] * len(train))]
        users = train.inter_feat[train.uid_field][chosen]
        for _ in range(20):
            items = torch.randint(1, train.item_num, users.shape, generator=generator)
            new = ~interaction_rows(train, valid, test, padding=True).contains(users, items)
            new &= torch.tensor(~pd.Series((users * train.item_num + items).numpy()).duplicated().to_numpy())
            train, users = _extended(train, users[new], items[new]), users[~new]
            if not len(users):
                break
    return [train, valid, test]


def _extended(part: Dataset, users: Tensor, items: Tensor) -> Dataset:
    """The part with more rows, whose other columns are 1."""
    added = {name: rows.new_ones(len(users), *rows.shape[1:]) for name, rows in part.inter_feat.interaction.items()}
    added |= {part.uid_field: users, part.iid_field: items}
    return part.copy(cat_interactions([part.inter_feat, Interaction(added)]))
