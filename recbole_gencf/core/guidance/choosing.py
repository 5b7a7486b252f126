"""Choosing the guide's settings on validation rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import astuple, replace
from functools import cache, lru_cache

import numpy as np
import torch
from torch import Tensor

from recbole_gencf.core.guidance.blend import CANDIDATES, Blend, batch_size
from recbole_gencf.core.guidance.guide import Filter, Guide, GuideScorer
from recbole_gencf.core.guidance.reranker import Reranker
from recbole_gencf.core.guidance.ridge import Ridge, gram_matrix, rescaled, solve
from recbole_gencf.core.scorer import best_unseen
from recbole_gencf.ops.rows import Rows
from recbole_gencf.ops.tensors import spans

DEFAULT_WEIGHT = 0.5
DEFAULT_RIDGE = Ridge(penalty=8, penalty_power=0.5, user_power=0.3, item_power=0.1)
_RIDGE_AXES = ([0.25, 0.5, 1, 2, 4, 8, 16, 32, 64, 128], [0, 0.5, 1], [0, 0.3, 0.6], [-0.1, 0, 0.1, 0.2, 0.3, 0.4])
DEFAULT_FILTER = Filter(low_pass=0.8, source_power=0.3, target_power=0.4)
_FILTER_AXES = ([0, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2], [-0.3, -0.1, 0.1, 0.3, 0.5], [0, 0.1, 0.2, 0.3, 0.4, 0.5])
DEPTH = 50
# How many validation users must have a hit among their candidates. With fewer, the reranker only learns noise.
USERS_TO_RERANK, USERS_FOR_HIDDEN_LAYER = 100, 500


def ideal_gain(n_relevant: Tensor, cut: int) -> Tensor:
    return (1 / torch.arange(2, cut + 2, device=n_relevant.device).log2()).cumsum(0)[n_relevant.clamp(max=cut) - 1]


def quality(hits: Tensor, n_relevant: Tensor) -> Tensor:
    """Each user's NDCG@10 plus NDCG@50, from `hits [B, k]` in order of rank. The deeper cut steadies a choice."""
    gains = hits / torch.arange(2, hits.shape[1] + 2, device=hits.device).log2()
    return torch.stack([gains[:, :cut].sum(1) / ideal_gain(n_relevant, cut) for cut in (10, DEPTH)]).sum(0)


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


def batches(histories: Rows) -> Iterator[Rows]:
    return (histories[users] for users in spans(len(histories), batch_size(histories.n_items)))


def hits_among(items: Tensor, valid: Rows) -> Tensor:
    return valid.contains(torch.arange(len(items), device=items.device)[:, None], items)


def _mean_quality(score: Callable[[Rows], Tensor], histories: Rows, valid: Rows) -> float:
    items = torch.cat([best_unseen(score(rows), rows, DEPTH)[1] for rows in batches(histories)])
    return float(quality(hits_among(items, valid), valid.sizes).mean())


def choose_ridge(train: Rows, valid: Rows, degrees: Tensor) -> Ridge:
    users, gram = some_users(valid, 4096), cache(lambda user_power: gram_matrix(train, user_power))
    solved = lru_cache(4)(lambda ridge: solve(gram(ridge.user_power), ridge))

    def objective(*values: float) -> float:
        weights = rescaled(solved(replace(Ridge(*values), item_power=0)), degrees, Ridge(*values))
        return _mean_quality(lambda rows: rows @ weights, train[users], valid[users])

    return Ridge(*coordinate_search(objective, _RIDGE_AXES, astuple(DEFAULT_RIDGE)))


def choose_filter(train: Rows, valid: Rows, guide: Guide) -> Filter:
    """It leaves `guide` at any of the settings tried."""
    users, scorer = some_users(valid, 2048), GuideScorer(guide)

    def objective(*values: float) -> float:
        guide.set_filter(Filter(*values))
        return _mean_quality(lambda rows: scorer(rows)[0], train[users], valid[users])

    return Filter(*coordinate_search(objective, _FILTER_AXES, astuple(DEFAULT_FILTER)))


def examples(blend: Blend, train: Rows, valid: Rows, limit: int, signals: bool) -> tuple[Tensor, Tensor, Tensor]:
    """For those of up to `limit` users who have a hit: their candidates' features, the hits, and their number of rows.

    The features are all the `signals`, or else the two parts' scores.
    """
    users, found = some_users(valid, limit), []
    for batch in spans(len(users), batch_size(train.n_items)):
        rows, answers = train[users[batch]], valid[users[batch]]
        parts = blend.parts(rows)
        scores = parts.network.lerp(parts.guide, blend.weight)
        items = best_unseen(scores, rows, CANDIDATES)[1]
        if signals:
            features = blend.signals(rows, items, scores.gather(1, items), parts)
        else:
            features = torch.stack([parts.network.gather(1, items), parts.guide.gather(1, items)], 2)
        hits = hits_among(items, answers)
        found.append([each[hits.any(1)] for each in (features, hits, answers.sizes)])
    features, hits, n_relevant = map(torch.cat, zip(*found, strict=True))
    return features, hits, n_relevant


def choose_weight(network: Tensor, guide: Tensor, hits: Tensor, n_relevant: Tensor) -> float:
    """The guide's share of the blend, from both parts' scores `[B, C]` for each user's likeliest items."""
    weights = np.linspace(0.05, 0.95, 19)
    qualities = [float(quality_of(network.lerp(guide, weight), hits, n_relevant).mean()) for weight in weights[::2]]
    smooth = np.polynomial.Polynomial.fit(weights[::2], qualities, 3)  # single points are noisy on small data
    return round(float(weights[smooth(weights).argmax()]), 2)


def fit_reranker(reranker: Reranker, features: Tensor, hits: Tensor, n_relevant: Tensor) -> None:
    """Each of the users has a hit, which counts as much as it does in NDCG@10."""
    if len(hits) >= USERS_TO_RERANK:
        steps = 300 if len(hits) >= USERS_FOR_HIDDEN_LAYER else 0
        reranker.fit(features, hits / ideal_gain(n_relevant, 10)[:, None], steps)
