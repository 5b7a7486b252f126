"""Lists, scores, similar items and explanations from a trained model."""

import pickle
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from pandas.testing import assert_frame_equal
from served import GROUP, ITEMS, OWN, USERS, lists, served, trained_core, typed

import recbole_gencf
from recbole_gencf import UserError
from recbole_gencf.core.scorer import Scorer
from recbole_gencf.data.likes import LikeRule
from recbole_gencf.serving import explaining, ranking

LOW, HIGH = sorted(GROUP - OWN)[:2], sorted(GROUP - OWN)[2:]


@pytest.fixture(scope="module")
def model():
    return served()


@pytest.fixture(scope="module")
def rated():
    """u0 rated two items of their group low, and so did someone who likes nothing."""
    left_out = pd.DataFrame({"user_id": ["u0", "u0", "grump", "grump"], "item_id": LOW * 2})
    return served(left_out=left_out, like_rule=LikeRule.from_min_rating(4))


def test_known_users_new_histories_and_lists(model):
    known = model.recommend(["u0"], k=5)
    assert list(known.columns) == ["user_id", "rank", "item_id", "score"]
    assert set(known["item_id"]) == GROUP - OWN
    assert set(model.history("u0")["item_id"]) == OWN
    frame = pd.DataFrame({"Item ID": sorted(OWN) * 2, "userId": "u0"})
    frame.to_csv("history.csv", sep=";", index=False)
    for histories in ({"u0": OWN}, frame, "history.csv", Path("history.csv")):
        assert_frame_equal(model.recommend(histories=histories, k=5), known)
    assert set(model.recommend("u0", k=15, exclude_seen=False)["item_id"]) == GROUP
    few = model.recommend("u0", allow=[*OWN, "i100", "i101"], deny=iter(["i101"]))
    assert (list(few["item_id"]), list(few["rank"])) == (["i100"], [1])
    assert len(model.recommend("u0", k=10**9)) == 110
    for nothing in (model.recommend("u0", allow=[]), model.recommend([]), model.recommend(histories=frame[:0])):
        assert_frame_equal(nothing, known[:0])


def test_low_ratings_are_seen_but_are_not_input(model, rated):
    rated.save("rated")
    rows = pd.DataFrame({"user_id": "u0", "item_id": [*OWN, *LOW], "rating": [5] * 10 + [1, 3]})
    rows.to_csv("rows.csv", index=False)
    for each in (rated, recbole_gencf.load("rated")):
        known = each.recommend("u0")
        assert_frame_equal(known, model.recommend("u0", deny=LOW))
        assert_frame_equal(each.recommend(k=10)[:10], known, atol=1e-5)
        assert_frame_equal(each.recommend(histories=rows), known)
        assert_frame_equal(each.recommend(histories="rows.csv"), known)
        assert set(each.recommend("grump", k=200, unknown_users="empty")["item_id"]) == set(ITEMS) - set(LOW)


@pytest.mark.parametrize("form", ["mapping", "frame", "series", "lists", "file"])
def test_each_user_has_their_own_allow_and_deny(model, form, monkeypatch):
    monkeypatch.setattr(ranking, "CHUNK_CELLS", 60)  # two batches
    users, own = ["u2", "u0", "u1"], {"u0": HIGH, "u1": ["i100", "i101"], "u2": ["i100"]}
    frame = pd.DataFrame([(user, item) for user in own for item in own[user]], columns=["user", "item"])
    frame.to_csv("own.csv", index=False)
    series = frame.groupby("user")["item"].agg(list)
    given = {"mapping": own, "frame": frame, "series": series, "lists": [own[user] for user in users]}
    for name in ("allow", "deny"):
        found = model.recommend(users, k=3, **{name: given.get(form, Path("own.csv"))})
        assert lists(found) == {user: list(model.recommend(user, k=3, **{name: own[user]}).item_id) for user in users}


def test_a_user_with_no_list_of_their_own(model):
    assert lists(model.recommend(["u0", "u1"], deny={"u0": HIGH}))["u1"] == lists(model.recommend("u1"))["u1"]
    with pytest.warns(UserWarning, match="get nothing: 'u1'"):
        assert lists(model.recommend(["u0", "u1"], allow={"u0": ["i100"]})) == {"u0": ["i100"]}
    with pytest.warns(UserWarning, match="unknown users in deny: 'U0'"):
        model.recommend("u0", deny={"U0": HIGH})
    assert lists(model.recommend("u0", allow=pd.DataFrame({"item_id": ["i100"]}))) == {"u0": ["i100"]}
    with pytest.raises(UserError, match="one for each user"):
        model.recommend("u0", deny=[["i1"], ["i2"]])


