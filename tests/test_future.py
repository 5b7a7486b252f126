"""Splitting by time, what a run reports of it, and the plain rules."""

import logging
from datetime import date
from pathlib import Path

import pandas as pd
import pytest
import torch
from examples import run_examples
from recbole.data.interaction import Interaction
from shop import shop_events
from support import ROOT, command, small, write_inter

import recbole_gencf
from recbole_gencf.cli import main
from recbole_gencf.errors import UserError
from recbole_gencf.training.fitting import Run
from recbole_gencf.training.request import Request
from recbole_gencf.training.splits import Splits

HEADER, DAY, START = "user_id:token\titem_id:token\ttimestamp:float", 86_400, 1_704_067_200  # 1 January 2024
ROWS = [(f"u{n % 7}", f"i{n % 19}", START + n * DAY) for n in range(100)]


def config(rows=ROWS, model="Pop", dataset="shop", **settings):
    if rows:
        write_inter(Path("dataset", dataset, f"{dataset}.inter"), rows, HEADER)
    return Request.of("train", model=model, dataset=dataset, settings=settings).config()


def days(config):
    return [((part.inter_feat["timestamp"] - START) // DAY).long().tolist() for part in Splits().parts(config)]


@pytest.mark.parametrize(
    ("test_from", "first"),
    [(None, 90), (0.8, 80), ("2024-03-21", 80), (date(2024, 3, 21), 80), (START + 80 * DAY, 80)],
    ids=str,
)
def test_the_last_stretches_of_time_are_held_out(test_from, first):
    train, valid, test = map(sorted, days(config(ROWS[::-1], test_from=test_from)))
    assert (train + valid + test, test[0], len(valid)) == (list(range(100)), first, first // 10)


def test_a_basket_stays_together_and_a_row_with_no_time_is_old():
    rows = [(user, item, START + n // 15 * DAY) for n, (user, item, _) in enumerate(ROWS)]
    assert list(map(set, days(config([*rows, ("u0", "x", "")])))) == [{0, 1, 2, 3, 4}, {5}, {6}]


@pytest.mark.parametrize(
    "settings",
    [{"split_by": "random"}, {"eval_args": {"order": "RO"}}, {"dataset": "ml-100k", "val_interval": None}],
    ids=str,
)
def test_what_keeps_the_random_split(settings):
    run = config(**settings, load_col={"inter": ["user_id", "item_id", "timestamp"]})
    train, _, test = days(run)
    assert max(train) > min(test) and not Splits().parts(run)[0].timed


def test_times_that_cannot_split_say_why(caplog):
    caplog.set_level(logging.INFO)
    rows = [(user, item, START) for user, item, _ in ROWS]
    assert all(days(config(rows)))
    assert "at random (not by time: no row is late enough for the test)" in caplog.text
    for settings in ({"split_by": "time"}, {"test_from": "2023-01-01"}, {"test_from": "soon"}):
        with pytest.raises(UserError, match="test_from"):
            days(config(rows, **settings))


@pytest.mark.parametrize("in_order", [True, False])
def test_given_files_validate_on_the_end_of_the_training_rows(in_order):
    tested = ROWS[80:] if in_order else ROWS[::5]
    write_inter(Path("dataset/shop/shop.test.inter"), tested, HEADER)
    write_inter(Path("dataset/shop/shop.train.inter"), [row for row in ROWS if row not in tested], HEADER)
    train, valid, test = days(config(None))
    assert (len(valid), len(test)) == (8, 20) and max(train) < min(valid)
    assert Splits().parts(config(None))[0].timed == in_order


def test_a_run_reports_its_split_its_strangers_and_the_best_rule(capsys, caplog):
    """The known user takes the trending item, and the stranger the popular one."""
    caplog.set_level(logging.INFO)
    old = [(f"u{n}", "old", START) for n in range(5)] + [("ann", "tea", START), ("bob", "tea", START)]
    recent = [("u0", "new", START + DAY), ("u1", "new", START + DAY), ("u2", "new", START + 2 * DAY)]
    late = [(user, item, START + 3 * DAY) for user, item in [("ann", "new"), ("eve", "old"), ("bob", "unheard")]]
    config(old + recent + late)
    result = command("train", model="Pop", dataset="shop", topk=1, valid_metric="Recall@1")
    assert (
        "Rows: 9 training (2024-01-01 to 2024-01-02), 1 validation (2024-01-03 to 2024-01-03), 3 test (2024-01-04 to "
        "2024-01-04). Unknown before the test: 1 of 3 users and 1 of 3 items."
    ) in caplog.text
    figures = [result[key]["recall@1"] for key in ("test_result", "new_users_result", "best_rule_result")]
    assert (figures, result["best_rule"]) == ([0, 1, 1], "Trending")
    assert "test, best plain rule: Trending" in capsys.readouterr().out


@pytest.mark.parametrize(("split_by", "width"), [("time", 8), ("random", 16)])
def test_a_split_by_time_has_its_own_limit_on_the_width(split_by, width):
    run = config(model="GuidedMaskCF", split_by=split_by, max_embedding_size=16, timed_max_embedding_size=8)
    assert Run(run, Splits()).model.core.network.vectors.shape[1] == width


def test_the_rules_score_as_they_say():
    rows = [("ann", "tea", 0), ("ann", "tea", 1), ("ann", "jam", 2), ("bob", "egg", 4), ("bob", "tea", 9)]
    settings = {"repeatable": True, "test_from": 9, "valid_ratio": 0, "half_life": 0.25}
    trend = torch.tensor([0, 1 / 16 + 1 / 8, 1 / 4, 1])
    for name, expected in (("Trending", trend), ("BuyAgain", trend + torch.tensor([0, 4, 2, 0]))):
        model = Run(config(rows, name, **settings), Splits()).model
        pairs = Interaction({"user_id": torch.ones(4, dtype=torch.int64), "item_id": torch.arange(4)})
        torch.testing.assert_close(model.full_sort_predict(pairs[:1]), expected)
        torch.testing.assert_close(model.predict(pairs), expected)
    with pytest.raises(UserError, match="needs times"):
        Run(config(ROWS, "Trending", split_by="random"), Splits())


@pytest.mark.slow
def test_the_rules_are_tuned_and_compared():
    settings = {"repeatable": True, "show_progress": False}
    tuned = recbole_gencf.tune(shop_events(), "Trending", max_evals=2, **settings)
    summary = recbole_gencf.compare(shop_events(), ["Pop", tuned, "BuyAgain"], seeds=1, **settings).summary
    figures = summary["ndcg@10"]
    assert figures["BuyAgain"] > figures["Trending (tuned)"] > figures["Pop"]
    assert set(summary["reference"]) == {"BuyAgain"}
    assert figures["Trending (tuned)"] == pytest.approx(tuned.test_result["ndcg@10"])


@pytest.mark.slow
def test_a_checkpoint_is_evaluated_exported_and_resumed_on_its_own_split():
    """A run writes one checkpoint at its best epoch, and one after it has learned from the validation rows."""
    shop_events().to_csv("events.csv", index=False)
    assert main(["import", "events.csv", "--dataset=shop"]) == 0
    result = command("train", dataset="shop", repeatable=True, **small("MaskCF"))
    assert "with times" in result["inference"]
    from_python = recbole_gencf.fit(shop_events(), repeatable=True, train_on_all=False, **small("MaskCF"))
    assert from_python.result.test_result == result["test_result"]
    again = recbole_gencf.evaluate(result["checkpoint"])
    assert {key: again[key] for key in result["test_result"]} == result["test_result"]
    lists, checkpoints = recbole_gencf.load(result["model_dir"]).recommend(), list(Path("saved").glob("*.pth"))
    assert len(checkpoints) == 2
    for checkpoint in checkpoints:
        assert main(["export", str(checkpoint), "--output=exported"]) == 0
        pd.testing.assert_frame_equal(recbole_gencf.load("exported").recommend(), lists)
    assert command("train", resume=result["checkpoint"])["test_result"] == result["test_result"]


@pytest.mark.slow
def test_the_tutorial_runs(monkeypatch, capsys):
    orders = shop_events().set_axis(["CustomerID", "StockCode", "InvoiceDate"], axis=1).assign(Quantity=1)
    orders["InvoiceDate"] += pd.Timestamp("2011-12-09") - orders["InvoiceDate"].max()
    orders.to_csv("online_retail.csv", index=False)
    run_examples((ROOT / "docs/next-week.md").read_text(encoding="utf-8"), monkeypatch, more_flags=["--epochs=2"])
    assert "with times" in capsys.readouterr().out
    customers = orders.loc[orders["InvoiceDate"] < "2011-12-02", "CustomerID"]
    assert len(pd.read_csv("next_week.csv")) == 10 * customers.nunique()
