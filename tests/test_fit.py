"""`fit`: the data that it takes, the model that it returns, and what it leaves alone."""

import logging
import random
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import torch
from examples import run_examples
from support import ROOT, SMALL, command, communities, small, train

import recbole_gencf
from recbole_gencf import UserError
from recbole_gencf.cli import main
from recbole_gencf.training.fitting import Run

QUICK = SMALL | {"model": "FlowCF", "epochs": 2}


@pytest.fixture
def ratings():
    users, items = communities().T
    return pd.DataFrame({"user_id": users + 100, "item_id": items + 500, "rating": 1 + np.arange(len(users)) % 5})


def pairs(table):
    return set(zip(table["user_id"], table["item_id"], strict=True))


@pytest.mark.slow
def test_a_table_a_file_and_the_commands_give_the_same_figures_and_lists(ratings):
    ratings.to_csv("ratings.csv", index=False)
    assert main(["import", "ratings.csv", "--dataset=mine", "--min_rating=3"]) == 0
    by_command = train(dataset="mine", epochs=2)
    lists = recbole_gencf.load(by_command["model_dir"]).recommend()
    for given in ({"data": ratings, "min_rating": 3}, {"data": "ratings.csv", "min_rating": 3}, {"dataset": "mine"}):
        model = recbole_gencf.fit(**given, **QUICK)
        assert model.result.test_result == by_command["test_result"]
        assert model.recommend()["item_id"].astype(str).tolist() == lists["item_id"].tolist()


def test_the_default_model_leaves_the_callers_process_as_it_was(ratings, monkeypatch, capsys):
    def state():
        draws = random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()
        return draws, list(logging.getLogger().handlers), ratings.to_csv()

    monkeypatch.setattr(sys, "argv", ["kernel", "--epochs=0", "--model=Pop", "-f", "kernel.json"])
    before = state()
    model = recbole_gencf.fit(ratings, **small("MaskCF") | {"show_progress": True})
    assert (model.result.model, model.result.settings["epochs"]) == ("GuidedMaskCF", 3)
    assert "best ndcg@10" in capsys.readouterr().err
    assert state() == before
    assert list(Path().iterdir()) == []


@pytest.mark.slow
@pytest.mark.parametrize("mode", [torch.inference_mode, lambda: torch.autocast("cpu")])
def test_the_callers_torch_mode_changes_nothing(ratings, mode):
    with mode():
        model = recbole_gencf.fit(ratings, **QUICK)
    assert model.recommend().equals(recbole_gencf.fit(ratings, **QUICK).recommend())


@pytest.mark.slow
@pytest.mark.parametrize("name", ["FlowCF", "Pop"])
@pytest.mark.parametrize("kind", ["uint16", "str", "category"])
def test_results_join_to_the_users_own_table(ratings, kind, name):
    given = ratings.astype({"user_id": kind, "item_id": kind})
    model = recbole_gencf.fit(given, **QUICK if name == "FlowCF" else {"model": name, "show_progress": False})
    lists = model.recommend(users=[given["user_id"][0]], k=3)
    for column in ("user_id", "item_id"):
        assert len(lists.merge(given[[column]].drop_duplicates(), on=column)) == 3


def test_a_matrix_keeps_its_row_and_column_numbers():
    users, items = communities().T
    matrix = scipy.sparse.csr_array((np.ones(len(users)), (users + 1, items + 2)))
    model = recbole_gencf.fit(matrix, **QUICK)
    assert sorted(model.history(7)["item_id"]) == sorted(matrix[[7]].indices)


def test_titles_and_types_outlast_saving(ratings):
    catalogue = pd.DataFrame({"item_id": range(500, 620), "title": [f"Film {item}" for item in range(500, 620)]})
    model = recbole_gencf.fit(ratings, titles=catalogue, model_dir=Path("model"), **QUICK)
    lists = recbole_gencf.load("model").recommend()
    assert lists.equals(model.recommend())
    assert lists["title"].tolist() == [f"Film {item}" for item in lists["item_id"]]
    assert [path.name for path in Path().iterdir()] == ["model"]


def test_the_command_takes_titles(toy):
    Path("titles.csv").write_text("item_id,title\ni3,Three\n")
    assert recbole_gencf.load(train(titles="titles.csv")["model_dir"]).titles == {"i3": "Three"}


@pytest.mark.parametrize("name", ["FlowCF", "Pop"])
@pytest.mark.parametrize("rule", [{"min_rating": 4}, {"val_interval": {"rating": "[4,inf)"}}])
def test_items_rated_low_are_never_recommended(ratings, rule, name):
    model = recbole_gencf.fit(ratings, **rule, **QUICK if name == "FlowCF" else {"model": name})
    assert not pairs(model.recommend(k=50)) & pairs(ratings)


