"""GuidedStageCF for RecBole."""

from recbole_gencf.core import guided
from recbole_gencf.models.stagecf import StageCF


class GuidedStageCF(StageCF):
    """StageCF's scores, blended with those of an item-item guide."""

    core_class = guided.GuidedStageCF
