"""Starting a training run, new or resumed: checks first, then the work in one process or several."""

import logging
import os
from pathlib import Path

from recbole.config import Config

from recbole_gencf.errors import UserError
from recbole_gencf.files import check_writable
from recbole_gencf.host import distributed
from recbole_gencf.models.base import HistoryRecommender
from recbole_gencf.serving.folder import check_target
from recbole_gencf.serving.model import TrainedModel
from recbole_gencf.settings.options import OPTIONS
from recbole_gencf.training.baseline import RecBoleModel
from recbole_gencf.training.outputs import check_result_file, write_result
from recbole_gencf.training.parallel import is_first_process, run_in_group, run_in_processes
from recbole_gencf.training.pipeline import STOPS, Job, run_job
from recbole_gencf.training.request import Request
from recbole_gencf.training.stored import check_changes, earlier_checkpoint, with_checkpoint

log = logging.getLogger(__name__)


def train(request: Request, resume: Path | None, result_file: Path | None, save: bool) -> TrainedModel | RecBoleModel:
    """`save` writes the checkpoint and the saved model to their default places, if the settings name none."""
    if resume:
        request, resume = _resumed(request, resume)
    config = request.config()
    check_changes(request, config, lambda key: not resume or (key in OPTIONS and OPTIONS[key].resumable))
    job = Job(request, resume, save or bool(resume) or "checkpoint_dir" in request.given, save)
    _check_outputs(job, config)
    check_result_file(result_file, config, *request.inputs)
    if not is_first_process():
        result_file = None
    try:
        model = _run(job, config)
    except STOPS as stop:
        if hasattr(stop, "result"):
            write_result(result_file, stop.result)
        raise
    write_result(result_file, model.result, model)
    return model


def _resumed(request: Request, file: Path) -> tuple[Request, Path]:
    resumed = with_checkpoint(request, file)
    if not (resumed.stored or {}).get("merged_parts"):
        return resumed, file
    first = earlier_checkpoint(resumed, file, "first")
    log.info(f"Going on from the run's first checkpoint, {first}.")
    return with_checkpoint(request, first), first


def _check_outputs(job: Job, config: Config) -> None:
    if job.resume and not (os.access(job.resume, os.W_OK) and os.access(job.resume.parent, os.W_OK)):
        raise UserError(f"A resumed run updates {job.resume}, which is read-only. Resume from a copy of it.")
    if job.checkpoints:
        check_writable(Path(config["checkpoint_dir"], "checkpoint.pth"))
    if not config["model_dir"]:
        return
    if not issubclass(config.model_class, HistoryRecommender):
        log.warning(f"{config['model']} has no saved model, so nothing will be written to {config['model_dir']}.")
    folder = Path(config["model_dir"]).resolve()
    if job.checkpoints and Path(config["checkpoint_dir"]).resolve().is_relative_to(folder):
        raise UserError(f"The checkpoints go to {config['checkpoint_dir']}. Give the saved model a folder of its own.")
    check_target(Path(config["model_dir"]))


def _run(job: Job, config: Config) -> TrainedModel | RecBoleModel:
    nproc = OPTIONS["nproc"].rule("nproc", config["nproc"])  # it may be a checkpoint's, from a larger machine
    if not distributed.launched_by_torchrun() and nproc == 1:
        return run_job(job, config)
    if not issubclass(config.model_class, HistoryRecommender):
        raise UserError(f"Only recbole-gencf's models train in several processes. Run {config['model']} in one.")
    if distributed.launched_by_torchrun():
        return run_in_group(job, config, int(os.environ["LOCAL_RANK"]))
    return run_in_processes(job, config)
