"""Which of a user's items led to a score. An item's contribution is what the score loses when it is left out."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from recbole_gencf.ops.rows import Rows
from recbole_gencf.ops.tensors import CHUNK_CELLS
from recbole_gencf.serving.ranking import batch_size

SHORTLIST = 100  # each item that is tried costs one more scoring of the history, so a long history needs a bound


@torch.inference_mode()
def contributions(scorer: Any, histories: Rows, items: Tensor, at_least: int = 0) -> Tensor:
    """`[entries, C]`: for each entry of `histories [B, I]`, what it adds to its user's scores of `items [B, C]`.

    Entries that miss their user's shortlist, of `at_least` items or more, get minus infinity.
    """
    whole = scorer.at(histories, items)
    lost = whole.new_full((len(histories.items), items.shape[1]), -torch.inf)
    tried = _shortlists(scorer.item_vectors, histories, items, max(SHORTLIST, at_least))
    # Each entry becomes a history as long as its own, and a row of scores. Both must fit.
    budget = CHUNK_CELLS // 8
    lengths = histories.sizes[histories.users[tried]].cpu().numpy()
    for batch in _spans_within(lengths.clip(min=budget // batch_size(histories.n_items, items.shape[1])), budget):
        entries = tried[batch]
        users = histories.users[entries]
        copies = histories[users]
        rest = copies.where(copies.items != histories.items[entries][copies.users])
        lost[entries] = whole[users] - scorer.at(rest, items[users])
    return lost


def _shortlists(vectors: Tensor | None, histories: Rows, items: Tensor, size: int) -> Tensor:
    """The entries to try: of a history longer than `size`, those most like each of its user's `items`, in turn."""
    if vectors is None:
        return torch.arange(len(histories.items), device=histories.device)
    tried, starts = torch.ones_like(histories.items, dtype=torch.bool), histories.starts.tolist()
    for user in (histories.sizes > size).nonzero()[:, 0].tolist():
        own = slice(starts[user], starts[user + 1])
        with torch.autocast(items.device.type, enabled=False):
            likeness = functional.normalize(vectors[histories.items[own]]) @ vectors[items[user]].T
        ranks = likeness.argsort(dim=0, descending=True).argsort(dim=0).amin(1)
        tried[own][ranks.argsort(stable=True)[size:]] = False
    return tried.nonzero()[:, 0]


def main_causes(scorer: Any, histories: Rows, items: np.ndarray) -> np.ndarray:
    """For each of `items [B, C]`, the item of its user's history that adds most to it, or -1 if none adds anything."""
    causes = np.full(items.shape, -1)
    starts, own = histories.starts.tolist(), histories.items.cpu().numpy()
    for users in _spans_within(np.diff(starts) * items.shape[1], CHUNK_CELLS):
        wanted = torch.from_numpy(items[users]).to(histories.device)
        found, first = contributions(scorer, histories[users], wanted).cpu().numpy(), starts[users.start]
        for user in range(users.start, users.stop):
            if len(lost := found[starts[user] - first : starts[user + 1] - first]):
                causes[user] = np.where(lost.max(0) > 0, own[starts[user] + lost.argmax(0)], -1)
    return causes


def _spans_within(costs: np.ndarray, budget: int) -> Iterator[slice]:
    """Slices that cover `costs`, each within `budget` unless it is of one element."""
    ends, start = costs.cumsum(), 0
    while start < len(costs):
        stop = max(start + 1, int(ends.searchsorted(ends[start] - costs[start] + budget, side="right")))
        yield slice(start, stop)
        start = stop
