"""StageCF's forward processes: how a user's interest `X_0 = K` in an item burns down to `X_t`."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Decay:
    """A scheme, as functions of the elapsed time `F = rate * t / (1 + gamma * G~ r_u)`."""

    survival: Callable[[Tensor], Tensor]  # F to p = E[X_t] / K
    draw: Callable[[Tensor, Tensor, Tensor], Tensor]  # (X_0, p, F) to X_t


def _binomial(x_0: Tensor, survival: Tensor, elapsed: Tensor) -> Tensor:
    return torch.binomial(x_0, survival)


def _gaussian_parts(elapsed: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """DDPM's mean and deviation under its linear schedule, which ends at F = 4, and the standardised 0 and 1."""
    progress = (elapsed / 4).clamp(min=1e-7)
    log_signal = -0.1 * progress - 9.95 * progress.square()
    mean, deviation = (log_signal / 2).exp(), log_signal.expm1().neg().sqrt()
    return mean, deviation, -mean / deviation, (1 - mean) / deviation


def _gaussian_survival(elapsed: Tensor) -> Tensor:
    """The mean of the normal distribution cut to [0, 1]."""
    mean, deviation, low, high = _gaussian_parts(elapsed)
    heights = ((-low.square() / 2).exp() - (-high.square() / 2).exp()) / math.sqrt(2 * math.pi)
    return mean + deviation * heights / (torch.special.ndtr(high) - torch.special.ndtr(low))


def _gaussian_draw(x_0: Tensor, survival: Tensor, elapsed: Tensor) -> Tensor:
    mean, deviation, low, high = _gaussian_parts(elapsed)
    quantile = torch.special.ndtr(low).lerp(torch.special.ndtr(high), torch.rand_like(mean))
    return x_0 * (mean + deviation * torch.special.ndtri(quantile)).clamp(0, 1)


def _exponential(elapsed: Tensor) -> Tensor:
    return elapsed.neg().exp_()


DECAYS = {
    "binomial": Decay(_exponential, _binomial),
    "exponential": Decay(_exponential, lambda x_0, survival, elapsed: x_0 * survival),
    "power": Decay(lambda elapsed: (1 + elapsed).pow(-2), _binomial),
    "linear": Decay(lambda elapsed: (1 - elapsed / 4).relu(), _binomial),
    "gaussian": Decay(_gaussian_survival, _gaussian_draw),
}
