"""Which columns hold the user, the item, the rating, the time and so on."""

import re
from collections.abc import Sequence

from recbole_gencf.data.options import ReadOptions
from recbole_gencf.errors import UserError, unknown
from recbole_gencf.safe_text import printable

_USER = "(customer|cust|client|member|visitor|reviewer|account|buyer|shopper|reader|listener|viewer|player|person)"
_ITEM = "(product|movie|film|book|article|song|track|artist|album|video|game|anime|business|venue|recipe|content)"
_EVENT = "(event|review|rating|order|purchase|invoice|transaction|sales?|click|view|visit|interaction)"
_ID = "(ids?|idx|no|number|key|code)"
_TITLE = f"(item|{_ITEM})?title|(item|lineitem|{_ITEM})name"
KINDS_OF_EVENT = ["eventtype", "event", "action", "(order|financial)status", "status"]

# Patterns for each role's usual names, best first: `user_id` beats `customer_id`.
USUAL_NAMES = {
    "user": [f"user{_ID}", "users?|uid", _USER + _ID, _USER, f"(user|{_USER})name"],
    "item": [
        f"item{_ID}",
        "item|iid",
        _ITEM + _ID,
        "asin|isbn(10|13)?|(lineitem|product)?sku|stockcode",
        f"{_ITEM}|items",
    ],
    "rating": ["ratings?", f"(user|item|review|star|{_ITEM})rating|ratingvalue", "stars|overall", "score"],
    "time": [
        "timestamp",
        "datetime|ts|unix(review)?time",
        "date|(created|rated)(at|on)?",
        "time|tdat",
        f"{_EVENT}(timestamp|datetime|date|dt)|timestamp(ms|utc)",
        f"{_EVENT}(time|ts)|(purchased|ordered|placed|viewed|clicked|played|watched|occurred)(at|on)",
    ],
    "label": [
        "label",
        "(is|was|has|did)?(liked?|click(ed)?|purchased?|bought|watched|converted|relevant)",
        "target|y|relevance|feedback|response",
        "(is)?(returned|refunded|cancell?ed)",
        *KINDS_OF_EVENT,
    ],
    "quantity": ["(item|lineitem|order)?(quantity|qty)", "units", "amount", "plays|(play|purchase)?count"],
    "title": [_TITLE, f"(item|{_ITEM})?description"],
}
_NOT_ITEM = "(order|transaction|invoice|session|event|row|line|record|review|rating|basket|cart|purchase|receipt|visit)"
_SETTING = "(store|category|country|region|city|device|campaign)"
_OTHER_ID = f"(?!({_NOT_ITEM}|{_SETTING})(line|item)?u?u?id$).+(?<!pa)(?<!val)id"  # but not `paid` or `valid`
_WIDEST_GUESSED = 12  # a wider table with no header may well be a matrix of users by items
_USUAL_VALUES = {
    "user": ".+",
    "item": ".+",
    "rating": r"-?\d{1,4}([.,](\d\d?|\d0+))?|\d[.,]\d+[eE][-+]?0*[0-6]",  # not a latitude
    "time": r"\d{8,}([.,]\d+)?|\d+(\W\d{3}){2,}|[\d.]+[eE]\+?\d+|\w{1,9}[-/. ]\w{1,9}[-/., ]+\d{2}.*",
}


def plain(name: str) -> str:
    """A name without its case, punctuation, bracketed unit or atomic-file type."""
    return re.sub(r":(token|float)(_seq)?\s*$|\([^()]*\)|[\W_]", "", name.casefold())


def _matches(pattern: str, names: Sequence[str]) -> list[int]:
    return [index for index, name in enumerate(names) if re.fullmatch(pattern, plain(name))]


def positions_of(name: str, names: Sequence[str]) -> list[int]:
    """The columns with exactly this name or, if there is none, with this name in another spelling."""
    return [index for index, each in enumerate(names) if each == name] or _matches(re.escape(plain(name)), names)


