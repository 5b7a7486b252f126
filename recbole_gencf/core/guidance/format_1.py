"""A guide and a reranker of format 1 in today's form. They give the same scores, as what they lack gets no weight."""

from dataclasses import astuple

import torch
from torch import Tensor
from torch.nn import functional

from recbole_gencf.core.guidance.audiences import Audiences
from recbole_gencf.core.guidance.choosing import DEFAULT_FILTER
from recbole_gencf.core.guidance.signals import N_FEATURES, N_SCORES, Signals

_SCORES = ["blend", "network", "guide", "coarse_filter", "medium_filter", "fine_filter"]
_SIGNALS = [Signals._fields.index(name) for name in (*_SCORES, "log_popularity", "log_history_length")]


def migrate_guide(state: dict[str, Tensor], prefix: str) -> None:
    """Change, in place, the guided model's tensors that stand at `prefix`."""
    targets, weights = state.pop(f"{prefix}guide.targets"), state[f"{prefix}guide.weights"]
    degrees, outer = state[f"{prefix}guide.degrees"], state[f"{prefix}reranker.outer"]
    rank, no_neighbours = state[f"{prefix}guide.vectors"].shape[-1], degrees.new_zeros(len(degrees), 1)
    pruned = targets.numel() > 0  # a pruned ridge is a filter with no low-pass part

    def spread(name: str, size: int, places: list[int], fill: float) -> Tensor:
        old = state[f"{prefix}reranker.{name}"]
        new = old.new_full((*old.shape[:-1], size), fill)
        new[..., places] = old
        return new

    changes = {
        "filter": state[f"{prefix}ridge"].new_tensor(astuple(DEFAULT_FILTER)),
        **{f"audiences.{name}": torch.zeros_like(degrees) for name in Audiences.__annotations__},
        "audiences.tastes": degrees.new_zeros(len(degrees), 1),
        "guide.ridge": weights.new_empty(0) if pruned else weights,
        "guide.neighbours": targets if pruned else no_neighbours.int(),
        "guide.weights": weights if pruned else no_neighbours,
        "guide.values": degrees.new_zeros(rank),
        "guide.gains": degrees.new_zeros(rank),
        "guide.source_scale": torch.ones_like(degrees),
        "guide.target_scale": torch.ones_like(degrees),
        "reranker.scale": spread("scale", N_SCORES, _SIGNALS[: len(_SCORES)], 1),
        "reranker.mean": spread("mean", N_FEATURES, _SIGNALS, 0),
        "reranker.deviation": spread("deviation", N_FEATURES, _SIGNALS, 1),
        "reranker.inner": spread("inner", N_FEATURES + 1, [*_SIGNALS, N_FEATURES], 0),
        "reranker.linear": functional.pad(outer[-1:], (0, N_FEATURES - 1)),
        "reranker.outer": functional.pad(outer[:-1, None], (N_FEATURES, 0)),
    }
    state.update({prefix + name: value for name, value in changes.items()})
