"""Whom a call is about: known users, given histories, or known users with this visit's items."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from recbole_gencf.data.ids import as_text
from recbole_gencf.data.options import AUTO, ReadOptions
from recbole_gencf.errors import UserError, unknown
from recbole_gencf.ops.rows import Rows
from recbole_gencf.serving.contents import Contents
from recbole_gencf.serving.events import Events, for_each_user, no_rows
from recbole_gencf.serving.ids import few, id_list, numbers_of, reusable, warn_about

_NO_HISTORIES = "This model was saved without users' histories. Give histories (--history) instead."


@dataclass(frozen=True)
class Query:
    """One row for each distinct user."""

    texts: list[str]
    ids: Any  # an array or a Column that holds the same ids, in the type to give back
    places: np.ndarray  # of each user in `ids`
    histories: Rows
    seen_only: Rows
    known: np.ndarray | None = None  # whether each has a history, stored or given, if the caller wants it marked
    asked: list[Any] | None = None  # the users as the caller listed them

    def __len__(self) -> int:
        return len(self.texts)

    def left_out(self, exclude_seen: bool | None, repeatable: bool) -> list[Rows]:
        """The items that no list may hold. By default, a model that knows repeats may name what users already like."""
        if exclude_seen is None and repeatable:
            return [self.seen_only]
        return [self.histories, self.seen_only] if exclude_seen is None or exclude_seen else []

    def find(self, texts: list[str]) -> np.ndarray:
        """Each user's row, or -1."""
        return numbers_of(texts, dict(zip(self.texts, range(len(self)), strict=True)))


def query_for(
    contents: Contents,
    users: Any = None,
    histories: Any = None,
    unknown_users: str = "error",
    options: ReadOptions = AUTO,
) -> Query:
    """With `users`, `histories` add to what the model knows of them. Alone, they stand in its place."""
    if unknown_users not in ("error", "empty"):
        raise unknown("unknown_users", str(unknown_users), ["error", "empty"])
    marked = unknown_users == "empty"
    if users is not None:
        asked = id_list(users)
        return _named(contents, asked, _visits(contents, asked, reusable(histories), options), marked)
    if histories is not None:
        query = _given(contents, contents.read(histories, options))
    elif contents.histories is None:
        raise UserError(_NO_HISTORIES)
    else:
        names = contents.users
        query = Query(names.texts, names, np.arange(len(names)), contents.histories, contents.seen_only)
    return replace(query, known=np.ones(len(query), bool)) if marked else query


def item_numbers(contents: Contents, texts: list[str], place: str = "") -> np.ndarray:
    """Each item's number, or -1 and a warning."""
    numbers = contents.items.find(texts)
    warn_about(texts, numbers < 0, f"Ignored unknown items{place}")
    return numbers


def _visits(contents: Contents, users: list[Any], histories: Any, options: ReadOptions) -> Events | None:
    if histories is None:
        return None
    own = for_each_user(histories, users)
    return Events.of_lists((user, histories) for user in users) if own is None else contents.read(own, options)


def _given(contents: Contents, events: Events) -> Query:
    texts = events.users.texts
    nothing = no_rows(len(texts), len(contents.items), contents.device)
    query = Query(texts, contents.users.column(texts, events.users.given), np.arange(len(texts)), nothing, nothing)
    return _after(contents, query, events, query.places)


def _named(contents: Contents, asked: list[Any], visits: Events | None, marked: bool) -> Query:
    given = {as_text(user): user for user in asked}
    texts = list(given)
    numbers = contents.users.find(texts)
    known = numbers >= 0
    if contents.histories is None and visits is None:
        raise UserError(_NO_HISTORIES)
    ids, places = contents.users, numbers
    if not known.all():
        ids, places = contents.users.column(texts, list(given.values())), np.arange(len(texts))
    query = Query(texts, ids, places, *_stored(contents, texts, numbers), known if marked else None, asked)
    if visits is not None:
        visitors = query.find(visits.users.texts)
        known[visitors[visitors >= 0]] = True
    if not marked and not known.all():
        raise UserError(
            f"Unknown users: {few(texts[row] for row in (~known).nonzero()[0])}. Give their items as histories "
            "(--history), or pass unknown_users='empty' (--unknown_users=empty)."
        )
    return query if visits is None else _after(contents, query, visits, visitors)


def _stored(contents: Contents, texts: list[str], numbers: np.ndarray) -> tuple[Rows, Rows]:
    """These users' histories and seen items. A user whose number is -1 has no history."""
    device, seen = contents.device, contents.seen_only
    histories = seen if contents.histories is None else contents.histories  # both have no rows then
    if len(texts) == 1 and numbers[0] >= 0:
        one = slice(int(numbers[0]), int(numbers[0]) + 1)
        return histories[one], seen[one]
    index = torch.from_numpy(numbers[numbers >= 0]).to(device)
    histories, seen = histories[index], seen[index]
    if len(index) == len(texts):
        return histories, seen
    places = torch.from_numpy(np.append(0, numbers >= 0).cumsum()).to(device)
    histories, seen = (replace(rows, starts=rows.starts[places]) for rows in (histories, seen))
    outside = Events.of_lists((text, contents.seen_outside.get(text)) for text in texts)
    items = contents.items.find(outside.items.texts)
    return histories, seen.union(outside.rows(np.arange(len(texts)), items, (len(texts), seen.n_items)).to(device))


def _after(contents: Contents, query: Query, events: Events, users: np.ndarray) -> Query:
    """The query with these events added. `users` has the row of each of their users, or -1."""
    items = item_numbers(contents, events.items.texts)
    histories, seen_only = events.added_to(query.histories, query.seen_only, users, items, contents.core.repeatable)
    blank = (users >= 0) & (np.append(histories.sizes.cpu().numpy(), 0)[users] == 0)
    warn_about(events.users.texts, blank, "These users like no known item, so their recommendations are not personal")
    return replace(query, histories=histories, seen_only=seen_only)
