"""Search spaces: RecBole's `.hyper` files, read without `eval`, or the same as a dict."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from recbole_gencf.errors import UserError, unknown
from recbole_gencf.models.properties import lineage
from recbole_gencf.settings.shipped import shipped
from recbole_gencf.settings.yaml_text import parse_value, plain
from recbole_gencf.training.request import PROTOCOL

MAX_BYTES = 100_000
_RANGES = {"uniform": 2, "loguniform": 2, "quniform": 3}  # how many numbers each takes
_MAX_LOGARITHM = 700  # whose exponential is still a float

Draw = dict[str, float]  # for each key: a choice's position, or a number from its range
SpaceSource = str | PathLike[str] | Mapping[str, Any]


@dataclass(frozen=True)
class Dimension:
    kind: str
    values: list[Any]  # the choices, or the bounds; as in RecBole, loguniform's are natural logarithms

    def value(self, drawn: float) -> Any:
        """The setting for a search tool's draw. Choices are drawn by position, so that lists stay lists."""
        if self.kind == "choice":
            return self.values[int(drawn)]
        if self.kind == "quniform" and float(self.values[2]).is_integer():
            return int(drawn)
        return float(f"{drawn:.{4 if self.kind == 'loguniform' else 10}g}")  # short enough to quote in a paper

    @property
    def grid_size(self) -> int | None:
        """None for a continuous range."""
        if self.kind == "quniform":
            low, high, step = self.values
            return round(high / step) - round(low / step) + 1
        return len(self.values) if self.kind == "choice" else None

    def grid_draw(self, position: int) -> float:
        if self.kind == "choice":
            return position
        low, _, step = self.values
        return (round(low / step) + position) * step


Space = dict[str, Dimension]


def settings_of(space: Space, draw: Draw) -> dict[str, Any]:
    return {key: dimension.value(draw[key]) for key, dimension in space.items() if key in draw}


def shipped_space(model_class: type) -> str | None:
    """The name of the model's own space, or else of its nearest ancestor's."""
    names = [*reversed(lineage(model_class)), *(each.__name__ for each in model_class.__mro__)]
    return next((name for name in names if name in shipped("search")), None)


def without_fixed(space: Space, settings: dict[str, Any], model_class: type) -> Space:
    """The part of a space that `settings` leave open."""
    by_model = settings.get("model_settings") or {}
    fixed = {*settings, *(key for name in lineage(model_class) for key in by_model.get(name, ()))}
    return {key: dimension for key, dimension in space.items() if key not in fixed}


def read_space(source: SpaceSource) -> Space:
    """From a file of `key kind values` lines, a shipped space's name, or `{key: choices or "kind values"}`."""
    space = _from_mapping(source) if isinstance(source, Mapping) else _from_file(str(source))
    if not space:
        raise UserError(f"The search space {source} names no setting to search.")
    if fixed := [key for key in space if key.partition(".")[0] in ("model", *PROTOCOL)]:
        raise UserError(
            f"A search has one {fixed[0]}, so that its trials' scores can be compared. "
            "Take it out of the search space, and search once for each value."
        )
    return space


def _from_mapping(source: Mapping[str, Any]) -> Space:
    space = {}
    for key, values in plain(source).items():
        kind, _, text = values.strip().partition(" ") if isinstance(values, str) else ("choice", "", values)
        space[str(key)] = _dimension(str(key), kind, text, f"The search space of {key}")
    return space


def _from_file(name: str) -> Space:
    file = Path(name) if Path(name).exists() and not Path(name).is_dir() else shipped("search").get(name)
    if file is None:
        raise UserError(f"There is no search space {name!r}. Name a file, or one of {', '.join(shipped('search'))}.")
    with file.open(encoding="utf-8-sig", errors="replace") as stream:
        text = stream.read(MAX_BYTES + 1)
    if len(text) > MAX_BYTES:
        raise UserError(f"{file} is larger than the limit of {MAX_BYTES:,} characters for a search space.")
    if "\0" in text:
        raise UserError(f"{file} is not UTF-8 text. Save it as that.")
    space = {}
    for number, line in enumerate(text.splitlines(), 1):
        if words := line.partition("#")[0].strip().split(maxsplit=2):
            where = f"Line {number} of {file}"
            if len(words) < 3 or words[0] in space:
                raise UserError(f"{where} must name a new key, as in 'learning_rate choice [0.01,0.001]'.")
            space[words[0]] = _dimension(words[0], words[1], words[2], where)
    return space


def _dimension(key: str, kind: str, given: Any, where: str) -> Dimension:
    if kind == "choice":
        values = parse_value(key="params_file", text=given) if isinstance(given, str) else given
        if not isinstance(values, list) or not values:
            raise UserError(f"{where}: choice takes a list such as [0.01,0.001], not {given!r:.80}.")
        return Dimension(kind, [parse_value(key, each) if isinstance(each, str) else each for each in values])
    if kind not in _RANGES:
        raise UserError(f"{where}: {unknown('kind of range', kind[:80], ['choice', *_RANGES])}")
    values = parse_value(key="params_file", text=f"[{given}]")
    numbers = isinstance(values, list) and all(type(each) in (int, float) and abs(each) < 1e18 for each in values)
    if not numbers or len(values) != _RANGES[kind] or values[0] >= values[1] or min(values[2:], default=1) < 1e-12:
        raise UserError(f"{where}: {kind} takes low,high{',step' if kind == 'quniform' else ''}, not {given!r:.80}.")
    if kind == "loguniform" and values[1] > _MAX_LOGARITHM:
        raise UserError(
            f"{where}: loguniform takes natural logarithms, such as {math.log(values[1]):.1f} for {values[1]}."
        )
    return Dimension(kind, values)