def test_a_known_user_and_the_same_rows_as_a_history_agree(ratings):
    model = recbole_gencf.fit(ratings, min_rating=4, **QUICK)
    assert model.recommend(histories=ratings[ratings["user_id"] == 100]).equals(model.recommend(users=[100]))


def test_invented_rows_are_not_saved_as_histories(ratings):
    model = recbole_gencf.fit(ratings, random_noise=0.5, train_on_all=True, **QUICK)
    assert {(user, item) for user in range(100, 120) for item in model.history(user)["item_id"]} == pairs(
        ratings[ratings["user_id"] < 120]
    )


def test_by_default_the_tested_weights_go_on_to_learn_from_all_rows(ratings, monkeypatch):
    seen, stock = [], Run.train

    def spy(run, *args, **kwargs):
        rows, weights = len(run.train_data.dataset), lambda: torch.cat([w.flatten() for w in run.model.parameters()])
        first = weights()
        stock(run, *args, **kwargs)
        seen.append((rows, run.trainer.best_epoch + 1, first, weights()))
        return run

    monkeypatch.setattr(Run, "train", spy)
    settings = QUICK | {"epochs": 10, "eval_step": 10}
    model = recbole_gencf.fit(ratings, **settings)
    tested, final = seen
    assert (tested[:2], final[:2]) == ((1280, 10), (1600, 5))
    assert final[2].equal(tested[3])
    held_out = recbole_gencf.fit(ratings, train_on_all=False, **settings)
    assert model.result.test_result == held_out.result.test_result
    assert not model.recommend().equals(held_out.recommend())


def test_a_presets_model_stays_the_tested_one(toy):
    toy.rename(toy.with_name("ml-1m.inter")).parent.rename("dataset/ml-1m")
    settings = QUICK | {"dataset": "ml-1m", "user_inter_num_interval": None, "item_inter_num_interval": None}
    lists = [recbole_gencf.fit(**settings, train_on_all=choice).recommend() for choice in ("auto", False, True)]
    assert (lists[0].equals(lists[1]), lists[0].equals(lists[2])) == (True, False)


@pytest.mark.slow
def test_a_run_on_a_table_is_resumed_evaluated_and_exported_with_that_table(ratings):
    data = {"data": ratings, "min_rating": 2}
    model = recbole_gencf.fit(**data, checkpoint_dir="kept", **QUICK)
    checkpoint = model.result.checkpoint
    assert recbole_gencf.evaluate(checkpoint, **data).items() >= model.result.test_result.items()
    assert recbole_gencf.load(recbole_gencf.export(checkpoint, **data)).recommend().equals(model.recommend())
    assert recbole_gencf.fit(**data, resume=checkpoint, epochs=6).result.best_epoch > 2
    with pytest.raises(UserError, match="Give that data again"):
        recbole_gencf.evaluate(checkpoint)
    with pytest.raises(UserError, match="does not match the data"):
        recbole_gencf.evaluate(checkpoint, data=ratings)


def test_with_no_validation_rows_the_epochs_must_be_given(caplog):
    two_each = pd.DataFrame({"user_id": np.arange(80) // 2, "item_id": np.arange(80) % 7})
    with pytest.raises(UserError, match="Set epochs"):
        recbole_gencf.fit(two_each, "FlowCF")
    assert recbole_gencf.fit(two_each, **QUICK).result.best_valid_result is None
    assert "All 2 epochs will run" in caplog.text


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ({"data": "ml-1m"}, "dataset='ml-1m'"),
        ({"data": None}, "Name a data set"),
        ({"dataset": "ml-1m"}, "not both"),
        ({"data": None, "dataset": "ml-1m", "min_rating": 4}, "val_interval"),
        ({"min_rating": "high"}, "number"),
        ({"min_ratings": 4}, "'min_rating'"),
        ({"device": "cuda"}, "use_gpu"),
        ({"dims_mlp": [8]}, "belongs to FlowCF"),
        ({"model": int}, "subclass"),
    ],
)
def test_mistakes_in_a_call_are_named(ratings, arguments, advice):
    with pytest.raises(UserError, match=advice):
        recbole_gencf.fit(**{"data": ratings} | arguments)


def test_a_results_settings_repeat_the_run(toy):
    first = train(seed=7)
    Path("again.yaml").write_text(pd.Series(first["settings"] | {"data_path": "dataset"}).to_json())
    assert command("train", config_files="again.yaml")["test_result"] == first["test_result"]


@pytest.mark.slow
def test_the_manuals_examples_run(ratings, monkeypatch):
    ratings.to_csv("ratings.csv", index=False)
    run_examples((ROOT / "docs/training.md").read_text(encoding="utf-8"), monkeypatch)
    assert recbole_gencf.load("my-model").result.model == "GuidedMaskCF"
