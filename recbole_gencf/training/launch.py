"""Starting a `train` run: new or resumed, alone, under torchrun, or in `nproc` processes."""

import logging
import os
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from recbole.config import Config
from torch import multiprocessing

from recbole_gencf.errors import UserError
from recbole_gencf.files import check_writable
from recbole_gencf.host import distributed
from recbole_gencf.host.checkpoints import read_checkpoint, stored_config
from recbole_gencf.models.base import HistoryRecommender
from recbole_gencf.serving.storage import check_target
from recbole_gencf.training.request import Request
from recbole_gencf.training.train import train

# What may differ in a resumed run without making it another experiment.
_MAY_CHANGE = {"epochs", "stopping_step", "refit", "train_on_all", "save_histories", "model_dir", "show_progress"}
_MAY_CHANGE |= {"data_path", "checkpoint_dir", "use_gpu", "gpu_id", "nproc"}


def launch(request: Request, resume: Path | None, set_up: Callable[[], None]) -> dict[str, Any] | None:
    """The run's result, or None in a process that is not the first. `set_up` runs first in each new process."""
    config = _resumed(request, resume) if resume else request.config()
    check_writable(Path(config["checkpoint_dir"], "checkpoint.pth"))
    if config["model_dir"]:
        check_target(Path(config["model_dir"]))
    several = distributed.launched_by_torchrun() or config["nproc"] > 1
    if several and not issubclass(config.model_class, HistoryRecommender):
        raise UserError(f"Only recbole-gencf's models train in several processes. Run {config['model']} in one.")
    if not resume and os.environ.get("RANK", "0") == "0":
        request.announce()
    if distributed.launched_by_torchrun():
        return _train_in_group(config, resume, int(os.environ["LOCAL_RANK"]))
    return _spawn(config, resume, set_up) if several else train(config, resume)


def _resumed(request: Request, file: Path) -> Config:
    stored = stored_config(read_checkpoint(file), request.given.get("data_path"))
    if stored["merged_parts"]:
        raise UserError(
            f"{file} is a finished refit. Resume the run's first checkpoint, or use `recbole-gencf export`."
        )
    given = {key: value for key, value in stored.external_config_dict.items() if key != "model_settings"}
    given |= {
        "model": stored["model"],
        "dataset": stored["dataset"],
        "data_path": str(Path(stored["data_path"]).parent),
    }
    config = replace(request, files=(given, *request.files)).config()
    for key in request.given:
        if key not in _MAY_CHANGE and config[key] != stored[key]:
            raise UserError(f"The checkpoint was trained with {key}={stored[key]}. Leave it so, or start a new run.")
    for key in stored.internal_config_dict.keys() - given.keys() - _MAY_CHANGE:
        config[key] = stored[key]  # defaults may have changed since
    return config


def _train_in_group(config: Config, resume: Path | None, local_rank: int, **where: Any) -> dict[str, Any] | None:
    distributed.join_group(config, local_rank, **where)
    first = distributed.rank() == 0
    if not first:
        logging.disable(logging.WARNING)
    result = train(config, resume)
    torch.distributed.destroy_process_group()
    return result if first else None


def _worker(rank: int, config: Config, resume: Path | None, set_up: Callable[[], None], folder: Path) -> None:
    set_up()
    torch.set_num_threads(max(1, torch.get_num_threads() // config["nproc"]))
    for backend in ("GLOO", "NCCL"):  # the processes share a machine, so they need not listen beyond it
        os.environ.setdefault(f"{backend}_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    where = {"rank": rank, "world_size": config["nproc"], "init_method": (folder / "group").as_uri()}
    if result := _train_in_group(config, resume, rank, **where):
        torch.save(result, folder / "result")


def _spawn(config: Config, resume: Path | None, set_up: Callable[[], None]) -> dict[str, Any]:
    distributed.choose_device(config, config["nproc"] - 1)  # refuses too few cards
    with tempfile.TemporaryDirectory() as folder:
        try:
            multiprocessing.spawn(_worker, (config, resume, set_up, Path(folder)), nprocs=config["nproc"])
        except (multiprocessing.ProcessExitedException, multiprocessing.ProcessRaisedException) as error:
            raise UserError(
                f"A training process ended: {str(error).strip().splitlines()[-1]}. "
                f"Any checkpoint in {config['checkpoint_dir']} can be continued with --resume."
            ) from error
        return torch.load(Path(folder, "result"), weights_only=True)
