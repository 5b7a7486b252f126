"""The models as RecBole's `GeneralRecommender`s. Checkpoints store these classes' module paths: do not move them."""

import recbole  # noqa: F401  (registration imports these modules, so it must run before any of them has begun)

from recbole_gencf.models.cflowcf import CFlowCF
from recbole_gencf.models.flowcf import FlowCF
from recbole_gencf.models.guidedflowcf import GuidedFlowCF
from recbole_gencf.models.guidedstagecf import GuidedStageCF
from recbole_gencf.models.stagecf import StageCF

__all__ = ["CFlowCF", "FlowCF", "GuidedFlowCF", "GuidedStageCF", "StageCF"]
