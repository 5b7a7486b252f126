"""The commands and their arguments."""

import argparse
from collections.abc import Callable
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from recbole_gencf.cli import commands
from recbole_gencf.data.options import ReadOptions
from recbole_gencf.errors import UserError, unknown
from recbole_gencf.settings.shipped import shipped
from recbole_gencf.settings.yaml_text import parse_value
from recbole_gencf.version import __version__

Add = Callable[..., Any]

_ANY_SETTING = "a RecBole or model setting, such as --epochs=50, --dims_mlp=[600] or --eval_args.mode=uni100"
_OWN_MODEL = "my_module:MyModel"


class Command(argparse.ArgumentParser):
    """Parses one command's words into the keyword arguments of `run`."""

    run: Callable[..., None]
    takes_settings = False
    reads_tables = False

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")

    def allow_settings(self, which: str) -> None:
        self.takes_settings, self.epilog = True, f"Any other --KEY=VALUE or --KEY VALUE is {which}."

    def allow_reading_options(self) -> None:
        self.reads_tables = True
        group = self.add_argument_group("reading the file (each is worked out from it, unless given)")
        for option in fields(ReadOptions):
            group.add_argument(f"--{option.name}", default=option.default, **option.metadata)

    def arguments(self, words: list[str]) -> dict[str, Any]:
        namespace, rest = self.parse_known_args(words)
        arguments = vars(namespace)
        if self.takes_settings:
            arguments["settings"] = _settings(rest)
        elif rest:
            raise unknown("option", rest[0].partition("=")[0], self._option_string_actions)
        if self.reads_tables:
            arguments["options"] = ReadOptions(**{key.name: arguments.pop(key.name) for key in fields(ReadOptions)})
        return arguments


def parse(words: list[str]) -> tuple[Callable[..., None], dict[str, Any]]:
    """The function behind the command, and its arguments."""
    top = Command(prog="recbole-gencf", description="Generative recommenders for RecBole.")
    top.add_argument("--version", action="version", version=__version__)
    choices = top.add_subparsers(metavar="COMMAND")
    for name, (summary, add_arguments, run) in _COMMANDS.items():
        description = f"{summary[0].upper()}{summary[1:]}."
        command = choices.add_parser(name, help=summary, description=description, allow_abbrev=False)
        command.run = run
        add_arguments(command, command.add_argument)
    if not words or words[0].startswith("-"):
        top.parse_args(words or ["--help"])
        top.error("name a command")
    if words[0] not in _COMMANDS:
        raise unknown("command", words[0], _COMMANDS)
    command = choices.choices[words[0]]
    return command.run, command.arguments(words[1:])


def _settings(words: list[str]) -> dict[str, Any]:
    """`--key=value` and `--key value`. A key with no value is True."""
    settings, words = {}, words[::-1]
    while words:
        word = words.pop()
        if not word.startswith("--"):
            raise UserError(f"Unexpected {word!r}. Write settings as --key=value, with quotes around any spaces.")
        key, equals, text = word[2:].partition("=")
        if not equals:
            text = words.pop() if words and not words[-1].startswith("--") else "True"
        settings[key] = parse_value(key, text)
    return settings


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number of 1 or more, not {text!r}")
    return int(text)


def _models() -> str:
    return f"{', '.join(shipped('model'))}, one of RecBole's general recommenders, or {_OWN_MODEL}"


def _add_data(command: Command, add: Add) -> None:
    add("--dataset", help=f"a folder under --data_path, or a preset: {', '.join(shipped('dataset'))}")
    add("--config_files", metavar="FILES", help="YAML files of settings, or StageCF-paper; separate them by spaces")
    command.allow_settings(_ANY_SETTING)


def _add_own_class(add: Add) -> None:
    add("--model", metavar=_OWN_MODEL, help="the model's class, if it is your own")


def _add_saved_model(add: Add, name: str = "model_dir", **more: Any) -> None:
    add(name, type=Path, **more)
    _add_own_class(add)
    add("--device", default="cpu", help="such as cuda (default: cpu)")


def _add_titles(add: Add) -> None:
    add("--titles", type=Path, metavar="FILE", help="a catalogue of item ids and titles")


def _add_lists_file(add: Add) -> None:
    add("--output", type=Path, metavar="FILE", help="write a .csv or .parquet file in place of a table")


def _import(command: Command, add: Add) -> None:
    add("file", type=Path)
    add("--dataset", required=True, help="a name for it")
    add("--data_path", type=Path, default=Path("dataset"), help="the folder of data sets (default: dataset)")
    add("--min_rating", type=float, help="only rows with at least this rating are likes")
    _add_titles(add)
    add("--overwrite", action="store_true", help="replace a data set of that name")
    command.allow_reading_options()


def _train(command: Command, add: Add) -> None:
    add("--model", help=f"{_models()} (default: the most accurate)")
    _add_data(command, add)
    _add_titles(add)
    add("--resume", type=Path, metavar="CHECKPOINT", help="go on from a checkpoint, with its settings")
    add("--result_file", type=Path, metavar="F.json", help="write the metrics, paths, settings and versions here")


