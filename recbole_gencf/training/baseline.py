"""What `fit` returns for a model that scores in RecBole's own methods."""

from typing import Any, NoReturn

import pandas as pd
import torch
from recbole.data.interaction import Interaction

from recbole_gencf.data.ids import as_text
from recbole_gencf.errors import UserError
from recbole_gencf.ops.tensors import CHUNK_CELLS
from recbole_gencf.serving.result import Result
from recbole_gencf.settings.rules import whole
from recbole_gencf.training.export import ids_of, seen_rows
from recbole_gencf.training.fitting import Run


class RecBoleModel:
    """A trained baseline, such as BPR or EASE. It knows its own users only, and its one file is its checkpoint.

    Attributes:
        result: what `--result_file` holds.
        module: RecBole's model itself.
    """

    def __init__(self, result: Result, run: Run | None) -> None:
        self.result, self._run = result, run
        self.module = run and run.model

    def __repr__(self) -> str:
        return f"<{self.result.model}, a RecBole model: {self.result.test_result}>"

    def recommend(self, users: Any = None, k: int = 10) -> pd.DataFrame:
        """The top `k` unseen items of known users, by default all: the columns user_id, rank, item_id and score."""
        if self._run is None:
            raise UserError("This model was trained in other processes. Open its checkpoint with RecBole.")
        run, data = self._run, self._run.splits.data
        dataset = run.splits.dataset(run.config)
        user_ids, item_ids = (pd.Index(ids) for ids in ids_of(dataset))
        names = user_ids if users is None else [users] if pd.api.types.is_scalar(users) else users
        numbers = user_ids.get_indexer([as_text(name) for name in names])
        if strangers := [name for name, number in zip(names, numbers, strict=True) if number < 0]:
            raise UserError(f"Unknown users: {strangers[:5]}. {self.result.model} knows only those it was trained on.")
        seen, k, tables = seen_rows(run), min(whole(1)("k", k), len(item_ids)), []
        for batch in torch.tensor(numbers, dtype=torch.int64).split(max(1, CHUNK_CELLS // len(item_ids))):
            scores, rows = self._scores(run, dataset, batch + 1), seen[batch]
            scores[rows.users, rows.items] = -torch.inf
            values, items = scores.topk(k)
            row, place = (values > -torch.inf).nonzero().T
            ids = {"user_id": user_ids[batch[row].numpy()], "item_id": item_ids[items[row, place].numpy()]}
            if data is not None:
                ids = {"user_id": ids["user_id"].map(data.user_ids), "item_id": ids["item_id"].map(data.item_ids)}
            tables.append(pd.DataFrame(ids | {"rank": place.numpy() + 1, "score": values[row, place].numpy()}))
        return pd.concat(tables, ignore_index=True)[["user_id", "rank", "item_id", "score"]]

    @staticmethod
    @torch.no_grad()
    def _scores(run: Run, dataset: Any, users: torch.Tensor) -> torch.Tensor:
        """`[B, I]`, without the padding item."""
        batch = dataset.join(Interaction({dataset.uid_field: users})).to(run.config["device"])
        try:
            scores = run.model.eval().full_sort_predict(batch)
        except NotImplementedError:  # such as NeuMF, which scores pairs only
            pairs = batch.repeat_interleave(dataset.item_num)
            pairs.update(dataset.get_item_feature().to(run.config["device"]).repeat(len(users)))
            scores = run.model.predict(pairs)
        return scores.view(len(users), -1)[:, 1:].float().cpu().clone()

    def _not_offered(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise UserError(
            f"{self.result.model} offers only `result`, `recommend` for known users, and `module`. "
            "To keep it, give `fit` a checkpoint_dir. For the rest, use one of recbole-gencf's own models."
        )

    save = score = similar_items = explain = history = evaluate = update = _not_offered
