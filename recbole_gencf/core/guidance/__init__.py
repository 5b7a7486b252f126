"""Any model's scores, blended with those of an item-item guide."""

from recbole_gencf.core.guidance.guided import Guided

__all__ = ["Guided"]
