"""A comparison's statistics, plots and page."""

import html
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy import stats
from support import SMALL, communities, flags, write_inter

import recbole_gencf
from recbole_gencf.cli import main
from recbole_gencf.comparing import report
from recbole_gencf.comparing.outcome import Outcome
from recbole_gencf.comparing.plots import figures
from recbole_gencf.comparing.summary import by_model, holm, paired_test


def outcome(name, values, splits="abc", baseline=False):
    """From `[seeds, users]` values of NDCG@10."""
    made = Outcome(name, {"valid_metric": "NDCG@10", "valid_metric_bigger": True}, baseline, "", "")
    for seed, (row, split) in enumerate(zip(values, splits, strict=False)):
        record = {"status": "ok", "metrics": {"ndcg@10": np.mean(row)}, "train_seconds": 1, "test_seconds": 1}
        users = {f"u{user}": [value, 1 + user] for user, value in enumerate(row)}
        made.add(
            record | {"curve": [], "per_user": users, "per_user_columns": ["ndcg@10", "history_length"]}, seed, split
        )
    return made


def test_the_paired_test_averages_each_user_over_shared_splits():
    ours, theirs = np.random.default_rng(0).random((2, 3, 40))
    expected = stats.ttest_rel(ours[:2].mean(0), theirs[:2].mean(0))
    result = paired_test(outcome("A", ours), outcome("B", theirs, "abd"), "ndcg@10")
    assert result == pytest.approx([(ours - theirs)[:2].mean(), *expected.confidence_interval(), expected.pvalue])
    assert np.isnan(paired_test(outcome("A", ours), outcome("B", theirs, "xyz"), "ndcg@10")).all()
    assert paired_test(outcome("A", ours), outcome("B", ours), "ndcg@10") == [0, 0, 0, 1]


def test_holms_correction():
    corrected = holm(pd.Series([0.04, np.nan, 0.01, 0.03, 0.005, 0.9, 0.6]))
    assert corrected.tolist() == pytest.approx([0.12, np.nan, 0.05, 0.12, 0.03, 1, 1], nan_ok=True)


def test_the_reference_is_the_users_choice_or_the_best_baseline():
    a, b, c = np.random.default_rng(0).random((3, 1, 40))
    outcomes = [outcome("A", a + 2), outcome("B", b, baseline=True), outcome("C", c + 1, baseline=True)]
    assert set(by_model(outcomes, None)["reference"]) == {"C"}
    chosen = by_model(outcomes, "A")
    assert chosen.loc["B", "difference"] == pytest.approx((b - a - 2).mean())
    assert chosen.loc["B", "p"] / chosen.loc["B", "p_uncorrected"] == pytest.approx(2)


@pytest.mark.slow
def test_models_look_different_and_users_are_grouped_by_history_length():
    plots = figures([outcome(f"M{index}", [np.arange(10.0)]) for index in range(16)])
    [lines] = [plot.data for plot in plots if "history" in plot.layout.title.text]
    assert (lines[0].x[:2], lines[0].y[:2]) == (("1 to 2", "3 to 4"), (0.5, 2.5))
    assert len({line.line.color for line in lines[:11]}) == 11
    assert len({(line.line.color, line.line.dash) for line in lines}) == 16
    assert len({(line.marker.color, line.marker.symbol) for line in lines}) == 16


def test_a_call_from_python_is_written_out(monkeypatch):
    monkeypatch.setattr(report, "figures", lambda outcomes: [])
    data = pd.DataFrame(communities(), columns=["b", "a"]).assign(rating=lambda table: 1 + table.index % 5)
    scope = {"recbole_gencf": recbole_gencf, "data": data}
    settings = {"min_rating": 2, "user_col": "a", "item_col": "b", "reg_weight": 1, "eval_args.group_by": "none"}
    first = recbole_gencf.compare(data, ["EASE"], seeds=1, output="out", **settings)
    [call] = re.findall("<pre>(.*)</pre>", first.report.read_text(encoding="utf-8"))
    assert eval(html.unescape(call), scope).per_user.equals(first.per_user)


def test_coverage_and_accuracy_by_popularity(monkeypatch):
    # Items a to f have 6 to 1 training rows, so the groups are ab, c and def.
    # The most popular unseen item is b for user 1, and c for user 2.
    rows = [(user, item) for user in range(1, 7) for item in "abcdef"[:user]]
    write_inter(Path("dataset/given/given.train.inter"), rows)
    write_inter(Path("dataset/given/given.valid.inter"), [(5, "f")])
    write_inter(Path("dataset/given/given.test.inter"), [(1, "b"), (2, "c"), (2, "d"), (2, "f")])
    seen = []
    monkeypatch.setattr(report, "figures", lambda outcomes: seen.extend(outcomes) or [])
    recbole_gencf.compare(dataset="given", models="Pop", seeds=1, topk=[1], valid_metric="Recall@1", output="out")
    [run] = seen[0].runs
    assert run["reach"] == {"k": 1, "coverage": 2 / 6, "found": {"popular": 1, "medium": 1, "personal": 0}}
    assert run["per_user"].T.to_dict("list") == {"1": [1, 1, 1], "2": [0.333333, 1, 2]}


@pytest.mark.slow
def test_the_page_stands_alone_records_a_failed_run_and_keeps_names_as_text(toy):
    name = "=<script>alert(1)</script> 5% & \\input{x}_|"
    runs = [{"model": "FlowCF", "name": name}, {"model": "FlowCF", "settings": {"learning_rate": 1e30}}, "EASE"]
    Path("study.yaml").write_text(yaml.safe_dump({"title": name, "claim": name, "runs": runs, "by_popularity": True}))
    assert main(["compare", "--dataset=toy", "--output=out", *flags(SMALL), "--study=study.yaml", "--seeds=1"]) == 0
    results = pd.read_csv("out/results.csv")
    assert (list(results["model"]), list(results["status"])) == (["'" + name, "FlowCF", "EASE"], ["ok", "failed", "ok"])
    assert 0 < results["ndcg@10 personal"][0] <= 1
    assert r"5\% \& \textbackslash{}input\{x\}\_\textbar{}" in Path("out/results.tex").read_text(encoding="utf-8")

    page = Path("out/report.html").read_text(encoding="utf-8")
    assert "<script>alert" not in page
    assert "<script src" not in page
    facts = ["diverged", "split 8:1:1", "160 users", "1,280 / 160 / 160", "dims_mlp=[24]", "reg_weight=250", "torch 2."]
    assert [fact for fact in [*facts, "by history length", "by item popularity", "Coverage"] if fact not in page] == []
    [command] = re.findall("<pre>(recbole-gencf .*)</pre>", page)
    assert main(shlex.split(html.unescape(command))[1:]) == 0
    assert pd.read_csv("report/results.csv")["ndcg@10"].equals(results["ndcg@10"])
