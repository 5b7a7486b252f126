"""Rules for those of RecBole's settings that have a structure. RecBole trips over most of them only after training."""

import os
import re
from collections.abc import Mapping
from datetime import date, datetime
from typing import Any

from recbole_gencf.errors import UserError
from recbole_gencf.settings.rules import Rule, choice, flag, number, optional, positive, several, whole

_NUMBER = r"\s*[-+]?(\d+\.?\d*|\.\d+|inf)(e[-+]?\d+)?\s*"
_INTERVAL = rf"\s*[\[(]{_NUMBER},{_NUMBER}[\])]\s*"


def matching(pattern: str, wanted: str) -> Rule:
    def check(key: str, value: Any) -> Any:
        if not isinstance(value, str) or not re.fullmatch(pattern, value, re.IGNORECASE | re.DOTALL):
            raise UserError(f"{key} must be {wanted}, not {value!r}.")
        return value

    return check


def anything(key: str, value: Any) -> Any:
    return value


def mapping(rules: Rule | Mapping[str, Rule]) -> Rule:
    """One rule for every value, or a rule for each of the keys that are allowed."""

    def check(key: str, value: Any) -> dict[str, Any]:
        if not isinstance(value, dict):
            raise UserError(f"{key} must be a mapping, such as '{{name: value}}', not {value!r}.")
        return {
            name: (rules if callable(rules) else rules[choice(rules)(f"{key} key", name)])(f"{key}.{name}", each)
            for name, each in value.items()
        }

    return check


text = matching(r".+", "text")
path = matching(r"[^\0]+", "a path")
interval = matching(rf"{_INTERVAL}(;{_INTERVAL})*", "an interval such as '[5,inf)'")
_mode = matching(r"(?-i:full|labeled|(uni|pop)[1-9]\d*)", "full, labeled, or such as uni100 or pop100")


def processes(least: int) -> Rule:
    """Each takes some hundred megabytes, so a slip of the finger could bring the machine down."""
    return whole(least, max(8, os.cpu_count() or 1))


def names(key: str, value: Any) -> Any:
    return value if value == [] else several(text)(key, value)


def columns(key: str, value: Any) -> Any:
    return value if value in ("*", None) else names(key, value)


def interval_or_values(key: str, value: Any) -> Any:
    return value if isinstance(value, list) else interval(key, value)


def flag_or_auto(key: str, value: Any) -> Any:
    return value if value == "auto" else flag(key, value)


def share_or_time(key: str, value: Any) -> Any:
    """A date comes back as text, which every file of settings can hold."""
    if not isinstance(value, str | date):
        return positive(key, value)
    try:
        datetime.fromisoformat(text := str(value).replace("Z", "+00:00"))
    except ValueError:
        raise UserError(f"{key} must be a date such as 2024-11-30, or a share such as 0.9, not {value!r}.") from None
    return text


def encoding(key: str, value: Any) -> Any:
    try:
        "".encode(text(key, value))
    except LookupError:
        raise UserError(f"{key} must be a text encoding, such as utf-8 or cp1252, not {value!r}.") from None
    return value


def clipping(key: str, value: Any) -> Any:
    rules = {"max_norm": positive, "norm_type": anything, "error_if_nonfinite": flag, "foreach": optional(flag)}
    arguments = mapping(rules)(key, value)
    if arguments and "max_norm" not in arguments:
        raise UserError(f"{key} needs max_norm, as in '{{max_norm: 5}}'.")
    if str(arguments.get("norm_type", "inf")) != "inf":
        positive(f"{key}.norm_type", arguments["norm_type"])
    return arguments


def _modes(key: str, mode: Any) -> Any:
    return mapping({"valid": _mode, "test": _mode})(key, mode) if isinstance(mode, dict) else _mode(key, mode)


def _split(key: str, split: Any) -> Any:
    if not isinstance(split, dict) or len(split) != 1:
        raise UserError(f"{key} must be such as '{{RS: [0.8, 0.1, 0.1]}}' or '{{LS: valid_and_test}}', not {split!r}.")
    [(kind, value)] = split.items()
    if choice(["RS", "LS", "TS"])(key, kind) == "LS":
        choice(["valid_and_test", "valid_only", "test_only"])(key, value)
    elif len(shares := several(number(0))(key, value)) not in (2, 3) or shares[0] == 0:
        raise UserError(f"{key} needs the shares of training, validation and test rows, not {value!r}.")
    return split


eval_args = mapping(
    {"mode": _modes, "order": choice(["RO", "TO"]), "group_by": optional(choice(["user", "none"])), "split": _split}
)


def negative_sampling(key: str, value: Any) -> Any:
    if isinstance(value, dict) and str(value.get("distribution")).lower() == "none" and "distribution" in value:
        return None
    distribution = choice(["uniform", "popularity"])
    rules = {"sample_num": whole(1), "alpha": number(0), "dynamic": flag, "candidate_num": whole(0)}
    return mapping({"distribution": distribution, **rules})(key, value)
