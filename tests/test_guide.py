"""The guide against dense linear algebra, and its choices."""

import oracles
import pytest
import torch
from support import community_rows, core_model, random_rows, train
from torch.testing import assert_close

from recbole_gencf.core.catalogue import GuidedFlowCF
from recbole_gencf.core.guidance import choosing, guide, ridge
from recbole_gencf.core.guidance.choosing import choose_weight, coordinate_search, fit_reranker_if_it_helps
from recbole_gencf.core.guidance.guide import Guide
from recbole_gencf.core.guidance.reranker import Reranker, Signals
from recbole_gencf.core.guidance.ridge import Ridge
from recbole_gencf.host.checkpoints import read_checkpoint
from recbole_gencf.ops.rows import Rows


def ridge_scores(rows, settings, width=1000):
    fitted = Guide()
    fitted.fit_low_pass(rows, 7)
    fitted.fit_ridge(rows, settings, width)
    return fitted.ridge_scores(rows)


def test_with_no_normalisation_it_is_ease():
    r = random_rows(60, 40)
    expected = r.dense() @ oracles.ease(r.dense(), 2 * r.dense().sum(0).mean())
    assert_close(ridge_scores(r, Ridge(2, 0, 0, 0)), expected)


def test_blocks_equal_one_solve_where_groups_do_not_mix(monkeypatch):
    rows, settings = community_rows(), Ridge(4, 1, 0.3, 0.2)
    expected, sizes, solve = ridge_scores(rows, settings), [], ridge.solve
    monkeypatch.setattr(guide, "DENSE_ITEMS", 50)
    monkeypatch.setattr(ridge, "BLOCK_ITEMS", 90)
    monkeypatch.setattr(ridge, "solve", lambda gram, settings: sizes.append(len(gram)) or solve(gram, settings))
    assert_close(ridge_scores(rows, settings, width=20), expected)
    assert len(sizes) > 1
    assert max(sizes) <= 90


def test_a_large_catalogue_trains_saves_and_loads(toy, monkeypatch):
    for module in (guide, choosing):
        monkeypatch.setattr(module, "DENSE_ITEMS", 60)
    monkeypatch.setattr(ridge, "BLOCK_ITEMS", 90)
    result = train("GuidedFlowCF", guide_neighbours=20, guide_weight=1, epochs=1)
    assert result["test_result"]["recall@10"] > 0.95
    assert read_checkpoint(result["checkpoint"])["state_dict"]["core.guide.weights"].shape == (120, 20)


@torch.no_grad()
def test_the_blend_and_the_reranker_are_as_documented():
    rows = random_rows(300, 160).union(Rows.from_dense(torch.arange(300.0)[:, None] > 2 * torch.arange(160) - 20))
    model, r = core_model(GuidedFlowCF, rows), rows.dense()  # the last users have few unseen items, or none
    model.finish(rows, None)
    network = model.base.scorer()(rows) / model.scales[0]
    blend = model.scorer()(rows)
    assert_close(blend, (network + r @ model.guide.weights / model.scales[1]) / 2)

    degrees, vectors, items = r.sum(0), model.guide.vectors, torch.arange(160).expand(300, -1)
    low_pass = (r / degrees.sqrt()) @ vectors @ vectors.T * degrees.sqrt()
    assert_close(model.guide.low_pass(rows, items)[..., 2], low_pass)

    model.reranker.fit(torch.randn(50, 20, 8), torch.rand(50, 20), steps=20)
    before, after = (each.masked_fill(r > 0, -1e9)[:50].topk(100).indices for each in (blend, model.scorer()(rows)))
    assert not torch.equal(before, after)
    assert torch.equal(before[0].sort().values, after[0].sort().values)
    assert torch.equal(model.scorer()(rows)[r > 0], blend[r > 0])
    assert model.scorer()(rows).isfinite().all()


@pytest.mark.parametrize("blend_knows", [False, True])
def test_the_reranker_is_kept_only_where_it_beats_the_blend(blend_knows):
    features, reranker = torch.randn(3000, 20, 8), Reranker()
    answer = (features[..., 0] if blend_knows else -features[..., 3].abs()).argmax(1)
    fit_reranker_if_it_helps(
        reranker, Signals(*features[:2000].unbind(2)), torch.eye(20)[answer[:2000]] > 0, torch.ones(2000).long()
    )
    assert reranker.fitted != blend_knows
    assert blend_knows or (reranker(features[2000:]).argmax(1) == answer[2000:]).float().mean() > 0.5


def test_climbing_finds_a_peak_on_either_side():
    assert coordinate_search(lambda x, y: -abs(x - 3) - abs(y), [range(5), range(5)], (1, 2)) == [3, 0]


@pytest.mark.parametrize("informed", [0, 1])
def test_the_blend_leans_to_the_part_that_knows(informed):
    hits, parts = torch.rand(400, 60) < 0.3, torch.rand(2, 400, 60)
    parts[informed] += 0.3 * hits
    weight = choose_weight(*parts, hits, hits.sum(1))
    assert weight >= 0.8 if informed else weight <= 0.2


def test_a_refit_keeps_the_choices_and_no_validation_means_the_defaults():
    def choices(**settings):
        state = read_checkpoint(train("GuidedFlowCF", "ml-100k", **settings)["checkpoint"])["state_dict"]
        return (
            state["core.ridge"].tolist(),
            state["core.weight"].item(),
            bool(state["core.reranker.outer"].any()),
        )

    defaults = [8, 0.5, 0.3, 0.1], 0.5, False
    assert choices(refit=True) == choices() != defaults
    assert choices(**{"eval_args.split": {"RS": [0.9, 0, 0.1]}}) == defaults
