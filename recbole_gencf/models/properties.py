"""A model's default settings: those of its ancestors' property files, and of its own."""

from pathlib import Path
from typing import Any

from recbole_gencf.models.adapters import MADE, adapter_for
from recbole_gencf.models.base import HistoryRecommender
from recbole_gencf.settings.shipped import shipped
from recbole_gencf.settings.yaml_text import read_yaml

_USER_FILES: dict[type, Path] = {}


def add_properties(model: type, file: str | Path) -> None:
    """Give a user's class a YAML file of defaults."""
    made = MADE.get(model.__name__) is model
    _USER_FILES[adapter_for(model).core_class if made else model] = Path(file).resolve()


def ancestors(model: type) -> list[type]:
    """The definitions and users' RecBole classes that a model is built on, the most general first and itself last."""
    if not issubclass(model, HistoryRecommender) and not hasattr(model, "lineage"):
        return [model]
    adapter = adapter_for(model)
    own = [each for each in reversed(adapter.__mro__) if issubclass(each, HistoryRecommender)][1:]
    return [*adapter.core_class.lineage(), *(each for each in own if each.__module__ != "recbole_gencf.models")]


def lineage(model: type) -> list[str]:
    return [each.__name__ for each in ancestors(model)]


def property_files(ancestor: type) -> list[Path]:
    ours = ancestor.__module__.startswith("recbole_gencf.")
    files = [(shipped("base") | shipped("model")).get(ancestor.__name__) if ours else None, _USER_FILES.get(ancestor)]
    return [file for file in files if file]


def model_defaults(model: type, model_settings: dict[str, Any] | None = None) -> dict[str, Any]:
    """For each ancestor in turn: its property file, then what `model_settings` holds under its name."""
    defaults: dict[str, Any] = {}
    for each in ancestors(model):
        defaults |= vars(each)["Settings"].defaults() if "Settings" in vars(each) else {}
        for file in property_files(each):
            defaults |= read_yaml(file)
        defaults |= (model_settings or {}).get(each.__name__, {})
    return defaults
