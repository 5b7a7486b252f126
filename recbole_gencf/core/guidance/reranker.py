"""A very small network that reorders each user's likeliest items, from what the model's parts say of them."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from recbole_gencf.ops.tensors import tanh_

# On half the squares of the linear and the outer weights, against a likelihood in which each user counts about once.
PENALTY, OUTER_PENALTY = 20.0, 300.0


class Reranker(nn.Module):
    """A linear function of the features, plus one hidden layer of gated units, `tanh(inner x) * outer x`.

    The first `n_scores` features are scores, of any scale and sign, and the very first gives the order to improve on.
    The weights are buffers, out of the reach of the model's optimiser. They are zero until it is fitted.
    """

    scale: Tensor
    mean: Tensor
    deviation: Tensor
    linear: Tensor
    inner: Tensor
    outer: Tensor

    def __init__(self, n_scores: int, n_features: int, width: int = 16) -> None:
        super().__init__()
        shapes = {"scale": [n_scores], "inner": [width, n_features + 1], "outer": [width, n_features + 1]}
        for name, shape in (shapes | {key: [n_features] for key in ("mean", "deviation", "linear")}).items():
            self.register_buffer(name, torch.zeros(shape))

    @property
    def fitted(self) -> bool:
        return bool(self.linear.any())

    def _squashed(self, features: Tensor) -> Tensor:
        """Scores have long tails, and either sign. This is `asinh`, whose own kernel is slow."""
        n_scores = len(self.scale)
        scores = features[..., :n_scores] / self.scale
        sizes = scores.square().add_(1).sqrt_().add_(scores.abs()).log_()
        return torch.cat([sizes.copysign_(scores), features[..., n_scores:]], dim=-1)

    @staticmethod
    def _logits(x: Tensor, linear: Tensor, inner: Tensor, outer: Tensor) -> Tensor:
        gates, values = (functional.linear(x, each[:, :-1], each[:, -1]) for each in (inner, outer))
        return x @ linear + (tanh_(gates) * values).sum(-1)

    def forward(self, features: Tensor) -> Tensor:
        """Logits `[B, C]` for `features [B, C, n_features]`."""
        x = self._squashed(features).sub_(self.mean).div_(self.deviation)
        return self._logits(x, self.linear, self.inner, self.outer)

    def fit(self, features: Tensor, hits: Tensor, steps: int) -> None:
        """Maximise the softmax likelihood of the validation items. `hits [B, C]` is their weight, and 0 elsewhere.

        The linear part is solved first. Then all weights take `steps` steps; with none, the hidden layer stays off.
        """
        hits = hits / hits.sum(1).mean()
        self.scale.copy_(features[..., : len(self.scale)].abs().mean((0, 1)).clamp(min=1e-12) / 3)
        x = self._squashed(features)
        self.mean.copy_(x.mean((0, 1)))
        self.deviation.copy_(x.flatten(0, 1).std(0).clamp(min=1e-3))
        x = x.sub_(self.mean).div_(self.deviation)
        self.linear.copy_(_softmax_regression(x, hits))
        self.outer.zero_()
        if steps:
            self._descend(x, hits, steps)

    def _descend(self, x: Tensor, hits: Tensor, steps: int) -> None:
        generator = torch.Generator().manual_seed(0)
        self.inner.copy_(torch.randn(self.inner.shape, generator=generator) / x.shape[2] ** 0.5)
        weights = [nn.Parameter(each.clone()) for each in (self.linear, self.inner, self.outer)]
        optimizer = torch.optim.AdamW(weights, weight_decay=0.05, fused=True)
        penalties = _penalties(x)
        for step, users in enumerate(torch.randint(len(x), (steps, 128), generator=generator).to(x.device)):
            optimizer.param_groups[0]["lr"] = 0.02 * (1 - step / steps)
            optimizer.zero_grad()
            with torch.enable_grad():
                likelihood = (self._logits(x[users], *weights).log_softmax(1) * hits[users]).sum(1).mean()
                penalty = penalties @ weights[0].square() + OUTER_PENALTY * weights[2].square().sum()
                (penalty / (2 * len(x)) - likelihood).backward()
            optimizer.step()
        self.linear, self.inner, self.outer = (each.detach() for each in weights)


def _penalties(x: Tensor) -> Tensor:
    """The first weight is all but free, so that few hits leave the first feature's order."""
    penalties = x.new_full(x.shape[2:], PENALTY)
    penalties[0] /= 10
    return penalties


def _softmax_regression(x: Tensor, hits: Tensor) -> Tensor:
    """Newton's method."""
    counts, penalties = hits.sum(1, keepdim=True), _penalties(x)

    def loss(weights: Tensor) -> Tensor:
        return penalties @ weights.square() / 2 - ((x @ weights).log_softmax(1) * hits).sum()

    weights = x.new_zeros(x.shape[2])
    for _ in range(5):
        chances = (x @ weights).softmax(1)
        centred, expected = (x - chances[:, None] @ x).flatten(0, 1), (chances * counts).view(-1, 1)
        hessian = centred.T @ (centred * expected) + penalties.diag()
        step = torch.linalg.solve(hessian, hits.flatten() @ centred - penalties * weights)
        weights = min((weights + share * step for share in (1, 0.3, 0.05, 0)), key=lambda each: float(loss(each)))
    return weights
