"""A guided model: it wraps a base model, which trains exactly as it does alone, and fits a guide afterwards."""

from collections.abc import Iterator
from dataclasses import astuple, dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor

from recbole_gencf.core.generative import Generative
from recbole_gencf.core.guidance.blend import CANDIDATES, Blend, best_unseen
from recbole_gencf.core.guidance.choosing import (
    DEFAULT_RIDGE,
    DEFAULT_WEIGHT,
    choose_ridge,
    choose_weight,
    fit_reranker_if_it_helps,
    some_users,
)
from recbole_gencf.core.guidance.guide import Guide
from recbole_gencf.core.guidance.reranker import Reranker, Signals
from recbole_gencf.core.guidance.ridge import Ridge
from recbole_gencf.core.recommender import Recommender
from recbole_gencf.core.scorer import Scorer
from recbole_gencf.errors import UserError
from recbole_gencf.ops.rows import Rows
from recbole_gencf.ops.tensors import CHUNK_CELLS, spans
from recbole_gencf.settings.rules import Settings, checked, number, optional, whole


@dataclass(frozen=True)
class GuideSettings(Settings):
    guide_weight: float | None = checked(optional(number(0, 1)))
    guide_neighbours: int | None = checked(optional(whole(1)))
    guide_rank: int = checked(whole(1))


