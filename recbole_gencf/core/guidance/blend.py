"""A guided model's scores: the blend of its two parts, with each user's likeliest items reranked."""

from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from recbole_gencf.core.guidance.guide import GuideScorer
from recbole_gencf.core.guidance.signals import Parts, SignalReader
from recbole_gencf.core.scorer import Scorer, best_unseen
from recbole_gencf.ops.rows import Rows
from recbole_gencf.ops.tensors import CHUNK_CELLS, spans

CANDIDATES = 100  # how many of a user's unseen items are reranked


class Blend(Scorer):
    def __init__(self, model: Any, weight: float, reranks: bool = False) -> None:
        super().__init__(model)
        self.base, self.weight = model.wrapped.scorer(), weight
        # A reranker reads the low-pass filter itself, at the candidates only.
        self.guide = GuideScorer(model.guide, low_pass=model.settings.guide_weight is not None)
        self.reranker, self.scales = model.reranker if reranks else None, model.scales.tolist()

    @property
    def item_vectors(self) -> Tensor:
        """The graph's eigenvectors stand in for a base model that has none."""
        own = self.base.item_vectors
        return self.guide.vectors if own is None else own

    @cached_property
    def signals(self) -> SignalReader:
        return SignalReader(self.guide, self.item_vectors, self.model.audiences)

    def parts(self, histories: Rows) -> Parts:
        """The base model's scores and the guide's are on one scale."""
        network = self.base.model.as_probabilities(self.base(histories), histories)
        guide, step = self.guide(histories)
        return Parts(network.div_(self.scales[0]), guide.div_(self.scales[1]), step)

    def score(self, histories: Rows, out: Tensor) -> Tensor:
        size = batch_size(histories.n_items)
        if 0 < len(histories) <= size:
            return self._score(histories, out)
        for users in spans(len(histories), size):
            self._score(histories[users], out[users])
        return out

    def _score(self, histories: Rows, out: Tensor) -> Tensor:
        parts = self.parts(histories)
        blend = torch.lerp(parts.network, parts.guide, self.weight, out=out)
        if self.reranker is None:
            return blend
        # The candidates share out what they score above the last of them, so they all stay ahead of the other items.
        values, items = best_unseen(blend, histories, CANDIDATES)
        seen, before = values == -torch.inf, blend.gather(1, items)  # seen: where a user has too few unseen items
        logits = self.reranker(self.signals(histories, items, before, parts)).masked_fill_(seen, -torch.inf)
        floor = values.masked_fill(seen, torch.inf).amin(1, keepdim=True)
        reranked = floor + logits.softmax(1) * (values - floor).relu_().sum(1, keepdim=True)
        return blend.scatter_(1, items, torch.where(seen, before, reranked))


def batch_size(n_items: int) -> int:
    """How many users to score at once. The allocator reuses arrays of under 32 MiB, and maps larger ones anew."""
    return max(64, (CHUNK_CELLS - 2**15) // n_items)
