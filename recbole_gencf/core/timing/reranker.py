"""A small network that turns a candidate's signals into the logit that the user takes it next."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from recbole_gencf.core.buffers import Resizable
from recbole_gencf.core.timing.windows import Examples

WIDTH, BATCH, LEARNING_RATE, WEIGHT_DECAY = 32, 64, 0.02, 0.05
DECAY = 0.8  # a window counts this much less than the next
STEPS = 36  # for each window, at most


def softmax_loss(logits: Tensor, usable: Tensor, hits: Tensor) -> Tensor:
    return -(logits.masked_fill(~usable, -1e4).log_softmax(1) * hits).sum() / hits.sum()


class TimeReranker(Resizable):
    """A linear function plus one hidden layer, of signals that are cut to the range that it learned on.

    The weights are buffers, out of the reach of the model's optimiser.
    """

    bounds: Tensor
    mean: Tensor
    deviation: Tensor
    linear: Tensor
    inner: Tensor
    outer: Tensor

    def __init__(self) -> None:
        super().__init__("bounds", "mean", "deviation", "linear", "inner", "outer")

    @property
    def fitted(self) -> bool:
        return self.linear.numel() > 0

    def forward(self, signals: Tensor) -> Tensor:
        """`[B, C]` for `signals [B, C, n]`."""
        return self._logits(signals, self.linear, self.inner, self.outer)

    def _logits(self, signals: Tensor, linear: Tensor, inner: Tensor, outer: Tensor) -> Tensor:
        x = signals.float().clamp(*self.bounds).sub_(self.mean).div_(self.deviation)
        return x @ linear + functional.linear(x, inner[:, :-1], inner[:, -1]).relu_() @ outer

    def fit(self, windows: list[Examples]) -> None:
        """Maximise the likelihood of the hits. `windows` has the latest first, and their sizes do not count.

        One that is fitted already goes on from its weights, at half the rate.
        """
        signals, usable, hits = map(torch.cat, zip(*windows, strict=True))
        some = slice(None, None, 1 + len(signals) // 2000)
        sample = signals[some][usable[some]].float()
        generator, rate = torch.Generator().manual_seed(0), LEARNING_RATE / 2 if self.fitted else LEARNING_RATE
        if not self.fitted:
            self._start(sample, generator)
        self.bounds = torch.stack(torch.cat([self.bounds, sample]).aminmax(dim=0))
        weights = [nn.Parameter(each.clone()) for each in (self.linear, self.inner, self.outer)]
        optimizer = torch.optim.AdamW(weights, weight_decay=WEIGHT_DECAY, fused=True)
        chances = torch.cat([torch.ones(len(each.hits)) / len(each.hits) * DECAY**n for n, each in enumerate(windows)])
        steps = min(max(4 * len(hits) // BATCH, 30), STEPS * len(windows))  # few examples are soon learned by heart
        batches = torch.multinomial(chances, steps * BATCH, True, generator=generator).view(steps, BATCH)
        for step, users in enumerate(batches.to(hits.device)):
            optimizer.param_groups[0]["lr"] = rate * (1 - step / steps)
            optimizer.zero_grad()
            with torch.enable_grad():
                softmax_loss(self._logits(signals[users], *weights), usable[users], hits[users]).backward()
            optimizer.step()
        self.linear, self.inner, self.outer = (each.detach() for each in weights)

    def _start(self, sample: Tensor, generator: torch.Generator) -> None:
        n_signals = sample.shape[1]
        self.bounds, self.mean, self.deviation = sample[:0], sample.mean(0), sample.std(0).clamp(min=0.05)
        self.inner = (torch.randn(WIDTH, n_signals + 1, generator=generator) / (3 * n_signals) ** 0.5).to(sample.device)
        self.linear, self.outer = sample.new_zeros(n_signals), sample.new_zeros(WIDTH)
