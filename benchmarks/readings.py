"""Other readings of the parts of StageCF that its paper leaves open. readings.yaml compares them."""

from dataclasses import dataclass

import torch
from torch import Tensor

from recbole_gencf.core.stagecf import StageCF
from recbole_gencf.core.stagecf.settings import StageSettings


class InputOverStages(StageCF):
    """The network reads `X_t / K`, and not `X_t` at unit length."""

    @dataclass(frozen=True)
    class Settings(StageSettings):
        normalize_input = False

    def output(self, x_t: Tensor, t: Tensor) -> Tensor:
        return super().output(x_t / self.settings.n_stages, t)


class OutputUpToStages(StageCF):
    """`q = K sigmoid(z)` at every time, so the network must learn how the lost stages grow with `t`."""

    def ceiling(self, t: Tensor) -> Tensor:
        return torch.full_like(t, self.settings.n_stages)


class GraphScaledByUser(StageCF):
    """Each user's largest affinity is 1, so `gamma` means the same for short and long histories."""

    def elapsed(self, t: Tensor, affinity: Tensor | float) -> Tensor:
        if isinstance(affinity, Tensor):
            affinity = affinity / affinity.amax(-1, keepdim=True).clamp(min=1e-12)
        return super().elapsed(t, affinity)
