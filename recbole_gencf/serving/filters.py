"""Which items a user may not be given: those not allowed, those denied and those already seen."""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from recbole_gencf.data.ids import as_text
from recbole_gencf.data.options import AUTO, ReadOptions
from recbole_gencf.errors import UserError
from recbole_gencf.ops.rows import Rows
from recbole_gencf.serving.contents import Contents
from recbole_gencf.serving.events import for_each_user, read_pairs
from recbole_gencf.serving.ids import id_list, reusable, warn_about
from recbole_gencf.serving.queries import Query, item_numbers

Filter = Callable[[Tensor, slice], object]  # sets barred cells to -inf, in the scores [B, I] of a slice of the users


def filters_for(
    contents: Contents,
    query: Query,
    allow: Any = None,
    deny: Any = None,
    exclude_seen: bool | None = None,
    options: ReadOptions = AUTO,
) -> list[Filter]:
    seen = query.left_out(exclude_seen, contents.core.repeatable)
    filters = [without_rows(rows) for rows in seen if rows.items.numel()]
    for name, given in (("allow", allow), ("deny", deny)):
        if given is None:
            continue
        ids = reusable(given)
        own = for_each_user(ids, query.asked or query.texts)
        if own is None:
            filters.append(for_everyone(contents, name, ids))
            continue
        events = read_pairs(own, contents.like_rule, replace(options, where=None))  # that filter is for histories
        users = query.find(events.users.texts)
        items = item_numbers(contents, events.items.texts, f" in {name}")
        rows = events.rows(users, items, (len(query), len(contents.items))).to(contents.device)
        filters.append(_only_rows(rows) if name == "allow" else without_rows(rows))
        strangers = (users < 0) & (contents.users.find(events.users.texts) < 0)
        warn_about(events.users.texts, strangers, f"Ignored unknown users in {name}")
        if name == "allow":
            warn_about(
                query.texts,
                np.bincount(users[users >= 0], minlength=len(query)) == 0,
                "allow has no list for these users, so they get nothing",
            )
    return filters


def barred_items(contents: Contents, name: str, ids: Any) -> np.ndarray:
    """A mask `[I]`, from one list to "allow" or to "deny"."""
    texts = list(map(as_text, id_list(ids)))
    if len(texts) == 1 and texts[0] not in contents.items.numbers and os.path.isfile(texts[0].removeprefix("@")):
        raise UserError(
            f"{name} got the name of a file, {texts[0]}, as an id. Write --{name}=@FILE in a command, and give the ids "
            "themselves in Python."
        )
    items = item_numbers(contents, texts, f" in {name}")
    barred = np.full(len(contents.items), name == "allow")
    barred[items[items >= 0]] = name == "deny"
    return barred


def for_everyone(contents: Contents, name: str, ids: Any) -> Filter:
    mask = torch.from_numpy(barred_items(contents, name, ids)).to(contents.device)
    return lambda scores, _: scores.masked_fill_(mask, -torch.inf)


def part(rows: Rows, chunk: slice) -> Rows:
    return rows if chunk.stop - chunk.start == len(rows) else rows[chunk]


def _cells(rows: Rows) -> Tensor:
    """Their places in flattened scores."""
    return rows.items if len(rows) == 1 else rows.keys


def without_rows(rows: Rows) -> Filter:
    return lambda scores, chunk: scores.view(-1).index_fill_(0, _cells(part(rows, chunk)), -torch.inf)


def _only_rows(rows: Rows) -> Filter:
    def keep(scores: Tensor, chunk: slice) -> None:
        cells = _cells(part(rows, chunk))
        kept = scores.take(cells)
        scores.fill_(-torch.inf).put_(cells, kept)

    return keep