class Guided(Recommender):
    """A subclass names the model to wrap.

    >>> class GuidedMyFlow(Guided):
    ...     base_class = MyFlow
    """

    base_class: ClassVar[type[Generative]]
    ridge: Tensor  # a Ridge's fields
    weight: Tensor  # the guide's share of the blend
    scales: Tensor  # of the base model's scores and the ridge's

    def __init_subclass__(cls) -> None:
        cls.base_class.refuse_parts_in(cls, "base_class")
        if "base_class" in vars(cls):
            names = {"__module__": cls.__module__, "__qualname__": f"{cls.__qualname__}.Settings"}
            cls.Settings = dataclass(frozen=True)(type("Settings", (cls.base_class.Settings, GuideSettings), names))

    def __init__(self, n_items: int, settings: Any) -> None:
        super().__init__(n_items, settings)
        self.wrapped = self.base_class(n_items, settings)
        self.guide, self.reranker = Guide(), Reranker()
        for name, values in (("ridge", astuple(DEFAULT_RIDGE)), ("weight", DEFAULT_WEIGHT), ("scales", [1, 1])):
            self.register_buffer(name, torch.tensor(values, dtype=torch.float64))

    @classmethod
    def lineage(cls) -> list[type[Recommender]]:
        return list(dict.fromkeys([*cls.base_class.lineage(), *super().lineage()]))

    @property
    def base(self) -> Generative:
        return self.wrapped

    @property
    def network(self) -> Any:
        return self.wrapped.network

    @property
    def finished(self) -> bool:
        return self.guide.fitted

    @property
    def guide_weight(self) -> float:
        return float(self.weight) if self.settings.guide_weight is None else self.settings.guide_weight

    @property
    def _reranks(self) -> bool:
        return self.settings.guide_weight is None and self.reranker.fitted

    @property
    def inference(self) -> str:
        guide = f"guide weight {self.guide_weight:g}" if self.finished else "no guide yet"
        return f"{self.wrapped.inference}, {guide}" + (", reranked" if self.finished and self._reranks else "")

    @property
    def _neighbours(self) -> int:
        return min(self.settings.guide_neighbours or max(1000, 2**25 // self.n_items), self.n_items)

    def _rank(self, n_users: int) -> int:
        """Near full rank, the low-pass filter would pass everything."""
        return min(self.settings.guide_rank, max(1, min(self.n_items, n_users) // 16))

    def memory_needs(self, n_users: int, batch_size: int) -> dict[str, float]:
        return self.wrapped.memory_needs(n_users, batch_size) | {
            "Lower guide_neighbours": 8 * self.n_items * self._neighbours,
            "Lower guide_rank": 12 * self.n_items * self._rank(n_users),  # finding the eigenvectors takes three copies
        }

    def go_on_from(self, other: "Guided") -> None:
        self.wrapped.go_on_from(other.wrapped)
        self.adopt_choices(other)

    def adopt_choices(self, other: "Guided") -> None:
        self.wrapped.adopt_choices(other.wrapped)
        self.ridge.copy_(other.ridge)
        self.weight.copy_(other.weight)
        self.reranker.load_state_dict(other.reranker.state_dict())

    def prepare(self, train: Rows) -> None:
        self.wrapped.prepare(train)

    def loss(self, histories: Rows) -> Tensor:
        return self.wrapped.loss(histories)

    def after_step(self, epoch_share: float) -> None:
        self.wrapped.after_step(epoch_share)

    @torch.no_grad()
    def finish(self, train: Rows, valid: Rows | None) -> None:
        """Fit the guide to the training rows. Its settings, its weight and the reranker come from `valid`, if given."""
        self.wrapped.finish(train, valid)
        self._fit_guide(train, valid)
        self.scales.fill_(1)
        # A part's scale is its mean score among the items that it would recommend.
        blend = Blend(self, DEFAULT_WEIGHT)
        tops = [
            torch.stack([best_unseen(part, rows, 20)[0].relu().mean(1) for part in blend.parts(rows)])
            for rows in self._batches(train[some_users(train, 1024)])
        ]
        self.scales.copy_(torch.cat(tops, dim=1).mean(1).clamp(min=1e-6))
        if valid is not None and self.settings.guide_weight is None:
            self._choose_blend(train, valid)

    @torch.no_grad()
    def finish_early(self, train: Rows) -> None:
        """The base model's scores will still change, so the parts are not rescaled."""
        with torch.autocast(train.device.type, enabled=False):
            self._fit_guide(train, None)

    def _fit_guide(self, train: Rows, valid: Rows | None) -> None:
        self.guide.fit_low_pass(train, self._rank(len(train)))
        if valid is not None:
            self.ridge.copy_(torch.tensor(astuple(choose_ridge(train, valid, self.guide.vectors)), dtype=torch.float64))
        self.guide.fit_ridge(train, Ridge(*self.ridge.tolist()), self._neighbours)

    def _choose_blend(self, train: Rows, valid: Rows) -> None:
        users, blend = some_users(valid, 16_384), Blend(self, DEFAULT_WEIGHT)
        candidates, found = [], []
        for rows in self._batches(train[users]):
            network, ridge = blend.parts(rows)
            scores = network.lerp(ridge, DEFAULT_WEIGHT)
            candidates.append(best_unseen(scores, rows, CANDIDATES)[1])
            found.append(blend.signals(rows, candidates[-1], scores, network, ridge))
        signals = Signals(*map(torch.cat, zip(*found, strict=True)))
        hits = valid[users].contains(torch.arange(len(users), device=users.device)[:, None], torch.cat(candidates))
        if hits.sum() >= 100:  # fewer tell nothing
            n_relevant = valid.sizes[users]
            self.weight.fill_(choose_weight(signals.network, signals.ridge, hits, n_relevant))
            signals = signals._replace(blend=signals.network.lerp(signals.ridge, float(self.weight)))
            fit_reranker_if_it_helps(self.reranker, signals, hits, n_relevant)

    def _batches(self, histories: Rows) -> Iterator[Rows]:
        return (histories[chunk] for chunk in spans(len(histories), 2 * CHUNK_CELLS // self.n_items))

    def scorer(self) -> Scorer:
        if not self.finished:
            raise UserError("This model's guide is not fitted yet. Resume its run, or call `finish`.")
        return Blend(self, self.guide_weight, self._reranks) if self.guide_weight else self.wrapped.scorer()

    def scores_as(self, shipped: Any) -> bool:
        same = issubclass(shipped, Guided) and type(self).scorer is Guided.scorer
        return same and self.wrapped.scores_as(shipped.base_class)

    def scoring_state(self, with_histories: bool) -> dict[str, Tensor]:
        self.scorer()  # refuses an unfinished model
        own = {key: value for key, value in self.state_dict().items() if not key.startswith("wrapped.")}
        return own | {f"wrapped.{key}": value for key, value in self.wrapped.scoring_state(with_histories).items()}
