"""A study: the runs to compare, as a small YAML file."""

import itertools
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from recbole_gencf.errors import UserError, unknown
from recbole_gencf.settings.rules import optional, whole
from recbole_gencf.settings.shipped import preset, shipped
from recbole_gencf.settings.yaml_text import merged, read_yaml

_KEYS = ("title", "claim", "settings", "runs", "by_popularity")
_RUN_KEYS = ("model", "name", "variant", "settings", "sweep", "seeds", "baseline")


@dataclass(frozen=True)
class Entry:
    """A row of the report."""

    name: str
    model: str
    settings: dict[str, Any] = field(default_factory=dict)
    seeds: int | None = None  # at most this many, for a slow baseline
    baseline: bool | None = None  # whether others are tested against it; by default, RecBole's models are


@dataclass(frozen=True)
class Study:
    title: str
    entries: list[Entry]
    claim: str = ""
    settings: dict[str, Any] = field(default_factory=dict)
    by_popularity: bool = False


def study_of_models(models: list[str]) -> Study:
    if not models:
        raise UserError("Name the models, such as --models=FlowCF,EASE.")
    return Study("Comparison", [Entry(model, model) for model in dict.fromkeys(models)])


def read_study(name: str) -> Study:
    if not Path(name).is_file() and name not in shipped("study"):
        raise unknown("study", name, shipped("study"))
    study = _mapping(read_yaml(name if Path(name).is_file() else shipped("study")[name]), "study", _KEYS)
    if not isinstance(study.get("runs"), list) or not study["runs"]:
        raise UserError(f"The study {name} needs `runs`: a list of models, or of mappings with a `model`.")
    entries = [entry for run in study["runs"] for entry in _entries(run)]
    names = [entry.name for entry in entries]
    if repeated := [each for each in names if names.count(each) > 1]:
        raise UserError(f"Two runs of the study are named {repeated[0]!r}. Give each its own `name`.")
    title, claim = str(study.get("title", Path(name).stem)), str(study.get("claim", ""))
    return Study(title, entries, claim, _mapping(study.get("settings"), "settings"), bool(study.get("by_popularity")))


def _mapping(value: Any, what: str, keys: tuple[str, ...] | None = None) -> dict[str, Any]:
    if not isinstance(value, dict | None):
        raise UserError(f"In a study, {what} must be a mapping, not {value!r}.")
    for key in value or {}:
        if keys and key not in keys:
            raise unknown(f"{what} key", str(key), keys)
    return value or {}


def _entries(run: Any) -> list[Entry]:
    """One entry, or one for each combination of the run's `sweep`."""
    run = _mapping({"model": run} if isinstance(run, str) else run, "run", _RUN_KEYS)
    if "model" not in run:
        raise UserError(f"A run of the study names no model: {run!r}.")
    variant = read_yaml(preset(run["variant"])) if "variant" in run else {}
    sweep = {
        key: each if isinstance(each, list) else [each] for key, each in _mapping(run.get("sweep"), "sweep").items()
    }
    seeds = optional(whole(1))("seeds", run.get("seeds"))
    entries = []
    for point in (dict(zip(sweep, values, strict=True)) for values in itertools.product(*sweep.values())):
        name = ", ".join([str(run.get("name", run["model"])), *(f"{key}={value}" for key, value in point.items())])
        settings = merged(variant, _mapping(run.get("settings"), "settings"), point)
        entries.append(Entry(name, str(run["model"]), settings, seeds, run.get("baseline")))
    return entries
