"""StageCF (Qin et al., 2026)."""

from recbole_gencf.core.stagecf import shortcuts
from recbole_gencf.core.stagecf.schemes import StageCF

__all__ = ["StageCF", "shortcuts"]
