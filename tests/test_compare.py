"""The compare command, its studies and its report."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy import stats
from support import SMALL, command, flags, refusal, train

from recbole_gencf.cli import main
from recbole_gencf.comparing import compare
from recbole_gencf.comparing.study import read_study
from recbole_gencf.comparing.summary import paired_p_value
from recbole_gencf.settings.shipped import shipped
from recbole_gencf.training.request import Request

pytestmark = pytest.mark.usefixtures("toy")
COMPARE = ["compare", "--dataset=toy", "--output=out", *flags(SMALL)]


def test_runs_equal_single_ones_and_are_kept(monkeypatch):
    words = [*COMPARE, "--models=FlowCF,EASE,BPR", "--seeds=2"]
    assert main(words) == 0
    results = pd.read_csv("out/results.csv")
    assert list(results.columns[:4]) == ["model", "seed", "status", "recall@10"]
    assert results.set_index(["model", "seed"])["ndcg@10"]["FlowCF", 2021] == train(seed=2021)["test_result"]["ndcg@10"]
    ease = next(line for line in Path("out/results.md").read_text(encoding="utf-8").splitlines() if "EASE" in line)
    assert "reference" in ease
    assert "±" in ease
    monkeypatch.setattr(compare, "fit", None)
    assert main(words) == 0
    assert pd.read_csv("out/results.csv").equals(results)


def test_a_model_of_one_epoch_is_validated_whatever_the_eval_step():
    often, seldom = (command("train", model="EASE", dataset="toy", refit=True, eval_step=step) for step in (1, 3))
    assert (seldom["best_valid_result"], seldom["test_result"]) == (often["best_valid_result"], often["test_result"])


def test_a_failed_run_is_recorded_and_names_stay_text():
    name = "=<script>alert(1)</script> 5% & \\input{x}_|"
    runs = [{"model": "FlowCF", "name": name}, {"model": "FlowCF", "settings": {"learning_rate": 1e30}}]
    Path("study.yaml").write_text(yaml.safe_dump({"title": name, "claim": name, "runs": runs, "by_popularity": True}))
    assert main([*COMPARE, "--study=study.yaml", "--seeds=1"]) == 0
    results = pd.read_csv("out/results.csv")
    assert (list(results["model"]), list(results["status"])) == (["'" + name, "FlowCF"], ["ok", "failed"])
    assert 0 < results["ndcg@10 personal"][0] <= 1
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert "<script>alert" not in page
    assert "<script src" not in page
    assert "diverged" in page
    assert r"5\% \& \textbackslash{}input\{x\}\_\textbar{}" in Path("out/results.tex").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        (["--models=FlowCF,ESAE"], "'EASE'"),
        (["--study=flowcf-prior"], "'flowcf-priors'"),
        (["--models=FlowCF,EASE", "--reg_wieght=1"], "'reg_weight'"),
    ],
)
def test_mistakes_are_refused_before_any_run(capsys, words, advice):
    assert advice in refusal(capsys, *COMPARE, *words)
    assert not Path("out").exists()


def test_the_paired_test_averages_each_user_over_shared_splits():
    values = np.random.default_rng(0).random((2, 3, 40))
    ours, theirs = ([{"data": n, "per_user": dict(enumerate(row))} for n, row in enumerate(each)] for each in values)
    expected = stats.ttest_rel(values[0, :2].mean(0), values[1, :2].mean(0)).pvalue
    assert paired_p_value(ours, theirs[:2]) == pytest.approx(expected)
    assert paired_p_value(ours[:1], theirs[1:]) is None


@pytest.mark.parametrize("name", shipped("study"))
def test_shipped_studies_hold_valid_settings(name):
    study = read_study(name)
    configs = compare._configs(Request(typed={"dataset": "ml-100k"}), study)
    assert len({str(config.final_config_dict) for config in configs}) == len(study.entries) > 1
