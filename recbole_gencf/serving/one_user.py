"""The commonest call, one known user's plain list. It is a shortcut, which tests hold equal to the general way.

Scoring flushes the CPU's cache, so each further kind of torch call costs tens of microseconds. This keeps to NumPy.
"""

from typing import Any

import numpy as np
import torch

from recbole_gencf.data.ids import as_text
from recbole_gencf.ops.rows import Rows
from recbole_gencf.serving.contents import Contents


class OneUser:
    def __init__(self, contents: Contents, scorer: Any) -> None:
        self.scorer, self.histories, self.repeatable = scorer, contents.histories, contents.core.repeatable
        self.numbers: dict[str, int] = {}
        if contents.histories is not None and contents.device.type == "cpu":
            self.numbers = contents.users.numbers
            self.liked, self.seen = (_as_arrays(rows) for rows in (contents.histories, contents.seen_only))

    def number(self, users: Any) -> int | None:
        """The user's number, if `users` is one known user."""
        user = users[0] if isinstance(users, list | tuple) and len(users) == 1 else users
        return self.numbers.get(as_text(user)) if isinstance(user, str | int | np.integer) else None

    def top_list(self, user: int, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Up to `k` scores and their items, the best first."""
        liked = _row(*self.liked, user)
        scores = self.scorer.score_one(liked) if hasattr(self.scorer, "score_one") else self._scores(user)
        scores[_row(*self.seen, user)] = -np.inf
        if not self.repeatable:
            scores[liked] = -np.inf
        best = scores.argpartition(-min(k, len(scores)))[-k:]
        best = best[(-scores[best]).argsort()]
        best = best[scores[best] > -np.inf]
        return scores[best], best

    @torch.inference_mode()
    def _scores(self, user: int) -> np.ndarray:
        assert self.histories is not None
        return self.scorer(self.histories[user : user + 1]).numpy()[0]


def _as_arrays(rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    return rows.starts.numpy(), rows.items.numpy()


def _row(starts: np.ndarray, items: np.ndarray, user: int) -> np.ndarray:
    return items[starts[user] : starts[user + 1]]
