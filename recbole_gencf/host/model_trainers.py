"""What particular models need of their trainer, and which trainer each model gets."""

import warnings
from typing import Any

import numpy as np
import torch
from recbole.trainer import TraditionalTrainer, Trainer
from recbole.utils import get_trainer
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from recbole_gencf.host import distributed
from recbole_gencf.host.loaders import PlacedLoader, RankingLoader
from recbole_gencf.host.names import recbole_models
from recbole_gencf.host.trainer import CheckpointingTrainer
from recbole_gencf.models.base import HistoryRecommender, interaction_rows
from recbole_gencf.ops.tensors import empty, keep_freed_memory


class _Loss(nn.Module):
    """DistributedDataParallel synchronises what `forward` computes."""

    def __init__(self, model: HistoryRecommender) -> None:
        super().__init__()
        self.model = model

    def forward(self, interaction: Any) -> Tensor:
        return self.model.calculate_loss(interaction)


class GenCFTrainer(CheckpointingTrainer):
    """What `get_trainer` gives our models: it adds exact resuming, several processes, and the choice of a guide."""

    def __new__(cls, config: Any = None, model: Any = None, *args: Any, **kwargs: Any) -> Any:
        if cls is GenCFTrainer and model is not None and not isinstance(model, HistoryRecommender):
            # `get_trainer` goes by name, and this is a project's own model with the name of one of ours.
            return get_trainer(config["MODEL_TYPE"], "Unnamed")(config, model)
        return super().__new__(cls)

    def __init__(self, config: Any, model: HistoryRecommender) -> None:
        super().__init__(config, model)
        self._buffer: Tensor | None = None  # for scores: fresh memory costs a quarter of the product
        self._placed: tuple[RankingLoader, PlacedLoader] | None = None  # validation reads the same batches each epoch
        self._evaluated = model.core
        self._loss: nn.Module | None = None
        if distributed.world_size() > 1:
            # torch would rather have `forward_sync_buffers`, which still sends every buffer once.
            with warnings.catch_warnings(action="ignore", category=FutureWarning):
                loss = _Loss(model)
                self._loss = DistributedDataParallel(loss, broadcast_buffers=False, gradient_as_bucket_view=True)

    def _build_optimizer(self, **kwargs: Any) -> torch.optim.Optimizer:
        kind = {"adam": torch.optim.Adam, "adamw": torch.optim.AdamW}.get(self.learner.lower())
        if kwargs or kind is None:
            return super()._build_optimizer(**kwargs)
        return kind(self.model.parameters(), self.learning_rate, weight_decay=self.weight_decay, fused=True)

    def fit(self, train_data: Any, valid_data: Any = None, *args: Any, **kwargs: Any) -> tuple[float, Any]:
        keep_freed_memory()
        self._evaluated = self.model.core.base
        try:
            return super().fit(train_data, valid_data, *args, **kwargs)
        finally:
            self._evaluated = self.model.core

    def _train_epoch(self, train_data: Any, epoch_idx: int, loss_func: Any = None, show_progress: bool = False) -> Any:
        # An epoch's random numbers follow from the seed and its number, so a resumed run draws the same ones.
        seeds = np.random.SeedSequence([self.config["seed"], epoch_idx, distributed.rank()]).generate_state(2)
        torch.manual_seed(int(seeds[0]))
        train_data.generator = train_data.sampler.generator = torch.Generator().manual_seed(int(seeds[1]))
        if self._loss:
            train_data.sampler.set_epoch(epoch_idx)
        total = super()._train_epoch(train_data, epoch_idx, loss_func or self._loss)
        super()._check_nan(torch.tensor(total).sum())
        return total

    def _check_nan(self, loss: Tensor) -> None:
        """The epoch's total is checked instead, which spares a GPU a wait at every step."""

    def _finish(self, valid_data: Any) -> tuple[float, Any]:
        core = self._evaluated = self.model.core
        if core.base is core and core.finished:
            return super()._finish(valid_data)
        valid = None if valid_data is None else interaction_rows(valid_data.dataset).to(self.device)
        core.finish(self.model.events, valid)
        # All else stays as at the best epoch, so that resuming still repeats the run.
        self._best, self._unwritten = (self._best or {}) | {"state_dict": self.model.state_dict()}, True
        return super()._finish(None) if valid_data is None else self._valid_epoch(valid_data)

    def _evaluate(self, eval_data: Any, show_progress: bool) -> dict[str, float]:
        if type(eval_data) is RankingLoader:
            if self._placed is None or self._placed[0] is not eval_data:
                self._placed = eval_data, eval_data.on(self.device)
            eval_data = self._placed[1]
        with self.model.scoring(self._evaluated):
            return super()._evaluate(eval_data, show_progress)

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


class _PopTrainer(TraditionalTrainer):
    """RecBole's Pop counts the batches that hold an item, with the drawn negatives among them. This counts its rows."""

    def _train_epoch(self, train_data: Any, *args: Any, **kwargs: Any) -> float:
        dataset = train_data.dataset
        every_row = dataset.inter_feat[dataset.iid_field]
        items = every_row if self.config["repeatable"] else interaction_rows(dataset, padding=True).items
        self.model.item_cnt = items.bincount(minlength=dataset.item_num)[:, None].to(self.device)
        self.model.max_cnt = self.model.item_cnt.amax(0)
        return 0.0


def trainer_for(config: Any, model: Any, files: bool) -> CheckpointingTrainer:
    """The trainer that RecBole picks for the model, with ours in front of it."""
    is_ours = isinstance(model, HistoryRecommender)
    ours, stock = GenCFTrainer if is_ours else CheckpointingTrainer, get_trainer(config["MODEL_TYPE"], config["model"])
    if is_ours and config["model"] in recbole_models():  # that name's trainer is another model's
        stock = Trainer
    elif type(model).__module__ == "recbole.model.general_recommender.pop":
        stock = _PopTrainer
    bases = (stock,) if issubclass(stock, ours) else (ours, stock)
    return type(stock.__name__, bases, {"files": files})(config, model)
