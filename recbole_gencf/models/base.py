"""The bridge between RecBole, which has user ids and a padding item, and the core models, which have neither."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, ClassVar

import torch
from recbole.model.abstract_recommender import GeneralRecommender
from recbole.utils import InputType
from torch import Tensor

from recbole_gencf.core.migrations import migrate_settings, migrate_weights
from recbole_gencf.core.recommender import Recommender
from recbole_gencf.core.scorer import Scorer
from recbole_gencf.errors import UserError
from recbole_gencf.models.provenance import Provenance
from recbole_gencf.models.stepping import expect_step
from recbole_gencf.ops.batch import Batch
from recbole_gencf.ops.memory import require_memory
from recbole_gencf.ops.rows import Rows, Times
from recbole_gencf.ops.tensors import CHUNK_CELLS, empty, spans

log = logging.getLogger(__name__)

DIVERGED = "The model's scores are not finite: training has diverged. Lower learning_rate."


def liked_columns(dataset: Any, *fields: str) -> list[Tensor]:
    """Some columns of a part's rows. Under labelled evaluation, the rows labelled 0 are negatives, and are left out."""
    rows = dataset.inter_feat
    labelled = dataset.label_field in rows and "labeled" in dataset.config["eval_args"]["mode"].values()
    keep = rows[dataset.label_field] > 0 if labelled else slice(None)
    return [rows[field][keep] for field in fields]


def interaction_rows(*datasets: Any, padding: bool = False, timed: bool = False) -> Rows:
    """The positive rows of some parts of a split, one for each RecBole user id, the padding user included.

    Items are numbered from 0, or as in RecBole if `padding` is true. With `timed`, the rows carry their times.
    """
    first, shift = datasets[0], 0 if padding else 1
    fields = [first.uid_field, first.iid_field, *[first.time_field] * timed]
    users, items, *times = map(torch.cat, zip(*(liked_columns(each, *fields) for each in datasets), strict=True))
    return Rows.from_pairs(users, items - shift, first.user_num, first.item_num - shift, *times)


