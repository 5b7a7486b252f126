"""StageCF's definition against its mathematics, its shortcuts against the definition, and that each variant learns."""

from itertools import pairwise

import oracles
import pytest
import torch
from support import community_rows, core_model, random_rows
from torch.testing import assert_close

from recbole_gencf import UserError, preset
from recbole_gencf.core.saving import restored, saved_form
from recbole_gencf.core.scorer import Scorer
from recbole_gencf.core.stagecf import StageCF, gains
from recbole_gencf.core.stagecf.decays import DECAYS
from recbole_gencf.core.stagecf.item_graph import ExactGraph
from recbole_gencf.ops import losses
from recbole_gencf.ops.randomness import RowRandom
from recbole_gencf.ops.rows import Rows
from recbole_gencf.settings.yaml_text import read_yaml

K = 300


def exact_model(rows, **settings):
    exact = {"graph_rank": None, "sampled_items": None, "input_dropout": 0, "gamma": 3}
    return core_model(StageCF, rows, **exact | settings)


@pytest.mark.parametrize("rate", [1, 0.5])
def test_the_burn_down_is_binomial(rate):
    model, affinity = exact_model(random_rows(5, 8), decay_rate=rate), torch.full((50_000,), 0.5)
    x, p = model.path(torch.ones(50_000), torch.tensor(2.0), affinity), torch.tensor(-2 * rate / (1 + 3 * 0.5)).exp()
    assert x.mean() == pytest.approx(float(K * p), rel=0.002)
    assert x.var() == pytest.approx(float(K * p * (1 - p)), rel=0.03)


@pytest.mark.parametrize("decay", DECAYS)
def test_each_decay_falls_from_one_and_draws_around_its_survival(decay):
    model, times = exact_model(random_rows(5, 8), decay=decay), torch.tensor([0, 0.04, 1, 2, 3.5])
    survival = model.survival(times, 0.0)
    assert survival[0] == pytest.approx(1, abs=1e-3)
    assert (survival.diff() < 0).all()
    drawn = model.path(torch.ones(5, 40_000), times[:, None], torch.zeros(5, 40_000))
    assert 0 <= drawn.min() <= drawn.max() <= K
    assert_close(drawn.mean(1) / K, survival, atol=0.005, rtol=0)


def test_the_other_decays_in_closed_form():
    survival = {name: DECAYS[name].survival(torch.tensor(3.0)).item() for name in ("power", "linear")}
    assert survival == {"power": 1 / 16, "linear": 1 / 4}


def test_gaussian_noise_reaches_its_scale_at_the_end():
    model, r = exact_model(random_rows(5, 8), scheme="M2", noise="gaussian", noise_scale=0.19), torch.ones(50_000)
    x = model.path(r, torch.tensor(4.0), 0 * r)
    assert (x.mean(), x.var()) == (pytest.approx(0.9, abs=0.01), pytest.approx(0.19, abs=0.005))


@pytest.mark.parametrize("gain", gains.GAINS.values())
def test_no_gain_passes_the_room(gain):
    ones = torch.ones(5, 100)
    assert gain(K * ones, 3 * ones, ones, RowRandom(ones, 0)).max() == 3


def test_items_are_sampled_by_the_root_of_their_counts_and_start_at_their_frequency():
    rows = random_rows(200, 40)
    model, counts = exact_model(rows, sampled_items=10), rows.dense().sum(0) + 0.5
    assert_close(model.inclusion, 10 * counts.sqrt() / counts.sqrt().sum())
    assert_close(model.network.item_out[:, -1].sigmoid(), counts / 201)


def test_m2_steps_toward_its_prediction():
    r = (rows := random_rows(20, 30)).dense()
    model = exact_model(rows, scheme="M2", sampling_steps=1)  # whose one step has the rate 1
    prediction = oracles.mlp(model.network, oracles.unit(r), torch.full((20,), 0.25))
    assert_close(model.trajectory(r)[-1][1], K * torch.maximum(r, prediction.clamp(max=1)), atol=1e-3, rtol=1e-4)


def test_the_bridge_with_the_true_q_has_the_forward_marginals_and_ends_at_x0():
    model, times, r = exact_model(random_rows(5, 8)), torch.linspace(4, 0, 9), torch.ones(1, 30_000)
    x, random = model.path(r, times[0], 0 * r), RowRandom(r, 0)
    for t, earlier in pairwise(times):
        x += gains.bridge(K - x, K - x, model.step_rate(t, earlier, 0 * r), random)
        p = float(earlier.neg().exp())
        assert x.mean() == pytest.approx(K * p, rel=0.01)
        assert x.var() == pytest.approx(K * p * (1 - p), rel=0.04, abs=1e-3)


