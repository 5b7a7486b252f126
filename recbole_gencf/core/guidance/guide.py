"""The item-item guide: a ridge regression and a low-pass filter of the graph, both linear in the history."""

import torch
from torch import Tensor
from torch.nn import functional

from recbole_gencf.core.buffers import Resizable
from recbole_gencf.core.graph import leading_eigenvectors, normalised
from recbole_gencf.core.guidance.ridge import Ridge, gram_matrix, pruned_weights, rescaled, solve
from recbole_gencf.ops.rows import Rows
from recbole_gencf.ops.tensors import CHUNK_CELLS, block_cells, empty, spans

DENSE_ITEMS = 4096  # up to this many items, no weight is pruned


class Guide(Resizable):
    """Empty until it is fitted. Row `i` of `weights` is what item `i` adds to the items in row `i` of `targets`."""

    targets: Tensor  # [I, width]; empty if the catalogue is so small that `weights` has a column for every item
    weights: Tensor
    vectors: Tensor  # [I, rank]: the graph's leading eigenvectors
    degrees: Tensor  # [I]

    def __init__(self) -> None:
        super().__init__("targets", "weights", "vectors", "degrees")

    @property
    def fitted(self) -> bool:
        return self.weights.numel() > 0

    def fit_low_pass(self, train: Rows, rank: int) -> None:
        self.degrees = train.item_counts().clamp(min=1).float()
        self.vectors = leading_eigenvectors(normalised(train), rank, iterations=4)[1]

    def fit_ridge(self, train: Rows, ridge: Ridge, width: int) -> None:
        """Call `fit_low_pass` first: its eigenvectors group the items of a large catalogue into blocks."""
        if train.n_items > DENSE_ITEMS:
            self.targets, self.weights = pruned_weights(train, ridge, self.vectors[:, :64], width)
            return
        gram = gram_matrix(train, ridge.user_power, torch.arange(train.n_items, device=train.device))
        self.weights = rescaled(solve(gram, ridge), self.degrees, self.degrees, ridge)

    def ridge_scores(self, histories: Rows) -> Tensor:
        """`[B, I]`."""
        if not self.targets.numel():
            return histories @ self.weights
        scores = empty(len(histories), histories.n_items, histories.device).zero_()
        cells = block_cells(scores, arrays=4)
        for part in spans(len(histories.items), cells // self.weights.shape[1]):
            items = histories.items[part]
            cells_hit = self.targets.index_select(0, items) + histories.users[part, None] * histories.n_items
            scores.view(-1).scatter_add_(0, cells_hit.view(-1), self.weights.index_select(0, items).view(-1))
        return scores

    def low_pass(self, histories: Rows, items: Tensor) -> Tensor:
        """GF-CF's filter `r D^-1/2 V V' D^1/2` (Shen et al., 2021) at `items [B, C]`, for three ranks: `[B, C, 3]`."""
        profiles = histories.with_values(self.degrees.index_select(0, histories.items).rsqrt()) @ self.vectors
        rank = self.vectors.shape[1]
        cuts = torch.arange(rank, device=items.device)[:, None] < items.new_tensor([-(-rank // 8), -(-rank // 2), rank])
        scores = [
            functional.embedding(items[part], self.vectors) @ (profiles[part, :, None] * cuts)
            for part in spans(len(items), CHUNK_CELLS // 4 // items.shape[1] // rank)
        ]
        return torch.cat(scores) * self.degrees[items, None].sqrt()
