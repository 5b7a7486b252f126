"""A guided model's scores: the blend of its two parts, with each user's likeliest items reranked."""

from typing import Any

import torch
from torch import Tensor

from recbole_gencf.core.guidance.reranker import Signals
from recbole_gencf.core.scorer import Scorer
from recbole_gencf.ops.rows import Rows
from recbole_gencf.ops.tensors import top_k

CANDIDATES = 100  # how many of a user's unseen items are reranked


class Blend(Scorer):
    def __init__(self, model: Any, weight: float, reranks: bool = False) -> None:
        super().__init__(model)
        self.base, self.guide, self.weight = model.wrapped.scorer(), model.guide, weight
        self.reranker, self.scales = model.reranker if reranks else None, model.scales.tolist()

    @property
    def item_vectors(self) -> Tensor | None:
        return self.base.item_vectors

    def parts(self, histories: Rows) -> tuple[Tensor, Tensor]:
        """The base model's scores and the ridge's, both `[B, I]`, on one scale."""
        network, ridge = self.base.model.as_probabilities(self.base(histories)), self.guide.ridge_scores(histories)
        return network.div_(self.scales[0]), ridge.div_(self.scales[1])

    def signals(self, histories: Rows, items: Tensor, blend: Tensor, network: Tensor, ridge: Tensor) -> Signals:
        """What the reranker sees of the candidates `items [B, C]`."""
        coarse, medium, fine = self.guide.low_pass(histories, items).unbind(2)
        return Signals(
            blend=blend.gather(1, items),
            network=network.gather(1, items),
            ridge=ridge.gather(1, items),
            coarse_filter=coarse,
            medium_filter=medium,
            fine_filter=fine,
            log_popularity=self.guide.degrees[items].log(),
            log_history_length=(histories.sizes[:, None] + 1.0).log().expand_as(items),
        )

    def score(self, histories: Rows, out: Tensor) -> Tensor:
        network, ridge = self.parts(histories)
        blend = torch.lerp(network, ridge, self.weight, out=out)
        if self.reranker is None:
            return blend
        # The candidates share out what they score above the last of them, so they all stay ahead of the other items.
        values, items = best_unseen(blend, histories, CANDIDATES)
        seen = values == -torch.inf  # where a user has too few unseen items
        signals = self.signals(histories, items, blend, network, ridge)
        logits = self.reranker(signals.stacked()).masked_fill_(seen, -torch.inf)
        floor = values.masked_fill(seen, torch.inf).amin(1, keepdim=True)
        reranked = floor + logits.softmax(1) * (values - floor).relu().sum(1, keepdim=True)
        return blend.scatter_(1, items, torch.where(seen, signals.blend, reranked))


def best_unseen(scores: Tensor, histories: Rows, k: int) -> tuple[Tensor, Tensor]:
    own = histories.users, histories.items
    kept = scores[own]
    best = top_k(scores.index_put_(own, scores.new_tensor(-torch.inf)), min(k, histories.n_items))
    scores.index_put_(own, kept)
    return best
