"""FlowCF for RecBole."""

from recbole_gencf.core import flow
from recbole_gencf.models.base import HistoryRecommender


class FlowCF(HistoryRecommender):
    """Flow matching from a behaviour-guided prior to users' histories, through binary states (Liu et al., 2025)."""

    core_class = flow.FlowCF
