"""Checks on RecBole's own settings, most of which it would only trip over after training."""

import re
from dataclasses import fields
from typing import Any

from recbole.config import Config
from recbole.evaluator import metrics_dict

from recbole_gencf.errors import UserError, unknown
from recbole_gencf.models.base import HistoryRecommender
from recbole_gencf.settings.rules import Rule, choice, flag, number, optional, positive, rate, several, whole
from recbole_gencf.settings.shipped import properties_folder
from recbole_gencf.settings.yaml_text import read_yaml

_NUMBER = r"\s*[-+]?(\d+\.?\d*|\.\d+|inf)(e[-+]?\d+)?\s*"
_INTERVAL = rf"\s*[\[(]{_NUMBER},{_NUMBER}[\])]\s*"


def _matching(pattern: str, wanted: str) -> Rule:
    def check(key: str, value: Any) -> Any:
        if not isinstance(value, str) or not re.fullmatch(pattern, value, re.IGNORECASE):
            raise UserError(f"{key} must be {wanted}, not {value!r}.")
        return value

    return check


def _mapping(key: str, value: Any) -> Any:
    if not isinstance(value, dict | None):
        raise UserError(f"{key} must be a mapping, such as '{{name: value}}', not {value!r}.")
    return value


def _metric(key: str, name: Any) -> Any:
    if str(name).lower() not in metrics_dict:
        raise unknown("metric", str(name), [metric.__name__ for metric in metrics_dict.values()])
    return name


_interval = _matching(rf"{_INTERVAL}(;{_INTERVAL})*", "an interval such as '[5,inf)'")
_mode = _matching(r"full|labeled|(uni|pop)[1-9]\d*", "full, labeled, or such as uni100 or pop100")
_path = _matching(r".+", "a path")
_FLAGS = "use_gpu show_progress reproducibility shuffle enable_amp enable_scaler log_wandb clean_data refit"
_RULES: dict[str, Rule] = {
    **dict.fromkeys([*_FLAGS.split(), "train_on_all", "save_histories", "natural_noise"], flag),
    **dict.fromkeys(["epochs", "train_batch_size", "eval_batch_size", "nproc"], whole(1)),
    **dict.fromkeys(["eval_step", "stopping_step", "worker", "metric_decimal_place"], whole(0)),
    **dict.fromkeys(["eval_args", "load_col", "val_interval", "threshold", "clip_grad_norm"], _mapping),
    **dict.fromkeys(["user_inter_num_interval", "item_inter_num_interval"], optional(_interval)),
    **dict.fromkeys(["data_path", "checkpoint_dir"], _path),
    "seed": whole(0, 2**32 - 1),
    "learning_rate": positive,
    "weight_decay": number(0),
    "learner": _matching("adamw?|sgd|adagrad|rmsprop|sparse_adam", "adam, adamw, sgd, adagrad or rmsprop"),
    "topk": several(whole(1)),
    "metrics": several(_metric),
    "valid_metric": _matching(r"\w+(@[1-9]\d*)?", "a metric such as NDCG@10"),
    "valid_ratio": rate,
    "valid_users": optional(whole(1)),
    "random_noise": number(0, 1),
    "rm_dup_inter": optional(choice(["first", "last"])),
}


def check_values(settings: dict[str, Any]) -> None:
    """Check the settings and tidy their types, in place. The selection metric joins those that are reported."""
    if settings.get("train_batch_size", 0) is None:  # as in a result file's settings
        del settings["train_batch_size"]
    for key in settings.keys() & _RULES:
        value = _RULES[key](key, settings[key])
        settings[key] = list(value) if isinstance(value, tuple) else value
    for field, limit in (settings.get("val_interval") or {}).items():
        if not isinstance(limit, list):
            _interval(f"val_interval.{field}", limit)
    _check_eval_args(settings.get("eval_args") or {})
    name, _, k = settings["valid_metric"].partition("@")
    if bool(k) != bool({"rec.topk", "rec.items"} & set(metrics_dict[_metric("", name).lower()].metric_need)):
        raise UserError(f"valid_metric must be written as {name if k else name + '@10'}.")
    valued = [metrics_dict[each.lower()].metric_type for each in (name, settings["metrics"][0])]
    if valued[0] != valued[1]:
        raise UserError(f"valid_metric {settings['valid_metric']} does not go with metrics. Name one of them.")
    if name.lower() not in (metric.lower() for metric in settings["metrics"]):
        settings["metrics"].append(name)
    if k and int(k) not in settings["topk"]:
        settings["topk"] = sorted([*settings["topk"], int(k)])


def _check_eval_args(eval_args: dict[str, Any]) -> None:
    rules = {
        "mode": lambda key, mode: [_mode(key, each) for each in (mode.values() if isinstance(mode, dict) else [mode])],
        "order": choice(["RO", "TO"]),
        "group_by": optional(choice(["user", "none"])),
        "split": _split,
    }
    for key, value in eval_args.items():
        rules[choice(rules)("eval_args key", key)](f"eval_args.{key}", value)


def _split(key: str, split: Any) -> None:
    if not isinstance(split, dict) or len(split) != 1:
        raise UserError(f"{key} must be such as '{{RS: [0.8, 0.1, 0.1]}}' or '{{LS: valid_and_test}}', not {split!r}.")
    [(kind, value)] = split.items()
    if choice(["RS", "LS", "TS"])(key, kind) == "LS":
        choice(["valid_and_test", "valid_only", "test_only"])(key, value)
    elif len(shares := several(number(0))(key, value)) not in (2, 3) or shares[0] == 0:
        raise UserError(f"{key} needs the shares of training, validation and test rows, not {value!r}.")


def known_keys(config: Config) -> set[str]:
    keys = {*config.internal_config_dict, *(key for group in config.parameters.values() for key in group)}
    if issubclass(config.model_class, HistoryRecommender):
        keys |= {key.name for key in fields(config.model_class.core_class.Settings)}
    keys |= set(read_yaml(properties_folder() / "commands.yaml"))
    return keys | {"model", "dataset", "encoding", "wandb_run_name"}
