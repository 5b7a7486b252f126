"""The tune command."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import SMALL, command, flags, python_env, refusal

from recbole_gencf.cli import main
from recbole_gencf.settings.shipped import shipped
from recbole_gencf.training import splits
from recbole_gencf.training.request import Request
from recbole_gencf.training.run import Run
from recbole_gencf.tuning import tune
from recbole_gencf.tuning.search import Search
from recbole_gencf.tuning.space import grid, read_space, settings_of

pytestmark = pytest.mark.usefixtures("toy")
FIXED = SMALL | {"model": "FlowCF", "dataset": "toy", "epochs": 2, "params_file": "space.hyper"}


def counted(monkeypatch, owner, name, fail_at=None):
    calls, stock = [], getattr(owner, name)

    def wrapper(*args, **kwargs):
        calls.append(args)
        if len(calls) == fail_at:
            raise KeyboardInterrupt
        return stock(*args, **kwargs)

    monkeypatch.setattr(owner, name, wrapper)
    return calls


def test_a_whole_grid_with_a_failure_one_reading_and_one_test(monkeypatch):
    Path("space.hyper").write_text("dims_mlp choice ['[8,8]',[16]]\n\nn_steps choice [1, 3, 9]  # 1 is below s_steps\n")
    readings, tests = counted(monkeypatch, splits, "FastDataset"), counted(monkeypatch, Run, "test")
    result = command("tune", **FIXED)
    assert sorted(trial["status"] for trial in result["trials"]) == ["failed"] * 2 + ["ok"] * 4
    assert (len(readings), len(tests)) == (1, 1)
    assert result["best_valid_score"] == max(trial.get("best_valid_score", 0) for trial in result["trials"])
    again = command("train", config_files=result["best_config"])
    assert (again["best_valid_result"], again["test_result"]) == (result["best_valid_result"], result["test_result"])


@pytest.mark.parametrize("algo", ["random", "bayes"])
def test_an_interrupted_search_resumes_to_the_same_trials(algo, monkeypatch):
    Path("space.hyper").write_text("learning_rate loguniform -7,-3\nn_steps quniform 2,9,1\ndims_mlp choice [[8],[9]]")
    settings = FIXED | {"algo": algo, "max_evals": 12, "epochs": 1}
    whole = command("tune", **settings, output="whole")
    trials = counted(monkeypatch, tune, "run_trial", fail_at=6)
    assert main(["tune", *flags(settings)]) == 130
    resumed = command("tune", **settings)
    assert len(trials) == 13
    assert [trial["params"] for trial in resumed["trials"]] == [trial["params"] for trial in whole["trials"]]
    assert len({str(trial["params"]) for trial in whole["trials"]}) == 12
    assert resumed["test_result"] == whole["test_result"]


def test_changed_data_starts_a_new_search(toy, monkeypatch):
    Path("space.hyper").write_text("n_steps choice [3]")
    trials = counted(monkeypatch, tune, "run_trial")
    for added in ("", None, "u1\ti99\t1\t1\n"):
        if added:
            toy.write_text(toy.read_text() + added)
        command("tune", **FIXED, output="search")
    assert len(trials) == 2


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("n_step choice [3]", "'n_steps'"),
        ("n_steps choise [3]", "'choice'"),
        ("n_steps choice range(3)", "takes a list"),
        ("dropout uniform 0.5", "low,high"),
        ("n_steps choice [0]", "No trial succeeded"),
    ],
)
def test_bad_spaces(capsys, line, advice):
    Path("space.hyper").write_text(line)
    assert main(["tune", *flags(FIXED)]) == 2
    assert advice in capsys.readouterr().err.splitlines()[-1]


def test_no_grid_covers_a_continuous_range(capsys):
    Path("space.hyper").write_text("dropout uniform 0,0.5")
    assert "--algo=random" in refusal(capsys, "tune", *flags(FIXED), "--algo=exhaustive")


@pytest.mark.parametrize("name", shipped("search"))
def test_shipped_spaces_hold_valid_settings(name):
    space = read_space(name)
    params = settings_of(space, Search(space, None, None, 0).propose(0, []))
    config = Request(typed={"model": name.partition("-")[0], "dataset": "toy"} | params).config()
    assert {key: config[key] for key in params} == params
    assert name != "StageCF-paper" or len(grid(space)) == 405


@pytest.mark.skipif(not os.environ.get("RECBOLE_GENCF_TEST_RAY"), reason="opt in with RECBOLE_GENCF_TEST_RAY=1")
def test_two_trials_on_real_ray():
    # Ray probes outside addresses as it starts, so it runs in a network namespace that has only loopback.
    isolated = ["unshare", "--net", "--map-root-user", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    if not shutil.which("unshare") or subprocess.run([*isolated, "true"]).returncode:
        pytest.skip("cannot make a network namespace here")
    Path("space.hyper").write_text("dims_mlp choice [[8],[16]]")
    words = [sys.executable, "-m", "recbole_gencf", "tune", "--tool=ray", *flags(FIXED), "--result_file=ray.json"]
    subprocess.run([*isolated, *words], env=python_env(), check=True, timeout=300)
    result = json.loads(Path("ray.json").read_text())
    assert len(result["trials"]) == 2
    assert {trial["status"] for trial in result["trials"]} <= {"ok", "pruned"}
    assert command("train", config_files=result["best_config"])["test_result"] == result["test_result"]
