"""Checked settings. A model declares each key with its rule; the defaults live in its property file."""

import math
from collections.abc import Callable, Iterable
from dataclasses import MISSING, dataclass, field, fields
from numbers import Real
from typing import Any, ClassVar, Self

from recbole_gencf.errors import UserError, unknown

Rule = Callable[[str, Any], Any]  # (key, value) to the value in its proper type, or a UserError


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


def checked(rule: Rule, default: Any = MISSING) -> Any:
    """Declare a setting. The shipped models' defaults are in their property files; yours may stand here.

    >>> @dataclass(frozen=True)
    ... class Settings(FlowCF.Settings):
    ...     sharpness: float = checked(positive, default=2.0)
    """
    return field(default=default, kw_only=True, metadata={"rule": rule})


@dataclass(frozen=True)
class Settings:
    INFERENCE_KEYS: ClassVar[tuple[str, ...]] = ()  # the settings that may change without training again

    @classmethod
    def defaults(cls) -> dict[str, Any]:
        return {key.name: key.default for key in fields(cls) if key.default is not MISSING}

    @classmethod
    def read(cls, values: Any) -> Self:
        """Take this class's keys from anything that can be indexed by name, such as RecBole's `Config`."""
        read = {}
        for key in fields(cls):
            if key.name not in values and key.default is MISSING:
                raise UserError(f"The setting {key.name} has no value and no default.")
            value = values[key.name] if key.name in values else key.default
            read[key.name] = key.metadata["rule"](key.name, value) if "rule" in key.metadata else value
        return cls(**read)
