"""Scoring a checkpoint again, at other cutoffs, with other metrics or with another sampler."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from recbole.config import Config
from recbole.utils import EvaluatorType

from recbole_gencf.errors import UserError
from recbole_gencf.files import check_output
from recbole_gencf.host.config import changed
from recbole_gencf.models.base import HistoryRecommender, interaction_rows
from recbole_gencf.serving.model import TrainedModel
from recbole_gencf.settings.options import OPTIONS
from recbole_gencf.training.export import restored_contents
from recbole_gencf.training.fitting import Run
from recbole_gencf.training.request import Request
from recbole_gencf.training.sources import GivenData
from recbole_gencf.training.splits import Splits
from recbole_gencf.training.stored import check_changes, earlier_checkpoint, with_checkpoint

_BESIDE_ACCURACY = ["ItemCoverage", "AveragePopularity"]


@dataclass(frozen=True)
class Checkpoint:
    file: Path
    model: str | type | None  # the user's own class
    data: GivenData | None  # what `fit` was given
    device: str

    def on_test_rows(self, settings: dict[str, Any], result_file: Path | None) -> dict[str, float]:
        """The figures of `TrainedModel.evaluate`, from RecBole's evaluator on the run's own split."""
        request = self._request(settings)
        if (request.stored or {}).get("merged_parts") == 3:  # it has learned from the test rows
            tested = earlier_checkpoint(request, self.file, "tested")
            return replace(self, file=tested).on_test_rows(settings, result_file)
        config = _as_asked(request)
        check_output(result_file, config["data_path"])
        run = Run.restored(config, Splits(self.data), self.file)
        if run.test_data is None:
            raise UserError("The run's split has no test rows. Give some with --test=FILE.")
        run.trainer.eval_collector.data_collect(run.train_data)  # the items' popularity
        return (run.test() or {}) | _counts(run)

    def as_trained_model(self, data_path: Any) -> TrainedModel:
        request = self._request({"data_path": data_path} if data_path else {})
        return TrainedModel(restored_contents(request, self.file, all_rows=False), self.device)

    def _request(self, settings: dict[str, Any]) -> Request:
        kind, _, card = str(self.device).partition(":")
        if kind not in ("cpu", "cuda"):
            raise UserError(f"A checkpoint is evaluated on cpu or cuda, not {self.device!r}.")
        if kind == "cuda" and not torch.cuda.is_available():
            raise UserError(f"Cannot use the device {self.device!r}: torch finds no GPU.")
        settings = {"use_gpu": kind == "cuda", "gpu_id": card or "0"} | settings
        return with_checkpoint(Request.of("evaluate", model=self.model, data=self.data, settings=settings), self.file)


def _as_asked(request: Request) -> Config:
    config, given = request.config(), request.given
    is_ours = issubclass(config.model_class, HistoryRecommender)
    of_inference = config.model_class.core_class.Settings.INFERENCE_KEYS if is_ours else ()
    check_changes(request, config, lambda key: key in OPTIONS or key in of_inference)
    if config["eval_args"] | {"mode": None} != (request.stored or {})["eval_args"] | {"mode": None}:
        raise UserError("Another split would test on rows that the checkpoint trained on. Change only its mode.")
    # No epoch is chosen here, so valid_metric adds nothing to what is asked for.
    asked = {key: list(OPTIONS[key].rule(key, given.get(key, config[key]))) for key in ("metrics", "topk")}
    if "metrics" not in given and config["eval_type"] is EvaluatorType.RANKING:
        asked["metrics"] += _BESIDE_ACCURACY
    asked["metrics"] = list(dict.fromkeys(name.lower() for name in asked["metrics"]))
    return changed(config, **asked)


def _counts(run: Run) -> dict[str, int]:
    """Unknown users and items have test rows, but no training row. Only a split by time leaves them unscored."""
    trained, scored = interaction_rows(run.train_data.dataset), interaction_rows(run.test_data.dataset)
    tested = interaction_rows(run.splits.parts(run.config)[2])
    new_user, new_item = trained.sizes[tested.users] == 0, trained.item_counts()[tested.items] == 0
    return {
        "users": len(scored.users.unique()),
        "rows": len(scored.items),
        "unknown_users": len(tested.users[new_user].unique()),
        "unknown_items": len(tested.items[new_item].unique()),
        "unknown_rows": int((new_user | new_item).sum()),
    }
