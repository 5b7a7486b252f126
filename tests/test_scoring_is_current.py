"""Scores follow the weights as they are now, and only an optimiser's step moves them."""

import pytest
import torch
from recbole.data.interaction import Interaction
from recbole.trainer import Trainer
from support import MODELS, pipeline, trainer_of
from torch.testing import assert_close

pytestmark = pytest.mark.usefixtures("toy")

USERS = Interaction({"user_id": torch.arange(1, 30)})


@pytest.mark.parametrize("trainer", [Trainer, trainer_of])
def test_one_step_reaches_the_scores(trainer):
    config, model, loaders = pipeline("StageCF", epochs=1, train_batch_size=1000)
    untrained = model.full_sort_predict(USERS)
    trainer(config, model).fit(loaders[0], saved=False, verbose=False)
    assert not torch.allclose(model.full_sort_predict(USERS), untrained)
    assert_close(model.core.average.state_dict(), model.core.network.state_dict())


@pytest.mark.parametrize("name", MODELS)
def test_calculate_loss_moves_nothing(name):
    _, model, _ = pipeline(name)
    for weight in model.core.base.network.parameters():
        weight.data += 0.01  # away from the average
    before = {key: value.clone() for key, value in model.state_dict().items()}
    model.calculate_loss(USERS).backward()
    assert_close(model.state_dict(), before, atol=0, rtol=0, equal_nan=True)


@pytest.mark.parametrize("name", ["FlowCF", "CFlowCF", "StageCF"])
def test_time_layers_edited_in_eval_mode_change_the_scores(name):
    model = pipeline(name)[1].eval()
    before = model.full_sort_predict(USERS)
    model.core.network.time_in.bias.data += 1
    assert not torch.allclose(model.full_sort_predict(USERS), before)
