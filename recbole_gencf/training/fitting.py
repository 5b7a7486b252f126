"""One model on one split: the part that `train`, `tune` and `compare` share."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from recbole.config import Config
from recbole.utils import init_seed

from recbole_gencf.errors import UserError
from recbole_gencf.host import distributed
from recbole_gencf.host.config import changed
from recbole_gencf.host.trainer import CarefulTrainer, trainer_for
from recbole_gencf.models.base import HistoryRecommender
from recbole_gencf.ops.memory import require_memory
from recbole_gencf.training.splits import Splits

log = logging.getLogger(__name__)


@dataclass
class Run:
    """A trained model, with the weights of its best epoch."""

    config: Config
    trainer: CarefulTrainer
    test_data: Any
    valid_score: float | None
    valid_result: dict[str, float] | None
    seconds: float

    @property
    def model(self) -> Any:
        return self.trainer.model

    @property
    def epochs(self) -> int:
        return self.trainer.best_epoch + 1

    @property
    def inference(self) -> str:
        return self.model.core.inference if isinstance(self.model, HistoryRecommender) else "the model's own scores"

    def test(self) -> dict[str, float] | None:
        return self.trainer.evaluate(self.test_data, load_best_model=False)


def fit(
    config: Config,
    splits: Splits,
    *,
    saved: bool = False,
    resume: Path | None = None,
    on_validation: Callable[[int, float], None] | None = None,
    guide_from: Run | None = None,
) -> Run:
    train, valid, test = splits.loaders(config)
    started = time.perf_counter()
    if config["model"] in ("EASE", "ADMMSLIM"):
        require_memory({"Use a guided model instead": 16 * train.dataset.item_num**2}, torch.device("cpu"))
    init_seed(config["seed"], config["reproducibility"])
    model = config.model_class(config, train.dataset).to(config["device"])
    if guide_from and isinstance(model, HistoryRecommender):
        model.core.adopt_choices(guide_from.model.core)
    trainer = trainer_for(config, model)
    if resume:
        trainer.resume_checkpoint(resume)
    try:
        score, result = trainer.fit(train, valid, False, saved, config["show_progress"], on_validation)
    except (KeyboardInterrupt, UserError) as stop:
        if not Path(trainer.saved_model_file).exists():
            raise
        kept = f"The best epoch so far is kept; go on with --resume={trainer.saved_model_file}"
        raise type(stop)(f"{stop} {kept}".strip()) from stop
    model.zero_grad()  # frees most of the memory, for a refit or the next trial
    trainer.optimizer.state.clear()
    return Run(config, trainer, test, float(score) if result else None, result, time.perf_counter() - started)


def fit_again(run: Run, splits: Splits, merged_parts: int) -> Run:
    """Train from the start on the first `merged_parts` parts of the split, with the epochs and guide of `run`."""
    if distributed.rank() == 0 and run.config["show_progress"]:
        log.info(f"Training again on {'all' if merged_parts == 3 else 'training and validation'} rows.")
    return fit(changed(run.config, epochs=max(run.epochs, 1), merged_parts=merged_parts), splits, guide_from=run)


def to_test(run: Run, splits: Splits) -> Run:
    """The model that is tested: `run` itself, or its refit."""
    return fit_again(run, splits, 2) if run.config["refit"] and run.valid_result else run
