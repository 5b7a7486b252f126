"""What is known at one moment, and the signals that it gives of a user and an item."""

import torch
from torch import Tensor
from torch.nn import functional

from recbole_gencf.core.buffers import Resizable
from recbole_gencf.core.timing.clock import event_ages, extremes, faded, period, sums
from recbole_gencf.core.timing.ridge import recent_ridges
from recbole_gencf.ops.rows import Rows
from recbole_gencf.ops.tensors import top_k

# Half-lives, in periods.
TRENDS = (0.02, 0.1, 0.3, 1, 3, torch.inf)
TARGETS = (0.2, 1)
HABITS = (0.3, 1, 3, torch.inf)
HEAD = 2048  # the ridges cover this many of the items that sell most
FROM_RIDGES, FROM_TREND, FROM_HISTORY = 100, 40, 80  # how many candidates each gives


class Moment(Resizable):
    """It is fitted to the events up to a time and to nothing else, so no signal can know of a later one."""

    clock: Tensor
    counts: Tensor
    item_signals: Tensor
    head: Tensor
    ridges: Tensor

    def __init__(self) -> None:
        super().__init__("clock", "counts", "item_signals", "head", "ridges")

    def fit(self, past: Rows) -> "Moment":
        times = past.events()[2]
        self.clock = times.new_tensor([float(times.max()), period(times)])
        entries, ages = event_ages(past, *self.clock.tolist())
        items, n_items = past.items[entries], past.n_items
        self.counts = sums(items, faded(ages, TRENDS), n_items)
        buyers = past.item_counts()
        shares = ((self.counts + 0.3) / self.counts.sum(0)).log()
        usual = shares[:, 3:4]
        again = (entries.bincount() > 1).float()
        repeat_share = (sums(past.items, again, n_items) + 5 * again.mean() + 1e-3) / (buyers + 5)
        newest, oldest = extremes(items, ages, n_items)
        rest = torch.stack([repeat_share, newest + 0.02, oldest.clamp(max=2) + 0.05], dim=1).log()
        self.item_signals = torch.cat([usual, shares[:, :3] - usual, shares[:, 4:] - usual, rest], dim=1)
        self.head = self.counts[:, 3].topk(min(HEAD, int(buyers.count_nonzero()))).indices.sort().values
        last = extremes(entries, ages, len(past.items))[0]
        within = past.with_values(last).columns(self.head)
        ridges = recent_ridges(within, faded(within.weights, TARGETS), extremes(past.users, last, len(past))[0])
        # On one scale at every moment: that of the scores of some users' histories.
        sample = within.with_values(None)[within.sizes.nonzero()[:: max(1, len(within) // 1000), 0]].unit()
        self.ridges = torch.stack([each / (sample @ each).abs().mean().clamp(min=1e-12) for each in ridges])
        return self

    def signals(self, histories: Rows, repeatable: bool, more: Tensor | None = None):
        n, device = len(histories), histories.device
        entries, ages = event_ages(histories, *self.clock.tolist())
        users = histories.users[entries]
        idle, tenure = extremes(users, ages, n)
        last, first = extremes(entries, ages, len(histories.items))
        before_last = last - idle[histories.users]
        habits = sums(entries, faded(ages, HABITS), len(histories.items))
        plain, lately, just = (histories.with_values(v).unit().columns(self.head) for v in faded(before_last, (torch.inf, 1, 0.1)).T)
        scores = torch.stack([plain @ self.ridges[0], plain @ self.ridges[1], plain @ self.ridges[2], lately @ self.ridges[1], lately @ self.ridges[2], just @ self.ridges[1], just @ self.ridges[2]])
        trend = self.counts[self.head, 2]
        pre = scores[0] + scores[3] + trend / trend.mean()
        pre[plain.users, plain.items] = -torch.inf
        lists = [self.head[top_k(pre, min(FROM_RIDGES, len(self.head)))[1]], self.counts[:, 1].topk(min(FROM_TREND, histories.n_items)).indices.expand(n, -1)]
        if repeatable:
            lists.append(top_k(histories.with_values(habits[:, 2] * (self.counts[histories.items, 3] + 1) ** 0.3).dense(), min(FROM_HISTORY, histories.n_items))[1])
        items = torch.cat(lists + ([] if more is None else [more]), 1).sort(1).values
        ok = self.counts[items, -1] > 0
        ok[:, 1:] &= items[:, 1:] != items[:, :-1]
        wanted = torch.arange(n, device=device)[:, None] * histories.n_items + items
        entry = torch.searchsorted(histories.keys, wanted)
        own = functional.pad(histories.keys, (0, 1), value=-1)[entry] == wanted
        place = torch.searchsorted(self.head, items).clamp_(max=len(self.head) - 1)
        affinity = (scores.gather(2, place.expand(len(scores), -1, -1)) * (self.head[place] == items)).asinh().permute(1, 2, 0)
        visits = Rows.from_pairs(users, (ages * 40).long(), n, 4001).sizes.float()
        sizes = histories.sizes.float()
        totals = sums(histories.users, habits, n)
        user = torch.stack([sizes.log1p(), visits.log1p(), (idle + 0.02).log(), (tenure + 0.05).log(), histories.row_sums(self.item_signals[histories.items, 0] - self.item_signals[self.head, 0].mean()) / (sizes + 1), ((totals[:, 3] + 1) / (sizes + 1)).log(), totals[:, 1].log1p()], 1)
        parts = [self.item_signals[items], affinity, user[:, None].expand(-1, items.shape[1], -1)]
        if repeatable:
            pair = torch.cat([habits.log1p(), (torch.stack([last, first, before_last], 1) + 0.02).log(), torch.stack([torch.ones_like(last), (habits[:, 3] / visits[histories.users]).clamp(max=2)], 1)], 1)
            parts.append(functional.pad(pair, (0, 0, 0, 1))[entry] * own[..., None])
        else:
            ok &= ~own
        return items, ok, torch.cat(parts, 2)
