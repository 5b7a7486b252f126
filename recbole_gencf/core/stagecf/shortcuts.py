"""StageCF's loss and scores with no users x items matrix where one can be spared. Tests hold them equal to it."""

from collections.abc import Callable

import torch
from torch import Tensor

from recbole_gencf.core import network
from recbole_gencf.core.scorer import Scorer
from recbole_gencf.core.shortcuts import Shortcuts, register
from recbole_gencf.core.sparse_network import NetworkScorer, embed, hidden, in_chunks, time_shift
from recbole_gencf.core.stagecf import decays, definition, gains, item_graph, schemes
from recbole_gencf.core.stagecf.item_graph import ExactGraph
from recbole_gencf.core.stagecf.schemes import StageCF
from recbole_gencf.ops.losses import count_loss, squared_error
from recbole_gencf.ops.randomness import RowRandom, binomial_quantile
from recbole_gencf.ops.rows import Rows
from recbole_gencf.ops.tensors import product


def affinities(model: StageCF, r: Rows) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
    """`G~ r` at the users' own entries, and a function of `columns [S]` that gives it `[B, S]` at the other cells."""
    graph = model.graph
    if isinstance(graph, ExactGraph):
        dense = graph(r.dense())
        return dense[r.users, r.items], lambda columns: dense.index_select(1, columns)
    profiles = r @ graph.factors
    own = (r.sampled_product(profiles, graph.factors) + graph.diagonal[r.items]).relu_()
    return own, lambda columns: (profiles @ graph.factors.index_select(0, columns).T).float().relu_()


def loss(model: StageCF, r: Rows) -> Tensor:
    """Algorithm 1. `X_t` is zero off the user's own items, and the sum over the other items may be sampled."""
    settings, scheme, v = model.settings, model.scheme, model.network.item_out
    if settings.noise == "gaussian":
        return in_chunks(lambda dense: model.dense_loss(dense).expand(len(dense)), r).mean()
    t = torch.randint(1, settings.n_steps + 1, (len(r),), device=r.device) * settings.step_length
    own_t, (own, elsewhere) = t[r.users], affinities(model, r)
    x_t = model.path(r.weights, own_t, own)  # the shipped paths work cell by cell
    embedded = embed(model.network, r.with_values(x_t))
    h = hidden(model.network, embedded, time_shift(model.network, t * scheme.timed / settings.diffusion_time))
    if scheme.objective is schemes.squared_error:
        return squared_error(h, v, r) * model.n_items

    # Dividing a sampled item's term by its probability of being drawn keeps the sum unbiased.
    others = (torch.rand_like(model.inclusion) < model.inclusion).nonzero().flatten()
    if scheme.objective is schemes.reconstruction:
        return count_loss(h, v, r, r.weights, others, lambda columns: (1 / model.inclusion[columns]).repeat(len(r), 1))
    ceiling, weight = model.ceiling(t), model.loss_weight(own_t, own)
    share, gain = ceiling / settings.n_stages, weight * (1 - x_t / settings.n_stages)

    def other_cost(columns: Tensor) -> Tensor:
        return model.loss_weight(t[:, None], elsewhere(columns)).mul_(share[:, None]).div_(model.inclusion[columns])

    constant = (gain * ceiling.log()[r.users]).sum() / len(r)
    return count_loss(h, v, r.with_values(weight * share[r.users]), gain, others, other_cost) - constant


class OnePassScorer(NetworkScorer):
    def last_hidden(self, histories: Rows) -> Tensor:
        settings = self.model.settings
        t = self.model.scheme.timed * settings.sampling_time / settings.diffusion_time
        return self.hidden(embed(self.network, histories), t)


class BridgeScorer(NetworkScorer):
    """Algorithm 2. Few cells have a trial to make, and the first layer is updated by their gains alone."""

    def score(self, histories: Rows, out: Tensor) -> Tensor:
        return self.model.in_tiles(self._burn_up, histories, out)

    score_at = Scorer.score_at  # the steps look at every item

    def _burn_up(self, r: Tensor) -> Tensor:
        model, settings = self.model, self.model.settings
        x, affinity, random = settings.n_stages * r, model.graph(r).view(-1), RowRandom(r, settings.seed)
        embedded, probability = Rows.from_dense(x) @ self.item_in, torch.empty_like(x)
        for start, end in settings.sampling_times:
            t, earlier = x.new_tensor(start), x.new_tensor(end)
            length = x.norm(dim=1, keepdim=True).clamp(min=1e-12)
            product(self.hidden(embedded / length, start / settings.diffusion_time), self.item_out, probability)
            ceiling = model.ceiling(t)
            cells = (probability.sigmoid_().view(-1) > 0.499 / ceiling).nonzero()[:, 0]
            room = settings.n_stages - x.view(-1).index_select(0, cells)
            trials = probability.view(-1).index_select(0, cells).mul_(ceiling).round_().clamp_(max=room)
            rate = model.step_rate(t, earlier, affinity.index_select(0, cells))
            gained = binomial_quantile(random.uniform_at(cells), trials, rate)
            lucky = gained.nonzero()[:, 0]
            embedded += Rows.from_keys(cells[lucky], len(x), model.n_items, gained[lucky]) @ self.item_in
            x.view(-1).index_add_(0, cells[lucky], gained[lucky])
        return x.add_(probability, alpha=0.5)


def scorer(model: StageCF) -> Scorer:
    if model.in_one_pass:
        return OnePassScorer(model)
    bridges = model.scheme.reverse is definition.BurnDown.sampler and model.settings.chosen_sampler == "bridge"
    return BridgeScorer(model) if bridges else Scorer(model)


SOURCES = definition, schemes, decays, gains, item_graph, network
register(Shortcuts(StageCF, loss, scorer, calls=(), sources=SOURCES, checksum="9f38df22"))
