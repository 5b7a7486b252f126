"""Item-item ridge regression (EASE; Steck, 2019) with degree normalisation, for small catalogues."""

from dataclasses import dataclass

import torch
from torch import Tensor

from recbole_gencf.core.graph import as_scipy, gram_blocks, normalised
from recbole_gencf.ops.inverse import positive_definite_inverse
from recbole_gencf.ops.rows import Rows


@dataclass(frozen=True)
class Ridge:
    """With all three powers at 0 it is plain EASE."""

    penalty: float  # in units of the mean of the Gram matrix's diagonal
    penalty_power: float  # an item's penalty grows with this power of its popularity
    user_power: float  # a user counts as one over this power of the history's length
    item_power: float  # weights shrink by this power of the target's popularity over the source's


def gram_matrix(train: Rows, user_power: float) -> Tensor:
    """`R' D_U^-a R`."""
    rows = normalised(train, user_power / 2, 0)
    if not train.items.is_cpu:
        return torch.cat([block for _, block in gram_blocks(rows)])
    matrix = as_scipy(rows)
    return torch.from_numpy((matrix.T.tocsr() @ matrix).toarray())


def solve(gram: Tensor, ridge: Ridge) -> Tensor:
    """The weights `[source, target]` that predict each item from the others: `-P / diag(P)`, `P = (G + L)^-1`."""
    diagonal = gram.diagonal().clamp(min=1e-3)
    system = gram.clone()
    system.diagonal().add_(ridge.penalty * diagonal.mean() * (diagonal / diagonal.mean()) ** ridge.penalty_power)
    inverse = positive_definite_inverse(system)
    return inverse.div_(-inverse.diagonal()).fill_diagonal_(0).contiguous()


def rescaled(weights: Tensor, degrees: Tensor, ridge: Ridge) -> Tensor:
    scale = degrees**ridge.item_power
    return (weights * scale[:, None]).div_(scale)