def training_batch_size(config: Any, n_users: int) -> int:
    """Unless it is set, the power of two from 256 to 8,192 that makes about 16 steps an epoch."""
    return config["train_batch_size"] or min(max(1 << (n_users // 16).bit_length(), 256), 8192)


class HistoryRecommender(GeneralRecommender):
    """A RecBole model that looks up users' training rows and hands them to `self.core`."""

    input_type = InputType.LISTWISE
    core_class: ClassVar[type[Recommender]]
    history_starts: Tensor
    history_items: Tensor
    event_starts: Tensor | None
    event_times: Tensor
    _scorer: Scorer | None = None  # only within `scoring`

    def __init_subclass__(cls) -> None:
        if hasattr(cls, "core_class"):
            cls.core_class.refuse_parts_in(cls, "core_class", allowed=("predict",))

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        if not hasattr(dataset.inter_feat, "interaction"):
            raise UserError("This data set is not split yet. Build the model from train_data.dataset.")
        values = migrate_settings(self.core_class, config.final_config_dict)
        events = interaction_rows(dataset, timed=getattr(dataset, "timed", False))
        if events.times:  # a setting timed_KEY then stands in for KEY
            values = values | {key: values[f"timed_{key}"] for key in values if f"timed_{key}" in values}
        settings = self.core_class.Settings.read(values)
        histories = events.untimed
        with torch.device("meta"):
            outline = self.core_class(histories.n_items, settings)
        needs = outline.memory_needs(self.n_users, training_batch_size(config, self.n_users))
        needs["Lower eval_batch_size"] = 4 * min(config["eval_batch_size"], self.n_users * self.n_items)
        require_memory(needs, config["device"])
        self.core = self.core_class(histories.n_items, settings).to(self.device)
        self.core.prepare(histories[1 : len(histories)].to(self.device))
        self.provenance = Provenance.of(dataset, histories)
        self.register_buffer("history_starts", histories.starts, persistent=False)
        self.register_buffer("history_items", histories.items, persistent=False)
        self.register_buffer("event_starts", events.times and events.times.starts, persistent=False)
        self.register_buffer("event_times", events.times and events.times.values, persistent=False)

    @property
    def histories(self) -> Rows:
        """The training rows, indexed by RecBole's user ids."""
        return Rows(self.history_starts, self.history_items, self.core.n_items)

    @property
    def events(self) -> Rows:
        """`histories` with their times, if the split is by time."""
        times = None if self.event_starts is None else Times(self.event_starts, self.event_times)
        return replace(self.histories, times=times)

    def _input(self, users: Tensor) -> Rows:
        return (self.events if self.core.uses_time else self.histories)[users]

    @property
    def scores_by_core(self) -> bool:
        """False for a subclass that scores in RecBole's own methods, which a saved model cannot repeat."""
        methods = ("predict", "full_sort_predict", "score_users")
        return all(getattr(type(self), name) is getattr(HistoryRecommender, name) for name in methods)

    def calculate_loss(self, interaction: Any) -> Tensor:
        users = interaction[self.USER_ID]
        expect_step(self.core, len(users) / self.n_users)
        return self.core.loss(Batch(self.histories, users))

    def full_sort_predict(self, interaction: Any) -> Tensor:
        users = interaction[self.USER_ID]
        scores = self.score_users(users, empty(len(users), self.n_items, users.device))
        _check_finite(scores[:, 1:])
        return scores.view(-1)

    def predict(self, interaction: Any) -> Tensor:
        users, user_of_pair = interaction[self.USER_ID].unique(return_inverse=True)
        items, scorer = interaction[self.ITEM_ID], self._current_scorer()
        scores = torch.empty(len(items), device=items.device)
        for chunk in spans(len(users), 4 * CHUNK_CELLS // self.n_items):
            pairs = (user_of_pair >= chunk.start) & (user_of_pair < chunk.stop)
            scores[pairs] = scorer(self._input(users[chunk]))[user_of_pair[pairs] - chunk.start, items[pairs] - 1]
        _check_finite(scores)
        return scores.masked_fill_(items == 0, torch.finfo(scores.dtype).min)

    def score_users(self, users: Tensor, out: Tensor) -> Tensor:
        """Write the scores into `out [B, n_items]`, whose first column is the padding item's. They may be NaN."""
        self._current_scorer()(self._input(users), out[:, 1:])
        out[:, 0] = torch.finfo(out.dtype).min
        return out

    @contextmanager
    def scoring(self, core: Recommender | None = None) -> Iterator[None]:
        """Score all of an evaluation's batches with one scorer, of `self.core` or of its base."""
        before, self._scorer = self._scorer, self._new_scorer(core or self.core)
        try:
            yield
        finally:
            self._scorer = before

    def _current_scorer(self) -> Scorer:
        return self._scorer or self._new_scorer(self.core)

    def _new_scorer(self, core: Recommender) -> Scorer:
        if not core.finished:
            log.warning("No trainer has fitted the guide, so it is fitted now, with its default settings.")
            core.finish_early(self.histories)
        return core.scorer()

    def other_parameter(self) -> dict[str, Any]:
        """RecBole stores this in every checkpoint, and hands it to `load_other_parameter` when it loads one."""
        return {**super().other_parameter(), "provenance": self.provenance.as_dict()}

    def load_other_parameter(self, para: dict[str, Any] | None) -> None:
        para = dict(para or {})
        self.provenance.check(para.pop("provenance", None))
        super().load_other_parameter(para)

    def _load_from_state_dict(self, state: dict[str, Tensor], prefix: str, *args: Any) -> None:
        migrate_weights(self.core, state, f"{prefix}core.")
        super()._load_from_state_dict(state, prefix, *args)


def _check_finite(scores: Tensor) -> None:
    if not scores.sum().isfinite():
        raise UserError(DIVERGED)