def test_a_visit_adds_to_a_known_history(model, rated):
    whole = model.recommend(histories={"u0": [*OWN, "i100"], "new": ["i50"]})
    assert_frame_equal(model.recommend(["u0", "new"], {"u0": ["i100"], "new": ["i50"], "u9": ["i1"]}), whole)
    assert_frame_equal(model.recommend("u0", iter(["i100"])), whole[:10], atol=1e-5)
    regret, *rest = sorted(OWN)
    visit = pd.DataFrame({"user_id": "u0", "item_id": [regret, LOW[0]], "rating": [1, 5]})
    expected = model.recommend(histories={"u0": [*rest, LOW[0]]}, deny=[regret, LOW[1]])
    assert_frame_equal(rated.recommend("u0", visit), expected)


def test_rows_with_a_gap_are_mentioned_and_take_back_no_like(rated):
    visit = pd.DataFrame({"user_id": "u0", "item_id": [min(OWN), None, LOW[0]], "rating": [None, 5, 1]})
    with pytest.warns(UserWarning) as caught:
        assert_frame_equal(rated.recommend("u0", visit), rated.recommend("u0"))
    assert [str(each.message) for each in caught] == [
        "Skipped 1 row with no user or no item.",
        "Found no rating in 1 row.",
    ]


def test_unknown_and_empty_input_is_visible(model):
    with pytest.raises(UserError, match="'nobody'"):
        model.recommend(["u0", "nobody"])
    with pytest.warns(UserWarning, match="unknown items: 'nothing'") as caught:
        assert model.recommend(histories={"a": ["i1", "nothing"]}).equals(model.recommend(histories={"a": ["i1"]}))
    assert caught[0].filename == __file__
    with pytest.warns(UserWarning, match="not personal: 'nobody'"):
        blank = model.recommend(histories={"nobody": []})
    mixed = model.recommend(["u1", "nobody", "u0"], unknown_users="empty")
    assert lists(mixed) == lists(blank) | lists(model.recommend(["u0", "u1"]))
    assert list(mixed["known"]) == [True] * 10 + [False] * 10 + [True] * 10
    with pytest.raises(UserError, match="k must"):
        model.recommend(k=0)


def test_batches_threads_and_pickling_change_nothing(model, monkeypatch):
    everyone = model.recommend()
    with ThreadPoolExecutor(4) as pool:
        assert_frame_equal(pd.concat(pool.map(model.recommend, model.users), ignore_index=True), everyone, atol=1e-5)
    assert_frame_equal(pickle.loads(pickle.dumps(model)).recommend(), everyone)
    monkeypatch.setattr(ranking, "CHUNK_CELLS", 1000)
    assert len(list(model.recommend_batches())) > 5
    assert_frame_equal(model.recommend(), everyone, atol=1e-5)


@pytest.mark.parametrize("sampler", ["bridge", "poisson"])
def test_a_random_samplers_list_is_the_same_alone_and_in_any_batch(sampler):
    served(trained_core("StageCF", steps=5, scheme="M3", sampler=sampler, sampling_steps=3)).save("model")
    model = recbole_gencf.load("model")
    everyone = lists(model.recommend())
    for users in (["u0"], ["u150"], ["u150", "u7", "u0"]):
        assert lists(model.recommend(users)) == {user: everyone[user] for user in users}
    assert lists(model.recommend(histories={"twin": OWN}))["twin"] == everyone["u0"]


def test_editing_a_result_changes_no_later_one(model):
    before, edited = model.recommend("u0"), model.recommend("u0")
    edited.columns.name = "mine"
    edited.loc[0, ["user_id", "item_id", "score"]] = "x", "y", 0
    assert_frame_equal(model.recommend("u0"), before)
    assert before.columns.name is None


