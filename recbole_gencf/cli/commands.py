"""What each command does with its arguments, and what it prints."""

import json
import logging
import shlex
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

from recbole_gencf.data.options import ReadOptions
from recbole_gencf.errors import UserError
from recbole_gencf.files import check_writable, staged

if TYPE_CHECKING:
    from recbole_gencf.training.request import Request


def run_import(file: Path, dataset: str, data_path: Path, **choices: Any) -> None:
    from recbole_gencf.data.importing.importer import import_file

    print(import_file(file, dataset, data_path, **choices))


def run_recommend(
    model_dir: Path,
    users: str | None,
    history: Path | None,
    k: int,
    allow: str | None,
    deny: str | None,
    include_seen: bool,
    output: Path | None,
    device: str,
    options: ReadOptions,
) -> None:
    from recbole_gencf import load
    from recbole_gencf.serving.ids import listed_ids
    from recbole_gencf.serving.output import print_table, write_file

    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    model = load(model_dir, device)
    batches = model.recommend_batches(
        listed_ids(users), history, k, allow=listed_ids(allow), deny=listed_ids(deny), exclude_seen=not include_seen,
        options=options, progress=output is not None,
    )  # fmt: skip
    if output is None:
        print_table(batches, model.titles)
    else:
        print(f"Wrote {write_file(batches, output):,} rows to {output}.")


def run_export(checkpoint: Path, output: Path | None, data_path: Path | None, no_histories: bool) -> None:
    from recbole_gencf.training.export import export_checkpoint

    _quiet()
    print(f"Saved model: {export_checkpoint(checkpoint, output, data_path, not no_histories)}")


def run_train(resume: Path | None, result_file: Path | None, **arguments: Any) -> None:
    check_writable(result_file)
    from recbole_gencf.training.launch import launch

    result = launch(_request(**arguments), resume, _quiet)
    if result is None:  # one of torchrun's other processes
        return
    _write_json(result_file, result)
    print(f"\n{result['model']} on {result['dataset']}: {result['inference']}, epoch {result['best_epoch']}")
    _print_metrics(result)
    print(f"Checkpoint:  {result['checkpoint']}")
    if result["model_dir"] is None:
        print("This model has only the checkpoint: saved models are written for recbole-gencf's own five models.")
    else:
        print(f"Saved model: {result['model_dir']}")
        print(f"\nNext:\n  recbole-gencf recommend {shlex.quote(result['model_dir'])} --output=recommendations.csv")


def run_tune(model: str, dataset: str, config_files: str, settings: Any, flags: Any, **search: Any) -> None:
    check_writable(result_file := search.pop("result_file"))
    _refuse_train_only(settings)
    from recbole_gencf.tuning.tune import tune

    result = tune(_request(model, dataset, config_files, settings, flags), **search)
    _write_json(result_file, result)
    print(f"\nBest of {len(result['trials'])} trials: {result['best_params']}")
    _print_metrics(result)
    print(f"Next:\n  recbole-gencf train --config_files={shlex.quote(result['best_config'])}")


def run_compare(dataset: str, config_files: str, settings: Any, flags: Any, output: Path, **plan: Any) -> None:
    _refuse_train_only(settings)
    from recbole_gencf.comparing.compare import compare

    runs = compare(_request(None, dataset, config_files, settings, flags), output=output, **plan)
    print((output / "results.md").read_text(encoding="utf-8"))
    print(f"Report: {output / 'report.html'}")
    if all(run["status"] != "ok" for run in runs):
        raise UserError(f"Every run failed. The first: {runs[0]['error']}")


def _refuse_train_only(settings: dict[str, Any]) -> None:
    for key in settings.keys() & {"nproc", "train_on_all", "model_dir", "save_histories"}:
        raise UserError(f"--{key} belongs to `recbole-gencf train`. Leave it out here.")


def _request(model: str | None, dataset: str | None, config_files: str | None, settings: Any, flags: Any) -> "Request":
    from recbole_gencf.training.request import Request

    _quiet()
    return Request.of(
        "train", model=model, dataset=dataset, config_files=config_files, settings=settings, arguments=flags
    )


def _quiet() -> None:
    """Show our notes and RecBole's errors, but not RecBole's use of deprecated calls, which users cannot mend."""
    warnings.filterwarnings("ignore", module=r"recbole\.")
    handler = logging.StreamHandler()
    handler.addFilter(lambda record: record.name.startswith("recbole_gencf") or record.levelno >= logging.ERROR)
    logging.basicConfig(format="%(message)s", handlers=[handler])
    logging.getLogger("recbole_gencf").setLevel(logging.INFO)


def _write_json(file: Path | None, result: dict[str, Any]) -> None:
    if file is not None:
        with staged(file) as scratch:
            scratch.write_text(json.dumps(result, indent=2, default=str) + "\n", encoding="utf-8")


def _print_metrics(result: dict[str, Any]) -> None:
    rows = {name: result[key] for name, key in (("valid", "best_valid_result"), ("test", "test_result")) if result[key]}
    metrics = list(next(iter(rows.values()), {}))
    print("     " + "".join(f"  {metric:>9}" for metric in metrics))
    for name, row in rows.items():
        print(f"{name:5}" + "".join(f"  {row[metric]:>{max(9, len(metric))}.4f}" for metric in metrics))
    print()
