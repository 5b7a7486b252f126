"""Each call's answer as a table, with ids in their given types and with titles."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch

from recbole_gencf.data.options import ReadOptions
from recbole_gencf.ops.rows import Rows
from recbole_gencf.serving.contents import Contents
from recbole_gencf.serving.events import id_columns, read_pairs
from recbole_gencf.serving.explaining import contributions, main_causes
from recbole_gencf.serving.filters import Filter, part, without_rows
from recbole_gencf.serving.frames import Column, frame, text_column, with_gaps
from recbole_gencf.serving.ids import warn_about
from recbole_gencf.serving.one_user import OneUser
from recbole_gencf.serving.queries import Query, query_for
from recbole_gencf.serving.ranking import pair_scores, top_lists
from recbole_gencf.serving.similarity import similarity


class Tables:
    def __init__(self, contents: Contents) -> None:
        self.contents, self.scorer = contents, contents.core.scorer()
        titles = [*(contents.titles.get(item, "") for item in contents.items.texts), ""]  # the last is that of item -1
        self._titles = Column(text_column(titles), titles) if contents.titles else None
        self.one_user = OneUser(contents, self.scorer)

    def plain_list(self, user: int, k: int) -> pd.DataFrame:
        scores, items = self.one_user.top_list(user, k)
        users, ranks = self.contents.users.take(np.array([user] * len(items), int)), np.arange(1, len(items) + 1)
        return frame({"user_id": users, "rank": ranks, **self._item_columns("item_id", items, score=scores)})

    def recommendations(
        self, query: Query, filters: list[Filter], k: int, explain: bool, progress: bool
    ) -> Iterator[pd.DataFrame]:
        for chunk, scores, items in top_lists(self.scorer, query.histories, filters, k, progress):
            cells = rows, places = (scores > -np.inf).nonzero()
            users = rows + chunk.start
            columns = {"user_id": query.ids.take(query.places[users]), "rank": places + 1}
            columns |= self._item_columns("item_id", items[cells], score=scores[cells])
            if query.known is not None:
                columns["known"] = query.known[users]
            if explain:
                columns |= self._cause_columns(main_causes(self.scorer, part(query.histories, chunk), items)[cells])
            yield frame(columns)

    def scores(self, pairs: Any, histories: Any, unknown_users: str, options: ReadOptions) -> pd.DataFrame:
        contents = self.contents
        table = pd.DataFrame(pairs, columns=["user_id", "item_id"]) if isinstance(pairs, list | tuple) else pairs
        if isinstance(table, pd.DataFrame):
            users, items = id_columns(table, contents.like_rule, options)
        else:
            events = read_pairs(pairs, contents.like_rule, options)
            users, items = events.users, events.items
        query = query_for(contents, users.given or users.texts, histories, unknown_users, options)
        numbers = contents.items.find(items.texts)
        warn_about(items.texts, numbers < 0, "These items are unknown, so they have no score")
        numbers = numbers[items.codes]
        scores = pair_scores(self.scorer, query.histories, users.codes, np.maximum(numbers, 0))
        columns: dict[str, Any] = {"score": np.where(numbers < 0, np.float32("nan"), scores)}
        if self._titles is not None:
            columns["title"] = self._titles.take(numbers)
        if query.known is not None:
            columns["known"] = query.known[users.codes]
        if isinstance(table, pd.DataFrame):
            return table.assign(**{name: new for name, new in columns.items() if name != "title" or name not in table})
        item_ids = contents.items.column(items.texts, items.given).take(items.codes)
        return frame({"user_id": query.ids.take(query.places[users.codes]), "item_id": item_ids, **columns})

    def similar_items(self, items: np.ndarray, filters: list[Filter], k: int, progress: bool) -> Iterator[pd.DataFrame]:
        device = self.contents.device
        each = Rows(torch.arange(len(items) + 1, device=device), torch.from_numpy(items).to(device), self._n_items)
        for chunk, scores, found in top_lists(self._similarity, each, [without_rows(each), *filters], k, progress):
            cells = rows, places = (scores > -np.inf).nonzero()
            columns = {"item_id": self.contents.items.take(items[chunk][rows]), "rank": places + 1}
            yield frame(columns | self._item_columns("similar_id", found[cells], score=scores[cells]))

    def explanation(self, history: Rows, item: int, k: int) -> pd.DataFrame:
        wanted = torch.tensor([[item]], device=history.device)
        lost = contributions(self.scorer, history, wanted, at_least=k)[:, 0].cpu().numpy()
        best = (-lost).argsort(kind="stable")[:k]
        return frame(self._item_columns("item_id", history.items.cpu().numpy()[best], contribution=lost[best]))

    def history(self, query: Query) -> pd.DataFrame:
        return frame(self._item_columns("item_id", query.histories.items.cpu().numpy()))

    @property
    def _n_items(self) -> int:
        return len(self.contents.items)

    @cached_property
    def _similarity(self) -> Any:
        return similarity(self.scorer, self._n_items, self.contents.device)

    def _item_columns(self, name: str, items: np.ndarray, **between: np.ndarray) -> dict[str, Any]:
        """The title comes last, so that the other columns are in the same places with and without it."""
        columns = {name: self.contents.items.take(items), **between}
        if self._titles is not None:
            columns["title"] = self._titles.take(items)
        return columns

    def _cause_columns(self, causes: np.ndarray) -> dict[str, Any]:
        columns = {"because_id": with_gaps(self.contents.items.values, causes)}
        if self._titles is not None:
            columns["because_title"] = self._titles.take(causes)
        return columns
