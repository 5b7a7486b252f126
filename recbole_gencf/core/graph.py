"""The normalised interaction graph, and a low-rank form of its item-item matrix."""

from functools import reduce

import torch
from torch import Tensor, nn

from recbole_gencf.ops.rows import Rows
from recbole_gencf.ops.tensors import CHUNK_CELLS, spans


def normalised(train: Rows, user_power: float = 0.5, item_power: float = 0.5) -> Rows:
    """`D_U^-a R D_I^-b`. With both powers at 1/2 it is the papers' `R~`."""
    user_scale = train.sizes.clamp(min=1).pow(-user_power)
    item_scale = train.item_counts().clamp(min=1).pow(-item_power)
    return train.with_values(user_scale.index_select(0, train.users) * item_scale.index_select(0, train.items))


def leading_eigenvectors(matrix: Rows, rank: int, iterations: int) -> tuple[Tensor, Tensor]:
    """The `rank` largest eigenvalues and their eigenvectors `[I, rank]` of `matrix' matrix`, by subspace iteration.

    The start is fixed, so the result repeats and training's random numbers are left alone.
    """
    width = min(rank + max(16, rank // 4), matrix.n_items)
    basis = torch.randn(matrix.n_items, width, generator=torch.Generator().manual_seed(0)).to(matrix.device)
    parts = [matrix[users] for users in spans(len(matrix), 16 * CHUNK_CELLS // width)]  # bounds `part @ basis`
    for _ in range(iterations):
        basis = torch.linalg.qr(reduce(Tensor.add_, (part.T @ (part @ basis) for part in parts))).Q.contiguous()
    images = (part @ basis for part in parts)
    values, rotation = torch.linalg.eigh(reduce(Tensor.add_, (image.T @ image for image in images)).double())
    return values.flip(0)[:rank].clamp(min=0).float(), basis @ rotation.flip(1)[:, :rank].float()


class ItemGraph(nn.Module):
    """`G~ = R~' R~` as `P P' + D`: its leading eigenvectors, and a diagonal `D` that makes its own exact."""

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

    def affinity(self, histories: Rows) -> "Affinity":
        return Affinity(self, histories)


class Affinity:
    """`G~ r_u` for a batch of users. The true values are never negative, so these are clipped at zero."""

    def __init__(self, graph: ItemGraph, histories: Rows) -> None:
        self.factors, self.histories = graph.factors, histories
        self.profiles = histories @ graph.factors
        self.own = (histories.sampled_product(self.profiles, self.factors) + graph.diagonal[histories.items]).relu_()

    def others(self, columns: Tensor) -> Tensor:
        """`[B, S]`, right for the items that a user does not have."""
        return (self.profiles @ self.factors.index_select(0, columns).T).float().relu_()

    def dense(self) -> Tensor:
        everything = self.others(torch.arange(len(self.factors), device=self.factors.device))
        return everything.index_put_((self.histories.users, self.histories.items), self.own)
