"""FlowCF's source distributions for `X_0` (Section 3.2 and Table 3), and the path from them to the data."""

from collections.abc import Callable

import torch
from torch import Tensor

from recbole_gencf.ops.rows import Rows
from recbole_gencf.ops.tensors import sortable

# Priors that are dense by nature: (a [B, I] tensor to take the shape from, item frequencies [I]) to X_0.
DENSE_PRIORS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "uniform": lambda like, frequency: torch.rand_like(like),
    "gaussian": lambda like, frequency: torch.randn_like(like),
    "binary": lambda like, frequency: torch.rand_like(like).round_(),
    "frequency": lambda like, frequency: frequency.expand_as(like),
}


def behavior_prior(frequency: Tensor, n_users: int) -> tuple[Tensor, Tensor]:
    """The (users, items) at which `X_0 ~ Bernoulli(f)` is one (Equation 11). Some pairs repeat.

    A cell that is hit `Poisson(-log(1 - f))` times is hit at all with probability `f`.
    So each item draws its number of hits, and spreads them evenly over the users.
    """
    rates = frequency.clamp(max=1 - 2**-24).neg().log1p().neg()
    items = torch.repeat_interleave(torch.poisson(rates * n_users).long())
    return torch.randint(n_users, items.shape, device=items.device), items


def interpolate(target: Rows, users: Tensor, items: Tensor, t: Tensor) -> Rows:
    """`t X_1 + (1 - t) X_0` (Equation 12), for binary `X_1 = target` and `X_0` one at `(users, items)`."""
    # One sort merges both. The lowest bit of a key tells which of the two it came from.
    tagged = torch.cat([target.keys * 2 + 1, torch.add(items, users, alpha=target.n_items) * 2])
    tagged = sortable(tagged, 2 * len(target) * target.n_items).sort().values.unique_consecutive()
    keys, repeats = (tagged >> 1).unique_consecutive(return_counts=True)
    rows = Rows.from_keys(keys, len(target), target.n_items)
    in_target = (tagged.index_select(0, repeats.cumsum(0) - 1) & 1).float()
    in_prior = repeats - in_target
    return rows.with_values(in_prior.lerp_(in_target, t.index_select(0, rows.users)))
