"""Plain rules, which learn nothing. A model is worth having only if it beats them."""

from typing import Any

import torch
from recbole.model.abstract_recommender import GeneralRecommender
from recbole.utils import InputType, ModelType
from torch import Tensor, nn

from recbole_gencf.core.timing.clock import faded, sums
from recbole_gencf.errors import UserError
from recbole_gencf.models.base import liked_columns
from recbole_gencf.ops.rows import Rows
from recbole_gencf.settings.rules import positive


class Popular(GeneralRecommender):
    """Everyone gets the items with the most events. `Pop` scores so under our commands."""

    input_type = InputType.POINTWISE
    type = ModelType.TRADITIONAL
    item_scores: Tensor  # from 0 to 1

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        [items] = liked_columns(dataset, dataset.iid_field)
        counts = sums(items, self.weights(config, dataset).expand(len(items)), self.n_items)
        self.register_buffer("item_scores", counts / counts.max())
        self.unused = nn.Parameter(torch.zeros(1))  # RecBole's trainer builds an optimiser for every model

    def weights(self, config: Any, dataset: Any) -> Tensor:
        """What each event counts."""
        return torch.ones(())

    def calculate_loss(self, interaction: Any) -> Tensor:
        return 0 * self.unused

    def predict(self, interaction: Any) -> Tensor:
        return self.item_scores[interaction[self.ITEM_ID]]

    def full_sort_predict(self, interaction: Any) -> Tensor:
        return self.item_scores.repeat(len(interaction))


class Trending(Popular):
    """Everyone gets the items with the most recent events. `half_life` is a share of the time that the rows span."""

    def weights(self, config: Any, dataset: Any) -> Tensor:
        if dataset.time_field not in dataset.inter_feat:
            raise UserError(f"Trending needs times: the column {dataset.time_field!r}, in the data and in load_col.")
        [times] = liked_columns(dataset, dataset.time_field)
        ages = (times.max() - times) / (float(times.max() - times.min()) or 1)
        return faded(ages.float(), (positive("half_life", config["half_life"]),))[:, 0]


class BuyAgain(Trending):
    """A user gets their own items, by how often they took them, and then the trending or else the popular ones."""

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        users, items = liked_columns(dataset, dataset.uid_field, dataset.iid_field)
        keys, counts = (users * self.n_items + items).unique(return_counts=True)
        # Twice the count, so that the item's own score only breaks ties.
        self.own = Rows.from_keys(keys, self.n_users, self.n_items, 2.0 * counts).to(self.device)

    def weights(self, config: Any, dataset: Any) -> Tensor:
        return super().weights(config, dataset) if dataset.time_field in dataset.inter_feat else torch.ones(())

    def predict(self, interaction: Any) -> Tensor:
        users, items = interaction[self.USER_ID], interaction[self.ITEM_ID]
        return self.item_scores[items] + nn.functional.pad(self.own.weights, (0, 1))[self.own.find(users, items)]

    def full_sort_predict(self, interaction: Any) -> Tensor:
        return self.own[interaction[self.USER_ID]].dense().add_(self.item_scores).view(-1)
