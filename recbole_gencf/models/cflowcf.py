"""CFlowCF for RecBole."""

from recbole_gencf.core import flow
from recbole_gencf.models.base import HistoryRecommender


class CFlowCF(HistoryRecommender):
    """FlowCF's continuous variant (Liu et al., 2025, Appendix A)."""

    core_class = flow.CFlowCF
