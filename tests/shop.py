"""A small shop whose future is known: fashions come and go, and each customer keeps buying a staple of their own."""

import numpy as np
import pandas as pd
import torch

from recbole_gencf.ops.rows import Rows

DAYS, USERS, STAPLES = 60, 150, 30
START = pd.Timestamp("2024-01-01")


def shop_events(seed=0):
    """On day `d`, the six items from `STAPLES + d // 2` on are in fashion."""
    rng = np.random.default_rng(seed)
    visits = [(user, day) for day in range(DAYS) for user in rng.permutation(USERS)[:15]]
    rows = [
        (user, item, day)
        for user, day in visits
        for item in (user % STAPLES, rng.integers(STAPLES), STAPLES + day // 2 + rng.integers(6))
    ]
    events = pd.DataFrame(rows, columns=["user_id", "item_id", "day"])
    return events.assign(timestamp=START + pd.to_timedelta(events.pop("day"), unit="D"))


def shop_rows(events):
    users, items = torch.tensor(events[["user_id", "item_id"]].to_numpy()).T
    days = torch.tensor((events["timestamp"] - START).dt.days.to_numpy())
    return Rows.from_pairs(users, items, USERS, STAPLES + DAYS // 2 + 6, days)
