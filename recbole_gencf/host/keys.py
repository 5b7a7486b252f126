"""Settings that RecBole accepts and then ignores, so that a run would report on another experiment than was meant."""

from typing import Any

from recbole.utils import InputType

from recbole_gencf.errors import UserError

_VAL_INTERVAL = "val_interval, such as {rating: '[4,inf)'}"
_REPLACED = {  # by RecBole 1.0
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
    """Name the key that does what an ignored one was meant to do."""
    if config["data_version"] == 1:  # a run that began when they were let through
        return
    for key, successor in _REPLACED.items():
        if config[key] is not None:
            raise UserError(f"{key} has done nothing since RecBole 1.0. Use {successor}.")
    if isinstance(config["split"], dict) or config["order"] in ("RO", "TO"):
        raise UserError("split and order do nothing on their own. Put them inside eval_args.")
    for field, lowest in (config["threshold"] or {}).items():
        if field not in (config["val_interval"] or {}) and not _uses_labels(config):
            raise UserError(
                "threshold only labels rows, and labels count only with eval_args.mode=labeled. To learn from the "
                f"rows with a high {field} alone, use val_interval={{{field}: '[{lowest},inf)'}}."
            )


def _uses_labels(config: Any) -> bool:
    draws_negatives = config["train_neg_sample_args"]["distribution"] != "none"
    learns_labels = config["MODEL_INPUT_TYPE"] is InputType.POINTWISE and not draws_negatives
    return learns_labels or "labeled" in config["eval_args"]["mode"].values()
