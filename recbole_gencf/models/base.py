"""The bridge between RecBole, which has user ids and a padding item, and the core models, which have neither."""

from typing import Any, ClassVar

import torch
from recbole.model.abstract_recommender import GeneralRecommender
from recbole.utils import InputType
from torch import Tensor

from recbole_gencf.core.recommender import Recommender
from recbole_gencf.errors import UserError
from recbole_gencf.models.provenance import Provenance
from recbole_gencf.ops.memory import require_memory
from recbole_gencf.ops.rows import Rows
from recbole_gencf.ops.tensors import CHUNK_CELLS, empty, spans

DIVERGED = "The model's scores are not finite: training has diverged. Lower learning_rate."


def interaction_rows(*datasets: Any, padding: bool = False) -> Rows:
    """The positive rows of some parts of a split, one for each RecBole user id, the padding user included.

    Items are numbered from 0, or as in RecBole if `padding` is true.
    """
    users, items = [], []
    for dataset in datasets:
        rows = dataset.inter_feat
        # Under labelled evaluation, the rows labelled 0 are the negatives.
        labelled = dataset.label_field in rows and "labeled" in dataset.config["eval_args"]["mode"].values()
        keep = rows[dataset.label_field] > 0 if labelled else slice(None)
        users.append(rows[dataset.uid_field][keep])
        items.append(rows[dataset.iid_field][keep])
    shift = 0 if padding else 1
    return Rows.from_pairs(torch.cat(users), torch.cat(items) - shift, dataset.user_num, dataset.item_num - shift)


def training_batch_size(config: Any, n_users: int) -> int:
    """Unless it is set, the power of two from 256 to 8,192 that makes about 16 steps an epoch."""
    return config["train_batch_size"] or min(max(1 << (n_users // 16).bit_length(), 256), 8192)


class HistoryRecommender(GeneralRecommender):
    """A RecBole model that looks up users' training rows and hands them to `self.core`."""

    input_type = InputType.LISTWISE
    core_class: ClassVar[type[Recommender]]
    history_starts: Tensor
    history_items: Tensor
    lent: Tensor | None = None  # a trainer's buffer for the next scores; fresh memory costs a quarter of the product

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        if not hasattr(dataset.inter_feat, "interaction"):
            raise UserError("This data set is not split yet. Build the model from train_data.dataset.")
        settings = self.core_class.Settings.read(config)
        histories = interaction_rows(dataset)
        with torch.device("meta"):
            outline = self.core_class(histories.n_items, settings)
        needs = outline.memory_needs(self.n_users, training_batch_size(config, self.n_users))
        needs["Lower eval_batch_size"] = 4 * min(config["eval_batch_size"], self.n_users * self.n_items)
        require_memory(needs, config["device"])
        self.core = self.core_class(histories.n_items, settings)
        self.core.prepare(histories[1 : len(histories)])
        self.provenance = Provenance.of(dataset, histories)
        self.register_buffer("history_starts", histories.starts, persistent=False)
        self.register_buffer("history_items", histories.items, persistent=False)

    @property
    def histories(self) -> Rows:
        """The training rows, indexed by RecBole's user ids."""
        return Rows(self.history_starts, self.history_items, self.core.n_items)

    @property
    def scores_by_core(self) -> bool:
        """False for a subclass that scores in RecBole's own methods, which a saved model cannot repeat."""
        methods = ("predict", "full_sort_predict")
        return all(getattr(type(self), name) is getattr(HistoryRecommender, name) for name in methods)

    def calculate_loss(self, interaction: Any) -> Tensor:
        users = interaction[self.USER_ID]
        self.core.begin_step(self.histories, len(users))
        return self.core.loss(self.histories[users])

    def full_sort_predict(self, interaction: Any) -> Tensor:
        return self._scores(interaction[self.USER_ID]).view(-1)

    def predict(self, interaction: Any) -> Tensor:
        users, places = interaction[self.USER_ID].unique(return_inverse=True)
        items = interaction[self.ITEM_ID]
        scores = torch.empty(len(items), device=items.device)
        for chunk in spans(len(users), 4 * CHUNK_CELLS // self.n_items):
            pairs = (places >= chunk.start) & (places < chunk.stop)
            scores[pairs] = self._scores(users[chunk])[places[pairs] - chunk.start, items[pairs]]
        return scores

    @torch.no_grad()
    def _scores(self, users: Tensor) -> Tensor:
        """`[B, n_items]` in a tensor that the caller may write into. Dropout is off, whatever the mode."""
        training, lent, self.lent = self.core.training, self.lent, None
        fits = lent is not None and len(lent) >= len(users)
        scores = lent[: len(users)] if lent is not None and fits else empty(len(users), self.n_items, users.device)
        found = self.core.eval().score(self.histories[users], scores[:, 1:])
        self.core.train(training)
        if not fits and not found.sum().isfinite():  # a lender checks the top scores, which spares this pass
            raise UserError(DIVERGED)
        scores[:, 0] = torch.finfo(scores.dtype).min
        return scores

    def other_parameter(self) -> dict[str, Any]:
        """RecBole stores this in every checkpoint, and hands it to `load_other_parameter` when it loads one."""
        return {**super().other_parameter(), "provenance": self.provenance.as_dict()}

    def load_other_parameter(self, para: dict[str, Any] | None) -> None:
        para = dict(para or {})
        self.provenance.check(para.pop("provenance", None))
        super().load_other_parameter(para)
