"""Each shipped model, through every call and command of a saved model."""

from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from served import GROUP, ITEMS, OWN, USERS, served, trained_core
from support import MODELS

import recbole_gencf
from recbole_gencf.cli import main

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("name", MODELS)]
UNSEEN = sorted(GROUP - OWN)


def test_the_calls_agree_with_each_other_and_with_the_commands(name):
    served(trained_core(name, steps=30)).save("model")
    model = recbole_gencf.load("model")
    listed = model.recommend(["u0", "u1"], k=5, explain=True)
    own = listed[listed["user_id"] == "u0"]
    assert set(own["item_id"]) == set(UNSEEN)
    assert set(own["because_id"].dropna()) <= OWN
    assert_frame_equal(model.score(listed.drop(columns="score"))[listed.columns], listed, atol=1e-4)
    assert model.evaluate({"u0": UNSEEN})["ndcg@10"] == pytest.approx(1)
    assert set(model.similar_items("i0", k=3)["similar_id"]) <= GROUP
    assert len(model.recommend("nobody", unknown_users="empty")) == 10
    for words, table in (
        (["recommend", "model", "--users=u0,u1", "--k=5", "--explain"], listed),
        (["similar", "model", "--items=i0"], model.similar_items("i0")),
    ):
        assert main([*words, "--output=out.parquet"]) == 0
        assert_frame_equal(pd.read_parquet("out.parquet"), table)


def test_an_update_learns_new_users_and_items_and_leaves_the_old_model(name):
    old = served(trained_core(name, steps=30))
    before = old.recommend()
    rows = [(user, "novelty") for user in USERS[8::8]] + [("newcomer", item) for item in sorted(OWN)]
    pd.DataFrame(rows, columns=["user_id", "item_id"]).to_csv("rows.csv", index=False)
    Path("titles.csv").write_text("item,title\nnovelty,New!\n")
    old.save("old")
    assert main(["update", "old", "rows.csv", "--titles=titles.csv", "--output=new"]) == 0
    for model in (old.update("rows.csv", titles={"novelty": "New!"}), recbole_gencf.load("new")):
        assert (model.users, model.items) == ([*USERS, "newcomer"], [*ITEMS, "novelty"])
        assert model.titles == {"novelty": "New!"}
        assert set(model.history("newcomer")["item_id"]) == OWN
        for user in ("u0", "newcomer"):
            assert set(model.recommend(user, k=6)["item_id"]) == {*UNSEEN, "novelty"}
        assert "novelty" not in set(model.recommend(USERS[1:8], k=5)["item_id"])
    assert_frame_equal(old.recommend(), before)
    assert (old.users, old.items) == (USERS, ITEMS)