@pytest.mark.parametrize("rank", [None, 30])
def test_the_graph_is_exact_as_it_is_or_at_full_rank(rank):
    r = (rows := random_rows(40, 30)).dense()
    assert_close(exact_model(rows, graph_rank=rank).graph(r), r @ oracles.item_graph(r), atol=1e-5, rtol=1e-4)


def test_a_low_rank_graph_keeps_the_diagonal():
    rows = random_rows(40, 30)
    assert_close(exact_model(rows, graph_rank=2).graph(torch.eye(30)).diag(), oracles.item_graph(rows.dense()).diag())


def test_related_items_decay_more_slowly():
    rows, history, items = community_rows(), torch.zeros(1, 120), [0, 1, 2, 3, 100]  # four of a group, and a stranger
    history[0, items] = 1
    for gamma, related_last_longer in ((3, True), (0, False)):
        model = core_model(StageCF, rows, gamma=gamma)
        survival = model.survival(torch.tensor(2.0), model.graph(history))[0, items]
        assert (survival[:4].min() > survival[4]) == related_last_longer


@pytest.mark.parametrize("form", ["instantaneous", "finite_time", "unweighted"])
def test_the_loss_in_closed_form(form):
    settings = {"importance_weight": False} if form == "unweighted" else {"objective": form}
    r = (rows := random_rows(20, 30)).dense()
    model = exact_model(rows, decay="exponential", **settings)
    torch.manual_seed(1)
    t, speed = torch.randint(1, 101, (20, 1)) * 0.04, 1 / (1 + 3 * r @ oracles.item_graph(r))
    p = torch.exp(-t * speed)
    weight = {"instantaneous": p, "finite_time": (torch.exp((0.04 - t) * speed) - p) / 0.04, "unweighted": 1}[form]
    q = K * (1 - torch.exp(-t)) * oracles.mlp(model.network, oracles.unit(r * p), t[:, 0] / 4).sigmoid()
    torch.manual_seed(1)
    assert_close(
        model.dense_loss(r), (weight * (q - K * r * (1 - p) * q.log())).sum(1).mean() / K, atol=1e-4, rtol=1e-4
    )


def test_the_loss_is_least_at_the_true_expectation():
    model, t, r = exact_model(random_rows(5, 8)), torch.full((100, 1), 30.0), (torch.arange(100) < 30).float()[:, None]
    model.loss_weight = lambda *_: 1
    x_t = r * K * torch.linspace(0.1, 0.3, 30).repeat(4)[:100, None]  # E[X_0 - X_t] is 0.3 * 0.8 of the ceiling

    def loss(estimate):
        return model.objective(torch.full((100, 1), estimate).logit(), r, x_t, t, 0 * r)

    assert min([0.1, 0.2, 0.23, 0.24, 0.25, 0.3, 0.8], key=loss) == 0.24


LOSSES = [{}, {"objective": "finite_time"}, {"importance_weight": False}, {"graph_rank": 3}, {"decay": "power"}]


