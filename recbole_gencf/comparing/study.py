"""A study: the runs to compare, from a small YAML file or from a list of models."""

import itertools
import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

from recbole_gencf.errors import UserError, unknown
from recbole_gencf.settings.model_names import short_name
from recbole_gencf.settings.rules import flag, optional, whole
from recbole_gencf.settings.shipped import preset, shipped
from recbole_gencf.settings.yaml_text import merged, plain, read_yaml
from recbole_gencf.tuning.result import Tuned
from recbole_gencf.tuning.space import SpaceSource

MAX_ENTRIES = 1000
_KEYS = ("title", "claim", "settings", "runs", "by_popularity", "reference")
_RUN_KEYS = ("model", "name", "variant", "settings", "sweep", "seeds", "trials", "baseline", "params_file")

Model = str | PathLike[str] | type | Tuned  # a name, `my_module:MyModel`, a class, or a search's result or best.yaml
StudySource = str | PathLike[str] | Mapping[str, Any]


@dataclass(frozen=True)
class Entry:
    """A row of the report."""

    name: str
    model: str | type
    settings: dict[str, Any] = field(default_factory=dict)
    tuned: dict[str, Any] = field(default_factory=dict)  # all the settings of a search's winner
    file: Path | None = None  # where those came from
    seeds: int | None = None  # at most this many, for a slow baseline
    trials: int | None = None  # likewise, if the comparison tunes its models
    baseline: bool | None = None  # whether others are tested against it; by default, RecBole's models are
    params_file: SpaceSource | None = None  # in place of the model's own search space


@dataclass(frozen=True)
class Study:
    title: str
    entries: list[Entry]
    claim: str = ""
    settings: dict[str, Any] = field(default_factory=dict)
    by_popularity: bool = False
    reference: str | None = None


def study_of_models(models: list[Model]) -> Study:
    entries: list[Entry] = []
    names: Counter[str] = Counter()
    for entry in (_entry(model) for index, model in enumerate(models) if model not in models[:index]):
        names[entry.name] += 1
        entries.append(replace(entry, name=f"{entry.name} {names[entry.name]}") if names[entry.name] > 1 else entry)
    if not entries:
        raise UserError("Name the models, such as --models=FlowCF,EASE, or a --study.")
    return Study("Comparison", entries)


def read_study(source: StudySource) -> Study:
    """From a file, from a shipped study's name, or from a dict of the same form."""
    if isinstance(source, Mapping):
        name, content = "Comparison", plain(source)
    elif Path(source).exists() and not Path(source).is_dir():
        name, content = Path(source).stem, read_yaml(Path(source))
    elif str(source) in shipped("study"):
        name, content = str(source), read_yaml(shipped("study")[str(source)])
    else:
        raise unknown("study", str(source), shipped("study"))
    study = _mapping(content, "study", _KEYS)
    if not isinstance(study.get("runs"), list) or not study["runs"]:
        raise UserError(f"The study {name} needs `runs`: a list of models, or of mappings with a `model`.")
    entries: list[Entry] = []
    for run in study["runs"]:
        entries += _entries(run, room=MAX_ENTRIES - len(entries))
    repeated, count = Counter(entry.name for entry in entries).most_common(1)[0]
    if count > 1:
        raise UserError(f"Two runs of the study are named {repeated!r}. Give each its own `name`.")
    return Study(
        title=str(study.get("title") or name),
        entries=entries,
        claim=str(study.get("claim") or ""),
        settings=_mapping(study.get("settings"), "settings"),
        by_popularity=flag("by_popularity", study.get("by_popularity", False)),
        reference=None if study.get("reference") is None else str(study["reference"]),
    )


def _mapping(value: Any, what: str, keys: tuple[str, ...] | None = None) -> dict[str, Any]:
    if not isinstance(value, dict | None):
        raise UserError(f"In a study, {what} must be a mapping, not {value!r:.80}.")
    for key in value or {}:
        if keys and key not in keys:
            raise unknown(f"{what} key", str(key), keys)
    return {str(key): each for key, each in (value or {}).items()}


def _entry(model: Any) -> Entry:
    if isinstance(model, Tuned):
        tuned, file = model.settings, None
    elif isinstance(model, str | PathLike) and Path(model).suffix in (".yaml", ".yml"):
        tuned, file = read_yaml(Path(model)), Path(model)
        if not tuned.get("model"):
            raise UserError(f"{file} names no model. Give a search's best.yaml, or pass a study as --study.")
    elif isinstance(model, str | type):
        return Entry(short_name(model), model)
    else:
        raise UserError(f"A model to compare is a name, a class or the result of a search, not {model!r:.80}.")
    return Entry(f"{short_name(tuned['model'])} (tuned)", tuned["model"], tuned=tuned, file=file)


def _entries(run: Any, room: int) -> list[Entry]:
    """One entry, or one for each combination of the run's `sweep`."""
    run = _mapping(run if isinstance(run, dict) else {"model": run}, "run", _RUN_KEYS)
    if "model" not in run:
        raise UserError(f"A run of the study names no model: {run!r:.80}.")
    sweep = {
        key: each if isinstance(each, list) else [each] for key, each in _mapping(run.get("sweep"), "sweep").items()
    }
    if not all(sweep.values()):
        raise UserError(f"The sweep of {run['model']} has a setting with no values.")
    if math.prod(map(len, sweep.values())) > room:
        raise UserError(f"The study has more than the limit of {MAX_ENTRIES:,} rows. For a large sweep, use `tune`.")
    variant = read_yaml(preset(str(run["variant"]))) if "variant" in run else {}
    entry = replace(
        _entry(run["model"]),
        seeds=optional(whole(1))("seeds", run.get("seeds")),
        trials=optional(whole(1))("trials", run.get("trials")),
        baseline=optional(flag)("baseline", run.get("baseline")),
        params_file=run.get("params_file"),
    )
    entries = []
    for point in (dict(zip(sweep, values, strict=True)) for values in itertools.product(*sweep.values())):
        name = ", ".join([str(run.get("name", entry.name)), *(f"{key}={value}" for key, value in point.items())])
        settings = merged(variant, _mapping(run.get("settings"), "settings"), point)
        entries.append(replace(entry, name=name, settings=settings))
    return entries
