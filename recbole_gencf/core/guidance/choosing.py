"""Choosing the guide's settings on validation rows."""

from collections.abc import Callable, Sequence
from dataclasses import astuple, replace
from functools import cache, lru_cache

import numpy as np
import torch
from torch import Tensor

from recbole_gencf.core.graph import normalised
from recbole_gencf.core.guidance.guide import DENSE_ITEMS
from recbole_gencf.core.guidance.reranker import Reranker, Signals
from recbole_gencf.core.guidance.ridge import Ridge, clusters, gram_matrix, solve, surroundings
from recbole_gencf.ops.rows import Rows
from recbole_gencf.ops.tensors import top_k

DEFAULT_WEIGHT = 0.5
DEFAULT_RIDGE = Ridge(penalty=8, penalty_power=0.5, user_power=0.3, item_power=0.1)
_RIDGE_AXES = ([0.25, 0.5, 1, 2, 4, 8, 16, 32, 64, 128], [0, 0.5, 1], [0, 0.3, 0.6], [-0.1, 0, 0.1, 0.2, 0.3, 0.4])
DEPTH = 50
MIN_RERANKED_USERS = 1500  # with fewer, the reranker only learns noise


def quality(hits: Tensor, n_relevant: Tensor) -> Tensor:
    """Each user's NDCG@10 plus NDCG@50, from `hits [B, k]` in order of rank. The deeper cut steadies a choice."""
    discounts = 1 / torch.arange(2, hits.shape[1] + 2, device=hits.device).log2()
    gains, ideals = (hits * discounts).cumsum(1), discounts.cumsum(0)
    cuts = [min(cut, hits.shape[1]) for cut in (10, DEPTH)]
    return torch.stack([gains[:, cut - 1] / ideals[n_relevant.clamp(max=cut) - 1] for cut in cuts]).sum(0)


def quality_of(scores: Tensor, hits: Tensor, n_relevant: Tensor) -> Tensor:
    return quality(hits.gather(1, scores.argsort(1, descending=True)), n_relevant)


def coordinate_search(
    objective: Callable[..., float], axes: Sequence[Sequence[float]], start: Sequence[float]
) -> list[float]:
    """Walk uphill on a grid, along each axis in turn."""
    objective, best = cache(objective), list(start)
    for axis, values in enumerate(axes):
        for step in (1, -1):
            while 0 <= (index := values.index(best[axis]) + step) < len(values):
                neighbour = [*best[:axis], values[index], *best[axis + 1 :]]
                if objective(*best) >= objective(*neighbour):
                    break
                best = neighbour
    return best


def some_users(rows: Rows, limit: int) -> Tensor:
    """Up to `limit` of the users who have rows, always the same ones."""
    users = rows.sizes.nonzero()[:, 0]
    return users[torch.randperm(len(users), generator=torch.Generator().manual_seed(0))[:limit].to(users.device)]


def choose_ridge(train: Rows, valid: Rows, item_vectors: Tensor) -> Ridge:
    """On a large catalogue, the settings are tried on one block of items: that with the most validation rows."""
    counts, degrees = valid.item_counts(), train.item_counts().clamp(min=1)
    groups = clusters(item_vectors, DENSE_ITEMS if train.n_items <= DENSE_ITEMS else DENSE_ITEMS // 2)
    targets = max(groups, key=lambda group: int(counts[group].sum()))
    sources = surroundings(normalised(train), targets, min(train.n_items, 2 * len(targets)))
    valid = valid.columns(targets)
    users = some_users(valid, 4096)
    given, seen, valid = train[users].columns(sources), train[users].columns(targets), valid[users]
    gram = cache(lambda user_power: gram_matrix(train, user_power, sources))

    @lru_cache(4)
    def weights(ridge: Ridge) -> Tensor:
        return solve(gram(ridge.user_power), ridge).index_select(1, torch.searchsorted(sources, targets))

    def objective(*values: float) -> float:
        ridge = Ridge(*values)
        scale = degrees**ridge.item_power
        scores = given.with_values(scale[sources][given.items]) @ weights(replace(ridge, item_power=0))
        scores.div_(scale[targets])[seen.users, seen.items] = -torch.inf
        top = top_k(scores, min(DEPTH, len(targets)))[1]
        hits = valid.contains(torch.arange(len(top), device=top.device)[:, None], top)
        return float(quality(hits, valid.sizes).mean())

    return Ridge(*coordinate_search(objective, _RIDGE_AXES, astuple(DEFAULT_RIDGE)))


def choose_weight(network: Tensor, ridge: Tensor, hits: Tensor, n_relevant: Tensor) -> float:
    """The guide's share of the blend, from both parts' scores `[B, C]` for each user's likeliest items."""
    weights = np.linspace(0.05, 0.95, 19)
    qualities = [float(quality_of(network.lerp(ridge, weight), hits, n_relevant).mean()) for weight in weights[::2]]
    smooth = np.polynomial.Polynomial.fit(weights[::2], qualities, 3)  # single points are noisy on small data
    return round(float(weights[smooth(weights).argmax()]), 2)


def fit_reranker_if_it_helps(reranker: Reranker, signals: Signals, hits: Tensor, n_relevant: Tensor) -> None:
    """It must beat the blend by a standard error, on a third of the users that it was not fitted to."""
    reranker.outer.zero_()
    if hits.any(1).sum() < MIN_RERANKED_USERS:
        return
    features = signals.stacked()
    shares, third = hits / n_relevant[:, None], len(hits) // 3
    reranker.fit(features[third:], shares[third:])
    after, before = (
        quality_of(scores, hits[:third], n_relevant[:third])
        for scores in (reranker(features[:third]), signals.blend[:third])
    )
    reranker.outer.zero_()
    if (after - before).mean() > (after - before).std() / third**0.5:
        reranker.fit(features, shares)
