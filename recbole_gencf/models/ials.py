"""iALS (Hu et al., 2008), a baseline of the StageCF paper that RecBole lacks, from the `implicit` library."""

from typing import Any

import torch
from recbole.model.abstract_recommender import GeneralRecommender
from recbole.utils import InputType, ModelType
from torch import Tensor, nn

from recbole_gencf.errors import needs_extra


class iALS(GeneralRecommender):
    input_type = InputType.POINTWISE
    type = ModelType.TRADITIONAL

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        with needs_extra("baselines"):
            from implicit.cpu.als import AlternatingLeastSquares
            from threadpoolctl import threadpool_limits
        with threadpool_limits(1, "blas"):  # implicit has threads of its own
            settings = {key: config[key] for key in ("factors", "regularization", "alpha", "iterations")}
            als = AlternatingLeastSquares(**settings, random_state=config["seed"])
            als.fit(dataset.inter_matrix(form="csr").astype("float32"), show_progress=False)
        self.users = nn.Parameter(torch.from_numpy(als.user_factors))
        self.items = nn.Parameter(torch.from_numpy(als.item_factors))

    def calculate_loss(self, interaction: Any) -> Tensor:
        return torch.zeros(1, requires_grad=True)  # RecBole runs one idle epoch for models that fit themselves

    def predict(self, interaction: Any) -> Tensor:
        return (self.users[interaction[self.USER_ID]] * self.items[interaction[self.ITEM_ID]]).sum(1)

    def full_sort_predict(self, interaction: Any) -> Tensor:
        return (self.users[interaction[self.USER_ID]] @ self.items.T).view(-1)
