"""StageCF's mathematics, and that each variant learns."""

from itertools import pairwise

import oracles
import pytest
import torch
from support import community_rows, core_model, random_rows
from torch.testing import assert_close

from recbole_gencf.core import samplers
from recbole_gencf.core.decay import DECAYS
from recbole_gencf.core.stagecf import StageCF
from recbole_gencf.ops import losses
from recbole_gencf.ops.losses import count_loss
from recbole_gencf.ops.rows import Rows

K = 300


def exact_model(rows, **settings):
    exact = {"graph_rank": rows.n_items, "sampled_items": None, "input_dropout": 0, "gamma": 3}
    return core_model(StageCF, rows, **exact | settings)


def test_forward_mean_and_variance_are_binomial():
    model, affinity = exact_model(random_rows(5, 8)), torch.full((50_000,), 0.5)
    x, p = model.burn_down(torch.tensor(2.0), affinity), torch.exp(torch.tensor(-2 / (1 + 3 * 0.5)))
    assert x.mean() == pytest.approx(float(K * p), rel=0.002)
    assert x.var() == pytest.approx(float(K * p * (1 - p)), rel=0.03)


@pytest.mark.parametrize("decay", DECAYS)
def test_each_decay_falls_from_one_and_draws_around_its_survival(decay):
    model, times = exact_model(random_rows(5, 8), decay=decay), torch.tensor([0, 0.04, 1, 2, 3.5])
    survival = model.survival(times, 0.0)
    assert survival[0] == pytest.approx(1, abs=1e-3)
    assert (survival.diff() < 0).all()
    drawn = model.burn_down(times[:, None], torch.zeros(5, 40_000))
    assert 0 <= drawn.min() <= drawn.max() <= K
    assert_close(drawn.mean(1) / K, survival, atol=0.005, rtol=0)


def test_the_bridge_with_the_true_q_has_the_forward_marginals_and_ends_at_x0():
    times, generator = torch.linspace(4, 0, 9), torch.Generator().manual_seed(0)
    x = torch.binomial(torch.full((1, 40_000), float(K)), torch.full((1, 40_000), times[0].neg().exp()))
    for now, then in pairwise(times.neg().exp().tolist()):
        room, rate = (K - x).flatten(), torch.full((40_000,), (then - now) / (1 - now))
        x += samplers.bridge(K - x, lambda cells, a=room, b=rate: (a[cells], b[cells]), generator).dense()
        assert x.mean() == pytest.approx(K * then, rel=0.01)
        assert x.var() == pytest.approx(K * then * (1 - then), rel=0.04)
    assert (x == K).all()


def test_the_graph_is_exact_at_full_rank_and_on_its_diagonal_at_any():
    rows = random_rows(40, 30)
    graph = oracles.item_graph(rows.dense())
    assert_close(exact_model(rows).graph.affinity(rows).dense(), rows.dense() @ graph, atol=1e-5, rtol=1e-4)
    one_item_each = Rows.from_dense(torch.eye(30))
    assert_close(exact_model(rows, graph_rank=2).graph.affinity(one_item_each).own, graph.diag())


def test_related_items_decay_more_slowly():
    rows, history = community_rows(), torch.zeros(1, 120)
    history[0, [0, 1, 2, 3, 100]] = 1  # four of one group, and a stranger
    for gamma, related_last_longer in ((3, True), (0, False)):
        model = core_model(StageCF, rows, gamma=gamma)
        survival = model.survival(torch.tensor(2.0), model.graph.affinity(Rows.from_dense(history)).own)
        assert (survival[:4].min() > survival[4]) == related_last_longer


@pytest.mark.parametrize("settings", [{}, {"objective": "finite_time"}, {"importance_weight": False}])
def test_the_exact_loss_has_the_dense_gradient(settings, monkeypatch):
    monkeypatch.setattr(losses, "CHUNK_CELLS", 8 * 40 * 7)  # several blocks of items
    rows = random_rows(40, 30)
    model = exact_model(rows, **settings)
    torch.manual_seed(1)
    loss = model.loss(rows)
    torch.manual_seed(1)  # the same draws again
    t = torch.randint(1, 101, (40,)) * 0.04
    x_t = rows.with_values(model.burn_down(t[rows.users], model.graph.affinity(rows).own)).dense()
    expected = oracles.stage_loss(model, rows.dense(), oracles.item_graph(rows.dense()), t[:, None], x_t)
    assert_close(oracles.gradients(loss, model), oracles.gradients(expected, model), atol=1e-5, rtol=1e-3)


