"""What MaskCF takes from the data before its first step."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from recbole_gencf.core.graph import leading_eigenvectors, normalised
from recbole_gencf.ops.rows import Rows
from recbole_gencf.ops.tensors import CHUNK_CELLS, linear, product, spans

SPREAD = 0.1  # the root mean square of the first vectors. Cosines ignore it, but it sets the size of Adam's steps


def default_temperature(train: Rows) -> float:
    """More users and items can tell finer tastes apart, and so bear a sharper softmax."""
    size = min(int(train.sizes.count_nonzero()), train.n_items)
    return min(max(0.77 * max(size, 1) ** -0.2, 0.08), 0.25)


def spectral_start(train: Rows, width: int) -> Tensor:
    """`[I, width]`: the graph's leading eigenvectors, all of one weight. Rough ones start better than exact ones."""
    values, vectors = leading_eigenvectors(normalised(train), width, iterations=2)
    vectors *= values > 1e-6  # past the graph's rank, they are arbitrary
    rotation = nn.init.orthogonal_(torch.empty(width, vectors.shape[1]))  # spreads each over all coordinates
    start = functional.normalize(linear(vectors, rotation.to(vectors), recurs=False))
    return start.mul_(SPREAD * width**0.5).add_(torch.randn_like(start), alpha=SPREAD / 100)


def place_new_items(table: Any, train: Rows) -> None:
    """Move each item of an `ItemTable` whose vector is zero to where its users' other items are.

    That place is near many users, so the item's bias is then lowered until it is no likelier than its rows warrant.
    """
    vectors, bias = table.vectors.data, table.bias.data
    known = vectors.any(1)
    new = (~known).nonzero()[:, 0]
    if not len(new):
        return
    buyers = train.columns(new)
    users = buyers.sizes.nonzero()[:, 0]
    places = buyers[users].T @ functional.normalize(train[users] @ vectors)
    vectors[new] = functional.normalize(places) * SPREAD * vectors.shape[1] ** 0.5
    log_counts = train.item_counts().clamp(min=1).log()
    bias[new] = log_counts[new] / 2 + (bias - log_counts / 2)[known].mean()
    excess = _expected_counts(table, train).log() - log_counts
    bias[new] -= (excess[new] - excess[known].median()).clamp(min=0)


def _expected_counts(table: Any, train: Rows) -> Tensor:
    """`[I]`: how often a sample of the users would take each item, if each took as many again."""
    sample = train[torch.randperm(len(train), device=train.device)[:2048]]
    units = functional.normalize(table.vectors.data)
    counts = torch.full((train.n_items,), 1e-20, device=train.device)
    for users in spans(len(sample), CHUNK_CELLS // train.n_items):
        rows = sample[users]
        logits = product(functional.normalize(rows @ table.vectors.data), units) / table.temperature + table.bias.data
        logits[rows.users, rows.items] = -1e9
        counts += rows.sizes.float() @ logits.softmax(1)
    return counts
