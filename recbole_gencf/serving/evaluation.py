"""Ranking metrics on rows that a model has not seen. They have RecBole's names and definitions."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import torch

from recbole_gencf.errors import UserError, unknown
from recbole_gencf.ops.rows import Rows
from recbole_gencf.serving.contents import Contents
from recbole_gencf.serving.events import Events, without
from recbole_gencf.serving.filters import filters_for
from recbole_gencf.serving.ids import id_list
from recbole_gencf.serving.queries import Query
from recbole_gencf.serving.ranking import top_lists
from recbole_gencf.settings.rules import whole


def _ranks(hits: np.ndarray) -> np.ndarray:
    return np.arange(1, hits.shape[1] + 1)


def _ndcg(hits: np.ndarray, n_relevant: np.ndarray, k: int) -> np.ndarray:
    gains = 1 / np.log2(_ranks(hits) + 1)
    return hits @ gains / gains.cumsum()[n_relevant.clip(max=len(gains)) - 1]


# Each user's figure, from `hits [B, k]` (narrower if the catalogue is) and their number of relevant items.
ACCURACY: dict[str, Callable[[np.ndarray, np.ndarray, int], np.ndarray]] = {
    "recall": lambda hits, n_relevant, k: hits.sum(1) / n_relevant,
    "mrr": lambda hits, n_relevant, k: (hits / _ranks(hits)).max(1),
    "ndcg": _ndcg,
    "hit": lambda hits, n_relevant, k: hits.any(1),
    "precision": lambda hits, n_relevant, k: hits.sum(1) / k,
    "map": lambda hits, n_relevant, k: (hits * hits.cumsum(1) / _ranks(hits)).sum(1) / n_relevant.clip(max=k),
}
METRICS = (*ACCURACY, "itemcoverage", "averagepopularity")


def evaluate(
    contents: Contents, scorer: Any, everyone: Query, events: Events, topk: Any, metrics: Any, exclude_seen: bool | None
) -> dict[str, float]:
    """Metrics of the lists for those of `everyone` who like something in `events`, and counts of what was left out."""
    cutoffs = sorted({whole(1)("topk", k) for k in id_list(topk)})
    names = [str(name).lower() for name in id_list(METRICS if metrics is None else metrics)]
    for name in set(names) - set(METRICS):
        raise unknown("metric", name, METRICS)
    if not cutoffs:
        raise UserError("topk must hold a cutoff, such as 10.")
    users, items = everyone.find(events.users.texts), contents.items.find(events.items.texts)
    liked = events.rows(users, items, (len(everyone), len(contents.items)), events.liked).to(contents.device)
    relevant = reduce(without, everyone.left_out(exclude_seen, contents.core.repeatable), liked)
    tested = relevant.sizes.nonzero()[:, 0]
    user_codes, item_codes = events.users.codes[events.liked], events.items.codes[events.liked]
    counts = {
        "users": len(tested),
        "rows": len(relevant.items),
        "unknown_users": int((users[np.unique(user_codes)] < 0).sum()),
        "unknown_items": int((items[np.unique(item_codes)] < 0).sum()),
        "unknown_rows": int(((users[user_codes] < 0) | (items[item_codes] < 0)).sum()),
        "seen_rows": len(liked.items) - len(relevant.items),
    }
    if not len(tested):
        raise UserError(
            f"Nothing to evaluate. Of {len(events.liked):,} rows, {int((~events.liked).sum()):,} are not likes, "
            f"{counts['unknown_rows']:,} have an unknown user or item, and {counts['seen_rows']:,} are already seen."
        )
    query = replace(everyone, histories=everyone.histories[tested], seen_only=everyone.seen_only[tested])
    lists = top_lists(scorer, query.histories, filters_for(contents, query, exclude_seen=exclude_seen), cutoffs[-1])
    popularity = (everyone.histories if contents.histories is None else contents.histories).item_counts()
    figures = _figures(lists, relevant[tested].to("cpu"), popularity.cpu().numpy(), cutoffs)
    return {f"{name}@{k}": figures[name, k] for name in names for k in cutoffs} | counts


def _figures(lists: Iterable[Any], relevant: Rows, popularity: np.ndarray, cutoffs: list[int]) -> dict[Any, float]:
    figures: dict[tuple[str, int], float] = defaultdict(float)
    covered = {k: np.zeros(relevant.n_items, bool) for k in cutoffs}
    for chunk, scores, items in lists:
        wanted, listed = relevant[chunk], scores > -np.inf
        hits = wanted.contains(torch.arange(len(wanted))[:, None], torch.from_numpy(items)).numpy() & listed
        for k in cutoffs:
            each = {name: metric(hits[:, :k], wanted.sizes.numpy(), k) for name, metric in ACCURACY.items()}
            shown, top = listed[:, :k], items[:, :k]
            each["averagepopularity"] = (popularity[top] * shown).sum(1) / shown.sum(1).clip(min=1)
            for name, values in each.items():
                figures[name, k] += float(values.sum()) / len(relevant)
            covered[k][top[shown]] = True
    return figures | {("itemcoverage", k): float(covered[k].mean()) for k in cutoffs}
