"""The last stage of a guided model on data with times: it ranks what each user takes next."""

from typing import Any

import torch
from torch import Tensor, nn

from recbole_gencf.core.buffers import Resizable
from recbole_gencf.core.scorer import Scorer, best_unseen
from recbole_gencf.core.timing.moment import Moment
from recbole_gencf.core.timing.reranker import TimeReranker, softmax_loss
from recbole_gencf.core.timing.signals import FROM_TREND, Candidates, candidates
from recbole_gencf.core.timing.windows import STEP, WINDOWS, Examples, active_users, past_examples
from recbole_gencf.ops.rows import Rows
from recbole_gencf.ops.tensors import CHUNK_CELLS, spans

FROM_MODEL = 50  # how many candidates the model that ignores time gives
MIN_EXAMPLES = 50  # with fewer users' hits in all windows together, time is left out
TREND_SHARE = 0.3  # of the scores. The past cannot teach a hit of a kind that it never had, so some trust goes here


class Forecast(Resizable):
    """Its reranker learns from past windows. The model that ignores time has seen those windows' events, so its say
    is weighed apart, on the validation rows.
    """

    mix: Tensor  # the weights of the reranker's logit, and of that model's rank: for any item, and outside the head
    learned_from: Tensor  # the number of events when the reranker last learned

    def __init__(self) -> None:
        super().__init__("mix", "learned_from")
        self.moment, self.reranker = Moment(), TimeReranker()

    @property
    def fitted(self) -> bool:
        return self.moment.clock.numel() > 0

    def adopt_choices(self, other: "Forecast") -> None:
        self.mix, self.learned_from = other.mix.clone(), other.learned_from.clone()
        self.reranker.load_state_dict(other.reranker.state_dict())

    def fit(self, timeless: Scorer, events: Rows, valid: Rows | None, repeatable: bool) -> None:
        """`valid` comes after `events`. Without it, the mix is kept, and the reranker goes on from what it knows."""
        events = events if repeatable else events.earliest()
        if valid is not None:
            self.reranker = TimeReranker()
        self._learn(events, repeatable)
        if not self.reranker.fitted:
            return
        self.moment.fit(events)
        if not self.mix.numel():
            self.mix = torch.tensor([1.0, 0, 0], device=events.device)
        if valid is not None and len(users := active_users(events, valid, 4096)):
            scorer = ForecastScorer(timeless, self, repeatable)
            batches = [users[each] for each in scorer.batches(len(users))]
            found = [
                Examples.of(*scorer.votes(events[each], timeless(events[each].untimed)), valid[each])
                for each in batches
            ]
            self.mix = _best_mix(Examples(*map(torch.cat, zip(*found, strict=True))))

    def _learn(self, events: Rows, repeatable: bool) -> None:
        """From the windows that hold new events, once those would fill half a step."""
        n_events = len(events.events()[2])
        new_steps = round((1 - int(self.learned_from) / n_events) / STEP) if self.reranker.fitted else WINDOWS
        if new_steps < 1:
            return
        windows = [each for each in past_examples(events, repeatable, new_steps + 1) if len(each.hits)]
        if sum(len(each.hits) for each in windows) >= MIN_EXAMPLES:
            self.reranker.fit(windows)
            self.learned_from = events.items.new_tensor([n_events])


def _best_mix(examples: Examples) -> Tensor:
    """The likeliest, with a pull towards the reranker alone that only few hits will feel."""
    start = examples.signals.new_tensor([1, 0, 0])
    if not len(examples.hits):
        return start
    mix = nn.Parameter(start.clone())
    optimizer = torch.optim.LBFGS([mix], line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        pull = 10 * (mix - start).square().sum() / len(examples.hits)
        (total := softmax_loss(examples.signals @ mix, examples.usable, examples.hits) + pull).backward()
        return total

    optimizer.step(loss)
    return mix.detach().clamp(min=0)


class ForecastScorer(Scorer):
    """A candidate's score is its share of what the user takes next. All other items score below zero."""

    def __init__(self, timeless: Scorer, forecast: Forecast, repeatable: bool) -> None:
        super().__init__(timeless.model)
        self.timeless, self.forecast, self.repeatable = timeless, forecast, repeatable
        trend = forecast.moment.trend
        self.trend = trend / trend.topk(min(FROM_TREND, len(trend))).values[-1].clamp(min=1)
        self.outside_head = torch.ones_like(trend).index_fill_(0, forecast.moment.head, 0)

    @property
    def item_vectors(self) -> Any:
        return self.timeless.item_vectors

    def batches(self, n_users: int) -> list[slice]:
        return spans(n_users, min(512, max(64, CHUNK_CELLS // len(self.trend))))

    def score(self, histories: Rows, out: Tensor) -> Tensor:
        for users in self.batches(len(histories)):
            rows = histories[users]
            scores = self.timeless(rows.untimed, out[users])
            items, usable, votes = self.votes(rows, scores)
            shares = (votes @ self.forecast.mix).masked_fill_(~usable, -1e4).softmax(1)
            rising = (self.forecast.moment.count(0.3)[items] * usable).add_(1e-12)
            shares.lerp_(rising / rising.sum(1, keepdim=True), TREND_SHARE)
            # The rest are ranked by both scores, each against that of its weakest candidate.
            scores.add_(self.trend).atan_().sub_(2)
            scores.scatter_reduce_(1, items, shares.masked_fill_(~usable, -torch.inf), "amax")
        return out

    def votes(self, histories: Rows, scores: Tensor) -> Candidates:
        """The candidates, with the signals that `mix` weighs. The timeless `scores [B, I]` are rescaled in place."""
        values, best = best_unseen(scores, histories, FROM_MODEL)
        scores.div_(values[:, -1:].nan_to_num(neginf=1).abs().clamp(min=1e-6))
        items, usable, signals = candidates(self.forecast.moment, histories, self.repeatable, best)
        # A rank means the same under any base model, and after it has learned from more rows.
        by_item, ranks = best.sort(1)
        places = torch.searchsorted(by_item, items).clamp_(max=best.shape[1] - 1)
        lift = ((FROM_MODEL + 1) / (ranks.gather(1, places) + 1)).log_().mul_(by_item.gather(1, places) == items)
        votes = [self.forecast.reranker(signals), lift, lift * self.outside_head[items]]
        return Candidates(items, usable, torch.stack(votes, dim=2))
