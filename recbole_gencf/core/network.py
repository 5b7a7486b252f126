"""The MLP that every model shares, cut at its two wide layers so that neither needs a dense matrix."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from recbole_gencf.core.graph import leading_eigenvectors, normalised
from recbole_gencf.ops.rows import Rows
from recbole_gencf.ops.tensors import dropout, linear, tanh_
from recbole_gencf.settings.rules import Settings, checked, choice, number, rate, several, whole

Matrix = TypeVar("Matrix", Rows, Tensor)


@dataclass(frozen=True)
class NetworkSettings(Settings):
    dims_mlp: tuple[int, ...] = checked(several(whole(1)))
    time_embedding_size: int = checked(whole(2))
    dropout: float = checked(rate)
    input_dropout: float = checked(rate)
    weight_init: str = checked(choice(["xavier", "spectral"]))
    average_epochs: float = checked(number(0))


class Network(nn.Module):
    """`f(x, t) = hidden(corrupt(x) @ item_in, t) @ item_out.T`, with tanh between the layers."""

    def __init__(self, n_items: int, settings: NetworkSettings) -> None:
        super().__init__()
        self.settings = settings
        dims, time_size = settings.dims_mlp, settings.time_embedding_size
        self.item_in = nn.Parameter(torch.empty(n_items, dims[0]))
        self.clock = nn.Linear(time_size, time_size)
        self.time_in = nn.Linear(time_size, dims[0])
        self.layers = nn.ModuleList(nn.Linear(before, after) for before, after in pairwise(dims))
        self.item_out = nn.Parameter(torch.empty(n_items, dims[-1] + 1))  # the last column is the bias
        self._derived: dict[str | float, tuple[tuple[int, ...], Tensor]] = {}

    @torch.no_grad()
    def initialise(self) -> None:
        """Xavier-normal weights and zero hidden biases. Items and time count as one first layer."""
        n_items, width = self.item_in.shape
        for weight in (self.item_in, self.time_in.weight):
            weight.normal_(std=math.sqrt(2 / (n_items + self.time_in.in_features + width)))
        for layer in (self.clock, *self.layers):
            nn.init.xavier_normal_(layer.get_parameter("weight"))
        for layer in (self.clock, self.time_in, *self.layers):
            layer.get_parameter("bias").zero_()
        nn.init.xavier_normal_(self.item_out[:, :-1])

    @torch.no_grad()
    def start_as_filter(self, train: Rows, normalize: bool, level: float) -> None:
        """Start as a low-pass filter of the item graph, whose output averages `level` on users' own items.

        Both item layers get the graph's leading eigenvectors, and the layers between them pass rows on unchanged.
        """
        width = self.item_in.shape[1]
        values, vectors = leading_eigenvectors(normalised(train), width, iterations=3)
        rotation = nn.init.orthogonal_(torch.empty(vectors.shape[1], width))  # spreads each over all hidden units
        places = (vectors * values * train.item_counts().clamp(min=1).rsqrt()[:, None]) @ rotation
        sample = train[torch.randperm(len(train))[:4096]]
        embedded = (unit_rows(sample) if normalize else sample) @ places
        scale = 0.2 / embedded.square().mean().sqrt().clamp(min=1e-12)  # where tanh is still nearly linear
        self.item_in.copy_(places * scale)
        for layer in self.layers:
            nn.init.eye_(layer.get_parameter("weight"))
        shared = min(self.settings.dims_mlp)
        places = places[:, :shared].contiguous()
        reached = sample.sampled_product((embedded[:, :shared] * scale).tanh(), places).mean()
        self.item_out[:, :shared] = places * (level / reached.clamp(min=1e-12))

    def corrupt(self, x: Matrix, normalize: bool) -> Matrix:
        """The first layer's input `[B, I]`: scaled to unit length if asked, then thinned by both dropouts."""
        lost = 1 - (1 - self.settings.input_dropout) * (1 - self.settings.dropout) if self.training else 0
        if isinstance(x, Tensor):
            return dropout(functional.normalize(x) if normalize else x, lost)
        rows = unit_rows(x) if normalize else x
        rows = rows.with_values(dropout(rows.weights, lost))
        return rows.where(rows.weights != 0) if lost else rows

    def hidden(self, embedded: Tensor, t: Tensor | float) -> Tensor:
        """The last hidden rows with a column of ones, `[B, d + 1]`, from `x @ item_in`.

        Training gives times `[B]`. Inference gives one number, whose share of the first layer is kept.
        """
        lost = self.settings.dropout if self.training else 0

        def from_time(times: Tensor) -> Tensor:
            return self.time_in(dropout(self.clock(sinusoids(times, self.clock.in_features)), lost))

        shift = (
            from_time(t) if isinstance(t, Tensor) else self.derived(t, lambda: from_time(embedded.new_full((1,), t)))
        )
        h = dropout(tanh_(embedded + shift), lost)
        for layer in self.layers:
            # FlowCF scores an ever different few users twice, and `linear` wants shapes that recur.
            h = dropout(tanh_(linear(h, *layer.parameters()) if len(h) >= 1024 else layer(h)), lost)
        return functional.pad(h.float(), (0, 1), value=1)

    def derived(self, name: str | float, compute: Callable[[], Tensor]) -> Tensor:
        """A function of the weights that inference needs, kept until the item weights change."""
        stamp = tuple(part for weight in (self.item_in, self.item_out) for part in (weight._version, weight.data_ptr()))
        if name not in self._derived or self._derived[name][0] != stamp:
            self._derived[name] = stamp, compute()
        return self._derived[name][1]

    def train(self, mode: bool = True) -> "Network":
        if mode:  # fused optimisers change weights without raising their version
            self._derived.clear()
        return super().train(mode)


def unit_rows(rows: Rows) -> Rows:
    lengths = rows.row_sums(rows.weights.square()).clamp_(min=1e-24).sqrt_()
    return rows.with_values(rows.weights / lengths.index_select(0, rows.users))


def sinusoids(t: Tensor, size: int) -> Tensor:
    """The sinusoidal embedding `[B, size]` of `2 pi t`, for `t` in [0, 1]."""
    half = size // 2
    angles = t[:, None] * torch.logspace(0, -4 * (half - 1) / half, half, device=t.device).mul_(2 * math.pi)
    return functional.pad(torch.cat([angles.cos(), angles.sin()], dim=1), (0, size % 2))
