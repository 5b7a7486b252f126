"""MaskCF: its definition against a sum written out by hand, and its shortcuts against the definition."""

import pytest
import torch
from support import community_rows, core_model, random_rows
from torch.testing import assert_close

from recbole_gencf.core.maskcf import MaskCF
from recbole_gencf.core.maskcf.shortcuts import sample_items
from recbole_gencf.core.maskcf.start import default_temperature
from recbole_gencf.errors import UserError
from recbole_gencf.ops import softmax
from recbole_gencf.ops.rows import Rows


class EveryOther(MaskCF):
    """A mask that is the same at every call."""

    def path(self, x):
        return x * (x.cumsum(1) % 2)


def awkward_rows():
    """Among them are users with no item, with one, and with all."""
    x = random_rows(300, 50).dense()
    x[:2], x[1, 7], x[2] = 0, 1, 1
    return Rows.from_dense(x).with_values(None)


def loss_and_gradients(model, loss):
    return loss.detach(), *torch.autograd.grad(3 * loss, list(model.network.parameters()))


def test_the_loss_is_the_likelihood_of_the_masked_items_among_those_not_kept():
    model = core_model(EveryOther, random_rows(20, 5, 0.5), embedding_size=3, temperature=0.2)
    table, bias = model.network.vectors.data.mul_(1000), model.network.bias.data
    z = torch.cosine_similarity(table[0] + table[3], table) / 0.2 + bias  # items 0 and 3 are kept, 1 and 4 masked
    expected = z[[1, 2, 4]].exp().sum().log() - z[[1, 4]].mean()
    assert_close(model.dense_loss(torch.tensor([[1.0, 1, 0, 1, 1]])), expected)


@pytest.mark.parametrize("temperature", [None, 0.02])
def test_the_shortcut_has_the_definitions_loss_and_gradients(temperature, monkeypatch):
    monkeypatch.setattr(softmax, "block_cells", lambda *_, **__: 100)  # several blocks of users, and of items
    rows = awkward_rows()
    model = core_model(EveryOther, rows, embedding_size=8, temperature=temperature)
    expected = loss_and_gradients(model, model.dense_loss(rows.dense()))
    monkeypatch.setattr(model.network.__class__, "__call__", None)  # the shortcut never runs the dense network
    assert_close(loss_and_gradients(model, model.loss(rows)), expected, atol=1e-4, rtol=1e-4)


def test_the_shortcut_masks_as_the_definition_does():
    rows = community_rows(n_users=4000)
    model = core_model(MaskCF, rows, embedding_size=8, mask_rate=0.2)
    other = core_model(MaskCF, rows, embedding_size=8, mask_rate=0.8)
    assert_close(model.loss(rows), model.dense_loss(rows.dense()), atol=0, rtol=0.01)
    assert other.loss(rows) > 1.1 * model.loss(rows)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_over_many_steps_a_sample_of_items_gives_nearly_the_full_gradient(dtype, monkeypatch):
    monkeypatch.setattr(softmax, "rough_dtype", lambda device: dtype)
    rows = random_rows(100, 400, torch.linspace(0.01, 0.2, 400))
    model, found = core_model(EveryOther, rows, embedding_size=8, sampled_items=200), []
    for _ in range(34):
        found.append(loss_and_gradients(model, model.loss(rows)))
        model.after_step(1)
    for part, exact in enumerate(loss_and_gradients(model, model.dense_loss(rows.dense()))):
        assert (torch.stack([each[part] for each in found]).mean(0) - exact).norm() < 0.1 * exact.norm()


def test_each_step_samples_as_many_items_and_each_item_comes_at_even_intervals():
    popularity, drawn, probabilities = (
        torch.cat([torch.tensor([1e6, 1e4]), torch.arange(1.0, 99)]),
        [],
        torch.zeros(100),
    )
    for step in torch.arange(200.0):
        items, own = sample_items(popularity, 20, step)
        probabilities[items] = own
        assert len(items.unique()) == 20
        drawn.append(torch.bincount(items, minlength=100))
    assert probabilities[:2].tolist() == [1, 1]
    assert_close(probabilities[2:], 18 * popularity[2:].sqrt() / popularity[2:].sqrt().sum())
    # Independent draws would stray by 15 or so.
    assert (torch.stack(drawn).cumsum(0) - torch.arange(1, 201)[:, None] * probabilities).abs().max() < 4


@torch.no_grad()
def test_the_scorer_gives_the_definitions_scores():
    rows = awkward_rows()
    model, items = core_model(MaskCF, rows, embedding_size=8), torch.randint(50, (300, 7))
    expected = model.predict(rows.dense())
    assert_close(model.scorer()(rows), expected)
    assert_close(model.scorer().at(rows, items), expected.gather(1, items))
    assert_close(expected[0], model.network.bias)  # an empty history gets the popular items


def test_the_temperature_falls_as_the_data_grows():
    def of(n_users, n_items):
        return default_temperature(
            Rows.from_pairs(torch.arange(n_users), torch.zeros(n_users).long(), n_users, n_items)
        )

    assert of(30, 10**6) == 0.25
    assert of(10**5, 1000) == of(1000, 10**5) == pytest.approx(0.1934, abs=1e-4)
    assert of(10**6, 10**6) == 0.08


def test_the_width_follows_the_catalogue_even_as_it_grows():
    before = core_model(MaskCF, random_rows(30, 64))
    grown, rows = MaskCF(65, before.settings), random_rows(30, 65)
    grown.go_on_from(before)
    grown.prepare(rows)
    assert [model.network.vectors.shape[1] for model in (before, grown, MaskCF(9000, before.settings))] == [32, 64, 192]
    assert_close(grown.scorer()(rows.where(rows.items < 64))[:, :64], before.scorer()(rows.columns(torch.arange(64))))


def test_a_new_item_starts_among_the_items_of_its_users():
    old = community_rows()
    fans = torch.arange(3, 40, 8)  # of the fourth group, which has the items 45 to 59
    rows = Rows.from_pairs(torch.cat([old.users, fans]), torch.cat([old.items, torch.full((5,), 120)]), 160, 122)
    before = core_model(MaskCF, old, embedding_size=8)
    model = MaskCF(122, before.settings)
    model.go_on_from(before)
    model.prepare(rows)
    vectors = model.network.vectors.detach()
    assert torch.equal(vectors[:120], before.network.vectors)
    assert 45 <= torch.cosine_similarity(vectors[120], vectors[:120]).argmax() < 60
    assert all(each.isfinite().all() for each in loss_and_gradients(model, model.loss(rows)))  # 121 has no user


def test_masking_nothing_is_refused():
    with pytest.raises(UserError, match="mask_rate must be above 0"):
        core_model(MaskCF, community_rows(), mask_rate=0)
