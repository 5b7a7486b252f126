"""The models that can be asked for by name."""

import re
from functools import cache
from pathlib import Path
from typing import Any

import recbole

from recbole_gencf.models.base import HistoryRecommender

REGISTERED: dict[str, type] = {}  # ours, and users' subclasses of them


def is_ours(config: Any) -> bool:
    """Whether the settings are for one of our models, or a subclass. A project may use a dict as its settings."""
    model_class = getattr(config, "model_class", None)
    return isinstance(model_class, type) and issubclass(model_class, HistoryRecommender)


@cache
def recbole_models(kind: str = "*") -> tuple[str, ...]:
    """The names of RecBole's own models, read from their files: importing them all takes a second."""
    names: list[str] = []
    for file in sorted(Path(recbole.__file__).parent.glob(f"model/{kind}_recommender/[!_]*.py")):
        names += re.findall(rf"^class ({file.stem})\(", file.read_text(encoding="utf-8"), re.I | re.M)[:1]
    return tuple(names)
