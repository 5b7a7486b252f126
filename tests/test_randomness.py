"""Scoring's random numbers against SciPy's distributions."""

import pytest
import torch
from scipy import stats

from recbole_gencf.ops.randomness import RowRandom, binomial_quantile


def test_draws_are_uniform_and_independent_across_cells_users_and_draws():
    random = RowRandom(torch.eye(300), seed=2**32 - 1)
    first, second = random.uniform(), random.uniform()
    assert 0 < first.min() < first.max() < 1
    assert stats.kstest(first.flatten(), "uniform").pvalue > 0.01
    for one, other in ((first, second), (first[1:], first[:-1]), (first[:, 1:], first[:, :-1]), (first, first.T)):
        assert abs(stats.pearsonr(one.flatten(), other.flatten())[0]) < 0.015


@pytest.mark.parametrize(
    ("trials", "rate"), [(0, 0.5), (1, 0.3), (7, 0.01), (300, 0.04), (300, 0.97), (9, 1), (9, 0), (20_000, 0.1)]
)
def test_binomial_quantiles(trials, rate):
    u = torch.rand(500)
    found = binomial_quantile(u, torch.full((500,), float(trials)), torch.full((500,), float(rate)))
    below, at = (torch.tensor(stats.binom.cdf(count, trials, rate)) for count in (found - 1, found))
    rounding = 1e-7 * (trials + 10)
    assert ((below - rounding <= u) & (u <= at + rounding)).all()


@pytest.mark.parametrize("mean", [0, 0.2, 5, 200])
def test_poisson_draws(mean):
    drawn = RowRandom(torch.eye(100), 0).poisson(torch.full((100, 100), float(mean)))
    assert (drawn.mean(), drawn.var()) == (pytest.approx(mean, rel=0.05), pytest.approx(mean, rel=0.06))
