"""Item-item ridge regression (EASE; Steck, 2019) with degree normalisation, solved a block of items at a time."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from recbole_gencf.core.graph import normalised
from recbole_gencf.ops.rows import Rows

BLOCK_ITEMS = 6400  # no dense items x items matrix is larger than this on a side


@dataclass(frozen=True)
class Ridge:
    """With all three powers at 0 it is plain EASE."""

    penalty: float  # in units of the mean of the Gram matrix's diagonal
    penalty_power: float  # an item's penalty grows with this power of its popularity
    user_power: float  # a user counts as one over this power of the history's length
    item_power: float  # weights shrink by this power of the target's popularity over the source's


def gram_matrix(train: Rows, user_power: float, items: Tensor) -> Tensor:
    """`R' D_U^-a R` among `items`."""
    from scipy import sparse  # only fitting needs it, and saved models should load fast

    rows = normalised(train, user_power / 2, 0).columns(items).to("cpu")
    matrix = sparse.csr_matrix((rows.weights.numpy(), rows.items.numpy(), rows.starts.numpy()), (len(rows), len(items)))
    return torch.from_numpy((matrix.T.tocsr() @ matrix).toarray()).to(train.device)


def solve(gram: Tensor, ridge: Ridge) -> Tensor:
    """The weights `[source, target]` that predict each item from the others: `-P / diag(P)`, `P = (G + L)^-1`."""
    diagonal = gram.diagonal().clamp(min=1e-3)
    system = gram.clone()
    system.diagonal().add_(ridge.penalty * diagonal.mean() * (diagonal / diagonal.mean()) ** ridge.penalty_power)
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(system.T)).T  # LAPACK wants columns; it is symmetric
    return inverse.div_(-inverse.diagonal()).fill_diagonal_(0).contiguous()


def rescaled(weights: Tensor, source_degrees: Tensor, target_degrees: Tensor, ridge: Ridge) -> Tensor:
    return (weights * source_degrees[:, None] ** ridge.item_power).div_(target_degrees**ridge.item_power)


def clusters(item_vectors: Tensor, size: int) -> list[Tensor]:
    """Groups of at most `size` items that lie close together in `item_vectors [I, d]`, by repeated bisection."""
    item_vectors, done, pending = (
        functional.normalize(item_vectors),
        [],
        [torch.arange(len(item_vectors), device=item_vectors.device)],
    )
    while pending:
        group = pending.pop()
        if len(group) <= size:
            done.append(group.sort().values)
            continue
        centred = item_vectors[group] - item_vectors[group].mean(0)
        order = (centred @ torch.linalg.eigh(centred.T @ centred).eigenvectors[:, -1]).argsort(stable=True)
        shares = -(-len(group) // size)
        pending += group[order].tensor_split([len(group) * (shares // 2) // shares])
    return done


def surroundings(graph: Rows, targets: Tensor, size: int) -> Tensor:
    """The targets and the items most tied to them in the normalised `graph`: `size` in all, ascending."""
    chosen = torch.zeros(graph.n_items, 1, device=graph.device).index_fill_(0, targets, 1)
    return (graph.T @ (graph @ chosen))[:, 0].index_fill_(0, targets, torch.inf).topk(size).indices.sort().values


def pruned_weights(train: Rows, ridge: Ridge, item_vectors: Tensor, width: int) -> tuple[Tensor, Tensor]:
    """Each source item's `width` strongest targets and their weights, both `[I, width]`."""
    n_items, graph = train.n_items, normalised(train)
    degrees = train.item_counts().clamp(min=1)
    targets = torch.zeros(n_items, width, dtype=torch.int32, device=train.device)
    weights = torch.zeros(n_items, width, device=train.device)
    for group in clusters(item_vectors, BLOCK_ITEMS if n_items <= BLOCK_ITEMS else BLOCK_ITEMS * 2 // 5):
        sources = surroundings(graph, group, min(n_items, BLOCK_ITEMS, 2 * len(group)))
        block = solve(gram_matrix(train, ridge.user_power, sources), ridge)
        block = rescaled(block[:, torch.searchsorted(sources, group)], degrees[sources], degrees[group], ridge)
        pooled = torch.cat([weights[sources], block], dim=1)
        kept = pooled.abs().topk(width, sorted=False).indices
        targets[sources] = torch.cat([targets[sources], group.int().expand(len(sources), -1)], dim=1).gather(1, kept)
        weights[sources] = pooled.gather(1, kept)
    return targets, weights
