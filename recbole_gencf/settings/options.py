"""The run options: every setting that is not a model's own, with its rule, its meaning and where it applies."""

from dataclasses import dataclass
from typing import Any, Literal

from recbole_gencf.settings import run_rules as rules
from recbole_gencf.settings.rules import Rule, choice, flag, number, optional, positive, rate, several, whole
from recbole_gencf.settings.run_rules import mapping, matching

Effect = Literal["rows", "split", "metrics", "training", "running"]
INHERITED: Any = ...  # the default is the model's, or else RecBole's


@dataclass(frozen=True)
class Option:
    rule: Rule
    meaning: str
    affects: Effect  # the rows that are read, their split, how they are scored, the weights, or no result at all
    default: Any = INHERITED  # under our commands
    commands: tuple[str, ...] = ("train", "tune", "compare")
    resumable: bool = False  # whether a resumed run may have another value
    commands_only: bool = False  # RecBole's own entry points do not act on it


_TRAINING = ("train", "tune", "compare")
_SCORING = (*_TRAINING, "evaluate")
_ALL = (*_SCORING, "export")
_columns, _names = optional(mapping(rules.columns)), optional(rules.names)


def _rows(rule: Rule, meaning: str, default: Any = INHERITED) -> Option:
    return Option(rule, meaning, "rows", default)


def _metrics(rule: Rule, meaning: str, default: Any = INHERITED) -> Option:
    return Option(rule, meaning, "metrics", default, _SCORING)


def _training(rule: Rule, meaning: str, **more: Any) -> Option:
    return Option(rule, meaning, "training", **more)


def _running(rule: Rule, meaning: str, **more: Any) -> Option:
    return Option(rule, meaning, "running", resumable=True, **more)


def _delivery(rule: Rule, meaning: str, default: Any, commands: tuple[str, ...] = ("train", "export")) -> Option:
    return _running(rule, meaning, default=default, commands=commands, commands_only=True)


