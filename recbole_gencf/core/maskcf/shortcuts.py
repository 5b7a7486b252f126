"""MaskCF's loss and scores with no users x items matrix. Tests hold them equal to the definition."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from recbole_gencf.core.maskcf import definition
from recbole_gencf.core.maskcf.definition import MaskCF, length
from recbole_gencf.core.scorer import Scorer
from recbole_gencf.core.shortcuts import Shortcuts, register, replaced
from recbole_gencf.ops.rows import Rows
from recbole_gencf.ops.softmax import masked_softmax_loss
from recbole_gencf.ops.tensors import product, sampled_product

GOLDEN_RATIO = (5**0.5 - 1) / 2


def loss(model: MaskCF, x: Rows) -> Tensor:
    if replaced(model, ["path"]):
        kept = Rows.from_dense(model.path(x.dense()))
        masked = x.where(~kept.contains(x.users, x.items))
    else:
        lost = torch.rand(len(x.items), device=x.device) < model.settings.mask_rate
        kept, masked = x.where(~lost), x.where(lost)
    table, others = model.network, sample_items(model.popularity, model.settings.sampled_items, model.steps)
    return masked_softmax_loss(table.vectors, table.bias, table.temperature, length, kept, masked, *others)


def sample_items(popularity: Tensor, count: int | None, step: Tensor) -> tuple[Tensor, Tensor]:
    """Exactly `count` items, ascending, and the probability of each, which follows the square root of its popularity.

    The probabilities are laid end to end, and a comb with teeth 1 apart picks from them. Each step shifts the comb by
    the golden ratio, so an item comes at even intervals. Training then takes half the epochs that random shifts need.
    """
    if count is None or count >= len(popularity):
        return torch.arange(len(popularity), device=popularity.device), torch.ones_like(popularity)
    weights, teeth = popularity.double().sqrt(), torch.arange(count, device=popularity.device)
    heaviest = weights.topk(count).values
    scale = (
        (count - teeth) / (weights.sum() - heaviest.cumsum(0) + heaviest)
    ).max()  # what is capped at 1 goes to the rest
    probabilities = (scale * weights).clamp_(max=1)
    items = torch.searchsorted(probabilities.cumsum(0)[:-1], teeth + (step.double() * GOLDEN_RATIO + 0.5) % 1)
    return items, probabilities[items].float()


class TableScorer(Scorer):
    """The output side is scaled once, and takes the bias as a last column."""

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        table = model.network
        self.vectors = table.vectors
        self.output = torch.cat([table.vectors / (length(table.vectors) * table.temperature), table.bias[:, None]], 1)

    def profiles(self, histories: Rows) -> Tensor:
        sums = histories @ self.vectors
        return functional.pad(sums / length(sums), (0, 1), value=1)

    def score(self, histories: Rows, out: Tensor) -> Tensor:
        return product(self.profiles(histories), self.output, out)

    def score_at(self, histories: Rows, items: Tensor) -> Tensor:
        return sampled_product(self.profiles(histories), self.output, items)

    def score_one(self, items: np.ndarray) -> np.ndarray:
        """Scores `[I]` for one history, on the CPU. There, each torch call would cost more than its arithmetic."""
        total = self.vectors.numpy().take(items, 0).sum(0)
        profile = np.ones(len(total) + 1, np.float32)
        profile[:-1] = total / math.sqrt(total @ total + 0.01)
        return self.output.numpy() @ profile


register(Shortcuts(MaskCF, loss, TableScorer, ("path",), sources=(definition,), checksum="f4e22520"))
