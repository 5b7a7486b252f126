"""An entry of a study with its runs: what the tables and plots are made from."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from recbole.config import Config

from recbole_gencf.models.base import HistoryRecommender
from recbole_gencf.tuning.records import Record

COSTS = ("train_seconds", "test_seconds")


@dataclass
class Outcome:
    name: str
    config: Config  # of the first seed, with any tuned settings
    baseline: bool
    protocol: str  # in words, with the data's sizes
    data: str  # the digest of the rows that were read
    trials: int | None = None  # how many trials gave a score, if the comparison tuned its models
    best_params: dict[str, Any] = field(default_factory=dict)  # what those trials chose
    runs: list[Record] = field(default_factory=list)  # `measure`'s, with `seed`, `split` and `per_user` as a table

    def add(self, record: Record, seed: int, split: str) -> None:
        run = record | {"seed": seed, "split": split}
        if run["status"] == "ok":
            run["per_user"] = pd.DataFrame.from_dict(run["per_user"], "index", columns=run.pop("per_user_columns"))
        self.runs.append(run)

    @property
    def is_ours(self) -> bool:
        return issubclass(self.config.model_class, HistoryRecommender)

    @property
    def done(self) -> list[Record]:
        return [run for run in self.runs if run["status"] == "ok"]

    def values(self, metric: str) -> list[float]:
        """One for each seed."""
        return [run["metrics"][metric] for run in self.done if metric in run["metrics"]]

    def mean(self, metric: str) -> float:
        values = [run[metric] for run in self.done] if metric in COSTS else self.values(metric)
        return float(np.mean(values)) if values else np.nan


def metrics_of(outcomes: list[Outcome]) -> list[str]:
    return list(dict.fromkeys(metric for each in outcomes for run in each.done for metric in run["metrics"]))


def chief_metric(outcomes: list[Outcome]) -> str:
    return outcomes[0].config["valid_metric"].lower()
