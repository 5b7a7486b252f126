"""The flows' definition against the paper, and their shortcuts against the definition."""

import oracles
import pytest
import torch
from support import core_model, random_rows
from torch.testing import assert_close

from recbole_gencf.core import sparse_network
from recbole_gencf.core.flowcf import CFlowCF, FlowCF, shortcuts
from recbole_gencf.core.scorer import Scorer
from recbole_gencf.ops.rows import Rows

FREQUENCY = torch.tensor([0, 0.01, 0.3, 0.3, 0.9, 1])


def test_two_steps_in_closed_form():
    """With two steps left, the state moves half way to the prediction."""
    rows = random_rows(30, 40)
    x, times = rows.dense(), [torch.full((30,), i / 9) for i in (7, 8)]
    for model_class in (FlowCF, CFlowCF):
        model = core_model(model_class, rows, shortcuts=False)
        model.network.item_out.data *= 8
        half_way = (x + oracles.mlp(model.network, x, times[0])) / 2
        state = ((half_way >= 0.5) | (x > 0)).float() if model_class is FlowCF else half_way
        assert not torch.equal(state, x)
        assert_close(model.scorer()(rows), oracles.mlp(model.network, state, times[1]), atol=1e-4, rtol=1e-4)
        assert_close(model.trajectory(x), [(7 / 9, x), (8 / 9, state)], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("model_class", [FlowCF, CFlowCF])
@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize(("n_users", "dims"), [(60, [8, 6]), (3, [40])], ids=["gram form", "plain form"])
def test_the_loss_and_its_gradients_equal_the_definitions(model_class, normalize, n_users, dims):
    x_1 = random_rows(n_users, 50)
    model = core_model(model_class, x_1, dims_mlp=dims, dropout=0, normalize_input=normalize)
    torch.manual_seed(1)
    loss = model.loss(x_1)
    torch.manual_seed(1)  # the same draws again
    x_t = shortcuts.sparse_path(model, x_1, torch.randint(9, (n_users,)) / 9).dense()
    model.path = lambda *_: x_t
    torch.manual_seed(1)
    expected = model.dense_loss(x_1.dense())
    assert_close(loss, expected)
    assert_close(oracles.gradients(loss, model), oracles.gradients(expected, model), atol=1e-6, rtol=1e-4)


@pytest.mark.parametrize("model_class", [FlowCF, CFlowCF])
def test_so_do_those_under_a_dense_prior(model_class):
    x_1, results = random_rows(40, 50), []
    model = core_model(model_class, x_1, prior="gaussian", dropout=0, normalize_input=True)
    for loss in (model.loss, lambda rows: model.dense_loss(rows.dense())):
        torch.manual_seed(1)
        results.append((value := loss(x_1), oracles.gradients(value, model)))
    assert_close(*results)


@pytest.mark.parametrize("model_class", [FlowCF, CFlowCF])
@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize(
    ("n_steps", "s_steps", "n_users"), [(9, 1, 50), (9, 2, 1100), (9, 3, 50), (5, 5, 50), (50, 2, 1)]
)
def test_the_scores_equal_the_definitions(model_class, n_steps, s_steps, normalize, n_users):
    rows = random_rows(n_users, 80, 0.1)
    model = core_model(model_class, rows, n_steps=n_steps, s_steps=s_steps, normalize_input=normalize)
    model.network.item_out.data[::3] *= 8  # some items then turn on, and the bound rules others out
    assert (model.trajectory(rows.dense())[-1][1] > rows.dense()).any() == (s_steps > 1)
    scorer, expected, items = model.scorer(), Scorer(model.frozen())(rows), torch.randint(80, (n_users, 3))
    assert type(scorer) is not Scorer or (model_class is CFlowCF and normalize)
    assert_close(scorer(rows), expected, atol=1e-4, rtol=1e-4)
    assert_close(scorer.at(rows, items), expected.gather(1, items), atol=1e-4, rtol=1e-4)


def test_the_sparse_prior_is_bernoulli_with_independent_items():
    prior = Rows.from_pairs(*shortcuts.behavior_prior(FREQUENCY, 40_000), 40_000, 6).dense()
    assert_close(prior.mean(0), FREQUENCY, atol=0.01, rtol=0)
    assert (prior[:, 2] * prior[:, 3]).mean() == pytest.approx(0.09, abs=0.006)


def test_interpolation_merges_repeated_draws():
    x_1, t = random_rows(30, 6, 0.5), torch.rand(30)
    users, items = shortcuts.behavior_prior(FREQUENCY, 30)
    x_0 = Rows.from_pairs(users, items, 30, 6).dense()
    assert len(users) > x_0.sum()
    expected = core_model(CFlowCF, x_1).path(x_0, x_1.dense(), t[:, None])
    assert_close(shortcuts.interpolate(x_1, users, items, t).dense(), expected)


@pytest.mark.parametrize("model_class", [FlowCF, CFlowCF])
@pytest.mark.parametrize("prior", ["behavior", "frequency", "uniform", "binary", "gaussian"])
def test_x_t_has_the_mean_of_equation_15(model_class, prior):
    clipped_normal = 0.3156 if model_class is FlowCF else 0
    mean = {"behavior": FREQUENCY, "frequency": FREQUENCY, "gaussian": clipped_normal}.get(prior, 0.5)
    x_1 = torch.tensor([1.0, 0, 1, 0, 1, 0]).repeat(40_000, 1)
    rows = Rows.from_dense(x_1).with_values(None)
    model = core_model(model_class, rows, prior=prior)
    model.frequency.copy_(FREQUENCY)
    for t in (0, 0.3, 8 / 9):
        times = torch.full((40_000,), float(t))
        sparse = [shortcuts.sparse_path(model, rows, times).dense()] if prior == "behavior" else []
        for x_t in (model.path(model.prior(x_1), x_1, times[:, None]), *sparse):
            assert_close(x_t.mean(0), t * x_1[0] + (1 - t) * mean, atol=0.015, rtol=0)
            assert model_class is CFlowCF or set(x_t.unique().tolist()) == {0, 1}


def test_chunks_of_a_dense_prior_are_drawn_again_alike_for_the_gradient(monkeypatch):
    x_1, chunks = random_rows(40, 50), []
    model = core_model(FlowCF, x_1, prior="gaussian")
    monkeypatch.setattr(sparse_network, "CHUNK_CELLS", 200)
    torch.manual_seed(1)
    chunked = oracles.gradients(model.loss(x_1), model)
    monkeypatch.setattr(sparse_network, "checkpoint", lambda part, *args, **_: chunks.append(1) or part(*args))
    torch.manual_seed(1)
    assert_close(chunked, oracles.gradients(model.loss(x_1), model))
    assert len(chunks) == 5


@pytest.mark.parametrize("shortcuts", [True, False])
def test_float16_autocast_leaves_the_gradients_right(shortcuts):
    x_1, gradients = random_rows(500, 8000, 0.001), []
    model = core_model(FlowCF, x_1, dropout=0, shortcuts=shortcuts, dims_mlp=[8, 8])
    for enabled in (False, True):
        torch.manual_seed(1)
        with torch.autocast("cpu", torch.float16, enabled=enabled):
            loss = model.loss(x_1)
        gradients.append(torch.autograd.grad(loss, model.network.item_in)[0])
    assert (gradients[1] - gradients[0]).norm() < 0.03 * gradients[0].norm()
