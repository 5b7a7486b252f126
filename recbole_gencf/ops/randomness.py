"""Random numbers for scoring, which follow from a user's history and not from who else is in the batch."""

import torch
from torch import Tensor


def _mixed(keys: Tensor) -> Tensor:
    """The finaliser of MurmurHash3, in place on int64. The masks make the shifts logical."""
    for factor in (0xFF51AFD7ED558CCD - 2**64, 0xC4CEB9FE1A85EC53 - 2**64):
        keys.bitwise_xor_((keys >> 33).bitwise_and_(2**31 - 1)).mul_(factor)
    return keys


class RowRandom:
    """Each draw at a cell is a hash of the seed, the row's items, the cell's column and the number of the draw.

    >>> random = RowRandom(x, seed=2020)  # x [B, I] holds the histories
    >>> x_t = x * (random.uniform() < 0.8)
    """

    def __init__(self, x: Tensor, seed: int) -> None:
        self.shape, self.draws = x.shape, 0
        columns = _mixed(torch.arange(x.shape[1], device=x.device) + (1 + seed << 31))
        self._keys = (_mixed(((x != 0) * columns).sum(1, keepdim=True) + seed) + columns).view(-1)

    def _uniform(self, keys: Tensor) -> Tensor:
        self.draws += 1
        return (_mixed(keys + self.draws * 0x9E3779B97F4A7C15 % 2**63) >> 41).add(2**22 + 0.5).div_(2**23)

    def uniform(self) -> Tensor:
        """`[B, I]`, between 0 and 1."""
        return self._uniform(self._keys).view(self.shape)

    def uniform_at(self, cells: Tensor) -> Tensor:
        """What `uniform` would give at `cells`, which count along the flattened matrix."""
        return self._uniform(self._keys.index_select(0, cells))

    def normal(self) -> Tensor:
        """`[B, I]`, from the standard normal distribution."""
        return torch.special.ndtri(self.uniform())

    def binomial(self, trials: Tensor, rate: Tensor) -> Tensor:
        """`[B, I]`, from arguments of that shape."""
        return binomial_quantile(self.uniform().view(-1), trials.reshape(-1), rate.reshape(-1)).view(self.shape)

    def poisson(self, mean: Tensor) -> Tensor:
        """`[B, I]`, from means of that shape."""
        mean = mean.reshape(-1)
        return _quantile(self.uniform().view(-1), -mean, mean).view(self.shape)


def binomial_quantile(u: Tensor, trials: Tensor, rate: Tensor) -> Tensor:
    """The quantiles `u [N]` of `Binomial(trials [N], rate [N])`."""
    rate = rate.clamp(max=1 - 2**-24)
    return _quantile(u, trials * rate.neg().log1p_(), rate / (1 - rate), trials)


def _quantile(u: Tensor, log_mass: Tensor, odds: Tensor, trials: Tensor | None = None) -> Tensor:
    """Climb a distribution of counts until its mass passes `u`, with ever fewer cells.

    `P(0)` is `exp(log_mass)`, and `P(k + 1) / P(k)` is `odds / (k + 1)`, times `trials - k` if those are given.
    """
    counts, mass = torch.zeros_like(u), log_mass.exp()
    cells = (u > mass).nonzero()[:, 0]
    limit = torch.full_like(u, torch.inf) if trials is None else trials
    # Each row: the mass still to climb, the log of the last count's, the log odds, and the highest count.
    state = torch.stack([each.index_select(0, cells) for each in (u - mass, log_mass, odds, limit)], 1).double()
    state[:, 2].log_()
    k = 0
    while len(cells):
        left, log_last, log_odds, most = state.unbind(1)
        steps = torch.arange(k, k + min(max(k, 2), 64), device=u.device, dtype=state.dtype)
        ratios = log_odds[:, None] - steps.log1p()
        if trials is not None:
            ratios += (most[:, None] - steps).clamp_(min=0).log_()
        logs = ratios.cumsum_(1).add_(log_last[:, None])
        short = left[:, None] - logs.exp().cumsum_(1)
        # Rounding can leave `u` above all the mass, so the climb also ends where the tail has died away.
        going = (short > 0) & (steps + 1 < most[:, None]) & ((logs > -20) | (logs > log_last[:, None]))
        counts.index_copy_(0, cells, going[:, :-1].sum(1).add_(k + 1).to(counts.dtype))
        state[:, 0], state[:, 1] = short[:, -1], logs[:, -1]
        kept = going[:, -1].nonzero()[:, 0]
        cells, state, k = cells.index_select(0, kept), state.index_select(0, kept), k + len(steps)
    return counts
