"""RecBole's `Dataset`, with its per-row Python loops replaced, and with the clean-ups behind `clean_data`."""

from logging import getLogger
from typing import Any

import numpy as np
import pandas as pd
import torch
from recbole.data.dataset import Dataset
from recbole.data.interaction import Interaction

from recbole_gencf.errors import UserError
from recbole_gencf.host import parts
from recbole_gencf.host.reading import load_feat


def remap(dataset: Dataset, remap_list: list[tuple[pd.DataFrame, str, Any]]) -> None:
    """`Dataset._remap`: number the tokens of some columns in order of appearance, from 1."""
    if not remap_list:
        return
    columns = [
        pd.Series(np.concatenate(list(feat[field])), dtype=str) if kind.value.endswith("seq") else feat[field]
        for feat, field, kind in remap_list
    ]
    codes, tokens = pd.factorize(pd.concat(columns, ignore_index=True))
    id_to_token = np.array(["[PAD]", *tokens.tolist()])
    token_to_id = {token: index for index, token in enumerate(id_to_token.tolist())}
    ends = np.cumsum([len(column) for column in columns])
    for (feat, field, kind), ids in zip(remap_list, np.split(codes + 1, ends[:-1]), strict=True):
        dataset.field2id_token.setdefault(field, id_to_token)
        dataset.field2token_id.setdefault(field, token_to_id)
        feat[field] = np.split(ids, np.cumsum(feat[field].map(len))[:-1]) if kind.value.endswith("seq") else ids


class FastDataset(Dataset):
    """Gives the stock class's ids and splits, unless `clean_data` or a noise setting is on."""

    inter_feat: Any
    file_size_list: list[int]
    rejected: pd.DataFrame | None = None  # the rows that `val_interval` removed, kept for `natural_noise`

    _load_feat = load_feat
    _remap = remap

    def _data_processing(self) -> None:
        if missing := [field for field in (self.uid_field, self.iid_field) if field not in self.field2type]:
            raise UserError(
                f"No column {missing[0]!r} was loaded from {self.dataset_path}. "
                "Name the id columns in USER_ID_FIELD and ITEM_ID_FIELD, and list them in load_col."
            )
        if self.config["clean_data"] and self.benchmark_filename_list:  # RecBole filters only unsplit data
            self.feat_name_list = self._build_feat_name_list()
            self._data_filtering()
        super()._data_processing()

    def _filter_nan_user_or_item(self) -> None:
        if not self.config["clean_data"]:
            return super()._filter_nan_user_or_item()
        for name in self.feat_name_list:
            feat = getattr(self, name)
            setattr(self, name, feat.dropna(subset=feat.columns.intersection([self.uid_field, self.iid_field])).copy())

    def _remove_duplication(self) -> None:
        super()._remove_duplication()
        for field in (self.uid_field, self.iid_field):  # hashed once here, ids are numbers to the steps that follow
            self.inter_feat[field] = pd.Categorical.from_codes(*pd.factorize(self.inter_feat[field]))
        if self.config["clean_data"]:
            # In a given split, the first copy is the one in the earliest part, so no test row is also trained on.
            keep = "first" if self.benchmark_filename_list else "last"
            repeats = self.inter_feat.duplicated([self.uid_field, self.iid_field], keep=keep)
            if repeats.any():
                getLogger(__name__).warning(f"Merged {repeats.sum():,} rows that repeat a user and item.")
                self.inter_feat = self.inter_feat[~repeats].copy()

    def _filter_by_field_value(self) -> None:
        for field in self.config["val_interval"] or {}:
            if field not in self.field2type:
                raise UserError(f"val_interval filters on {field!r}, which is not in the data, or not in load_col.")
        before = self.inter_feat.copy() if self.config["natural_noise"] else None
        super()._filter_by_field_value()
        if before is not None:
            self.rejected = before.drop(self.inter_feat.index)

    def _filter_by_inter_num(self) -> None:
        limits = {
            field: self._parse_intervals_str(self.config[f"{kind}_inter_num_interval"])
            for kind, field in (("user", self.uid_field), ("item", self.iid_field))
        }
        if self.user_feat is not None or self.item_feat is not None:
            return super()._filter_by_inter_num()
        codes = {field: pd.factorize(self.inter_feat[field])[0] + 1 for field, limit in limits.items() if limit}
        alive = np.arange(len(self.inter_feat))
        while True:
            keep = np.ones(len(alive), dtype=bool)
            for field, all_codes in codes.items():
                ids = all_codes[alive]
                keep &= self._within_intervals(np.bincount(ids), limits[field])[ids]
            if keep.all():
                break
            alive = alive[keep]
        self.inter_feat = self.inter_feat.take(alive)

    def _reset_index(self) -> None:
        if self.inter_feat.empty:
            raise UserError(
                f"No row of {self.dataset_name} is left. Check the file, and loosen val_interval, "
                "user_inter_num_interval and item_inter_num_interval."
            )
        if self.benchmark_filename_list:
            self.inter_feat = self.inter_feat.sort_index()
            ends = np.searchsorted(self.inter_feat.index, np.cumsum(self.file_size_list))
            self.file_size_list = np.diff(ends, prepend=0).tolist()
        super()._reset_index()

    def _dataframe_to_interaction(self, data: pd.DataFrame | Interaction) -> Interaction:
        return data if isinstance(data, Interaction) else super()._dataframe_to_interaction(data)

    def split_by_ratio(self, ratios: list[float], group_by: str | None = None) -> list[Dataset]:
        if group_by is None:
            return super().split_by_ratio(ratios)
        groups = pd.factorize(self.inter_feat[group_by].numpy())[0]
        order, sizes = torch.from_numpy(groups).sort(stable=True).indices, np.bincount(groups)
        # Groups of one size are cut at the same places, so RecBole's rule is asked once a size.
        distinct, size_of_group = np.unique(sizes, return_inverse=True)
        cuts = np.array([self._calcu_split_ids(size, [ratio / sum(ratios) for ratio in ratios]) for size in distinct])
        lengths = np.diff(cuts, prepend=0, append=distinct[:, None]).astype(int)[size_of_group]
        part_of_row = torch.from_numpy(np.repeat(np.tile(np.arange(len(ratios)), len(sizes)), lengths.ravel()))
        self._drop_unused_col()
        return [parts.subset(self, order[part_of_row == part]) for part in range(len(ratios))]

    def build(self) -> list[Dataset]:
        split = parts.with_validation(super().build(), self.config)
        split = parts.with_noise(split, self.rejected, self.config)
        return parts.merge_first(split, self.config["merged_parts"] or 1)
