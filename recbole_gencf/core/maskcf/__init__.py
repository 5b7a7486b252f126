"""MaskCF: one table of item vectors, trained to name the items that were masked out of a history."""

from recbole_gencf.core.maskcf import shortcuts
from recbole_gencf.core.maskcf.definition import ItemTable, MaskCF

__all__ = ["ItemTable", "MaskCF", "shortcuts"]
