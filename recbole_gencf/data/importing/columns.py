"""Which columns hold the user, the item, the rating, the time and so on."""

import re
from collections.abc import Sequence
from typing import Any

from recbole_gencf.data.options import AUTO, ReadOptions
from recbole_gencf.errors import UserError, unknown

_USER = "(customer|cust|client|member|visitor|reviewer|account|buyer|shopper|reader|listener|viewer|player|person)"
_ITEM = "(product|movie|film|book|article|song|track|artist|album|video|game|anime|business|venue|recipe|content)"
_ID = "(ids?|idx|no|number|key|code)"
_TITLE = f"(item|{_ITEM})?title|(item|lineitem|{_ITEM})name"

# Patterns for each role's usual names, best first: `user_id` beats `customer_id`.
USUAL_NAMES = {
    "user": [f"user{_ID}", "users?|uid", _USER + _ID, _USER, f"(user|{_USER})name"],
    "item": [f"item{_ID}", "items?|iid", _ITEM + _ID, "asin|isbn(10|13)?|(lineitem|product)?sku|stockcode", _ITEM],
    "rating": ["ratings?", f"(user|item|review|star|{_ITEM})rating|ratingvalue", "stars|overall", "score"],
    "time": [
        "timestamp",
        "datetime|ts|unix(review)?time",
        "date|(created|rated)(at|on)?",
        "time|tdat",
        "(event|review|rating|order|purchase|invoice|transaction)(timestamp|time|date|dt)|timestamp(ms|utc)",
    ],
    "label": ["label", "(is|was)?(liked?|click(ed)?|purchased|bought|relevant)", "(is)?(return|refund|cancell?)(ed)?"],
    "quantity": ["(item|lineitem|order)?(quantity|qty)", "units|amount"],
    "title": [_TITLE, f"(item|{_ITEM})?description"],
}
_NOT_ITEM = "(order|transaction|invoice|session|event|row|line|record|review|rating|basket|cart|purchase|receipt|visit)"
_OTHER_ID = f"(?!{_NOT_ITEM}(line|item)?u?u?id$).+(?<!pa)(?<!val)id"  # but not `paid` or `valid`
_USUAL_VALUES = {
    "user": ".+",
    "item": ".+",
    "rating": r"-?\d{1,7}([.,](\d\d?|\d0+))?|\d[.,]\d+[eE][-+]?0*[0-6]",  # not a latitude
    "time": r"\d{8,}([.,]\d+)?|\d+(\W\d{3}){2,}|[\d.]+[eE]\+?\d+|\w{1,9}[-/. ]\w{1,9}[-/., ]+\d{2}.*",
}


def plain(name: str) -> str:
    """A name without its case, punctuation, bracketed unit or atomic-file type."""
    return re.sub(r":(token|float)(_seq)?\s*$|\([^()]*\)|[\W_]", "", name.casefold())


def _matches(pattern: str, names: Sequence[str]) -> list[int]:
    return [index for index, name in enumerate(names) if re.fullmatch(pattern, plain(name))]


def _flagged(role: str, value: str, names: Sequence[str]) -> int:
    """The column that a flag asks for by name or position."""
    if value in names:
        return names.index(value)
    if value.isdecimal() and 1 <= int(value) <= len(names):
        return int(value) - 1
    alike = _matches(re.escape(plain(value)), names)
    if len(alike) != 1:
        raise unknown(f"--{role}_col", value, names)
    return alike[0]


def named_roles(cells: Sequence[str], options: ReadOptions) -> set[str]:
    """The roles that this row would name if it were a header."""
    roles = set()
    for role, patterns in USUAL_NAMES.items():
        flag = options.column(role)
        given = [re.escape(plain(flag))] if flag and not flag.isdecimal() and flag != "none" else []
        if _matches("|".join(patterns + given), cells):
            roles.add(role)
    return roles


def choose_columns(names: Sequence[str], options: ReadOptions, roles: Sequence[str]) -> dict[str, int]:
    """The position of each role's column. The user and the item are required; other roles may be absent."""
    flags = {role: options.column(role) for role in roles}
    chosen = {role: _flagged(role, flag, names) for role, flag in flags.items() if flag and flag != "none"}
    if len(set(chosen.values())) < len(chosen):
        raise UserError(f"Two of {', '.join(f'--{role}_col' for role in chosen)} name the same column.")
    for role in (role for role in roles if flags[role] is None):
        for pattern in USUAL_NAMES[role] + ([f"{_OTHER_ID}|{_TITLE}"] if role == "item" and "user" in chosen else []):
            found = [index for index in _matches(pattern, names) if index not in chosen.values()]
            if len(found) > 1 and role != "title":
                rivals = " or ".join(repr(names[index]) for index in found)
                raise UserError(f"The {role} column could be {rivals}. Choose with --{role}_col (name or position).")
            if found:
                chosen[role] = found[0]
                break
    if missing := [role for role in ("user", "item") if role in roles and role not in chosen]:
        raise UserError(
            f"Found no {' and no '.join(missing)} column among {', '.join(repr(name[:40]) for name in names[:20])}. "
            f"Choose with {' and '.join(f'--{role}_col' for role in missing)}, or use the names user_id and item_id."
        )
    return {role: chosen[role] for role in roles if role in chosen}


def choose_title_columns(names: Sequence[str], has_header: bool, options: ReadOptions) -> dict[str, int]:
    """A catalogue's id and title columns: by their names, or else the first two."""
    chosen: dict[str, int] = {}
    usual = {"item": [*USUAL_NAMES["item"], "id", _OTHER_ID], "title": [_TITLE, "name", *USUAL_NAMES["title"], _ITEM]}
    for position, (role, patterns) in enumerate(usual.items()):
        flag = options.column(role)
        found = [_flagged(role, flag, names)] if flag else [i for each in patterns for i in _matches(each, names)]
        found = (found if has_header or flag else []) + ([position] if len(names) == 2 or not has_header else [])
        if not (found := [index for index in found if index not in chosen.values()]):
            listed = ", ".join(repr(name[:40]) for name in names[:20])
            raise UserError(f"Found no {role} column among the titles' {listed}. Use the names item_id and title.")
        chosen[role] = found[0]
    return chosen


def guess_names(rows: Sequence[Sequence[str]], width: int, options: ReadOptions) -> list[str]:
    """Names for a table with no header: user, item, then a rating and a time, which their values tell apart."""
    names = [str(position) for position in range(1, width + 1)]
    flags = {role: options.column(role) for role in USUAL_NAMES}
    for role in (role for role in _USUAL_VALUES if flags[role] is None):
        for index, name in enumerate(names):
            values = [row[index] for row in rows if index < len(row) and row[index]]
            fitting = sum(bool(re.fullmatch(_USUAL_VALUES[role], value)) for value in values)
            if name.isdecimal() and name not in flags.values() and 2 * fitting > len(values):
                names[index] = role
                break
    return names


def find_id_columns(names: Sequence[Any], options: ReadOptions = AUTO) -> tuple[Any, Any]:
    """The user column and the item column among a DataFrame's column names."""
    chosen = choose_columns([str(name) for name in names], options, ("user", "item"))
    return names[chosen["user"]], names[chosen["item"]]
