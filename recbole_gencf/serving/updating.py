"""A model's contents after new rows, with their new users and items."""

from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from torch.nn import functional

from recbole_gencf.core.updating import updated
from recbole_gencf.errors import UserError
from recbole_gencf.ops.rows import Rows
from recbole_gencf.serving.contents import Contents, last_time_of
from recbole_gencf.serving.events import Events, IdColumn, without
from recbole_gencf.serving.ids import Vocabulary

# For models of format 1, which do not say how they were trained.
_USUAL_TRAINING = {"learning_rate": 0.001, "weight_decay": 0.0, "train_batch_size": 512, "epochs": 100, "seed": 2020}


@torch.inference_mode(False)
def updated_contents(old: Contents, events: Events) -> Contents:
    """Nothing of `old` is changed. Its users and items keep their numbers, and the new ones follow."""
    if old.histories is None:
        raise UserError("This model was saved without users' histories, and an update learns from those too.")
    users, items = _grown(old.users, events.users, events.liked), _grown(old.items, events.items, events.liked)
    before, seen = (_padded(rows, len(users), len(items)) for rows in (old.histories, old.seen_only))
    numbers = users.find(events.users.texts), items.find(events.items.texts)
    histories, seen = events.added_to(before, seen, *numbers, old.core.repeatable)
    histories, core = histories.stamped(), old.core
    fresh = without(histories.untimed, before)
    if len(fresh.items) or (core.uses_time and events.liked.any()):  # a repeat moves the trends too
        core = updated(core, histories, fresh, _USUAL_TRAINING | old.training)
    new = replace(old, core=core, users=users, items=items, histories=histories, seen_only=seen, result=None)
    new = replace(new, last_time=last_time_of(histories))
    return new.with_titles(old.titles | events.titles).with_seen(_not_liked(old, events))


def _grown(names: Vocabulary, column: IdColumn, liked: np.ndarray) -> Vocabulary:
    """As in training, an id is known once it has a like."""
    codes = np.unique(column.codes[liked]).tolist()
    given = None if column.given is None else [column.given[code] for code in codes]
    return names.grown([column.texts[code] for code in codes], given)


def _padded(rows: Rows, n_users: int, n_items: int) -> Rows:
    starts = functional.pad(rows.starts, (0, n_users - len(rows)), value=len(rows.items))
    return replace(rows, starts=starts, n_items=n_items)


def _not_liked(old: Contents, events: Events) -> pd.DataFrame:
    """The new rows that are only seen, and the earlier ones whose user or item was unknown."""
    pairs = [(user, item) for user, items in old.seen_outside.items() for item in items]
    codes = zip(events.users.codes[~events.liked], events.items.codes[~events.liked], strict=True)
    pairs += [(events.users.texts[user], events.items.texts[item]) for user, item in codes]
    return pd.DataFrame(pairs, columns=["user_id", "item_id"])
