"""Users' ids and histories, in the forms that people hand them over."""

import csv
import warnings
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from recbole_gencf.data.options import ReadOptions
from recbole_gencf.errors import UserError


def as_text(value: Any) -> str:
    """Ids are text. The number 7 means "7", and so does 7.0, which pandas makes of it in a column with a gap."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def id_list(ids: Any) -> list[str]:
    """One bare id counts as a list of one."""
    return [as_text(each) for each in (ids if isinstance(ids, Iterable) and not isinstance(ids, str) else [ids])]


def listed_ids(text: str | None) -> list[str] | None:
    """Ids from the command line: `a,b`, with CSV quotes around one that holds a comma, or `@FILE` with one a line."""
    if text is None:
        return None
    if text.startswith("@") and Path(text[1:]).is_file():
        ids = Path(text[1:]).read_text(encoding="utf-8-sig", errors="backslashreplace").splitlines()
    else:
        ids = next(csv.reader([text], skipinitialspace=True))
    return [each.strip() for each in ids if each.strip()]


def history_pairs(histories: Any, options: ReadOptions) -> dict[str, list[str]]:
    """Each user's items, from a mapping, a DataFrame or a file."""
    grouped: dict[str, list[str]] = {}
    if isinstance(histories, Mapping):
        for user, items in histories.items():
            grouped.setdefault(as_text(user), []).extend(id_list(items))
        return grouped
    from recbole_gencf.data.importing.tables import find_id_columns, read_histories

    if isinstance(histories, str | PathLike):
        histories = read_histories(Path(histories), options)
    if not hasattr(histories, "columns"):
        raise UserError("histories must be a mapping such as {'new': ['50', '181']}, a DataFrame or a file's path.")
    table = histories.rename(columns=str)
    table = table[list(find_id_columns(list(table.columns)))].dropna()
    for user, item in zip(id_list(table.iloc[:, 0].tolist()), id_list(table.iloc[:, 1].tolist()), strict=True):
        grouped.setdefault(user, []).append(item)
    return grouped


def few(ids: Iterable[str]) -> str:
    names = list(dict.fromkeys(ids))
    return ", ".join(map(repr, names[:5])) + (f" and {len(names) - 5:,} more" if len(names) > 5 else "")


def warn_about(ids: list[str], what: str) -> None:
    if ids:
        warnings.warn(f"{what}: {few(ids)}.", stacklevel=4)
