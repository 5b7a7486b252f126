"""The same code on a GPU. `pytest tests/test_cuda.py` runs these, and skips them where there is none."""

import copy

import oracles
import pandas as pd
import pytest
import torch
from recbole.data.interaction import Interaction
from support import MODELS, command, communities, core_model, pipeline, random_rows, small, train
from torch.testing import assert_close

import recbole_gencf
from recbole_gencf.core.flowcf import CFlowCF, FlowCF
from recbole_gencf.core.maskcf import MaskCF
from recbole_gencf.core.stagecf import StageCF
from recbole_gencf.ops import tensors

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")

AT_RANDOM = {"eval_args": {"split": {"RS": [8, 1, 1]}, "order": "RO", "group_by": "user"}}


@pytest.mark.parametrize(
    ("model_class", "settings"),
    [(FlowCF, {}), (CFlowCF, {}), (StageCF, {}), (StageCF, {"sampler": "mean", "graph_rank": None}), (MaskCF, {})],
)
def test_scores_equal_the_cpus(model_class, settings):
    rows = random_rows(200, 300)
    model = core_model(model_class, rows, **settings)
    on_card = copy.deepcopy(model).cuda().scorer()(rows.to("cuda"))
    assert_close(on_card.cpu(), model.scorer()(rows), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize(
    ("model_class", "settings"),
    [
        (FlowCF, {"prior": "gaussian", "dropout": 0}),
        (StageCF, {"decay": "exponential", "input_dropout": 0, "sampled_items": None}),
    ],
)
def test_the_shortcuts_gradients_equal_the_definitions(model_class, settings, monkeypatch):
    monkeypatch.setattr(tensors, "DENSE_STEP_CELLS", 0)
    rows, found = random_rows(200, 300), []
    model, rows = core_model(model_class, rows, **settings).cuda(), rows.to("cuda")
    for loss in (model.loss, lambda rows: model.dense_loss(rows.dense())):
        torch.manual_seed(1)
        found.append(oracles.gradients(loss(rows), model))
    assert_close(*found, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("name", MODELS)
def test_a_step_never_waits_for_the_card(toy, name):
    model, batch = pipeline(name)[1], Interaction({"user_id": torch.arange(1, 60, device="cuda")})
    optimizer = torch.optim.Adam(model.parameters(), fused=True)
    for mode in ("default", "error"):  # the first step makes the optimiser's state
        torch.cuda.set_sync_debug_mode(mode)
        try:
            model.calculate_loss(batch).backward()
            optimizer.step()
        finally:
            torch.cuda.set_sync_debug_mode("default")
    assert model.core.base.steps == 2


@pytest.mark.parametrize("path", ["dense", "dense amp", "shortcut", "shortcut amp"])
@pytest.mark.parametrize("name", MODELS)
def test_it_learns_and_serves(toy, name, path, monkeypatch):
    if "shortcut" in path:
        monkeypatch.setattr(tensors, "DENSE_STEP_CELLS", 0)
    result = train(name, epochs=15, enable_amp="amp" in path, **AT_RANDOM)
    assert result["settings"]["device"].startswith("cuda")
    assert result["test_result"]["recall@10"] > 0.95
    on_card, on_cpu = (recbole_gencf.load(result["model_dir"], device).recommend(k=5) for device in ("cuda", "cpu"))
    assert_close(on_card["score"].to_numpy(), on_cpu["score"].to_numpy(), atol=2e-3, rtol=2e-3)


@pytest.mark.parametrize("timed", [False, True])
@pytest.mark.parametrize("name", ["FlowCF", "GuidedMaskCF"])
def test_every_call_of_a_fitted_model_agrees_with_the_cpu(name, timed):
    events = pd.DataFrame(communities(), columns=["user_id", "item_id"])
    events = events.assign(timestamp=1.7e9 + 3600 * events.index) if timed else events
    old, new = events[:1500], events[1500:]
    on_card = recbole_gencf.fit(old, name, **small(name))
    on_card.save("model")
    calls = [
        lambda model: model.recommend(histories={"new": [1, 2]}, deny=[3], k=4)["score"],
        lambda model: model.score(new)["score"],
        lambda model: model.similar_items([5], k=3)["score"],
        lambda model: model.explain(0, 14, k=2)["contribution"],
        lambda model: pd.Series(model.evaluate(new))[["users"]],
    ]
    for call in calls:
        assert_close(call(on_card).to_numpy(), call(recbole_gencf.load("model")).to_numpy(), atol=2e-3, rtol=2e-3)
    assert len(on_card.update(new).history(0)) == 10


def test_a_checkpoint_from_the_card_resumes_there_and_opens_on_the_cpu(toy):
    first = train("GuidedMaskCF", epochs=2, **AT_RANDOM)
    on_cpu = recbole_gencf.evaluate(first["checkpoint"], device="cpu")
    assert on_cpu["ndcg@10"] == pytest.approx(first["test_result"]["ndcg@10"], abs=0.01)
    assert command("train", resume=first["checkpoint"], epochs=15)["test_result"]["recall@10"] > 0.95


@pytest.mark.parametrize("sampler", ["bridge", "poisson"])
def test_random_samplers_run(toy, sampler):
    result = train("StageCF", epochs=15, eval_step=15, sampler=sampler, sampling_steps=5, **AT_RANDOM)
    assert result["test_result"]["recall@10"] > 0.9


@pytest.mark.parametrize("name", ["EASE", "BPR", "Pop"])
def test_baselines_run(toy, name):
    result = command("train", model=name, dataset="toy", epochs=2, **AT_RANDOM)
    assert result["settings"]["device"].startswith("cuda")
    assert result["test_result"]["recall@10"] > 0


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_two_cards(toy):
    assert train(epochs=15, nproc=2, **AT_RANDOM)["test_result"]["recall@10"] > 0.95
