"""What the reranker knows of each user's candidates."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from recbole_gencf.core.guidance.audiences import SHARPNESS, TASTE_SCALE, Audiences, profiles
from recbole_gencf.core.guidance.guide import GuideScorer
from recbole_gencf.ops.rows import Rows
from recbole_gencf.ops.tensors import block_cells, spans


class Signals(NamedTuple):
    """All are `[B, C]`. The scores, which have long tails, come first."""

    blend: Tensor
    network: Tensor
    guide: Tensor
    coarse_filter: Tensor  # the graph's low-pass filter, at three ranks
    medium_filter: Tensor
    fine_filter: Tensor
    relative_guide: Tensor  # over the mean among the user's candidates
    one_step: Tensor  # along the graph, from the history
    log_network: Tensor
    log_guide_rank: Tensor
    log_history_length: Tensor
    log_popularity: Tensor
    cohesion: Tensor  # these four are the item's `Audiences`
    activity: Tensor
    log_density: Tensor
    prior: Tensor
    activity_gap: Tensor  # between the user and the item's users
    taste: Tensor  # the cosine between their profiles
    # Soft maxima of the item's cosines with the user's items. Some of those count more:
    near_rare: Tensor  # the rare ones
    near_isolated: Tensor  # those that have few others near them
    near_typical: Tensor  # those close to the user's profile
    around_typical: Tensor  # the same, with a far softer maximum
    crowding: Tensor  # a soft maximum of its cosines with the other candidates


N_SCORES, N_FEATURES = Signals._fields.index("log_network"), len(Signals._fields)


class Parts(NamedTuple):
    """Scores of all items, `[B, I]`."""

    network: Tensor
    guide: Tensor
    step: Tensor


class SignalReader:
    """`item_vectors [I, d]` are those that `audiences` was fitted to."""

    def __init__(self, guide: GuideScorer, item_vectors: Tensor, audiences: Audiences) -> None:
        degrees, rank = guide.guide.degrees, guide.vectors.shape[1]
        self.eigenvectors, self.item_vectors, self.tastes = guide.vectors, item_vectors, audiences.tastes
        self.directions, self.inverse_roots = functional.normalize(item_vectors), degrees.rsqrt()
        own = audiences.cohesion, audiences.activity, audiences.log_density, audiences.prior
        self.per_item = torch.stack([degrees.sqrt(), degrees.log(), *own], 1)
        self.log_weights = -torch.stack([degrees.log() / 2, audiences.log_density], 1)
        self.sharpness = SHARPNESS * degrees.new_tensor([[2], [1], [2], [0.5]])
        ranks = torch.tensor([-(-rank // 8), -(-rank // 2), rank], device=degrees.device)
        self.cuts = (torch.arange(rank, device=degrees.device) < ranks[:, None]).float()
        self.width = max(rank, item_vectors.shape[1], 128)  # of what is held for a candidate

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
        per_item, directions = functional.embedding(items, self.per_item), functional.embedding(items, self.directions)
        roots, log_popularity, cohesion, activity, log_density, prior = per_item.unbind(2)
        log_length, profile = histories.sizes[:, None].log1p(), profiles(histories, self.item_vectors)
        # GF-CF's filter `r D^-1/2 V V' D^1/2`.
        spectra = histories.with_values(self.inverse_roots.index_select(0, histories.items)) @ self.eigenvectors
        filters = (spectra[:, None] * self.cuts) @ functional.embedding(items, self.eigenvectors).mT
        coarse, medium, fine = filters.mul_(roots[:, None]).unbind(1)
        rare, isolated, typical, around = self._near_history(histories, directions, profile)
        signals = Signals(
            blend=blend,
            network=network,
            guide=guide,
            coarse_filter=coarse,
            medium_filter=medium,
            fine_filter=fine,
            relative_guide=_relative(guide),
            one_step=_relative(step),
            log_network=_relative(network).clamp_(min=1e-3).log_(),
            log_guide_rank=(guide[:, None] > guide[..., None]).sum(2, dtype=torch.int16).log1p(),
            log_history_length=log_length.expand_as(blend),
            log_popularity=log_popularity,
            cohesion=cohesion,
            activity=activity,
            log_density=log_density,
            prior=prior,
            activity_gap=(activity - log_length).abs_(),
            taste=functional.embedding(items, self.tastes).mul(profile[:, None]).sum(2) / TASTE_SCALE,
            near_rare=rare,
            near_isolated=isolated,
            near_typical=typical,
            around_typical=around,
            crowding=_crowding(directions, blend),
        )
        return torch.stack(signals, 2)

    def _near_history(self, histories: Rows, directions: Tensor, profile: Tensor) -> tuple[Tensor, ...]:
        """`log sum_j w_j exp(s cos(i, j))` over the user's items `j`, for four pairs of `w` and `s`."""
        own = self.directions.index_select(0, histories.items)
        compared = torch.cat([profile[:, None], directions], 1).mT
        cosines = torch.cat(
            [rows @ each for rows, each in zip(own.split(histories.sizes.tolist()), compared, strict=True)]
        )
        typical = 2 * cosines[:, :1]
        log_weights = torch.cat([self.log_weights.index_select(0, histories.items), typical, typical], 1)
        terms = torch.addcmul(log_weights[..., None], self.sharpness, cosines[:, None, 1:]).exp_()
        sums = terms.new_full((len(histories), *terms.shape[1:]), 1e-3).index_add_(0, histories.users, terms)
        return sums.log_().unbind(1)


def _relative(scores: Tensor) -> Tensor:
    return scores / scores.abs().mean(1, keepdim=True).add_(1e-12)


def _crowding(directions: Tensor, blend: Tensor) -> Tensor:
    """Where many likely items are alike, each is less likely than its own score says."""
    kernel = (directions @ directions.mT).mul_(SHARPNESS).exp_()
    kernel.diagonal(0, 1, 2).zero_()
    return (_relative(blend.square())[:, None] @ kernel)[:, 0].log1p_()
