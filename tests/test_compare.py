"""Comparing, as a command and as a call: its runs, its settings and its output folder."""

import json
from pathlib import Path

import pandas as pd
import pytest
import torch
import yaml
from support import ROOT, SMALL, command, communities, community_rows, core_model, flags, refusal, train
from test_tune import counted

import recbole_gencf
from recbole_gencf import UserError
from recbole_gencf.cli import main
from recbole_gencf.comparing import compare as comparing
from recbole_gencf.comparing.plan import plan_study
from recbole_gencf.comparing.report import FILES
from recbole_gencf.comparing.study import read_study, study_of_models
from recbole_gencf.models import FlowCF
from recbole_gencf.settings.shipped import shipped
from recbole_gencf.training.request import Request
from recbole_gencf.tuning import trials

pytestmark = pytest.mark.usefixtures("toy")
COMPARE = ["compare", "--dataset=toy", "--output=out", *flags(SMALL)]


@pytest.fixture
def runs(monkeypatch):
    """The runs that were made, and not read back. Plots are left out, since they take longer than these runs."""
    monkeypatch.setattr(comparing.report, "figures", lambda outcomes: [])
    return counted(monkeypatch, comparing, "measure")


def compare(models=None, **settings):
    common = {"dataset": "toy", "output": "out", "seeds": 1, "epochs": 1, "show_progress": False}
    return recbole_gencf.compare(models=models, **common | settings)


def files_at_top():
    return {name: Path("out", name).read_bytes() for name in FILES}


@pytest.mark.slow
def test_runs_equal_single_ones_and_are_kept(runs):
    words = [*COMPARE, "--models=FlowCF,EASE,BPR", "--seeds=2"]
    assert main(words) == 0
    results, first = pd.read_csv("out/results.csv"), files_at_top()
    assert list(results.columns[:4]) == ["model", "seed", "status", "recall@10"]
    assert results.set_index(["model", "seed"])["ndcg@10"]["FlowCF", 2021] == train(seed=2021)["test_result"]["ndcg@10"]
    ease = next(line for line in Path("out/results.md").read_text(encoding="utf-8").splitlines() if "EASE" in line)
    assert "reference" in ease
    assert "±" in ease
    assert main(words) == 0
    assert (len(runs), files_at_top()) == (6, first)


@pytest.mark.slow
def test_a_model_of_one_epoch_is_validated_whatever_the_eval_step():
    often, seldom = (command("train", model="EASE", dataset="toy", refit=True, eval_step=step) for step in (1, 3))
    assert (seldom["best_valid_result"], seldom["test_result"]) == (often["best_valid_result"], often["test_result"])


def test_a_call_on_a_table_writes_nothing_and_its_figures_join_to_the_users():
    events = pd.DataFrame(communities(), columns=["user_id", "item_id"]) + 1000
    # Only this user's test row is an item that nobody else has, which no model can find.
    events = pd.concat([pd.DataFrame({"user_id": 7, "item_id": range(10)}), events]).sample(frac=1, random_state=0)
    before = set(Path().rglob("*"))
    result = recbole_gencf.compare(events, models=["EASE"], seeds=1, metrics=["Recall", "MRR"], show_progress=False)
    assert (set(Path().rglob("*")), result.report) == (before, None)
    per_user = result.per_user.set_index("user_id")
    assert set(per_user.index) == set(events["user_id"])
    assert list(per_user.index[per_user["recall@10"] == 0]) == [7]
    for metric in ("recall@10", "mrr@20", "ndcg@10"):
        assert per_user[metric].mean() == pytest.approx(result.summary.loc["EASE", metric], abs=1e-4)


def test_kept_runs_hold_the_users_own_ids_and_a_damaged_one_is_named(runs, capsys):
    compare("EASE")
    [file] = Path("out/runs").iterdir()
    users = {f"u{user}" for user in range(160)}
    assert set(json.loads(file.read_text())["per_user"]) == set(pd.read_csv("out/per_user.csv")["user_id"]) == users
    file.write_text("")
    with pytest.raises(UserError, match=f"{file.name} is damaged"):
        compare("Pop,EASE")
    assert len(runs) == 1


