"""FlowCF and CFlowCF as their paper gives them (Liu et al., KDD 2025). Equation and algorithm numbers are its own.

States are `[B, I]`, a row for each user. Times `t` are `[B, 1]`, in [0, 1).
"""

import torch
from torch import Tensor
from torch.nn import functional

from recbole_gencf.core.flowcf.priors import PRIORS
from recbole_gencf.core.flowcf.settings import FlowSettings
from recbole_gencf.core.generative import Generative, Report
from recbole_gencf.core.initialisation import initialise
from recbole_gencf.core.network import Network
from recbole_gencf.ops.rows import Rows


class Flow(Generative):
    """Flow matching from a prior `X_0` to the histories `X_1`. The two flows differ in `path` and `step`."""

    Settings = FlowSettings
    network_class = Network
    training_parts = (*Generative.training_parts, "prior", "path", "predict", "objective")
    scoring_parts = (*Generative.scoring_parts, "predict", "velocity", "step")
    frequency: Tensor

    def __init__(self, n_items: int, settings: FlowSettings) -> None:
        super().__init__(n_items, settings)
        self.register_buffer("frequency", torch.empty(n_items))

    def prepare(self, train: Rows) -> None:
        self.frequency.copy_(train.item_counts() / len(train))  # f, Equation 9
        super().prepare(train)

    def initialise(self, train: Rows) -> None:
        initialise(self.network, train, level=0.05)

    def prior(self, x_1: Tensor) -> Tensor:
        """Draw `X_0` (Section 3.2). Of `x_1` it takes only the shape."""
        return PRIORS[self.settings.prior](x_1, self.frequency)

    def path(self, x_0: Tensor, x_1: Tensor, t: Tensor) -> Tensor:
        """`X_t`, between `X_0` at `t = 0` and `X_1` at `t = 1`."""
        raise NotImplementedError

    def velocity(self, x_t: Tensor, t: Tensor) -> Tensor:
        """The predicted vector field `v_t` (Equation 18)."""
        return (self.predict(x_t, t) - x_t) / (1 - t)

    def objective(self, prediction: Tensor, x_1: Tensor, t: Tensor) -> Tensor:
        """Equation 20, as a mean over users and items."""
        return functional.mse_loss(prediction, x_1)

    def predict(self, x_t: Tensor, t: Tensor) -> Tensor:
        """The estimate `f(X_t, t)` of `X_1` (Equation 21)."""
        return self.network(x_t, t[:, 0])

    def dense_loss(self, x_1: Tensor) -> Tensor:
        """Algorithm 1."""
        n = self.settings.n_steps
        t = torch.randint(n, (len(x_1), 1), device=x_1.device) / n  # Equation 8
        x_0 = self.prior(x_1)
        x_t = self.path(x_0, x_1, t)
        return self.objective(self.predict(x_t, t), x_1, t)

    def step(self, x_t: Tensor, v_t: Tensor, x: Tensor) -> Tensor:
        """The state `1 / N` later, for users with the histories `x`."""
        raise NotImplementedError

    def sampler(self, x: Tensor, report: Report) -> Tensor:
        """Algorithms 2 and 3: the history stands at step `N - s_steps`, and the last prediction gives the scores."""
        n, x_t = self.settings.n_steps, x
        for i in range(n - self.settings.s_steps, n - 1):
            report(i / n, x_t)
            x_t = self.step(x_t, self.velocity(x_t, x.new_full((len(x), 1), i / n)), x)
        report((n - 1) / n, x_t)
        return self.predict(x_t, x.new_full((len(x), 1), (n - 1) / n))

    @property
    def inference(self) -> str:
        own = self.samples_at_random
        return "its own sampler" if own else f"{self.settings.s_steps} of {self.settings.n_steps} flow steps"


class FlowCF(Flow):
    """Flow matching from a behaviour-guided prior to users' histories, through binary states (Liu et al., 2025)."""

    def prior(self, x_1: Tensor) -> Tensor:
        """A real-valued prior becomes binary by a Bernoulli draw (Section 4.3). The clipping is ours."""
        x_0 = super().prior(x_1)
        return x_0 if self.settings.prior in ("behavior", "binary") else torch.bernoulli(x_0.clamp(0, 1))

    def path(self, x_0: Tensor, x_1: Tensor, t: Tensor) -> Tensor:
        """Equation 13: each cell comes from `X_1` with probability `t`."""
        m_t = torch.rand_like(x_1) < t
        return torch.where(m_t, x_1, x_0)

    def step(self, x_t: Tensor, v_t: Tensor, x: Tensor) -> Tensor:
        """Equation 22. Observed interactions stay on."""
        return torch.maximum((x_t + v_t / self.settings.n_steps >= 0.5).float(), x)


class CFlowCF(Flow):
    """FlowCF's continuous variant (Liu et al., 2025, Appendix A)."""

    def path(self, x_0: Tensor, x_1: Tensor, t: Tensor) -> Tensor:
        """Equation 12."""
        return t * x_1 + (1 - t) * x_0

    def step(self, x_t: Tensor, v_t: Tensor, x: Tensor) -> Tensor:
        """An Euler step."""
        return x_t + v_t / self.settings.n_steps
