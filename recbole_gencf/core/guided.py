"""Guided models: a network's scores, blended with those of the item-item guide."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from typing import Any

import torch
from torch import Tensor

from recbole_gencf.core.choosing import DEFAULT_RIDGE, DEPTH, choose_ridge, climb, quality, some_users
from recbole_gencf.core.flow import FlowCF, FlowSettings
from recbole_gencf.core.guide import Guide
from recbole_gencf.core.recommender import Recommender
from recbole_gencf.core.ridge import Ridge
from recbole_gencf.core.rows import Rows
from recbole_gencf.core.settings import Settings, checked, number, optional, whole
from recbole_gencf.core.stage import StageCF
from recbole_gencf.core.stage_settings import StageSettings
from recbole_gencf.core.tensors import CHUNK_CELLS, spans, top_k


@dataclass(frozen=True)
class GuideSettings(Settings):
    guide_weight: float | None = checked(optional(number(0, 1)))
    guide_neighbours: int = checked(whole(1))
    guide_rank: int = checked(whole(1))


class Guided(Recommender):
    ridge: Tensor
    blend: Tensor

    def __init__(self, n_items: int, settings: Any) -> None:
        super().__init__(n_items, settings)
        self.guide = Guide()
        self.register_buffer("ridge", torch.tensor(astuple(DEFAULT_RIDGE), dtype=torch.float64))
        self.register_buffer("blend", torch.tensor([0.5, 0.2], dtype=torch.float64))
        self._alone = False

    @contextmanager
    def network_alone(self) -> Iterator[None]:
        self._alone = True
        try:
            yield
        finally:
            self._alone = False

    def adopt_choices(self, other: "Guided") -> None:
        self.ridge.copy_(other.ridge)

    def fit_guide(self, train: Rows, valid: Rows | None) -> None:
        self.guide.fit_low_pass(train, self.settings.guide_rank)
        self.guide.fit_ridge(train, choose_ridge(train, valid, self.guide.vectors) if valid else DEFAULT_RIDGE, 500)


@dataclass(frozen=True)
class GuidedFlowSettings(FlowSettings, GuideSettings):
    pass


@dataclass(frozen=True)
class GuidedStageSettings(StageSettings, GuideSettings):
    pass


class GuidedFlowCF(Guided, FlowCF):
    Settings = GuidedFlowSettings


class GuidedStageCF(Guided, StageCF):
    Settings = GuidedStageSettings