def _recommend(command: Command, add: Add) -> None:
    _add_saved_model(add)
    add("--users", metavar="ID,ID", help="users that the model knows")
    add("--history", type=Path, metavar="FILE", help="a table of users and items; with --users, it adds to theirs")
    add("--candidates", type=Path, metavar="FILE", help="a table of users and items: rank only these, for each user")
    add("--k", type=_count, help="items for each user (default: 10, or all the candidates)")
    add("--allow", metavar="ID,ID", help="recommend only these items; @FILE reads one id a line")
    add("--deny", metavar="ID,ID", help="never recommend these items; @FILE reads one id a line")
    add("--deny_pairs", type=Path, metavar="FILE", help="a table of users and the items never to recommend to them")
    seen = partial(command.add_mutually_exclusive_group().add_argument, action="store_const", dest="exclude_seen")
    seen("--include_seen", const=False, help="also recommend items that the user already has")
    seen("--exclude_seen", const=True, help="only new items, even from a model trained with --repeatable=True")
    add("--unknown_users", choices=["error", "empty"], default="error", help="empty: treat them as having no items")
    add("--explain", action="store_true", help="name the user's items that led to each recommendation")
    _add_titles(add)
    _add_lists_file(add)
    command.allow_reading_options()


def _similar(command: Command, add: Add) -> None:
    _add_saved_model(add)
    add("--items", metavar="ID,ID", help="default: all; @FILE reads one id a line")
    add("--k", type=_count, default=10, help="similar items for each (default: 10)")
    _add_titles(add)
    _add_lists_file(add)


def _evaluate(command: Command, add: Add) -> None:
    _add_saved_model(add, "source", metavar="MODEL_DIR_OR_CHECKPOINT")
    add("--test", type=Path, metavar="FILE", help="rows that it has not seen (default: a checkpoint's test rows)")
    add("--history", type=Path, metavar="FILE", help="with --test: users' items, in place of those that the model has")
    add("--include_seen", action="store_true", help="with --test: a user's earlier items can be right answers")
    add("--result_file", type=Path, metavar="F.json", help="write the figures here")
    command.allow_reading_options()
    command.allow_settings("a setting of evaluation or inference, such as --topk=[5,50] or --sampler=bridge")


def _update(command: Command, add: Add) -> None:
    _add_saved_model(add)
    add("file", type=Path, help="the new rows, in any form that `import` reads")
    add("--output", type=Path, required=True, metavar="NEW_DIR", help="where the new model goes")
    add("--overwrite", action="store_true", help="let --output be the old model's own folder")
    _add_titles(add)
    command.allow_reading_options()


def _export(command: Command, add: Add) -> None:
    add("checkpoint", type=Path)
    add("--output", type=Path, metavar="DIR", help="default: beside the checkpoint")
    _add_own_class(add)
    add("--data_path", type=Path, help="the folder of data sets, if it has moved")
    add("--no_histories", action="store_true", help="leave out users' ids and histories")
    command.allow_settings("--save_histories, --train_on_all or --use_gpu, in place of the run's own choice")


def _tune(command: Command, add: Add) -> None:
    add("--model", help=_models())
    _add_data(command, add)
    add("--params_file", metavar="F.hyper", help=f"a search space, or one of {', '.join(shipped('search'))}")
    add("--tool", choices=["hyperopt", "ray"], default="hyperopt")
    add("--algo", choices=["exhaustive", "random", "bayes"], help="default: exhaustive for choices only, else bayes")
    add("--max_evals", type=_count, help="the number of trials (default: the whole grid, or 30)")
    add("--output", type=Path, metavar="DIR", help="for finished trials and best.yaml (default: in checkpoint_dir)")
    add("--ray_address", help="a running Ray cluster (default: start one here, on loopback)")
    add("--result_file", type=Path, metavar="F.json", help="write the best settings, their metrics and all trials here")


def _compare(command: Command, add: Add) -> None:
    what = command.add_mutually_exclusive_group().add_argument
    what("--models", type=_names, metavar="A,B", help=f"{_models()}; or a best.yaml of `tune`")
    what("--study", help=f"a YAML file, or one of {', '.join(shipped('study'))}")
    _add_data(command, add)
    add("--seeds", type=_count, default=5, help="how many seeds, counting up from the setting seed (default: 5)")
    add("--tune", type=_count, metavar="N", help="first give each model N trials on the validation rows")
    add("--reference", metavar="NAME", help="the row that the others are tested against (default: the best baseline)")
    add("--output", type=Path, required=True, metavar="DIR")


_COMMANDS: dict[str, tuple[str, Callable[[Command, Add], None], Callable[..., None]]] = {
    "import": ("turn a CSV, Excel, JSON lines, Parquet or adjacency file into a data set", _import, commands.import_),
    "train": ("train a model, test it and save it", _train, commands.train),
    "recommend": ("recommend items from a saved model, by default for all its users", _recommend, commands.recommend),
    "similar": ("list the items most like given ones", _similar, commands.similar),
    "evaluate": ("score a saved model on new rows, or a checkpoint in another way", _evaluate, commands.evaluate),
    "update": ("make a new saved model that has also learned from new rows", _update, commands.update),
    "export": ("make a saved model from a checkpoint", _export, commands.export),
    "tune": ("search for the best settings on validation data", _tune, commands.tune),
    "compare": ("run several models on the same splits, and write a report", _compare, commands.compare),
}
