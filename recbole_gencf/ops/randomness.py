"""Random numbers for scoring, which follow from a user's history and not from who else is in the batch."""

import torch
from torch import Tensor


def _mixed(keys: Tensor) -> Tensor:
    """The finaliser of MurmurHash3, in place on int32. The masks make the shifts logical."""
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
        keys.bitwise_xor_((keys >> shift).bitwise_and_(2 ** (32 - shift) - 1)).mul_(_int32(factor))
    return keys


def _int32(number: int) -> int:
    return (number + 2**31) % 2**32 - 2**31


class RowRandom:
    """Each draw at a cell is a hash of the seed, the row's items, the cell's column and the number of the draw.

    >>> random = RowRandom(x, seed=2020)  # x [B, I] holds the histories
    >>> x_t = x * (random.uniform() < 0.8)
    """

    def __init__(self, x: Tensor, seed: int) -> None:
        self.shape, self.draws = x.shape, 0
        salt = _mixed(x.new_full((1,), _int32(seed + 1), dtype=torch.int32))
        columns = _mixed(torch.arange(x.shape[1], dtype=torch.int32, device=x.device) + salt)
        rows = _mixed(((x != 0) * columns).sum(1, keepdim=True, dtype=torch.int32) + salt)
        self._keys = (rows + columns).view(-1)

    def _uniform(self, keys: Tensor) -> Tensor:
        self.draws += 1
        return (_mixed(keys + _int32(self.draws * 0x9E3779B9)) >> 9).add(2**22 + 0.5).div_(2**23)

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
    if len(rate) and rate.max() > 0.5:  # counting the failures is then the shorter climb
        flipped = rate > 0.5
        counts = binomial_quantile(torch.where(flipped, 1 - u, u), trials, torch.minimum(rate, 1 - rate))
        return torch.where(flipped, trials - counts, counts)
    return _quantile(u, trials * rate.neg().log1p_(), rate / (1 - rate), trials)


def _quantile(u: Tensor, log_mass: Tensor, odds: Tensor, trials: Tensor | None = None) -> Tensor:
    """Climb a distribution of counts until its mass passes `u`, with ever fewer cells.

    `P(0)` is `exp(log_mass)`, and `P(k + 1) / P(k)` is `odds / (k + 1)`, times `trials - k` if those are given.
    """
    counts, left = torch.zeros_like(u), u - log_mass.exp()
    cells = (left > 0).nonzero()[:, 0]
    left, log_mass, odds = (each.index_select(0, cells).double() for each in (left, log_mass, odds))
    rise, fall = (odds, 0 * odds) if trials is None else (odds * trials.index_select(0, cells), odds)
    done = 0
    while len(cells):
        steps = range(done, done + min(max(done, 2), 16))
        mass, growth, climbed = log_mass.exp(), torch.ones_like(left), torch.zeros_like(cells, dtype=torch.uint8)
        for k in steps:
            climbed += (left > 0).view(torch.uint8)
            growth.mul_(torch.sub(rise, fall, alpha=k)).mul_(1 / (k + 1))
            left.addcmul_(mass, growth, value=-1)
        counts.index_add_(0, cells, climbed.to(counts.dtype))
        # Rounding can leave `u` above all the mass, so the climb also ends where the tail has died away.
        kept = ((left > 0) & ((mass * growth > 1e-9) | (growth > 1))).nonzero()[:, 0]
        cells, left, log_mass, growth, rise, fall = (
            each.index_select(0, kept) for each in (cells, left, log_mass, growth, rise, fall)
        )
        log_mass, done = log_mass.add_(growth.log_()), steps.stop
    return counts if trials is None else torch.minimum(counts, trials)
