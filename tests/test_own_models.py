"""A user's own model, named as `my_module:MyModel`, in `train`, `--resume`, `--nproc`, `export` and `evaluate`."""

import os
import sys
from pathlib import Path

import pytest
import torch
from support import SMALL, command, refusal, train

import recbole_gencf
from recbole_gencf import UserError
from recbole_gencf.host.checkpoints import read_checkpoint
from recbole_gencf.host.names import REGISTERED
from recbole_gencf.models.adapters import MADE

pytestmark = pytest.mark.slow

MODULE = """
from pathlib import Path
from recbole.model.general_recommender.bpr import BPR
from recbole_gencf.core.flowcf import FlowCF

Path("imported").touch()

class OwnLoss(FlowCF):
    def dense_loss(self, x):
        return super().dense_loss(x) + self.network(x, x[:, 0]).abs().mean()

class OwnSampler(FlowCF):
    def sampler(self, x, report):
        return -super().sampler(x, report)

class OwnBPR(BPR):
    pass

class Pop(FlowCF):
    pass
"""


def forget():
    """As in a new process."""
    sys.modules.pop("own_models", None)
    Path("imported").unlink(missing_ok=True)
    for name in ("OwnLoss", "OwnSampler", "OwnBPR"):
        REGISTERED.pop(name, None)
        MADE.pop(name, None)
        sys.modules.pop(f"recbole.model.general_recommender.{name.lower()}", None)


@pytest.fixture(autouse=True)
def own_models(toy, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("own_models.py").write_text(MODULE)
    yield
    forget()


def test_a_new_loss_gives_an_ordinary_saved_model():
    model = recbole_gencf.fit(dataset="toy", model="own_models:OwnLoss", model_dir="model", **SMALL)
    assert model.result.test_result != train()["test_result"]
    forget()
    torch.testing.assert_close(*(each.recommend()["score"].tolist() for each in (recbole_gencf.load("model"), model)))
    assert not Path("imported").exists()


def test_a_new_sampler_loads_only_when_its_class_is_named(capsys):
    folder = train("own_models:OwnSampler")["model_dir"]
    assert "--model=own_models:OwnSampler" in capsys.readouterr().out
    forget()
    with pytest.raises(UserError, match="--model=own_models:OwnSampler"):
        recbole_gencf.load(folder)
    assert not Path("imported").exists()
    assert len(recbole_gencf.load(folder, model="own_models:OwnSampler").recommend(users=["u0"])) == 10


@pytest.mark.parametrize("name", ["own_models:OwnLoss", "own_models:OwnBPR"])
def test_a_checkpoint_opens_only_when_its_class_is_named(capsys, name):
    result = command("train", model=name, dataset="toy", epochs=2)
    os.utime(result["checkpoint"], (0, 0))  # a process trusts the files that it wrote, while they are untouched
    forget()
    for words in (["train", "--resume"], ["export"], ["evaluate"]):
        assert "--model" in refusal(capsys, *words, result["checkpoint"])
    assert not Path("imported").exists()
    assert recbole_gencf.evaluate(result["checkpoint"], model=name).items() >= result["test_result"].items()
    forget()
    assert command("train", resume=result["checkpoint"], model=name)["test_result"] == result["test_result"]


def test_a_checkpoints_settings_cannot_name_code(capsys):
    file = train()["checkpoint"]
    checkpoint = read_checkpoint(file)
    checkpoint["config"]["model"] = "own_models:OwnLoss"
    torch.save(checkpoint, file, pickle_protocol=4)
    for words in (["train", "--resume"], ["export"], ["evaluate"]):
        assert "names code" in refusal(capsys, *words, file)
    assert not Path("imported").exists()


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("own_models.py:OwnLoss", "my_module:MyModel"),
        ("OwnLoss", "my_module:MyModel"),
        ("own_model:OwnLoss", "no module 'own_model'"),
        ("own_models:OwnLos", "'OwnLoss'"),
        ("own_models:Path", "must subclass"),
        ("own_models:Pop", "another name"),
    ],
)
def test_a_wrong_name_is_explained(capsys, name, advice):
    assert advice in refusal(capsys, "train", "--dataset=toy", f"--model={name}")


def test_two_processes_return_the_model_and_keep_the_choice_on_histories():
    settings = SMALL | {"nproc": 2, "use_gpu": False, "save_histories": False}
    model = recbole_gencf.fit(dataset="toy", model="own_models:OwnSampler", **settings)
    assert (type(model.core).__name__, len(model.users)) == ("OwnSampler", 160)
    model.save("model")
    assert not Path("model/histories.safetensors").exists()
