"""Small trained models for the serving tests, made without RecBole."""

import functools

import pandas as pd
import torch
from support import communities, community_rows, core_model

from recbole_gencf.core.catalogue import MODELS
from recbole_gencf.serving.contents import Contents
from recbole_gencf.serving.model import TrainedModel

USERS, ITEMS = [f"u{n}" for n in range(160)], [f"i{n}" for n in range(120)]
OWN = {f"i{item}" for user, item in communities() if user == 0}
GROUP = set(ITEMS[:15])
TRAINING = {"learning_rate": 0.02, "weight_decay": 0.0, "train_batch_size": 32, "epochs": 40, "seed": 0}


@functools.cache
def trained_core(model="FlowCF", steps=60, **settings):
    torch.manual_seed(0)
    rows = community_rows()
    core = core_model(MODELS.get(model, model), rows, dims_mlp=[24], embedding_size=24, **settings)
    optimizer = torch.optim.Adam([weight for weight in core.parameters() if weight.requires_grad], 0.02)
    for _ in range(steps):
        optimizer.zero_grad()
        core.loss(rows).backward()
        optimizer.step()
        core.after_step(1)
    core.finish(rows, None)
    return core.eval()


def served(core=None, users=USERS, items=ITEMS, **more):
    """User `n` likes 10 of the 15 items in group `n % 8`."""
    return TrainedModel(Contents.of(core or trained_core(), items, users, community_rows(), training=TRAINING, **more))


def typed(user_ids, item_ids, **more):
    """The same model, as if these ids had been given to `fit`."""
    from recbole_gencf.data.ids import as_text

    users, items = (pd.Series(ids).set_axis(list(map(as_text, ids))) for ids in (user_ids, item_ids))
    return served(None, list(users.index), list(items.index), user_ids=users, item_ids=items, **more)


def lists(table):
    return table.groupby("user_id", sort=False)["item_id"].agg(list).to_dict()
