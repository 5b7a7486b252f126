"""Which events count as likes, and which of a user's events with an item is the first."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from recbole_gencf.data.notes import Notes, counted
from recbole_gencf.data.options import ReadOptions
from recbole_gencf.errors import UserError

_NOT_LIKES = {"label": "a label such as 0, no or returned", "quantity": "a quantity of 0 or less (returns)"}


@dataclass(frozen=True)
class LikeRule:
    """The events that a model learns from. A row with a label of 0, or a return, is never one of them.

    Attributes:
        intervals: in the form of RecBole's `val_interval`, as in `LikeRule({"rating": "[4,inf)"})`.
        reading: the `ReadOptions` that were given for the training rows, and that hold for later rows too.
    """

    intervals: dict[str, Any] = field(default_factory=dict)
    reading: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def from_min_rating(cls, min_rating: float | None) -> "LikeRule":
        if min_rating is not None and not math.isfinite(min_rating):
            raise UserError(f"--min_rating must be a number, not {min_rating}.")
        return cls({} if min_rating is None else {"rating": f"[{float(min_rating)},inf)"})

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> "LikeRule":
        rule = cls(**{key: dict(value) for key, value in dict(saved).items()})
        ReadOptions(**rule.reading)  # refuses what no option takes
        return rule

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __and__(self, other: "LikeRule") -> "LikeRule":
        """The rule that keeps what both keep."""
        both = self.intervals | other.intervals
        for name in self.intervals.keys() & other.intervals.keys():
            ours, theirs = self.intervals[name], other.intervals[name]
            if isinstance(ours, str):
                shared = [(max(a[0], b[0]), min(a[1], b[1])) for a in _bounds(ours) for b in _bounds(theirs)]
                both[name] = ";".join(f"[{low},{high}]" for low, high in shared)
            else:
                both[name] = [value for value in ours if value in theirs]
        return LikeRule(both, self.reading | other.reading)

    def keeps(self, table: pd.DataFrame) -> np.ndarray:
        """A mask of the likes. A user's latest rating of an item judges all their events with it.

        A column that the table lacks is not judged.
        """
        keep = np.ones(len(table), dtype=bool)
        for name in table.columns.intersection(list(_NOT_LIKES)):
            keep &= ~(table[name].to_numpy() <= 0)
        for name in table.columns.intersection(list(self.intervals)):
            allowed = self.intervals[name]
            if isinstance(allowed, str):
                values = _latest_ratings(table, _repeats(table)) if name == "rating" else table[name].to_numpy(float)
                keep &= np.any([(low <= values) & (values <= high) for low, high in _bounds(allowed)], axis=0)
            else:
                keep &= table[name].isin(list(map(str, allowed))).to_numpy()
        return keep


def _bounds(intervals: str) -> list[tuple[float, float]]:
    """`(0,1];[3,4)` as closed intervals."""
    bounds = []
    for interval in (part.strip() for part in intervals.split(";")):
        low, high = map(float, interval[1:-1].split(","))
        low = math.nextafter(low, math.inf) if interval[0] == "(" and math.isfinite(low) else low
        high = math.nextafter(high, -math.inf) if interval[-1] == ")" and math.isfinite(high) else high
        bounds.append((low, high))
    return bounds


def split_likes(table: pd.DataFrame, rule: LikeRule) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """The likes, the other rows, and notes that say so. Refuses a table in which there is nothing to learn from."""
    if "rating" in rule.intervals and "rating" not in table:
        raise UserError("--min_rating needs ratings, and no rating column was found. Name it with --rating_col.")
    notes, keep = Notes(), rule.keeps(table)
    marks = list(table.columns.intersection(list(_NOT_LIKES)))
    for name in marks:
        advice = f"--{name}_col=none makes them count."
        notes.add_count((table[name] <= 0).sum(), f"Left out {{}} with {_NOT_LIKES[name]}; {advice}")
    low, high = (table["rating"].min(), table["rating"].max()) if "rating" in table else (0, 0)
    if "rating" in rule.intervals:
        least = _bounds(rule.intervals["rating"])[0][0]
        if high < least:
            raise UserError(f"No rating reaches --min_rating={least:g}: the highest is {high:g}.")
        skipped = counted((~keep).sum(), "other row")
        notes.append(f"Ratings of {least:g} or more count as positives (--min_rating); left out {skipped}.")
    elif low < high:
        notes.append(
            f"Low ratings too count as positives (they run from {low:g} to {high:g}). "
            "Pass --min_rating to keep only the high ones."
        )
    elif keep.all():
        notes.append("Every row counts as a positive.")
    if not keep.any():
        raise UserError(" ".join(["No row counts as a like.", *notes]))
    return table[keep].drop(columns=marks).reset_index(drop=True), table[~keep].reset_index(drop=True), notes


def first_events(table: pd.DataFrame) -> pd.DataFrame:
    """One row for each user and item: the earliest, since that is when the item was new, with the latest rating."""
    repeats = _repeats(table)
    if repeats.empty:
        return table
    if "rating" in table:
        table = table.assign(rating=_latest_ratings(table, repeats))
    repeats = repeats.sort_values("time", kind="stable", na_position="last")
    keep = np.ones(len(table), dtype=bool)
    keep[repeats.index[repeats["pair"].duplicated()]] = False
    return table[keep].reset_index(drop=True)


def _repeats(table: pd.DataFrame) -> pd.DataFrame:
    """The rows whose user and item occur more than once, by position: a number for the pair, and the time."""
    users, (items, catalogue) = pd.factorize(table["user_id"])[0], pd.factorize(table["item_id"])
    times = table["timestamp"].to_numpy() if "timestamp" in table else 0
    rows = pd.DataFrame({"pair": users * len(catalogue) + items, "time": times})
    ordered = np.sort(rows["pair"])  # sorting numbers is several times faster than hashing them all
    return rows[rows["pair"].isin(ordered[1:][ordered[1:] == ordered[:-1]])]


def _latest_ratings(table: pd.DataFrame, repeats: pd.DataFrame) -> np.ndarray:
    """For each row, the last rating that its user gave its item."""
    ratings = table["rating"].to_numpy(float, copy=True)
    pairs = repeats.sort_values("time", kind="stable", na_position="first")["pair"]
    ratings[pairs.index] = pd.Series(ratings[pairs.index]).groupby(pairs.to_numpy(), sort=False).transform("last")
    return ratings