@pytest.mark.parametrize("mode", [torch.inference_mode, lambda: torch.autocast("cpu")], ids=["inference", "autocast"])
@pytest.mark.parametrize("name", ["FlowCF", "GuidedMaskCF"])
def test_the_callers_torch_mode_changes_nothing(name, mode):
    def answers(model):
        pairs = [("u0", "i1"), ("u1", "i2")]
        tables = model.recommend(deny={"u0": HIGH}), model.score(pairs), model.explain("u0", "i1")
        return *tables, model.similar_items(), model.update({"u0": ["i100"]}).recommend("u0")

    served(trained_core(name, steps=5)).save("model")
    expected = answers(recbole_gencf.load("model"))
    with mode():
        model = recbole_gencf.load("model")
    for context in (mode(), nullcontext()):
        with context:
            for found, table in zip(answers(model), expected, strict=True):
                assert_frame_equal(found, table)


ID_TYPES = {
    "int32": np.arange(160, dtype=np.int32),
    "uint64": np.arange(160, dtype=np.uint64) + np.uint64(2**63),
    "nullable": pd.array(range(160), dtype="Int64"),
    "float": np.arange(160.0),
    "padded": [f" {n:03}" for n in range(160)],
    "uuid": [uuid.UUID(int=n) for n in range(160)],
    "mixed": ["guest", *range(159)],
}


@pytest.mark.parametrize("kind", ID_TYPES)
def test_ids_come_back_in_their_given_type(kind):
    ids = pd.Series(ID_TYPES[kind])
    fitted = typed(ids, ids[:120], titles={"1": "One", "001": "One"} if kind == "padded" else {})
    fitted.save("model")
    for model in (fitted, recbole_gencf.load("model")):
        assert (model.users, model.items) == (list(ids), list(ids[:120]))
        tables = model.recommend(explain=True), model.recommend(histories={ids[0]: [ids[1]]}), model.history(ids[0])
        for table in (*tables, model.similar_items([ids[1]]), model.explain(ids[0], ids[1])):
            for name in table.columns.intersection(["user_id", "item_id", "similar_id"]):
                assert table[name].dtype == ids.dtype
                assert len(table.merge(ids.rename(name))) == len(table)
        assert set(tables[0]["because_id"].dropna()) <= set(ids)


def test_new_users_keep_their_type_and_text_models_give_text():
    numbered = typed(range(160), range(120))
    Path("new.csv").write_text("user,item\n999,1\n")
    assert numbered.recommend(histories="new.csv", k=1)["user_id"].tolist() == [999]
    assert numbered.recommend(["7", "guest"], k=1, unknown_users="empty")["user_id"].tolist() == [7, "guest"]
    assert served().recommend(histories={7.0: ["i1"]}, k=1)["user_id"].tolist() == ["7"]


def test_titles_reach_every_table(model):
    titled = model.with_titles(pd.DataFrame({"item_id": [*ITEMS, "gone"], "title": [*map(str.upper, ITEMS), "GONE"]}))
    titled.save("model")
    for each in (titled, recbole_gencf.load("model")):
        listed = each.recommend("u0", k=3, explain=True)
        for table in (listed, each.score([("u0", "i3")]), each.explain("u0", "i3"), each.history("u0")):
            assert list(table["title"]) == list(table["item_id"].str.upper())
        assert list(listed["because_title"]) == list(listed["because_id"].str.upper())
        similar = each.similar_items("i3")
        assert list(similar["title"]) == list(similar["similar_id"].str.upper())
        assert each.titles["i3"] == "I3"
    assert "title" not in titled.with_titles(None).recommend("u0")


@pytest.mark.parametrize("each", [2, 40], ids=["few", "many"])
def test_score_gives_the_same_rows_with_the_lists_scores(model, each, monkeypatch):
    everything = model.recommend(k=120, exclude_seen=False)
    expected = everything.groupby("user_id").sample(each, random_state=0).sample(frac=1, random_state=0)[:-50]
    expected = pd.concat([expected, expected[:3]])
    pairs = expected.drop(columns="score")
    monkeypatch.setattr(ranking, "CHUNK_CELLS", 1000)
    assert_frame_equal(model.score(pairs), expected, atol=1e-5)
    assert "score" not in pairs
    assert model.score(pairs[:0]).empty


def test_score_with_unknown_ids_and_given_histories(model):
    pairs = pd.DataFrame({"Customer": ["u0", "u0", "new"], "sku": ["i1", None, "i2"]})
    with pytest.raises(UserError, match="'new'"):
        model.score(pairs)
    with pytest.warns(UserWarning, match="no score"):
        marked, given = model.score(pairs, unknown_users="empty"), model.score(pairs, {"new": OWN})
    assert (list(marked["score"].isna()), list(marked["known"])) == ([False, True, False], [True, True, False])
    assert given["score"][2] == pytest.approx(model.score({"u0": ["i2"]})["score"][0], abs=1e-5)


