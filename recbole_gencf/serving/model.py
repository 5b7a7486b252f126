"""Recommendations from a saved model."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from recbole_gencf.data.options import AUTO, ReadOptions
from recbole_gencf.errors import UserError
from recbole_gencf.ops.rows import Rows
from recbole_gencf.ops.tensors import CHUNK_CELLS, empty, spans, top_k
from recbole_gencf.serving.ids import few, history_pairs, id_list, warn_about
from recbole_gencf.serving.storage import Contents, read_folder
from recbole_gencf.settings.rules import whole

if TYPE_CHECKING:
    import pandas as pd


class SavedModel:
    """A trained model with its ids. Calls change nothing in it, so threads may share one."""

    def __init__(self, contents: Contents, device: torch.device) -> None:
        self.items, self.users, self.titles = contents.items, contents.users, contents.titles
        self._core, self._device = contents.core.to(device), device
        self._histories = None if contents.histories is None else contents.histories.to(device)
        self._scorer = self._core.scorer()
        self._never = torch.tensor(-torch.inf, device=device)
        self._item_ids = np.array(self.items, dtype=object)
        self._item_index = {item: index for index, item in enumerate(self.items)}
        self._user_index = {user: index for index, user in enumerate(self.users)}

    @classmethod
    def load(cls, folder: Path, device: str = "cpu") -> SavedModel:
        try:
            place = torch.empty(0, device=device).device
        except (RuntimeError, AssertionError) as error:
            raise UserError(f"Cannot use the device {device!r}: {str(error).splitlines()[0]}") from error
        return cls(read_folder(folder), place)

    def __repr__(self) -> str:
        name, inference = type(self._core).__name__, self._core.inference
        return f"<{name} ({inference}): {len(self.items):,} items, {len(self.users):,} users>"

    def recommend(self, users: Any = None, histories: Any = None, k: int = 10, **choices: Any) -> pd.DataFrame:
        """The top `k` items, as the columns user_id, rank, item_id and score. See `recommend_batches`."""
        import pandas as pd

        frames = list(self.recommend_batches(users, histories, k, **choices))
        return frames[0] if len(frames) == 1 else pd.concat(frames, ignore_index=True)

    def recommend_batches(
        self,
        users: Any = None,
        histories: Any = None,
        k: int = 10,
        *,
        allow: Any = None,
        deny: Any = None,
        exclude_seen: bool = True,
        options: ReadOptions = AUTO,
        progress: bool = False,
    ) -> Iterator[pd.DataFrame]:
        """`recommend`, a few users at a time, in bounded memory.

        Give known `users`, or `histories` (a mapping, a DataFrame or a file, read with `options`), or neither for all
        known users. Only items in `allow` and not in `deny` are returned, so a user may get fewer than `k`.
        An unknown user is an error. Unknown items are ignored, and a history with no known item gets the model's
        answer for an empty one; both raise a warning.
        """
        k = min(whole(1)("k", k), len(self.items))
        if users is not None and histories is not None:
            raise UserError("Give either users or histories, not both.")
        names, rows = self._known(users) if histories is None else self._new(history_pairs(histories, options))
        return self._batches(np.array(names, dtype=object), rows, k, self._barred(allow, deny), exclude_seen, progress)

    def _known(self, users: Any) -> tuple[list[str], Rows]:
        if self._histories is None:
            raise UserError("This model was saved without users' histories. Give histories (--history) instead.")
        if users is None:
            return self.users, self._histories
        names = list(dict.fromkeys(id_list(users)))
        if strangers := [name for name in names if name not in self._user_index]:
            raise UserError(f"Unknown users: {few(strangers)}. Give their items as histories (--history) instead.")
        index = [self._user_index[name] for name in names]
        return names, self._histories[slice(index[0], index[0] + 1) if len(index) == 1 else self._tensor(index)]

    def _new(self, histories: dict[str, list[str]]) -> tuple[list[str], Rows]:
        index = self._item_index
        known = [sorted({index[item] for item in items if item in index}) for items in histories.values()]
        warn_about([item for item in chain(*histories.values()) if item not in index], "Ignored unknown items")
        blank = [user for user, items in zip(histories, known, strict=True) if not items]
        warn_about(blank, "These users have no known item, so their recommendations are not personal")
        starts = self._tensor([0, *map(len, known)]).cumsum(0)
        return list(histories), Rows(starts, self._tensor(list(chain(*known))), len(self.items))

    def _barred(self, allow: Any, deny: Any) -> Tensor | None:
        """The items that may not be recommended."""
        if allow is None and deny is None:
            return None
        barred = torch.full((len(self.items),), allow is not None, device=self._device)
        for name, ids in (("allow", allow), ("deny", deny)):
            items = [] if ids is None else id_list(ids)
            warn_about([item for item in items if item not in self._item_index], f"Ignored unknown items in {name}")
            barred[self._tensor([self._item_index[item] for item in items if item in self._item_index])] = (
                name == "deny"
            )
        return barred

    def _tensor(self, values: list[int]) -> Tensor:
        return torch.tensor(values, dtype=torch.int64, device=self._device)

    def _batches(
        self, names: np.ndarray, rows: Rows, k: int, barred: Tensor | None, exclude_seen: bool, progress: bool
    ) -> Iterator[pd.DataFrame]:
        size = max(1, min(4 * CHUNK_CELLS // len(self.items), CHUNK_CELLS // 8 // k))
        chunks: Any = spans(len(rows), size)
        if progress:
            from tqdm import tqdm

            chunks = tqdm(chunks, desc="Recommending", unit="batch")
        buffer = empty(min(size, len(rows)), len(self.items), self._device)
        for chunk in chunks:
            batch = rows if len(rows) <= size else rows[chunk]
            with torch.no_grad():
                scores = self._scorer(batch, buffer[: len(batch)])
                if barred is not None:
                    scores.masked_fill_(barred, -torch.inf)
                if exclude_seen:
                    scores.index_put_((batch.users, batch.items), self._never)
                values, items = top_k(scores, k)
            yield self._frame(names[chunk], values.cpu().numpy(), items.cpu().numpy())
        if not len(rows):
            yield self._frame(names, np.empty((0, k), np.float32), np.empty((0, k), np.int64))

    def _frame(self, names: np.ndarray, values: np.ndarray, items: np.ndarray) -> pd.DataFrame:
        import pandas as pd

        row, place = np.nonzero(values > -np.inf)
        columns = {"user_id": names[row], "rank": place + 1, "item_id": self._item_ids[items[row, place]]}
        return pd.DataFrame(columns | {"score": values[row, place]}, copy=False)
