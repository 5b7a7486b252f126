"""Settings that RecBole accepts and then ignores, so that a run would report on another experiment than was meant."""

from collections.abc import Iterator
from logging import getLogger
from typing import Any

from recbole.utils import InputType, ModelType

from recbole_gencf.errors import UserError
from recbole_gencf.settings.options import OPTIONS

_VAL_INTERVAL = "val_interval, such as {rating: '[4,inf)'}"
_REPLACED = {  # keys of earlier RecBoles, which older tutorials still show
    "eval_setting": "eval_args, such as {order: TO, split: {LS: valid_and_test}, mode: full}",
    "split_ratio": "eval_args, such as {split: {RS: [0.8, 0.1, 0.1]}}",
    "leave_one_num": "eval_args, such as {split: {LS: valid_and_test}}",
    "group_by_user": "eval_args, such as {group_by: user}",
    **dict.fromkeys(["lowest_val", "highest_val", "equal_val", "not_equal_val"], _VAL_INTERVAL),
    **dict.fromkeys(["min_user_inter_num", "max_user_inter_num"], "user_inter_num_interval, such as '[5,inf)'"),
    **dict.fromkeys(["min_item_inter_num", "max_item_inter_num"], "item_inter_num_interval, such as '[5,inf)'"),
    "fields_in_same_space": "alias_of_user_id and alias_of_item_id",
}


def refuse_idle_keys(config: Any) -> None:
    """For our commands."""
    if found := list(_idle_keys(config)):
        raise UserError(" ".join(found))


def warn_of_idle_keys(config: Any) -> None:
    """For our models under RecBole's entry points, where one file of settings may serve other models too."""
    found = list(_idle_keys(config))
    for key, option in OPTIONS.items():
        as_recbole_does = False if option.default == "auto" else option.default
        if option.commands_only and config[key] not in (None, option.default, as_recbole_does):
            found.append(f"{key} does nothing under RecBole. Use `recbole-gencf train --{key}=...`, or `fit`.")
    for message in found:
        getLogger(__name__).warning(message)


def _idle_keys(config: Any) -> Iterator[str]:
    """For each, a message that names the key which does what was meant."""
    for key, successor in _REPLACED.items():
        if config[key] is not None:
            yield f"{key} does nothing in this RecBole. Use {successor}."
    if isinstance(config["split"], dict) or config["order"] in ("RO", "TO"):
        yield "split and order do nothing on their own. Put them inside eval_args."
    if config["benchmark_filename"] and not config["clean_data"]:
        for key in ("val_interval", "user_inter_num_interval", "item_inter_num_interval", "rm_dup_inter"):
            if config[key] not in (None, {}, "[0,inf)"):
                yield f"{key} does nothing to a split that is given as files, unless clean_data=True."
    for field, lowest in (config["threshold"] or {}).items():
        if field not in (config["val_interval"] or {}) and not _uses_labels(config):
            yield (
                "threshold only labels rows, and labels count only with eval_args.mode=labeled. To learn from the "
                f"rows with a high {field} alone, use val_interval={{{field}: '[{lowest},inf)'}}."
            )


def _uses_labels(config: Any) -> bool:
    draws_negatives = config["train_neg_sample_args"]["distribution"] != "none"
    learns_labels = config["MODEL_INPUT_TYPE"] is InputType.POINTWISE and not draws_negatives
    return (learns_labels and config["MODEL_TYPE"] is not ModelType.TRADITIONAL) or "labeled" in config["eval_args"][
        "mode"
    ].values()
