"""All that a trained model holds."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import torch

from recbole_gencf.core.recommender import Recommender
from recbole_gencf.data.likes import LikeRule
from recbole_gencf.data.options import ReadOptions
from recbole_gencf.errors import UserError
from recbole_gencf.ops.rows import Rows
from recbole_gencf.serving.events import Events, no_rows, read_events, without
from recbole_gencf.serving.ids import Vocabulary
from recbole_gencf.serving.result import Result


@dataclass(frozen=True, eq=False)
class Contents:
    core: Recommender
    items: Vocabulary
    users: Vocabulary
    histories: Rows | None  # the items that each user likes; None if they were not saved
    seen_only: Rows  # each user's other items, such as those rated low: never input, and never recommended
    seen_outside: dict[str, list[str]] = field(default_factory=dict)  # the same, where the user or item is unknown
    titles: dict[str, str] = field(default_factory=dict)
    like_rule: LikeRule = field(default_factory=LikeRule)
    result: Result | None = None
    training: dict[str, Any] = field(default_factory=dict)  # the settings with which `update` goes on
    save_histories: bool = True
    last_time: float | None = None  # of the events that a model which uses time has learned from

    @classmethod
    def of(
        cls,
        core: Recommender,
        items: list[str],
        users: list[str],
        histories: Rows,
        *,
        item_ids: pd.Series | None = None,
        user_ids: pd.Series | None = None,
        titles: Mapping[str, str] | None = None,
        left_out: pd.DataFrame | None = None,
        **more: Any,
    ) -> Contents:
        """From a training run. `items` and `users` are the ids as text, in the order of `histories [U, I]`.

        `item_ids` and `user_ids` map that text to the ids as they were given. `left_out` has the user_id and item_id,
        as text, of the rows that were no likes. `more` sets the remaining fields.
        """
        item_names, user_names = (
            Vocabulary(texts, None if given is None else given.loc[texts])
            for texts, given in ((items, item_ids), (users, user_ids))
        )
        histories = histories if core.uses_time else histories.untimed
        nothing, last_time = no_rows(len(users), len(items), histories.device), last_time_of(histories)
        contents = cls(core, item_names, user_names, histories, nothing, last_time=last_time, **more)
        return contents.with_titles(titles or {}).with_seen(left_out)

    def read(self, source: Any, options: ReadOptions) -> Events:
        """Users' events, read as the model's own rows were."""
        events = read_events(source, self.like_rule, options, self.core.uses_time)
        if self.last_time is not None and events.times is not None:
            _check_unit(events.times[np.isfinite(events.times)], self.last_time)
        return events

    def with_titles(self, titles: Mapping[str, str]) -> Contents:
        return replace(self, titles={item: title for item, title in titles.items() if item in self.items.numbers})

    def with_seen(self, pairs: pd.DataFrame | None) -> Contents:
        """Count these user_id and item_id, as text, as seen too. Those with an unknown id become `seen_outside`."""
        if pairs is None or self.histories is None:
            return self
        users, items = (
            pd.Index(names.texts).get_indexer(pairs[column])
            for names, column in ((self.users, "user_id"), (self.items, "item_id"))
        )
        known = (users >= 0) & (items >= 0)
        numbers = torch.from_numpy(np.stack([users[known], items[known]])).to(self.histories.device)
        seen = self.seen_only.union(Rows.from_pairs(numbers[0], numbers[1], len(self.users), len(self.items)))
        outside: dict[str, list[str]] = {}
        for user, item in pairs.loc[~known, ["user_id", "item_id"]].drop_duplicates().to_numpy().tolist():
            outside.setdefault(user, []).append(item)
        return replace(self, seen_only=without(seen, self.histories), seen_outside=outside)

    def without_users(self) -> Contents:
        nobody = no_rows(0, len(self.items), self.device)
        return replace(self, users=self.users.emptied(), histories=None, seen_only=nobody, seen_outside={})

    @property
    def device(self) -> torch.device:
        return self.seen_only.device

    def to(self, device: torch.device) -> Contents:
        histories = None if self.histories is None else self.histories.to(device)
        return replace(self, core=self.core.to(device), histories=histories, seen_only=self.seen_only.to(device))


def last_time_of(histories: Rows) -> float | None:
    return histories.times.latest if histories.times else None


def _check_unit(times: np.ndarray, last_time: float) -> None:
    """Beside dates, a spreadsheet's day numbers would pass for seconds in 1970."""
    latest = times.max() if len(times) else last_time
    low, high = sorted([abs(latest), abs(last_time)])
    if high > 1e8 and high > 100 * low:  # 1e8 seconds is 1973
        raise UserError(
            f"These rows' times end at {latest:,.0f} and the model's at {last_time:,.0f}, so they are in another unit. "
            "Write them as the training rows had them. Dates count as seconds since 1970."
        )
