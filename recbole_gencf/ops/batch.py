"""A batch of users' rows, which a GPU can make dense without telling the host how many entries it has."""

from functools import cached_property
from operator import attrgetter
from typing import Any

import torch
from torch import Tensor

from recbole_gencf.ops.rows import Rows


def _gathered(name: str) -> Any:
    return property(attrgetter(f"gathered.{name}"))


class Batch(Rows):
    """`source[index]`, for binary rows. Its entries are gathered only when something asks for them."""

    source: Rows
    index: Tensor
    starts, items, values, times = map(_gathered, ("starts", "items", "values", "times"))

    def __init__(self, source: Rows, index: Tensor) -> None:
        vars(self).update(source=source, index=index, n_items=source.n_items)

    @cached_property
    def gathered(self) -> Rows:
        return self.source[self.index]

    def __len__(self) -> int:
        return len(self.index)

    @property
    def device(self) -> torch.device:
        return self.index.device

    def dense(self) -> Tensor:
        """Off the CPU, every entry of the source is written: to its row of the batch, or else to a spare row."""
        if self.index.is_cpu:
            return super().dense()
        size, source = len(self), self.source
        places = self.index.new_full((len(source),), size)
        places.scatter_(0, self.index, torch.arange(size, device=self.device))
        cells = torch.add(source.items, places.index_select(0, source.users), alpha=self.n_items)
        ones = torch.zeros((size + 1) * self.n_items, dtype=torch.bool, device=self.device).index_fill_(0, cells, True)
        return ones.view(size + 1, -1).index_select(0, places.index_select(0, self.index)).float()  # users may repeat
