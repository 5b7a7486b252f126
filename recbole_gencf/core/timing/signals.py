"""Each user's candidates at a moment, and the signals by which they are ranked."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from recbole_gencf.core.timing.clock import MAX_AGE, event_ages, extremes, faded, sums
from recbole_gencf.core.timing.moment import Moment
from recbole_gencf.ops.rows import Rows
from recbole_gencf.ops.tensors import top_k

FROM_RIDGES, FROM_TREND, FROM_HISTORY = 100, 40, 80  # how many candidates each gives
HABITS = (torch.inf, 3, 1, 0.3)  # the half-lives, in periods, at which a user's events of an item are counted
VISITS = 40  # a period has this many slots, and a user's events within one of them are one visit
# Which history goes through which of the moment's ridges. A history fades with this half-life, from its last event.
RIDGE_INPUTS = {torch.inf: (0, 1, 2), 1: (1, 2), 0.1: (1, 2)}


class Candidates(NamedTuple):
    items: Tensor  # [B, C]
    usable: Tensor  # [B, C]: false for a second copy, an item that no one has taken yet, or one that cannot count
    signals: Tensor  # [B, C, n]


class Habits:
    """How often and how long ago each user took each of their items."""

    def __init__(self, histories: Rows, moment: Moment) -> None:
        self.histories, n_entries = histories, len(histories.items)
        entries, ages = event_ages(histories, *moment.clock.tolist())
        users, slots = histories.users[entries], (ages * VISITS).long()
        self.counts = sums(entries, faded(ages, HABITS), n_entries)
        self.last, self.first = extremes(entries, ages, n_entries)
        self.idle, self.tenure = extremes(users, ages, len(histories))
        self.before_last_visit = self.last - self.idle[histories.users]
        self.visits = Rows.from_pairs(users, slots, len(histories), MAX_AGE * VISITS + 1).sizes

    def of_users(self, moment: Moment) -> Tensor:
        """`[B, n]`: how much, how often and how lately each user buys, and how popular their items are."""
        rows, popularity = self.histories, moment.item_signals[:, 0]
        sizes, totals = rows.sizes + 1, sums(rows.users, self.counts, len(rows)) + 1
        amounts = [sizes, self.visits + 1, self.idle + 0.02, self.tenure + 0.05, totals[:, 0] / sizes, totals[:, 2]]
        taste = rows.row_sums(popularity[rows.items] - popularity[moment.head].mean()) / sizes
        return torch.stack([*(amount.log() for amount in amounts), taste], dim=1)

    def of_entries(self) -> Tensor:
        """`[entries + 1, n]`. The last row is zeros, for the items that a user has never taken."""
        ages = (torch.stack([self.last, self.first, self.before_last_visit], dim=1) + 0.02).log()
        per_visit = (self.counts[:, :1] / self.visits[self.histories.users, None]).clamp(max=2)
        return functional.pad(torch.cat([self.counts.log1p(), ages, per_visit, per_visit.sign()], dim=1), (0, 0, 0, 1))


def candidates(moment: Moment, histories: Rows, repeatable: bool, more: Tensor | None = None) -> Candidates:
    """The likeliest items by the ridges, the trend and, if `repeatable`, the user's habits; and `more [B, n]`."""
    histories = histories if repeatable else histories.earliest()
    habits, users = Habits(histories, moment), torch.arange(len(histories), device=histories.device)[:, None]
    affinities = _affinities(moment, habits)
    rising = moment.trend.topk(min(FROM_TREND, histories.n_items)).indices
    lists = [_likeliest_new(moment, histories, affinities), rising.expand(len(histories), -1)]
    lists += [_likeliest_own(moment, habits, filler=int(rising[0]))] if repeatable else []
    items = torch.cat(lists if more is None else [*lists, more], dim=1).sort(1).values

    entries, usable = histories.find(users, items), moment.count(torch.inf)[items] > 0
    usable[:, 1:] &= items[:, 1:] != items[:, :-1]
    places = torch.searchsorted(moment.head, items).clamp_(max=len(moment.head) - 1)
    affinity = torch.stack([each.gather(1, places) for each in affinities], dim=2).asinh_()
    signals = [
        functional.embedding(items, moment.item_signals),
        affinity.mul_((moment.head[places] == items)[..., None]),
        habits.of_users(moment)[:, None].expand(-1, items.shape[1], -1),
    ]
    if repeatable:
        signals.append(functional.embedding(entries, habits.of_entries()))
    else:
        usable &= entries == len(histories.items)
    return Candidates(items, usable, torch.cat(signals, dim=2))


def _affinities(moment: Moment, habits: Habits) -> list[Tensor]:
    """The ridges' scores `[B, head]`, in the order of `RIDGE_INPUTS`."""
    weights = faded(habits.before_last_visit, tuple(RIDGE_INPUTS)).T
    inputs = [habits.histories.with_values(each).unit().columns(moment.head) for each in weights]
    return [rows @ moment.ridges[n] for rows, used in zip(inputs, RIDGE_INPUTS.values(), strict=True) for n in used]


def _likeliest_new(moment: Moment, histories: Rows, affinities: list[Tensor]) -> Tensor:
    trend, own = moment.count(0.3)[moment.head], histories.untimed.columns(moment.head)
    scores = (affinities[0] + affinities[3]).add_(trend / trend.mean())
    scores[own.users, own.items] = -torch.inf
    best = top_k(scores, min(FROM_RIDGES, len(moment.head)))[1]
    width = min(FROM_RIDGES, histories.n_items)  # the same at every moment, however few items there were
    return moment.head[functional.pad(best, (0, width - best.shape[1]))]


def _likeliest_own(moment: Moment, habits: Habits, filler: int) -> Tensor:
    rows = habits.histories
    order = (habits.counts[:, 1] * (moment.count(1)[rows.items] + 1) ** 0.3).argsort(descending=True, stable=True)
    order = order[rows.users[order].argsort(stable=True)]
    places = rows.starts[:-1, None] + torch.arange(FROM_HISTORY, device=rows.device)
    items = functional.pad(rows.items[order], (0, 1), value=filler)
    return items[places.masked_fill_(places >= rows.starts[1:, None], -1)]
