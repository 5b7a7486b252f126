"""Examples to learn from: what was known at some past moment, and what users took in the time after it."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from recbole_gencf.core.timing.moment import Moment
from recbole_gencf.core.timing.signals import candidates
from recbole_gencf.ops.rows import Rows

# One window would teach its own accidents, such as a holiday rush. These are shares of all events.
WINDOWS, STEP, LENGTH = 8, 0.05, 0.1
USERS = 2000  # of a window


class Examples(NamedTuple):
    """Users with a hit among their candidates."""

    signals: Tensor  # [B, C, n]
    usable: Tensor  # [B, C]
    hits: Tensor  # [B, C]: the weight of each candidate that the user went on to take, and 0 for the others

    @classmethod
    def of(cls, items: Tensor, usable: Tensor, signals: Tensor, later: Rows) -> "Examples":
        hits = later.contains(torch.arange(len(later), device=later.device)[:, None], items) & usable
        kept = hits.any(1)
        # A user counts more if they take more, as in NDCG, but a wholesaler must not drown the rest.
        return cls(signals[kept], usable[kept], hits[kept] / later.sizes[kept, None].sqrt())


def past_examples(events: Rows, repeatable: bool, count: int = WINDOWS) -> Iterator[Examples]:
    """Those of the last `count` windows, the latest first. Only `hits` depend on the events after a window's start."""
    for start, end in windows(events.events()[2])[:count]:
        past, later = events.between(-torch.inf, start), events.between(start, end).untimed
        users = active_users(past, later, USERS)
        found = candidates(Moment().fit(past), past[users], repeatable)
        yield Examples.of(*found._replace(signals=found.signals.half()), later[users])


def windows(times: Tensor) -> list[tuple[float, float]]:
    """Each holds the events after its first time, up to its second."""
    times = times.sort().values

    def before_end(share: float) -> float:
        return float(times[round((1 - max(share, 0)) * (len(times) - 1))])

    ends = {before_end(n * STEP): before_end(n * STEP - LENGTH) for n in range(WINDOWS, 0, -1)}
    return [(start, end) for start, end in reversed(ends.items()) if start < end]


def active_users(past: Rows, later: Rows, limit: int) -> Tensor:
    """Up to `limit` of those with later rows, and a tenth as many who are new. They are always the same ones."""
    users = later.sizes.nonzero()[:, 0]
    users = users[torch.randperm(len(users), generator=torch.Generator().manual_seed(0)).to(users.device)]
    known = past.sizes[users] > 0
    return torch.cat([users[known][:limit], users[~known][: limit // 10]])
