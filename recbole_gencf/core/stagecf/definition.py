"""StageCF as its paper gives it (Qin et al., 2026). docs/stagecf.md says which of the equations are rebuilt.

Histories `r` and states `X` are `[B, I]`, a row for each user. Times `t` are `[B, 1]`, in [0, T].
"""

import torch
from torch import Tensor
from torch.nn import functional

from recbole_gencf.core.generative import Generative, Report
from recbole_gencf.core.network import Network
from recbole_gencf.core.stagecf.decays import DECAYS
from recbole_gencf.core.stagecf.gains import GAINS
from recbole_gencf.core.stagecf.item_graph import ExactGraph, LowRankGraph
from recbole_gencf.core.stagecf.settings import StageSettings
from recbole_gencf.ops.randomness import RowRandom
from recbole_gencf.ops.rows import Rows

DECAY_PARTS = ("elapsed", "decay", "survival", "ceiling")


class BurnDown(Generative):
    """Interest in an item starts at `K` stages and burns down. The network learns how many stages were lost."""

    Settings = StageSettings
    network_class = Network
    training_parts = (*Generative.training_parts, *DECAY_PARTS, "path", "output", "loss_weight", "objective")
    scoring_parts = (*Generative.scoring_parts, *DECAY_PARTS, "output", "step_rate")
    settings: StageSettings

    def __init__(self, n_items: int, settings: StageSettings) -> None:
        super().__init__(n_items, settings)
        # graph(r) is the affinity `G~ r`: how strongly each item is tied to the user's history.
        self.graph = LowRankGraph(n_items, settings.graph_rank) if settings.graph_rank else ExactGraph(n_items)

    def prepare(self, train: Rows) -> None:
        self.graph.prepare(train)
        super().prepare(train)

    def elapsed(self, t: Tensor, affinity: Tensor | float) -> Tensor:
        """`F_u(t) = t / (1 + gamma G~ r)`: items related to the user's history decay more slowly."""
        return self.settings.decay_rate * t / (1 + self.settings.gamma * affinity)

    def decay(self, elapsed: Tensor) -> Tensor:
        """The share of the stages that is left, on average, after `F`. In the paper it is `exp(-F)`."""
        return DECAYS[self.settings.decay].survival(elapsed)

    def survival(self, t: Tensor, affinity: Tensor | float) -> Tensor:
        """`p_t = E[X_t] / K`, for an item that the user has."""
        return self.decay(self.elapsed(t, affinity))

    def path(self, r: Tensor, t: Tensor, affinity: Tensor) -> Tensor:
        """The burn-down: `X_t ~ Binomial(X_0, p_t)`, from `X_0 = K r`."""
        elapsed = self.elapsed(t, affinity)
        return DECAYS[self.settings.decay].draw(self.settings.n_stages * r, self.decay(elapsed), elapsed)

    def output(self, x_t: Tensor, t: Tensor) -> Tensor:
        """The network's logits `z`. Its estimate of `X_0 - X_t` is `q = ceiling(t) sigmoid(z)`."""
        return self.network(x_t, t[:, 0] / self.settings.diffusion_time)

    def ceiling(self, t: Tensor) -> Tensor:
        """The largest `E[X_0 - X_t]`: that of an item which the user surely has, and which decays at full speed."""
        return self.settings.n_stages * (1 - self.survival(t, 0.0))

    def loss_weight(self, t: Tensor, affinity: Tensor) -> Tensor:
        """The importance weight: `p_t`, or `(p_{t-dt} - p_t) / dt` in the finite-time form."""
        if not self.settings.importance_weight:
            return torch.ones_like(affinity)
        if self.settings.objective == "instantaneous":
            return self.survival(t, affinity)
        dt = self.settings.step_length
        return (self.survival(t - dt, affinity) - self.survival(t, affinity)).relu() / dt

    def objective(self, z: Tensor, r: Tensor, x_t: Tensor, t: Tensor, affinity: Tensor) -> Tensor:
        """Equation 36: `sum_i w (q - (X_0 - X_t) log q)`, divided by `K`, as a mean over users."""
        stages = self.settings.n_stages
        log_q = self.ceiling(t).log() + functional.logsigmoid(z.float())
        return (self.loss_weight(t, affinity) * (log_q.exp() - (stages * r - x_t) * log_q)).sum(1).mean() / stages

    def dense_loss(self, r: Tensor) -> Tensor:
        """Algorithm 1."""
        t = torch.randint(1, self.settings.n_steps + 1, (len(r), 1), device=r.device) * self.settings.step_length
        affinity = self.graph(r)
        x_t = self.path(r, t, affinity)
        return self.objective(self.output(x_t, t), r, x_t, t, affinity)

    def step_rate(self, t: Tensor, earlier: Tensor, affinity: Tensor) -> Tensor:
        """`r_t`: the probability that a stage lost by `t` was still there at the `earlier` time."""
        p_t = self.survival(t, affinity)
        return ((self.survival(earlier, affinity) - p_t) / (1 - p_t).clamp(min=1e-12)).clamp(0, 1)

    def sampler(self, r: Tensor, report: Report) -> Tensor:
        """Algorithm 2: the burn-up from `X = K r` at `T'`."""
        stages, gain = self.settings.n_stages, GAINS[self.settings.chosen_sampler]
        x, affinity, random = stages * r, self.graph(r), RowRandom(r, self.settings.seed)
        for start, end in self.settings.sampling_times:
            report(start, x)
            t, earlier = r.new_full((len(r), 1), start), r.new_full((len(r), 1), end)
            probability = self.output(x, t).sigmoid()
            x = x + gain(self.ceiling(t) * probability, stages - x, self.step_rate(t, earlier, affinity), random)
        report(end, x)
        # Whole counts tie. The last estimate orders equal ones, and is too small to pass a higher count.
        return x if self.settings.chosen_sampler == "mean" else x + probability / 2
