"""The same code on a GPU. `pytest tests/test_cuda.py` runs these, and skips them where there is none."""

import copy

import pytest
import torch
from support import MODELS, core_model, random_rows, train
from torch.testing import assert_close

import recbole_gencf
from recbole_gencf.core.flowcf import CFlowCF, FlowCF
from recbole_gencf.core.stagecf import StageCF

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@pytest.mark.parametrize(
    ("model_class", "settings"), [(FlowCF, {}), (CFlowCF, {}), (StageCF, {}), (StageCF, {"sampler": "mean"})]
)
@torch.no_grad()
def test_scores_equal_the_cpus(model_class, settings):
    rows = random_rows(200, 300)
    model = core_model(model_class, rows, **settings).eval()
    assert_close(
        copy.deepcopy(model).cuda().scorer()(rows.to("cuda")).cpu(), model.scorer()(rows), atol=1e-3, rtol=1e-3
    )


@pytest.mark.parametrize("amp", [False, True])
@pytest.mark.parametrize("name", MODELS)
def test_it_learns_and_serves(toy, name, amp):
    result = train(name, epochs=15, enable_amp=amp, enable_scaler=amp)
    assert result["settings"]["device"].startswith("cuda")
    assert result["test_result"]["recall@10"] > 0.95
    on_card, on_cpu = (recbole_gencf.load(result["model_dir"], device).recommend(k=5) for device in ("cuda", "cpu"))
    assert_close(on_card["score"].to_numpy(), on_cpu["score"].to_numpy(), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("sampler", ["bridge", "poisson"])
def test_random_samplers_run(toy, sampler):
    assert train("StageCF", epochs=15, sampler=sampler)["test_result"]["recall@10"] > 0.9


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_two_cards(toy):
    assert train(epochs=15, nproc=2)["test_result"]["recall@10"] > 0.95
