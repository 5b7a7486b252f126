"""Scores and top lists for many rows, a batch at a time, in bounded memory."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from recbole_gencf.ops.rows import Rows
from recbole_gencf.ops.tensors import CHUNK_CELLS, empty, spans, top_k
from recbole_gencf.serving.filters import Filter, part

Lists = tuple[slice, np.ndarray, np.ndarray]  # some rows, their best scores [B, k] and those items; -inf is no item


def batch_size(n_items: int, width: int) -> int:
    """How many rows to score at once, when `width` results are kept of each."""
    return max(1, min(4 * CHUNK_CELLS // n_items, CHUNK_CELLS // 8 // width))


def top_lists(
    score: Callable[[Rows, Tensor], Tensor], rows: Rows, filters: list[Filter], k: int, progress: bool = False
) -> Iterator[Lists]:
    """The `k` best items for each of `rows`. There is always a batch, so that no rows still make a table."""
    k = min(k, rows.n_items)
    size = batch_size(rows.n_items, k)
    chunks: Any = spans(len(rows), size)
    if progress:
        from tqdm import tqdm

        chunks = tqdm(chunks, desc="Ranking", unit="batch")
    buffer = empty(min(size, len(rows)), rows.n_items, rows.device)
    for chunk in chunks:
        batch = part(rows, chunk)
        with torch.inference_mode():
            scores = score(batch, buffer if len(batch) == len(buffer) else buffer[: len(batch)])
            for bar in filters:
                bar(scores, chunk)
            values, items = top_k(scores, k)
        yield chunk, values.cpu().numpy(), items.cpu().numpy()
    if not len(rows):
        yield slice(0, 0), np.empty((0, k), np.float32), np.empty((0, k), np.int64)


@torch.inference_mode()
def pair_scores(scorer: Any, histories: Rows, users: np.ndarray, items: np.ndarray) -> np.ndarray:
    """The score of each `items[n]` for the row `users[n]` of `histories`."""
    order = users.argsort(kind="stable")
    counts = np.bincount(users, minlength=len(histories))
    starts, scores = np.append(0, counts.cumsum()), np.empty(len(users), np.float32)
    for chunk in spans(len(histories), batch_size(histories.n_items, 1)):
        pairs = order[starts[chunk.start] : starts[chunk.stop]]
        rows, columns = users[pairs] - chunk.start, np.arange(starts[chunk.start], starts[chunk.stop])
        columns -= starts[users[pairs]]
        width = counts[chunk].max()
        if 32 * width > histories.n_items:  # one product with all items is then the faster way
            found, columns = scorer(part(histories, chunk)), items[pairs]
        else:
            padded = np.zeros((chunk.stop - chunk.start, max(width, 1)), np.int64)
            padded[rows, columns] = items[pairs]
            found = scorer.at(part(histories, chunk), torch.from_numpy(padded).to(histories.device))
        scores[pairs] = found.take(torch.from_numpy(rows * found.shape[1] + columns).to(found.device)).cpu().numpy()
    return scores
