"""RecBole's `Dataset`, with its per-row Python loops replaced, and with the clean-ups behind `clean_data`."""

import hashlib
from logging import getLogger
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from recbole.data.dataset import Dataset
from recbole.data.interaction import Interaction
from recbole.utils import FeatureSource

from recbole_gencf.data.imported import events_file
from recbole_gencf.data.limits import check_id_lengths
from recbole_gencf.errors import UserError
from recbole_gencf.host import future, parts, reading, splitting
from recbole_gencf.host.config import DATA_VERSION_KEY


class FastDataset(Dataset):
    """Gives the stock class's ids and splits, except that times are exact and that `clean_data` and noise apply.

    Args:
        config: RecBole's settings.
        table: rows of user_id, item_id and maybe rating and timestamp, which are used in place of any file.
    """

    inter_feat: Any
    feat_name_list: list[str]
    file_size_list: list[int]
    digest: str  # of the bytes or the table that were read
    origin: Any  # what a cached copy was made from
    rejected: pd.DataFrame  # user_id and item_id, as text, of the rows that `val_interval` removed
    # Of the parts of a split by time:
    timed = False  # whether a model may use their times
    known: future.Known | None = None  # the ids that are evaluated

    def __init__(self, config: Any, table: pd.DataFrame | None = None) -> None:
        self.rejected = pd.DataFrame({"user_id": [], "item_id": []}, dtype=str)
        self._table, self._digest = table, hashlib.sha256()
        super().__init__(config)
        self.digest = self._digest.hexdigest()[:32]
        del self._table, self._digest

    @property
    def _as_in_format_1(self) -> bool:
        """A checkpoint fits only the split that it was trained on: float32 times, and the last of repeated rows."""
        return self.config[DATA_VERSION_KEY] == 1

    @property
    def _keeps_repeats(self) -> bool:
        return bool(self.config["repeatable"]) and not self._as_in_format_1

    def _load_data(self, token: str, dataset_path: str) -> None:
        if self._table is None:
            return super()._load_data(token, dataset_path)
        self.benchmark_filename_list = self.user_feat = self.item_feat = None
        self.inter_feat = reading.load_table(self, self._table, FeatureSource.INTERACTION, self._digest)
        self.field2source |= {self.uid_field: FeatureSource.USER_ID, self.iid_field: FeatureSource.ITEM_ID}

    def _load_feat(self, filepath: str, source: Any) -> pd.DataFrame | None:
        if source is FeatureSource.INTERACTION and self._keeps_repeats and not self.benchmark_filename_list:
            filepath = str(events_file(Path(filepath).parent, self.dataset_name))
        table = reading.load_file(self, filepath, source, self._digest)
        if source is FeatureSource.INTERACTION:
            self._check_id_columns(() if table is None else table.columns, filepath)
        return table

    def _get_load_and_unload_col(self, source: Any) -> tuple[set[str] | None, set[str] | None]:
        load, unload = super()._get_load_and_unload_col(source)
        if load and source is FeatureSource.INTERACTION and future.wants_times(self.config):
            load |= {self.time_field}
        return load, unload

    def _fill_nan(self) -> None:
        if future.wants_times(self.config) and future.has_times(self):  # a row with no time is taken to be old
            times = self.inter_feat[self.time_field].where(np.isfinite)
            self.inter_feat[self.time_field] = times.fillna(times.min()).fillna(0)
        super()._fill_nan()

    def _check_id_columns(self, loaded: Any, place: str) -> None:
        if missing := [field for field in (self.uid_field, self.iid_field) if field not in loaded]:
            raise UserError(
                f"No column {missing[0]!r} was loaded from {place}. "
                "Name the id columns in USER_ID_FIELD and ITEM_ID_FIELD, and list them in load_col."
            )

    def _data_processing(self) -> None:
        self._check_id_columns(self.inter_feat.columns, self.dataset_name)
        for key in ("val_interval", "threshold"):
            for field in self.config[key] or {}:
                if field not in self.field2type:
                    raise UserError(f"{key} needs the column {field!r}, which is not in the data, or not in load_col.")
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
        if self.config["clean_data"] and not self._keeps_repeats:
            self._merge_repeats()

    def _merge_repeats(self) -> None:
        """An item is new to a user once, at its first time. Its other values, such as the rating, are the latest."""
        rows, pair = self.inter_feat, [self.uid_field, self.iid_field]
        users, items = (rows[field].cat.codes.to_numpy(np.int64) for field in pair)
        if not (count := (np.diff(np.sort(users << 32 | items)) == 0).sum()):  # sorting scales better than hashing
            return
        getLogger(__name__).warning(f"Merged {count:,} rows that repeat a user and item. repeatable=True keeps them.")
        if self.benchmark_filename_list:  # the first copy is in the earliest part, so no test row is also trained on
            merged = rows.drop_duplicates(pair)
        elif self._as_in_format_1:
            merged = rows.drop_duplicates(pair, keep="last")
        else:
            timed = rows.sort_values(self.time_field, kind="stable") if self.time_field in rows else rows
            first = timed.drop_duplicates(pair)[rows.columns.intersection([*pair, self.time_field])]
            latest = timed.drop_duplicates(pair, keep="last").drop(columns=self.time_field, errors="ignore")
            merged = first.join(latest.set_index(pair), on=pair)[rows.columns].loc[rows.index.intersection(first.index)]
        self.inter_feat = merged.copy()

    def _filter_by_field_value(self) -> None:
        if self.config["val_interval"]:
            before = self.inter_feat[[self.uid_field, self.iid_field]].set_axis(["user_id", "item_id"], axis=1)
            super()._filter_by_field_value()
            self.rejected = before.drop(self.inter_feat.index).astype(str).reset_index(drop=True)

    def _filter_by_inter_num(self) -> None:
        if self.user_feat is not None or self.item_feat is not None:
            return super()._filter_by_inter_num()
        limits = {
            field: self._parse_intervals_str(self.config[f"{kind}_inter_num_interval"])
            for kind, field in (("user", self.uid_field), ("item", self.iid_field))
        }
        codes = {field: self.inter_feat[field].cat.codes.to_numpy(int) + 1 for field in limits if limits[field]}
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

    def _remap(self, remap_list: list[tuple[pd.DataFrame, str, Any]]) -> None:
        """Number the tokens of some columns in order of appearance, from 1."""
        if not remap_list:
            return
        columns = [
            pd.Series(np.concatenate(list(feat[field])), dtype=str) if kind.value.endswith("seq") else feat[field]
            for feat, field, kind in remap_list
        ]
        codes, found = pd.factorize(pd.concat(columns, ignore_index=True))
        if remap_list[0][1] in (self.uid_field, self.iid_field):
            check_id_lengths(pd.Series(found).astype(str), remap_list[0][1])
        tokens = ["[PAD]", *found.tolist()]
        # An array of text gives every token the room of the longest.
        id_to_token = np.array(tokens, dtype=str if max(map(len, tokens)) <= 64 else object)
        token_to_id = {token: index for index, token in enumerate(tokens)}
        ends = np.cumsum([len(column) for column in columns])
        for (feat, field, kind), ids in zip(remap_list, np.split(codes + 1, ends[:-1]), strict=True):
            self.field2id_token.setdefault(field, id_to_token)
            self.field2token_id.setdefault(field, token_to_id)
            feat[field] = np.split(ids, np.cumsum(feat[field].map(len))[:-1]) if kind.value.endswith("seq") else ids

    def _dataframe_to_interaction(self, data: pd.DataFrame | Interaction) -> Interaction:
        if isinstance(data, Interaction):
            return data
        rows = super()._dataframe_to_interaction(data)
        if self.time_field in data and data[self.time_field].dtype == np.float64 and not self._as_in_format_1:
            rows[self.time_field] = torch.tensor(data[self.time_field].to_numpy())  # float32 ties within 128 seconds
        return rows

    def split_by_ratio(self, ratios: list[float], group_by: str | None = None) -> list[Dataset]:
        return super().split_by_ratio(ratios) if group_by is None else splitting.by_ratio(self, ratios, group_by)

    def leave_one_out(self, group_by: str, leave_one_mode: str) -> list[Dataset]:
        return splitting.leave_one_out(self, group_by, leave_one_mode)

    def build(self) -> list[Dataset]:
        self._change_feat_format()
        splitting.check_columns(self)
        by_time = "TS" in self.config["eval_args"]["split"] and not self.benchmark_filename_list
        split = future.split_by_time(self)[0] or (splitting.by_time(self) if by_time else super().build())
        split = parts.with_validation(split, self.config)
        splitting.check_parts(split)
        split = parts.with_noise(split, self.rejected, self.config)
        return parts.merge_first(split, self.config["merged_parts"] or 1)
