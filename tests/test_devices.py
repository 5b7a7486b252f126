"""The path that a GPU takes, run on the CPU. `test_cuda.py` has the tests that need a card."""

import pytest
import torch
from support import MODELS, community_rows, core_model, pipeline, random_rows, trainer_of
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from recbole_gencf.core.catalogue import GuidedFlowCF, GuidedMaskCF, GuidedStageCF
from recbole_gencf.core.flowcf import CFlowCF, FlowCF
from recbole_gencf.core.guidance import Guided
from recbole_gencf.core.maskcf import MaskCF
from recbole_gencf.core.stagecf import StageCF
from recbole_gencf.ops import tensors
from recbole_gencf.ops.batch import Batch
from recbole_gencf.ops.tensors import top_k


@pytest.fixture
def as_gpu(monkeypatch):
    """Call it to take the branches for other devices."""
    return lambda: monkeypatch.setattr(torch.Tensor, "is_cpu", False)


class Calls(TorchDispatchMode):
    """Records each operator with the shapes that it gives, and those that would make the host wait for a card."""

    def __init__(self):
        super().__init__()
        self.shapes, self.waits = [], []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        result = operator(*args, **(kwargs or {}))
        waits = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(operator.tags)
        if operator.overloadpacket in (torch.ops.aten.index, torch.ops.aten.index_put_):
            waits = any(each is not None and each.dtype == torch.bool for each in args[1])
        if waits and (kwargs or {}).get("output_size") is None:
            self.waits.append(operator.__name__)
        self.shapes.append((operator, [each.shape for each in tree_leaves(result) if isinstance(each, torch.Tensor)]))
        return result


def steps_of_an_epoch(name):
    """The calls of the trainer's own steps, on batches of equal size and of unequal histories."""
    config, model, (train, _, _) = pipeline(name, train_batch_size=40)
    uneven = model.histories.where(torch.rand(len(model.history_items)) < 0.7)
    model.history_starts, model.history_items = uneven.starts, uneven.items
    trainer, loss, starts = trainer_of(config, model), model.calculate_loss, []
    with Calls() as calls:
        trainer._train_epoch(
            train, 0, lambda batch: starts.append((len(calls.shapes), len(calls.waits))) or loss(batch)
        )
    # The first step also makes the optimiser's state.
    return [(calls.shapes[a[0] : b[0]], calls.waits[a[1] : b[1]]) for a, b in (starts[1:3], starts[2:4])]


@pytest.mark.parametrize("name", MODELS)
def test_a_training_step_has_fixed_shapes_and_waits_only_for_its_loss(name, toy, as_gpu):
    as_gpu()
    (shapes, waits), (next_shapes, _) = steps_of_an_epoch(name)
    assert shapes == next_shapes
    assert waits == ["_local_scalar_dense.default"]  # RecBole adds up the losses on the host


def test_the_count_sees_the_waits_of_the_cpus_path(toy):
    (shapes, waits), (next_shapes, _) = steps_of_an_epoch("FlowCF")
    assert shapes != next_shapes
    assert len(waits) > 2


def test_a_batch_equals_the_gathered_rows(as_gpu):
    rows, index = random_rows(20, 30), torch.tensor([7, 0, 19, 7, 3])
    assert torch.equal(Batch(rows, index).dense(), rows.dense()[index])
    assert torch.equal(Batch(rows, index).T.dense(), rows.dense()[index].T)
    as_gpu()
    assert torch.equal(Batch(rows, index).dense(), rows.dense()[index])


CASES = [
    (FlowCF, {"s_steps": 3, "dims_mlp": [12, 12]}),
    (FlowCF, {"prior": "gaussian"}),
    (CFlowCF, {}),
    (FlowCF, {"shortcuts": False}),
    (StageCF, {"shortcuts": False, "graph_rank": None, "average_epochs": 1}),
    *((StageCF, {"sampler": sampler}) for sampler in ("one_pass", "mean", "bridge", "poisson")),
    (StageCF, {"scheme": "M2", "noise": "gaussian"}),
    (MaskCF, {}),
    (GuidedFlowCF, {}),
    (GuidedStageCF, {}),
    (GuidedMaskCF, {}),
]


@pytest.mark.parametrize(("model_class", "settings"), CASES)
def test_a_large_step_and_a_ranking_stay_on_the_models_device(model_class, settings, as_gpu, monkeypatch):
    monkeypatch.setattr("recbole_gencf.core.guidance.guide.DENSE_ITEMS", 50)  # the pruned guide
    monkeypatch.setattr(tensors, "DENSE_STEP_CELLS", 0)
    rows = community_rows()
    model = core_model(model_class, rows, sampling_steps=3, **settings)
    if isinstance(model, Guided):
        model.finish(rows, None)
        model.reranker.fit(torch.randn(9, 5, len(model.reranker.mean)), torch.rand(9, 5), steps=2)

    def step_and_rank():
        torch.manual_seed(0)
        model.train().zero_grad()
        model.loss(rows).backward()
        return next(model.network.parameters()).grad, top_k(model.scorer()(rows), 3)[0]

    expected = step_and_rank()
    as_gpu()
    with torch.device("meta"):  # a tensor made without naming its device lands there, and holds no data
        found = step_and_rank()
    assert_close(found, expected, atol=1e-4, rtol=1e-4)
