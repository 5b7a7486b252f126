"""Checks on settings, before any work: their keys, their values, and whether they suit the data."""

from collections.abc import Iterable
from dataclasses import fields
from importlib.util import find_spec
from inspect import isfunction
from typing import Any

from recbole.config import Config
from recbole.evaluator import metrics_dict

from recbole_gencf.core.catalogue import MODELS
from recbole_gencf.errors import UserError, nearest, unknown
from recbole_gencf.host.config import DATA_VERSION_KEY
from recbole_gencf.host.names import REGISTERED
from recbole_gencf.models.base import HistoryRecommender
from recbole_gencf.models.properties import model_defaults
from recbole_gencf.settings.options import OPTIONS
from recbole_gencf.settings.yaml_text import plain

# RecBole takes these keys, and then overwrites or ignores them.
_IN_PLACE_OF = {
    "device": "use_gpu and gpu_id",
    "config_file": "config_files",
    "local_rank": "nproc",
    "MODEL_TYPE": "model",
}


def check_values(settings: dict[str, Any], keys: Iterable[str]) -> None:
    """Check some of the settings and tidy their types, in place. The selection metric joins those reported."""
    for key in (key for key in keys if key in OPTIONS):
        settings[key] = plain(OPTIONS[key].rule(key, settings[key]))
    if settings.get("train_batch_size", 0) is None:  # as in a result file's settings
        del settings["train_batch_size"]
    if settings.get("log_wandb") and not find_spec("wandb"):
        raise UserError("log_wandb needs the wandb library: pip install wandb")
    reported = [_metric(name) for name in settings["metrics"]]
    name, _, k = settings["valid_metric"].partition("@")
    selecting = _metric(name)
    if bool(k) != bool({"rec.topk", "rec.items"} & set(selecting.metric_need)):
        raise UserError(f"valid_metric must be written as {name if k else name + '@10'}.")
    if selecting.metric_type != reported[0].metric_type:
        raise UserError(f"valid_metric {settings['valid_metric']} does not go with metrics. Name one of them.")
    if selecting not in reported:
        settings["metrics"].append(name)
    if k and int(k) not in settings["topk"]:
        settings["topk"] = sorted([*settings["topk"], int(k)])


def _metric(name: str) -> Any:
    if name.lower() not in metrics_dict:
        raise unknown("metric", name, [metric.__name__ for metric in metrics_dict.values()])
    return metrics_dict[name.lower()]


def known_keys(config: Config) -> set[str]:
    defaults = set(config.internal_config_dict)
    if config.model_class in REGISTERED.values():  # `model_settings` has joined its defaults, typos and all
        defaults -= {key for own in (config["model_settings"] or {}).values() for key in own}
        defaults |= model_defaults(config.model_class).keys()
    keys = {"model", "dataset", *OPTIONS, *defaults}
    keys |= {key for group in config.parameters.values() for key in group}
    if issubclass(config.model_class, HistoryRecommender):
        keys |= {key.name for key in fields(config.model_class.core_class.Settings)}
    return keys - {DATA_VERSION_KEY}


def refuse_unknown(configs: list[Config], keys: Iterable[str], arguments: Iterable[str] = ()) -> None:
    """Refuse those of `keys` that none of the models would act on. `arguments` are further names to suggest."""
    known = {key for config in configs for key in known_keys(config)}
    for key in (key.partition(".")[0] for key in keys):
        if key in _IN_PLACE_OF:
            raise UserError(f"{key} would be ignored. Use {_IN_PLACE_OF[key]}.")
        if key in known or any(reads_key(config.model_class, key) for config in configs):
            continue
        names = " or ".join(dict.fromkeys(config["model"] for config in configs))
        if owners := [name for name, model in MODELS.items() if key in {each.name for each in fields(model.Settings)}]:
            raise UserError(f"{key} is not a setting of {names}. It belongs to {', '.join(owners)}.")
        match = nearest(key, sorted({*known, *arguments}))
        advice = f"Did you mean {match!r}?" if match else "docs/settings.md lists the settings."
        raise UserError(f"Unknown {f'{names} setting' if len(configs) == 1 else 'setting'} {key!r}. {advice}")


def reads_key(model_class: type, key: str) -> bool:
    """A model may look up `config["key"]` in its own code, with no default in any file."""
    own = [each for each in model_class.__mro__ if not each.__module__.startswith(("torch.", "recbole_gencf."))]
    return any(key in method.__code__.co_consts for each in own for method in vars(each).values() if isfunction(method))
