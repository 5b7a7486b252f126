"""What `tune` and `compare` must never do in silence: give a wrong figure, lose a file, or end in a traceback."""

import errno
import json
import stat
import sys
from pathlib import Path

import pandas as pd
import pytest
from support import SMALL, communities, flags, refusal, write_inter
from test_compare import COMPARE, compare, configs_for, runs  # noqa: F401
from test_tune import OWN_MODEL, counted, tune

import recbole_gencf
from recbole_gencf import UserError
from recbole_gencf.cli import main
from recbole_gencf.comparing import compare as comparing
from recbole_gencf.comparing import papers
from recbole_gencf.core import catalogue, flowcf, guidance
from recbole_gencf.training.request import Request
from recbole_gencf.tuning import trials
from recbole_gencf.tuning.space import read_space, shipped_space

pytestmark = pytest.mark.usefixtures("toy", "runs")
TIMED = "user_id:token\titem_id:token\ttimestamp:float"
BY_TIME = {"load_col": {"inter": ["user_id", "item_id", "timestamp"]}, "eval_args": {"order": "TO"}}
COMMANDS = {"tune": ["tune", "--model=EASE", "--max_evals=1"], "compare": ["compare", "--models=EASE", "--seeds=1"]}


def given_split(**parts):
    for part, rows in parts.items():
        write_inter(Path(f"dataset/given/given.{part}.inter"), rows)


@pytest.mark.slow
def test_a_row_that_moves_between_given_parts_makes_a_new_run(monkeypatch):
    rows, made = communities().tolist(), counted(monkeypatch, comparing, "measure")
    for train, valid in [(1200, 1400), (1200, 1400), (1201, 1400), (1201, 1401)]:
        given_split(train=rows[:train], valid=rows[train:valid], test=rows[valid:])
        compare("EASE", dataset="given")
    assert len(made) == 3


@pytest.mark.slow
def test_another_order_of_events_in_a_table_makes_a_new_run(monkeypatch):
    events, made = (
        pd.DataFrame(communities(), columns=["user_id", "item_id"]),
        counted(monkeypatch, comparing, "measure"),
    )
    for step in (1, 1, -1):
        timed = events.assign(timestamp=1_700_000_000 + step * events.index)
        compare("EASE", data=timed, dataset=None, eval_args={"order": "TO"})
    assert len(made) == 2


def test_the_latest_row_is_tested_though_times_are_seconds_apart():
    # Every user's last item is the one that all others have before their own last.
    rows = [(user, item, 1_700_000_000 - item) for user in range(4) for item in range(10 + 9 * user, 19 + 9 * user)]
    rows += [(user, 0, 1_700_000_001) for user in range(4)] + [(user, 0, 0) for user in range(4, 9)]
    write_inter(Path("dataset/seconds/seconds.inter"), rows[::-1], TIMED)
    result = compare("Pop", dataset="seconds", topk=[1], valid_metric="Recall@1", **BY_TIME)
    assert result.per_user.set_index("user_id")["recall@1"].to_dict() == dict.fromkeys("0123", 1)


def test_repeat_purchases_are_right_answers_if_they_count():
    rows = [(user, "milk" if day % 2 else f"{user}-{day}", day) for user in range(20) for day in range(20)]
    write_inter(Path("dataset/rebuy/rebuy.inter"), rows, TIMED)
    result = compare("Pop", dataset="rebuy", repeatable=True, topk=[1], valid_metric="Hit@1", **BY_TIME)
    assert result.summary.loc["Pop", "hit@1"] == 1


def test_pop_counts_rows_and_not_batches():
    train = [(user, item) for item, count in [("few", 2), ("most", 9), ("some", 5)] for user in range(count)]
    given_split(train=[*train, ("new", "own")], valid=[(8, "some")], test=[("new", "most")])
    result = compare("Pop", dataset="given", topk=[1], valid_metric="Recall@1")
    assert result.summary.loc["Pop", "recall@1"] == 1


@pytest.mark.slow
def test_two_searches_files_each_repeat_their_own_winner():
    flow = tune({"n_steps": [3]}, output="a", learning_rate=0.02)
    stage = tune({"n_stages": [7]}, output="b", model="StageCF", dims_mlp=[9])
    assert main(["compare", "--config_files=a/best.yaml b/best.yaml", "--seeds=1", "--output=out"]) == 0
    scores = pd.read_csv("out/results.csv").set_index("model")["ndcg@10"].to_dict()
    assert scores == {"FlowCF": flow.test_result["ndcg@10"], "StageCF": stage.test_result["ndcg@10"]}


