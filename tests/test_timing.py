"""The signals that times give, and the guided models that use them."""

import pandas as pd
import pytest
import torch
from shop import DAYS, STAPLES, START, USERS, shop_events, shop_rows
from support import core_model, random_rows, small
from torch.testing import assert_close

import recbole_gencf
from recbole_gencf.core.catalogue import GuidedMaskCF
from recbole_gencf.core.timing import ridge, windows
from recbole_gencf.core.timing.moment import Moment
from recbole_gencf.core.timing.signals import candidates
from recbole_gencf.ops.rows import Rows

EVENTS = shop_events()
ROWS = shop_rows(EVENTS)
IN_FASHION = set(range(STAPLES + DAYS // 2 - 3, STAPLES + DAYS // 2 + 6))


@pytest.fixture(scope="module")
def model():
    return recbole_gencf.fit(EVENTS, repeatable=True, **small("MaskCF"))


def test_the_ridge_is_least_squares_without_the_item_itself():
    rows = random_rows(30, 8, 0.4)
    targets = torch.rand(len(rows.items), 1)
    recent, plain = ridge.recent_ridges(rows, targets, torch.zeros(30))
    scale = rows.sizes.clamp(min=1)[:, None] ** -0.25
    x, y = rows.dense() * scale, rows.with_values(targets[:, 0]).dense() * scale
    sizes = x.square().sum(0)
    system = x.T @ x + (ridge.PENALTY * sizes.mean() * (sizes / sizes.mean()) ** 0.25).diag()
    for weights, wanted in ((recent, y), (plain, x)):
        assert_close(weights[1:, 0], torch.linalg.solve(system[1:, 1:], x[:, 1:].T @ wanted[:, 0]))
        assert_close(weights.diagonal(), torch.zeros(8))


@pytest.mark.parametrize("repeatable", [False, True])
def test_no_signal_of_a_window_knows_of_a_later_event(repeatable, monkeypatch):
    """After the window's start, other items are taken. What the reranker is shown must not change, but its hits do."""
    users, items, days = ROWS.events()
    start, end = windows.windows(days)[4]
    other = Rows.from_pairs(
        users, torch.where(days > start, (items + 7) % ROWS.n_items, items), USERS, ROWS.n_items, days
    )
    shown, stock = [], windows.Examples.of
    monkeypatch.setattr(windows, "windows", lambda times: [(start, end)])
    monkeypatch.setattr(windows.Examples, "of", lambda *args: shown.append(args[:3]) or stock(*args))
    [first], [second] = (windows.past_examples(rows, repeatable) for rows in (ROWS, other))
    assert all(map(torch.equal, *shown))
    assert first.hits.sum() != second.hits.sum()


@pytest.mark.slow
def test_the_tested_model_knows_nothing_of_the_test(model):
    """The test's items are dealt out anew. The checkpoint's weights, trends and reranker stay as they were."""
    late = EVENTS["timestamp"] >= START + pd.Timedelta(days=54)
    changed = EVENTS.assign(item_id=EVENTS["item_id"].mask(late & (EVENTS["item_id"] < STAPLES), 3))
    settings = small("MaskCF") | {"repeatable": True, "train_on_all": False, "test_from": "2024-02-24"}
    first, second = (recbole_gencf.fit(events, **settings) for events in (EVENTS, changed))
    assert first.core.uses_time
    assert_close(first.core.state_dict(), second.core.state_dict(), rtol=0, atol=0)
    assert first.result.test_result == model.result.test_result != second.result.test_result


@pytest.mark.parametrize("stray", [-20_000, 30_000])
def test_a_stray_date_leaves_the_trends_as_they_are(stray):
    odd = ROWS.union(Rows.from_pairs(torch.tensor([0]), torch.tensor([0]), USERS, ROWS.n_items, torch.tensor([stray])))
    assert_close(Moment().fit(odd).trend[STAPLES:], Moment().fit(ROWS).trend[STAPLES:], atol=3, rtol=0.05)


def test_rising_items_and_a_users_own_are_candidates(monkeypatch):
    for name, count in (("FROM_RIDGES", 1), ("FROM_TREND", 8), ("FROM_HISTORY", 3)):
        monkeypatch.setattr(f"recbole_gencf.core.timing.signals.{name}", count)
    moment = Moment().fit(ROWS)
    items, usable, _ = candidates(moment, ROWS, repeatable=True)
    assert ((items == torch.arange(USERS)[:, None] % STAPLES) & usable).sum(1).float().mean() > 0.9
    assert len(IN_FASHION & set(items[0].tolist())) >= 4
    items, usable, _ = candidates(moment, ROWS, repeatable=False)
    assert not (ROWS.contains(torch.arange(USERS)[:, None], items) & usable).any()


@pytest.mark.slow
def test_lists_hold_the_staple_and_the_fashion(model):
    lists = model.recommend(k=4)
    best = lists[lists["rank"] == 1]
    assert (best["item_id"] == best["user_id"] % STAPLES).mean() > 0.8
    assert lists.loc[lists["item_id"] >= STAPLES, "item_id"].isin(IN_FASHION).mean() > 0.9
    assert model.result.test_result["ndcg@10"] > model.result.best_rule_result["ndcg@10"]


@pytest.mark.slow
def test_a_saved_model_and_given_histories_keep_their_times(model):
    model.save("model")
    loaded, own = recbole_gencf.load("model"), EVENTS[EVENTS["user_id"] == 5]
    expected = model.recommend(k=70).query("user_id == 5").reset_index(drop=True)
    pd.testing.assert_frame_equal(loaded.recommend(users=[5], k=70), expected, atol=1e-4)
    pd.testing.assert_frame_equal(loaded.recommend(histories=own, k=70), expected, atol=1e-4)
    without_times = loaded.recommend(histories=own.drop(columns="timestamp"), k=70)
    assert (without_times["score"] - expected["score"]).abs().max() > 0.01


@pytest.mark.slow
def test_a_list_is_the_same_beside_a_history_from_later_on(model):
    own = EVENTS[EVENTS["user_id"] == 5]
    later = own.assign(user_id=999, timestamp=own["timestamp"] + pd.Timedelta(days=30))
    together = model.recommend(histories=pd.concat([own, later])).query("user_id == 5")
    pd.testing.assert_frame_equal(together, model.recommend(histories=own), atol=1e-5)


@pytest.mark.slow
def test_an_explanation_is_what_the_timed_history_loses(model):
    own, item = EVENTS[EVENTS["user_id"] == 5], 5
    [(cause, contribution)] = model.explain(5, item, k=1)[["item_id", "contribution"]].to_numpy()
    whole, rest = (
        model.recommend(histories=rows, allow=[item])["score"].item() for rows in (own, own[own["item_id"] != cause])
    )
    assert (cause, contribution) == (item, pytest.approx(whole - rest, abs=1e-4))


@pytest.mark.slow
@pytest.mark.parametrize(("days", "n_windows"), [(1, 0), (3, 2), (7, 3)])
def test_an_update_learns_from_the_windows_with_new_events_only(model, monkeypatch, days, n_windows):
    rows = EVENTS[EVENTS["timestamp"] < START + pd.Timedelta(days=days)]
    seen, stock = [], windows.candidates
    monkeypatch.setattr(windows, "candidates", lambda *args: seen.append(args) or stock(*args))
    updated = model.update(rows.assign(timestamp=rows["timestamp"] + pd.Timedelta(days=DAYS)))
    before, after = (each.core.forecast.reranker for each in (model, updated))
    assert len(seen) == n_windows
    assert before.mean.equal(after.mean) and before.linear.equal(after.linear) == (not n_windows)


@pytest.mark.slow
def test_an_update_finds_a_new_fashion(model):
    night = pd.DataFrame({"user_id": range(60), "item_id": 999, "timestamp": START + pd.Timedelta(days=DAYS)})
    lists = model.update(night).recommend(users=range(60, USERS), k=5)
    assert (lists["item_id"] == 999).sum() > 0.8 * (USERS - 60)


@pytest.mark.slow
def test_items_that_are_no_candidates_keep_their_order(model, monkeypatch):
    for name in ("signals.FROM_RIDGES", "signals.FROM_TREND", "signals.FROM_HISTORY", "forecast.FROM_MODEL"):
        monkeypatch.setattr(f"recbole_gencf.core.timing.{name}", 2)
    scores = model.recommend(users=[5], k=70)["score"]
    assert 2 <= (scores >= 0).sum() <= 8 and scores.is_unique


@pytest.mark.slow
def test_without_times_or_with_a_fixed_weight_only_the_guide_scores():
    def scores(rows, **settings):
        torch.manual_seed(0)
        core = core_model(GuidedMaskCF, rows, embedding_size=8, **settings)
        core.finish(rows, None)
        return core.uses_time, core.scorer()(rows)

    assert not scores(ROWS.untimed)[0]
    timed, untimed = (scores(rows, guide_weight=0.5) for rows in (ROWS, ROWS.untimed))
    assert not timed[0] and torch.equal(timed[1], untimed[1])
