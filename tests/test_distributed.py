"""Real runs of two processes, on loopback."""

import json
import multiprocessing
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest
import torch
from processes import wait_for_a_checkpoint
from recbole.quick_start import load_data_and_model
from support import SMALL, command, flags, trainer_of

from recbole_gencf.cli import main

pytestmark = [pytest.mark.usefixtures("toy"), pytest.mark.slow]

RANK = """
import os, sys, torch
from recbole_gencf.cli import main
from recbole_gencf.training.fitting import Run

def test(run, stock=Run.test):
    torch.save(run.model.state_dict(), f"rank{torch.distributed.get_rank()}.pt")
    return stock(run)

Run.test = test
os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
assert main(sys.argv[1:]) == 0
"""


def test_torchrun_gives_equal_weights_and_one_checkpoint_with_the_same_metrics(warm_python):
    Path("rank.py").write_text(RANK)
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--local-addr=127.0.0.1"]
    torchrun += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--start-method=fork", "--run-path"]
    words = flags(SMALL | {"model": "GuidedStageCF", "dataset": "toy", "valid_users": 77, "use_gpu": False})
    warm_python.run(*torchrun, "rank.py", "train", *words, "--result_file=r.json")
    torch.testing.assert_close(*(torch.load(f"rank{rank}.pt", weights_only=True) for rank in (0, 1)), rtol=0, atol=0)
    [checkpoint], result = Path("saved").glob("*.pth"), json.loads(Path("r.json").read_text())
    config, model, _, _, valid, test = load_data_and_model(checkpoint)
    assert trainer_of(config, model).evaluate(valid, False) == result["best_valid_result"]
    assert trainer_of(config, model).evaluate(test, False) == result["test_result"]


def test_a_rank_that_dies_ends_the_run_which_then_resumes(warm_python, monkeypatch, capsys):
    settings = SMALL | {"model": "FlowCF", "dataset": "toy", "nproc": 2, "use_gpu": False}
    Path("a space").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(Path("a space").absolute()))
    forked = partial(torch.multiprocessing.start_processes, start_method="forkserver")
    monkeypatch.setattr(torch.multiprocessing, "spawn", forked)  # tests/test_own_models.py really spawns
    with ThreadPoolExecutor() as threads:
        run = threads.submit(main, ["train", *flags(settings | {"epochs": 10**6, "stopping_step": 10**6})])
        wait_for_a_checkpoint(lambda: not run.done())
        max(multiprocessing.active_children(), key=lambda child: child.pid).kill()
        assert (run.result(120), "--resume" in capsys.readouterr().err) == (2, True)
    [checkpoint] = Path("saved").glob("*.pth")
    assert command("train", resume=checkpoint, nproc=1, epochs=40, stopping_step=10)["test_result"]["recall@10"] > 0.95