@pytest.mark.slow
def test_a_class_that_is_defined_again_is_run_again_only_if_it_changed(runs):
    def defined(sign):
        class Mine(FlowCF):
            def calculate_loss(self, interaction):
                return sign * super().calculate_loss(interaction)

        return Mine

    scores = [compare([defined(sign)], **SMALL).summary.loc["Mine", "ndcg@10"] for sign in (1, 1, -1)]
    assert scores[0] == scores[1] > scores[2]
    assert len(runs) == 2


@pytest.mark.slow
def test_runs_on_data_that_was_replaced_meanwhile_are_not_taken_for_the_new_data(runs, toy, monkeypatch):
    stock, other = comparing.measure, toy.read_text().replace("u1\t", "v1\t")
    monkeypatch.setattr(comparing, "measure", lambda *args: toy.write_text(other) and stock(*args))
    assert "v1" not in set(compare("EASE", seeds=2).per_user["user_id"])
    assert "u1" not in set(compare("EASE", seeds=2).per_user["user_id"])
    assert len(runs) == 4


@pytest.mark.slow
def test_a_study_that_reads_changed_data_again_does_not_mix_it_in(runs, toy, monkeypatch):
    stock = comparing.measure
    monkeypatch.setattr(
        comparing, "measure", lambda *args: toy.write_text(toy.read_text() + "a\tb\t1\t1\n") and stock(*args)
    )
    with pytest.raises(UserError, match="changed during"):
        compare(study={"runs": [{"model": "EASE", "sweep": {"user_inter_num_interval": ["[1,inf)", "[2,inf)"]}}]})


@pytest.mark.slow
def test_studies_that_share_a_folder_share_runs_and_lose_nothing(runs):
    compare("EASE")
    first = files_at_top()
    compare(study={"title": "../Second", "runs": ["EASE", "Pop"]})
    assert (len(runs), list(pd.read_csv("out/results.csv")["model"])) == (2, ["EASE", "Pop"])
    archived = [
        {name: (folder / name).read_bytes() for name in FILES} for folder in sorted(Path("out/archive").iterdir())
    ]
    assert archived == [first, files_at_top()]


@pytest.mark.parametrize("name", FILES)
def test_someone_elses_file_is_not_replaced(runs, name):
    Path("out").mkdir()
    Path("out", name).write_text("mine")
    with pytest.raises(UserError, match="would be replaced"):
        compare("EASE")
    assert (runs, Path("out", name).read_text()) == ([], "mine")


def configs_for(models, files, **typed):
    for name, settings in files.items():
        Path(name).write_text(yaml.safe_dump(settings))
    request = Request.of("compare", config_files=[name for name in files if name not in models], settings=typed)
    return {plan.entry.name: plan.config for plan in plan_study(request, study_of_models(models))}


FLOW = {"model": "FlowCF", "dataset": "toy", "seed": 5, "learning_rate": 0.5, "epochs": 7}
STAGE = {"model": "StageCF", "dataset": "toy", "seed": 5, "learning_rate": 0.25, "dims_mlp": [7]}


def test_a_file_that_names_a_model_gives_the_others_only_its_protocol():
    files = {"all.yaml": {"seed": 1, "stopping_step": 3}, "a.yaml": FLOW, "b.yaml": STAGE}
    flow, stage, bpr = configs_for(["FlowCF", "StageCF", "BPR"], files, epochs=2).values()
    assert [config["learning_rate"] for config in (flow, stage, bpr)] == [0.5, 0.25, 0.001]
    assert flow["dims_mlp"] != stage["dims_mlp"] == [7]
    assert {(config["seed"], config["epochs"], config["stopping_step"]) for config in (flow, stage, bpr)} == {(5, 2, 3)}


def test_a_searchs_result_is_an_entry_beside_its_untuned_model():
    configs = configs_for(["FlowCF", "a.yaml", "b.yaml"], {"a.yaml": FLOW, "b.yaml": FLOW | {"epochs": 8}})
    assert list(configs) == ["FlowCF", "FlowCF (tuned)", "FlowCF (tuned) 2"]
    assert [config["epochs"] in (7, 8) and config["epochs"] for config in configs.values()] == [False, 7, 8]
    assert {config["seed"] for config in configs.values()} == {5}


