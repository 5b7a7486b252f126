"""Each item's nearest neighbours in the item graph, found with nothing dense items x items."""

import numpy as np
import torch
from torch import Tensor

from recbole_gencf.core.graph import as_scipy, gram_blocks
from recbole_gencf.ops.rows import Rows
from recbole_gencf.ops.tensors import CHUNK_CELLS, top_k


def nearest_neighbours(graph: Rows, width: int) -> tuple[Tensor, Tensor]:
    """The columns and values, both `[I, width]`, of each row's largest entries in `graph' graph`, off its diagonal.

    A row with too few entries is filled up with zeros.
    """
    if graph.items.is_cpu:
        return _by_sparse_products(graph, width)
    found = []
    for items, block in gram_blocks(graph):
        block.diagonal(items.start).zero_()
        found.append(top_k(block, width, ordered=False))
    weights, neighbours = map(torch.cat, zip(*found, strict=True))
    return neighbours.int(), weights


def _by_sparse_products(graph: Rows, width: int) -> tuple[Tensor, Tensor]:
    by_user = as_scipy(graph)
    by_item = by_user.T.tocsr()
    neighbours, weights = np.zeros((graph.n_items, width), np.int32), np.zeros((graph.n_items, width), np.float32)
    # Rows of like length are padded together. None is longer than its users' histories, laid end to end.
    bounds = ((by_item != 0) @ np.diff(by_user.indptr).astype(np.int64)).clip(width, max(width, graph.n_items))
    pending = np.argsort(-bounds, kind="stable")
    while len(pending):
        items, pending = np.split(pending, [max(1, CHUNK_CELLS // 2 // bounds[pending[0]])])
        block = by_item[items] @ by_user
        sizes = np.diff(block.indptr)
        block.data[block.indices == items.repeat(sizes)] = 0
        filled = np.arange(max(sizes.max(), width)) < sizes[:, None]
        values, columns = np.zeros(filled.shape, np.float32), np.zeros(filled.shape, np.int32)
        values[filled], columns[filled] = block.data, block.indices
        best, places = top_k(torch.from_numpy(values), width, ordered=False)
        weights[items], neighbours[items] = best.numpy(), np.take_along_axis(columns, places.numpy(), 1)
    return torch.from_numpy(neighbours), torch.from_numpy(weights)
