"""Search spaces: RecBole's `.hyper` files, read without `eval`."""

import itertools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from recbole_gencf.errors import UserError, unknown
from recbole_gencf.settings.shipped import shipped
from recbole_gencf.settings.yaml_text import parse_value

_RANGES = {"uniform": 2, "loguniform": 2, "quniform": 3}  # how many numbers each takes


@dataclass(frozen=True)
class Dimension:
    kind: str
    values: list[Any]  # the choices, or the bounds; as in RecBole, loguniform's are natural logarithms

    def value(self, drawn: float) -> Any:
        """The setting for a search tool's draw. Choices are drawn by position, so that lists stay lists."""
        if self.kind == "choice":
            return self.values[int(drawn)]
        return int(drawn) if self.kind == "quniform" and float(self.values[2]).is_integer() else float(drawn)


Space = dict[str, Dimension]


def read_space(name: str) -> Space:
    """Lines of `key kind values`, from a file or from one of the shipped spaces."""
    file = Path(name) if Path(name).is_file() else shipped("search").get(name)
    if file is None:
        raise UserError(f"There is no search space {name!r}. Name a file, or one of {', '.join(shipped('search'))}.")
    space = {}
    for number, line in enumerate(file.read_text(encoding="utf-8-sig", errors="replace").splitlines(), 1):
        if words := line.partition("#")[0].strip().split(maxsplit=2):
            if len(words) < 3 or words[0] in space:
                raise UserError(
                    f"Line {number} of {file} must name a new key, as in 'learning_rate choice [0.01,0.001]'."
                )
            space[words[0]] = _dimension(words[0], words[1], words[2], f"Line {number} of {file}")
    if not space:
        raise UserError(f"{file} names no setting to search.")
    return space


def _dimension(key: str, kind: str, text: str, where: str) -> Dimension:
    if kind == "choice":
        values = parse_value("", text)
        if not isinstance(values, list) or not values:
            raise UserError(f"{where}: choice takes a list such as [0.01,0.001], not {text!r}.")
        return Dimension(kind, [parse_value(key, each) if isinstance(each, str) else each for each in values])
    if kind not in _RANGES:
        raise unknown("kind of range", kind, ["choice", *_RANGES])
    values = parse_value("", f"[{text}]")
    numbers = isinstance(values, list) and all(isinstance(each, int | float) for each in values)
    if not numbers or len(values) != _RANGES[kind] or values[0] >= values[1] or min(values[2:], default=1) <= 0:
        raise UserError(f"{where}: {kind} takes low,high{',step' if kind == 'quniform' else ''}, not {text!r}.")
    return Dimension(kind, values)


def settings_of(space: Space, draw: dict[str, float]) -> dict[str, Any]:
    return {key: dimension.value(draw[key]) for key, dimension in space.items()}


def grid(space: Space) -> list[dict[str, float]]:
    """Every draw of a space of choices and stepped ranges."""
    axes: list[Any] = []
    for key, dimension in space.items():
        if dimension.kind == "choice":
            axes.append(range(len(dimension.values)))
        elif dimension.kind == "quniform":
            low, high, step = dimension.values
            axes.append([round(index * step, 12) for index in range(round(low / step), round(high / step) + 1)])
        else:
            raise UserError(f"{key} is a continuous range, which no grid covers. Use --algo=random or --algo=bayes.")
    return [dict(zip(space, point, strict=True)) for point in itertools.product(*axes)]