OPTIONS: dict[str, Option] = {
    "data_path": _running(rules.path, "the folder that holds the data set's folder", commands=_ALL),
    "benchmark_filename": _rows(_names, "the parts of a split that is given as files, such as [train, test]"),
    "encoding": _rows(optional(rules.encoding), "the text encoding of the data set's files"),
    "field_separator": _rows(rules.text, "what stands between the fields of those files"),
    "USER_ID_FIELD": _rows(rules.text, "the user column"),
    "ITEM_ID_FIELD": _rows(rules.text, "the item column"),
    "load_col": _rows(_columns, "the columns to read from each file, such as {inter: [user_id, item_id, rating]}"),
    "unload_col": _rows(_columns, "the columns not to read"),
    "unused_col": _rows(_columns, "the columns to drop after filtering"),
    "val_interval": _rows(
        optional(mapping(rules.interval_or_values)), "keep only the rows in a range, such as {rating: '[4,inf)'}"
    ),
    "threshold": _rows(optional(mapping(number(-float("inf")))), "label rows for labelled evaluation; it removes none"),
    "user_inter_num_interval": _rows(optional(rules.interval), "keep only the users with so many rows"),
    "item_inter_num_interval": _rows(optional(rules.interval), "keep only the items with so many rows"),
    "rm_dup_inter": _rows(optional(choice(["first", "last"])), "which of a user's rows for one item to keep"),
    "clean_data": _rows(flag, "keep ids such as NA as text, merge repeated rows, and filter given splits too", True),
    "repeatable": _rows(flag, "repeat purchases count: a user's earlier items can be right answers"),
    "natural_noise": _rows(flag, "add the rows that val_interval removed to the training and validation rows", False),
    "random_noise": Option(number(0, 1), "add this share of false positives to the training rows", "split", 0.0),
    "seed": Option(whole(0, 2**32 - 1), "decides the split, the first weights and every later draw", "split"),
    "eval_args": Option(rules.eval_args, "RecBole's split, order, group_by and mode", "split", commands=_SCORING),
    "split_by": Option(
        choice(["auto", "time", "random"]),
        "time tests on the future; random follows eval_args; auto is time if the data has times, and if neither a "
        "preset nor eval_args gives a split",
        "split",
        "auto",
    ),
    "test_from": Option(
        optional(rules.share_or_time),
        "where the test starts in a split by time: a date, a timestamp, or the share of rows before it; ~ is 0.9",
        "split",
        None,
    ),
    "valid_ratio": Option(
        rate, "the share of training rows that validates, in a split by time or given only train and test", "split", 0.1
    ),
    "valid_rows": Option(
        choice(["random", "last"]),
        "which training rows validate, given only train and test with no times: random ones, or each user's last",
        "split",
        "random",
    ),
    "metrics": _metrics(several(rules.text), "the metrics to report", ["Recall", "NDCG"]),
    "topk": _metrics(several(whole(1)), "their cutoffs", [10, 20]),
    "valid_metric": Option(
        matching(r"\w+(@[1-9]\d*)?", "a metric such as NDCG@10"), "chooses the epoch", "metrics", "NDCG@10"
    ),
    "valid_users": Option(
        optional(whole(1)), "validate on a fixed sample of users; the test uses all", "metrics", None
    ),
    "tail_ratio": _metrics(optional(positive), "the share of items, or the most rows, that TailPercentage counts"),
    "metric_decimal_place": _metrics(whole(0, 20), "the decimal places of the metrics"),
    "eval_batch_size": _metrics(whole(1), "the scores in a batch of evaluation"),
    "epochs": _training(whole(1), "the most epochs to train", resumable=True),
    "stopping_step": _training(whole(0), "stop after more validations than this with no gain", resumable=True),
    "eval_step": _training(whole(0), "validate after every so many epochs; 0 is never"),
    "train_batch_size": _training(
        optional(whole(1, 10**12)), "the users in a batch, or the rows for most RecBole models"
    ),
    "learner": _training(matching("adamw?|sgd|adagrad|rmsprop", "adam, adamw, sgd, adagrad or rmsprop"), "optimiser"),
    "learning_rate": _training(positive, "the optimiser's step size"),
    "weight_decay": _training(number(0), "the optimiser's weight decay"),
    "clip_grad_norm": _training(optional(rules.clipping), "clip gradients, such as {max_norm: 5}"),
    "train_neg_sample_args": _training(optional(rules.negative_sampling), "how RecBole's models draw negatives"),
    "shuffle": _training(flag, "shuffle the training data at each epoch"),
    "enable_amp": _training(flag, "use mixed precision for the training step"),
    "enable_scaler": _training(flag, "scale the loss under mixed precision"),
    "reproducibility": _training(flag, "ask cuDNN for repeatable results"),
    "worker": _training(rules.processes(0), "the processes that load batches", resumable=True),
    "refit": _training(
        rules.flag_or_auto,
        "before the test, learn from the validation rows too; auto does so in a split by time",
        default="auto",
        resumable=True,
        commands_only=True,
    ),
    "use_gpu": _training(flag, "use a GPU if there is one", commands=_ALL, resumable=True),
    "gpu_id": _training(rules.anything, "which of the visible cards to use", commands=_ALL, resumable=True),
    "model_settings": Option(
        optional(mapping(mapping(rules.anything))), "settings for single models and their subclasses", "running", None
    ),
    "train_on_all": _delivery(
        rules.flag_or_auto, "after the test, go on to learn from all rows; auto does so for data with no preset", "auto"
    ),
    "save_histories": _delivery(flag, "keep users' ids and histories in the saved model", True),
    "model_dir": _delivery(
        optional(rules.path), "where the saved model goes; by default beside the checkpoint", None, ("train",)
    ),
    "nproc": _running(rules.processes(1), "train in this many processes, one GPU each", default=1, commands=("train",)),
    "checkpoint_dir": _running(rules.path, "where checkpoints go"),
    "show_progress": _running(flag, "show progress", commands=_ALL),
    "loss_decimal_place": _running(whole(0, 20), "the decimal places of the loss in RecBole's log"),
    "log_wandb": _running(flag, "log to Weights & Biases"),
    "wandb_project": _running(rules.text, "the project there"),
    "wandb_run_name": _running(optional(rules.text), "the run's name there"),
}


def keys_affecting(*effects: Effect) -> list[str]:
    return [key for key, option in OPTIONS.items() if option.affects in effects]


def command_defaults() -> dict[str, Any]:
    """What our commands apply to every model alike."""
    return {key: option.default for key, option in OPTIONS.items() if option.default is not INHERITED}
