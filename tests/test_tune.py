"""Tuning, as a command and as a call."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml
from support import IALS, SMALL, command, communities, flags, python_env

import recbole_gencf
from recbole_gencf import UserError
from recbole_gencf.cli import main
from recbole_gencf.host.dataset import FastDataset
from recbole_gencf.models import StageCF
from recbole_gencf.settings.shipped import shipped
from recbole_gencf.training.fitting import Run
from recbole_gencf.training.request import Request
from recbole_gencf.tuning import trials
from recbole_gencf.tuning.search import Search
from recbole_gencf.tuning.space import read_space, settings_of

pytestmark = pytest.mark.usefixtures("toy")
FIXED = SMALL | {"model": "FlowCF", "dataset": "toy", "epochs": 1}
IN_FILE = FIXED | {"params_file": "space.hyper"}
OWN_MODEL = """
from recbole_gencf.models import FlowCF

class MyFlow(FlowCF):
    def calculate_loss(self, interaction):
        return +1 * super().calculate_loss(interaction)
"""


def counted(monkeypatch, owner, name, fail_at=None, error=KeyboardInterrupt):
    calls, stock = [], getattr(owner, name)

    def wrapper(*args, **kwargs):
        calls.append(args)
        if len(calls) == fail_at:
            raise error
        return stock(*args, **kwargs)

    monkeypatch.setattr(owner, name, wrapper)
    return calls


def tune(space=None, **settings):
    return recbole_gencf.tune(params_file=space or {"n_steps": [3]}, **FIXED | {"output": "search"} | settings)


def test_a_whole_grid_with_a_failure_one_reading_and_one_test(monkeypatch):
    Path("space.hyper").write_text("dims_mlp choice ['[8,8]',[16]]\n\nn_steps choice [1, 9]  # 1 is below s_steps\n")
    readings, tests = counted(monkeypatch, FastDataset, "_load_data"), counted(monkeypatch, Run, "test")
    result = command("tune", **IN_FILE)
    assert sorted(trial["status"] for trial in result["trials"]) == ["failed"] * 2 + ["ok"] * 2
    assert (len(readings), len(tests)) == (1, 1)
    assert result["best_valid_score"] == max(trial.get("best_valid_score", 0) for trial in result["trials"])
    again = command("train", config_files=result["best_config"])
    assert (again["best_valid_result"], again["test_result"]) == (result["best_valid_result"], result["test_result"])


@pytest.mark.slow
def test_a_call_on_a_table_with_a_class_searches_its_parents_space_and_writes_nothing():
    class Mine(StageCF):
        pass

    events, before = pd.DataFrame(communities(), columns=["user_id", "item_id"]), set(Path().rglob("*"))
    tuned = recbole_gencf.tune(events, model=Mine, max_evals=1, epochs=1, show_progress=False)
    assert set(Path().rglob("*")) == before
    assert (tuned.best_params.keys(), tuned.best_config) == (read_space("StageCF").keys(), None)
    assert recbole_gencf.fit(events, **tuned.settings).result.test_result == tuned.test_result


@pytest.mark.slow
def test_an_interrupted_search_resumes_to_the_same_trials(monkeypatch):
    Path("space.hyper").write_text("learning_rate loguniform -7,-3\nn_steps quniform 2,9,1\ndims_mlp choice [[8],[9]]")
    settings = IN_FILE | {"max_evals": 12}
    whole = command("tune", **settings, output="whole")
    runs = counted(monkeypatch, trials, "run_trial", fail_at=6)
    assert main(["tune", *flags(settings)]) == 130
    resumed = command("tune", **settings)
    assert len(runs) == 13
    assert [trial["params"] for trial in resumed["trials"]] == [trial["params"] for trial in whole["trials"]]
    assert len({str(trial["params"]) for trial in whole["trials"]}) == 12
    assert resumed["test_result"] == whole["test_result"]


@pytest.mark.slow
def test_a_failed_trial_is_mentioned_and_tried_again(monkeypatch, caplog):
    fits = counted(monkeypatch, trials, "fit", fail_at=1, error=OSError("The disk was away"))
    first = tune({"n_steps": [3, 4]})
    assert "The disk was away" in caplog.text
    assert "1 of 2 trials failed" in caplog.text
    second = tune({"n_steps": [3, 4]})
    assert [trial["status"] for trial in (*first.trials, *second.trials)] == ["failed", "ok", "ok", "ok"]
    assert (second.trials[0]["params"], len(fits)) == (first.trials[0]["params"], 3)


@pytest.mark.slow
def test_a_search_follows_the_content_of_the_data_and_not_its_time(toy, monkeypatch):
    runs = counted(monkeypatch, trials, "run_trial")
    tune()
    os.utime(toy, ns=(0, 0))
    tune()
    assert len(runs) == 1
    toy.write_text(toy.read_text().replace("u1\t", "v1\t", 1))
    os.utime(toy, ns=(0, 0))
    tune()
    assert len(runs) == 2


@pytest.mark.slow
def test_an_edited_model_starts_a_new_search(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    scores = []
    for sign in "+-":
        Path("tuned_model.py").write_text(OWN_MODEL.replace("+", sign))
        scores.append(tune(model="tuned_model:MyFlow", epochs=4).best_valid_score)
        del sys.modules["tuned_model"]
    assert scores[0] > scores[1]
    assert yaml.safe_load(Path("search/best.yaml").read_text())["model"] == "tuned_model:MyFlow"


@pytest.mark.slow
def test_a_second_search_keeps_the_first_result_and_replaces_no_input_or_edit():
    first = Path(tune().best_config).read_text()
    second = Path(tune({"n_steps": [4]}).best_config).read_text()
    assert sorted(file.read_text() for file in Path("search").glob("archive/*/best.yaml")) == [first, second]
    with pytest.raises(UserError, match="an input"):
        tune(config_files="search/best.yaml")
    Path("search/best.yaml").write_text(edited := second + "# my note\n")
    with pytest.raises(UserError, match="would be replaced"):
        tune()
    assert Path("search/best.yaml").read_text() == edited


@pytest.mark.slow
def test_a_damaged_trial_is_named():
    tune()
    [file] = Path("search").glob("trials-*/0000.json")
    for text in ("", "{}", "[]", "\0" * 99, "[" * 5000, file.read_text().replace('"best_epoch": 1', '"best_epoch": 2')):
        file.write_text(text)
        with pytest.raises(UserError, match=r"0000\.json is damaged"):
            tune()


def test_a_huge_grid_is_sampled_or_refused_and_never_built():
    space = read_space({f"key_{index}": range(10) for index in range(30)})
    short, long = (Search(space, "random", size, 0) for size in (5, 50))
    draws = [long.propose(number, []) for number in range(50)]
    assert len({str(draw) for draw in draws}) == 50
    assert [short.propose(number, []) for number in range(5)] == draws[:5]
    for huge in (space, read_space({"dropout": "quniform 0,1,1e-12"})):
        with pytest.raises(UserError, match="limit of 10,000 trials"):
            Search(huge, "exhaustive", None, 0)


def test_a_grid_holds_every_point_once():
    space = read_space({"dropout": "quniform 0.1,0.3,0.1", "n_steps": "quniform 2,4,2"})
    search = Search(space, "exhaustive", None, 0)
    points = [tuple(settings_of(space, search.propose(number, [])).values()) for number in range(search.size)]
    assert sorted(points) == [(0.1, 2), (0.1, 4), (0.2, 2), (0.2, 4), (0.3, 2), (0.3, 4)]
    assert Search(read_space("StageCF-paper"), None, None, 0).size == 405


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("n_step choice [3]", "'n_steps'"),
        ("n_steps choise [3]", "'choice'"),
        ("n_steps choice range(3)", "takes a list"),
        ("dropout uniform 0.5", "low,high"),
        ("dropout quniform 0,.inf,1", "low,high,step"),
        ("dropout uniform 0,0.5", "--algo=random"),
        ("weight_decay loguniform 1,1000", "natural logarithms"),
        ("model choice [EASE]", "one model"),
        ("eval_args.mode choice [full,uni5]", "one eval_args.mode"),
        ("n_steps choice [0]", "No trial succeeded"),
        pytest.param("n_steps choice " + "[" * 2000, "nested deeper", id="deep"),
        pytest.param("n_steps choice [" + "3," * 10**5 + "]", "larger than the limit", id="long"),
    ],
)
def test_bad_spaces(capsys, line, advice):
    Path("space.hyper").write_text(line)
    assert main(["tune", *flags(IN_FILE), "--algo=exhaustive"]) == 2
    assert advice in capsys.readouterr().err.splitlines()[-1]


@pytest.mark.slow
@pytest.mark.parametrize("name", shipped("search"))
def test_shipped_spaces_hold_valid_settings(name):
    space = read_space(name)
    params = settings_of(space, Search(space, None, None, 0).propose(0, []))
    config = Request.of("tune", model=name.partition("-")[0], dataset="toy", settings=params).config()
    assert {key: config[key] for key in params} == params


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["EASE", IALS, "ItemKNN", "SLIMElastic", "BPR", "LightGCN", "MultiVAE", "RecVAE", "DiffRec"]
)
def test_a_usual_baseline_trains_at_a_point_of_its_space(name):
    events = pd.DataFrame(communities(n_users=24, n_groups=2), columns=["user_id", "item_id"])
    tuned = recbole_gencf.tune(events, name, max_evals=1, epochs=1, show_progress=False)
    assert tuned.best_params.keys() == read_space(name).keys()


@pytest.mark.slow
@pytest.mark.skipif(not os.environ.get("RECBOLE_GENCF_TEST_RAY"), reason="opt in with RECBOLE_GENCF_TEST_RAY=1")
def test_two_trials_of_a_users_model_on_real_ray(monkeypatch):
    # Ray probes outside addresses as it starts, so it runs in a network namespace that has only loopback.
    isolated = ["unshare", "--net", "--map-root-user", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    if not shutil.which("unshare") or subprocess.run([*isolated, "true"]).returncode:
        pytest.skip("cannot make a network namespace here")
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("space.hyper").write_text("dims_mlp choice [[8],[16]]")
    Path("ray_model.py").write_text(OWN_MODEL)
    words = ["tune", "--tool=ray", *flags(IN_FILE | {"model": "ray_model:MyFlow"}), "--result_file=ray.json"]
    subprocess.run(
        [*isolated, sys.executable, "-m", "recbole_gencf", *words], env=python_env(), check=True, timeout=300
    )
    result = json.loads(Path("ray.json").read_text())
    assert len(result["trials"]) == 2
    assert {trial["status"] for trial in result["trials"]} <= {"ok", "pruned"}
    assert command("train", config_files=result["best_config"])["test_result"] == result["test_result"]
