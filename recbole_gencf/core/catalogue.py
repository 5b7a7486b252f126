"""The shipped models. Each gets a RecBole adapter, and can be a saved model."""

from recbole_gencf.core import flowcf, guidance, maskcf, stagecf
from recbole_gencf.core.recommender import Recommender


class GuidedFlowCF(guidance.Guided):
    """FlowCF's scores, blended with those of an item-item guide."""

    base_class = flowcf.FlowCF


class GuidedStageCF(guidance.Guided):
    """StageCF's scores, blended with those of an item-item guide."""

    base_class = stagecf.StageCF


class GuidedMaskCF(guidance.Guided):
    """MaskCF's scores, blended with those of an item-item guide."""

    base_class = maskcf.MaskCF


_SHIPPED: list[type[Recommender]] = [
    flowcf.FlowCF,
    flowcf.CFlowCF,
    stagecf.StageCF,
    maskcf.MaskCF,
    GuidedFlowCF,
    GuidedStageCF,
    GuidedMaskCF,
]
MODELS = {model.__name__: model for model in _SHIPPED}
