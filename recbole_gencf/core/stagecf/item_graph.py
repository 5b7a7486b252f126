"""`G~ = R~' R~`, the normalised item-item graph, with nothing dense items x items."""

import torch
from torch import Tensor, nn

from recbole_gencf.core.buffers import Resizable
from recbole_gencf.core.graph import leading_eigenvectors, normalised
from recbole_gencf.ops.rows import Rows


class ExactGraph(Resizable):
    """Holds `R~` by users and by items, so it holds the training histories."""

    def __init__(self, n_items: int) -> None:
        super().__init__(*(f"{side}_{part}" for side in ("user", "item") for part in ("starts", "items", "values")))
        self.n_items = n_items

    def prepare(self, train: Rows) -> None:
        by_user = normalised(train)
        for side, rows in (("user", by_user), ("item", by_user.T)):
            for part in ("starts", "items", "values"):
                setattr(self, f"{side}_{part}", getattr(rows, part))

    def _rows(self, side: str, n_columns: int) -> Rows:
        starts, items, values = (self.get_buffer(f"{side}_{part}") for part in ("starts", "items", "values"))
        return Rows(starts, items, n_columns, values)

    def forward(self, r: Tensor) -> Tensor:
        """`G~ r` for histories `r [B, I]`."""
        by_user = self._rows("user", self.n_items)
        return (self._rows("item", len(by_user)) @ (by_user @ r.T.contiguous())).T.contiguous()


class LowRankGraph(nn.Module):
    """`P P' + D`: the graph's leading eigenvectors, and a diagonal `D` that makes its own exact. It is our addition."""

    factors: Tensor
    diagonal: Tensor

    def __init__(self, n_items: int, rank: int) -> None:
        super().__init__()
        self.register_buffer("factors", torch.empty(n_items, min(rank, n_items)))
        self.register_buffer("diagonal", torch.empty(n_items))

    def prepare(self, train: Rows) -> None:
        graph = normalised(train)
        values, vectors = leading_eigenvectors(graph, self.factors.shape[1], iterations=4)
        self.factors.copy_(vectors * values.sqrt())
        exact = torch.zeros(train.n_items, device=train.device).index_add_(0, graph.items, graph.weights.square())
        self.diagonal.copy_(exact.to(self.diagonal) - self.factors.square().sum(1))

    def forward(self, r: Tensor) -> Tensor:
        """`G~ r` for histories `r [B, I]`. The true values are never negative, so these are clipped at zero."""
        return (r @ self.factors @ self.factors.T + r * self.diagonal).relu()
