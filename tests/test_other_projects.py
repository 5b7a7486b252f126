"""What ran before the plugin was imported runs after it, with the same result."""

import json
import os
import sys
from functools import partial
from pathlib import Path
from types import ModuleType

import other_project
import pytest
import recbole.trainer.trainer
import torch
from recbole.config import Config
from recbole.quick_start import load_data_and_model
from recbole.trainer import Trainer
from recbole.utils import get_model
from support import pipeline, python, train, write_communities

from recbole_gencf.host import registry
from recbole_gencf.models import FlowCF


@pytest.fixture(scope="module")
def without_plugin(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    toy = write_communities(folder / "dataset", time_field="timestamp")
    toy.write_text(toy.read_text() + "".join(toy.read_text().splitlines(keepends=True)[1:50]))  # repeated rows
    (folder / "kmeans_pytorch.py").write_text("kmeans = None")  # RecBole imports it, so such a project has it
    return folder, json.loads(python("import other_project; other_project.main()", cwd=folder))


@pytest.mark.slow
@pytest.mark.parametrize("model_class", other_project.SETTINGS, ids=lambda each: each.__name__)
def test_runs_and_checkpoints_are_the_same(model_class, without_plugin, monkeypatch):
    folder, results = without_plugin
    monkeypatch.chdir(folder)
    expected, earlier_checkpoint = results[model_class.__name__]
    assert other_project.run(model_class, f"after/{model_class.__name__}")[0] == expected
    config, model, _, _, _, test = load_data_and_model(earlier_checkpoint)
    assert type(model) is model_class
    assert Trainer(config, model).evaluate(test, model_file=earlier_checkpoint) == expected["metrics"]
    if model_class is other_project.MyMF:
        assert (model.notes.phase, model.scale(4)) == (other_project.Phase.WARM, 2)


def test_a_run_gets_back_whatever_it_put_in_its_checkpoint(toy):
    config, model, (train_data, valid, test) = pipeline("BPR", epochs=1, join=partial(os.path.join, "a"))
    trainer = Trainer(config, model)
    trainer.fit(train_data, valid)
    assert trainer.evaluate(test)["hit@10"] > 0


def test_recbole_may_be_edited_to_pass_weights_only():
    torch.save({"path": Path("a")}, "plain.pth", pickle_protocol=4)
    assert recbole.trainer.trainer.torch.load("plain.pth", map_location="cpu", weights_only=False)["path"] == Path("a")


@pytest.mark.parametrize("where", ["among RecBole's files", "in sys.modules"])
def test_a_projects_flowcf_keeps_its_name_but_not_under_our_commands(where, toy, monkeypatch):
    module = ModuleType("recbole.model.general_recommender.flowcf")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    if where == "in sys.modules":
        module.FlowCF = other_project.FlowCF
    else:
        monkeypatch.setattr(registry, "recbole_models", lambda: ["FlowCF"])
    registry.register_model(FlowCF)
    assert vars(module).setdefault("FlowCF", other_project.FlowCF) is other_project.FlowCF
    module.__spec__ = torch.__spec__
    assert get_model("FlowCF") is other_project.FlowCF
    assert "n_steps" not in Config("FlowCF", "toy")
    assert "flow steps" in train(epochs=1)["inference"]
