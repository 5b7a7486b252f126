"""RecBole's training loop, with safe checkpoints, one progress display and fast ranking around it."""

import copy
import math
import sys
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import recbole.trainer.trainer
import torch
from recbole.trainer import Trainer
from torch import Tensor
from tqdm.auto import tqdm

from recbole_gencf.errors import UserError
from recbole_gencf.files import staged
from recbole_gencf.host import distributed
from recbole_gencf.host.checkpoints import load_weights, note_as_written, read_checkpoint
from recbole_gencf.host.collector import LooplessNDCG, RankingCollector
from recbole_gencf.host.events import event_files
from recbole_gencf.host.patching import replaced
from recbole_gencf.models.base import interaction_rows
from recbole_gencf.models.provenance import Provenance, rows_digest

SECONDS_BETWEEN_CHECKPOINTS = 60  # the most work that a killed run has to repeat


def has_rows(loader: Any) -> bool:
    return loader is not None and len(loader.dataset) > 0


class CheckpointingTrainer(Trainer):
    """What every model gets under our commands. After `fit`, the model holds the weights of its best epoch.

    That epoch is kept in memory. It is written at the first chance, then once a minute, and when `fit` ends in any way.
    """

    files = True  # whether it may write a checkpoint and TensorBoard's log
    best_valid_score: float
    best_valid_result: Any

    def __init__(self, config: Any, model: Any) -> None:
        self._writes = self.files and distributed.rank() == 0
        with event_files(self._writes), replaced(recbole.trainer.trainer, "ensure_dir", lambda folder: None):
            super().__init__(distributed.as_single(config), model)
        name = f"{config['model']}-{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:6]}.pth"
        self.saved_model_file = distributed.gather(str(Path(self.checkpoint_dir, name)))[0]
        self.eval_collector = RankingCollector(self.config)
        if "ndcg" in self.evaluator.metric_class:
            self.evaluator.metric_class["ndcg"] = LooplessNDCG(self.config)
        self.eval_step: int = min(self.eval_step, self.epochs)  # EASE and its like have just cut `epochs` to 1
        self.best_epoch = -1
        self.curve: list[dict[str, float]] = []  # a point for each validation: epoch, seconds, score
        self._best: dict[str, Any] | None = None  # the checkpoint of the best epoch
        self._saves, self._unwritten, self._written_at = True, False, -math.inf
        self._validation_rows: str | None = None
        self._latest_result = None
        self._progress = tqdm(disable=True)

    def fit(
        self,
        train_data: Any,
        valid_data: Any = None,
        verbose: bool = True,
        saved: bool = True,
        show_progress: bool = False,
        callback_fn: Callable[[int, float], None] | None = None,
    ) -> tuple[float, Any]:
        valid_data = valid_data if has_rows(valid_data) and self.eval_step > 0 else None
        self._saves, started = saved and self._writes, time.perf_counter()
        self._start_validating(train_data, valid_data)

        def after_validation(epoch: int, score: float) -> None:
            self.curve.append({"epoch": epoch + 1, "seconds": time.perf_counter() - started, "score": float(score)})
            self._show(epoch)
            if callback_fn:
                callback_fn(epoch, score)

        self._progress = tqdm(
            desc=self.config["model"],
            initial=self.start_epoch,
            total=self.epochs,
            unit="epoch",
            disable=not show_progress or distributed.rank() > 0,
            mininterval=0.1 if sys.stderr.isatty() or "ipykernel" in sys.modules else 10,
        )
        try:
            with self._progress:
                super().fit(train_data, valid_data, verbose, True, False, after_validation)
            if self._best is None:  # it stopped before its first validation
                self._save_checkpoint(self.epochs - 1, verbose)
            load_weights(self.model, self._best or {})
            result = self._finish(valid_data)
            self._write_best()
        except BaseException:
            with suppress(UserError):  # a full disk may be what stopped it
                self._write_best()
            raise
        finally:
            self._best = None
        distributed.gather(None)  # no process reads the file before it is there
        return result

    def _start_validating(self, train_data: Any, valid_data: Any) -> None:
        """A resumed epoch is scored again, so that later ones are measured against it by the same code and settings."""
        if valid_data is None:
            self._validation_rows = self.best_valid_result = None
            return
        self._validation_rows = rows_digest(interaction_rows(valid_data.dataset))
        if self._best is None:
            return
        if self._best.get("validation_rows") not in (None, self._validation_rows):
            raise UserError(
                "The checkpoint does not match the data: its epoch was chosen on other validation rows. "
                "Restore them, or train again."
            )
        self.eval_collector.data_collect(train_data)
        self.best_valid_score, self.best_valid_result = self._valid_epoch(valid_data)

    def _finish(self, valid_data: Any) -> tuple[float, Any]:
        """What `fit` returns. The model holds its best epoch by now."""
        return self.best_valid_score, self.best_valid_result

    def _train_epoch(self, train_data: Any, epoch_idx: int, loss_func: Any = None, show_progress: bool = False) -> Any:
        self._write_best(only_if_due=True)
        loss = super()._train_epoch(train_data, epoch_idx, loss_func)
        self._progress.update()
        return loss

    def _show(self, epoch: int) -> None:
        best = f"best {self.valid_metric} {self.best_valid_score:.4f} at epoch {self.best_epoch + 1}"
        self._progress.set_postfix_str(f"loss {self.train_loss_dict[epoch]:.4g}, {best}", refresh=False)

    def _valid_epoch(self, valid_data: Any, show_progress: bool = False) -> tuple[float, Any]:
        score, self._latest_result = super()._valid_epoch(valid_data)
        return score, self._latest_result

    def _check_nan(self, loss: Tensor) -> None:
        if not math.isfinite(loss.item()):
            raise UserError(f"The training loss is {loss.item()}: training has diverged. Lower learning_rate.")

    def _add_hparam_to_tensorboard(self, best_valid_result: float) -> None:
        with event_files(self._writes):
            super()._add_hparam_to_tensorboard(best_valid_result)

    def _save_checkpoint(self, epoch: int, verbose: bool = True, **kwargs: Any) -> None:
        if epoch < 0 and self.best_epoch >= 0:  # RecBole would rewrite a finished run's checkpoint on resuming it
            return
        self.best_epoch = epoch
        self._best = None  # frees the last copy first
        self._best = copy.deepcopy(self._state(with_optimizer=self._saves))
        self._unwritten = True
        if file := kwargs.get("saved_model_file"):
            self.write_checkpoint(file)

    def _state(self, with_optimizer: bool = True) -> dict[str, Any]:
        """A checkpoint in RecBole's layout, but for the settings."""
        provenance = getattr(self.model, "provenance", None)
        return {
            "epoch": self.best_epoch,
            "cur_step": 0,
            "best_valid_score": self.best_valid_score,
            "best_valid_result": self._latest_result,
            "validation_rows": self._validation_rows,
            **({"provenance": provenance.as_dict()} if isinstance(provenance, Provenance) else {}),
            "state_dict": self.model.state_dict(),
            "other_parameter": self.model.other_parameter(),
            "optimizer": self.optimizer.state_dict() if with_optimizer else None,
        }

    def _write_best(self, only_if_due: bool = False) -> None:
        if only_if_due and time.monotonic() < self._written_at + SECONDS_BETWEEN_CHECKPOINTS:
            return
        if self._saves and self._unwritten and self._best:
            self._write(self._best, self.saved_model_file)
            self._unwritten, self._written_at = False, time.monotonic()

    def write_checkpoint(self, file: str | None = None) -> None:
        """Write the model as it is now."""
        if distributed.rank() == 0:
            self._write(self._state(), file or self.saved_model_file)
        distributed.gather(None)

    def _write(self, state: dict[str, Any], file: str) -> None:
        """A crash leaves the earlier file whole. Given a path, torch would not say that the disk is full."""
        with staged(file) as scratch, scratch.open("wb") as stream:
            torch.save(state | {"config": self.config}, stream, pickle_protocol=4)
        note_as_written(file)

    def resume_checkpoint(self, resume_file: str | Path) -> None:
        checkpoint = read_checkpoint(resume_file, self.device)
        if checkpoint["config"]["model"] != self.config["model"]:
            raise UserError(f"{resume_file} holds {checkpoint['config']['model']}, not {self.config['model']}.")
        # Training changes in place what it is given here, and the checkpoint must stay that of the best epoch.
        load_weights(self.model, checkpoint | {"other_parameter": copy.deepcopy(checkpoint["other_parameter"])})
        self.optimizer.load_state_dict(copy.deepcopy(checkpoint["optimizer"]))
        self.saved_model_file, self.best_epoch = str(resume_file), checkpoint["epoch"]
        self.start_epoch, self.cur_step = checkpoint["epoch"] + 1, checkpoint["cur_step"]
        self.best_valid_score = checkpoint["best_valid_score"]
        self.best_valid_result = checkpoint.get("best_valid_result")
        self._best = checkpoint

    def evaluate(
        self, eval_data: Any, load_best_model: bool = True, model_file: str | None = None, show_progress: bool = False
    ) -> Any:
        if not has_rows(eval_data):
            return None
        if load_best_model:
            load_weights(self.model, read_checkpoint(model_file or self.saved_model_file, self.device))
        # Sampled negatives come from NumPy. Seeded, they are the same at every epoch, and after a resume.
        state = np.random.get_state()
        np.random.seed(self.config["seed"])
        try:
            result = self._evaluate(eval_data, show_progress)
        finally:
            np.random.set_state(state)
        return {metric: float(value) for metric, value in result.items()}

    def _evaluate(self, eval_data: Any, show_progress: bool) -> dict[str, float]:
        return super().evaluate(eval_data, load_best_model=False, show_progress=show_progress)
