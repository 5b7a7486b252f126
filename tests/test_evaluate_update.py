"""A trained model on new rows: measuring it, and learning from them."""

import sys

import numpy as np
import pandas as pd
import pytest
import torch
from pandas.testing import assert_frame_equal
from served import GROUP, ITEMS, OWN, USERS, served, trained_core, typed
from support import ROOT, community_rows

import recbole_gencf
from recbole_gencf import UserError
from recbole_gencf.core.flowcf import FlowCF
from recbole_gencf.data.likes import LikeRule
from recbole_gencf.serving import ranking
from recbole_gencf.serving.model import TrainedModel

UNSEEN = sorted(GROUP - OWN)


def table(rows):
    return pd.DataFrame(rows, columns=["user_id", "item_id", "rating"][: len(rows[0])])


def test_the_metrics_are_recboles(monkeypatch):
    from recbole.evaluator import Evaluator
    from recbole.evaluator.collector import DataStruct

    model, rng, own = served(trained_core(steps=5)), np.random.default_rng(0), community_rows().dense().bool()
    relevant = torch.from_numpy(rng.random((160, 120)) < rng.random((160, 1)) * 0.2) & ~own
    tested = relevant.any(1).nonzero()[:, 0]
    lists = torch.tensor(model.recommend(k=30)["item_id"].str[1:].astype(int)).view(160, 30)[tested]
    data = DataStruct()
    data.set("rec.topk", torch.cat([relevant[tested].gather(1, lists), relevant[tested].sum(1, keepdim=True)], dim=1))
    data.set("rec.items", lists)
    data.set("data.num_items", 120)
    data.set("data.count_items", dict(enumerate(own.sum(0).tolist())))
    metrics = ["Recall", "MRR", "NDCG", "Hit", "Precision", "MAP", "ItemCoverage", "AveragePopularity"]
    expected = Evaluator({"metrics": metrics, "topk": [1, 7, 30], "metric_decimal_place": 9}).evaluate(data)
    monkeypatch.setattr(ranking, "CHUNK_CELLS", 4000)
    found = model.evaluate(table([(USERS[user], ITEMS[item]) for user, item in relevant.nonzero()]), topk=[1, 7, 30])
    assert len(expected) == 24
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-7)


def test_what_cannot_be_evaluated_is_counted():
    model = served(like_rule=LikeRule.from_min_rating(4))
    rows = [("u0", UNSEEN[0], 5), ("u0", UNSEEN[0], 5), ("u0", "i100", 1), ("u0", min(OWN), 5), ("u0", "new", 5)]
    rows += [("stranger", "i1", 5), ("stranger", "i2", 4)]
    found = model.evaluate(table(rows), topk=[5, 500], metrics="Precision")
    counts = {"users": 1, "rows": 1, "unknown_users": 1, "unknown_items": 1, "unknown_rows": 3, "seen_rows": 1}
    assert found == {"precision@5": 0.2, "precision@500": 0.002, **counts}
    assert model.evaluate(table(rows), topk=15, exclude_seen=False)["precision@15"] == pytest.approx(2 / 15)
    assert model.evaluate({"new": UNSEEN}, histories={"new": OWN}, topk=5)["ndcg@5"] == pytest.approx(1)
    with pytest.raises(UserError, match="10 are already seen"):
        model.evaluate({"u0": OWN})
    with pytest.raises(UserError, match="Did you mean 'ndcg'"):
        model.evaluate(table(rows), metrics=["NCDG"])


def test_evaluating_with_another_sampler():
    model, rows = served(trained_core("CFlowCF", steps=5)), dict.fromkeys(USERS, ITEMS[::3])
    usual = model.evaluate(rows)
    assert model.evaluate(rows, s_steps=9) != usual
    assert model.evaluate(rows, s_steps=2) == model.evaluate(rows) == usual
    with pytest.raises(UserError, match="Unknown setting for scoring 'dropout'"):
        model.evaluate(rows, dropout=0.5)


def test_updates_keep_low_ratings_until_their_user_and_item_are_known():
    model = served(like_rule=LikeRule.from_min_rating(4))
    model = model.update(table([("u0", min(OWN), 1), ("u0", "flop", 2), ("grump", "i1", 1)]))
    assert (model.users, model.items) == (USERS, ITEMS)
    model = model.update(table([("grump", "flop", 5)]))
    assert set(model.history("u0")["item_id"]) == OWN - {min(OWN)}
    assert set(model.recommend("u0", k=200)["item_id"]) == set(ITEMS) - OWN
    assert set(model.recommend("grump", k=200)["item_id"]) == set(ITEMS) - {"i1"}


def test_an_update_keeps_the_types_of_ids(tmp_path):
    model = typed(np.arange(160, dtype=np.int32), range(120))
    (tmp_path / "new.csv").write_text("user,item\n900,1\n900,007\n")
    for rows in ("new.csv", table([(900.0, 1), (900.0, "007")])):
        new = model.update(rows)
        assert new.recommend()["user_id"].dtype == np.int32
        assert new.items == [*range(120), "007"]


def test_a_model_of_format_1_can_be_updated():
    old = recbole_gencf.load(ROOT / "tests/released/format-1/FlowCF")
    assert list(old.update({"new": ["i1", "brand new"]}).history("new")["item_id"]) == ["i1", "brand new"]


OWN_MODEL = """
from recbole_gencf.core.flowcf import FlowCF

class Contrary(FlowCF):
    def score(self, histories, out=None):
        return super().score(histories, out).neg_()
"""


def test_a_users_own_model_loads_only_if_they_name_it(tmp_path, monkeypatch):
    (tmp_path / "contrary.py").write_text(OWN_MODEL)
    monkeypatch.syspath_prepend(tmp_path)
    from contrary import Contrary

    model = served(trained_core(Contrary, steps=5))
    model.save("model")
    monkeypatch.delitem(sys.modules, "contrary")
    with pytest.raises(UserError, match="contrary:Contrary"):
        TrainedModel.load("model")
    assert "contrary" not in sys.modules
    for named in (Contrary, "contrary:Contrary"):
        assert_frame_equal(TrainedModel.load("model", model=named).recommend(), model.recommend())
    for wrong in (FlowCF, "FlowCF", "json:JSONDecoder"):
        with pytest.raises(UserError, match=r"not a FlowCF|does not descend"):
            TrainedModel.load("model", model=wrong)


@pytest.mark.parametrize("name", ["MaskCF", "StageCF"])
def test_a_new_item_with_one_row_does_not_flood_the_lists(name):
    listed = served(trained_core(name, steps=30)).update({"u0": ["novelty"]}).recommend(k=3)
    assert (listed["item_id"] == "novelty").sum() <= 2


def test_an_item_that_comes_a_row_at_a_time_reaches_the_lists():
    model = served(trained_core("MaskCF", steps=30))
    for user in USERS[8:104:8]:
        model = model.update({user: ["novelty"]})
    assert set(model.recommend("u0", k=6)["item_id"]) == {*UNSEEN, "novelty"}


def test_rows_that_the_model_has_change_nothing():
    model = served()
    assert_frame_equal(model.update({"u0": OWN}).recommend(), model.recommend())
