"""One training run in several processes: under torchrun, or in `nproc` that are started here."""

import logging
import os
import pickle
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
from recbole.config import Config
from torch import multiprocessing

from recbole_gencf.errors import UserError, signals_as_interrupts
from recbole_gencf.host import distributed
from recbole_gencf.serving.model import TrainedModel
from recbole_gencf.training.baseline import RecBoleModel
from recbole_gencf.training.isolation import PACKAGE_LOG, isolated
from recbole_gencf.training.pipeline import STOPS, Job, run_job

_GRACE_SECONDS = 3  # for a process to clean up, before it is told again


def run_in_group(job: Job, config: Config, local_rank: int, **where: Any) -> TrainedModel | RecBoleModel:
    distributed.join_group(config, local_rank, **where)
    if distributed.rank() > 0:
        PACKAGE_LOG.setLevel(logging.ERROR)
    model = run_job(job, config)
    torch.distributed.destroy_process_group()
    return model


def run_in_processes(job: Job, config: Config) -> TrainedModel | RecBoleModel:
    distributed.choose_device(config, config["nproc"] - 1)  # refuses too few cards
    if job.request.model_reference.startswith("__main__:") and not hasattr(sys.modules["__main__"], "__file__"):
        raise UserError(f"Other processes cannot see a notebook's classes. Put {config['model']} in a file.")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        arguments = (job, PACKAGE_LOG.getEffectiveLevel(), folder)
        group = multiprocessing.spawn(_worker, arguments, nprocs=config["nproc"], join=False)
        try:
            while not group.join():
                pass
        except KeyboardInterrupt as interrupt:
            _end(group.processes)
            raise _recorded(folder, KeyboardInterrupt) or interrupt from None
        except (multiprocessing.ProcessExitedException, multiprocessing.ProcessRaisedException) as error:
            raise _recorded(folder, Exception) or UserError(
                f"A training process ended: {str(error).strip().splitlines()[-1]}. "
                f"Any checkpoint in {config['checkpoint_dir']} can be continued with --resume."
            ) from error
        return pickle.loads((folder / "model").read_bytes())


def _worker(rank: int, job: Job, log_level: int, folder: Path) -> None:
    """The first process leaves the model in `folder`, which only this user can read. Any may leave its error."""
    for backend in ("GLOO", "NCCL"):  # the processes share a machine, so they need not listen beyond it
        os.environ.setdefault(f"{backend}_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    try:
        with signals_as_interrupts(), isolated(log_level):
            config = job.request.config()
            size = config["nproc"]
            torch.set_num_threads(max(1, torch.get_num_threads() // size))
            store = torch.distributed.FileStore(str(folder / "group"), size)
            model = run_in_group(job, config, rank, rank=rank, world_size=size, store=store)
            if rank == 0:
                kept = model if isinstance(model, TrainedModel) else RecBoleModel(model.result, None)
                (folder / "model").write_bytes(pickle.dumps(kept))
    except STOPS as stop:
        vars(stop).pop("model", None)
        (folder / f"error-{rank}").write_bytes(pickle.dumps(stop))
        sys.exit(1)


def _recorded(folder: Path, kind: type[BaseException]) -> BaseException | None:
    stops = (pickle.loads(file.read_bytes()) for file in sorted(folder.glob("error-*")))
    return next((stop for stop in stops if isinstance(stop, kind)), None)


def _end(processes: list[Any]) -> None:
    """Ctrl-C reaches them all, but another signal may have reached this process alone."""
    for ending in ("terminate", "kill"):
        for process in processes:
            getattr(process, ending)()
        for process in processes:
            process.join(_GRACE_SECONDS)


def is_first_process() -> bool:
    """Under torchrun, only the first process reports."""
    return not distributed.launched_by_torchrun() or os.environ.get("RANK", "0") == "0"
