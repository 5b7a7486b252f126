"""One model on one split: the part that `train`, `tune`, `compare`, `export` and `evaluate` share."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from recbole.config import Config

from recbole_gencf.host import pipeline
from recbole_gencf.host.config import changed
from recbole_gencf.models.base import HistoryRecommender, interaction_rows
from recbole_gencf.ops.memory import require_memory
from recbole_gencf.training.splits import Splits

log = logging.getLogger(__name__)

OnValidation = Callable[[int, float], None]
FURTHER_SHARE = 0.5  # of the chosen epochs, to learn the held-out rows; docs/training.md has the measurement


class Run:
    """A model with its loaders and its trainer. After `train`, it holds the weights of its best epoch."""

    def __init__(self, config: Config, splits: Splits, files: bool = False) -> None:
        self.config, self.splits, self.files = config, splits, files
        self.train_data, self.valid_data, self.test_data = splits.loaders(config)
        self.valid_score: float | None = None
        self.valid_result: dict[str, float] | None = None
        started = time.perf_counter()
        if config["model"] in ("EASE", "ADMMSLIM"):
            cells = self.train_data.dataset.item_num**2
            require_memory({"Use a guided model instead": 16 * cells}, torch.device("cpu"))
        self.model = pipeline.build_model(config, self.train_data.dataset)
        self.trainer = pipeline.build_trainer(config, self.model, files)
        self.seconds = time.perf_counter() - started

    @classmethod
    def restored(cls, config: Config, splits: Splits, checkpoint: Path) -> Run:
        """The model of a checkpoint. If its run was stopped before the guide was fitted, that is done now."""
        run = cls(config, splits)
        run.trainer.resume_checkpoint(checkpoint)
        if run.is_ours and not run.model.core.finished:
            log.info("The run had not finished. Fitting the guide to its best epoch.")
            valid = interaction_rows(run.valid_data.dataset).to(config["device"]) if run.validates else None
            run.model.core.finish(run.model.events, valid)
        return run

    @property
    def is_ours(self) -> bool:
        return isinstance(self.model, HistoryRecommender)

    @property
    def has_saved_model(self) -> bool:
        return self.is_ours and self.model.scores_by_core

    @property
    def validates(self) -> bool:
        return self.valid_data is not None and self.config["eval_step"] > 0

    @property
    def epochs(self) -> int:
        """The number that was chosen, by this run or by the one that it goes on from."""
        return self.config["chosen_epochs"] or self.trainer.best_epoch + 1

    @property
    def by_time(self) -> bool:
        return self.splits.parts(self.config)[2].known is not None

    @property
    def checkpoint_name(self) -> str | None:
        return Path(self.trainer.saved_model_file).name if self.files else None

    @property
    def inference(self) -> str:
        return self.model.core.inference if self.is_ours else "the model's own scores"

    def train(self, on_validation: OnValidation | None = None, checkpoints: bool = True) -> Run:
        started, loaders = time.perf_counter(), (self.train_data, self.valid_data)
        saved, shown = self.files and checkpoints, self.config["show_progress"]
        score, self.valid_result = self.trainer.fit(*loaders, False, saved, shown, on_validation)
        self.valid_score = float(score) if self.valid_result else None
        self.model.zero_grad()  # frees most of the memory, for a refit or the next trial
        self.trainer.optimizer.state.clear()
        self.train_data = None
        self.seconds += time.perf_counter() - started
        return self

    def test(self) -> dict[str, float] | None:
        return self.trainer.evaluate(self.test_data, load_best_model=False)


def fit(config: Config, splits: Splits, *, on_validation: OnValidation | None = None) -> Run:
    """Train a model, and write no file."""
    return Run(config, splits).train(on_validation)


def to_test(run: Run) -> Run:
    """The model that is tested: `run` itself or, under `refit`, one that has also learned from the validation rows.

    In a split by time, those rows are the latest news. A model that lacked them would be tested on a later future
    than the one that it is asked about in use.
    """
    by_default = run.config["refit"] == "auto"
    if not (run.validates and (run.by_time if by_default else run.config["refit"])):
        return run
    if by_default:
        _note(run, "Learning from the validation rows too, before the test.")
        return _going_on(run, FURTHER_SHARE, merged_parts=2)
    _note(run, "Training again, on training and validation rows.")
    again = _on_more_rows(run, merged_parts=2, epochs=max(run.epochs, 1))
    if run.is_ours:
        again.model.core.adopt_choices(run.model.core)
    return again.train(checkpoints=False)


def on_all_rows(tested: Run, share: float = FURTHER_SHARE) -> Run:
    _note(tested, "Learning from all rows. The figures stay those of the held-out test.")
    return _going_on(tested, share, merged_parts=3, tested_checkpoint=tested.checkpoint_name)


def _going_on(run: Run, share: float, **changes: Any) -> Run:
    """Our models go on from their weights. RecBole's start again, since many hold the rows among their weights."""
    epochs = math.ceil(max(run.epochs, 1) * (share if run.is_ours else 1))
    later = _on_more_rows(run, epochs=epochs, chosen_epochs=run.epochs, **changes)
    if run.is_ours:
        later.model.core.go_on_from(run.model.core)
        added = {key: value for key, value in run.model.state_dict().items() if not key.startswith("core.")}
        for key, weight in later.model.state_dict().items():  # what a subclass keeps beside its core
            if key in added:
                weight.copy_(added[key])
    return later.train(checkpoints=False)


def _on_more_rows(run: Run, **changes: Any) -> Run:
    first = run.config["first_checkpoint"] or run.checkpoint_name
    return Run(changed(run.config, first_checkpoint=first, **changes), run.splits, run.files)


def _note(run: Run, text: str) -> None:
    if run.config["show_progress"]:
        log.info(text)
