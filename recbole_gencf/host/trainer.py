"""RecBole's training loop, with safe checkpoints, one progress display and fast ranking around it."""

import copy
import math
import sys
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from recbole.trainer import Trainer
from recbole.utils import get_trainer
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from tqdm import tqdm

from recbole_gencf.errors import UserError
from recbole_gencf.files import staged
from recbole_gencf.host import distributed
from recbole_gencf.host.checkpoints import load_weights, read_checkpoint
from recbole_gencf.host.collector import LooplessNDCG, RankingCollector
from recbole_gencf.models.base import HistoryRecommender, interaction_rows
from recbole_gencf.ops.tensors import empty, keep_freed_memory


class CarefulTrainer(Trainer):
    """What every model gets under our commands. After `fit`, the model holds the weights of its best epoch."""

    best_valid_result: Any

    def __init__(self, config: Any, model: Any) -> None:
        Path(config["checkpoint_dir"]).mkdir(parents=True, exist_ok=True)
        super().__init__(distributed.as_single(config), model)
        name = f"{config['model']}-{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:6]}.pth"
        self.saved_model_file = distributed.gather(str(Path(self.checkpoint_dir, name)))[0]
        self.eval_collector = RankingCollector(self.config)
        if "ndcg" in self.evaluator.metric_class:
            self.evaluator.metric_class["ndcg"] = LooplessNDCG(self.config)
        self.eval_step: int = min(self.eval_step, self.epochs)  # EASE and its like have just cut `epochs` to 1
        self.best_epoch = -1
        self.curve: list[dict[str, float]] = []  # a point for each validation: epoch, seconds, score
        self._best_weights: dict[str, Any] | None = None
        self._latest_result = None
        self._writes = True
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
        valid_data = valid_data if valid_data is not None and len(valid_data.dataset) else None
        self._writes, started = saved, time.perf_counter()

        def after_validation(epoch: int, score: float) -> None:
            self.curve.append({"epoch": epoch + 1, "seconds": time.perf_counter() - started, "score": float(score)})
            self._show(epoch)
            if callback_fn:
                callback_fn(epoch, score)

        shown = show_progress and distributed.rank() == 0
        self._progress = tqdm(
            desc=self.config["model"],
            initial=self.start_epoch,
            total=self.epochs,
            unit="epoch",
            disable=not shown,
            mininterval=0.1 if sys.stderr.isatty() else 10,
        )
        try:
            super().fit(train_data, valid_data, verbose, True, False, after_validation)
        finally:
            self._progress.close()
        self.tensorboard.close()  # not after Ctrl-C, which can leave its queue waiting for minutes
        if self._best_weights is None:  # it stopped before its first validation
            self._save_checkpoint(self.epochs - 1, verbose)
        load_weights(self.model, self._best_weights or {})
        self._best_weights = None
        return self.best_valid_score, self.best_valid_result

    def _train_epoch(self, train_data: Any, epoch_idx: int, loss_func: Any = None, show_progress: bool = False) -> Any:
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

    def _save_checkpoint(self, epoch: int, verbose: bool = True, **kwargs: Any) -> None:
        if epoch < 0 and self.best_epoch >= 0:  # RecBole would rewrite a finished run's checkpoint on resuming it
            return
        self.best_epoch = epoch
        weights = {"state_dict": self.model.state_dict(), "other_parameter": self.model.other_parameter()}
        self._best_weights = None  # frees the last copy first
        self._best_weights = copy.deepcopy(weights)
        if self._writes:
            self.write_checkpoint(kwargs.get("saved_model_file"))

    def write_checkpoint(self, file: str | None = None, **changes: Any) -> None:
        """Write the model as it is now, in RecBole's layout. A crash leaves the earlier file whole."""
        state = {
            "config": self.config,
            "epoch": self.best_epoch,
            "cur_step": 0,
            "best_valid_score": self.best_valid_score,
            "best_valid_result": self._latest_result,
            "state_dict": self.model.state_dict(),
            "other_parameter": self.model.other_parameter(),
            "optimizer": self.optimizer.state_dict(),
        }
        if distributed.rank() == 0:
            with staged(file or self.saved_model_file) as scratch:
                torch.save(state | changes, scratch, pickle_protocol=4)
        distributed.gather(None)  # no rank reads the file before it is there

    def resume_checkpoint(self, resume_file: str | Path) -> None:
        checkpoint = read_checkpoint(resume_file, self.device)
        if checkpoint["config"]["model"] != self.config["model"]:
            raise UserError(f"{resume_file} holds {checkpoint['config']['model']}, not {self.config['model']}.")
        load_weights(self.model, checkpoint)
        self.optimizer.load_state_dict(checkpoint["optimizer"])
        self.saved_model_file, self.best_epoch = str(resume_file), checkpoint["epoch"]
        self.start_epoch, self.cur_step = checkpoint["epoch"] + 1, checkpoint["cur_step"]
        self.best_valid_score = checkpoint["best_valid_score"]
        self.best_valid_result = checkpoint.get("best_valid_result")
        self._best_weights = {key: checkpoint[key] for key in ("state_dict", "other_parameter")}

    def evaluate(
        self, eval_data: Any, load_best_model: bool = True, model_file: str | None = None, show_progress: bool = False
    ) -> Any:
        if eval_data is None or not len(eval_data.dataset):
            return None
        if load_best_model:
            load_weights(self.model, read_checkpoint(model_file or self.saved_model_file, self.device))
        # Sampled negatives come from NumPy. Seeded, they are the same at every epoch, and after a resume.
        state = np.random.get_state()
        np.random.seed(self.config["seed"])
        try:
            result = super().evaluate(eval_data, load_best_model=False, show_progress=show_progress)
        finally:
            np.random.set_state(state)
        return {metric: float(value) for metric, value in result.items()}


