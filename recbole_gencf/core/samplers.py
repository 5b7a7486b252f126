"""One step of StageCF's burn-up: the gain in `X`, from the estimate `q` of `X_0 - X_t` and the step's rate `r_t`.

Each takes `(q, room, rate, generator)`, with `room = K - X`. All three tensors are `[B, I]`.
"""

from collections.abc import Callable

import torch
from torch import Generator, Tensor

from recbole_gencf.core.rows import Rows


def bridge(q: Tensor, room: Tensor, rate: Tensor, generator: Generator) -> Rows:
    """`Binomial(clip(round q, 0, K - X), r_t)`, drawn only where there is a trial to make."""
    trials = Rows.from_dense(q.round().clamp_(max=room))
    return trials.with_values(torch.binomial(trials.weights, rate[trials.users, trials.items], generator=generator))


def poisson(q: Tensor, room: Tensor, rate: Tensor, generator: Generator) -> Rows:
    """`Poisson(q r_t)`, capped at `K - X`."""
    return Rows.from_dense(torch.poisson(q * rate, generator=generator).clamp_(max=room))


def mean(q: Tensor, room: Tensor, rate: Tensor, generator: Generator) -> Tensor:
    """The bridge's expected gain, with no rounding and no draw."""
    return q.clamp(max=room).mul_(rate)


SAMPLERS: dict[str, Callable[[Tensor, Tensor, Tensor, Generator], Rows | Tensor]] = {
    "bridge": bridge,
    "poisson": poisson,
    "mean": mean,
}
