"""FlowCF and CFlowCF (Liu et al., KDD 2025). Equation and algorithm numbers are the paper's."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from recbole_gencf.core.network import NetworkSettings
from recbole_gencf.core.priors import DENSE_PRIORS, behavior_prior, interpolate
from recbole_gencf.core.recommender import Recommender, in_chunks
from recbole_gencf.errors import UserError
from recbole_gencf.ops.losses import squared_error
from recbole_gencf.ops.rows import Rows
from recbole_gencf.ops.tensors import product
from recbole_gencf.settings.rules import checked, choice, flag, whole


@dataclass(frozen=True)
class CFlowSettings(NetworkSettings):
    n_steps: int = checked(whole(1))
    s_steps: int = checked(whole(1))
    prior: str = checked(choice(["behavior", *DENSE_PRIORS]))

    def __post_init__(self) -> None:
        if self.s_steps > self.n_steps:
            raise UserError(f"s_steps ({self.s_steps}) cannot exceed n_steps ({self.n_steps}). Lower s_steps.")


@dataclass(frozen=True)
class FlowSettings(CFlowSettings):
    prior: str = checked(choice(["behavior", "uniform", "gaussian", "binary"]))
    normalize_input: bool = checked(flag)


class CFlowCF(Recommender):
    """The continuous flow of Appendix A."""

    Settings = CFlowSettings
    frequency: Tensor

    def __init__(self, n_items: int, settings: CFlowSettings) -> None:
        super().__init__(n_items, settings)
        self.register_buffer("frequency", torch.empty(n_items))

    @property
    def inference(self) -> str:
        return f"{self.settings.s_steps} of {self.settings.n_steps} flow steps"

    def prepare(self, train: Rows) -> None:
        self._start_network(train, getattr(self.settings, "normalize_input", False), level=0.05)
        self.frequency.copy_(train.item_counts() / len(train))  # Equation 9

    def loss(self, histories: Rows) -> Tensor:
        """Algorithm 1."""
        t = torch.randint(self.settings.n_steps, (len(histories),), device=histories.device) / self.settings.n_steps
        if self.settings.prior == "behavior":
            embedded = self.sparse_input(histories, t) @ self.network.item_in
        else:
            embedded = in_chunks(lambda x1, t: self.dense_input(x1, t) @ self.network.item_in, histories, t)
        return squared_error(self.network.hidden(embedded, t), self.network.item_out, histories)  # Equation 20

    def sparse_input(self, x1: Rows, t: Tensor) -> Rows:
        """`X_t` under the behaviour-guided prior, as the first layer sees it."""
        return self.network.corrupt(interpolate(x1, *behavior_prior(self.frequency, len(x1)), t), normalize=False)

    def dense_input(self, x1: Tensor, t: Tensor) -> Tensor:
        """`X_t` under a dense prior, as the first layer sees it."""
        x0 = DENSE_PRIORS[self.settings.prior](x1, self.frequency)
        return self.network.corrupt(x0.lerp(x1, t[:, None]), normalize=False)

    def score(self, histories: Rows, out: Tensor | None = None) -> Tensor:
        """Algorithm 3. An Euler step is linear in `X_t`, so it is taken on `X_t @ item_in`."""
        network = self.network
        embedded = histories @ network.item_in
        for steps_left in range(self.settings.s_steps, 1, -1):
            out_and_in = network.derived("out_and_in", lambda: network.item_out.T @ network.item_in)
            embedded.lerp_((self._hidden(embedded, steps_left) @ out_and_in).float(), 1 / steps_left)
        return product(self._hidden(embedded, 1), network.item_out, out)

    def _hidden(self, embedded: Tensor, steps_left: int) -> Tensor:
        return self.network.hidden(embedded, 1 - steps_left / self.settings.n_steps)


class FlowCF(CFlowCF):
    """The discrete flow: every state is binary."""

    Settings: ClassVar[type[FlowSettings]] = FlowSettings

    def sparse_input(self, x1: Rows, t: Tensor) -> Rows:
        """Equation 13. Taking `X_1` with probability `t`, else `X_0`, is a Bernoulli draw of their interpolation."""
        mean = interpolate(x1, *behavior_prior(self.frequency, len(x1)), t)
        x_t = mean.with_values(None).where(torch.rand_like(mean.weights) < mean.weights)
        return self.network.corrupt(x_t, self.settings.normalize_input)

    def dense_input(self, x1: Tensor, t: Tensor) -> Tensor:
        """As above. A real-valued prior becomes binary by a Bernoulli draw of its value, clipped to [0, 1]."""
        mean = DENSE_PRIORS[self.settings.prior](x1, self.frequency).clamp_(0, 1).lerp_(x1, t[:, None])
        return self.network.corrupt(torch.rand_like(mean).lt_(mean), self.settings.normalize_input)

    def score(self, histories: Rows, out: Tensor | None = None) -> Tensor:
        """Algorithm 2. `X_t` is the history, which always stays on, and the few items that steps have `added`.

        Most users gain none. So the last step is taken first, from the history, and again only for those who do.
        """
        network, v = self.network, self.network.item_out
        from_history = histories @ network.item_in
        added: Rows | None = None

        def hidden(steps_left: int, users: Tensor | slice = slice(None)) -> Tensor:
            embedded, sizes = from_history[users], histories.sizes[users]
            if added is not None:
                embedded, sizes = embedded + added[users] @ network.item_in, sizes + added.sizes[users]
            if self.settings.normalize_input:
                embedded = embedded * sizes.clamp(min=1).rsqrt()[:, None]
            return self._hidden(embedded, steps_left)

        last = hidden(1)
        scores = product(last, v, out)
        # By Equation 22, with n steps left, a 0 turns on if its prediction reaches n/2, and a 1 stays on from 1 - n/2.
        for steps_left in range(self.settings.s_steps, 1, -1):
            h = hidden(steps_left)
            if added is not None:
                added = added.where(added.sampled_product(h, v) >= 1 - steps_left / 2)
            if (found := self._reaching(h, steps_left / 2, last, scores)) is not None:
                found = found.where(~histories.contains(found.users, found.items))
                added = found if added is None else added.union(found)
        if added is not None and len(added.items):
            changed = added.sizes.nonzero()[:, 0]
            scores.index_copy_(0, changed, hidden(1, changed) @ v.T)
        return scores

    def _reaching(self, h: Tensor, level: float, near: Tensor, known: Tensor) -> Rows | None:
        """The cells of `H V'` that reach `level`, if any may, given `known = near V'` for `near` close to `H`.

        By `h . v <= near . v + |h - near| |v|`, most users and items need no product.
        """
        v = self.network.item_out
        longest = self.network.derived("longest", lambda: v[:, :-1].norm(dim=1).max())
        floors = 0.999 * level - (h - near).norm(dim=1) * longest  # the margin covers rounding
        users = (known.amax(1) >= floors).nonzero()[:, 0]
        if not len(users):
            return None
        items = (known.index_select(0, users).sub_(floors[users, None]).amax(0) >= 0).nonzero()[:, 0]
        row, column = (h[users] @ v[items].T >= level).nonzero(as_tuple=True)
        return Rows.from_pairs(users[row], items[column], len(h), self.n_items)
