"""The command line: arguments only. Each command imports what it needs when it runs, so `--help` is quick."""

import argparse
import os
import sys
from collections.abc import Callable
from dataclasses import fields
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

from recbole_gencf.data.options import ReadOptions
from recbole_gencf.errors import UserError, unknown
from recbole_gencf.settings.shipped import shipped
from recbole_gencf.settings.yaml_text import parse_value
from recbole_gencf.version import __version__

_SETTINGS = (
    "Any other --KEY=VALUE or --KEY VALUE is a RecBole or model setting, such as --epochs=50, --dims_mlp=[600], "
    "--eval_args.mode=uni100, --data_path=DIR, --refit=True, --train_on_all=True or --nproc=2."
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number of 1 or more, not {text!r}")
    return int(text)


def _add_data_arguments(add: Callable[..., Any]) -> None:
    add("--dataset", help=f"a folder under --data_path, or a preset: {', '.join(shipped('dataset'))}")
    add("--config_files", metavar="FILES", help="YAML files of settings, or StageCF-paper; separate them by spaces")


def _add_reading_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading the file (each is worked out from it, unless given)")
    for option in fields(ReadOptions):
        group.add_argument(f"--{option.name}", default=option.default, **option.metadata)


def _parsers() -> tuple[_Parser, dict[str, _Parser]]:
    top = _Parser(prog="recbole-gencf", description="FlowCF and StageCF, generative recommenders for RecBole.")
    top.add_argument("--version", action="version", version=__version__)
    commands = top.add_subparsers(metavar="COMMAND")
    models = f"{', '.join(shipped('model'))}, or one of RecBole's general recommenders"

    def command(name: str, summary: str, epilog: str | None = None) -> Callable[..., Any]:
        description = f"{summary[0].upper()}{summary[1:]}."
        parser = commands.add_parser(name, help=summary, description=description, epilog=epilog, allow_abbrev=False)
        return parser.add_argument

    add = command("train", "train a model, test it and save it", _SETTINGS)
    add("--model", help=models)
    _add_data_arguments(add)
    add("--resume", type=Path, metavar="CHECKPOINT", help="go on from a checkpoint, with its settings")
    add("--result_file", type=Path, metavar="F.json", help="write the metrics, paths, settings and versions here")

    add = command("import", "turn a CSV, TSV, Parquet or adjacency file into a data set")
    add("file", type=Path)
    add("--dataset", required=True, help="a name for it")
    add("--data_path", type=Path, default=Path("dataset"), help="the folder of data sets (default: dataset)")
    add("--min_rating", type=float, help="keep only rows with at least this rating")
    add("--overwrite", action="store_true", help="replace a data set of that name")
    _add_reading_arguments(commands.choices["import"])

    add = command("recommend", "recommend items from a saved model, by default for all its users")
    add("model_dir", type=Path)
    who = commands.choices["recommend"].add_mutually_exclusive_group().add_argument
    who("--users", metavar="ID,ID", help="users that the model knows")
    who("--history", type=Path, metavar="FILE", help="a table of users and items, in any form that `import` reads")
    add("--k", type=_count, default=10, help="items for each user (default: 10)")
    add("--allow", metavar="ID,ID", help="recommend only these items; @FILE reads one id a line")
    add("--deny", metavar="ID,ID", help="never recommend these items; @FILE reads one id a line")
    add("--include_seen", action="store_true", help="also recommend items that the user already has")
    add("--output", type=Path, metavar="FILE", help="write a .csv or .parquet file in place of a table")
    add("--device", default="cpu", help="such as cuda (default: cpu)")
    _add_reading_arguments(commands.choices["recommend"])

    add = command("export", "make a saved model from a checkpoint")
    add("checkpoint", type=Path)
    add("--output", type=Path, metavar="DIR", help="default: beside the checkpoint")
    add("--data_path", type=Path, help="the folder of data sets, if it has moved")
    add("--no_histories", action="store_true", help="leave out users' ids and histories")

    add = command("tune", "search for the best settings on validation data", _SETTINGS)
    add("--model", help=models)
    _add_data_arguments(add)
    add("--params_file", metavar="F.hyper", help=f"a search space, or one of {', '.join(shipped('search'))}")
    add("--tool", choices=["hyperopt", "ray"], default="hyperopt")
    add("--algo", choices=["exhaustive", "random", "bayes"], help="default: exhaustive for choices only, else bayes")
    add("--max_evals", type=_count, help="the number of trials (default: the whole grid, or 30)")
    add("--output", type=Path, metavar="DIR", help="for finished trials and best.yaml (default: in checkpoint_dir)")
    add("--ray_address", help="a running Ray cluster (default: start one here, on loopback)")
    add("--result_file", type=Path, metavar="F.json", help="write the best settings, their metrics and all trials here")

    add = command("compare", "run several models on the same splits, and write a report", _SETTINGS)
    what = commands.choices["compare"].add_mutually_exclusive_group(required=True).add_argument
    what("--models", type=_names, metavar="A,B", help=models)
    what("--study", help=f"a YAML file, or one of {', '.join(shipped('study'))}")
    _add_data_arguments(add)
    add("--seeds", type=_count, default=5, help="how many seeds, counting up from the setting seed (default: 5)")
    add("--output", type=Path, required=True, metavar="DIR")
    return top, commands.choices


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


def _run(words: list[str]) -> None:
    top, commands = _parsers()
    if not words or words[0].startswith("-"):
        top.parse_args(words or ["--help"])
        top.error("name a command")
    if words[0] not in commands:
        raise unknown("command", words[0], commands)
    parser = commands[words[0]]
    namespace, rest = parser.parse_known_args(words[1:])
    arguments = vars(namespace)
    flags = [flag[2:] for flag in parser._option_string_actions if flag.startswith("--")]
    if parser.epilog == _SETTINGS:
        arguments |= {"settings": _settings(rest), "flags": flags}
    elif rest:
        raise unknown("option", rest[0].partition("=")[0], [f"--{flag}" for flag in flags])
    if "separator" in arguments:
        arguments["options"] = ReadOptions(**{key.name: arguments.pop(key.name) for key in fields(ReadOptions)})
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # torch then puts large tensors on huge pages
    getattr(import_module("recbole_gencf.cli.commands"), f"run_{words[0]}")(**arguments)


def main(argv: list[str] | None = None) -> int:
    try:
        _run(sys.argv[1:] if argv is None else argv)
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (UserError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt as interrupt:
        print(f"Interrupted. {interrupt}".strip(), file=sys.stderr)
        return 130
    return 0
