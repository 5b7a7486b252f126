"""Real runs of two processes, on loopback."""

import json
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
import torch
from recbole.quick_start import load_data_and_model
from support import SMALL, command, flags, python_env, trainer_of

pytestmark = [pytest.mark.usefixtures("toy"), pytest.mark.slow]

RANK = """
import sys, torch
from recbole_gencf.cli import main
from recbole_gencf.training.fitting import Run

def test(run, stock=Run.test):
    torch.save(run.model.state_dict(), f"rank{torch.distributed.get_rank()}.pt")
    return stock(run)

Run.test = test
sys.exit(main(sys.argv[1:]))
"""


def test_torchrun_gives_equal_weights_and_one_checkpoint_with_the_same_metrics():
    Path("rank.py").write_text(RANK)
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--local-addr=127.0.0.1"]
    torchrun += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]
    words = flags(SMALL | {"model": "GuidedStageCF", "dataset": "toy", "valid_users": 77, "use_gpu": False})
    env = python_env(GLOO_SOCKET_IFNAME="lo0" if sys.platform == "darwin" else "lo")
    subprocess.run([*torchrun, "rank.py", "train", *words, "--result_file=r.json"], env=env, check=True, timeout=240)
    torch.testing.assert_close(*(torch.load(f"rank{rank}.pt", weights_only=True) for rank in (0, 1)), rtol=0, atol=0)
    [checkpoint], result = Path("saved").glob("*.pth"), json.loads(Path("r.json").read_text())
    config, model, _, _, valid, test = load_data_and_model(checkpoint)
    assert trainer_of(config, model).evaluate(valid, False) == result["best_valid_result"]
    assert trainer_of(config, model).evaluate(test, False) == result["test_result"]


def test_a_rank_that_dies_ends_the_run_which_then_resumes():
    settings = SMALL | {"model": "FlowCF", "dataset": "toy", "nproc": 2, "use_gpu": False}
    endless = flags(settings | {"epochs": 10**6, "stopping_step": 10**6})
    words = [sys.executable, "-m", "recbole_gencf", "train", *endless]
    Path("a space").mkdir()
    env = python_env(TMPDIR=str(Path("a space").absolute()))
    with subprocess.Popen(words, env=env, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not list(Path("saved").glob("*.pth")):
            time.sleep(0.05)
        [child for child in psutil.Process(process.pid).children() if "spawn_main" in str(child.cmdline())][-1].kill()
        message = process.communicate(timeout=120)[1]
    assert (process.returncode, "--resume" in message) == (2, True)
    [checkpoint] = Path("saved").glob("*.pth")
    assert command("train", resume=checkpoint, nproc=1, epochs=40, stopping_step=10)["test_result"]["recall@10"] > 0.95
