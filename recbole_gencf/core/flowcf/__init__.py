"""FlowCF and CFlowCF (Liu et al., KDD 2025)."""

from recbole_gencf.core.flowcf import shortcuts
from recbole_gencf.core.flowcf.definition import CFlowCF, FlowCF

__all__ = ["CFlowCF", "FlowCF", "shortcuts"]
