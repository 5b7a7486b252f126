"""FlowCF's sparse path against the paper's dense equations."""

import oracles
import pytest
import torch
from support import core_model, random_rows
from torch.testing import assert_close

from recbole_gencf.core import recommender
from recbole_gencf.core.flowcf import CFlowCF, FlowCF
from recbole_gencf.core.priors import behavior_prior, interpolate
from recbole_gencf.ops.rows import Rows

FREQUENCY = torch.tensor([0, 0.01, 0.3, 0.3, 0.9, 1])


@pytest.mark.parametrize("model_class", [FlowCF, CFlowCF])
@pytest.mark.parametrize(("n_users", "dims"), [(60, [8, 6]), (3, [40])], ids=["gram form", "plain form"])
def test_loss_and_gradients_equal_the_dense_ones(model_class, n_users, dims):
    x1 = random_rows(n_users, 50)
    model = core_model(model_class, x1, dims_mlp=dims, dropout=0)
    torch.manual_seed(1)
    loss = model.loss(x1)
    torch.manual_seed(1)  # the same draws again
    t = torch.randint(9, (n_users,)) / 9
    expected = (oracles.mlp(model.network, model.sparse_input(x1, t).dense(), t) - x1.dense()).square().mean()
    assert_close(loss, expected)
    assert_close(oracles.gradients(loss, model), oracles.gradients(expected, model), atol=1e-6, rtol=1e-4)


@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize(("n_steps", "s_steps"), [(9, 1), (9, 2), (9, 3), (5, 5), (50, 2)])
@pytest.mark.parametrize("n_users", [50, 1100])
def test_scores_equal_algorithm_2(n_steps, s_steps, normalize, n_users):
    x = random_rows(n_users, 80, 0.1)
    model = core_model(FlowCF, x, n_steps=n_steps, s_steps=s_steps, normalize_input=normalize).eval()
    with torch.no_grad():
        model.network.item_out[::3] *= 8  # some items then turn on, and the bound rules others out
        expected, state = oracles.flow_scores(model, x.dense(), discrete=True)
        assert (state > x.dense()).any() == (s_steps > 1)
        assert_close(model.score(x), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("s_steps", [1, 2, 9])
def test_scores_equal_algorithm_3(s_steps):
    x = random_rows(20, 40)
    model = core_model(CFlowCF, x, s_steps=s_steps).eval()
    with torch.no_grad():
        for _ in range(2):  # the second round shows that nothing stale is kept
            assert_close(model.score(x), oracles.flow_scores(model, x.dense(), discrete=False)[0])
            model.network.item_out.mul_(2)


def test_the_prior_is_bernoulli_with_independent_items():
    prior = Rows.from_pairs(*behavior_prior(FREQUENCY, 40_000), 40_000, 6).dense()
    assert_close(prior.mean(0), FREQUENCY, atol=0.01, rtol=0)
    assert (prior[:, 2] * prior[:, 3]).mean() == pytest.approx(0.09, abs=0.006)


def test_interpolation_merges_repeated_draws():
    x1, t = random_rows(30, 6, 0.5), torch.rand(30)
    users, items = behavior_prior(FREQUENCY, 30)
    x0 = Rows.from_pairs(users, items, 30, 6).dense()
    assert len(users) > x0.sum()
    assert_close(interpolate(x1, users, items, t).dense(), t[:, None] * x1.dense() + (1 - t[:, None]) * x0)


@pytest.mark.parametrize("t", [0, 0.3, 8 / 9])
@pytest.mark.parametrize(
    ("model_class", "prior", "mean"),
    [
        (FlowCF, "behavior", FREQUENCY),
        (FlowCF, "uniform", 0.5),
        (FlowCF, "binary", 0.5),
        (FlowCF, "gaussian", 0.3156),  # the mean of a standard normal value, clipped to [0, 1]
        (CFlowCF, "behavior", FREQUENCY),
        (CFlowCF, "frequency", FREQUENCY),
        (CFlowCF, "uniform", 0.5),
        (CFlowCF, "binary", 0.5),
        (CFlowCF, "gaussian", 0),
    ],
)
def test_x_t_has_the_mean_of_equation_15(model_class, prior, mean, t):
    row = torch.tensor([1.0, 0, 1, 0, 1, 0])
    x1, times = Rows.from_dense(row.repeat(40_000, 1)).with_values(None), torch.full((40_000,), float(t))
    model = core_model(model_class, x1, prior=prior, dropout=0)
    model.frequency.copy_(FREQUENCY)
    x_t = model.sparse_input(x1, times).dense() if prior == "behavior" else model.dense_input(x1.dense(), times)
    assert_close(x_t.mean(0), t * row + (1 - t) * mean, atol=0.015, rtol=0)
    assert model_class is CFlowCF or set(x_t.unique().tolist()) == {0, 1}


def test_chunks_of_a_dense_prior_are_drawn_again_alike_for_the_gradient(monkeypatch):
    x1 = random_rows(40, 50)
    model = core_model(FlowCF, x1, prior="gaussian")
    monkeypatch.setattr(recommender, "CHUNK_CELLS", 200)
    torch.manual_seed(1)
    chunked = oracles.gradients(model.loss(x1), model)
    monkeypatch.setattr(recommender, "checkpoint", lambda part, *args, use_reentrant: part(*args))
    torch.manual_seed(1)
    assert_close(chunked, oracles.gradients(model.loss(x1), model))


def test_scores_come_from_the_running_average():
    x = random_rows(10, 20)
    model = core_model(FlowCF, x, average_epochs=2)
    model.steps.fill_(1000)
    before = model.trained.item_out.detach().clone()
    model.trained.item_out.data += 1
    model.begin_step(x, batch_size=5)  # half an epoch, of two
    assert_close(model.eval().network.item_out, before + 0.25)
