"""The MLP, its sparse form, its first weights and its running average."""

import oracles
import pytest
import torch
from support import community_rows, core_model, random_rows
from torch.testing import assert_close

from recbole_gencf.core.flowcf import FlowCF
from recbole_gencf.core.sparse_network import embed, hidden, time_shift
from recbole_gencf.ops.rows import Rows


def sparse_forward(network, x, t):
    return hidden(network, embed(network, x), time_shift(network, t)) @ network.item_out.T


@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize("n_users", [5, 1100])
def test_both_forms_equal_the_closed_one(normalize, n_users):
    rows, t = random_rows(n_users, 30), torch.rand(n_users)
    rows = rows.with_values(torch.rand(len(rows.items)) + 1)
    model = core_model(FlowCF, rows.with_values(None), dims_mlp=[32, 32, 8], normalize_input=normalize).eval()
    for weight in model.network.parameters():
        weight.data.normal_(std=0.2)  # the biases too
    x = rows.dense()
    expected = oracles.mlp(model.network, oracles.unit(x) if normalize else x, t)
    expected = expected, oracles.gradients(expected.square().mean(), model)
    for found in (model.network(x, t), sparse_forward(model.network, rows, t), sparse_forward(model.network, x, t)):
        assert_close((found, oracles.gradients(found.square().mean(), model)), expected)


@pytest.mark.parametrize("form", ["definition", "sparse", "dense"])
def test_the_input_meets_both_dropouts(form):
    rows = Rows.from_dense(torch.ones(4000, 6)).with_values(None)
    network = core_model(FlowCF, rows, dims_mlp=[6], input_dropout=0.5, dropout=0.2).network
    network.item_in.data = 0.1 * torch.eye(6)
    network.item_out.data = torch.eye(6, 7)
    network.time_in.weight.data.zero_()
    forward = network if form == "definition" else lambda x, t: sparse_forward(network, x, t)
    output = forward(rows if form == "sparse" else rows.dense(), torch.zeros(4000))
    kept = 0.5 * 0.8
    assert (output != 0).float().mean() == pytest.approx(kept * 0.8, abs=0.01)  # and then the hidden layer's
    assert output.max().item() == pytest.approx(torch.tensor(0.1 / kept).tanh().item() / 0.8, rel=1e-3)


@torch.no_grad()
def test_every_layers_dropout_is_alike_in_both_forms():
    rows, t = random_rows(1, 30, 0.5)[torch.zeros(20_000, dtype=torch.int64)], torch.full((20_000,), 0.4)
    network = core_model(FlowCF, rows, dims_mlp=[8, 8], dropout=0.3).network
    for scale in (1, 0):  # with no items, only the time's dropout reaches the first layer
        network.item_in.mul_(scale)
        found, expected = sparse_forward(network, rows, t), network(rows.dense(), t)
        assert_close(found.mean(0), expected.mean(0), atol=0.015, rtol=0)
        assert_close(found.std(0), expected.std(0), atol=0, rtol=0.04)


@pytest.mark.parametrize(("weight_init", "knows"), [("spectral", True), ("xavier", False)])
def test_a_spectral_start_knows_the_groups_before_training(weight_init, knows):
    rows = community_rows()
    scores = core_model(FlowCF, rows, weight_init=weight_init, dims_mlp=[24, 24]).scorer()(rows)
    top = (scores - 1e6 * rows.dense()).topk(5).indices
    assert ((top // 15 == torch.arange(160)[:, None] % 8).float().mean() > 0.8) == knows


def test_the_average_follows_the_first_step_at_once_and_later_ones_slowly():
    rows = random_rows(10, 20)
    model = core_model(FlowCF, rows, average_epochs=2)
    for steps, share in ((0, 1), (1000, 0.25)):  # half an epoch, of two
        model.steps.fill_(steps)
        before = model.average.item_out.clone()
        model.network.item_out.data += 1
        model.after_step(0.5)
        assert_close(model.average.item_out, before + share)
    x, t = rows.dense(), torch.full((10,), 8 / 9)
    assert_close(model.scorer()(rows), model.frozen().sampler(x, lambda *_: None))
    assert_close(model.frozen().network(x, t), oracles.mlp(model.average, x, t))


def test_going_on_from_a_model_keeps_its_scores_among_more_items():
    rows = random_rows(10, 20)
    old, wider = core_model(FlowCF, rows, s_steps=1), Rows(rows.starts, rows.items, 23)
    new = core_model(FlowCF, wider, s_steps=1, average_epochs=2)
    new.go_on_from(old)
    new.prepare(wider)
    assert_close(new.scorer()(wider)[:, :20], old.scorer()(rows))
