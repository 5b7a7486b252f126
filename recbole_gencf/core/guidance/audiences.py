"""What the reranker knows of each item, whoever the user is."""

import torch
from torch import Tensor
from torch.nn import functional

from recbole_gencf.core.buffers import Resizable
from recbole_gencf.ops.rows import Rows
from recbole_gencf.ops.tensors import CHUNK_CELLS, block_cells, product, spans

SHARPNESS = 8  # two items whose vectors have the cosine `c` are as alike as `exp(SHARPNESS * c)`
TASTE_SCALE = 127
RIVALS = 2048  # how many items stand for the catalogue in `log_density`


def profiles(histories: Rows, item_vectors: Tensor) -> Tensor:
    """`[B, d]`: the direction of the sum of each user's item vectors."""
    return functional.normalize(histories @ item_vectors)


class Audiences(Resizable):
    """Each item's users, and its place among the base model's item vectors. It is empty until it is fitted."""

    tastes: Tensor  # [I, d]: the direction of its users' mean profile, times TASTE_SCALE, in bytes
    cohesion: Tensor  # [I]: the mean cosine between the item and those profiles
    activity: Tensor  # [I]: the mean log length of its users' histories
    log_density: Tensor  # [I]: how alike the other items are to it, on average
    prior: Tensor  # [I]: the base model's score for an empty history

    def __init__(self) -> None:
        super().__init__(*Audiences.__annotations__)

    def fit(self, train: Rows, item_vectors: Tensor, prior: Tensor) -> None:
        degrees, directions = train.item_counts().clamp(min=1), functional.normalize(item_vectors)
        sums = torch.zeros_like(directions)
        for users in spans(len(train), 8 * CHUNK_CELLS // directions.shape[1]):
            rows = train[users]
            sums += rows.T @ profiles(rows, item_vectors)
        self.tastes = functional.normalize(sums).mul_(TASTE_SCALE).round_().to(torch.int8)
        self.cohesion = (sums * directions).sum(1) / degrees
        lengths = train.sizes.float().log1p().index_select(0, train.users)
        self.activity = torch.zeros_like(prior).index_add_(0, train.items, lengths) / degrees
        self.log_density, self.prior = _log_density(directions, degrees.double().sqrt()), prior


def _log_density(directions: Tensor, weights: Tensor) -> Tensor:
    """The mean is over items at even steps along the summed `weights`, so it needs no random numbers."""
    steps = (torch.arange(RIVALS, device=weights.device) + 0.5) / RIVALS * weights.sum()
    rivals = torch.searchsorted(weights.cumsum(0)[:-1], steps)
    others, items, means = SHARPNESS * directions[rivals], torch.arange(len(weights), device=weights.device), []
    for part in spans(len(items), block_cells(directions) // RIVALS):
        means.append(product(directions[part], others).exp_().masked_fill_(items[part, None] == rivals, 0).mean(1))
    return torch.cat(means).clamp_(min=1e-3).log_()
