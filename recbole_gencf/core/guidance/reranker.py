"""A very small network that reorders each user's likeliest items, from what the model's parts say of them."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional


class Signals(NamedTuple):
    """What is known of each user's candidates, all `[B, C]`. The scores come first."""

    blend: Tensor
    network: Tensor
    ridge: Tensor
    coarse_filter: Tensor  # the graph's low-pass filter, at three ranks
    medium_filter: Tensor
    fine_filter: Tensor
    log_popularity: Tensor
    log_history_length: Tensor

    def stacked(self) -> Tensor:
        return torch.stack(list(self), dim=2)


N_SCORES, N_FEATURES = Signals._fields.index("log_popularity"), len(Signals._fields)


class Reranker(nn.Module):
    """Its weights are buffers, out of the reach of the model's optimiser. They are zero until it is fitted.

    The first `n_scores` features are scores, of any scale and sign. It learns a correction to the order of the first.
    """

    scale: Tensor
    mean: Tensor
    deviation: Tensor
    inner: Tensor
    outer: Tensor

    def __init__(self, n_scores: int = N_SCORES, n_features: int = N_FEATURES, width: int = 16) -> None:
        super().__init__()
        shapes = {"scale": [n_scores], "mean": [n_features], "deviation": [n_features]}
        for name, shape in (shapes | {"inner": [width, n_features + 1], "outer": [width + 1]}).items():
            self.register_buffer(name, torch.zeros(shape))

    @property
    def fitted(self) -> bool:
        return bool(self.outer.any())

    def _squashed(self, features: Tensor) -> Tensor:
        """Scores have long tails, and either sign."""
        n_scores = len(self.scale)
        return torch.cat([(features[..., :n_scores] / self.scale).asinh(), features[..., n_scores:]], dim=-1)

    @staticmethod
    def _logits(x: Tensor, inner: Tensor, outer: Tensor) -> Tensor:
        """The blend's own order, and a correction."""
        return outer[-1] * x[..., 0] + functional.linear(x, inner[:, :-1], inner[:, -1]).tanh() @ outer[:-1]

    def forward(self, features: Tensor) -> Tensor:
        """Logits `[B, C]` for `features [B, C, n_features]`."""
        return self._logits((self._squashed(features) - self.mean) / self.deviation, self.inner, self.outer)

    def fit(self, features: Tensor, hits: Tensor, steps: int = 400) -> None:
        """Maximise the softmax likelihood of the validation items. `hits [B, C]` is their weight, and 0 elsewhere."""
        self.scale.copy_(features[..., : len(self.scale)].abs().mean((0, 1)).clamp(min=1e-12) / 3)
        x = self._squashed(features)
        self.mean.copy_(x.mean((0, 1)))
        self.deviation.copy_(x.std((0, 1)).clamp(min=1e-3))
        x, hits = ((x - self.mean) / self.deviation)[hits.any(1)], hits[hits.any(1)]
        generator = torch.Generator().manual_seed(0)
        inner = nn.Parameter(0.2 * torch.randn(self.inner.shape, generator=generator).to(x.device))
        outer = nn.Parameter(functional.pad(torch.zeros_like(self.outer[1:]), (0, 1), value=1))
        optimizer = torch.optim.AdamW([inner, outer], weight_decay=0.05)
        for step, users in enumerate(torch.randint(len(x), (steps, 256), generator=generator).to(x.device)):
            optimizer.param_groups[0]["lr"] = 0.03 * (1 - step / steps)
            optimizer.zero_grad()
            with torch.enable_grad():
                (self._logits(x[users], inner, outer).log_softmax(1) * hits[users]).sum(1).mean().neg().backward()
            optimizer.step()
        self.inner.copy_(inner.detach())
        self.outer.copy_(outer.detach())
