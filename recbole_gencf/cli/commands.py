"""Each command: one call, and what it prints."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from inspect import signature
from pathlib import Path
from typing import Any

from recbole_gencf import api
from recbole_gencf.cli.printing import print_figures, print_next, print_run, print_tuned
from recbole_gencf.data.options import AUTO, ReadOptions
from recbole_gencf.errors import UserError


def import_(file: Path, dataset: str, data_path: Path, **arguments: Any) -> None:
    from recbole_gencf.data.importing.importer import import_file

    print(import_file(file, dataset, data_path, **arguments))


def train(**arguments: Any) -> None:
    with _printing_what_is_known(print_run):
        model = _call(api.fit, **arguments, save=True)
    from recbole_gencf.training.parallel import is_first_process

    if not is_first_process():
        return
    print_run(model.result)
    if model.result.model_dir is None:
        print("This model has only the checkpoint: it scores in RecBole's own methods, which a saved model cannot.")
        return
    print(f"Saved model: {model.result.model_dir}")
    own_class = [f"--model={arguments['model']}"] if ":" in (arguments["model"] or "") else []
    print_next("recommend", model.result.model_dir, *own_class, "--output=recommendations.csv")


def recommend(**arguments: Any) -> None:
    from recbole_gencf.serving import commands

    commands.recommend(**arguments)


def similar(**arguments: Any) -> None:
    from recbole_gencf.serving import commands

    commands.similar(**arguments)


def update(**arguments: Any) -> None:
    from recbole_gencf.serving import commands

    commands.update(**arguments)


def evaluate(options: ReadOptions, **arguments: Any) -> None:
    reading = {key: value for key, value in asdict(options).items() if value != getattr(AUTO, key)}
    with _printing_what_is_known(print_figures):
        print_figures(_call(api.evaluate, **arguments, **reading))


def export(no_histories: bool, data_path: Path | None, settings: dict[str, Any], **arguments: Any) -> None:
    settings |= {"save_histories": False} if no_histories else {}
    settings |= {"data_path": data_path} if data_path else {}
    print(f"Saved model: {_call(api.export, settings, **arguments)}")


def tune(**arguments: Any) -> None:
    with _printing_what_is_known(print_tuned):
        tuned = _call(api.tune, **arguments, save=True)
    print_tuned(tuned)
    print_next("train", f"--config_files={tuned.best_config}")


def compare(**arguments: Any) -> None:
    comparison = _call(api.compare, **arguments)
    print(comparison.markdown)
    print(f"Report: {comparison.report}")


def _call(call: Callable[..., Any], settings: dict[str, Any], **arguments: Any) -> Any:
    for key in settings.keys() & signature(call).parameters:
        raise UserError(f"--{key} is for calls from Python. A command reads a data set that `import` has written.")
    return call(**arguments, **settings)


@contextmanager
def _printing_what_is_known(show: Callable[[Any], None]) -> Iterator[None]:
    """An error that comes after the figures carries them."""
    try:
        yield
    except BaseException as stop:
        if hasattr(stop, "result"):
            show(stop.result)
        raise
