"""Histories that carry times, through saving, lists, evaluation and updates."""

from pathlib import Path

import pandas as pd
import pytest
import torch
from served import TRAINING, lists
from support import core_model

import recbole_gencf
from recbole_gencf.core.maskcf import MaskCF
from recbole_gencf.core.scorer import Scorer
from recbole_gencf.data.likes import LikeRule
from recbole_gencf.ops.rows import Rows
from recbole_gencf.serving.contents import Contents
from recbole_gencf.serving.model import TrainedModel

START = 1.7e9  # float32 cannot tell seconds apart here
EVENTS = [("ann", "tea", 1), ("ann", "jam", 2), ("ann", "tea", 4), ("bob", "egg", 3), ("bob", "oat", 5)]
USERS, ITEMS = ["ann", "bob"], ["tea", "jam", "egg", "oat"]


class SumOfTimes(MaskCF):
    """An item's score is the sum of the times at which the user took it, with "now" as 100."""

    uses_time = repeatable = True

    def scorer(self):
        return Scorer(self)

    def score(self, histories, out):
        users, items, times = histories.events()
        return out.zero_().index_put_((users, items), (times - START).clamp(max=100).float(), accumulate=True)


class FirstTimes(SumOfTimes):
    repeatable = False


def table(events):
    rows = pd.DataFrame(events, columns=["user_id", "item_id", "timestamp"])
    return rows.assign(timestamp=rows["timestamp"] + START)


def model_of(definition):
    numbers = torch.tensor([(USERS.index(user), ITEMS.index(item), time) for user, item, time in EVENTS]).T
    rows = Rows.from_pairs(numbers[0], numbers[1], 2, 4, numbers[2].double() + START)
    rows = rows if definition.repeatable else rows.earliest()
    core, disliked = core_model(definition, rows, embedding_size=2), table([("ann", "oat", 0)])
    more = {"training": TRAINING, "left_out": disliked, "like_rule": LikeRule.from_min_rating(4)}
    TrainedModel(Contents.of(core, ITEMS, USERS, rows, **more)).save("model")
    return recbole_gencf.load("model", model=definition)


def scores(model, *arguments, **choices):
    found = model.recommend(*arguments, exclude_seen=False, **choices).query("user_id == 'ann' and score > 0")
    return dict(zip(found["item_id"], found["score"], strict=True))


@pytest.mark.parametrize(("definition", "tea", "after_more"), [(SumOfTimes, 5, 12), (FirstTimes, 1, 1)])
def test_stored_given_and_updated_times_agree(definition, tea, after_more):
    model, more = model_of(definition), table([("ann", "tea", 7)])
    table(EVENTS).to_csv("events.csv", index=False)
    assert scores(model) == scores(model, "ann") == {"tea": tea, "jam": 2}
    assert scores(model, histories=table(EVENTS)) == scores(model, histories=Path("events.csv")) == scores(model)
    assert scores(model, "ann", more) == scores(model.update(more)) == {"tea": after_more, "jam": 2}
    assert scores(model.update(more).update(more)) == scores(model.update(more))


def test_an_item_with_no_time_is_taken_now():
    model = model_of(SumOfTimes)
    assert scores(model, "ann", ["egg"])["egg"] == 100
    assert scores(model.update({"ann": ["egg"]}))["egg"] == 5


def test_repeats_are_listed_and_evaluated_only_by_a_model_that_knows_them():
    again, once = model_of(SumOfTimes), model_of(FirstTimes)
    assert lists(again.recommend("ann")) == lists(again.recommend("ann", deny=[])) == {"ann": ["tea", "jam", "egg"]}
    assert lists(again.recommend("ann", exclude_seen=True)) == lists(once.recommend("ann")) == {"ann": ["egg"]}
    later = table([("ann", "tea", 9), ("bob", "tea", 9)])
    assert [model.evaluate(later)["seen_rows"] for model in (again, once)] == [0, 1]
    assert again.explain("ann", "tea", k=1).values.tolist() == [["tea", 5]]


def test_day_numbers_in_place_of_dates_are_refused():
    model, rows = model_of(SumOfTimes), table([("ann", "egg", 0)]).assign(timestamp=45_402.4)
    for call in (model.update, lambda rows: model.recommend(histories=rows)):
        with pytest.raises(recbole_gencf.UserError, match="another unit"):
            call(rows)
