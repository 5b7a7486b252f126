"""Showing users what was made of their table, and asking where a guess gives nonsense."""

import re

import pandas as pd

from recbole_gencf.data.importing.columns import has_usual_name
from recbole_gencf.data.importing.tables import RawTable
from recbole_gencf.data.options import ReadOptions
from recbole_gencf.errors import UserError
from recbole_gencf.safe_text import printable

_DATE_OR_CLOCK = r"(\d{4}(\W)\d\d?\2\d\d?|\d\d?(\W)\d\d?\3\d\d(\d\d)?)([ T].*)?|.*\b\d\d?:\d\d:\d\d\b.*"
_SECONDS = r"1\d{9}(\d{3})?"  # or milliseconds, from 2001 to 2033
_MEASURE = r"-?\d+\.\d+"


def describe_columns(raw: RawTable, chosen: dict[str, int], options: ReadOptions) -> str:
    labels = [repr(name[:40]) if name and raw.has_header else f"column {i + 1}" for i, name in enumerate(raw.names)]
    unused = [label for index, label in enumerate(labels) if index not in chosen.values()]
    text = "Columns: " + ", ".join(f"{role} = {labels[index]}" for role, index in chosen.items())
    text += f"; not used: {', '.join(unused[:20])}{', ...' if unused[20:] else ''}." if unused else "."
    if not raw.has_header and not (options.user_col and options.item_col):
        text += f" To swap user and item, pass --user_col={chosen['item'] + 1} --item_col={chosen['user'] + 1}."
    return text


def first_rows(table: pd.DataFrame) -> str:
    rows = table.head(3).copy()
    if "timestamp" in rows and rows["timestamp"].between(1e8, 4e9).all():
        rows["timestamp"] = pd.to_datetime(rows["timestamp"], unit="s")
    lines = rows.to_string(index=False, max_colwidth=40, float_format="{:.13g}".format).split("\n")
    return "\n  ".join(["First rows:", *map(printable, lines)])


def check_kind(raw: RawTable, role: str, ids: pd.Index, has_times: bool, options: ReadOptions) -> None:
    """Refuse a guessed column of times, or of measures such as prices."""
    kinds = {"times": _DATE_OR_CLOCK if has_times else f"{_DATE_OR_CLOCK}|{_SECONDS}", "decimal numbers": _MEASURE}
    for kind, pattern in kinds.items() if _is_guess(raw, role, options) else ():
        if 10 * sum(bool(re.fullmatch(pattern, each)) for each in ids[:100]) > 9 * len(ids[:100]):
            raise UserError(f"The {role} ids would be {kind}, such as {ids[0]!r}. Choose with --{role}_col.")


def check_repeats(raw: RawTable, role: str, ids: pd.Index, rows: int, options: ReadOptions) -> None:
    """Row numbers and order ids occur once each. A column that the user named, or that has a usual name, stands."""
    if rows >= 10 and len(ids) > 0.95 * rows and not raw.shape:
        doubt = f"Nearly every {role} id occurs once ({len(ids):,} in {rows:,} rows, such as {ids[0]!r})"
        if _is_guess(raw, role, options):
            raise UserError(f"{doubt}, so that may be the wrong column. Name the right one with --{role}_col.")
        raw.notes.append(f"{doubt}, which leaves a model little to learn. Check --{role}_col.")


def _is_guess(raw: RawTable, role: str, options: ReadOptions) -> bool:
    return not options.column(role) and not (raw.has_header and has_usual_name(role, raw.names))
