"""Checkpoints: safe to open, whole, tied to their data, and migrated from format 1."""

import os
import pickle
import shutil
import sys
import zipfile
from pathlib import Path

import pytest
import torch
from other_project import Notes, halve
from recbole.config import Config
from recbole.quick_start import load_data_and_model
from recbole.trainer import Trainer
from recbole.utils import get_model
from support import ROOT, command, pipeline, trainer_of, write_communities, write_inter

import recbole_gencf
from recbole_gencf import UserError
from recbole_gencf.host.checkpoints import TRUST, read_checkpoint

FORMAT_1 = ROOT / "tests/released/format-1"


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    write_communities(folder / "dataset")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setattr(sys, "argv", ["test"])
        config, model, (train_data, valid, _) = pipeline(epochs=1, checkpoint_dir=folder)  # a Path among the settings
        trainer = Trainer(config, model)
        trainer.fit(train_data, valid)
    return trainer.saved_model_file


@pytest.fixture
def checkpoint(written):
    """A copy, which this process does not take for its own."""
    return Path(shutil.copy(written, "copy.pth"))


def edited(file, model_class=None, **settings):
    state = read_checkpoint(file)
    state["config"].final_config_dict.update(settings)
    state["config"].model_class = model_class or state["config"].model_class
    torch.save(state, "edited.pth", pickle_protocol=4)
    return "edited.pth"


def test_it_finds_its_data_from_another_folder_or_asks(checkpoint, tmp_path):
    assert load_data_and_model(checkpoint)[2].item_num == 121
    moved = edited(checkpoint, data_path="/gone/toy")
    with pytest.raises(UserError, match="data_path"):
        load_data_and_model(moved)
    write_communities(tmp_path / "moved")
    assert load_data_and_model(moved, data_path="moved")[2].item_num == 121


def test_other_data_is_refused_with_the_cause(checkpoint, toy):
    config, model, _ = pipeline(seed=5)
    with pytest.raises(UserError, match="other rows"):
        trainer_of(config, model).resume_checkpoint(checkpoint)
    header, *lines = toy.read_text().splitlines()
    for changed in (lines[::-1], [*lines, "u1\tnew\t1\t1"]):
        toy.write_text("\n".join([header, *changed]))
        with pytest.raises(UserError, match="item ids"):
            load_data_and_model(checkpoint, data_path="dataset")


def test_recboles_models_are_tied_to_their_rows_under_our_commands(toy):
    file = command("train", model="Pop", dataset="toy")["checkpoint"]
    assert load_data_and_model(file)[1].item_cnt.sum() == 1280
    with pytest.raises(UserError, match="other rows"):
        load_data_and_model(edited(file, seed=5))


class Call:
    def __init__(self, *call):
        self.call = call

    def __reduce__(self):
        return self.call


MAKES_A_FOLDER = Call(os.mkdir, ("made",))


@pytest.mark.parametrize(
    "value",
    [
        MAKES_A_FOLDER,
        Call(eval, ("__import__('os').mkdir('made')",)),
        Call(Config, ("BPR", "x", None, {"a": "os.mkdir('made')"})),  # it evaluates strings
        Call(getattr, (Path("made"), "mkdir")),
        Call(write_inter, (Path("made/file"), [])),  # the project's own function
        Call(Notes, (1,)),
        [halve],
        shutil.rmtree,
    ],
    ids=range(8),
)
def test_a_checkpoint_from_elsewhere_calls_nothing(checkpoint, value):
    with pytest.raises(UserError, match=TRUST):
        load_data_and_model(edited(checkpoint, note=value))
    assert not Path("made").exists()


def test_nor_does_it_through_its_settings(checkpoint):
    with pytest.raises(UserError, match="not a RecBole model"):
        load_data_and_model(edited(checkpoint, write_inter))
    with pytest.raises(UserError, match="teacher"):
        load_data_and_model(edited(checkpoint, get_model("KD_DAGFM"), teacher="__import__('os').mkdir('made')"))
    Path("cache").write_bytes(pickle.dumps(MAKES_A_FOLDER))
    load_data_and_model(edited(checkpoint, dataset_save_path="cache", dataloaders_save_path="cache"))
    assert not Path("made").exists()


def test_nor_when_it_replaces_one_that_this_process_wrote(toy):
    config, model, (_, _, test) = pipeline()
    trainer = trainer_of(config, model)
    trainer.write_checkpoint()
    torch.save(MAKES_A_FOLDER, trainer.saved_model_file)
    with pytest.raises(UserError, match=TRUST):
        trainer.evaluate(test)


