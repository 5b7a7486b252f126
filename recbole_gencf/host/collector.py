"""Gathering what RecBole's metrics need from a batch of scores, with no dense matrix and no loop over users."""

import copy
from typing import Any

import numpy as np
import torch
from recbole.evaluator import Collector
from recbole.evaluator.collector import DataStruct
from recbole.evaluator.metrics import NDCG
from torch import Tensor
from torch.nn import functional

from recbole_gencf.errors import UserError
from recbole_gencf.host import distributed
from recbole_gencf.models.base import DIVERGED
from recbole_gencf.ops.rows import Rows
from recbole_gencf.ops.tensors import top_k

_PER_BATCH = ("rec.topk", "rec.items", "rec.meanrank", "rec.score", "data.label")


def _check_finite(scores: Tensor) -> None:
    """Minus infinity marks the items that are left out."""
    if not (scores < torch.inf).all():
        raise UserError(DIVERGED)


class RankingCollector(Collector):
    def __init__(self, config: Any) -> None:
        super().__init__(config)
        self.batches: list[dict[str, Tensor]] = []
        self.latest = DataStruct()  # of the last evaluation, for per-user figures

    def eval_batch_collect(self, scores: Tensor, interaction: Any, positive_u: Tensor, positive_i: Tensor) -> None:
        if any(self.register.need(key) for key in _PER_BATCH[2:]):
            _check_finite(scores)
            super().eval_batch_collect(scores, interaction, positive_u, positive_i)
            stored = self.data_struct._data_dict
            self.batches.append({key: stored.pop(key).cpu() for key in _PER_BATCH if key in stored})
            return
        k, (n_users, n_items) = max(self.topk), scores.shape
        values, items = top_k(scores, min(k, n_items))
        _check_finite(values)  # NaN ranks first
        items = functional.pad(items, (0, k - items.shape[1]))  # a tiny catalogue: fill up with the padding item
        positives = Rows.from_pairs(positive_u.to(items), positive_i.to(items), n_users, n_items)
        hits = positives.contains(torch.arange(n_users, device=items.device)[:, None], items)
        self.batches.append(
            {"rec.topk": torch.cat([hits, positives.sizes[:, None]], 1).cpu(), "rec.items": items.cpu()}
        )

    def get_data_struct(self) -> DataStruct:
        batches = [batch for share in distributed.gather(self.batches) for batch in share]
        self.batches, self.latest = [], copy.deepcopy(self.data_struct)
        for key in batches[0]:
            self.latest.set(key, torch.cat([batch[key] for batch in batches]))
        return self.latest


class LooplessNDCG(NDCG):
    """RecBole's NDCG, whose own code loops over the users."""

    def metric_info(self, pos_index: np.ndarray, pos_len: np.ndarray) -> np.ndarray:
        places = np.arange(pos_index.shape[1])
        discounts = 1 / np.log2(places + 2)
        return np.cumsum(pos_index * discounts, axis=1) / discounts.cumsum()[np.minimum(places, pos_len[:, None] - 1)]