@pytest.mark.parametrize("with_vectors", [True, False])
def test_similar_items_are_those_of_the_same_group(with_vectors, monkeypatch):
    model = served()
    if not with_vectors:
        for scorer in type(model._tables.scorer).__mro__[: type(model._tables.scorer).__mro__.index(Scorer) + 1]:
            monkeypatch.setattr(scorer, "item_vectors", None, raising=False)
    found = model.similar_items(k=5)
    assert list(found.columns) == ["item_id", "rank", "similar_id", "score"]
    item, other = (found[name].str[1:].astype(int) for name in ("item_id", "similar_id"))
    assert (item // 15 == other // 15).mean() > 0.95
    assert (item != other).all()
    assert_frame_equal(model.similar_items("i0", k=5), found[:5], atol=1e-5)
    assert list(model.similar_items("i0", allow=["i0", "i7", "i8"], deny=["i8"])["similar_id"]) == ["i7"]
    with pytest.raises(UserError, match="'nothing'"):
        model.similar_items(["nothing"])


@pytest.mark.parametrize("name", ["FlowCF", "GuidedStageCF"])
def test_a_contribution_is_what_the_score_loses_without_the_item(name, monkeypatch):
    model = served(trained_core(name, steps=5))
    monkeypatch.setattr(explaining, "CHUNK_CELLS", 300)
    found = model.explain("u0", LOW[0], k=99)
    without = {item: OWN - {item} for item in found["item_id"]}
    scores = model.score([(user, LOW[0]) for user in ["u0", *without]], without)["score"].to_numpy()
    assert set(found["item_id"]) == OWN
    np.testing.assert_allclose(found["contribution"], scores[0] - scores[1:], atol=1e-5)
    assert found["contribution"].is_monotonic_decreasing
    assert_frame_equal(model.explain("u0", LOW[0]), found[:5])
    for row in model.recommend(model.users[:12], k=3, explain=True)[::4].itertuples():
        [top] = model.explain(row.user_id, row.item_id, k=1).itertuples()
        assert row.because_id == top.item_id if top.contribution > 0 else pd.isna(row.because_id)
    assert model.recommend("nobody", unknown_users="empty", explain=True)["because_id"].isna().all()


def test_of_a_long_history_only_the_most_similar_items_are_tried(model, monkeypatch):
    visit = {"u0": ITEMS[15::4]}
    every, listed = model.explain("u0", LOW[0], k=999, histories=visit), model.recommend("u0", visit, explain=True)
    monkeypatch.setattr(explaining, "SHORTLIST", 10)
    found = model.explain("u0", LOW[0], k=10, histories=visit)
    assert_frame_equal(found, every[every["item_id"].isin(OWN)].reset_index(drop=True), atol=1e-5)
    assert_frame_equal(model.explain("u0", LOW[0], k=999, histories=visit), every)
    monkeypatch.setattr(explaining, "SHORTLIST", 1)
    assert model.recommend("u0", visit, explain=True)["because_id"].nunique() == 1 < listed["because_id"].nunique()


@pytest.mark.parametrize("k", [3, 500])
def test_one_users_plain_list_is_that_of_the_general_way(rated, k):
    for model in (rated, typed(range(160), range(120), titles={"1": "One"}), served(trained_core("MaskCF"))):
        user = model.users[0]
        assert model._tables.one_user.number([user]) == 0
        assert_frame_equal(model.recommend([user], k=k), model.recommend([user], k=k, deny=[]), atol=1e-5)
        in_batch = model.recommend(model.users[:2], k=3)[:3]
        assert_frame_equal(model.recommend([user], k=3), in_batch, atol=1e-4)


def test_an_accent_may_be_written_apart_from_its_letter():
    model = served(users=["zo\u00eb", *USERS[1:]], items=["caf\u00e9", *ITEMS[1:]])
    user, item = "zoe\u0308", "cafe\u0301"
    listed = model.recommend("zo\u00eb", k=200, deny={user: [item]}, exclude_seen=False)
    assert set(listed["item_id"]) == set(ITEMS[1:])
    assert_frame_equal(model.similar_items(item), model.similar_items("caf\u00e9"))
    updated = model.update({user: [item]})
    assert (updated.users, updated.items) == (model.users, model.items)
