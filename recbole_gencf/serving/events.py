"""Users' events, from the forms that people hand them over in: a mapping, a table, a matrix or a file."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
import torch

from recbole_gencf.data.ids import as_text
from recbole_gencf.data.likes import LikeRule
from recbole_gencf.data.options import AUTO, ReadOptions
from recbole_gencf.errors import UserError
from recbole_gencf.ops.rows import Rows
from recbole_gencf.serving.ids import id_list, is_bare, warn

_ROWS_LOST = re.compile("with no user or no item|no rating in")  # the reader's notes that a caller must hear


@dataclass(frozen=True)
class IdColumn:
    """The id in each row, as its number among the distinct ids."""

    codes: np.ndarray  # [rows]
    texts: list[str]
    given: list[Any] | None  # a file's ids have no type

    @classmethod
    def of(cls, values: Iterable[Any]) -> IdColumn:
        numbers: dict[str, int] = {}
        codes: list[int] = []
        given: list[Any] = []
        for value in values:
            codes.append(numbers.setdefault(as_text(value), len(numbers)))
            if len(given) < len(numbers):
                given.append(value)
        return cls(np.array(codes, dtype=np.int64), list(numbers), given)

    @classmethod
    def of_series(cls, values: pd.Series) -> IdColumn:
        """A gap is the id "", which no model knows."""
        codes, found = pd.factorize(values)
        distinct = cls.of([*found.tolist(), *[""] * bool((codes < 0).any())])
        return cls(distinct.codes[codes], distinct.texts, distinct.given)


@dataclass(frozen=True)
class Events:
    """Rows of a user and an item. A row that is not `liked` only says that the user has seen the item."""

    users: IdColumn  # its texts also name users with no row
    items: IdColumn
    liked: np.ndarray  # [rows]
    rated_low: np.ndarray  # [rows]: these also take back an earlier like
    titles: dict[str, str] = field(default_factory=dict)
    times: np.ndarray | None = None  # [rows]: seconds since 1970, or NaN for "now"

    @classmethod
    def of_lists(cls, lists: Iterable[tuple[Any, Any]]) -> Events:
        """From pairs of a user and the items that they like."""
        pairs = [(user, [] if items is None else id_list(items)) for user, items in lists]
        users = IdColumn.of(user for user, _ in pairs)
        items = IdColumn.of(item for _, each in pairs for item in each)
        codes = users.codes.repeat([len(each) for _, each in pairs])
        return cls(
            IdColumn(codes, users.texts, users.given), items, np.ones(len(codes), bool), np.zeros(len(codes), bool)
        )

    def rows(self, users: np.ndarray, items: np.ndarray, shape: tuple[int, int], chosen: Any = True) -> Rows:
        """The `chosen` events. `users` and `items` give each distinct id its number, or -1 to leave its events out."""
        users, items = users[self.users.codes], items[self.items.codes]
        kept = (users >= 0) & (items >= 0) & chosen
        times = None if self.times is None else torch.from_numpy(self.times[kept])
        return Rows.from_pairs(torch.from_numpy(users[kept]), torch.from_numpy(items[kept]), *shape, times)

    def added_to(
        self, histories: Rows, seen_only: Rows, users: np.ndarray, items: np.ndarray, repeats: bool
    ) -> tuple[Rows, Rows]:
        """Histories, and the items that are seen but not in them, after these events.

        Unless `repeats` count, an item keeps the time of its first event.
        """

        def rows(chosen: np.ndarray) -> Rows:
            return self.rows(users, items, (len(histories), histories.n_items), chosen).to(histories.device)

        if not self.liked.all():
            histories, seen_only = without(histories, rows(self.rated_low)), seen_only.union(rows(~self.liked).untimed)
        histories = histories.union(rows(self.liked)) if len(histories.items) else rows(self.liked)
        return histories if repeats else histories.earliest(), without(seen_only, histories)


def read_events(source: Any, rule: LikeRule, options: ReadOptions = AUTO, with_times: bool = False) -> Events:
    """`rule` says which of a table's rows are likes. In a mapping from users to their items, all are."""
    if isinstance(source, Mapping | pd.Series):
        return Events.of_lists(source.items())
    if not is_table(source) and not isinstance(source, str):
        raise UserError(
            f"Give a mapping such as {{'new': ['50', '181']}}, a DataFrame or a file, not a {type(source).__name__}."
        )
    from recbole_gencf.data.interactions import read_histories  # slow to import

    found = read_histories(source, rule, options, with_times)
    for note in filter(_ROWS_LOST.search, found.notes):
        warn(note)
    table, typed = found.table, not isinstance(source, str | PathLike)
    users, items = (
        IdColumn(ids.index.get_indexer(table[name]), ids.index.tolist(), ids.tolist() if typed else None)
        for name, ids in (("user_id", found.user_ids), ("item_id", found.item_ids))
    )
    by_rating = LikeRule({name: interval for name, interval in rule.intervals.items() if name == "rating"})
    rated_low = ~by_rating.keeps(table.drop(columns=["label", "quantity"], errors="ignore"))
    if "rating" in table:
        rated_low &= table["rating"].notna().to_numpy()
    times = table["timestamp"].to_numpy(float) if with_times and "timestamp" in table else None
    return Events(users, items, rule.keeps(table), rated_low, found.titles, times)


def read_pairs(source: Any, rule: LikeRule, options: ReadOptions) -> Events:
    """Users and items, whatever else their rows say. Of `rule`, only the names of the two id columns apply."""
    if isinstance(source, Mapping | pd.Series):
        return Events.of_lists(source.items())
    names = {key: name for key, name in rule.reading.items() if key in ("user_col", "item_col")}
    return read_events(source, LikeRule(reading=names), replace(options, label_col="none", quantity_col="none"))


def id_columns(table: pd.DataFrame, rule: LikeRule, options: ReadOptions) -> tuple[IdColumn, IdColumn]:
    """The user and the item of every row, even of one with a gap."""
    names: Any = ["user_id", "item_id"]
    if options.user_col or options.item_col or not all(name in table for name in names):
        from recbole_gencf.data.importing.columns import choose_columns

        header = list(map(str, table.columns))
        recalled = {key: name for key, name in rule.reading.items() if name in header and not getattr(options, key)}
        names = table.columns[list(choose_columns(header, replace(options, **recalled), ("user", "item")).values())]
    return IdColumn.of_series(table[names[0]]), IdColumn.of_series(table[names[1]])


def for_each_user(source: Any, users: list[Any] | None) -> Any:
    """`source` as a mapping or a table if it gives each user their own items, and None if it is one list for all."""
    if isinstance(source, pd.DataFrame) and source.shape[1] == 1:
        return None
    if isinstance(source, Mapping) or is_table(source):
        return source
    if is_bare(source) or all(map(is_bare, source)):
        return None
    if isinstance(source, pd.Series):  # of lists, as groupby makes
        return source
    if users is None or len(users) != len(source):
        raise UserError("A list of lists needs one for each user. Or give a mapping from users to their items.")
    return pd.Series(list(source), pd.Index(users, dtype=object, tupleize_cols=False), object)  # users may repeat


def is_table(source: Any) -> bool:
    return isinstance(source, PathLike) or hasattr(source, "columns") or hasattr(source, "tocsr")


def no_rows(n_users: int, n_items: int, device: torch.device) -> Rows:
    starts = torch.zeros(n_users + 1, dtype=torch.int64, device=device)
    return Rows(starts, starts[:0], n_items)


def without(rows: Rows, others: Rows) -> Rows:
    return rows.where(~others.contains(rows.users, rows.items)) if len(rows.items) else rows