def test_the_opt_in_opens_anything(monkeypatch):
    torch.save(MAKES_A_FOLDER, "code.pth")
    monkeypatch.setenv(TRUST, "1")
    read_checkpoint("code.pth")
    assert Path("made").exists()


def test_a_module_that_only_the_file_names_is_not_imported(checkpoint, tmp_path, monkeypatch):
    Path("unnamed.py").write_text("from recbole.model.general_recommender.bpr import BPR\nclass Stray(BPR): pass")
    monkeypatch.syspath_prepend(tmp_path)
    file = edited(checkpoint, __import__("unnamed").Stray)
    assert read_checkpoint(file)["config"].model_class.__name__ == "Stray"
    del sys.modules["unnamed"]
    with pytest.raises(UserError, match=r"unnamed\.Stray.*import it first"):
        read_checkpoint(file)
    assert "unnamed" not in sys.modules


@pytest.mark.filterwarnings("ignore:Detected pickle protocol")
def test_the_users_own_torch_load_is_untouched(checkpoint):
    with pytest.raises(pickle.UnpicklingError):
        torch.load(checkpoint)


def test_damage_anywhere_is_refused(checkpoint):
    whole = checkpoint.read_bytes()
    zeroed = [whole[:start] + bytes(4096) + whole[start + 4096 :] for start in range(0, len(whole) - 4096, 9973)]
    for damaged in (b"", b"text", whole[:5000], whole[:-30], *zeroed):
        if damaged != whole:
            checkpoint.write_bytes(damaged)
            with pytest.raises(UserError, match="damaged"):
                read_checkpoint(checkpoint)


def test_a_torchscript_program_is_refused(checkpoint):
    with zipfile.ZipFile(checkpoint, "a") as archive:
        archive.writestr("archive/constants.pkl", b"")
    with pytest.raises(UserError, match="TorchScript"):
        read_checkpoint(checkpoint)


def test_a_later_format_is_refused(checkpoint):
    state = read_checkpoint(checkpoint)
    assert state["other_parameter"]["provenance"]["format"] == 2
    state["other_parameter"]["provenance"]["format"] = 3
    torch.save(state, checkpoint)
    with pytest.raises(UserError, match="Upgrade"):
        load_data_and_model(checkpoint)


@pytest.mark.parametrize("name", ["CFlowCF", "GuidedStageCF"])
def test_format_1_opens_scores_as_it_did_and_resumes_into_format_2(name):
    file = shutil.copy(FORMAT_1 / f"{name}.pth", "old.pth")
    stored = read_checkpoint(file)
    config, model, _, train_data, valid, _ = load_data_and_model(file, data_path=FORMAT_1)
    for settings in (config.final_config_dict, config.external_config_dict):
        assert settings["shortcuts"] is True
        assert settings.get("normalize_input") is (False if name == "CFlowCF" else None)
    config["epochs"] = stored["epoch"] + 1
    trainer = trainer_of(config, model)
    trainer.resume_checkpoint(file)
    # Adam's moments are stored by position, so the order of the weights is a part of the format.
    assert all(state["exp_avg"].shape == weight.shape for weight, state in trainer.optimizer.state.items())
    assert trainer.optimizer.state
    trainer.fit(train_data, valid)
    assert trainer.best_valid_result == stored["best_valid_result"]
    trainer.epochs += 9
    trainer.start_epoch = stored["epoch"] + 1
    trainer.fit(train_data, valid)
    again = read_checkpoint(file)
    assert (again["provenance"]["format"], again["epoch"] > stored["epoch"]) == (2, True)
    assert load_data_and_model(file, data_path=FORMAT_1)[0]["gencf_data_version"] == 1


def test_a_stock_checkpoint_keeps_its_split_under_our_commands(tmp_path):
    """RecBole's float32 times tie here, so exact ones would test on rows that it trained on."""
    rows = [(user, (user + age) % 12, 1_700_000_050 - age) for user in range(12) for age in range(5)]
    write_inter(tmp_path / "dataset/t/t.inter", rows, "user_id:token\titem_id:token\ttimestamp:float")
    settings = {"eval_args": {"order": "TO"}, "load_col": {"inter": ["user_id", "item_id", "timestamp"]}}
    config, model, (train_data, valid, test) = pipeline("BPR", "t", **settings)
    trainer = Trainer(config, model)
    trainer.fit(train_data, valid)
    found = recbole_gencf.evaluate(trainer.saved_model_file)
    assert found["ndcg@10"] == trainer.evaluate(test)["ndcg@10"]
