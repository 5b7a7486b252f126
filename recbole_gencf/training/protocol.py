"""How a run filters, splits and scores its data: in words for the user, and checked against that data."""

import copy
from datetime import UTC, datetime
from typing import Any

import torch
from recbole.config import Config

from recbole_gencf.errors import UserError
from recbole_gencf.host.future import split_by_time
from recbole_gencf.models.base import HistoryRecommender, interaction_rows
from recbole_gencf.ops.memory import require_memory
from recbole_gencf.settings.options import keys_affecting
from recbole_gencf.settings.shipped import shipped
from recbole_gencf.settings.yaml_text import read_yaml

_USUAL_CUTOFF = 1000  # up to here, a cutoff may pass the size of the catalogue


def describe(config: Config, dataset: Any) -> str:
    """The banner. It is made from the settings in force, so it says what is run."""
    filters = [f"{field} in {limit}" for field, limit in (config["val_interval"] or {}).items()]
    for kind in ("user", "item"):
        if (limit := config[f"{kind}_inter_num_interval"]) not in (None, "[0,inf)"):
            filters.append(f"{kind}s with {limit} rows")
    noise = ["natural noise"] * bool(config["natural_noise"])
    noise += [f"random noise of {config['random_noise']}"] * bool(config["random_noise"])
    modes = dict.fromkeys(config["eval_args"]["mode"].values())
    scoring = " then ".join("ranking all items" if mode == "full" else f"{mode} evaluation" for mode in modes)
    counts = f"{dataset.user_num - 1:,} users, {dataset.item_num - 1:,} items, {len(dataset):,} interactions"
    return f"{_preset_in_force(config)}: {', '.join([*filters, _split(config, dataset), *noise, scoring])}.\n{counts}"


def _preset_in_force(config: Config) -> str:
    name = config["dataset"]
    if name not in shipped("dataset"):
        return "Protocol"
    preset = read_yaml(shipped("dataset")[name])
    used = config.final_config_dict | {"eval_args": config["eval_args"] | {"mode": "full"}}  # the mode is named anyway
    keys = [key for key in keys_affecting("rows", "split") if key in preset and key != "load_col"]
    changes = [key for key in keys if used.get(key) != preset[key]]
    return f"Preset {name}" + (f", but with your {' and '.join(changes)}" if changes else "")


def describe_parts(parts: list[Any]) -> str:
    """The rows of each part, their dates if they follow one another, and what only the test has."""
    words = []
    for name, part in zip(("training", "validation", "test"), parts, strict=True):
        times = part.inter_feat[part.time_field] if part.timed and len(part) else None
        words.append(f"{len(part):,} {name}" + ("" if times is None else f" ({_when(times.min(), times.max())})"))
    unknown = []
    for kind, field in (("users", parts[0].uid_field), ("items", parts[0].iid_field)):
        train, valid, test = (part.inter_feat[field].bincount(minlength=part.num(field)) > 0 for part in parts)
        unknown.append(f"{int((test & ~train & ~valid).sum()):,} of {int(test.sum()):,} {kind}")
    return f"Rows: {', '.join(words)}. Unknown before the test: {' and '.join(unknown)}."


def _when(*times: Any) -> str:
    """Times from 1973 to 2286 in seconds are shown as days, and others as the numbers that they are."""
    return " to ".join(
        f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d}" if 1e8 < time < 1e10 else f"{time:.15g}"
        for time in map(float, times)
    )


def _split(config: Config, dataset: Any) -> str:
    dataset = copy.copy(dataset)
    dataset.config = config
    by_time, obstacle = split_by_time(dataset)
    if not by_time:
        return _usual_split(config) + (f" (not by time: {obstacle})" if obstacle else "")
    test = by_time[2].inter_feat[dataset.time_field]
    given = config["benchmark_filename"]
    words = f"split by time, with the test from {_when(test.min())}" if not given else "the given split"
    words += " with the latest training rows for validation" if given and len(given) == 2 else ""
    return words + (", repeats included" if config["repeatable"] else ", items new to the user only")


def _usual_split(config: Config) -> str:
    if parts := config["benchmark_filename"]:
        share = f"{config['valid_ratio'] or 0:.0%}"
        rows = f"the last {share} of each user's" if config["valid_rows"] == "last" else f"{share} of the"
        drawn = f" with {rows} training rows for validation" if len(parts) == 2 else ""
        return f"the given split{drawn}"
    [(kind, value)] = config["eval_args"]["split"].items()
    order = "by time" if config["eval_args"]["order"] == "TO" else "at random"
    if kind == "LS":
        return f"leave-one-out {order} ({value})"
    shares = ":".join(f"{10 * share / sum(value):.3g}" for share in value)
    if kind == "TS":
        return f"a {shares} split with the latest rows as the test"
    whose = "each user's rows" if config["eval_args"]["group_by"] == "user" else "all rows"
    return f"{whose} split {shares} {order}"


def check_cutoffs(config: Config, dataset: Any) -> None:
    if (k := max(config["topk"])) > max(dataset.item_num, _USUAL_CUTOFF):
        raise UserError(f"topk asks for {k:,} items, and the data has {dataset.item_num - 1:,}. Lower topk.")
    for mode in config["eval_args"]["mode"].values():
        if mode[3:].isdecimal() and int(mode[3:]) > max(dataset.item_num, _USUAL_CUTOFF):
            raise UserError(f"eval_args.mode={mode} draws more negatives than there are items. Use mode=full.")
    require_memory({"Lower topk": 24 * k * dataset.user_num}, torch.device("cpu"))


def check_split(config: Config, parts: list[Any]) -> None:
    if not len(parts[0]):
        raise UserError("The split leaves no training rows. Check the data, eval_args.split and valid_ratio.")
    draws = any(mode[:3] in ("uni", "pop") for mode in config["eval_args"]["mode"].values())
    if not issubclass(config.model_class, HistoryRecommender):
        draws |= config["train_neg_sample_args"]["distribution"] != "none"
    if draws and not config["repeatable"]:
        sizes = interaction_rows(*parts).sizes
        if sizes.max() >= parts[0].item_num - 1:
            user = str(parts[0].id2token(parts[0].uid_field, int(sizes.argmax())))
            raise UserError(
                f"The user {user!r} has every item, so no negative can be drawn. Leave such users out with "
                f"user_inter_num_interval='[0,{parts[0].item_num - 1})'."
            )
