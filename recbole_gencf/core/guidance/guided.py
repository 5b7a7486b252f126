"""A guided model: it wraps a base model, which trains exactly as it does alone, and fits a guide afterwards."""

from dataclasses import astuple, dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor

from recbole_gencf.core.generative import Generative
from recbole_gencf.core.guidance import choosing, guide
from recbole_gencf.core.guidance.audiences import Audiences
from recbole_gencf.core.guidance.blend import Blend
from recbole_gencf.core.guidance.choosing import DEFAULT_FILTER, DEFAULT_RIDGE, DEFAULT_WEIGHT, batches, some_users
from recbole_gencf.core.guidance.guide import Filter, Guide
from recbole_gencf.core.guidance.reranker import Reranker
from recbole_gencf.core.guidance.ridge import Ridge
from recbole_gencf.core.guidance.signals import N_FEATURES, N_SCORES
from recbole_gencf.core.recommender import Recommender
from recbole_gencf.core.scorer import Scorer, best_unseen
from recbole_gencf.core.timing.forecast import Forecast, ForecastScorer
from recbole_gencf.errors import UserError
from recbole_gencf.ops.rows import Rows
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
    filter: Tensor  # a Filter's
    weight: Tensor  # the guide's share of the blend
    scales: Tensor  # of the base model's scores and the guide's

    def __init_subclass__(cls) -> None:
        cls.base_class.refuse_parts_in(cls, "base_class")
        if "base_class" in vars(cls):
            names: dict[str, Any] = {"__module__": cls.__module__, "__qualname__": f"{cls.__qualname__}.Settings"}
            names["INFERENCE_KEYS"] = (*cls.base_class.Settings.INFERENCE_KEYS, "guide_weight")
            cls.Settings = dataclass(frozen=True)(type("Settings", (cls.base_class.Settings, GuideSettings), names))

    def __init__(self, n_items: int, settings: Any) -> None:
        super().__init__(n_items, settings)
        self.wrapped = self.base_class(n_items, settings)
        self.forecast = Forecast()
        self.guide, self.audiences, self.reranker = Guide(), Audiences(), Reranker(N_SCORES, N_FEATURES)
        defaults = {"ridge": astuple(DEFAULT_RIDGE), "filter": astuple(DEFAULT_FILTER), "weight": DEFAULT_WEIGHT}
        for name, values in (defaults | {"scales": [1, 1]}).items():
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
    def uses_time(self) -> bool:
        return self.settings.guide_weight is None and self.forecast.fitted

    @property
    def _reranks(self) -> bool:
        return self.settings.guide_weight is None and self.reranker.fitted

    @property
    def inference(self) -> str:
        guide = f"guide weight {self.guide_weight:g}" if self.finished else "no guide yet"
        stages = ["reranked"] * (self.finished and self._reranks) + ["with times"] * self.uses_time
        return ", ".join([self.wrapped.inference, guide, *stages])

    @property
    def _neighbours(self) -> int:
        return min(self.settings.guide_neighbours or 128, self.n_items)

    def _rank(self, n_users: int) -> int:
        """Near full rank, the low-pass filter would pass everything."""
        return min(self.settings.guide_rank, max(1, min(self.n_items, n_users) // 16))

    def memory_needs(self, n_users: int, batch_size: int) -> dict[str, float]:
        return self.wrapped.memory_needs(n_users, batch_size) | {
            "Lower guide_neighbours": 18 * self.n_items * self._neighbours,
            "Lower guide_rank": 12 * self.n_items * self._rank(n_users),  # finding the eigenvectors takes three copies
        }

    def go_on_from(self, other: "Guided") -> None:
        self.wrapped.go_on_from(other.wrapped)
        self.adopt_choices(other)

    def adopt_choices(self, other: "Guided") -> None:
        self.wrapped.adopt_choices(other.wrapped)
        self.forecast.adopt_choices(other.forecast)
        self.ridge.copy_(other.ridge)
        self.filter.copy_(other.filter)
        self.weight.copy_(other.weight)
        self.reranker.load_state_dict(other.reranker.state_dict())

    def prepare(self, train: Rows) -> None:
        self.wrapped.prepare(train.untimed)

    def loss(self, histories: Rows) -> Tensor:
        return self.wrapped.loss(histories)

    def after_step(self, epoch_share: float) -> None:
        self.wrapped.after_step(epoch_share)

    @torch.no_grad()
    def finish(self, train: Rows, valid: Rows | None) -> None:
        """Fit the guide to the training rows. Its settings, its weight and the reranker come from `valid`, if given.

        If `train` has times, the forecast is fitted after them.
        """
        new = valid and valid.where(~train.contains(valid.users, valid.items))  # the guide ranks unseen items only
        self._finish_guide(train.untimed, new if new and len(new.items) else None)
        if train.times and self.settings.guide_weight is None:
            self.forecast.fit(self._timeless_scorer(), train, valid, self.repeatable)

    def _finish_guide(self, train: Rows, valid: Rows | None) -> None:
        self.wrapped.finish(train, valid)
        self._fit_guide(train, valid)
        self.scales.fill_(1)
        # A part's scale is its mean score among the items that it would recommend.
        blend = Blend(self, DEFAULT_WEIGHT)
        tops = [
            torch.stack([best_unseen(part, rows, 20)[0].relu().mean(1) for part in blend.parts(rows)[:2]])
            for rows in batches(train[some_users(train, 1024)])
        ]
        self.scales.copy_(torch.cat(tops, dim=1).mean(1).clamp(min=1e-6))
        self._fit_audiences(train, blend)
        if valid is not None and self.settings.guide_weight is None:
            self._choose_blend(train, valid)

    @torch.no_grad()
    def finish_early(self, train: Rows) -> None:
        """The base model's scores will still change, so the parts are not rescaled."""
        with torch.autocast(train.device.type, enabled=False):
            self._fit_guide(train, None)
            self._fit_audiences(train, Blend(self, DEFAULT_WEIGHT))

    def _fit_guide(self, train: Rows, valid: Rows | None) -> None:
        self.guide.fit_graph(train, self._neighbours, self._rank(len(train)))
        if self.n_items <= guide.DENSE_ITEMS:
            if valid is not None:
                self.ridge = self.ridge.new_tensor(astuple(choosing.choose_ridge(train, valid, self.guide.degrees)))
            self.guide.fit_ridge(train, Ridge(*self.ridge.tolist()))
        elif valid is not None and self.settings.guide_weight is not None:  # otherwise the reranker makes up for it
            self.filter = self.filter.new_tensor(astuple(choosing.choose_filter(train, valid, self.guide)))
        self.guide.set_filter(Filter(*self.filter.tolist()))

    def _fit_audiences(self, train: Rows, blend: Blend) -> None:
        no_items = Rows(train.starts.new_zeros(2), train.items[:0], self.n_items)
        self.audiences.fit(train, blend.item_vectors, blend.base(no_items)[0])

    def _choose_blend(self, train: Rows, valid: Rows) -> None:
        self.reranker.linear.zero_()
        scores, hits, n_relevant = choosing.examples(Blend(self, DEFAULT_WEIGHT), train, valid, 4096, signals=False)
        if hits.sum() >= 100:  # fewer tell nothing
            self.weight.fill_(choosing.choose_weight(scores[..., 0], scores[..., 1], hits, n_relevant))
            examples = choosing.examples(Blend(self, float(self.weight)), train, valid, 16_384, signals=True)
            choosing.fit_reranker(self.reranker, *examples)

    def scorer(self) -> Scorer:
        timeless = self._timeless_scorer()
        return ForecastScorer(timeless, self.forecast, self.repeatable) if self.uses_time else timeless

    def _timeless_scorer(self) -> Scorer:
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
