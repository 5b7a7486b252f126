"""Sparse rows of a users x items matrix: the form that histories, noisy states and targets all take."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from recbole_gencf.ops.tensors import empty, sortable


def _runs(starts: Tensor, index: Tensor) -> tuple[Tensor, Tensor]:
    """The chosen runs of a flat array that `starts` divides: their new starts, and their elements' positions."""
    firsts = starts[index]
    sizes = starts[index + 1] - firsts
    starts = functional.pad(sizes.cumsum(0), (1, 0))
    positions = torch.repeat_interleave(firsts - starts[:-1], sizes)
    return starts, positions.add_(torch.arange(len(positions), device=starts.device))


def _run(starts: Tensor, index: slice) -> tuple[Tensor, slice]:
    """`_runs` for neighbouring runs, whose elements need no copy."""
    first, end, _ = index.indices(len(starts) - 1)
    starts = starts[first : end + 1]
    part = slice(int(starts[0]), int(starts[-1]))
    return starts - part.start, part


@dataclass(frozen=True, eq=False)
class Times:
    """When each entry's events took place: `values[starts[e]:starts[e + 1]]`, ascending, distinct and never empty."""

    starts: Tensor  # [entries + 1]
    values: Tensor  # [events], in float64; infinity stands for "now", whenever that is

    def __getitem__(self, entries: Tensor | slice) -> Times:
        starts, events = _run(self.starts, entries) if isinstance(entries, slice) else _runs(self.starts, entries)
        return Times(starts, self.values[events])

    @property
    def entries(self) -> Tensor:
        """The entry of each event."""
        return torch.repeat_interleave(self.starts.diff(), output_size=len(self.values))

    @property
    def latest(self) -> float:
        """The last known time, or minus infinity if there is none."""
        return float(functional.pad(self.values[self.values < torch.inf], (0, 1), value=-torch.inf).max())