@pytest.mark.parametrize(
    "settings", [*LOSSES, {"scheme": "M0"}, {"scheme": "M2"}, {"scheme": "M3", "noise": "gaussian"}], ids=str
)
def test_the_exact_loss_and_its_gradients_equal_the_definitions(settings, monkeypatch):
    monkeypatch.setattr(losses, "block_cells", lambda like: 1)  # blocks of 512 items, so three of them
    rows, results = random_rows(20, 1200, 0.02), []
    model = exact_model(rows, **settings)
    for loss in (model.loss, lambda rows: model.dense_loss(rows.dense())):
        torch.manual_seed(1)
        results.append((value := loss(rows), oracles.gradients(value, model)))
    assert_close(*results, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("scheme", ["M0", "M1"])
def test_the_sampled_gradient_averages_to_the_exact_one(scheme):
    rows = random_rows(20, 40, 0.1)
    model = exact_model(rows, n_steps=1, diffusion_time=1, decay="exponential", sampled_items=12, scheme=scheme)
    exact = oracles.gradients(model.dense_loss(rows.dense()), model)  # the sampled items are the only randomness
    draws = torch.stack([oracles.gradients(model.loss(rows), model) for _ in range(200)])
    assert (draws[0] - exact).norm() > 0.3 * exact.norm()
    assert (draws.mean(0) - exact).norm() < 0.12 * exact.norm()


@pytest.mark.parametrize(
    "settings", [{}, {"scheme": "M0"}, {"scheme": "M2", "sampler": "one_pass"}, {"sampling_time": 3}], ids=str
)
def test_one_pass_equals_the_definitions(settings):
    rows, items = random_rows(30, 40), torch.randint(40, (30, 2))
    model = exact_model(rows, **settings)
    t = 0 if model.settings.scheme == "M0" else model.settings.sampling_time / 4
    expected = oracles.mlp(model.network, oracles.unit(rows.dense()), torch.full((30,), t))
    assert type(model.scorer()) is not Scorer
    assert_close([model.scorer()(rows), Scorer(model.frozen())(rows)], [expected, expected])
    assert_close(model.scorer().at(rows, items), expected.gather(1, items))


def test_the_bridge_equals_the_definitions_draw_for_draw():
    rows = random_rows(30, 40)
    model = exact_model(rows, scheme="M3", sampling_time=4, sampling_steps=6)
    found, expected = model.scorer()(rows), Scorer(model.frozen())(rows)
    assert type(model.scorer()) is not Scorer
    assert (expected[rows.dense() == 0] >= 1).float().mean() > 0.5
    assert torch.isclose(found, expected, atol=1e-3).all(1).sum() >= 29  # a rounding error may tip one draw
    assert model.inference == "6 bridge steps"


@pytest.mark.parametrize("sampler", gains.GAINS)
def test_a_step_gains_q_times_the_rate(sampler):
    r = random_rows(400, 40).dense()
    model = exact_model(Rows.from_dense(r), sampler=sampler, sampling_time=2, sampling_steps=4, burn_up_share=0.25)
    [(start, before), (end, after)] = model.trajectory(r)
    speed = 1 / (1 + 3 * r @ oracles.item_graph(r))
    q = (
        K
        * (1 - torch.tensor(-2.0).exp())
        * oracles.mlp(model.network, oracles.unit(r), torch.full((400,), 0.5)).sigmoid()
    )
    rate = (torch.exp(-1.5 * speed) - torch.exp(-2 * speed)) / (1 - torch.exp(-2 * speed))
    assert (start, end) == (2, 1.5)
    assert torch.equal(before, K * r)
    assert_close((after - before).mean(0), (q * rate * (1 - r)).mean(0), atol=0.4, rtol=0.02)


@pytest.mark.parametrize(
    "settings", [{"sampler": "bridge"}, {"sampler": "poisson"}, {"sampler": "bridge", "shortcuts": False}], ids=str
)
def test_a_random_sampler_gives_a_user_the_same_scores_in_any_batch(settings):
    rows = random_rows(140, 40)
    scorer, state = exact_model(rows, sampling_steps=4, **settings).scorer(), torch.get_rng_state()
    together, order = scorer(rows), torch.arange(139, -1, -1)
    assert torch.equal(torch.get_rng_state(), state)
    assert_close(scorer(rows[order]), together[order])
    assert_close(torch.cat([scorer(rows[user : user + 1]) for user in (0, 77, 139)]), together[[0, 77, 139]])
    assert not torch.equal(exact_model(rows, sampling_steps=4, seed=1, **settings).scorer()(rows), together)


def test_the_papers_procedure_has_none_of_our_additions():
    rows = random_rows(20, 30)
    model = core_model(StageCF, rows, **read_yaml(preset("StageCF-paper")))
    assert (model.average, type(model.graph), model.settings.weight_init) == (None, ExactGraph, "xavier")
    assert (model.inference, bool((model.inclusion == 1).all())) == ("100 bridge steps", True)


def test_the_exact_graph_is_saved_only_with_the_histories():
    rows = random_rows(20, 30)
    model = exact_model(rows, sampler="mean", sampling_steps=2)
    assert_close(restored(saved_form(model), 30).scorer()(rows), model.scorer()(rows))
    with pytest.raises(UserError, match="graph_rank"):
        saved_form(model, with_histories=False)


VARIANTS = [
    {},
    {"shortcuts": False},
    {"sampled_items": 40, "weight_init": "spectral", "dims_mlp": [24, 16, 24]},
    {"decay": "linear"},
    {"decay": "gaussian"},
    *({"scheme": "M3", "sampler": sampler} for sampler in gains.GAINS),
    {"scheme": "M0"},
    {"scheme": "M2"},
    {"scheme": "M2", "noise": "gaussian"},
]


def share_in_own_group(settings):
    rows = community_rows()
    model = core_model(StageCF, rows, **{"dims_mlp": [24], "weight_init": "xavier", "sampling_steps": 4} | settings)
    optimizer = torch.optim.Adam(model.parameters(), 0.02, fused=True)
    for _ in range(120):
        optimizer.zero_grad()
        model.loss(rows).backward()
        optimizer.step()
    top = (model.scorer()(rows) - 1e6 * rows.dense()).topk(5).indices
    return (top // 15 == torch.arange(160)[:, None] % 8).float().mean()


@pytest.mark.slow
@pytest.mark.parametrize("settings", VARIANTS, ids=str)
def test_each_variant_finds_the_rest_of_a_users_group(settings):
    assert share_in_own_group(settings) > 0.9  # chance is 0.045


def test_predicting_gaussian_noise_learns_too():
    settings = {"scheme": "M3", "noise": "gaussian", "dims_mlp": [256], "input_dropout": 0, "noise_scale": 0.5}
    assert share_in_own_group(settings | {"sampling_time": 4}) > 0.3  # it ranks far worse, as the paper finds
