"""Checkpoints: safe to open, tied to their data, and resumable."""

import os
import pickle
import shutil
from pathlib import Path

import pytest
import torch
from recbole.config import Config
from recbole.quick_start import load_data_and_model
from recbole.trainer import Trainer
from support import command, pipeline, python, refusal, train, trainer_of

import recbole_gencf
from recbole_gencf import UserError
from recbole_gencf.host.checkpoints import TRUST, read_checkpoint

pytestmark = pytest.mark.usefixtures("toy")


def test_it_opens_in_a_new_process_and_another_folder(tmp_path):
    config, model, (train_data, valid, test) = pipeline()
    trainer = Trainer(config, model)
    trainer.fit(train_data, valid)
    (tmp_path / "elsewhere").mkdir()
    code = f"""
import recbole_gencf
from recbole.quick_start import load_data_and_model
from recbole.trainer import Trainer
config, model, _, _, _, test = load_data_and_model({os.path.abspath(trainer.saved_model_file)!r})
print(Trainer(config, model).evaluate(test, load_best_model=False)["ndcg@10"])"""
    assert float(python(code, cwd=tmp_path / "elsewhere")) == trainer.evaluate(test)["ndcg@10"]


def test_moved_data_is_asked_for():
    checkpoint = train()["checkpoint"]
    shutil.move("dataset", "moved")
    with pytest.raises(UserError, match="data_path"):
        load_data_and_model(checkpoint)
    assert load_data_and_model(checkpoint, data_path="moved")[2].item_num == 121


def test_names_are_unique():
    config, model, _ = pipeline()
    assert len({trainer_of(config, model).saved_model_file for _ in range(4)}) == 4


@pytest.mark.parametrize("name", ["FlowCF", "GuidedStageCF"])
@pytest.mark.parametrize("mode", ["full", "uni50"])
def test_a_run_killed_while_saving_resumes_to_the_same_result(name, mode, monkeypatch):
    settings = {"epochs": 8, "learning_rate": 0.002, "weight_init": "xavier", "eval_args.mode": mode}
    whole = train(name, **settings)
    save, calls = torch.save, []

    def dying_save(state, file, **options):
        calls.append(file)
        if len(calls) == 3:
            Path(file).write_bytes(b"half a file")
            raise SystemExit
        save(state, file, **options)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(torch, "save", dying_save)
        train(name, **settings, checkpoint_dir="broken")
    [checkpoint] = Path("broken").iterdir()
    for _ in range(2):  # the second time, the run is already finished
        resumed = command("train", resume=checkpoint)
        for key in ("best_valid_result", "test_result", "best_epoch"):
            assert resumed[key] == whole[key]
        assert (
            recbole_gencf.load(resumed["model_dir"])
            .recommend()
            .equals(recbole_gencf.load(whole["model_dir"]).recommend())
        )


def test_resuming_keeps_the_settings(capsys):
    checkpoint = train()["checkpoint"]
    assert "dropout=0.1" in refusal(capsys, "train", f"--resume={checkpoint}", "--dropout=0.5")
    assert command("train", resume=checkpoint, epochs=6)["best_epoch"] > 3


def test_other_data_is_refused_with_the_cause(toy):
    checkpoint = train()["checkpoint"]
    config, model, _ = pipeline(seed=5)
    with pytest.raises(UserError, match="other rows"):
        trainer_of(config, model).resume_checkpoint(checkpoint)
    header, *lines = toy.read_text().splitlines()
    for changed in (lines[::-1], [*lines, "u1\tnew\t1\t1"]):
        toy.write_text("\n".join([header, *changed]))
        with pytest.raises(UserError, match="item ids"):
            load_data_and_model(checkpoint)


class Call:
    def __init__(self, *call):
        self.call = call

    def __reduce__(self):
        return self.call


def test_code_in_a_checkpoint_runs_only_after_the_opt_in(monkeypatch):
    torch.save({"config": Call(os.mkdir, ("made",))}, "code.pth", pickle_protocol=4)
    torch.save({"config": Call(Config, ("BPR", "x", None, {"a": "os.mkdir('made')"}))}, "eval.pth", pickle_protocol=4)
    with pytest.raises(UserError, match=TRUST):
        load_data_and_model("code.pth")
    with pytest.raises(UserError, match="not a RecBole checkpoint"):
        load_data_and_model("eval.pth")
    assert not Path("made").exists()
    monkeypatch.setenv(TRUST, "1")
    read_checkpoint("code.pth")
    assert Path("made").exists()


@pytest.mark.skipif(torch.__version__ < (2, 6), reason="older torch has no safe default")
def test_the_users_own_torch_load_is_untouched():
    with pytest.raises(pickle.UnpicklingError):
        torch.load(train()["checkpoint"])


def test_a_cut_file_is_called_damaged():
    checkpoint = Path(train()["checkpoint"])
    checkpoint.write_bytes(checkpoint.read_bytes()[:5000])
    with pytest.raises(UserError, match="damaged"):
        load_data_and_model(checkpoint)