@dataclass(frozen=True, eq=False)
class Rows:
    """Compressed sparse rows `[B, I]`. Row `u` holds `items[starts[u]:starts[u + 1]]`, ascending and distinct.

    Their `times` go with them when rows or entries are chosen or joined. `with_values` and `T` leave them behind.
    """

    starts: Tensor  # [B + 1]
    items: Tensor  # [entries]
    n_items: int
    values: Tensor | None = None  # [entries], or None for ones
    times: Times | None = None

    @classmethod
    def from_pairs(cls, users: Tensor, items: Tensor, n_users: int, n_items: int, times: Tensor | None = None) -> Rows:
        """Binary rows with a one at each (user, item). Pairs may repeat and come in any order.

        With `times`, each pair is an event. A pair's events at one time count once, and NaN stands for "now".
        """
        keys = sortable(users * n_items + items, n_users * n_items)
        if times is None:
            return cls.from_keys(keys.sort().values.unique_consecutive(), n_users, n_items)
        times, by_time = times.double().nan_to_num(torch.inf, torch.inf).sort()
        keys, by_key = keys[by_time].sort(stable=True)
        times = times[by_key]
        distinct = torch.ones_like(keys, dtype=torch.bool)
        distinct[1:] = (keys[1:] != keys[:-1]) | (times[1:] != times[:-1])
        keys, counts = keys[distinct].unique_consecutive(return_counts=True)
        rows = cls.from_keys(keys, n_users, n_items)
        return replace(rows, times=Times(functional.pad(counts.cumsum(0), (1, 0)), times[distinct]))

    @classmethod
    def from_keys(cls, keys: Tensor, n_users: int, n_items: int, values: Tensor | None = None) -> Rows:
        """Rows from ascending, distinct keys `user * n_items + item`."""
        keys = keys.long()
        firsts = torch.arange(n_users + 1, device=keys.device) * n_items
        return cls(torch.searchsorted(keys, firsts), keys % n_items, n_items, values)

    @classmethod
    def from_dense(cls, matrix: Tensor) -> Rows:
        keys = matrix.flatten().nonzero().flatten()
        return cls.from_keys(keys, len(matrix), matrix.shape[1], matrix.flatten()[keys])

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def device(self) -> torch.device:
        return self.items.device

    @property
    def sizes(self) -> Tensor:
        """The number of entries in each row, `[B]`."""
        return self.starts.diff()

    @cached_property
    def users(self) -> Tensor:
        """The row of each entry."""
        return torch.repeat_interleave(self.sizes, output_size=len(self.items))

    @property
    def keys(self) -> Tensor:
        return torch.add(self.items, self.users, alpha=self.n_items)

    @property
    def weights(self) -> Tensor:
        """`values`, with the ones written out."""
        return torch.ones(len(self.items), device=self.device) if self.values is None else self.values

    def to(self, device: torch.device | str) -> Rows:
        values = None if self.values is None else self.values.to(device)
        times = self.times and Times(self.times.starts.to(device), self.times.values.to(device))
        return Rows(self.starts.to(device), self.items.to(device), self.n_items, values, times)

    def with_values(self, values: Tensor | None) -> Rows:
        rows = Rows(self.starts, self.items, self.n_items, values)
        rows.__dict__.update({name: self.__dict__[name] for name in ("users", "_by_item") if name in self.__dict__})
        return rows

    def __getitem__(self, index: Tensor | slice) -> Rows:
        """The chosen rows, in the order given."""
        if isinstance(index, slice):
            starts, part = _run(self.starts, index)
            values = None if self.values is None else self.values[part]
            return Rows(starts, self.items[part], self.n_items, values, self.times and self.times[part])
        return self._pick(*_runs(self.starts, index))

    def where(self, keep: Tensor) -> Rows:
        """Only the entries for which `keep` is true."""
        positions = keep.nonzero().flatten()
        return self._pick(torch.searchsorted(positions, self.starts), positions)

    def _pick(self, starts: Tensor, positions: Tensor) -> Rows:
        values = None if self.values is None else self.values.index_select(0, positions)
        times = self.times and self.times[positions]
        return Rows(starts, self.items.index_select(0, positions), self.n_items, values, times)

    def columns(self, chosen: Tensor) -> Rows:
        """The `chosen` columns (ascending), numbered from 0 again."""
        renumber = torch.full((self.n_items,), -1, device=self.device)
        renumber[chosen] = torch.arange(len(chosen), device=self.device)
        items = renumber.index_select(0, self.items)
        return Rows(self.starts, items, len(chosen), self.values, self.times).where(items >= 0)

    def contains(self, users: Tensor, items: Tensor) -> Tensor:
        """Whether each (user, item) is an entry. The two arguments broadcast."""
        return self.find(users, items) < len(self.items)

    def find(self, users: Tensor, items: Tensor) -> Tensor:
        """The entry of each (user, item), or the number of entries where there is none."""
        wanted = users * self.n_items + items
        keys = functional.pad(self.keys, (0, 1), value=len(self) * self.n_items)
        entries = torch.searchsorted(keys, wanted)
        return entries.masked_fill_(keys[entries] != wanted, len(self.items))

    def union(self, other: Rows) -> Rows:
        if self.times or other.times:
            users, items, times = map(torch.cat, zip(self.events(), other.events(), strict=True))
            return Rows.from_pairs(users, items, len(self), self.n_items, times)
        users, items = torch.cat([self.users, other.users]), torch.cat([self.items, other.items])
        return Rows.from_pairs(users, items, len(self), self.n_items)

    @property
    def untimed(self) -> Rows:
        return self.with_values(self.values) if self.times else self

    def events(self) -> tuple[Tensor, Tensor, Tensor]:
        """The user, item and time of each event. With no times, each entry is one event, now."""
        if self.times is None:
            return self.users, self.items, torch.full_like(self.items, torch.inf, dtype=torch.float64)
        entries = self.times.entries
        return self.users[entries], self.items[entries], self.times.values

    def between(self, start: float, end: float) -> Rows:
        """The events after `start`, up to and including `end`."""
        assert self.times is not None
        kept = ((self.times.values > start) & (self.times.values <= end)).nonzero()[:, 0]
        starts = torch.searchsorted(kept, self.times.starts)
        return replace(self, times=Times(starts, self.times.values[kept])).where(starts.diff() > 0)

    def earliest(self) -> Rows:
        """Only the first event of each entry."""
        if self.times is None:
            return self
        starts = torch.arange(len(self.items) + 1, device=self.device)
        return replace(self, times=Times(starts, self.times.values[self.times.starts[:-1]]))

    def stamped(self) -> Rows:
        """With the last known time in place of "now", so that those events age from here on."""
        if self.times is None or not self.times.values.isinf().any():
            return self
        users, items, times = self.events()
        return Rows.from_pairs(users, items, len(self), self.n_items, times.clamp(max=self.times.latest))

    def item_counts(self) -> Tensor:
        return torch.bincount(self.items, minlength=self.n_items)

    def row_sums(self, values: Tensor) -> Tensor:
        return values.new_zeros(len(self)).index_add_(0, self.users, values)

    def unit(self) -> Rows:
        """Each row scaled to length 1."""
        squares = self.sizes if self.values is None else self.row_sums(self.values.square()).clamp_(min=1e-24)
        lengths = squares.sqrt().index_select(0, self.users)
        return self.with_values(lengths.reciprocal_() if self.values is None else self.values / lengths)

    def dense(self) -> Tensor:
        return empty(len(self), self.n_items, self.device).zero_().index_put_((self.users, self.items), self.weights)

    @cached_property
    def _by_item(self) -> tuple[Tensor, Tensor, Tensor]:
        order = sortable(self.items, self.n_items).sort(stable=True).indices
        return functional.pad(self.item_counts().cumsum(0), (1, 0)), self.users.index_select(0, order), order

    @property
    def T(self) -> Rows:
        starts, users, order = self._by_item
        return Rows(starts, users, len(self), None if self.values is None else self.values.index_select(0, order))

    def __matmul__(self, table: Tensor) -> Tensor:
        """`[B, I] @ [I, d]`, as a sum of the table's rows. Gradients flow to the table."""
        if table.requires_grad and torch.is_grad_enabled():
            return _SumOfRows.apply(table, self)
        values = None if self.values is None else self.values.to(table.dtype)
        return functional.embedding_bag(
            self.items, table.detach(), self.starts, mode="sum", per_sample_weights=values, include_last_offset=True
        )

    def sampled_product(self, left: Tensor, right: Tensor) -> Tensor:
        """`left [B, d] @ right [I, d].T` at this matrix's entries only."""
        # The gradient of `self @ right` with respect to the values is just that, and torch has a kernel for it.
        kernel = torch.ops.aten._embedding_bag_per_sample_weights_backward
        return kernel(left.detach().float(), right.detach(), self.items, self.starts, self.users, 0)


class _SumOfRows(torch.autograd.Function):
    """`embedding_bag`'s own backward pass is several times slower than a product with the transpose."""

    @staticmethod
    def forward(ctx: Any, table: Tensor, rows: Rows) -> Tensor:
        ctx.rows = rows
        return rows @ table

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return ctx.rows.T @ gradient.contiguous(), None