def test_the_sampled_gradient_averages_to_the_exact_one():
    rows = random_rows(20, 40, 0.1)
    model = exact_model(rows, n_steps=1, diffusion_time=1, decay="exponential")  # no other randomness is left
    exact = oracles.gradients(model.loss(rows), model)
    model.inclusion.copy_(exact_model(rows, sampled_items=12).inclusion)
    draws = torch.stack([oracles.gradients(model.loss(rows), model) for _ in range(500)])
    assert (draws[0] - exact).norm() > 0.3 * exact.norm()
    assert (draws.mean(0) - exact).norm() < 0.08 * exact.norm()


def test_the_loss_is_least_at_the_true_expectation():
    owners = Rows.from_dense((torch.arange(100) < 30).float()[:, None])  # E[X_0 - X_t] is 0.3 * 0.8 of the ceiling

    def loss(estimate):
        logit, gain = torch.tensor([[estimate]]).logit(), torch.linspace(0.7, 0.9, 30)
        return count_loss(torch.ones(100, 1), logit, owners, gain, torch.tensor([0]), lambda _: torch.ones(100, 1))

    assert min([0.1, 0.2, 0.23, 0.24, 0.25, 0.3, 0.8], key=loss) == 0.24


@pytest.mark.parametrize("sampler", samplers.SAMPLERS)
def test_samplers_have_the_dense_distribution(sampler):
    rows = random_rows(40, 12, 0.3)
    model = exact_model(rows, sampler=sampler, sampling_time=4, sampling_steps=6).eval()
    copies = rows[torch.zeros(4000, dtype=torch.int64)]
    with torch.no_grad():
        expected = oracles.burn_up(model, copies.dense(), oracles.item_graph(rows.dense()), sampler)
        scores = model.score(copies)
    counts = scores if sampler == "mean" else scores.floor()
    assert_close(counts.mean(0), expected.mean(0), atol=0.05, rtol=0.02)
    assert_close(counts.std(0), expected.std(0), atol=0.05, rtol=0.08)


@torch.no_grad()
def test_random_samplers_repeat_and_leave_the_global_generator_alone():
    rows = random_rows(30, 40)
    model = exact_model(rows, scheme="M3", sampling_steps=5).eval()
    state, first = torch.get_rng_state(), model.score(rows)
    assert torch.equal(torch.get_rng_state(), state)
    assert torch.equal(model.score(rows), first)
    assert model.inference == "5 bridge steps"


VARIANTS = [
    {},
    {"objective": "finite_time"},
    {"gamma": 0},
    {"importance_weight": False},
    {"sampled_items": 40},
    {"weight_init": "spectral", "dims_mlp": [24, 16, 24]},
    *({"decay": decay} for decay in ("exponential", "power", "linear", "gaussian")),
    *({"scheme": "M3", "sampler": sampler} for sampler in samplers.SAMPLERS),
    {"scheme": "M0"},
    {"scheme": "M2"},
    {"scheme": "M2", "noise": "gaussian"},
]


def share_in_own_group(settings):
    rows = community_rows()
    model = core_model(StageCF, rows, **{"dims_mlp": [24], "weight_init": "xavier", "sampling_steps": 4} | settings)
    optimizer = torch.optim.Adam(model.parameters(), 0.02)
    for _ in range(120):
        optimizer.zero_grad()
        model.loss(rows).backward()
        optimizer.step()
    with torch.no_grad():
        top = (model.eval().score(rows) - 1e6 * rows.dense()).topk(5).indices
    return (top // 15 == torch.arange(160)[:, None] % 8).float().mean()


@pytest.mark.parametrize("settings", VARIANTS, ids=str)
def test_each_variant_finds_the_rest_of_a_users_group(settings):
    assert share_in_own_group(settings) > 0.9  # chance is 0.045


def test_predicting_gaussian_noise_learns_too():
    settings = {"scheme": "M3", "noise": "gaussian", "dims_mlp": [256], "input_dropout": 0, "noise_scale": 0.5}
    assert share_in_own_group(settings | {"sampling_time": 4}) > 0.3  # it ranks far worse, as the paper finds
