"""The baseline: FlowCF's dense definition on RecBole's stock data set, loaders and trainer."""

import recbole.data.utils
from recbole.model.abstract_recommender import AutoEncoderMixin, GeneralRecommender
from recbole.utils import InputType

from recbole_gencf.core.flowcf import FlowCF
from recbole_gencf.core.generative import ignore
from recbole_gencf.host.registry import publish
from recbole_gencf.models.base import interaction_rows
from recbole_gencf.models.properties import model_defaults


class DenseFlowCF(GeneralRecommender, AutoEncoderMixin):
    input_type = InputType.LISTWISE

    def __init__(self, config, dataset):
        super().__init__(config, dataset)
        self.build_histroy_items(dataset)
        settings = model_defaults(FlowCF) | config.final_config_dict | {"shortcuts": False}
        self.flow = FlowCF(self.n_items, FlowCF.Settings.read(settings))
        self.flow.prepare(interaction_rows(dataset, padding=True))

    def calculate_loss(self, interaction):
        return self.flow.dense_loss(self.get_rating_matrix(interaction[self.USER_ID]))

    def full_sort_predict(self, interaction):
        return self.flow.sampler(self.get_rating_matrix(interaction[self.USER_ID]), ignore)

    def predict(self, interaction):
        return self.full_sort_predict(interaction).gather(1, interaction[self.ITEM_ID][:, None])[:, 0]


def register_dense_flowcf():
    publish(DenseFlowCF)
    recbole.data.utils.get_dataloader = recbole.data.utils._get_AE_dataloader  # batches of users
