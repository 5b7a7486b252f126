"""Checked settings. A model declares each key with its rule; the defaults live in its property file."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, fields
from numbers import Real
from typing import Any, TypeVar

from recbole_gencf.errors import UserError, unknown

Rule = Callable[[str, Any], Any]  # (key, value) to the value in its proper type, or a UserError
S = TypeVar("S", bound="Settings")


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def _rule(wanted: str, accepts: Callable[[Any], bool], convert: Callable[[Any], Any]) -> Rule:
    def check(key: str, value: Any) -> Any:
        if not accepts(value):
            raise UserError(f"{key} must be {wanted}, not {value!r}.")
        return convert(value)

    return check


def whole(least: int, most: float = math.inf) -> Rule:
    """Search tools hand over whole numbers as floats, so 9.0 passes."""
    wanted = f"a whole number of {least} or more" if most == math.inf else f"a whole number from {least} to {most}"
    return _rule(wanted, lambda value: _is_number(value) and value == int(value) and least <= value <= most, int)


def number(least: float, most: float = math.inf) -> Rule:
    wanted = f"a number of {least} or more" if most == math.inf else f"a number from {least} to {most}"
    return _rule(wanted, lambda value: _is_number(value) and least <= value <= most, float)


positive = _rule("a number above 0", lambda value: _is_number(value) and value > 0, float)
rate = _rule("at least 0 and below 1", lambda value: _is_number(value) and 0 <= value < 1, float)
flag = _rule("True or False", lambda value: isinstance(value, bool), bool)


def choice(options: Iterable[str]) -> Rule:
    def check(key: str, value: Any) -> str:
        if not isinstance(value, str) or value not in options:
            raise unknown(key, str(value), options)
        return value

    return check


def several(rule: Rule) -> Rule:
    """A list that is not empty. One bare value counts as a list of one."""

    def check(key: str, value: Any) -> tuple[Any, ...]:
        values = value if isinstance(value, list | tuple) else [value]
        if not values:
            raise UserError(f"{key} must list at least one value.")
        return tuple(rule(f"Each of {key}", each) for each in values)

    return check


def optional(rule: Rule) -> Rule:
    return lambda key, value: None if value is None else rule(key, value)


def checked(rule: Rule) -> Any:
    return field(metadata={"rule": rule})


@dataclass(frozen=True)
class Settings:
    @classmethod
    def read(cls: type[S], values: Any) -> S:
        """Take this class's keys from anything that can be indexed by name, such as RecBole's `Config`."""
        return cls(**{key.name: key.metadata["rule"](key.name, values[key.name]) for key in fields(cls)})