class _Loss(nn.Module):
    """DistributedDataParallel synchronises what `forward` computes."""

    def __init__(self, model: HistoryRecommender) -> None:
        super().__init__()
        self.model = model

    def forward(self, interaction: Any) -> Tensor:
        return self.model.calculate_loss(interaction)


class GenCFTrainer(CarefulTrainer):
    """What `get_trainer` gives our models: it adds exact resuming, several processes, and the choice of a guide."""

    def __init__(self, config: Any, model: HistoryRecommender) -> None:
        super().__init__(config, model)
        self._buffer: Tensor | None = None  # for scores: fresh memory costs a quarter of the product
        self._evaluated = model.core
        self._loss: nn.Module | None = None
        if distributed.world_size() > 1:
            self._loss = DistributedDataParallel(_Loss(model), broadcast_buffers=False, gradient_as_bucket_view=True)

    def _build_optimizer(self, **kwargs: Any) -> torch.optim.Optimizer:
        kind = {"adam": torch.optim.Adam, "adamw": torch.optim.AdamW}.get(self.learner.lower())
        if kwargs or kind is None:
            return super()._build_optimizer(**kwargs)
        return kind(self.model.parameters(), self.learning_rate, weight_decay=self.weight_decay, fused=True)

    def _train_epoch(self, train_data: Any, epoch_idx: int, loss_func: Any = None, show_progress: bool = False) -> Any:
        # An epoch's random numbers follow from the seed and its number, so a resumed run draws the same ones.
        seeds = np.random.SeedSequence([self.config["seed"], epoch_idx, distributed.rank()]).generate_state(2)
        torch.manual_seed(int(seeds[0]))
        train_data.generator.manual_seed(int(seeds[1]))
        if self._loss:
            train_data.sampler.set_epoch(epoch_idx)
        return super()._train_epoch(train_data, epoch_idx, loss_func or self._loss)

    def evaluate(
        self, eval_data: Any, load_best_model: bool = True, model_file: str | None = None, show_progress: bool = False
    ) -> Any:
        if eval_data is None or not len(eval_data.dataset):
            return None
        if load_best_model:
            load_weights(self.model, read_checkpoint(model_file or self.saved_model_file, self.device))
        with self.model.scoring(self._evaluated):
            return super().evaluate(eval_data, False, None, show_progress)

    def _full_sort_batch_eval(self, batched_data: Any) -> Any:
        if not self.model.scores_by_core:
            return super()._full_sort_batch_eval(batched_data)
        interaction, history, positive_u, positive_i = batched_data
        users = interaction[self.model.USER_ID].to(self.device)
        if self._buffer is None or len(self._buffer) < len(users):
            self._buffer = empty(len(users), self.model.n_items, self.device)
        scores = self.model.score_users(users, self._buffer[: len(users)])
        scores[:, 0] = -torch.inf
        if history is not None:
            scores[history] = -torch.inf
        return interaction, scores, positive_u, positive_i

    def fit(self, train_data: Any, valid_data: Any = None, *args: Any, **kwargs: Any) -> tuple[float, Any]:
        keep_freed_memory()
        core = self.model.core
        self._evaluated = core.base
        try:
            result = super().fit(train_data, valid_data, *args, **kwargs)
        finally:
            self._evaluated = core
        if core.base is core and core.finished:
            return result
        validates = valid_data is not None and len(valid_data.dataset) > 0 and self.eval_step > 0
        valid = interaction_rows(valid_data.dataset).to(self.device) if validates else None
        core.finish(self.model.histories, valid)
        if self._writes:  # all else stays as at the best epoch, so that resuming still repeats the run
            self.write_checkpoint(**read_checkpoint(self.saved_model_file) | {"state_dict": self.model.state_dict()})
        return self._valid_epoch(valid_data) if validates else result


def trainer_for(config: Any, model: Any) -> CarefulTrainer:
    """The trainer that RecBole picks for the model, with `CarefulTrainer`'s methods in front of it."""
    stock = get_trainer(config["MODEL_TYPE"], config["model"])
    if issubclass(stock, CarefulTrainer):
        return stock(config, model)
    return type(stock.__name__, (CarefulTrainer, stock), {})(config, model)
