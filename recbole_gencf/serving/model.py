"""The model that users hold, from `fit` or from `load`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from recbole_gencf.core.recommender import Recommender
from recbole_gencf.data.ids import as_text
from recbole_gencf.data.options import AUTO, ReadOptions
from recbole_gencf.errors import UserError
from recbole_gencf.ops.tensors import keep_freed_memory
from recbole_gencf.serving.contents import Contents
from recbole_gencf.serving.evaluation import evaluate
from recbole_gencf.serving.events import read_events
from recbole_gencf.serving.filters import filters_for, for_everyone
from recbole_gencf.serving.frames import joined
from recbole_gencf.serving.ids import few, id_list
from recbole_gencf.serving.queries import Query, query_for
from recbole_gencf.serving.result import Result
from recbole_gencf.serving.storage import definition_of, read_folder, with_settings, write_folder
from recbole_gencf.serving.tables import Tables
from recbole_gencf.serving.updating import updated_contents
from recbole_gencf.settings.rules import whole

_positive = whole(1)


class TrainedModel:
    """A trained model, with its ids, titles and users' histories. Calls change nothing in it, so threads may share one.

    Tables have a `title` column if the model has titles. Ids come back in the type that `fit` was given.

    Example:
        model = recbole_gencf.load("my-model")
        model.recommend(users=[196], k=5)
    """

    def __init__(self, contents: Contents, device: str | torch.device = "cpu") -> None:
        try:
            place = torch.empty(0, device=device).device
        except (RuntimeError, AssertionError, ImportError) as error:
            raise UserError(f"Cannot use the device {device!r}: {str(error).splitlines()[0]}") from error
        keep_freed_memory()
        with torch.inference_mode(False):
            self._contents = contents.to(place)
            self._tables = Tables(self._contents)

    @classmethod
    def load(cls, folder: str | Path, device: str = "cpu", model: str | type | None = None) -> TrainedModel:
        """Open a saved model. `model` is your own class, or "my_module:MyModel", if the saved model needs its code."""
        with torch.inference_mode(False):
            return cls(read_folder(Path(folder), definition_of(model)), device)

    def save(self, folder: str | Path, with_histories: bool | None = None) -> None:
        """Write a folder that `load` opens. It may replace a saved model, even one that is being served.

        Args:
            with_histories: whether to write users' ids and histories. The default is the run's `save_histories`.
        """
        chosen = self._contents.save_histories if with_histories is None else with_histories
        write_folder(Path(folder), replace(self._contents, save_histories=chosen))

    @property
    def result(self) -> Result | None:
        """What the training run measured. An updated model has none."""
        return self._contents.result

    @property
    def core(self) -> Recommender:
        """The torch model. Its columns are in the order of `items`."""
        return self._contents.core

    @cached_property
    def users(self) -> list[Any]:
        """The known users' ids."""
        return self._contents.users.values.tolist()

    @cached_property
    def items(self) -> list[Any]:
        """The ids of the items that can be recommended."""
        return self._contents.items.values.tolist()

    @cached_property
    def titles(self) -> dict[Any, str]:
        """Items' titles, by id."""
        return {self.items[self._contents.items.numbers[item]]: title for item, title in self._contents.titles.items()}

    def recommend(
        self,
        users: Any = None,
        histories: Any = None,
        k: int = 10,
        *,
        allow: Any = None,
        deny: Any = None,
        exclude_seen: bool | None = None,
        unknown_users: str = "error",
        explain: bool = False,
        options: ReadOptions = AUTO,
        progress: bool = False,
    ) -> pd.DataFrame:
        """Each user's best items, as the columns user_id, rank, item_id and score.

        Args:
            users: known users' ids. With neither `users` nor `histories`, all known users.
            histories: a mapping from users to their items, a DataFrame or a file. Alone, they replace what the model
                knows of a user. With `users`, they are this visit's items and add to it. A table's times count if the
                model uses time, and items with no time count as taken just now.
            k: the length of a list. A user with fewer allowed items gets fewer.
            allow: the only items to return: one list, or one for each user as a mapping or a DataFrame.
            deny: items never to return, in the same forms.
            exclude_seen: leave out the items that the user already has, or rated low. By default they are left out,
                but a model trained with `repeatable=True` may name those that the user bought before.
            unknown_users: "error", or "empty" to give them the list for an empty history and add a column `known`.
            explain: add `because_id`, the user's item that adds most to each score.
            options: how to read a file or a table.
            progress: show a progress bar.

        Example:
            model.recommend(users=[196, 186], histories={196: [50]}, deny={186: [100, 172]})
        """
        unfiltered = allow is None and deny is None and exclude_seen is None
        plain = unfiltered and histories is None and unknown_users == "error" and not explain
        if plain and (user := self._tables.one_user.number(users)) is not None:
            return self._tables.plain_list(user, _positive("k", k))
        query = query_for(self._contents, users, histories, unknown_users, options)
        filters = filters_for(self._contents, query, allow, deny, exclude_seen, options)
        return joined(self._tables.recommendations(query, filters, _positive("k", k), explain, progress))

    def recommend_batches(
        self,
        users: Any = None,
        histories: Any = None,
        k: int = 10,
        *,
        allow: Any = None,
        deny: Any = None,
        exclude_seen: bool | None = None,
        unknown_users: str = "error",
        explain: bool = False,
        options: ReadOptions = AUTO,
        progress: bool = False,
    ) -> Iterator[pd.DataFrame]:
        """`recommend`, a few users at a time, in bounded memory."""
        query = query_for(self._contents, users, histories, unknown_users, options)
        filters = filters_for(self._contents, query, allow, deny, exclude_seen, options)
        return self._tables.recommendations(query, filters, _positive("k", k), explain, progress)

    def score(
        self, pairs: Any, histories: Any = None, *, unknown_users: str = "error", options: ReadOptions = AUTO
    ) -> pd.DataFrame:
        """The rows of `pairs`, in order, with a `score`. Seen items are scored too, and an unknown item gets NaN.

        Args:
            pairs: a DataFrame or file of user_id and item_id, a list of such pairs, or a mapping from users to items.
            histories: new users' items, or known users' items of this visit.
            unknown_users, options: as in `recommend`.

        Example:
            model.score(candidates).sort_values(["user_id", "score"], ascending=[True, False])
        """
        return self._tables.scores(pairs, histories, unknown_users, options)

    def similar_items(
        self, items: Any = None, k: int = 10, *, allow: Any = None, deny: Any = None, progress: bool = False
    ) -> pd.DataFrame:
        """The items most like each of `items`, or like every item, as item_id, rank, similar_id and score.

        The score is the cosine of the two items' vectors. `allow` and `deny` are lists of items.

        Example:
            model.similar_items([50], k=5)
        """
        chosen = np.arange(len(self._contents.items)) if items is None else self._known_items(items)
        lists = {"allow": allow, "deny": deny}
        filters = [for_everyone(self._contents, name, ids) for name, ids in lists.items() if ids is not None]
        return joined(self._tables.similar_items(chosen, filters, _positive("k", k), progress))

    def explain(self, user: Any, item: Any, k: int = 5, *, histories: Any = None) -> pd.DataFrame:
        """The `k` items of the user's history that add most to the score of `item`, as item_id and contribution.

        A contribution is what the score loses when that one item is left out. Of a long history, the 100 items most
        like `item` are tried, or `k` if that is more. `histories` is as in `score`.

        Example:
            model.explain(196, 100)
        """
        history = self._one_user(user, histories).histories
        return self._tables.explanation(history, int(self._known_items([item])[0]), _positive("k", k))

    def history(self, user: Any) -> pd.DataFrame:
        """The items from which the user's scores are made, as item_id. They are in no order."""
        return self._tables.history(self._one_user(user))

    def evaluate(
        self,
        rows: Any,
        *,
        topk: Any = (10, 20),
        metrics: Any = None,
        histories: Any = None,
        exclude_seen: bool | None = None,
        options: ReadOptions = AUTO,
        **settings: Any,
    ) -> dict[str, float]:
        """How well the lists find the likes in `rows`, which the model has not seen.

        Rows of unknown users or items are left out. They are counted in the keys unknown_users, unknown_items and
        unknown_rows; seen_rows counts those that users already had; users and rows count what was evaluated.

        Args:
            rows: a DataFrame, a SciPy matrix, a file, or a mapping from users to items.
            topk: the cutoffs.
            metrics: some of Recall, MRR, NDCG, Hit, Precision, MAP, ItemCoverage and AveragePopularity, or all.
            histories: users' histories, in place of those that the model holds.
            exclude_seen, options: as in `recommend`.
            settings: other settings of the sampler, such as `s_steps=1`.

        Example:
            model.evaluate(next_week, topk=[5, 10])["ndcg@10"]
        """
        scorer = with_settings(self._contents.core, settings).scorer() if settings else self._tables.scorer
        events = read_events(rows, self._contents.like_rule, options)
        everyone = query_for(self._contents, None, histories, options=options)
        return evaluate(self._contents, scorer, everyone, events, topk, metrics, exclude_seen)

    def update(self, rows: Any, *, titles: Any = None, options: ReadOptions = AUTO) -> TrainedModel:
        """A new model that has also learned from `rows`, with their new users and items. This one stays as it is.

        Args:
            rows: as in `evaluate`.
            titles: the new items' titles, as in `with_titles`.

        Example:
            model.update(todays_rows).save("my-model")
        """
        events = self._contents.read(rows, options)
        events = replace(events, titles=events.titles | _read_titles(titles))
        return type(self)(updated_contents(self._contents, events), self._contents.device)

    def with_titles(self, titles: Any) -> TrainedModel:
        """The same model with the titles of a catalogue file, a DataFrame or a mapping. None gives it no titles."""
        return type(self)(self._contents.with_titles(_read_titles(titles)), self._contents.device)

    def _one_user(self, user: Any, histories: Any = None) -> Query:
        return query_for(self._contents, [user], histories)

    def _known_items(self, items: Any) -> np.ndarray:
        texts = list(dict.fromkeys(map(as_text, id_list(items))))
        numbers = self._contents.items.find(texts)
        if (numbers < 0).any():
            raise UserError(f"Unknown items: {few(compress(texts, numbers < 0))}.")
        return numbers

    def __repr__(self) -> str:
        core, items, users = self._contents.core, self._contents.items, self._contents.users
        return f"<{type(core).__name__} ({core.inference}): {len(items):,} items, {len(users):,} users>"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._contents, self._contents.device)


def _read_titles(titles: Any) -> dict[str, str]:
    from recbole_gencf.data.titles import read_titles  # slow to import

    return {} if titles is None else read_titles(titles)
