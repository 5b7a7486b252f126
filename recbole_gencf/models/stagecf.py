"""StageCF for RecBole."""

from recbole_gencf.core import stage
from recbole_gencf.models.base import HistoryRecommender


class StageCF(HistoryRecommender):
    """Burn-down diffusion of users' interests (Qin et al., 2026)."""

    core_class = stage.StageCF
