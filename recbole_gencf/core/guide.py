"""The item-item guide: a ridge regression and a low-pass filter of the graph, both linear in the history."""

from typing import Any

import torch
from torch import Tensor, nn

from recbole_gencf.core.graph import leading_eigenvectors, normalised
from recbole_gencf.core.ridge import Ridge, gram_matrix, pruned_weights, rescaled, solve
from recbole_gencf.core.rows import Rows
from recbole_gencf.core.tensors import CHUNK_CELLS, product, spans

DENSE_ITEMS = 4096  # up to this many items, no weight is pruned


class Guide(nn.Module):
    """Empty until it is fitted. Row `i` of `weights` is what item `i` adds to the items in row `i` of `targets`."""

    targets: Tensor  # [I, width]; empty if the catalogue is so small that `weights` has a column for every item
    weights: Tensor
    vectors: Tensor  # [I, rank]: the graph's leading eigenvectors
    degrees: Tensor  # [I]

    def __init__(self) -> None:
        super().__init__()
        for name in ("targets", "weights", "vectors", "degrees"):
            self.register_buffer(name, torch.empty(0))

    @property
    def fitted(self) -> bool:
        return self.weights.numel() > 0

    def fit_low_pass(self, train: Rows, rank: int) -> None:
        self.degrees = train.item_counts().clamp(min=1).float()
        rank = min(rank, max(1, min(train.n_items, len(train)) // 16))  # near full rank it would pass everything
        self.vectors = leading_eigenvectors(normalised(train), rank, iterations=4)[1]

    def fit_ridge(self, train: Rows, ridge: Ridge, width: int) -> None:
        """Call `fit_low_pass` first: its eigenvectors group the items of a large catalogue into blocks."""
        if train.n_items > DENSE_ITEMS:
            self.targets, self.weights = pruned_weights(train, ridge, self.vectors[:, :64], min(width, train.n_items))
            return
        gram = gram_matrix(train, ridge.user_power, torch.arange(train.n_items, device=train.device))
        self.weights = rescaled(solve(gram, ridge), self.degrees, self.degrees, ridge)

    def add_ridge(self, scores: Tensor, histories: Rows, weight: float) -> Tensor:
        if not self.targets.numel():
            return scores.add_(histories @ self.weights, alpha=weight)
        # The scores may be a view with gaps between its rows, so cells are addressed through its stride.
        cells = scores.as_strided(((len(scores) - 1) * scores.stride(0) + scores.shape[1],), (1,))
        for part in spans(
            len(histories.items), CHUNK_CELLS // 32 // self.weights.shape[1] * (1 if scores.is_cpu else 256)
        ):
            items, firsts = histories.items[part], histories.users[part, None] * scores.stride(0)
            places = self.targets.index_select(0, items) + firsts
            cells.scatter_add_(0, places.view(-1), self.weights.index_select(0, items).mul_(weight).view(-1))
        return scores

    def add_low_pass(self, scores: Tensor, histories: Rows, weight: float) -> Tensor:
        """GF-CF's ideal filter `r D^-1/2 V V' D^1/2` (Shen et al., 2021)."""
        profiles = histories.with_values(self.degrees.index_select(0, histories.items).rsqrt()) @ self.vectors
        return scores.addcmul_(product(profiles, self.vectors), self.degrees.sqrt(), value=weight)

    def _load_from_state_dict(self, state: dict[str, Tensor], prefix: str, *args: Any) -> None:
        """The buffers take the shapes of the stored ones."""
        for name, buffer in self._buffers.items():
            if buffer is not None and prefix + name in state:
                self._buffers[name] = torch.empty_like(state[prefix + name], device=buffer.device)
        super()._load_from_state_dict(state, prefix, *args)
