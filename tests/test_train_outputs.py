"""The files that `train` writes: nothing is replaced by mistake, and no finished work is lost."""

import json
import os
import stat
from contextlib import contextmanager
from pathlib import Path

import pytest
from support import SMALL, command, flags, refusal, train

import recbole_gencf
from recbole_gencf.cli import main
from recbole_gencf.training import pipeline
from recbole_gencf.training.fitting import Run

resource = pytest.importorskip("resource")
pytestmark = [pytest.mark.usefixtures("toy"), pytest.mark.slow]
TRAIN = ["train", "--model=FlowCF", "--dataset=toy", *flags(SMALL)]


def everything():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@contextmanager
def room_for(size):
    """Larger files fail to be written, as on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_an_output_that_names_something_else_is_refused_before_any_work(capsys):
    checkpoint = train(model_dir="model")["checkpoint"]
    Path("mine.yaml").write_text("seed: 1")
    Path("link.json").symlink_to("dataset/toy/toy.inter")
    Path("dataset/toy/toy.events").touch()
    Path("other").mkdir()
    for name in ("model.json", "weights.safetensors"):
        Path("other", name).write_text("{}")
    before = everything()
    for file in ("dataset/toy/toy.inter", "link.json", "mine.yaml", checkpoint, "model/model.json"):
        assert "Choose another" in refusal(capsys, *TRAIN, "--config_files=mine.yaml", f"--result_file={file}")
    for file in (checkpoint, "dataset/toy/toy.events"):
        assert "Choose another" in refusal(capsys, "evaluate", checkpoint, f"--result_file={file}")
    assert "Choose another" in refusal(capsys, *TRAIN, "--model_dir=new", "--result_file=new/result.json")
    for folder in ("other", "dataset/toy", "saved", "mine.yaml"):
        assert folder in refusal(capsys, *TRAIN, f"--model_dir={folder}")
        assert folder in refusal(capsys, "export", checkpoint, f"--output={folder}")
    assert everything() == before


def test_a_pipe_is_written_to():
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        assert main([*TRAIN, "--result_file=pipe"]) == 0
        assert json.load(pipe)["model"] == "FlowCF"
    assert Path("pipe").is_fifo()


def test_private_outputs_stay_private_and_the_folder_itself_stays():
    Path("model").mkdir(0o700)
    Path("result.json").touch(0o600)
    inode = Path("model").stat().st_ino  # a mount point could not be replaced
    train(model_dir="model")
    assert [stat.S_IMODE(os.stat(name).st_mode) for name in ("model", "result.json")] == [0o700, 0o600]
    assert Path("model").stat().st_ino == inode


def test_a_full_disk_is_one_error_and_spares_the_old_model(capsys):
    checkpoint = train(model_dir="model")["checkpoint"]
    before = recbole_gencf.load("model").recommend()
    for words in ([*TRAIN, "--model_dir=model"], ["export", checkpoint, "--output=model", "--train_on_all=False"]):
        with room_for(20_000):
            assert main(words) == 2
        assert capsys.readouterr().err.splitlines()[-1].startswith("Error: Cannot write")
    assert recbole_gencf.load("model").recommend().equals(before)
    assert list(Path("saved").iterdir()) == [Path(checkpoint).relative_to(Path.cwd())]


def test_the_figures_outlast_a_model_that_cannot_be_saved(capsys, monkeypatch):
    stock = pipeline.on_all_rows
    monkeypatch.setattr(pipeline, "on_all_rows", lambda run: Path("model").touch() or stock(run))
    assert main([*TRAIN, "--model_dir=model", "--result_file=result.json"]) == 2
    shown = capsys.readouterr()
    assert f"{json.loads(Path('result.json').read_text())['test_result']['ndcg@10']:.4f}" in shown.out
    assert "--resume=" in shown.err


def test_a_tensorboard_log_that_cannot_be_written_is_one_error(capsys):
    Path("log_tensorboard").touch()
    assert main(TRAIN) == 2
    assert "log_tensorboard" in capsys.readouterr().err.splitlines()[-1]


def test_resuming_from_a_read_only_folder_is_refused(capsys, monkeypatch):
    checkpoint = Path(train()["checkpoint"])
    monkeypatch.setattr(os, "access", lambda path, mode: Path(path) != checkpoint.parent)  # root may write anywhere
    assert "read-only" in refusal(capsys, "train", f"--resume={checkpoint}")


@pytest.mark.parametrize(("owner", "step"), [(pipeline, "to_test"), (Run, "test"), (pipeline, "on_all_rows")])
def test_ctrl_c_after_the_last_epoch_says_how_to_go_on(capsys, monkeypatch, owner, step):
    def stop(*args):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(owner, step, stop)
        assert main([*TRAIN, "--refit"]) == 130
    checkpoint = capsys.readouterr().err.rpartition("--resume=")[2].strip()
    assert command("train", resume=checkpoint)["test_result"] == train(refit=True)["test_result"]


def test_torchs_lack_of_memory_is_one_error(capsys, monkeypatch):
    monkeypatch.setattr(Run, "test", lambda run: run.model.histories.items.new_empty(2**58))
    assert main(TRAIN) == 2
    assert capsys.readouterr().err.splitlines()[-1].startswith("Error: Out of memory.")
