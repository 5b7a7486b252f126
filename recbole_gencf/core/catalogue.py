"""The shipped models, by name."""

from recbole_gencf.core.flow import CFlowCF, FlowCF
from recbole_gencf.core.guided import GuidedFlowCF, GuidedStageCF
from recbole_gencf.core.recommender import Recommender
from recbole_gencf.core.stage import StageCF

MODELS: dict[str, type[Recommender]] = {
    model.__name__: model for model in (FlowCF, CFlowCF, StageCF, GuidedFlowCF, GuidedStageCF)
}
