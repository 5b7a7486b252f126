"""Goes once nothing imports it."""

from recbole_gencf.training.fitting import Run, fit, to_test

__all__ = ["Run", "fit", "to_test"]