def test_a_models_settings_reach_its_guided_form_as_in_train():
    typed = {"dataset": "toy", "model_settings": {"StageCF": {"n_stages": 7}}}
    configs = configs_for(["StageCF", "GuidedStageCF"], {}, **typed)
    assert [config["n_stages"] for config in configs.values()] == [7, 7]


@pytest.mark.parametrize("mode", ["full", "uni20"])
def test_each_users_figures_are_that_users_own(mode):
    # Users with an odd number have their last item to themselves, so only the others' can be found.
    rows = [(user, item, 0) for user in range(40) for item in (f"a{user}", f"b{user}")]
    rows += [(user, f"c{user}" if user % 2 else "hit", 1) for user in range(40)] + [
        (f"x{n}", "hit", 0) for n in range(9)
    ]
    given_split(
        train=[row[:2] for row in rows if not row[2]], valid=[(0, "a1")], test=[r[:2] for r in rows if r[2]][::-1]
    )
    metrics = ["Recall", "AveragePopularity", "TailPercentage"]
    result = compare(
        "Pop", dataset="given", topk=[1], valid_metric="Recall@1", metrics=metrics, eval_args={"mode": mode}
    )
    per_user = result.per_user.set_index("user_id").drop(columns=["model", "seed"])
    assert per_user["recall@1"].to_dict() == {str(user): 1 - user % 2 for user in range(40)}
    assert per_user.mean().to_dict() == pytest.approx(result.summary.loc["Pop", per_user.columns].to_dict(), abs=1e-4)


def test_ids_that_a_spreadsheet_would_run_stay_text_and_distinct(toy, caplog):
    toy.write_text(toy.read_text().replace("u1\t", "@bob\t").replace("u2\t", "'@bob\t"))
    assert {"@bob", "'@bob"} < set(compare("EASE").per_user["user_id"])
    assert {"'@bob", "''@bob"} < set(pd.read_csv("out/per_user.csv")["user_id"])
    assert caplog.text.count("apostrophe") == 1


def test_the_report_says_what_was_run(caplog):
    compare("EASE", eval_args={"split": {"LS": "test_only"}})
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert "leave-one-out" in page
    assert "the last, with no validation" in page
    assert "No row is left for validation" in caplog.text


def test_published_figures_stand_only_beside_their_protocol():
    def published(**settings):
        return papers.published(Request.of("compare", model="FlowCF", dataset="ml-1m", settings=settings).config())

    assert published()["models"]["FlowCF"]["ndcg@10"] == 0.232
    others = [{"val_interval": None}, {"eval_args.group_by": "none"}, {"eval_args.mode": "uni9"}, {"repeatable": True}]
    assert [settings for settings in [*others, {"test_from": 0.8}] if published(**settings)] == []


def test_rows_that_use_our_additions_are_marked():
    runs = ["FlowCF", {"model": "FlowCF", "name": "averaged", "settings": {"average_epochs": 2}}]  # noqa: F811
    lines = compare(study={"runs": runs}, dims_mlp=[8]).markdown.splitlines()
    assert [line.split()[1] for line in lines if "| yes |" in line] == ["averaged"]
    assert lines[-1].endswith("among average_epochs.")
    paper = Request.of("compare", model="StageCF", dataset="toy", config_files="StageCF-paper").config()
    assert papers.additions(paper) == []


def test_the_default_space_leaves_typed_settings_alone():
    tuned = recbole_gencf.tune(dataset="toy", model="FlowCF", max_evals=1, **SMALL | {"epochs": 1})
    assert tuned.best_params.keys() == read_space("FlowCF").keys() - SMALL.keys()
    assert tuned.settings["dims_mlp"] == SMALL["dims_mlp"]
    with pytest.raises(UserError, match="You have set all"):
        recbole_gencf.tune(dataset="toy", model="EASE", reg_weight=1)


def test_a_subclass_has_its_nearest_parents_space():
    from recbole.model.general_recommender.ease import EASE

    flow = type("Flow", (flowcf.CFlowCF,), {})
    models = {
        flow: "CFlowCF",
        type("Guided", (catalogue.GuidedStageCF,), {}): "GuidedStageCF",
        type("Wrapped", (guidance.Guided,), {"base_class": flow}): "CFlowCF",
        type("Linear", (EASE,), {}): "EASE",
    }
    assert {model: shipped_space(model) for model in models} == models


