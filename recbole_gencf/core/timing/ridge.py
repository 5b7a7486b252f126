"""Item-item ridge regressions from users' whole histories to what they took lately."""

from typing import Any

import torch
from torch import Tensor

from recbole_gencf.core.graph import as_scipy
from recbole_gencf.ops.inverse import positive_definite_inverse
from recbole_gencf.ops.rows import Rows
from recbole_gencf.ops.tensors import product

PENALTY = 16  # in units of the mean of the Gram matrix's diagonal
MAX_PAIRS = 2**26  # of items within a history. Past this, the users who have been away longest are left out


def recent_ridges(rows: Rows, targets: Tensor, idle: Tensor) -> Tensor:
    """`[T, source, target]`: for each column `Y` of `targets [entries, T]`, the `W` that fits `X W` to `Y`.

    With `P = (X'X + L)^-1`, it is `P X'Y - P diag(c)`, where `c` keeps an item from predicting itself, as in EASE
    (Steck, 2019). `idle [U]` is how long each user has been away.
    """
    order = idle.argsort(stable=True)
    kept = torch.empty_like(order, dtype=torch.bool)
    kept[order] = rows.sizes[order].square().cumsum(0) <= MAX_PAIRS
    scale = (rows.sizes.clamp(min=1) ** -0.25)[rows.users]  # long histories would drown the others

    def matrix(values: Tensor) -> Any:
        return as_scipy(rows.with_values(values * scale).where(kept[rows.users]))

    x = matrix(torch.ones_like(scale))
    gram, *crosses = (
        torch.from_numpy((y.T.tocsr() @ x).toarray()).to(rows.device) for y in (x, *map(matrix, targets.T))
    )
    diagonal = gram.diagonal().clamp(min=1e-3)
    gram.diagonal().add_(PENALTY * diagonal.mean() * (diagonal / diagonal.mean()) ** 0.25)
    inverse = positive_definite_inverse(gram)
    fits = [product(inverse, cross) for cross in crosses] + [torch.eye(len(gram), device=rows.device)]
    return torch.stack([fit.addcmul_(inverse, fit.diagonal() / inverse.diagonal(), value=-1) for fit in fits])
