"""A whole training run in one process: train, test, learn from all rows, and save."""

import json
import logging
import platform
import shlex
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any

from recbole.config import Config

from recbole_gencf.errors import UserError
from recbole_gencf.host import distributed
from recbole_gencf.serving.model import TrainedModel
from recbole_gencf.serving.result import Result
from recbole_gencf.settings.model_names import names_a_class
from recbole_gencf.training.baseline import RecBoleModel
from recbole_gencf.training.export import contents_of, learns_from_all_rows
from recbole_gencf.training.fitting import Run, on_all_rows, to_test
from recbole_gencf.training.report import best_rule, new_users_result
from recbole_gencf.training.request import Request
from recbole_gencf.training.splits import Splits
from recbole_gencf.version import __version__

log = logging.getLogger(__name__)

STOPS = (KeyboardInterrupt, UserError, OSError, MemoryError)  # what ends a run through no fault in the code


@dataclass(frozen=True)
class Job:
    request: Request
    resume: Path | None
    checkpoints: bool  # whether to write them, with RecBole's TensorBoard log
    model_beside_checkpoint: bool  # whether to write the saved model there, if there is no model_dir


def run_job(job: Job, config: Config) -> TrainedModel | RecBoleModel:
    """An error that comes after the test carries that test's `result`, and the `model` if there is one yet."""
    chosen = Run(config, Splits(job.request.data), job.checkpoints)
    if job.resume:
        chosen.trainer.resume_checkpoint(job.resume)
    if chosen.valid_data is None and config["eval_step"] and chosen.trainer.epochs > 1:
        _check_training_unvalidated(job, config)
    if chosen.has_saved_model and not config["save_histories"]:
        chosen.model.core.base.scoring_state(with_histories=False)  # refuses weights that are made of histories
    so_far: dict[str, Any] = {}
    try:
        return _finish(job, chosen.train(), so_far)
    except STOPS as stop:
        vars(stop).update(so_far)
        if job.checkpoints and Path(chosen.trainer.saved_model_file).is_file():
            stop.args = (f"{stop} {_how_to_resume(job.request, chosen)}".strip(),)
        raise


def _check_training_unvalidated(job: Job, config: Config) -> None:
    """The default number of epochs is only a ceiling, far past the best one."""
    cause = "No row is left for validation, so nothing tells when to stop."
    if not (job.resume or job.request.given.keys() & {"epochs", "eval_args", "valid_ratio"}):
        raise UserError(f"{cause} Set epochs or, if users have only one or two rows, eval_args.group_by=none.")
    log.warning(f"{cause} All {config['epochs']} epochs will run.")


def _finish(job: Job, chosen: Run, so_far: dict[str, Any]) -> TrainedModel | RecBoleModel:
    config = chosen.config
    tested = to_test(chosen)
    if job.checkpoints and tested is not chosen:
        tested.trainer.write_checkpoint()
    so_far["result"] = result = _result(chosen, tested)
    final = on_all_rows(tested) if learns_from_all_rows(tested) else tested
    # Unless asked otherwise, the checkpoint has the tested weights, so that its test rows can still be evaluated.
    if job.checkpoints and config["train_on_all"] is True and final is not tested:
        final.trainer.write_checkpoint()
        so_far["result"] = result = replace(result, checkpoint=_checkpoint(final))
    if not final.has_saved_model:
        return RecBoleModel(result, final)
    beside = Path(result.checkpoint).with_suffix("") if result.checkpoint and job.model_beside_checkpoint else None
    folder = config["model_dir"] or beside
    result = replace(result, model_dir=str(Path(folder).absolute()) if folder else None)
    contents = contents_of(final, chosen.epochs, result, job.request.titles)
    so_far["model"] = model = TrainedModel(contents, config["device"])
    if folder and distributed.rank() == 0:
        model.save(folder)
    return model


def _result(chosen: Run, tested: Run) -> Result:
    config = chosen.config
    return Result(
        model=config["model"],
        dataset=config["dataset"],
        inference=tested.inference,
        best_epoch=chosen.epochs,
        best_valid_score=chosen.valid_score,
        valid_score_bigger=config["valid_metric_bigger"],
        best_valid_result=chosen.valid_result,
        test_result=tested.test(),
        train_seconds=round(chosen.seconds, 2),
        checkpoint=_checkpoint(tested) if chosen.files else None,
        new_users_result=new_users_result(tested),
        **best_rule(tested),
        settings=plain_settings(config) | ({"split_by": "time"} if chosen.by_time else {}),
        versions=versions(),
    )


def _checkpoint(run: Run) -> str:
    return str(Path(run.trainer.saved_model_file).absolute())


def _how_to_resume(request: Request, run: Run) -> str:
    words = [f"--resume={shlex.quote(run.trainer.saved_model_file)}"]
    if names_a_class(request.model_reference):
        words.append(f"--model={request.model_reference}")
    return f"The best epoch so far is kept; go on with {' '.join(words)}"


def plain_settings(config: Config) -> dict[str, Any]:
    return json.loads(json.dumps(config.final_config_dict, default=str))


def versions() -> dict[str, str]:
    libraries = {
        name: str(import_module(name).__version__) for name in ("recbole", "torch", "numpy", "scipy", "pandas")
    }
    return {"recbole-gencf": __version__, "python": platform.python_version(), **libraries}
