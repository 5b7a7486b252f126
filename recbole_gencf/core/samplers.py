"""One step of StageCF's burn-up: the gain in `X`, from the estimate `q` of `X_0 - X_t` and the step's rate `r_t`.

Each takes `(q, limits, generator)`. `q` is `[B, I]`, and `limits(cells)` gives `K - X` and `r_t` at some of its cells.
"""

from collections.abc import Callable

import torch
from torch import Generator, Tensor

from recbole_gencf.ops.rows import Rows

Limits = Callable[[Tensor | slice], tuple[Tensor, Tensor]]  # cells count along the flattened matrix


def bridge(q: Tensor, limits: Limits, generator: Generator) -> Rows:
    """`Binomial(clip(round q, 0, K - X), r_t)`, drawn only where there is a trial to make.

    The wait for a first success is geometric, and cheap to draw. Only cells that have one need a binomial for the rest.
    """
    cells = (q.view(-1) > 0.5).nonzero()[:, 0]
    room, rates = limits(cells)
    trials = q.view(-1).index_select(0, cells).round_().clamp_(max=room)
    uniform = torch.rand(cells.shape, generator=generator, device=q.device)
    left = trials.sub_(uniform.neg_().log1p_().div_(rates.neg().log1p_()).floor_().add_(1))
    lucky = (left >= 0).nonzero()[:, 0]
    gains = torch.binomial(left[lucky], rates[lucky], generator=generator).add_(1)
    return Rows.from_keys(cells[lucky], len(q), q.shape[1], gains)


def poisson(q: Tensor, limits: Limits, generator: Generator) -> Rows:
    """`Poisson(q r_t)`, capped at `K - X`."""
    room, rate = (each.view_as(q) for each in limits(slice(None)))
    return Rows.from_dense(torch.poisson(q * rate, generator=generator).clamp_(max=room))


def mean(q: Tensor, limits: Limits, generator: Generator) -> Tensor:
    """The bridge's expected gain, with no rounding and no draw."""
    room, rate = (each.view_as(q) for each in limits(slice(None)))
    return q.clamp(max=room).mul_(rate)


SAMPLERS: dict[str, Callable[[Tensor, Limits, Generator], Rows | Tensor]] = {
    "bridge": bridge,
    "poisson": poisson,
    "mean": mean,
}
