"""What one step of the burn-up adds to `X`.

Each takes the estimate `q` of `X_0 - X_t`, the room `K - X` and the step's rate `r_t`, all `[B, I]`.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from recbole_gencf.ops.randomness import RowRandom


def bridge(q: Tensor, room: Tensor, rate: Tensor, random: RowRandom) -> Tensor:
    """The binomial bridge (Equation 28): `Binomial(clip(round q, 0, K - X), r_t)`."""
    return random.binomial(torch.minimum(q.round(), room), rate)


def poisson(q: Tensor, room: Tensor, rate: Tensor, random: RowRandom) -> Tensor:
    """`Poisson(q r_t)`, capped at `K - X`."""
    return torch.minimum(random.poisson(q * rate), room)


def mean(q: Tensor, room: Tensor, rate: Tensor, random: RowRandom) -> Tensor:
    """The bridge's expected gain, with no rounding and no draw."""
    return torch.minimum(q, room) * rate


GAINS: dict[str, Callable[[Tensor, Tensor, Tensor, RowRandom], Tensor]] = {
    "bridge": bridge,
    "poisson": poisson,
    "mean": mean,
}
