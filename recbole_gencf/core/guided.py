"""Guided models: a network's scores, blended with those of the item-item guide."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from typing import Any

import torch
from torch import Tensor

from recbole_gencf.core.choosing import (
    DEFAULT_RIDGE,
    DEFAULT_WEIGHT,
    choose_ridge,
    choose_weight,
    fit_reranker_if_it_helps,
    some_users,
)
from recbole_gencf.core.flow import FlowCF, FlowSettings
from recbole_gencf.core.guide import Guide
from recbole_gencf.core.recommender import Recommender
from recbole_gencf.core.reranker import Reranker
from recbole_gencf.core.ridge import Ridge
from recbole_gencf.core.stage import StageCF
from recbole_gencf.core.stage_settings import StageSettings
from recbole_gencf.ops.rows import Rows
from recbole_gencf.ops.tensors import CHUNK_CELLS, spans, top_k
from recbole_gencf.settings.rules import Settings, checked, number, optional, whole

CANDIDATES = 100  # how many of a user's unseen items are reranked


@dataclass(frozen=True)
class GuideSettings(Settings):
    guide_weight: float | None = checked(optional(number(0, 1)))
    guide_neighbours: int | None = checked(optional(whole(1)))
    guide_rank: int = checked(whole(1))


class Guided(Recommender):
    """Goes in front of a model among a class's bases. The network trains exactly as it does without a guide."""

    ridge: Tensor  # a Ridge's fields
    weight: Tensor  # the guide's share of the blend
    scales: Tensor  # of the network's scores and the ridge's

    def __init__(self, n_items: int, settings: Any) -> None:
        super().__init__(n_items, settings)
        self.guide, self.reranker = Guide(), Reranker()
        for name, values in (("ridge", astuple(DEFAULT_RIDGE)), ("weight", DEFAULT_WEIGHT), ("scales", [1, 1])):
            self.register_buffer(name, torch.tensor(values, dtype=torch.float64))
        self._alone = False

    @property
    def guide_weight(self) -> float:
        if self._alone or not self.guide.fitted:
            return 0
        return float(self.weight) if self.settings.guide_weight is None else self.settings.guide_weight

    @property
    def _reranks(self) -> bool:
        return self.guide_weight > 0 and self.settings.guide_weight is None and self.reranker.fitted

    @property
    def inference(self) -> str:
        return f"{super().inference}, guide weight {self.guide_weight:g}" + (", reranked" if self._reranks else "")

    @property
    def _neighbours(self) -> int:
        return min(self.settings.guide_neighbours or max(1000, 2**25 // self.n_items), self.n_items)

    def _rank(self, n_users: int) -> int:
        """Near full rank, the low-pass filter would pass everything."""
        return min(self.settings.guide_rank, max(1, min(self.n_items, n_users) // 16))

    def memory_needs(self, n_users: int, batch_size: int) -> dict[str, float]:
        return super().memory_needs(n_users, batch_size) | {
            "Lower guide_neighbours": 8 * self.n_items * self._neighbours,
            "Lower guide_rank": 12 * self.n_items * self._rank(n_users),  # finding the eigenvectors takes three copies
        }

    @contextmanager
    def network_alone(self) -> Iterator[None]:
        """For a trainer that picks the network's epoch first, and calls `finish` afterwards."""
        self._alone = True
        try:
            yield
        finally:
            self._alone = False

    def begin_step(self, train: Rows, batch_size: int) -> None:
        if not self._alone and not self.guide.fitted:  # under a trainer that knows nothing of guides
            with torch.no_grad(), torch.autocast(train.device.type, enabled=False):
                self._fit_linear(train, None)
        super().begin_step(train, batch_size)

    def adopt_choices(self, other: "Guided") -> None:
        """Use another model's choices, rather than the defaults, where there are no validation rows."""
        self.ridge.copy_(other.ridge)
        self.weight.copy_(other.weight)
        self.reranker.load_state_dict(other.reranker.state_dict())

    def _fit_linear(self, train: Rows, valid: Rows | None) -> None:
        self.guide.fit_low_pass(train, self._rank(len(train)))
        if valid is not None:
            self.ridge.copy_(torch.tensor(astuple(choose_ridge(train, valid, self.guide.vectors)), dtype=torch.float64))
        self.guide.fit_ridge(train, Ridge(*self.ridge.tolist()), self._neighbours)

    @property
    def finished(self) -> bool:
        return self.guide.fitted

    @torch.no_grad()
    def finish(self, train: Rows, valid: Rows | None) -> None:
        """Fit the guide to the training rows. Its settings, its weight and the reranker come from `valid`, if given."""
        self.eval()
        self._fit_linear(train, valid)
        self.scales.fill_(1)
        # A part's scale is its mean score among the items that it would recommend.
        tops = [
            torch.stack([_best_unseen(part, rows, 20)[0].relu().mean(1) for part in self._parts(rows)])
            for rows in self._batches(train[some_users(train, 1024)])
        ]
        self.scales.copy_(torch.cat(tops, dim=1).mean(1).clamp(min=1e-6))
        if valid is None or self.settings.guide_weight is not None:
            return
        users = some_users(valid, 16_384)
        found = []
        for rows in self._batches(train[users]):
            network, ridge = self._parts(rows)
            blend = network.lerp(ridge, DEFAULT_WEIGHT)
            items = _best_unseen(blend, rows, CANDIDATES)[1]
            found.append((items, self._features(rows, items, blend, network, ridge)))
        items, features = (torch.cat(each) for each in zip(*found, strict=True))
        places, wanted = torch.arange(len(users), device=users.device)[:, None], valid.sizes[users]
        hits = valid[users].contains(places, items)
        if hits.sum() >= 100:  # fewer tell nothing
            self.weight.fill_(choose_weight(features[..., 1], features[..., 2], hits, wanted))
            features[..., 0] = features[..., 1].lerp(features[..., 2], float(self.weight))
            fit_reranker_if_it_helps(self.reranker, features, hits, wanted)

    def _batches(self, histories: Rows) -> Iterator[Rows]:
        return (histories[chunk] for chunk in spans(len(histories), 2 * CHUNK_CELLS // self.n_items))

    def _parts(self, histories: Rows) -> tuple[Tensor, Tensor]:
        """The network's scores and the ridge's, on one scale."""
        network, ridge = self.as_chances(super().score(histories)), self.guide.ridge_scores(histories)
        return network.div_(self.scales[0].float()), ridge.div_(self.scales[1].float())

    def _features(self, histories: Rows, items: Tensor, *scores: Tensor) -> Tensor:
        sizes = self.guide.degrees[items], histories.sizes[:, None].expand_as(items) + 1.0
        columns = [each.gather(1, items) for each in scores] + [*self.guide.low_pass(histories, items).unbind(2)]
        return torch.stack(columns + [each.log() for each in sizes], dim=2)

    def score(self, histories: Rows, out: Tensor | None = None) -> Tensor:
        if self.guide_weight == 0:
            return super().score(histories, out)
        network, ridge = self._parts(histories)
        blend = torch.lerp(network, ridge, self.guide_weight, out=out)
        if not self._reranks:
            return blend
        # The candidates share out what they score above the last of them, so they all stay ahead of the other items.
        values, items = _best_unseen(blend, histories, CANDIDATES)
        seen = values == -torch.inf  # where a user has too few unseen items
        logits = self.reranker(self._features(histories, items, blend, network, ridge)).masked_fill_(seen, -torch.inf)
        floor = values.masked_fill(seen, torch.inf).amin(1, keepdim=True)
        reranked = floor + logits.softmax(1) * (values - floor).relu().sum(1, keepdim=True)
        return blend.scatter_(1, items, torch.where(seen, blend.gather(1, items), reranked))


def _best_unseen(scores: Tensor, histories: Rows, k: int) -> tuple[Tensor, Tensor]:
    own = histories.users, histories.items
    kept = scores[own]
    best = top_k(scores.index_put_(own, scores.new_tensor(-torch.inf)), min(k, histories.n_items))
    scores.index_put_(own, kept)
    return best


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
