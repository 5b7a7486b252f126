"""What can be learnt of GPU runs without a GPU. `test_cuda.py` has the real ones."""

import pytest
import torch
from support import community_rows, core_model
from torch.testing import assert_close

from recbole_gencf.core.catalogue import GuidedFlowCF, GuidedStageCF
from recbole_gencf.core.flowcf import CFlowCF, FlowCF
from recbole_gencf.core.guidance import Guided
from recbole_gencf.core.stagecf import StageCF
from recbole_gencf.ops.tensors import top_k

CASES = [
    (FlowCF, {"s_steps": 3, "dims_mlp": [12, 12]}),
    (FlowCF, {"prior": "gaussian"}),
    (CFlowCF, {}),
    (FlowCF, {"shortcuts": False}),
    (StageCF, {"shortcuts": False, "graph_rank": None, "average_epochs": 1}),
    *((StageCF, {"sampler": sampler}) for sampler in ("one_pass", "mean", "bridge", "poisson")),
    (StageCF, {"scheme": "M2", "noise": "gaussian"}),
    (GuidedFlowCF, {}),
    (GuidedStageCF, {}),
]


@pytest.mark.parametrize(("model_class", "settings"), CASES)
def test_a_step_and_a_ranking_stay_on_the_models_device(model_class, settings, monkeypatch):
    monkeypatch.setattr("recbole_gencf.core.guidance.guide.DENSE_ITEMS", 50)  # the pruned guide
    rows = community_rows()
    model = core_model(model_class, rows, **settings)
    if isinstance(model, Guided):
        model.finish(rows, None)
        model.reranker.fit(torch.randn(9, 5, len(model.reranker.mean)), torch.rand(9, 5), steps=2)

    def step_and_rank():
        torch.manual_seed(0)
        model.train().zero_grad()
        model.loss(rows).backward()
        model.after_step(1)
        return model.network.item_in.grad, top_k(model.scorer()(rows), 3)[0]

    expected = step_and_rank()
    # Take the branches for other devices. A tensor made without naming its device lands on meta, which holds no data.
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    with torch.device("meta"):
        found = step_and_rank()
    assert_close(found, expected, atol=1e-4, rtol=1e-4)
