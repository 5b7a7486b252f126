"""What is known of the items at one moment: their trends, and which of them go together lately."""

import torch
from torch import Tensor

from recbole_gencf.core.buffers import Resizable
from recbole_gencf.core.timing.clock import event_ages, extremes, faded, now_and_period, sums
from recbole_gencf.core.timing.ridge import recent_ridges
from recbole_gencf.ops.rows import Rows

# Half-lives, in periods. The others are compared with the first.
TRENDS = (1, 0.02, 0.1, 0.3, 3, torch.inf)
RIDGE_TARGETS = (0.2, 1)
HEAD = 2048  # the ridges cover this many of the items that sell most


class Moment(Resizable):
    """It is fitted to the events up to a time and to nothing else, so it cannot know of a later one."""

    clock: Tensor  # the time of the last event, and the length of a period
    counts: Tensor  # [I, len(TRENDS)]
    item_signals: Tensor  # [I, n]
    head: Tensor  # ascending
    ridges: Tensor  # [3, head, head]: to the latest events, to the recent ones, and to all

    def __init__(self) -> None:
        super().__init__("clock", "counts", "item_signals", "head", "ridges")

    def count(self, half_life: float) -> Tensor:
        """Each item's faded count of events, `[I]`."""
        return self.counts[:, TRENDS.index(half_life)]

    @property
    def trend(self) -> Tensor:
        """The count that stands for what sells now. Its half-life is about a hundredth of the events."""
        return self.count(0.1)

    def fit(self, past: Rows) -> "Moment":
        assert past.times is not None
        self.clock = past.times.values.new_tensor(now_and_period(past.times.values))
        entries, ages = event_ages(past, *self.clock.tolist())
        self._fit_trends(past, entries, ages)
        self._fit_ridges(past, extremes(entries, ages, len(past.items))[0])
        return self

    def _fit_trends(self, past: Rows, entries: Tensor, ages: Tensor) -> None:
        items, again = past.items[entries], (entries.bincount() > 1).float()
        self.counts = sums(items, faded(ages, TRENDS), past.n_items)
        shares = ((self.counts + 0.3) / self.counts.sum(0)).log()  # as shares, busy and quiet weeks are alike
        shares[:, 1:] -= shares[:, :1]
        bought_again = (sums(past.items, again, past.n_items) + 5 * again.mean() + 1e-3) / (past.item_counts() + 5)
        unsold_for = extremes(items, ages, past.n_items)[0] + 0.02
        self.item_signals = torch.column_stack([shares, bought_again.log(), unsold_for.log()])

    def _fit_ridges(self, past: Rows, ages: Tensor) -> None:
        """`ages [entries]` are those of each pair's last event."""
        self.head = self.count(1).topk(min(HEAD, int(self.count(1).count_nonzero()))).indices.sort().values
        rows = past.with_values(ages).columns(self.head)
        ridges = recent_ridges(rows, faded(rows.weights, RIDGE_TARGETS), extremes(past.users, ages, len(past))[0])
        # Their scores are to have one scale at every moment.
        users = rows.sizes.nonzero()[:, 0]
        sample = rows.with_values(None)[users[:: 1 + len(users) // 1000]].unit()
        self.ridges = torch.stack([each / (sample @ each).abs().mean().clamp(min=1e-6) for each in ridges])
