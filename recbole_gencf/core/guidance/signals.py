"""What the reranker knows of each user's candidates."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from recbole_gencf.core.guidance.guide import GuideScorer
from recbole_gencf.ops.rows import Rows
from recbole_gencf.ops.tensors import block_cells, spans

SHARPNESS = 12  # of the soft maximum over cosines


class Signals(NamedTuple):
    """All are `[B, C]`. The scores, which have long tails, come first."""

    blend: Tensor
    network: Tensor
    guide: Tensor
    coarse_filter: Tensor  # the graph's low-pass filter, at three ranks
    medium_filter: Tensor
    fine_filter: Tensor
    relative_network: Tensor  # over the mean among the user's candidates
    relative_guide: Tensor
    one_step: Tensor  # along the graph, from the history
    two_steps: Tensor
    network_step: Tensor  # the network's scores of the item's neighbours
    log_popularity: Tensor
    log_history_length: Tensor
    log_network: Tensor
    prior: Tensor  # the network's score for an empty history
    nearest: Tensor  # a soft maximum of the item's cosines with the user's items
    closeness: Tensor  # their root mean square
    crowding: Tensor  # a soft maximum of its cosines with the other candidates


N_SCORES, N_FEATURES = Signals._fields.index("log_popularity"), len(Signals._fields)


class Parts(NamedTuple):
    """Scores of all items, `[B, I]`."""

    network: Tensor
    guide: Tensor
    step: Tensor


class SignalReader:
    """`item_vectors [I, d]` and `prior [I]` are the base model's."""

    def __init__(self, guide: GuideScorer, item_vectors: Tensor, prior: Tensor) -> None:
        self.guide, self.directions = guide, functional.normalize(item_vectors)
        degrees, rank = guide.guide.degrees, guide.vectors.shape[1]
        self.inverse_roots, self.per_item = degrees.rsqrt(), torch.stack([degrees.sqrt(), degrees.log(), prior], 1)
        ranks = torch.tensor([-(-rank // 8), -(-rank // 2), rank], device=degrees.device)
        self.cuts = (torch.arange(rank, device=degrees.device) < ranks[:, None]).float()
        self.width = max(rank, item_vectors.shape[1], guide.weights.shape[1], 128)  # of what is held for a candidate

    def __call__(self, histories: Rows, items: Tensor, blend: Tensor, parts: Parts) -> Tensor:
        """`[B, C, N_FEATURES]` for the candidates `items [B, C]`, whose scores are `blend [B, C]`."""
        size = block_cells(blend) // items.shape[1] // self.width
        if len(items) <= size:
            return self._read(histories, items, blend, parts)
        return torch.cat(
            [
                self._read(histories[users], items[users], blend[users], Parts(*(part[users] for part in parts)))
                for users in spans(len(items), size)
            ]
        )

    def _read(self, histories: Rows, items: Tensor, blend: Tensor, parts: Parts) -> Tensor:
        network, guide, step = (part.gather(1, items) for part in parts)
        roots, log_popularity, prior = functional.embedding(items, self.per_item).unbind(2)
        lengths = histories.sizes[:, None] + 1.0
        two_steps, network_step = self.guide.among_neighbours(items, parts.step, parts.network)
        # GF-CF's filter `r D^-1/2 V V' D^1/2`.
        profiles = histories.with_values(self.inverse_roots.index_select(0, histories.items)) @ self.guide.vectors
        filters = (profiles[:, None] * self.cuts) @ functional.embedding(items, self.guide.vectors).mT
        directions, relative_network = functional.embedding(items, self.directions), _relative(network)
        signals = Signals(
            blend,
            network,
            guide,
            *filters.mul_(roots[:, None]).unbind(1),
            relative_network,
            _relative(guide),
            _relative(step),
            _relative(two_steps),
            _relative(network_step / roots),
            log_popularity,
            lengths.log().expand_as(blend),
            relative_network.clamp(min=1e-3).log_(),
            prior,
            *self._against_history(histories, directions, lengths),
            _crowding(directions, blend),
        )
        return torch.stack(signals, 2)

    def _against_history(self, histories: Rows, directions: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        own = self.directions.index_select(0, histories.items).split(histories.sizes.tolist())
        cosines = torch.cat([rows @ candidates for rows, candidates in zip(own, directions.mT, strict=True)])
        terms = torch.cat([(SHARPNESS * cosines).exp_(), cosines.square_()], 1)
        sums = terms.new_zeros(len(histories), terms.shape[1]).index_add_(0, histories.users, terms)
        peaks, squares = sums.chunk(2, 1)
        return peaks.log1p(), (squares / lengths).sqrt_()


def _relative(scores: Tensor) -> Tensor:
    return scores / scores.abs().mean(1, keepdim=True).add_(1e-12)


def _crowding(directions: Tensor, blend: Tensor) -> Tensor:
    """Where many likely items are alike, each is less likely than its own score says."""
    kernel = (directions @ directions.mT).mul_(8).exp_()
    kernel.diagonal(0, 1, 2).zero_()
    return (_relative(blend.square())[:, None] @ kernel)[:, 0].log1p_()