@pytest.mark.slow
def test_two_modules_classes_of_one_name_are_tuned_and_compared_apart(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    for module, sign in [("rising_model", "+"), ("falling_model", "-")]:
        Path(f"{module}.py").write_text(OWN_MODEL.replace("+", sign))
    tried = counted(monkeypatch, trials, "run_trial")
    assert main([*COMPARE, "--models=rising_model:MyFlow,falling_model:MyFlow", "--seeds=1", "--tune=2"]) == 0
    scores = pd.read_csv("out/results.csv").set_index("model")["ndcg@10"]
    assert scores["MyFlow"] > scores["MyFlow 2"]
    assert tried[-1][1].keys() == read_space("FlowCF").keys() - SMALL.keys()


@pytest.mark.slow
def test_a_private_result_and_its_copy_stay_private():
    tune()
    Path("search/best.yaml").chmod(0o600)
    earlier = set(Path("search").rglob("best.yaml")) - {Path("search/best.yaml")}
    tune({"n_steps": [4]})
    assert [stat.S_IMODE(file.stat().st_mode) for file in set(Path("search").rglob("best.yaml")) - earlier] == [
        0o600
    ] * 2


@pytest.mark.parametrize("target", ["dataset/toy/toy.inter", "space.hyper", "out/best.yaml", "out"])
def test_a_result_file_replaces_no_input_and_no_other_result(capsys, toy, target):
    Path("space.hyper").write_text("reg_weight choice [1]")
    before = toy.read_bytes()
    words = [*COMMANDS["tune"], "--dataset=toy", "--params_file=space.hyper", "--output=out", f"--result_file={target}"]
    assert target in refusal(capsys, *words)
    assert (toy.read_bytes(), Path("space.hyper").read_text()) == (before, "reg_weight choice [1]")


@pytest.mark.parametrize("name", COMMANDS)
@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("--learner=sparse_adam", "learner must be"),
        ("--encoding=foo", "text encoding"),
        ("--model_settings=3", "must be a mapping"),
        ("--topk=[100000000]", "Lower topk"),
        ("--clip_grad_norm.max_nrom=1", "max_norm"),
        ("--eval_args.mode=labeled", "label"),
        ("--threshold.stars=3", "threshold"),
        ("--dataset=has_all --eval_args.mode=uni5", "has every item"),
        ("--dataset=empty", "empty.train.inter"),
        ("--config_files=itself.yaml", "refers to itself"),
        ("--output=itself.yaml", "not a folder"),
    ],
)
def test_a_mistake_is_one_line_before_any_work(capsys, monkeypatch, name, words, advice):
    write_inter(Path("dataset/has_all/has_all.inter"), [(user, item) for user in range(3) for item in range(10)])
    write_inter(Path("dataset/empty/empty.test.inter"), [(1, 1)]).with_name("empty.train.inter").touch()
    Path("itself.yaml").write_text("a: &a [*a]")
    work = [counted(monkeypatch, trials, "run_trial"), counted(monkeypatch, comparing, "measure")]
    assert advice in refusal(capsys, *COMMANDS[name], "--dataset=toy", "--output=out", *words.split())
    assert work == [[], []]


def test_a_split_with_no_test_rows_is_refused():
    with pytest.raises(UserError, match="no test rows"):
        compare("EASE", eval_args={"split": {"LS": "valid_only"}})


@pytest.mark.parametrize("name", COMMANDS)
def test_a_full_disk_is_one_line_and_no_other_folder_is_needed(capsys, monkeypatch, name):
    Path("log_tensorboard").touch()
    Path("saved").touch()
    words = [*COMMANDS[name], "--dataset=toy", "--output=out", "--show_progress=False"]
    with monkeypatch.context() as patch:
        counted(patch, Path, "write_text", fail_at=1, error=OSError(errno.ENOSPC, "full"))
        assert "No space left" in refusal(capsys, *words)
    assert main(words) == 0


@pytest.mark.slow
def test_ctrl_c_keeps_the_finished_runs_and_a_failed_one_is_tried_again(capsys, monkeypatch):
    from recbole_gencf.comparing import measure

    words = ["compare", "--dataset=toy", "--output=out", "--models=EASE", "--seeds=3", *flags({"show_progress": False})]
    counted(monkeypatch, measure, "to_test", fail_at=1, error=OSError("The disk was away"))
    made = counted(monkeypatch, comparing, "measure", fail_at=3)
    assert main(words) == 130
    assert "the same command goes on" in capsys.readouterr().err
    assert sorted(json.loads(file.read_text())["status"] for file in Path("out/runs").iterdir()) == ["failed", "ok"]
    assert main(words) == 0
    assert [config["seed"] for config, *_ in made] == [2020, 2021, 2022, 2020, 2022]
