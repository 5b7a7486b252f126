"""Ages of events, in periods: one set of half-lives then suits hours of clicks as well as years of sales."""

import math

import torch
from torch import Tensor

from recbole_gencf.ops.rows import Rows

MAX_AGE = 100  # in periods


def now_and_period(times: Tensor) -> tuple[float, float]:
    """The time of the last event, and how long a tenth of the events take at the pace of their later half.

    A few dates far from the rest, such as 1970 or 2099, move neither.
    """
    middle, late = times.median(), times.kthvalue(math.ceil(0.99 * len(times))).values
    now = times[times <= late + (late - middle)].max()
    return float(now), float((now - middle) / 5) or float((now - times.min()) / 10) or 1.0


def faded(ages: Tensor, half_lives: tuple[float, ...]) -> Tensor:
    """What events of these `ages [n]` still count at each half-life: `[n, len(half_lives)]`."""
    return (ages[:, None] / -ages.new_tensor(half_lives)).clamp_(min=-60).exp2_()  # smaller floats are slow


def sums(groups: Tensor, values: Tensor, n_groups: int) -> Tensor:
    return values.new_zeros(n_groups, *values.shape[1:]).index_add_(0, groups, values)


def extremes(groups: Tensor, values: Tensor, n_groups: int) -> tuple[Tensor, Tensor]:
    """Each group's least and greatest value, or 0 if it has none."""
    least, greatest = (
        values.new_zeros(n_groups).scatter_reduce_(0, groups, values, kind, include_self=False)
        for kind in ("amin", "amax")
    )
    return least, greatest


def event_ages(rows: Rows, now: float, length: float) -> tuple[Tensor, Tensor]:
    """The entry of each event, and its age in periods of this `length`. A row with later events has its own now."""
    if rows.times is None:
        return torch.arange(len(rows.items), device=rows.device), torch.zeros(len(rows.items), device=rows.device)
    entries, times = rows.times.entries, rows.times.values
    users = rows.users[entries]
    nows = times.new_full((len(rows),), now).scatter_reduce_(0, users, times.nan_to_num(posinf=now), "amax")
    return entries, ((nows[users] - times) / length).clamp_(0, MAX_AGE).float()
