"""The normalised interaction graph, and the leading eigenvectors of its item-item matrix."""

from collections.abc import Iterator
from functools import reduce
from typing import Any

import torch
from torch import Tensor

from recbole_gencf.ops.rows import Rows
from recbole_gencf.ops.tensors import CHUNK_CELLS, block_cells, spans


def normalised(train: Rows, user_power: float = 0.5, item_power: float = 0.5) -> Rows:
    """`D_U^-a R D_I^-b`. With both powers at 1/2 it is the papers' `R~`."""
    user_scale = train.sizes.clamp(min=1).pow(-user_power)
    item_scale = train.item_counts().clamp(min=1).pow(-item_power)
    return train.with_values(user_scale.index_select(0, train.users) * item_scale.index_select(0, train.items))


def as_scipy(rows: Rows) -> Any:
    from scipy import sparse  # only fitting needs it, and saved models should load fast

    rows = rows.to("cpu")
    return sparse.csr_matrix((rows.weights.numpy(), rows.items.numpy(), rows.starts.numpy()), (len(rows), rows.n_items))


def gram_blocks(matrix: Rows) -> Iterator[tuple[slice, Tensor]]:
    """Successive rows of `matrix' matrix`, dense and on its device. A CPU is faster with sparse products."""
    by_item = matrix.T
    for items in spans(matrix.n_items, block_cells(matrix.items) // max(len(matrix), matrix.n_items)):
        yield items, (by_item @ by_item[items].dense().T.contiguous()).T.contiguous()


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
