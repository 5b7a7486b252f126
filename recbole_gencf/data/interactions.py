"""Users' events in memory, from a DataFrame, a SciPy matrix or a file."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from recbole_gencf.data.ids import checked_ids
from recbole_gencf.data.importing.columns import USUAL_NAMES, choose_columns, plain
from recbole_gencf.data.importing.tables import RawTable, open_table
from recbole_gencf.data.importing.values import read_ratings, read_signs, read_times
from recbole_gencf.data.likes import LikeRule
from recbole_gencf.data.notes import Notes
from recbole_gencf.data.options import AUTO, ReadOptions
from recbole_gencf.data.titles import titles_of_events
from recbole_gencf.errors import UserError

_EVERY_ROW = LikeRule()


@dataclass(frozen=True)
class Interactions:
    """Every event, in order.

    Attributes:
        table: `user_id` and `item_id` as text and, where the source has them, `rating`, `timestamp` (seconds since
            1970), and the signs of `label` and `quantity`, as float64.
        user_ids, item_ids: each id's text -> the id in the type it was given in. A file's ids are text. A matrix's
            users are all its rows, the empty ones too.
        titles: item id -> title.
        notes: what was decided and skipped, as sentences for the user.
    """

    table: pd.DataFrame
    user_ids: pd.Series
    item_ids: pd.Series
    titles: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def read_interactions(source: Any, options: ReadOptions = AUTO) -> Interactions:
    """Read events to learn from.

    Args:
        source: a DataFrame, a SciPy sparse matrix or array of users by items, or the path of a file.
        options: what not to work out from the source, as in `ReadOptions(item_col="sku")`.
    """
    with open_table(source, options) as raw:
        events = _read(raw, options, list(USUAL_NAMES))
    if events.table.empty:
        raise UserError(f"{raw.name} has no row with both a user and an item.")
    for role, other in (("user", "item"), ("item", "user")):
        rows, ids = len(events.table), getattr(events, f"{role}_ids")
        if rows >= 10 and 0.95 * rows < len(ids) <= rows and not raw.shape:
            doubt = f"Nearly every {role} id occurs once ({len(ids):,} in {rows:,} rows, such as {ids.index[0]!r})"
            if raw.is_guess(role, options):
                raise UserError(f"{doubt}, so that may be the wrong column. Name the right one with --{role}_col.")
            events.notes.append(f"{doubt}. A model learns from {role}s that have several {other}s: see --{role}_col.")
    return events


def read_histories(source: Any, rule: LikeRule = _EVERY_ROW, options: ReadOptions = AUTO) -> Interactions:
    """Read events to serve: as `read_interactions`, but only the columns that `rule` judges, and no row is needed."""
    roles = ["user", "item", "label", "quantity", *(["rating", "time"] if "rating" in rule.intervals else [])]
    with open_table(source, options) as raw:
        return _read(raw, options, roles, rule)


def _read(raw: RawTable, options: ReadOptions, roles: Sequence[str], rule: LikeRule = _EVERY_ROW) -> Interactions:
    notes, chosen = raw.notes, choose_columns(raw.names, options, roles)
    judged = {
        name: index for name in rule.intervals for index, cell in enumerate(raw.names) if plain(cell) == plain(name)
    }
    chosen |= {name: index for name, index in judged.items() if index not in chosen.values()}
    notes.append(_describe(raw, chosen, options))
    columns = raw.read(chosen)
    users, user_ids = checked_ids(columns.pop("user"), raw.name, notes, raw.is_file)
    items, item_ids = checked_ids(columns.pop("item"), raw.name, notes, raw.is_file)
    table = pd.DataFrame({"user_id": users, "item_id": items, **columns})

    incomplete = (users == "") | (items == "")
    notes.add_count(incomplete.sum(), "Skipped {} with no user or no item.")
    if incomplete.any():
        table = table[~incomplete].reset_index(drop=True)
        user_ids, item_ids = user_ids.loc[table["user_id"].unique()], item_ids.loc[table["item_id"].unique()]
    if raw.shape:
        user_ids = pd.Series(np.arange(raw.shape[0]), index=pd.RangeIndex(raw.shape[0]).astype(str))
    for role, ids in (("user", user_ids), ("item", item_ids)):
        if raw.is_guess(role, options) and _are_times(ids.index[:100], "time" in chosen):
            raise UserError(f"The {role} ids would be times, such as {ids.index[0]!r}. Choose with --{role}_col.")

    titles = titles_of_events(table["item_id"], table.pop("title"), options, notes) if "title" in table else {}
    table = table.rename(columns={"time": "timestamp"})
    _read_values(table, options, notes, rule, {role: raw.names[index] for role, index in chosen.items()})
    return Interactions(table, user_ids, item_ids, titles, notes)


def _read_values(table: pd.DataFrame, options: ReadOptions, notes: Notes, rule: LikeRule, names: dict) -> None:
    """Turn the columns after the ids into numbers, in place, and drop those that hold nothing."""
    for name in table.columns[2:]:
        if name in ("label", "quantity"):
            table[name] = read_signs(table[name], names[name], name == "label" and not options.label_col)
        elif name == "timestamp":
            table[name] = read_times(table, options, notes)
        elif name == "rating" or isinstance(rule.intervals[name], str):
            table[name] = read_ratings(table, name, options)
        else:
            table[name] = checked_ids(table[name], name, notes, False)[0]
        gaps = table[name].isna().sum()
        if gaps and gaps == len(table):
            notes.append(f"Left out the {name} column, which holds no {name}s.")
            del table[name]
        else:
            notes.add_count(gaps, f"Found no {name} in {{}}.")


def _describe(raw: RawTable, chosen: dict[str, int], options: ReadOptions) -> str:
    labels = [repr(name) if name and raw.has_header else f"column {i + 1}" for i, name in enumerate(raw.names)]
    unused = [label for index, label in enumerate(labels) if index not in chosen.values()]
    text = "Columns: " + ", ".join(f"{role} = {labels[index]}" for role, index in chosen.items())
    text += f"; not used: {', '.join(unused[:20])}{', ...' if unused[20:] else ''}." if unused else "."
    if not raw.has_header and raw.is_file and not (options.user_col and options.item_col):
        text += f" To swap user and item, pass --user_col={chosen['item'] + 1} --item_col={chosen['user'] + 1}."
    return text


def _are_times(ids: Sequence[str], has_times: bool) -> bool:
    """Dates or clock times or, if no other column has the times, seconds from 2001 to 2033."""
    pattern = r"(\d{4}(\W)\d\d?\2\d\d?|\d\d?(\W)\d\d?\3\d\d(\d\d)?)([ T].*)?|.*\b\d\d?:\d\d:\d\d\b.*"
    pattern += "" if has_times else r"|1\d{9}(\d{3})?"
    return 10 * sum(bool(re.fullmatch(pattern, each)) for each in ids) > 9 * len(ids)
