"""What MaskCF takes from the data before its first step."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from recbole_gencf.core.graph import leading_eigenvectors, normalised
from recbole_gencf.ops.rows import Rows
from recbole_gencf.ops.tensors import linear

SPREAD = 0.1  # the root mean square of the first vectors. Cosines ignore it, but it sets the size of Adam's steps


def default_temperature(train: Rows) -> float:
    """More users and items can tell finer tastes apart, and so bear a sharper softmax."""
    size = min(int(train.sizes.count_nonzero()), train.n_items)
    return min(max(0.77 * max(size, 1) ** -0.2, 0.08), 0.25)


def default_width(n_items: int) -> int:
    """Past 192, twice the width takes over twice the time, and gains about 1%."""
    return min(32 * math.ceil(n_items**0.5 / 8), 192)


def spectral_start(train: Rows, width: int) -> Tensor:
    """`[I, width]`: the graph's leading eigenvectors, all of one weight. Rough ones start better than exact ones."""
    values, vectors = leading_eigenvectors(normalised(train), width, iterations=2)
    vectors *= values > 1e-6  # past the graph's rank, they are arbitrary
    rotation = nn.init.orthogonal_(torch.empty(width, vectors.shape[1]))  # spreads each over all coordinates
    start = functional.normalize(linear(vectors, rotation.to(vectors), recurs=False))
    return start.mul_(SPREAD * width**0.5).add_(torch.randn_like(start), alpha=SPREAD / 100)


def place_new_items(vectors: Tensor, bias: Tensor, train: Rows) -> None:
    """Move each item whose vector is zero to where its users' other items are, as an item with a short vector."""
    known = vectors.any(1)
    new = (~known).nonzero()[:, 0]
    if not len(new):
        return
    buyers = train.columns(new)
    users = buyers.sizes.nonzero()[:, 0]
    places = buyers[users].T @ functional.normalize(train[users] @ vectors)
    vectors[new] = functional.normalize(places) * SPREAD * vectors.shape[1] ** 0.5
    expected = train.item_counts().clamp(min=1).log() / 2
    bias[new] = expected[new] + (bias - expected)[known].mean()
