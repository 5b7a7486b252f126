"""Users' events in memory. A DataFrame, a SciPy matrix and a file are read by the same rules."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from recbole_gencf.data.ids import checked_ids
from recbole_gencf.data.importing import guesses
from recbole_gencf.data.importing.columns import USUAL_NAMES, choose_columns, named_column, positions_of
from recbole_gencf.data.importing.tables import RawTable, open_table
from recbole_gencf.data.importing.values import read_marks, read_numbers, read_times, with_clock
from recbole_gencf.data.importing.where import Condition
from recbole_gencf.data.likes import LikeRule
from recbole_gencf.data.options import AUTO, DATE_ORDERS, ReadOptions
from recbole_gencf.data.titles import titles_of_events
from recbole_gencf.errors import UserError

_EVERY_ROW = LikeRule()
_THUMBS = ({0, 1}, {-1, 1}, {-1, 0, 1})  # ratings that say only yes or no


@dataclass(frozen=True)
class Interactions:
    """Every event, in the source's order.

    Attributes:
        table: `user_id` and `item_id` as text and, where the source has them, `rating`, `timestamp` (seconds since
            1970), `label` and `quantity` (0 or less is no like), as float64.
        user_ids, item_ids: each id's text -> the id in the type it was given in. A file's ids are text. The users
            include those with no row left, such as a matrix's empty rows.
        titles: item id -> title.
        notes: what was decided and skipped, as sentences for the user.
        rule: which of the events are likes.
    """

    table: pd.DataFrame
    user_ids: pd.Series
    item_ids: pd.Series
    titles: dict[str, str]
    notes: list[str]
    rule: LikeRule


def read_interactions(source: Any, options: ReadOptions = AUTO, min_rating: float | None = None) -> Interactions:
    """Read events to learn from.

    Args:
        source: a DataFrame, a SciPy sparse matrix or array of users by items, or the path of a file.
        options: what not to work out from the source, as in `ReadOptions(item_col="sku")`.
        min_rating: the least rating of a like. The default is 1 for ratings of thumbs up and down, and else any.
    """
    with open_table(source, options) as raw:
        events = _read(raw, options, list(USUAL_NAMES), _EVERY_ROW)
    table = events.table
    if table.empty:
        raise UserError(" ".join([f"{raw.name} has no row to learn from.", *raw.notes]))
    for role in ("user", "item"):
        guesses.check_repeats(raw, role, pd.Index(table[f"{role}_id"].unique()), len(table), options)
    raw.notes.append(guesses.first_rows(table))
    if min_rating is None and "rating" in table and set(table["rating"].dropna().unique()) in _THUMBS:
        min_rating = 1
    return replace(events, rule=events.rule & LikeRule.from_min_rating(min_rating))


def read_histories(
    source: Any, rule: LikeRule = _EVERY_ROW, options: ReadOptions = AUTO, with_times: bool = False
) -> Interactions:
    """Read events for a trained model, as its own were read. Only the columns that `rule` judges are parsed."""
    with_times = with_times or "timestamp" in rule.intervals
    roles = ["user", "item", "label", "quantity", *(["rating"] if "rating" in rule.intervals else [])]
    header: dict[str, Any] = {key: getattr(options, key) or rule.reading.get(key) for key in ("user_col", "item_col")}
    with open_table(source, replace(options, **header) if rule.reading else options) as raw:
        recalled = _recalled(options, rule.reading, raw)
        events = _read(raw, recalled, [*roles, "time"] if with_times or "rating" in roles else roles, rule, with_times)
    if events.table.empty and len(events.user_ids) and recalled.where != options.where:
        warnings.warn(f"No row passes the model's filter, {recalled.where}. --where=none lifts it.", stacklevel=2)
    return replace(events, rule=rule)


def _read(
    raw: RawTable, options: ReadOptions, roles: Sequence[str], rule: LikeRule, with_times: bool = True
) -> Interactions:
    notes, chosen = raw.notes, choose_columns(raw.names, options, roles)
    for name in rule.intervals.keys() - {*USUAL_NAMES, "timestamp"}:  # RecBole's val_interval may judge any column
        if found := positions_of(name, raw.names):
            chosen[name] = found[0]
    conditions = [Condition.parse(text) for text in options.where or () if text != "none"]
    filters = {condition: named_column("--where column", condition.column, raw.names) for condition in conditions}
    notes.append(guesses.describe_columns(raw, chosen, options))
    columns = raw.read([*chosen.values(), *filters.values()])

    users, user_ids = checked_ids(columns[chosen["user"]], raw.name, notes, raw.is_file)
    items, item_ids = checked_ids(columns[chosen["item"]], raw.name, notes, raw.is_file)
    guesses.check_kind(raw, "user", user_ids.index, "time" in chosen, options)
    guesses.check_kind(raw, "item", item_ids.index, "time" in chosen, options)
    keep = ((users != "") & (items != "")).to_numpy(bool, copy=True)
    notes.add_count((~keep).sum(), "Skipped {} with no user or no item.")
    if raw.shape:
        user_ids = pd.Series(np.arange(raw.shape[0]), index=pd.RangeIndex(raw.shape[0]).astype(str))
    elif not keep.all():
        user_ids = user_ids.loc[users[keep].unique()]
    for condition, index in filters.items():
        values = columns[index][keep]
        keep[keep] = passes = condition.holds(values, index == chosen.get("time"), options)
        example = "" if passes.all() else f", such as {str(values[~passes].iloc[0])[:40]!r}"
        notes.append(f"Filter {str(condition)!r}: skipped {(~passes).sum():,} of {len(passes):,} rows{example}.")
    table = pd.DataFrame({"user_id": users, "item_id": items})
    others = {role: columns[index] for role, index in chosen.items() if role not in ("user", "item")}
    if not keep.all():
        table = table[keep].reset_index(drop=True)
        others = {role: values[keep].reset_index(drop=True) for role, values in others.items()}
        item_ids = item_ids.loc[table["item_id"].unique()]

    titles = titles_of_events(table["item_id"], others.pop("title"), options, notes) if "title" in others else {}
    if not with_times and "time" in others and not table.duplicated().any():
        del others["time"]  # they would only tell which of two ratings is the later
    clocks = others.pop("clock", None)
    for role, values in others.items():
        numbers = _parsed(role, values, raw, options, rule)
        numbers = with_clock(numbers, clocks) if role == "time" and clocks is not None else numbers
        if len(numbers) and pd.isna(numbers).all():
            notes.append(f"Left out the {role} column, which holds no {role} in any row.")
        else:
            notes.add_count(pd.isna(numbers).sum(), f"Found no {role} in {{}}.")
            table["timestamp" if role == "time" else role] = numbers
    lasting = [str(condition) for condition, index in filters.items() if index != chosen.get("time")]
    reading = _to_remember(options, raw, chosen) | ({"where": lasting} if lasting else {})
    return Interactions(table, user_ids, item_ids, titles, notes, LikeRule(reading=reading))


def _parsed(role: str, values: pd.Series, raw: RawTable, options: ReadOptions, rule: LikeRule) -> Any:
    if role in ("label", "quantity"):
        return read_marks(values, role == "label" and not options.label_col, raw.notes)
    if role == "time":
        return read_times(values, options, raw.notes)
    if role == "rating":
        return read_numbers(values, options, "--decimal and --rating_col=none")
    is_number = isinstance(rule.intervals[role], str)
    return read_numbers(values, options) if is_number else checked_ids(values, raw.name, raw.notes, False)[0]


def _to_remember(options: ReadOptions, raw: RawTable, chosen: dict[str, int]) -> dict[str, Any]:
    """What the user said of their columns holds for their later tables too."""
    said = {f"{role}_col": "none" for role in USUAL_NAMES if options.column(role) == "none"}
    named = [role for role in USUAL_NAMES if raw.has_header and role in chosen and options.column(role)]
    said |= {f"{role}_col": raw.names[chosen[role]] for role in named}
    return said | ({"date_format": options.date_format} if options.date_format in DATE_ORDERS else {})


def _recalled(options: ReadOptions, reading: dict[str, Any], raw: RawTable) -> ReadOptions:
    """`options`, filled up with what was said at training, as far as this table has those columns."""
    names = raw.names if raw.has_header else []
    usable = {key: name for key, name in reading.items() if key == "date_format" or name in ("none", *names)}
    usable["where"] = [text for text in reading.get("where", ()) if positions_of(Condition.parse(text).column, names)]
    return replace(options, **{key: value for key, value in usable.items() if value and getattr(options, key) is None})
