"""Each entry's settings, resolved and checked before any work."""

from dataclasses import dataclass, replace
from itertools import combinations

from recbole.config import Config

from recbole_gencf.comparing.study import Entry, Study
from recbole_gencf.errors import UserError
from recbole_gencf.settings.model_names import short_name
from recbole_gencf.settings.yaml_text import merged
from recbole_gencf.training.request import PROTOCOL, Layer, Request
from recbole_gencf.tuning.code_digest import code_digest
from recbole_gencf.tuning.search import Search
from recbole_gencf.tuning.space import read_space, shipped_space, without_fixed

_SHARED = {*PROTOCOL, "refit"}


@dataclass(frozen=True)
class Plan:
    entry: Entry
    request: Request
    config: Config
    code: str  # taken before any run, since running may change what a user's class refers to
    search: Search | None


def plan_study(request: Request, study: Study, trials: int | None = None) -> list[Plan]:
    """Later settings win: a search's result, the study's, config files, the command line, and an entry's own.

    A search's result, or any file that names a model, gives the other models only its data, split and metrics.
    """
    if "model" in request.typed:
        raise UserError("A comparison takes --models, such as --models=FlowCF,EASE, and not --model.")
    request = request.among(entry.model for entry in study.entries)
    tuned = [entry.tuned for entry in study.entries if entry.tuned]
    _check_files(request, tuned)
    requests = []
    for entry in study.entries:
        results = [each if each is entry.tuned else _shared(each) for each in tuned]
        files = [each if _is_for(each, entry) else _shared(each) for each in request.files]
        own = replace(request, files=(*results, study.settings, *files))
        requests.append(own.with_settings(**entry.settings | {"model": entry.model}))
    configs = [each.config() for each in requests]
    everything = replace(request, files=(study.settings, *request.files)).with_settings(model=study.entries[0].model)
    everything.check_keys(configs, [*request.typed, *study.settings])

    codes = {model_class: code_digest(model_class) for model_class in {config.model_class for config in configs}}
    plans = []
    for entry, own, config in zip(study.entries, requests, configs, strict=True):
        search = _search(entry, own, config, trials) if trials and not entry.tuned else None
        replace(own, files=()).check_keys([config], [*entry.settings, *(search.space if search else ())])
        plans.append(Plan(entry, own, config, codes[config.model_class], search))
    return plans


def _is_for(file: Layer, entry: Entry) -> bool:
    return not file.get("model") or short_name(file["model"]) == short_name(entry.model)


def _shared(file: Layer) -> Layer:
    return {key: value for key, value in file.items() if key.partition(".")[0] in _SHARED}


def _check_files(request: Request, tuned: list[Layer]) -> None:
    named = [file for file in request.files if file.get("model")]
    for model in (short_name(file["model"]) for file in named):
        if model not in request.models:
            raise UserError(
                f"A config file is for {model}, which is not in this comparison. "
                "Add that model, or take `model` out of the file to apply it to all."
            )
    for first, second in combinations([*tuned, *named], 2):
        ours, theirs = (merged(_shared(file), request.typed) for file in (first, second))
        for key in (key for key in ours if key in theirs and ours[key] != theirs[key]):
            raise UserError(
                f"The settings of {short_name(first['model'])} have {key}={ours[key]}, and those of "
                f"{short_name(second['model'])} have {theirs[key]}. All models need the same: choose with --{key}."
            )


def _search(entry: Entry, request: Request, config: Config, trials: int) -> Search | None:
    """Over the entry's space, less the settings that the user has fixed. None if that leaves nothing to search."""
    source = shipped_space(config.model_class) if entry.params_file is None else entry.params_file
    space = without_fixed(read_space(source), request.given, config.model_class) if source else {}
    trials = min(trials, entry.trials or trials)
    return Search(space, None, trials, config["seed"], defaults_first=True) if space else None