def test_files_that_disagree_on_the_split_or_name_an_absent_model_are_refused():
    files = {"a.yaml": FLOW, "b.yaml": STAGE | {"seed": 6}}
    with pytest.raises(UserError, match="choose with --seed"):
        configs_for(["FlowCF", "StageCF"], files)
    assert {config["seed"] for config in configs_for(["FlowCF", "StageCF"], files, seed=9).values()} == {9}
    with pytest.raises(UserError, match="is for FlowCF"):
        configs_for(["StageCF"], {"a.yaml": FLOW})


@pytest.mark.slow
def test_a_tuned_entry_repeats_its_search(runs):
    tuned = recbole_gencf.tune(dataset="toy", model="FlowCF", params_file={"n_steps": [3]}, seed=4, **SMALL)
    [run] = recbole_gencf.compare(models=[tuned], seeds=1).runs.to_dict("records")
    assert (run["model"], run["ndcg@10"]) == ("FlowCF (tuned)", tuned.test_result["ndcg@10"])


@pytest.mark.slow
def test_every_model_gets_the_same_trials_from_its_defaults_on_and_they_are_kept(runs, monkeypatch):
    tried = counted(monkeypatch, trials, "run_trial")
    result = compare("FlowCF,EASE,Pop", tune=3, dims_mlp=[8])
    assert result.summary["trials"].to_dict() == {"FlowCF": 3, "EASE": 3, "Pop": 0}
    assert [bool(params) for _, params, _ in tried] == [False, True, True] * 2
    assert not any("dims_mlp" in params for _, params, _ in tried)
    assert (
        f"reg_weight={result.summary.loc['EASE', 'best_params'].get('reg_weight', 250.0)}"
        in result.report.read_text("utf-8")
    )
    kept = [[json.loads(file.read_text()) for file in folder.iterdir()] for folder in Path("out").glob("trials-*")]
    best = sorted(max(trial["best_valid_score"] for trial in search) for search in kept)
    assert best == sorted(result.runs["valid_score"][:2])
    compare("FlowCF,EASE,Pop", tune=3, dims_mlp=[8])
    assert (len(tried), len(runs)) == (6, 3)


def test_a_study_caps_a_slow_models_trials():
    study = read_study({"runs": ["EASE", {"model": "BPR", "trials": 2}, {"model": "ItemKNN", "trials": 9}]})
    assert [plan.search.size for plan in plan_study(Request.of("compare", dataset="toy"), study, 5)] == [5, 2, 5]


def test_each_other_reading_of_stagecf_changes_its_loss():
    plans = plan_study(Request.of("compare", dataset="toy"), read_study(ROOT / "benchmarks" / "readings.yaml"))
    rows, losses = community_rows(), set()
    for definition in {plan.config.model_class.core_class for plan in plans}:
        torch.manual_seed(0)
        losses.add(core_model(definition, rows, shortcuts=False).loss(rows).item())
    assert len(losses) == 4


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        (["--models=FlowCF,ESAE"], "'EASE'"),
        (["--study=flowcf-prior"], "'flowcf-priors'"),
        (["--models=FlowCF,EASE", "--reg_wieght=1"], "'reg_weight'"),
        (["--models=FlowCF,EASE", "--reference=ease"], "'EASE'"),
        (["--models=FlowCF", "--model=EASE"], "not --model"),
        (["--models=FlowCF", "--seeds=100000000"], "limit of 10,000 runs"),
    ],
)
def test_mistakes_are_refused_before_any_run(capsys, words, advice):
    assert advice in refusal(capsys, *COMPARE, *words)
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("run", "advice"),
    [
        ({"sweep": {f"key_{index}": list(range(10)) for index in range(12)}}, "limit of 1,000 rows"),
        ({"sweep": {"n_steps": []}}, "no values"),
        ({"baseline": "nope"}, "True or False"),
        ({"model": ["FlowCF"]}, "a name, a class"),
        ({"settings": {"reg_weight": 1}}, "Unknown FlowCF setting"),
    ],
)
def test_bad_studies(run, advice):
    with pytest.raises(UserError, match=advice):
        compare(study={"runs": ["EASE", {"model": "FlowCF"} | run]})


@pytest.mark.slow
@pytest.mark.parametrize("name", shipped("study"))
def test_shipped_studies_hold_valid_settings(name):
    plans = plan_study(Request.of("compare", dataset="ml-100k"), read_study(name))
    assert len({str(plan.config.final_config_dict) for plan in plans}) == len(plans) > 1
