"""The flows' loss and scores with no users x items matrix. Tests hold them equal to the definition."""

from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from recbole_gencf.core import network
from recbole_gencf.core.flowcf import definition, priors
from recbole_gencf.core.flowcf.definition import CFlowCF, Flow, FlowCF
from recbole_gencf.core.scorer import Scorer
from recbole_gencf.core.shortcuts import Shortcuts, register, replaced
from recbole_gencf.core.sparse_network import NetworkScorer, embed, hidden, in_chunks, time_shift
from recbole_gencf.ops.losses import squared_error
from recbole_gencf.ops.rows import Rows
from recbole_gencf.ops.tensors import product, sortable

DRAWING = ("prior", "path")


def loss(model: Flow, x_1: Rows) -> Tensor:
    """Algorithm 1."""
    t = torch.randint(model.settings.n_steps, (len(x_1),), device=x_1.device) / model.settings.n_steps

    def embed_dense(x_1: Tensor, t: Tensor) -> Tensor:
        return embed(model.network, model.path(model.prior(x_1), x_1, t[:, None]))

    if replaced(model, DRAWING):  # a user's part sees the whole batch, as it would in the definition
        embedded = embed_dense(x_1.dense(), t)
    elif model.settings.prior == "behavior":
        embedded = embed(model.network, sparse_path(model, x_1, t))
    else:
        embedded = in_chunks(embed_dense, x_1, t)
    return squared_error(hidden(model.network, embedded, time_shift(model.network, t)), model.network.item_out, x_1)


def sparse_path(model: Flow, x_1: Rows, t: Tensor) -> Rows:
    """`X_t` under the behaviour-guided prior. FlowCF's is a Bernoulli draw of CFlowCF's (Equation 15)."""
    mean = interpolate(x_1, *behavior_prior(model.frequency, len(x_1)), t)
    if isinstance(model, CFlowCF):
        return mean
    return mean.with_values(None).where(torch.rand_like(mean.weights) < mean.weights)


def behavior_prior(frequency: Tensor, n_users: int) -> tuple[Tensor, Tensor]:
    """The (users, items) at which `X_0 ~ Bernoulli(f)` is one (Equation 11). Some pairs repeat.

    A cell that is hit `Poisson(-log(1 - f))` times is hit at all with probability `f`.
    So each item draws its number of hits, and spreads them evenly over the users.
    """
    rates = frequency.clamp(max=1 - 2**-24).neg().log1p().neg()
    items = torch.repeat_interleave(torch.poisson(rates * n_users).long())
    return torch.randint(n_users, items.shape, device=items.device), items


def interpolate(target: Rows, users: Tensor, items: Tensor, t: Tensor) -> Rows:
    """`t X_1 + (1 - t) X_0` (Equation 12), for binary `X_1 = target` and `X_0` one at `(users, items)`."""
    # One sort merges both. The lowest bit of a key tells which of the two it came from.
    tagged = torch.cat([target.keys * 2 + 1, torch.add(items, users, alpha=target.n_items) * 2])
    tagged = sortable(tagged, 2 * len(target) * target.n_items).sort().values.unique_consecutive()
    keys, repeats = (tagged >> 1).unique_consecutive(return_counts=True)
    rows = Rows.from_keys(keys, len(target), target.n_items)
    in_target = (tagged.index_select(0, repeats.cumsum(0) - 1) & 1).float()
    in_prior = repeats - in_target
    return rows.with_values(in_prior.lerp_(in_target, t.index_select(0, rows.users)))


class CFlowScorer(NetworkScorer):
    """Algorithm 3. An Euler step is linear in `X_t`, so it is taken on `X_t @ item_in`."""

    @cached_property
    def out_and_in(self) -> Tensor:
        return self.item_out.T @ self.item_in

    def last_hidden(self, histories: Rows) -> Tensor:
        settings, embedded = self.model.settings, embed(self.network, histories)
        for steps_left in range(settings.s_steps, 1, -1):
            embedded.lerp_(self.hidden(embedded, 1 - steps_left / settings.n_steps) @ self.out_and_in, 1 / steps_left)
        return self.hidden(embedded, 1 - 1 / settings.n_steps)


def cflow_scorer(model: CFlowCF) -> Scorer:
    """Scaling the state to unit length is not linear."""
    return Scorer(model) if model.settings.normalize_input and model.settings.s_steps > 1 else CFlowScorer(model)


class FlowScorer(NetworkScorer):
    """Algorithm 2. `X_t` is the history, which always stays on, and the few items that steps have `added`.

    Most users gain none. So the last step is taken first, from the history, and again only for those who do.
    """

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.longest = self.item_out[:, :-1].norm(dim=1).max()

    def score(self, histories: Rows, out: Tensor) -> Tensor:
        settings, v = self.model.settings, self.item_out
        from_history = histories @ self.item_in
        added: Rows | None = None

        def hidden_at(steps_left: int, users: Tensor | None = None) -> Tensor:
            embedded = from_history if users is None else from_history[users]
            if added is not None:
                embedded = embedded + (added if users is None else added[users]) @ self.item_in
            if self.network.settings.normalize_input:
                sizes = histories.sizes if added is None else histories.sizes + added.sizes
                embedded = embedded * (sizes if users is None else sizes[users]).clamp(min=1).rsqrt()[:, None]
            return self.hidden(embedded, 1 - steps_left / settings.n_steps)

        last = hidden_at(1)
        scores = product(last, v, out)
        # By Equation 22, with n steps left, a 0 turns on if its prediction reaches n/2, and a 1 stays on from 1 - n/2.
        for steps_left in range(settings.s_steps, 1, -1):
            h = hidden_at(steps_left)
            if added is not None:
                added = added.where(added.sampled_product(h, v) >= 1 - steps_left / 2)
            if (found := self._reaching(h, steps_left / 2, last, scores)) is not None:
                found = found.where(~histories.contains(found.users, found.items))
                added = found if added is None else added.union(found)
        if added is not None and len(added.items):
            changed = added.sizes.nonzero()[:, 0]
            scores.index_copy_(0, changed, hidden_at(1, changed) @ v.T)
        return scores

    score_at = Scorer.score_at  # the steps look at every item

    def _reaching(self, h: Tensor, level: float, near: Tensor, known: Tensor) -> Rows | None:
        """The cells of `H V'` that reach `level`, if any may, given `known = near V'` for `near` close to `H`.

        By `h . v <= near . v + |h - near| |v|`, most users and items need no product.
        """
        floors = 0.999 * level - (h - near).norm(dim=1) * self.longest  # the margin covers rounding
        users = (known.amax(1) >= floors).nonzero()[:, 0]
        if not len(users):
            return None
        items = (known.index_select(0, users).sub_(floors[users, None]).amax(0) >= 0).nonzero()[:, 0]
        row, column = (h[users] @ self.item_out[items].T >= level).nonzero(as_tuple=True)
        return Rows.from_pairs(users[row], items[column], len(h), len(self.item_out))


for flow, scorer in ((FlowCF, FlowScorer), (CFlowCF, cflow_scorer)):
    register(Shortcuts(flow, loss, scorer, DRAWING, sources=(definition, priors, network), checksum="c91a1380"))
