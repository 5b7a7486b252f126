"""GuidedFlowCF for RecBole."""

from recbole_gencf.core import guided
from recbole_gencf.models.flowcf import FlowCF


class GuidedFlowCF(FlowCF):
    """FlowCF's scores, blended with those of an item-item guide."""

    core_class = guided.GuidedFlowCF
