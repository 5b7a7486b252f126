"""The MLP of FlowCF and StageCF."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from recbole_gencf.core.generative import GenerativeSettings
from recbole_gencf.settings.rules import checked, choice, rate, several, whole


@dataclass(frozen=True)
class NetworkSettings(GenerativeSettings):
    dims_mlp: tuple[int, ...] = checked(several(whole(1)))
    time_embedding_size: int = checked(whole(2))
    dropout: float = checked(rate)
    input_dropout: float = checked(rate)
    weight_init: str = checked(choice(["xavier", "spectral"]))


class Network(nn.Module):
    """The time's embedding is joined to the input, with dropout before every linear layer and tanh between them.

    The two wide layers are tables with a row for each item. `settings` are `NetworkSettings`, with `normalize_input`.
    """

    def __init__(self, n_items: int, settings: Any) -> None:
        super().__init__()
        self.settings = settings
        dims, time_size = settings.dims_mlp, settings.time_embedding_size
        self.item_in = nn.Parameter(torch.empty(n_items, dims[0]))
        self.time_embedding = nn.Linear(time_size, time_size)
        self.time_in = nn.Linear(time_size, dims[0])
        self.layers = nn.ModuleList(nn.Linear(before, after) for before, after in pairwise(dims))
        self.item_out = nn.Parameter(torch.empty(n_items, dims[-1] + 1))  # the last column is the bias

    def forward(self, x: Tensor, t: Tensor) -> Tensor:
        """`[B, I]`, from states `x [B, I]` and times `t [B]` in [0, 1]."""
        if self.settings.normalize_input:
            x = functional.normalize(x)
        x = functional.dropout(x, self.input_dropout)
        time = functional.dropout(self.time_embedding(sinusoids(t, self.settings.time_embedding_size)), self.dropout)
        h = torch.tanh(x @ self.item_in + self.time_in(time))
        for layer in self.layers:
            h = torch.tanh(layer(functional.dropout(h, self.dropout)))
        return functional.linear(functional.dropout(h, self.dropout), self.item_out[:, :-1], self.item_out[:, -1])

    @property
    def dropout(self) -> float:
        return self.settings.dropout if self.training else 0

    @property
    def input_dropout(self) -> float:
        """The input meets both dropouts."""
        return 1 - (1 - self.settings.input_dropout) * (1 - self.settings.dropout) if self.training else 0

    @property
    def item_vectors(self) -> Tensor:
        return self.item_out[:, :-1]


def sinusoids(t: Tensor, size: int) -> Tensor:
    """The sinusoidal embedding `[B, size]` of `2 pi t`, for `t [B]` in [0, 1]."""
    half = size // 2
    angles = t[:, None] * torch.logspace(0, -4 * (half - 1) / half, half, device=t.device).mul_(2 * math.pi)
    return functional.pad(torch.cat([angles.cos(), angles.sin()], dim=1), (0, size % 2))