def named_column(flag: str, value: str, names: Sequence[str]) -> int:
    """The column that a flag asks for by name or position."""
    if value.isdecimal() and value not in names and 1 <= int(value) <= len(names):
        return int(value) - 1
    if len(found := positions_of(value, names)) > 1:
        raise UserError(f"{len(found)} columns are named {value!r}. Give the {flag} as a position, counted from 1.")
    if not found:
        raise unknown(flag, value, [printable(name[:40]) for name in names])
    return found[0]


def has_usual_name(role: str, names: Sequence[str]) -> bool:
    return bool(_matches("|".join(USUAL_NAMES[role]), names))


def named_roles(cells: Sequence[str], options: ReadOptions) -> set[str]:
    """The roles that this row would name if it were a header."""
    roles = set()
    for role, patterns in USUAL_NAMES.items():
        flag = options.column(role)
        given = [re.escape(plain(flag))] if flag and not flag.isdecimal() and flag != "none" else []
        if _matches("|".join(patterns + given), cells):
            roles.add(role)
    has_number = any(re.fullmatch(r"-?[\d.]+", cell) for cell in cells)
    # Words such as `song` and `click` also occur in rows of data.
    return roles if {"user", "item"} <= roles else set() if has_number else roles - {"label"}


def choose_columns(names: Sequence[str], options: ReadOptions, roles: Sequence[str]) -> dict[str, int]:
    """The position of each role's column. The user and the item are required; other roles may be absent."""
    flags = {role: options.column(role) for role in roles}
    chosen = {
        role: named_column(f"--{role}_col", flag, names) for role, flag in flags.items() if flag and flag != "none"
    }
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
            f"Found no {' and no '.join(missing)} column among {_listed(names)}. "
            f"Choose with {' and '.join(f'--{role}_col' for role in missing)}, or use the names user_id and item_id."
        )
    day = plain(names[chosen["time"]]) if "time" in chosen else ""
    if day.endswith("date") and (found := positions_of(day.removesuffix("date") + "time", names)):
        chosen["clock"] = found[0]  # as OrderTime is beside OrderDate
    return {role: chosen[role] for role in [*roles, "clock"] if role in chosen}


def choose_title_columns(names: Sequence[str], has_header: bool, options: ReadOptions) -> list[int]:
    """A catalogue's id and title columns: by their names, or else by their places."""
    chosen: list[int] = []
    usual = {"item": [*USUAL_NAMES["item"], "id", _OTHER_ID], "title": [_TITLE, "name", *USUAL_NAMES["title"], _ITEM]}
    for position, (role, patterns) in enumerate(usual.items()):
        found = [index for pattern in patterns if has_header for index in _matches(pattern, names)]
        if flag := options.column(role):
            found = [named_column(f"--{role}_col", flag, names)]
        elif role == "item" or len(names) == 2 or not has_header:
            found.append(position)
        if not (found := [index for index in found if index < len(names) and index not in chosen]):
            raise UserError(f"Found no title column among {_listed(names)}. Name it title, or choose with --title_col.")
        chosen.append(found[0])
    return chosen


def _listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:40]) for name in names[:20])


def guess_names(rows: Sequence[Sequence[str]], width: int, options: ReadOptions) -> list[str]:
    """Names for a table with no header: user, item, then a rating and a time, which their values tell apart."""
    names = [str(position) for position in range(1, width + 1)]
    flags = {role: flag for role in USUAL_NAMES if re.fullmatch(r"\d+|none", flag := options.column(role) or "")}
    for role in (role for role in _USUAL_VALUES if role not in flags and width <= _WIDEST_GUESSED):
        for index, name in list(enumerate(names))[role == "rating" :]:  # numbers that come first count the rows
            values = [row[index] for row in rows if index < len(row) and row[index]]
            fitting = sum(bool(re.fullmatch(_USUAL_VALUES[role], value)) for value in values)
            if name.isdecimal() and name not in flags.values() and 2 * fitting > len(values):
                names[index] = role
                break
    return names
